package cassandra

import (
	"context"
	"slices"

	"github.com/gocql/gocql"

	"cqlflow/codec/commitlog"
	"cqlflow/runtime/cdclog"
)

// keyspaces holds rows of system_schema by keyspace name.
type keyspaces map[string]*commitlog.Schema

func (k keyspaces) get(name string) *commitlog.Schema {
	if k[name] == nil {
		k[name] = &commitlog.Schema{Keyspace: name}
	}
	return k[name]
}

// Schema reads all of system_schema. That takes several queries, so a table that changes meanwhile is given
// without its columns; the version is the one from before, which tells the caller to read again.
func (n *Node) Schema(ctx context.Context) (snapshot cdclog.Snapshot, err error) {
	if snapshot.HostID, snapshot.Version, err = n.identify(ctx); err != nil {
		return snapshot, err
	}
	read, after := keyspaces{}, keyspaces{}
	var keyspace string
	var durable bool
	for _, step := range []func() error{
		func() error {
			return n.read(ctx, "SELECT keyspace_name, durable_writes FROM system_schema.keyspaces", nil, []any{&keyspace, &durable}, func() {
				if read.get(keyspace); !durable {
					snapshot.Volatile = append(snapshot.Volatile, keyspace)
				}
			})
		},
		func() error { return schemaReader(n.read).tables(ctx, read, "") },
		func() error { return n.readViews(ctx, read) },
		func() error { return schemaReader(n.read).columns(ctx, read, "") },
		func() error { return n.readDropped(ctx, read) },
		func() error { return n.readTypes(ctx, read) },
		func() error { return schemaReader(n.read).tables(ctx, after, "") },
	} {
		if err := step(); err != nil {
			return snapshot, err
		}
	}
	for name, schema := range read {
		for _, row := range schema.Tables {
			if !row.View && !slices.Contains(after.get(name).Tables, row) {
				schema.Columns = slices.DeleteFunc(schema.Columns, func(c commitlog.ColumnRow) bool { return c.Table == row.Name })
			}
		}
		snapshot.Keyspaces = append(snapshot.Keyspaces, schema)
	}
	return snapshot, nil
}

const oneTable = " WHERE keyspace_name = ? AND table_name = ?"

// A schemaReader runs a query on some node, and calls each after scanning a row into columns.
type schemaReader func(ctx context.Context, query string, args, columns []any, each func()) error

func (read schemaReader) tables(ctx context.Context, into keyspaces, where string, args ...any) error {
	var keyspace string
	var row commitlog.TableRow
	return read(ctx, "SELECT keyspace_name, table_name, id, cdc, writetime(id) FROM system_schema.tables"+where, args,
		[]any{&keyspace, &row.Name, (*gocql.UUID)(&row.ID), &row.CDC, &row.Timestamp},
		func() { into.get(keyspace).Tables = append(into.get(keyspace).Tables, row) })
}

func (n *Node) readViews(ctx context.Context, into keyspaces) error {
	var keyspace string
	row := commitlog.TableRow{View: true}
	return n.read(ctx, "SELECT keyspace_name, view_name, id, writetime(id) FROM system_schema.views", nil,
		[]any{&keyspace, &row.Name, (*gocql.UUID)(&row.ID), &row.Timestamp},
		func() { into.get(keyspace).Tables = append(into.get(keyspace).Tables, row) })
}

func (read schemaReader) columns(ctx context.Context, into keyspaces, where string, args ...any) error {
	var keyspace string
	var row commitlog.ColumnRow
	return read(ctx, "SELECT keyspace_name, table_name, column_name, kind, position, type, clustering_order, writetime(type) "+
		"FROM system_schema.columns"+where, args,
		[]any{&keyspace, &row.Table, &row.Name, &row.Kind, &row.Position, &row.Type, &row.Order, &row.Timestamp},
		func() { into.get(keyspace).Columns = append(into.get(keyspace).Columns, row) })
}

func (n *Node) readDropped(ctx context.Context, into keyspaces) error {
	var keyspace string
	var row commitlog.DroppedRow
	return n.read(ctx, "SELECT keyspace_name, table_name, column_name, kind, type, dropped_time, writetime(type) FROM system_schema.dropped_columns",
		nil, []any{&keyspace, &row.Table, &row.Name, &row.Kind, &row.Type, &row.DroppedMillis, &row.Timestamp},
		func() { into.get(keyspace).Dropped = append(into.get(keyspace).Dropped, row) })
}

// readTypes leaves out write times, which early releases of 4.0 do not give for a list.
func (n *Node) readTypes(ctx context.Context, into keyspaces) error {
	var keyspace string
	var row commitlog.TypeRow
	return n.read(ctx, "SELECT keyspace_name, type_name, field_names, field_types FROM system_schema.types", nil,
		[]any{&keyspace, &row.Name, &row.FieldNames, &row.FieldTypes},
		func() { into.get(keyspace).Types = append(into.get(keyspace).Types, row) })
}

// columnsNow returns a table's columns as they are now, or none if its name no longer stands for it.
func (read schemaReader) columnsNow(ctx context.Context, table *commitlog.Table) ([]commitlog.ColumnRow, error) {
	found := keyspaces{}
	if err := read.columns(ctx, found, oneTable, table.Keyspace, table.Name); err != nil {
		return nil, err
	}
	if err := read.tables(ctx, found, oneTable, table.Keyspace, table.Name); err != nil {
		return nil, err
	}
	if schema := found.get(table.Keyspace); len(schema.Tables) > 0 && schema.Tables[0].ID == table.ID {
		return schema.Columns, nil
	}
	return nil, nil
}
