package commitlog

import (
	"cmp"
	"fmt"
	"slices"

	"cqlflow/codec/cql"
)

// A Schema holds rows of system_schema for one keyspace: all of them, or those that one mutation
// carries. Its JSON form has the column names of those tables.
type Schema struct {
	Keyspace string `json:"keyspace_name"`
	// Timestamp is the latest write time among all that went into it, in microseconds.
	Timestamp int64 `json:"timestamp,omitempty"`
	// DroppedAt is the write time of the latest DROP KEYSPACE, or 0.
	DroppedAt int64 `json:"dropped_at,omitempty"`

	Tables  []TableRow   `json:"tables,omitempty"`
	Columns []ColumnRow  `json:"columns,omitempty"`
	Dropped []DroppedRow `json:"dropped_columns,omitempty"`
	Types   []TypeRow    `json:"types,omitempty"`
}

// A Stamp says when a row of system_schema was last written or deleted. A deleted row has only its names.
type Stamp struct {
	Timestamp int64 `json:"timestamp,omitempty"` // microseconds
	Deleted   bool  `json:"deleted,omitempty"`
}

// A TableRow is a row of system_schema.tables or system_schema.views.
type TableRow struct {
	Stamp
	Name string  `json:"table_name"`
	ID   TableID `json:"id"`
	CDC  bool    `json:"cdc,omitempty"`
	View bool    `json:"view,omitempty"`
}

// A ColumnRow is a row of system_schema.columns.
type ColumnRow struct {
	Stamp
	Table    string `json:"table_name"`
	Name     string `json:"column_name"`
	Kind     string `json:"kind"`     // partition_key, clustering, static or regular
	Position int    `json:"position"` // within its part of the key, or -1
	Type     string `json:"type"`
	Order    string `json:"clustering_order"` // asc, desc or none
}

// A DroppedRow is a row of system_schema.dropped_columns.
type DroppedRow struct {
	Stamp
	Table         string `json:"table_name"`
	Name          string `json:"column_name"`
	Kind          string `json:"kind"`
	Type          string `json:"type"`
	DroppedMillis int64  `json:"dropped_time"` // since 1970
}

// A TypeRow is a row of system_schema.types.
type TypeRow struct {
	Stamp
	Name       string   `json:"type_name"`
	FieldNames []string `json:"field_names"`
	FieldTypes []string `json:"field_types"`
}

type rowKey struct{ owner, name string }

type schemaRow interface {
	key() rowKey
	stamp() Stamp
}

func (s Stamp) stamp() Stamp     { return s }
func (r ColumnRow) key() rowKey  { return rowKey{r.Table, r.Name} }
func (r DroppedRow) key() rowKey { return rowKey{r.Table, r.Name} }
func (r TypeRow) key() rowKey    { return rowKey{name: r.Name} }

func (r TableRow) key() rowKey {
	if r.View {
		return rowKey{"views", r.Name}
	}
	return rowKey{"tables", r.Name}
}

// Merge takes in a change to the same keyspace. As on the node, the later write of a row wins and
// deleted rows are remembered, so a change may come twice or late, as it does when nodes exchange
// whole schemas. Tables that were built earlier are not affected.
func (s *Schema) Merge(change *Schema) {
	s.Keyspace = change.Keyspace
	s.Timestamp, s.DroppedAt = max(s.Timestamp, change.Timestamp), max(s.DroppedAt, change.DroppedAt)
	s.Tables = mergeRows(s.Tables, change.Tables, s.DroppedAt)
	s.Columns = mergeRows(s.Columns, change.Columns, s.DroppedAt)
	s.Dropped = mergeRows(s.Dropped, change.Dropped, s.DroppedAt)
	s.Types = mergeRows(s.Types, change.Types, s.DroppedAt)
}

