package commitlog

import (
	"crypto/md5"
	"slices"
	"strings"

	"cqlflow/codec/cql"
)

// The system tables that this package decodes by itself. Each has the columns of all the supported
// releases together, which does no harm because an entry names those it uses. Decoding needs only
// a column's width, so all those of variable width are given as blobs.
var (
	schemaTables = tablesByID(
		schemaTable("keyspaces", "", columnsOfKind{cql.Boolean: "durable_writes", cql.Blob: "replication"}),
		schemaTable("tables", "table_name", tableOptions, columnsOfKind{cql.Blob: "flags"}),
		schemaTable("views", "view_name", tableOptions, columnsOfKind{cql.UUID: "base_table_id",
			cql.Boolean: "include_all_columns", cql.Int: "version", cql.Blob: "base_table_name where_clause"}),
		schemaTable("columns", "table_name column_name",
			columnsOfKind{cql.Int: "position", cql.Blob: "clustering_order column_name_bytes kind type"}),
		schemaTable("column_masks", "table_name column_name", columnsOfKind{cql.Blob: `function_keyspace function_name
			function_argument_types function_argument_values function_argument_nulls`}),
		schemaTable("dropped_columns", "table_name column_name", columnsOfKind{cql.Timestamp: "dropped_time", cql.Blob: "kind type"}),
		schemaTable("types", "type_name", columnsOfKind{cql.Blob: "field_names field_types"}),
		schemaTable("indexes", "table_name index_name", columnsOfKind{cql.Blob: "kind options"}),
		schemaTable("triggers", "table_name trigger_name", columnsOfKind{cql.Blob: "options"}),
		schemaTable("functions", "function_name argument_types",
			columnsOfKind{cql.Boolean: "called_on_null_input", cql.Blob: "argument_names body language return_type"}),
		schemaTable("aggregates", "aggregate_name argument_types",
			columnsOfKind{cql.Blob: "final_func initcond return_type state_func state_type"}),
	)

	tableOptions = columnsOfKind{
		cql.UUID:    "id",
		cql.Boolean: "allow_auto_snapshot cdc incremental_backups",
		cql.Double:  "bloom_filter_fp_chance crc_check_chance dclocal_read_repair_chance read_repair_chance",
		cql.Int:     "default_time_to_live gc_grace_seconds max_index_interval memtable_flush_period_in_ms min_index_interval",
		cql.Blob: `additional_write_policy caching comment compaction compression extensions memtable read_repair
			speculative_retry`,
	}

	// localTable is system.local with the one column that TRUNCATE writes.
	localTable = systemTable("system", "local", []cql.Column{
		{Name: "key", Type: &cql.Type{Kind: cql.Text}, Role: cql.PartitionKey},
		{Name: "truncated_at", Type: &cql.Type{Kind: cql.Map, Elems: []*cql.Type{{Kind: cql.UUID}, {Kind: cql.Blob}}}},
	})
)

// columnsOfKind holds names, separated by spaces.
type columnsOfKind map[cql.Kind]string

func schemaTable(name, clustering string, groups ...columnsOfKind) *Table {
	key := []cql.Column{{Name: "keyspace_name", Type: &cql.Type{Kind: cql.Text}, Role: cql.PartitionKey}}
	for column := range strings.FieldsSeq(clustering) {
		key = append(key, cql.Column{Name: column, Type: &cql.Type{Kind: cql.Blob}, Role: cql.Clustering})
	}
	var regular []cql.Column
	for _, group := range groups {
		for kind, names := range group {
			for column := range strings.FieldsSeq(names) {
				regular = append(regular, cql.Column{Name: column, Type: &cql.Type{Kind: kind}})
			}
		}
	}
	slices.SortFunc(regular, func(a, b cql.Column) int { return strings.Compare(a.Name, b.Name) })
	return systemTable("system_schema", name, slices.Concat(key, regular))
}

// systemTable derives the id as the node does (TableId.forSystemTable): a version 3 UUID of the names.
func systemTable(keyspace, name string, columns []cql.Column) *Table {
	id := TableID(md5.Sum([]byte(keyspace + name)))
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	return NewTable(id, &cql.Table{Keyspace: keyspace, Name: name, Columns: columns}, nil)
}

func tablesByID(tables ...*Table) map[TableID]*Table {
	byID := make(map[TableID]*Table, len(tables))
	for _, t := range tables {
		byID[t.ID] = t
	}
	return byID
}
