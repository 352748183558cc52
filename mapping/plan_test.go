package mapping

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"cqlflow/codec"
	"cqlflow/codec/cql"
	"cqlflow/codec/json"
)

func mustCompile(t testing.TB, spec Spec, table *cql.Table) *Plan {
	t.Helper()
	var prepared *Prepared
	if spec.Query != "" {
		var err error
		if prepared, err = DescribeQuery(spec.Query, table); err != nil {
			t.Fatal(err)
		}
	}
	plan, problems := Compile(spec, table, prepared)
	if plan == nil {
		t.Fatal(problems)
	}
	return plan
}

func mustApply(t *testing.T, plan *Plan, message string) *Row {
	t.Helper()
	row := &Row{}
	if err := plan.Apply(parseMessage(t, message), row); err != nil {
		t.Fatal(err)
	}
	return row
}

func TestKeys(t *testing.T) {
	plan := mustCompile(t, testSpec("qty=value.q, line=key.l, day=key.d, shop=key.s"), testTable(t, "lines"))
	insert := mustApply(t, plan, `key={"s":"ab","d":1,"l":-1.50} | value={"q":1}`)
	if want := "\x00\x02ab\x00\x00\x04\x00\x00\x00\x01\x00"; string(insert.PartitionKey) != want {
		t.Errorf("partition key %q, want %q", insert.PartitionKey, want)
	}
	for line, same := range map[string]bool{"-1.5": true, "-15e-1": true, "1.5": false, "-15": false, "0": false} {
		other := mustApply(t, plan, `key={"s":"ab","d":1,"l":`+line+`}`)
		if bytes.Equal(other.PrimaryKey, insert.PrimaryKey) != same || !bytes.Equal(other.PartitionKey, insert.PartitionKey) {
			t.Errorf("line %s has the keys %q and %q", line, other.PartitionKey, other.PrimaryKey)
		}
	}
	long := fmt.Sprintf(`key={"s":"%s","d":1,"l":1}`, strings.Repeat("x", 1<<16))
	if err := plan.Apply(parseMessage(t, long), &Row{}); err == nil || !strings.Contains(err.Error(), "at most 65535 bytes") {
		t.Errorf("a long key gave %v", err)
	}
}

func TestStaticColumnsMakeAPartitionOneRow(t *testing.T) {
	plan := mustCompile(t, testSpec("line=key.l, day=key.d, shop=key.s, owner=value.q"), testTable(t, "lines"))
	if row := mustApply(t, plan, `key={"s":"ab","d":1,"l":1} | value={"q":1}`); !bytes.Equal(row.PrimaryKey, row.PartitionKey) {
		t.Errorf("the keys are %q and %q", row.PartitionKey, row.PrimaryKey)
	}
}

func TestAFailedRowKeepsAKeyThatConverts(t *testing.T) {
	plan := mustCompile(t, testSpec("qty=value.q, line=key.l, day=key.d, shop=key.s"), testTable(t, "lines"))
	good := mustApply(t, plan, `key={"s":"ab","d":1,"l":1} | value={"q":1}`)
	for message, want := range map[string][]byte{`key={"s":"ab","d":1,"l":1} | value={}`: good.PrimaryKey, `key={"s":"ab"} | value={"q":1}`: nil} {
		var row Row
		if err := plan.Apply(parseMessage(t, message), &row); err == nil || row.Statement != nil || !bytes.Equal(row.PrimaryKey, want) {
			t.Errorf("%s gave %v and the key %q", message, err, row.PrimaryKey)
		}
	}
}

func TestKeysOfQueries(t *testing.T) {
	for query, want := range map[string]string{
		"DELETE FROM shop.orders WHERE id = :id":       "\x00\x00\x00\x07",
		"DELETE FROM shop.orders WHERE id IN (:id, 2)": "",
		"DELETE FROM shop.orders WHERE id = :other":    "",
	} {
		row := mustApply(t, mustCompile(t, Spec{Mapping: "id=key", Query: query, TTL: -1}, testTable(t, "orders")), "key=7")
		if string(row.PartitionKey) != want || string(row.PrimaryKey) != want {
			t.Errorf("%s has the keys %q and %q", query, row.PartitionKey, row.PrimaryKey)
		}
	}
}

