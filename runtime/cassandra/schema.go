package cassandra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gocql/gocql"

	"cqlflow/codec/cql"
	"cqlflow/codec/spelling"
	"cqlflow/functions/sink"
)

// read runs a query on the schema node, and calls each after scanning a row into columns.
func (c *Cluster) read(ctx context.Context, query string, args, columns []any, each func()) error {
	return c.use(ctx, func(s *session) error {
		rows := s.Query(query, args...).WithContext(routed(ctx, schemaNode{})).Iter()
		for rows.Scan(columns...) {
			each()
		}
		return rows.Close()
	})
}

// Version returns the schema's version.
func (c *Cluster) Version(ctx context.Context) (string, error) {
	var version gocql.UUID
	err := c.read(ctx, "SELECT schema_version FROM system.local WHERE key = 'local'", nil, []any{&version}, func() {})
	return version.String(), err
}

// Table reads a table's definition from system_schema, which the driver misreads. It also notes how
// the keyspace is replicated.
func (c *Cluster) Table(ctx context.Context, keyspace, name string) (*cql.Table, error) {
	if err := c.readReplication(ctx, keyspace); err != nil {
		return nil, err
	}
	types, err := c.readTypes(ctx, keyspace)
	if err != nil {
		return nil, err
	}
	var row columnRow
	var rows []columnRow
	err = c.read(ctx, "SELECT column_name, kind, position, type, clustering_order FROM system_schema.columns WHERE keyspace_name = ? AND table_name = ?",
		[]any{keyspace, name}, []any{&row.name, &row.kind, &row.position, &row.typeText, &row.order}, func() { rows = append(rows, row) })
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, c.notFound(ctx, fmt.Sprintf("keyspace %q has no table", keyspace), name,
			"SELECT table_name FROM system_schema.tables WHERE keyspace_name = ?", keyspace)
	}
	slices.SortStableFunc(rows, func(a, b columnRow) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.position, b.position))
	})
	table := &cql.Table{Keyspace: keyspace, Name: name}
	for _, row := range rows {
		t, err := cql.ParseType(row.typeText, types.resolve)
		if err != nil { // which matters only if the column is mapped
			t = &cql.Type{Kind: cql.Custom, Name: row.typeText}
		}
		table.Columns = append(table.Columns, cql.Column{Name: row.name, Type: t, Role: roles[row.kind], Descending: row.order == "desc"})
	}
	return table, nil
}

type columnRow struct {
	name, kind, typeText, order string
	position                    int
}

var roles = map[string]cql.Role{"partition_key": cql.PartitionKey, "clustering": cql.Clustering, "static": cql.Static}

func (r columnRow) rank() int {
	return -slices.Index([]string{"clustering", "partition_key"}, r.kind)
}

func (c *Cluster) readReplication(ctx context.Context, keyspace string) error {
	var options map[string]string
	err := c.read(ctx, "SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = ?",
		[]any{keyspace}, []any{&options}, func() {})
	if err != nil {
		return err
	}
	if options == nil {
		return c.notFound(ctx, "the cluster has no keyspace", keyspace, "SELECT keyspace_name FROM system_schema.keyspaces")
	}
	if known, ok := c.replication.Load(keyspace); !ok || !maps.Equal(known.(*replication).options, options) {
		c.replication.Store(keyspace, &replication{options})
	}
	return nil
}

// notFound says that a name is not among those that a query lists, and offers the nearest.
func (c *Cluster) notFound(ctx context.Context, lacks, name, query string, args ...any) error {
	var each string
	var names []string
	if err := c.read(ctx, query, args, []any{&each}, func() { names = append(names, each) }); err != nil {
		return err
	}
	message := fmt.Sprintf("%s %q", lacks, name)
	if nearest := spelling.Nearest(name, names); strings.EqualFold(nearest, name) {
		message += fmt.Sprintf("; names are case-sensitive here, and there is %q", nearest)
	} else if nearest != "" {
		message += fmt.Sprintf("; did you mean %q?", nearest)
	}
	return &sink.Failure{Outcome: sink.Stale, Err: errors.New(message)}
}

// userTypes holds a keyspace's rows of system_schema.types, by name.
type userTypes map[string]userType

type userType struct{ fieldNames, fieldTypes []string }

func (c *Cluster) readTypes(ctx context.Context, keyspace string) (userTypes, error) {
	types := userTypes{}
	var name string
	var row userType
	err := c.read(ctx, "SELECT type_name, field_names, field_types FROM system_schema.types WHERE keyspace_name = ?",
		[]any{keyspace}, []any{&name, &row.fieldNames, &row.fieldTypes}, func() { types[name] = row })
	return types, err
}

func (types userTypes) resolve(name string) (*cql.Type, error) {
	row, ok := types[name]
	if !ok {
		return nil, fmt.Errorf("there is no type %q", name)
	}
	udt := &cql.Type{Kind: cql.UDT, Name: name, FieldNames: row.fieldNames}
	for _, text := range row.fieldTypes {
		field, err := cql.ParseType(text, types.resolve)
		if err != nil {
			return nil, err
		}
		udt.Elems = append(udt.Elems, field)
	}
	return udt, nil
}
