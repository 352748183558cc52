package change

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
)

func encoderOf(o Options) *Encoder {
	o.Name = "shop.orders"
	return must(NewEncoder(orders.Table, o))
}

// rowOf returns a row of orders from names and JSON values.
func rowOf(pairs ...string) [][]byte {
	row := make([][]byte, len(orders.Columns))
	for pair := range slices.Chunk(pairs, 2) {
		row[index(pair[0])] = bytesOf(orders.Column(pair[0]).Type, pair[1])
	}
	return row
}

func busyRow() commitlog.Row {
	return commitlog.Row{Cleared: cleared("l", 4), Cells: cells(
		cell("v", 5, nil, nil), expiring(cell("w", 5, nil, number(3)), 60), expiring(cell("l", 5, a, b), 60),
		expiring(cell("m", 5, a, b), 60), cell("m", 5, b, nil),
	)}
}

func rangeEvent() *Event {
	return &Event{Op: DeleteRange, Table: orders.Table, Time: 5, Key: [][]byte{number(1), nil}, Start: Bound{Values: [][]byte{number(2)}}}
}

func TestJSONMessages(t *testing.T) {
	all, some := encoderOf(Options{}), encoderOf(Options{Columns: []string{"v", "w", "k", "gone"}, ExcludeColumns: []string{"w"}})
	keyOnly := must(NewEncoder(tableOf("CREATE TABLE t (k int PRIMARY KEY);"), Options{}))
	ddl := DDL{Op: "alter", Name: "a.b", Time: 7, CQL: "CREATE \"x\"\n", Table: tableOf("CREATE TABLE t (k int, c date, s set<int> STATIC, v text, PRIMARY KEY (k, c));")}
	for _, c := range []struct {
		got  []byte
		want string
	}{
		{must(all.AppendKey(nil, rangeEvent().Key)), `{"k":1,"c":null}`},
		{must(encoderOf(Options{KeyIncludesTable: true}).AppendKey(nil, rangeEvent().Key)), `{"k":1,"c":null,"__table":"shop.orders"}`},
		{must(all.AppendRow(nil, rowOf("k", "1", "v", `"a"`, "e", "[1]"))), `{"e":[1],"l":null,"m":null,"s":null,"u":null,"v":"a","w":null}`},
		{must(some.AppendRow([]byte("["), rowOf("v", `"a"`, "w", "1"))), `[{"v":"a"}`},
		{must(keyOnly.AppendRow(nil, [][]byte{number(1)})), `{}`},
		{must(all.AppendChange(nil, eventOf(busyRow()))), `{"op":"update","table":"shop.orders","ts":5,"ttl":60,"expiresAt":1060,` +
			`"key":{"k":1,"c":1},"set":{"l":["b"],"v":null,"w":3},"add":{"m":{"a":"b"}},"remove":{"m":["b"]}}`},
		{must(some.AppendChange(nil, eventOf(busyRow()))), `{"op":"update","table":"shop.orders","ts":5,"ttl":60,"expiresAt":1060,` +
			`"key":{"k":1,"c":1},"set":{"v":null}}`},
		{must(all.AppendRange(nil, rangeEvent())), `{"start":{"values":[2],"inclusive":false},"end":null}`},
		{ddl.AppendKey(nil), `{"table":"a.b"}`},
		{ddl.AppendValue(nil), `{"op":"alter","table":"a.b","ts":7,"cql":"CREATE \"x\"\n","columns":[` +
			`{"name":"k","type":"int","kind":"partition_key"},{"name":"c","type":"date","kind":"clustering"},` +
			`{"name":"s","type":"set<int>","kind":"static"},{"name":"v","type":"text","kind":"regular"}]}`},
	} {
		if string(c.got) != c.want {
			t.Errorf("got  %s\nwant %s", c.got, c.want)
		}
	}
}

func TestEncoderErrors(t *testing.T) {
	errorOf := func(_ any, err error) error { return err }
	damaged := eventOf(commitlog.Row{Cells: cells(cell("e", 5, a, empty))})
	asJSON, asAvro := encoderOf(Options{Change: true}), encoderOf(Options{Change: true, Avro: true})
	for _, c := range []struct {
		err  error
		want string
	}{
		{errorOf(asJSON.AppendChange(nil, damaged)), "column e (set<int>): these 1 bytes are not a valid int"},
		{errorOf(asAvro.AppendChange(nil, damaged)), "column e (set<int>): these 1 bytes are not a valid int"},
		{errorOf(asAvro.AppendKey(nil, [][]byte{number(1), empty})), "column c (int): a key or element is null or has no bytes"},
		{errorOf(asJSON.AppendChange(nil, eventOf(commitlog.Row{Cells: cells(cell("l", 5, a, a))}))), "has not been read"},
		{errorOf(asJSON.AppendChange(nil, &Event{})), "another version of shop.orders"},
		{errorOf(asJSON.AppendKey(nil, nil)), "got 0 values for 2 columns"},
		{errorOf(asJSON.AppendRow(nil, nil)), "got 0 values for the 9 columns"},
		{errorOf(NewEncoder(tableOf("CREATE TABLE t (k int PRIMARY KEY, n counter);"), Options{Change: true})), "use content: row"},
		{errorOf(NewEncoder(tableOf(`CREATE TABLE t ("__table" int PRIMARY KEY);`), Options{KeyIncludesTable: true})), "two fields named __table"},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("got %v, want %q", c.err, c.want)
		}
	}
}