func TestStatementFlags(t *testing.T) {
	for _, c := range []struct {
		table string
		spec  Spec
		want  string
	}{
		{"seen", testSpec("id=key"), "timed; delete timed"},
		{"orders", testSpec("id=key"), "timed"},
		{"seen", Spec{Mapping: "id=key", InsertOnly: true, DeletesEnabled: true}, "conditional alone"},
		{"hits", testSpec("auto"), "counter unrepeatable; delete counter"},
		{"seen", Spec{Mapping: "id=key", Query: "DELETE FROM shop.seen WHERE id = ? IF EXISTS"}, "delete conditional alone"},
		{"seen", Spec{Mapping: "id=key", Query: "BEGIN BATCH DELETE FROM shop.seen WHERE id = ?; APPLY BATCH"}, "alone"},
	} {
		var got []string
		for _, s := range mustCompile(t, c.spec, testTable(t, c.table)).Statements() {
			var flags []string
			for i, set := range []bool{s.Delete, s.Counter, s.Conditional, s.Alone, s.Timed, s.Unrepeatable != ""} {
				if set {
					flags = append(flags, strings.Fields("delete counter conditional alone timed unrepeatable")[i])
				}
			}
			got = append(got, strings.Join(flags, " "))
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%+v: %q, want %q", c.spec, got, c.want)
		}
	}
}

func TestListGuard(t *testing.T) {
	for _, c := range []struct{ table, mapping, value, want string }{
		{"mixed", "id=key, a=value.a, tags=value.l, fixed=value.l", `{"a":null,"l":[1]}`,
			"UPDATE shop.mixed USING TIMESTAMP 99 SET tags = tags - ['1'] WHERE id = 7"},
		{"mixed", "id=key, tags=value.l", `{"l":[]}`, "nothing"},
		{"mixed", "id=key, tags=value.l", `{"l":null}`, "nothing"},
		{"mixed", "id=key, fixed=value.l", `{"l":[1]}`, "nothing"},
		{"lists", "n=2, own=value.l, shared=[], id=key", `{"l":[1]}`,
			"UPDATE shop.lists USING TIMESTAMP 99 SET own = own - [1], shared = shared - unset WHERE id = 7 AND n = 2"},
		{"lists", "n=2, shared=value.l, id=key", `{"l":[1]}`,
			"UPDATE shop.lists USING TIMESTAMP 99 SET shared = shared - [1] WHERE id = 7"},
	} {
		plan := mustCompile(t, testSpec(c.mapping), testTable(t, c.table))
		row := mustApply(t, plan, "key=7 | value="+c.value)
		row.SetWriteTime(99)
		guard, ok := plan.ListGuard(row)
		if got := render(t, guard); got != c.want || ok != (c.want != "nothing") {
			t.Errorf("%s: %s (%v), want %s", c.mapping, got, ok, c.want)
		}
		if got, want := plan.WritesLists(), c.mapping != "id=key, fixed=value.l"; got != want {
			t.Errorf("%s: WritesLists is %v", c.mapping, got)
		}
	}
}

func TestRowsShareNothing(t *testing.T) {
	plan := mustCompile(t, testSpec("id=key, note=value.note, __timestamp=value.at"), testTable(t, "orders"))
	m, first := parseMessage(t, `key=1 | value={"note":"first","at":5}`), &Row{}
	if err := plan.Apply(m, first); err != nil {
		t.Fatal(err)
	}
	clear(m.Value.Data)
	large := mustApply(t, plan, `key=2 | value={"note":"`+strings.Repeat("x", 100_000)+`"}`)
	if got := render(t, first.Bound); !matches("... VALUES (1, 'first') USING TIMESTAMP 5", got) {
		t.Error(got)
	}
	if !first.HasOwnTime || first.OwnTime != 5 || large.HasOwnTime {
		t.Errorf("own times: %+v and %v", first, large.HasOwnTime)
	}
	if size := large.Size(); size < 100_000 || size > 115_000 {
		t.Errorf("a row of 100,000 bytes keeps %d", size)
	}
	if err := plan.Apply(parseMessage(t, `key=3 | value={"note":""}`), large); err != nil || large.Size() > 400 {
		t.Errorf("reused for a small row, it keeps %d: %v", large.Size(), err)
	}
}

func TestVariantsAreShared(t *testing.T) {
	plan := mustCompile(t, testSpec("id=key, a=value.a"), testTable(t, "mixed"))
	if mustApply(t, plan, "key=1").Statement != mustApply(t, plan, `key=2 | value={"a":null}`).Statement {
		t.Error("the same text has two statements")
	}
}

func TestNow(t *testing.T) {
	plan := mustCompile(t, testSpec("Id=key, name=now(), Name=now ( )"), testTable(t, "Odd"))
	version1 := regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-1[12][0-9a-f]{2}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)
	seen := map[string]bool{}
	for range 100 {
		for _, cell := range mustApply(t, plan, "key=1").Cells[1:3] {
			if !version1.Match(cell.Data) || seen[string(cell.Data)] {
				t.Fatalf("%s is not a new version 1 UUID", cell.Data)
			}
			seen[string(cell.Data)] = true
		}
	}
}

type countingSchema struct{ readers int }

func (s *countingSchema) NewReader(selection codec.Selection) codec.Reader {
	s.readers++
	return json.Raw.NewReader(selection)
}

