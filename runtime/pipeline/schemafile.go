package pipeline

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"cqlflow/codec/cql"
	"cqlflow/functions/sink"
	"cqlflow/mapping"
)

const maxSchemaBytes = 8 << 20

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
	text, err := io.ReadAll(io.LimitReader(asUTF8(file), maxSchemaBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxSchemaBytes:
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB; keep only its CREATE TYPE and CREATE TABLE statements", path, maxSchemaBytes>>20)
	case bytes.IndexByte(text, 0) >= 0:
		return nil, fmt.Errorf("%s holds NUL bytes, so it is binary or in an unmarked wide encoding; save it as UTF-8 text", path)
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
