package cql

import "slices"

// Role is the part that a column plays in its table.
type Role uint8

// The roles of a column.
const (
	Regular Role = iota
	PartitionKey
	Clustering
	Static
)

// A Column belongs to a table, or is a bind variable of a statement.
type Column struct {
	Name string
	Type *Type
	Role Role
	// Descending marks a clustering column in DESC order. Only the sink's tables have it set.
	Descending bool
}

// A Table is a table's definition at one moment. It is not changed once made.
type Table struct {
	Keyspace, Name string
	// Columns holds the partition key and the clustering columns in key order, then the rest by name.
	Columns []Column
}

// A Cell is the value bound to one variable.
type Cell struct {
	Data  []byte // nil is null, which differs from empty
	Unset bool   // leave the column alone
}

// String returns keyspace.table as CQL needs it, or the table alone if it has no keyspace.
func (t *Table) String() string {
	if t.Keyspace == "" {
		return QuoteName(t.Name)
	}
	return QuoteName(t.Keyspace) + "." + QuoteName(t.Name)
}

// Column returns the column with exactly this name, or nil.
func (t *Table) Column(name string) *Column {
	for i := range t.Columns {
		if t.Columns[i].Name == name {
			return &t.Columns[i]
		}
	}
	return nil
}

// PartitionKey returns the columns of the partition key, in key order.
func (t *Table) PartitionKey() []Column { return t.leading(PartitionKey) }

// PrimaryKey returns the partition key and then the clustering columns.
func (t *Table) PrimaryKey() []Column { return t.leading(PartitionKey, Clustering) }

func (t *Table) leading(roles ...Role) []Column {
	n := 0
	for n < len(t.Columns) && slices.Contains(roles, t.Columns[n].Role) {
		n++
	}
	return t.Columns[:n:n]
}

// HasCounter reports whether this is a counter table.
func (t *Table) HasCounter() bool {
	return slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Type.Kind == Counter })
}