func mergeRows[R schemaRow](held, added []R, droppedAt int64) []R {
	rows := slices.DeleteFunc(slices.Concat(added, held), func(r R) bool {
		return droppedAt != 0 && r.stamp().Timestamp <= droppedAt
	})
	slices.SortStableFunc(rows, func(a, b R) int { // by key, with the winner first
		return cmp.Or(cmp.Compare(a.key().owner, b.key().owner), cmp.Compare(a.key().name, b.key().name),
			cmp.Compare(b.stamp().Timestamp, a.stamp().Timestamp), trueFirst(a.stamp().Deleted, b.stamp().Deleted))
	})
	return slices.CompactFunc(rows, func(a, b R) bool { return a.key() == b.key() })
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

var roles = map[string]cql.Role{
	"partition_key": cql.PartitionKey, "clustering": cql.Clustering, "static": cql.Static, "regular": cql.Regular,
}

// Table builds the table or view of one of s.Tables. It fails if rows are missing, as they are
// when s has seen an ALTER but not the CREATE; but it cannot notice a missing regular column.
func (s *Schema) Table(row TableRow) (*Table, error) {
	definition := &cql.Table{Keyspace: s.Keyspace, Name: row.Name}
	types := userTypes{rows: s.Types, built: map[string]*cql.Type{}}
	inRole := map[cql.Role]int{}
	for _, c := range s.columnsOf(row.Name) {
		column, err := types.column(c.Name, c.Kind, c.Type)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", definition, err)
		}
		if isKey(column.Role) && c.Position != inRole[column.Role] {
			return nil, fmt.Errorf("%s: the columns known do not make up its primary key", definition)
		}
		inRole[column.Role]++
		definition.Columns = append(definition.Columns, column)
	}
	if inRole[cql.PartitionKey] == 0 {
		return nil, fmt.Errorf("%s: its partition key is not known", definition)
	}
	var dropped []DroppedColumn
	for _, c := range s.Dropped {
		if c.Table != row.Name || c.Deleted {
			continue
		}
		column, err := types.column(c.Name, cmp.Or(c.Kind, "regular"), c.Type) // drops made by old releases have no kind
		if err != nil {
			return nil, fmt.Errorf("%s: dropped %w", definition, err)
		}
		dropped = append(dropped, DroppedColumn{column, c.DroppedMillis * 1000})
	}
	return NewTable(row.ID, definition, dropped), nil
}

func isKey(role cql.Role) bool { return role == cql.PartitionKey || role == cql.Clustering }

// columnsOf returns a table's columns in the order of cql.Table.
func (s *Schema) columnsOf(table string) []ColumnRow {
	var rows []ColumnRow
	for _, c := range s.Columns {
		if c.Table == table && !c.Deleted {
			rows = append(rows, c)
		}
	}
	slices.SortFunc(rows, func(a, b ColumnRow) int {
		roleA, roleB := roles[a.Kind], roles[b.Kind]
		return cmp.Or(trueFirst(roleA == cql.PartitionKey, roleB == cql.PartitionKey), trueFirst(isKey(roleA), isKey(roleB)),
			cmp.Compare(a.Position, b.Position), cmp.Compare(a.Name, b.Name))
	})
	return rows
}

// userTypes builds UDTs from their rows.
type userTypes struct {
	rows  []TypeRow
	built map[string]*cql.Type // nil while a type is being built
}

func (u userTypes) column(name, kind, typeText string) (cql.Column, error) {
	role, ok := roles[kind]
	if !ok {
		return cql.Column{}, fmt.Errorf("column %s is of the unknown kind %.60q", cql.QuoteName(name), kind)
	}
	t, err := cql.ParseType(typeText, u.resolve)
	if err != nil {
		return cql.Column{}, fmt.Errorf("column %s: %w", cql.QuoteName(name), err)
	}
	return cql.Column{Name: name, Type: t, Role: role}, nil
}

func (u userTypes) resolve(name string) (*cql.Type, error) {
	if t, begun := u.built[name]; t != nil {
		return t, nil
	} else if begun {
		return nil, fmt.Errorf("type %s holds itself", cql.QuoteName(name))
	}
	i := slices.IndexFunc(u.rows, func(r TypeRow) bool { return r.Name == name && !r.Deleted })
	if i < 0 || len(u.rows[i].FieldNames) != len(u.rows[i].FieldTypes) {
		return nil, fmt.Errorf("the fields of type %s are not known", cql.QuoteName(name))
	}
	u.built[name] = nil
	t := &cql.Type{Kind: cql.UDT, Name: name, FieldNames: u.rows[i].FieldNames}
	for _, text := range u.rows[i].FieldTypes {
		field, err := cql.ParseType(text, u.resolve)
		if err != nil {
			return nil, err
		}
		t.Elems = append(t.Elems, field)
	}
	u.built[name] = t
	return t, nil
}