func TestReadersAreKept(t *testing.T) {
	plan := mustCompile(t, testSpec("id=value.id"), testTable(t, "orders"))
	apply := func(s *countingSchema) {
		if err := plan.Apply(&Message{Value: codec.Payload{Data: []byte(`{"id":1}`), Schema: s}}, &Row{}); err != nil {
			t.Fatal(err)
		}
	}
	a, b := &countingSchema{}, &countingSchema{}
	for range 3 {
		apply(a)
		apply(b)
	}
	if a.readers != 1 || b.readers != 1 {
		t.Errorf("%d and %d readers were made", a.readers, b.readers)
	}
}

func TestOversizedMappings(t *testing.T) {
	for mapping, want := range map[string]string{
		strings.Repeat(" ", maxMappingLength) + "a=key": "longer than",
		strings.Repeat("a=key,", maxEntries+1):          "more than 4096 entries",
		"a=value" + strings.Repeat(".a", 200):           "at most 100 dots",
	} {
		if got := fmt.Sprint(Check(testSpec(mapping))); !strings.Contains(got, want) {
			t.Errorf("got %.200s, want %s", got, want)
		}
	}
}

const benchmarkMapping = "id=key.id, ts=value.ts, note=value.note, qty=value.qty, price=value.price, " +
	"paid=value.paid, ref=value.ref, tags=value.tags"

func benchmarkPlan(t testing.TB, mapping string) (*Plan, *Message) {
	tables, err := cql.ParseSchema(`CREATE TABLE bench.events (id bigint, ts timestamp, note text, qty int,
		price double, paid boolean, ref uuid, tags list<text>, PRIMARY KEY (id, ts))`)
	if err != nil {
		t.Fatal(err)
	}
	return mustCompile(t, testSpec(mapping), tables[0]), &Message{
		Key: codec.Payload{Data: []byte(`{"id":123456}`)},
		Value: codec.Payload{Data: []byte(`{"id":123456,"ts":"2024-01-01T00:02:03.456Z",` +
			`"note":"order of bolts and cable for the north central warehouse","qty":512,"price":4821.07,"paid":true,` +
			`"ref":"5f0c3a1e-9b2d-4c41-a7e3-0d94b6f2c815","tags":["steel","blue","spare"]}`)},
	}
}

func TestPlainMappingsDoNotAllocate(t *testing.T) {
	plan, m := benchmarkPlan(t, benchmarkMapping)
	var row Row
	allocations := testing.AllocsPerRun(100, func() {
		if err := plan.Apply(m, &row); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations for each message", allocations)
	}
}

func BenchmarkApply(b *testing.B) {
	for _, c := range []struct{ name, mapping string }{
		{"plain", benchmarkMapping},
		{"auto", "auto"},
		{"expression", strings.Replace(benchmarkMapping, "value.price", "value.price * value.qty", 1)},
	} {
		b.Run(c.name, func(b *testing.B) {
			plan, m := benchmarkPlan(b, c.mapping)
			var row Row
			b.ReportAllocs()
			for b.Loop() {
				if err := plan.Apply(m, &row); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func FuzzMapping(f *testing.F) {
	for _, seed := range []string{
		"auto", `id=key, "note"="value.a""b", __ttl=value.n`, "id=value.n*2, tags=map(value.l, string(#) + ',')",
		"id=1, total=round(value.n / 3, 2), day=strftime(meta.publishTime, '%F') // c", "id=let x = value.o; x?.a ?? x['b'][1:]",
		"mirror", "id=sum(1..9, # ** 2) % 7, note=join(sort(uniq(split(replace('a-b', '-', ','), ','))), toJSON({k: value.o})), __timestamp=meta.eventTime",
		"id=value.n > 1 and 'a' matches '^a' ? max(value.l) : float('1e9999'), note=string(date('2024-02-29') + duration('1h')) + header.h",
	} {
		f.Add(seed, "UPDATE shop.mixed USING TTL ? SET attrs[?] = :id, tags = [?] + tags WHERE id IN (?, 1) IF home.zip > ?")
	}
	table := testTable(f, "mixed")
	m := &Message{Key: codec.Payload{Data: []byte("1")}, Value: codec.Payload{Data: []byte(`{"n":1.5,"l":[1,null],"o":{"a":1}}`)}}
	f.Fuzz(func(t *testing.T, mapping, query string) {
		prepared, _ := DescribeQuery(query, table)
		for _, spec := range []Spec{testSpec(mapping), {Mapping: mapping, Query: query, TTL: -1}} {
			plan, problems := Compile(spec, table, prepared)
			if plan == nil && len(problems) == 0 {
				t.Fatal("neither a plan nor a problem")
			}
			outcome := fmt.Sprint(problems)
			if plan != nil {
				outcome = fmt.Sprint(plan.Apply(m, &Row{}))
			}
			// expr recovers from panics and reports them as errors.
			if strings.Contains(outcome, "runtime error") || strings.Contains(outcome, "interface conversion") {
				t.Fatal(outcome)
			}
		}
	})
}
