package change

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cqlflow/codec"
	"cqlflow/codec/avro"
	"cqlflow/codec/cql"
)

var awkwardNames = []string{"plain", "unit price", "unit_x0020_price", "9lives", "é😀", "op", "set", "__empty", `a"b`, "Plain"}

// table draws a table whose names need every kind of escape.
func (s *sampler) table() *cql.Table {
	table, names := &cql.Table{Keyspace: "a", Name: "b"}, slices.Clone(awkwardNames)
	s.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	partition, clustering := 1+s.IntN(2), s.IntN(3)
	for i, name := range names[:partition+clustering+s.IntN(6)] {
		column := cql.Column{Name: name, Type: s.typ(3, i < partition+clustering)}
		s.renameFields(column.Type)
		switch {
		case i < partition:
			column.Role = cql.PartitionKey
		case i < partition+clustering:
			column.Role = cql.Clustering
		default:
			column.Type.Frozen = column.Type.Kind == cql.Tuple || s.IntN(3) == 0
		}
		table.Columns = append(table.Columns, column)
	}
	return table
}

func (s *sampler) renameFields(t *cql.Type) {
	if t.Kind == cql.Counter {
		t.Kind = cql.Bigint
	}
	if at := s.IntN(len(awkwardNames) - 1); t.Kind == cql.UDT {
		t.FieldNames = awkwardNames[at : at+2]
	}
	for _, elem := range t.Elems {
		s.renameFields(elem)
	}
}

func (s *sampler) event(table *cql.Table, timeStep int64) *Event {
	e := &Event{Op: Op(s.IntN(len(opNames))), Table: table, Time: s.Int64() - s.Int64()}
	partition, key := len(table.PartitionKey()), table.PrimaryKey()
	for i, column := range key {
		if e.Key = append(e.Key, nil); i < partition || e.Op != DeleteRange && e.Op != DeletePartition {
			e.Key[i] = s.value(column.Type, timeStep)
		}
	}
	for _, b := range []*Bound{&e.Start, &e.End} {
		for _, column := range key[partition:][:s.IntN(len(key)-partition+1)] {
			if e.Op == DeleteRange {
				b.Values, b.Inclusive = append(b.Values, s.value(column.Type, 1)), s.IntN(2) == 0
			}
		}
	}
	if e.Op.Deletes() {
		return e
	}
	if s.IntN(2) == 0 {
		e.TTL, e.ExpiresAt = 1+s.Int32N(1000), s.Int64N(1<<33)
	}
	for i := len(key); i < len(table.Columns); i++ {
		switch t := table.Columns[i].Type; s.IntN(5) {
		case 0:
			e.Set = append(e.Set, Cell{i, nil})
		case 1, 2:
			e.Set = append(e.Set, Cell{i, s.value(t, timeStep)})
		case 3:
			if t.Kind == cql.UDT && t.MultiCell() {
				e.Remove = append(e.Remove, Cell{i, appendPaths(nil, t, []element{{field: 1}})})
			} else if removedType(t) != nil {
				e.Remove = append(e.Remove, Cell{i, s.value(removedType(t), timeStep)})
			}
			if removedType(t) != nil {
				e.Add = append(e.Add, Cell{i, s.value(t, timeStep)})
			}
		}
	}
	return e
}

// spell shows all that a message carries of an event, byte for byte.
func spell(e *Event) string {
	text := fmt.Sprintln(e.Op, e.Time, e.TTL, e.ExpiresAt, e.Start.Inclusive, e.End.Inclusive)
	for _, values := range [][][]byte{e.Key, e.Start.Values, e.End.Values} {
		for _, value := range values {
			text += fmt.Sprintf("%x %t, ", value, value == nil)
		}
		text += "\n"
	}
	for _, cells := range e.members() {
		for _, cell := range cells {
			text += fmt.Sprintf("%d=%x %t, ", cell.Column, cell.Data, cell.Data == nil)
		}
		text += "\n"
	}
	return text
}

func payload(schema string, data []byte) codec.Payload {
	if schema == "" {
		return codec.Payload{Data: data}
	}
	return codec.Payload{Data: data, Schema: must(avro.Parse(schema))}
}

func TestChangesDecodeAsTheyWere(t *testing.T) {
	for seed := range uint64(1500) {
		s := sampler{Rand: rand.New(rand.NewPCG(seed, 1))}
		table := s.table()
		decoder := NewDecoder(table)
		for _, asAvro := range []bool{false, true} {
			encoder := must(NewEncoder(table, Options{Name: "a.b", Avro: asAvro, Change: true}))
			_, schema := encoder.Schemas()
			want := s.event(table, 1)
			message := must(encoder.AppendChange(nil, want))
			got, err := decoder.Change(payload(schema, message))
			if err != nil {
				t.Fatalf("seed %d: %q: %v", seed, message, err)
			}
			if spell(got) != spell(want) || string(decoder.Published()) != "a.b" {
				t.Fatalf("seed %d: %q of %s\ngave %s\nwant %s", seed, message, decoder.Published(), spell(got), spell(want))
			}
		}
	}
}

