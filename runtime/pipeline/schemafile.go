package pipeline

import (
	"context"
	"fmt"
	"io"
	"os"

	"cqlflow/codec/cql"
	"cqlflow/functions/sink"
	"cqlflow/mapping"
)

// A schemaFile is the tables of a .cql file, standing in for a server's.
type schemaFile struct {
	path   string
	tables []*cql.Table
}

// ReadSchemaFile reads CREATE statements, such as DESCRIBE prints.
func ReadSchemaFile(path string) (sink.Schema, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(asUTF8(file))
	if err != nil {
		return nil, err
	}
	tables, err := cql.ParseSchema(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(tables) == 0 {
		return nil, fmt.Errorf("%s has no CREATE TABLE statement", path)
	}
	return &schemaFile{path, tables}, nil
}

func (*schemaFile) Version(context.Context) (string, error) { return "", nil }

// Table takes a table that was created without a keyspace to be in any.
func (f *schemaFile) Table(_ context.Context, keyspace, name string) (*cql.Table, error) {
	var names []string
	for _, table := range f.tables {
		if table.Name == name && (table.Keyspace == keyspace || table.Keyspace == "") {
			return &cql.Table{Keyspace: keyspace, Name: name, Columns: table.Columns}, nil
		}
		names = append(names, table.String())
	}
	return nil, &sink.Failure{Outcome: sink.Stale, Err: fmt.Errorf("%s has no table %s.%s; it has %v", f.path, keyspace, name, names)}
}

func (*schemaFile) Prepare(_ context.Context, table *cql.Table, statement string) (*mapping.Prepared, error) {
	prepared, err := mapping.DescribeQuery(statement, table)
	if err != nil {
		return nil, &sink.Failure{Outcome: sink.Refused, Err: err}
	}
	return prepared, nil
}
