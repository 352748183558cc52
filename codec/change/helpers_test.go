package change

import (
	"slices"
	"strings"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
	"cqlflow/codec/json"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func tableOf(schema string) *cql.Table { return must(cql.ParseSchema(schema))[0] }

var orders = commitlog.NewTable(commitlog.TableID{1}, tableOf(`CREATE TYPE shop.point (x int, y int);
	CREATE TABLE shop.orders (k int, c int, s text STATIC, v text, w int, l list<text>, e set<int>, m map<text, text>,
	u point, PRIMARY KEY (k, c));`), nil)

func index(name string) int {
	return slices.IndexFunc(orders.Columns, func(c cql.Column) bool { return c.Name == name })
}

// bytesOf returns the CQL bytes that the sink makes of some JSON.
func bytesOf(t *cql.Type, text string) []byte {
	value := must(json.Parse([]byte(text)))
	data, null, err := must(cql.NewEncoder(t, cql.DefaultFormats()))([]byte{}, &value)
	if null {
		return nil
	}
	return must(data, err)
}

func number(n int) []byte { return []byte{0, 0, 0, byte(n)} }

func cell(column string, ts int64, path, value []byte) commitlog.Cell {
	return commitlog.Cell{Column: index(column), Timestamp: ts, Path: path, Value: value, Tombstone: value == nil}
}

func expiring(c commitlog.Cell, ttl int32) commitlog.Cell {
	c.Expiry = commitlog.Expiry{TTL: ttl, ExpiresAt: 1000 + uint32(ttl)}
	return c
}

func deletion(ts int64) commitlog.Deletion { return commitlog.Deletion{Timestamp: ts, Deleted: true} }

func cleared(column string, ts int64) []commitlog.ColumnDeletion {
	return []commitlog.ColumnDeletion{{Column: index(column), Deletion: deletion(ts)}}
}

func inserted(ts int64) commitlog.Liveness { return commitlog.Liveness{Timestamp: ts, Present: true} }

func cells(c ...commitlog.Cell) []commitlog.Cell { return c }

// updateOf returns an update to partition 1 of orders, whose rows are numbered from 1.
func updateOf(rows ...commitlog.Row) *commitlog.Update {
	for i := range rows {
		rows[i].Clustering = [][]byte{number(i + 1)}
	}
	return &commitlog.Update{Table: orders, Key: number(1), KeyValues: [][]byte{number(1)}, Rows: rows}
}

// eventOf returns the one event of a row.
func eventOf(row commitlog.Row) *Event {
	events := must(new(Splitter).Split(updateOf(row)))
	if len(events) != 1 {
		panic(describe(events...))
	}
	return &events[0]
}

var describers = map[*cql.Table]*Encoder{}

// describe gives a line for each event: its message without the table's name, and what it needs read.
func describe(events ...Event) string {
	var lines []string
	for _, e := range events {
		var unread string
		for _, column := range e.Unread {
			unread += " read " + e.Table.Columns[column].Name
		}
		e.Unread = nil
		if describers[e.Table] == nil {
			describers[e.Table] = must(NewEncoder(e.Table, Options{Name: "a.b"}))
		}
		lines = append(lines, strings.Replace(string(must(describers[e.Table].AppendChange(nil, &e))), `"table":"a.b",`, "", 1)+unread)
	}
	return strings.Join(lines, "\n")
}

// terse drops the quotes, and the key of the usual row.
func terse(text string) string {
	return strings.NewReplacer(`,"key":{"k":1,"c":1}`, "", `"op":`, "", `"`, "").Replace(text)
}