func TestFitCutsTheLongestValuesAlike(t *testing.T) {
	c := encoderOf(Options{Columns: []string{"l", "m", "s", "v"}})
	row := rowOf("l", `["abcdefghij","a"]`, "m", `{"keeps its key":"abcdefghij"}`, "s", `"abc"`, "v", `"ééééé"`)
	const want = `{"l":["abcde","a"],"m":{"keeps its key":"abcde"},"s":"abc","v":"éé"}`
	got, cut, err := c.FitRow([]byte("~"), row, len(want))
	if string(got) != "~"+want || !slices.Equal(cut, []string{"l", "m", "v"}) || err != nil {
		t.Errorf("got %s, %q, %v", got, cut, err)
	}
	if got, cut, err := c.FitRow(nil, row, 1000); !slices.Equal(got, must(c.AppendRow(nil, row))) || cut != nil || err != nil {
		t.Errorf("a row that fits gave %s, %q, %v", got, cut, err)
	}
	for _, limit := range []int{-5, 0, 20} {
		if got, _, err := c.FitRow([]byte("~"), row, limit); string(got) != "~" || !errors.Is(err, ErrTooLarge) {
			t.Errorf("limit %d gave %s, %v", limit, got, err)
		}
	}
}

func TestFitChangeKeepsToAnyLimit(t *testing.T) {
	long := []byte(strings.Repeat("é\n😀", 40))
	e := eventOf(commitlog.Row{Cells: cells(cell("m", 5, a, long), cell("v", 5, nil, long))})
	for _, avro := range []bool{false, true} {
		c := encoderOf(Options{Change: true, Avro: avro})
		for limit := 110; limit < 500; limit += 7 {
			got, cut, err := c.FitChange(nil, e, limit)
			if err != nil || len(got) > limit || len(got) < limit-10 || len(cut) != 2 || !avro && !utf8.Valid(got) {
				t.Fatalf("limit %d gave %q, %q, %v", limit, got, cut, err)
			}
		}
	}
	if len(e.Set[0].Data) != len(long) {
		t.Error("the event itself was cut")
	}
}

// everyday returns a function that splits an insert of common types, and makes its key, value and ID.
func everyday(avro bool) func() {
	table := commitlog.NewTable(commitlog.TableID{1}, tableOf(`CREATE TABLE shop.orders (tenant text, id bigint, at timestamp,
		attrs map<int, text>, name text, price decimal, ref uuid, PRIMARY KEY (tenant, id));`), nil)
	var values [][]byte
	for i, text := range []string{`"acme"`, "42", "1718000000000", "null", `"Widget"`, "9.99", `"123e4567-e89b-42d3-a456-426614174000"`} {
		values = append(values, bytesOf(table.Columns[i].Type, text))
	}
	row := commitlog.Row{Clustering: values[1:2], Liveness: inserted(5), Cleared: []commitlog.ColumnDeletion{{Column: 3, Deletion: deletion(4)}}}
	for _, i := range []int{2, 4, 5, 6} {
		row.Cells = append(row.Cells, commitlog.Cell{Column: i, Timestamp: 5, Value: values[i]})
	}
	row.Cells = append(row.Cells, commitlog.Cell{Column: 3, Timestamp: 5, Path: number(1), Value: a})
	u := &commitlog.Update{Table: table, Key: values[0], KeyValues: values[:1], Rows: []commitlog.Row{row}}

	c := must(NewEncoder(table.Table, Options{Name: "shop.orders", Change: true, Avro: avro, KeyIncludesTable: true}))
	var s Splitter
	var message []byte
	return func() {
		e := &must(s.Split(u))[0]
		message = e.ID.Append(must(c.AppendChange(must(c.AppendKey(message[:0], e.Key)), e)))
	}
}

func TestEverydayChangesAllocateNothing(t *testing.T) {
	for _, avro := range []bool{false, true} {
		if n := testing.AllocsPerRun(10, everyday(avro)); n != 0 {
			t.Errorf("with Avro %t: %v allocations", avro, n)
		}
	}
}

func BenchmarkSplitAndEncode(b *testing.B) {
	for name, run := range map[string]func(){"json": everyday(false), "avro": everyday(true)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}

func BenchmarkClone(b *testing.B) {
	e := eventOf(busyRow())
	b.ReportAllocs()
	for b.Loop() {
		e.Clone()
	}
}

func TestKeyOfAMappingIsNeverCut(t *testing.T) {
	record := must(NewRecord("a.b", []cql.Column{{Name: "k", Type: textType, Role: cql.PartitionKey}}, false))
	if got, _, err := record.Fit(nil, [][]byte{[]byte("abcdefghij")}, 12); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %s, %v", got, err)
	}
}
