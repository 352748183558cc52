package change

import (
	"strconv"

	"cqlflow/codec/cql"
)

// A DDL is a change to a table as a whole.
type DDL struct {
	Op    string // create, alter, drop or truncate
	Name  string // the published keyspace.table
	Time  int64  // in microseconds
	CQL   string // the table's CREATE statement
	Table *cql.Table
}

// roleNames are those of system_schema.columns.
var roleNames = [...]string{
	cql.Regular: "regular", cql.PartitionKey: "partition_key", cql.Clustering: "clustering", cql.Static: "static",
}

// AppendKey appends the key of the DDL topic's message.
func (d *DDL) AppendKey(dst []byte) []byte {
	return append(append(append(dst, `{"table":`...), jsonString(d.Name)...), '}')
}

// AppendValue appends the value of the DDL topic's message.
func (d *DDL) AppendValue(dst []byte) []byte {
	dst = append(append(dst, `{"op":`...), jsonString(d.Op)...)
	dst = append(append(dst, `,"table":`...), jsonString(d.Name)...)
	dst = strconv.AppendInt(append(dst, `,"ts":`...), d.Time, 10)
	dst = append(append(dst, `,"cql":`...), jsonString(d.CQL)...)
	dst = append(dst, `,"columns":[`...)
	for _, column := range d.Table.Columns {
		dst = append(append(separate(dst), `{"name":`...), jsonString(column.Name)...)
		dst = append(append(dst, `,"type":`...), jsonString(column.Type.String())...)
		dst = append(append(append(dst, `,"kind":"`...), roleNames[column.Role]...), `"}`...)
	}
	return append(dst, "]}"...)
}
