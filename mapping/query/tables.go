package query

import "cqlflow/codec/cql"

// Tables names the table of each of the query's statements. They have no columns.
func (q *Query) Tables() (tables []*cql.Table) {
	for _, s := range q.statements {
		tables = append(tables, &cql.Table{Keyspace: s.keyspace, Name: s.table})
	}
	return tables
}
