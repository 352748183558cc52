package cql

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