func TestRowsDecodeAsTheyWere(t *testing.T) {
	for seed := range uint64(1000) {
		s := sampler{Rand: rand.New(rand.NewPCG(seed, 2))}
		table := s.table()
		decoder := NewDecoder(table)
		for _, asAvro := range []bool{false, true} {
			encoder := must(NewEncoder(table, Options{Name: "a.b", Avro: asAvro, KeyIncludesTable: seed%2 == 0}))
			keySchema, schema := encoder.Schemas()
			drawn := s.event(table, 1000)
			want, op := &Event{Op: drawn.Op, Key: drawn.Key, Start: drawn.Start, End: drawn.End}, drawn.Op.String()
			var value, bounds []byte
			if want.Op == DeleteRange {
				bounds = must(encoder.AppendRange(nil, want))
			} else if !want.Op.Deletes() {
				want.Op = Snapshot
				row := slices.Clone(want.Key)
				for i := len(row); i < len(table.Columns); i++ {
					data, _ := findCell(drawn.Set, i)
					row, want.Set = append(row, data), append(want.Set, Cell{i, data})
				}
				value = must(encoder.AppendRow(nil, row))
			}
			key := must(encoder.AppendKey(nil, want.Key))
			got, err := decoder.Row(payload(keySchema, key), payload(schema, value), []byte(op), bounds)
			if err != nil {
				t.Fatalf("seed %d: %q, %q: %v", seed, key, value, err)
			}
			if spell(got) != spell(want) || (seed%2 == 0) != (string(decoder.Published()) == "a.b") {
				t.Fatalf("seed %d: %q, %q of %s\ngave %s\nwant %s", seed, key, value, decoder.Published(), spell(got), spell(want))
			}
		}
	}
}

func TestOddValuesSurviveJSON(t *testing.T) {
	table := tableOf(`CREATE TYPE a.point (x int, y int); CREATE TABLE a.b (k int, j text, c bigint, i inet, m map<int, uuid>,
		n int, s frozen<set<varint>>, t time, u frozen<point>, PRIMARY KEY ((k, j), c));`)
	const message = `{"op":"insert","table":"a.b","ts":-5,"key":{"k":1,"j":"","c":""},` +
		`"set":{"i":"::ffff:1.2.3.4","m":{"":"","3":""},"n":"","s":["",1],"t":-1,"u":{"x":"","y":null}}}`
	e := must(NewDecoder(table).Change(codec.Payload{Data: []byte(message)}))
	if got := must(must(NewEncoder(table, Options{Name: "a.b"})).AppendChange(nil, e)); string(got) != message {
		t.Errorf("got %s", got)
	}
	if got := fmt.Sprintf("%x", e.PartitionKey); got != "00040000000100000000" {
		t.Errorf("the partition key is %s", got)
	}
}

func TestAvroKeyIsFoundAfterRename(t *testing.T) {
	encoder := must(NewEncoder(orders.Table, Options{Name: "a.b", Avro: true, Change: true, AvroKeyNames: []string{"k", "first"}}))
	_, schema := encoder.Schemas()
	want := &Event{Op: Delete, Table: orders.Table, Key: [][]byte{number(1), number(2)}}
	if got := must(NewDecoder(orders.Table).Change(payload(schema, must(encoder.AppendChange(nil, want))))); spell(got) != spell(want) {
		t.Errorf("got %s", spell(got))
	}
}

func TestDecoderRefuses(t *testing.T) {
	const row, partition = `"ts":1,"key":{"k":1,"c":1}`, `"ts":1,"key":{"k":1,"c":null}`
	decoder := NewDecoder(orders.Table)
	for message, want := range map[string]string{
		`{"v":"a row"}`:                                                                             "not a change event",
		`plain text`:                                                                                "not a change event",
		`{"op":"upsert",` + row + `}`:                                                               `not a change event: its op is "upsert"`,
		`{"op":"update","key":{"k":1,"c":1}}`:                                                       "not a change event: it has no ts",
		`{"op":"update",` + row + `,"ttl":-1}`:                                                      "ttl is not a whole number",
		`{"op":"update",` + row + `,"set":{"z":null}}`:                                              `set: shop.orders has no column "z"`,
		`{"op":"update",` + row + `,"set":{"c":2}}`:                                                 `no column "c" outside its primary key`,
		`{"op":"update",` + row + `,"nulled":["z"]}`:                                                `nulled: shop.orders has no column "z"`,
		`{"op":"update",` + row + `,"set":{"w":"many"}}`:                                            "set: column w (int)",
		`{"op":"update",` + row + `,"add":{"l":["a"]}}`:                                             "add: column l (list<text>): only a set, map or UDT",
		`{"op":"update",` + row + `,"add":{"u":{"z":1}}}`:                                           `has no field "z"`,
		`{"op":"update",` + partition + `,"set":{"w":1}}`:                                           "no value for c",
		`{"op":"delete",` + partition + `}`:                                                         "no value for c",
		`{"op":"delete","ts":1,"key":{"c":1}}`:                                                      "no value for k",
		`{"op":"delete","ts":1,"key":{"k":1,"c":1,"d":1}}`:                                          `the key has "d"`,
		`{"op":"delete_partition",` + row + `}`:                                                     "has a value for c",
		`{"op":"delete_range",` + partition + `}`:                                                   "needs a range",
		`{"op":"delete_range",` + partition + `,"range":{}}`:                                        "needs a range",
		`{"op":"delete_range",` + partition + `,"range":{"end":{"values":[],"inclusive":true}}}`:    "end lacks a value",
		`{"op":"delete_range",` + partition + `,"range":{"end":{"values":[1,2],"inclusive":true}}}`: "has 2 values",
	} {
		_, err := decoder.Change(codec.Payload{Data: []byte(message)})
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ErrNotChange) != strings.HasPrefix(want, "not a change") {
			t.Errorf("%s gave %v, want %s", message, err, want)
		}
	}
}
