package verify

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cqlflow/codec/cql"
	"cqlflow/functions"
	"cqlflow/functions/source"
	"cqlflow/mapping"
)

const (
	flatTable = "(id int PRIMARY KEY, a text, b text)"
	wideTable = "(id int, c int, s text STATIC, a text, b text, PRIMARY KEY (id, c))"
)

var (
	plain     = mapping.Spec{Mapping: "id=key, a=value.a, b=value.b", MissingFields: "unset"}
	trimmed   = []functions.Loss{{Topic: "in", Kind: functions.Trimmed, Reason: "in is trimmed"}}
	compacted = []functions.Loss{{Topic: "in", Kind: functions.Compacted, Reason: "in is compacted"}}
)

func with(spec mapping.Spec, change func(*mapping.Spec)) mapping.Spec {
	change(&spec)
	return spec
}

// A scene is what the two sides hold, and what the report must then say.
type scene struct {
	name, table string
	messages    []message
	rows        []string
	losses      []functions.Loss
	defaultTTL  int64

	specs   []mapping.Spec // of a sink
	capture source.Capture // or else of a source

	differences int64
	says        string // parts, with | between
}

func play(t *testing.T, scenes []scene) {
	for _, s := range scenes {
		t.Run(s.name, func(t *testing.T) {
			r := newRig(t, s.table)
			r.send(s.messages...)
			r.holds(s.rows...)
			r.losses, r.defaultTTL = s.losses, s.defaultTTL
			report, differences := "", int64(0)
			if s.specs != nil {
				report, differences = r.asSink(s.specs...)
			} else {
				report, differences = r.asSource(s.capture)
			}
			wantReport(t, report, differences, s.differences, strings.Split(s.says, "|")...)
		})
	}
}

func TestSink(t *testing.T) {
	now, one := time.Now().UnixMilli(), []mapping.Spec{plain}
	play(t, []scene{
		{name: "each kind of difference", table: flatTable, specs: one,
			messages: []message{{key: "1", value: `{"a":"x"}`}, {key: "2", value: `{"a":"x","b":"y"}`}},
			rows:     []string{`{"id":2,"a":"z"}`, `{"id":3}`}, differences: 3,
			says: "missing   k.t (id=1): in topic in, not in the table\n|extra     k.t (id=3): in the table, not in topic in\n|" +
				"different k.t (id=2): a is 'z' in the table and 'x' in topic in; b is null in the table and 'y' in topic in\n"},
		{name: "unset columns, deletes, ties and older times", table: flatTable, specs: one,
			messages: []message{
				{key: "1", value: `{"a":"z","b":"kept"}`, millis: 5}, {key: "1", value: `{"a":"last"}`, millis: 5}, {key: "1", value: `{"a":"old"}`, millis: 4},
				{key: "2", value: `{"b":"gone"}`, millis: 5}, {key: "2", millis: 5}, {key: "2", value: `{"a":"back"}`, millis: 5},
				{key: "3", value: `{"a":"x"}`}, {key: "3"},
			},
			rows: []string{`{"id":1,"a":"last","b":"kept"}`, `{"id":2,"a":"back"}`}, says: "2 equal, 0 missing, 0 extra, 0 different, 0 not judged"},
		{name: "Cassandra settles a tie of __timestamp", table: "(id int PRIMARY KEY, a text, e set<int>)",
			specs: []mapping.Spec{{Mapping: "id=key, a=value.a, e=value.e, __timestamp=value.t", DeleteWhen: "value.a == 'del'"}},
			messages: []message{
				{key: "1", value: `{"a":"z","e":[1],"t":9}`}, {key: "1", value: `{"a":"b","e":[2],"t":9}`},
				{key: "2", value: `{"a":"del","t":9}`}, {key: "2", value: `{"a":"b","e":[],"t":9}`},
			},
			rows: []string{`{"id":1,"a":"z","e":[1,2]}`}, says: "1 equal, 0 missing, 0 extra, 0 different, 0 not judged"},
		{name: "two topics race only for a shared cell", table: flatTable, specs: []mapping.Spec{plain, plain},
			messages: []message{
				{key: "1", value: `{"a":"x"}`}, {topic: "other", key: "1", value: `{"a":"y"}`},
				{key: "2", value: `{"a":"x"}`}, {topic: "other", key: "2", value: `{"b":"y"}`},
				{key: "3", value: `{"a":"x"}`, millis: 2}, {topic: "other", key: "3", value: `{"a":"y"}`, millis: 1},
				{key: "4", value: `{"a":"x"}`}, {topic: "other", key: "4"},
			},
			rows:        []string{`{"id":1,"a":"x"}`, `{"id":2,"a":"x"}`, `{"id":3,"a":"y"}`},
			differences: 2, says: "(id=2): b is null|(id=3): a is 'y'|2 rows, such as (id=1): the messages do not show which"},
		{name: "a bad record is left out aloud", table: flatTable, specs: one, messages: []message{{key: "x", value: `{"a":"x"}`}},
			says: "left out 1 message of in that cannot be applied, such as in/0@0: key -> k.t.id|from 1 message; 1 message left out\n"},
		{name: "what a mirror cannot apply is a difference", table: flatTable, specs: []mapping.Spec{{Mapping: "mirror"}},
			messages: []message{
				{value: `{"op":"insert","ts":1,"key":{"id":1},"set":{"a":"lo"}}`, headers: []string{"truncated=a"}},
				{value: `{"op":"insert","ts":1,"key":{"id":2},"set":{"later":1}}`},
			},
			differences: 2, says: "a mirror lacks 2 left-out messages|2 differences; 0 rows equal, from 2 messages; 2 messages left out\n"},
		{name: "a TTL excuses only what is old enough, and only its absence", table: flatTable,
			specs: []mapping.Spec{with(plain, func(s *mapping.Spec) { s.TTL = 600 })},
			messages: []message{
				{key: "1", value: `{"a":"x"}`, millis: now - 601_000}, {key: "2", value: `{"a":"x"}`, millis: now}, {key: "3", value: `{"a":"x"}`, millis: now - 601_000},
			},
			rows: []string{`{"id":3,"a":"y"}`}, differences: 2, says: "missing   k.t (id=2)|different k.t (id=3)|1 row, such as (id=1): a TTL may"},
		{name: "default TTL", table: flatTable, specs: one, defaultTTL: 1, messages: []message{{key: "1", value: `{"a":"x"}`, millis: now}}, says: "a TTL may"},
		{name: "trimmed topic", table: flatTable, specs: one, losses: trimmed,
			messages:    []message{{key: "1", value: `{"a":"x"}`}, {key: "2", value: `{"a":"x"}`}, {key: "3"}},
			rows:        []string{`{"id":1,"a":"x","b":"older"}`, `{"id":3}`, `{"id":4}`},
			differences: 2, says: "missing   k.t (id=2)|extra     k.t (id=3)|2 rows, such as (id=1): the messages that would tell|note: in is trimmed"},
		{name: "now() in a value", table: "(id int PRIMARY KEY, a text, b text, at timeuuid, unmapped int)",
			specs:    []mapping.Spec{{Mapping: "id=key, a=value.a, b=now(), at=value.at"}},
			messages: []message{{key: "1", value: `{"a":"x","at":null}`}, {key: "2", value: `{"a":"x","at":"2024-01-01T00:00:00Z"}`}},
			rows:     []string{`{"id":1,"a":"x","b":"any","unmapped":1}`, `{"id":2,"a":"y","at":"50554d6e-29bb-11e5-b345-feff819cdc9f"}`}, differences: 1,
			says: "1 equal|'x' in topic in\n|the column b is not judged|the column at is not judged"},
		{name: "now() in the key", table: "(id timeuuid PRIMARY KEY, a text)", specs: []mapping.Spec{{Mapping: "id=now(), a=value.a"}},
			messages: []message{{value: `{"a":"x"}`}}, says: "not judged: the key column id is made by now()|1 table not judged"},
		{name: "counters", table: "(id int PRIMARY KEY, n counter)", specs: []mapping.Spec{{Mapping: "id=key, n=value.n"}},
			messages: []message{{key: "1", value: `{"n":1}`}}, says: "not judged: it holds counters"},
		{name: "custom query", table: flatTable, specs: []mapping.Spec{{Mapping: "id=key", Query: "DELETE FROM k.t WHERE id = :id"}},
			rows: []string{`{"id":1}`}, says: "not judged: a custom query"},
		{name: "insertOnly keeps the first", table: flatTable, specs: []mapping.Spec{with(plain, func(s *mapping.Spec) { s.InsertOnly = true })},
			messages: []message{{key: "1", value: `{"a":"x"}`}, {key: "1", value: `{"a":"y","b":"y"}`}, {key: "2", value: `{"a":"x"}`}, {key: "2", value: `{"a":"y"}`}},
			rows:     []string{`{"id":1,"a":"x"}`, `{"id":2,"a":"y"}`}, differences: 1, says: "different k.t (id=2)"},
		{name: "range deletes of a row topic", table: wideTable, specs: []mapping.Spec{{Mapping: "id=key.id, c=key.c, s=value.s, a=value.a, b=value.b"}},
			messages: rowHistory, rows: rowsAfterHistory, says: "2 equal, 0 missing, 0 extra, 0 different, 0 not judged"},
	})
}

var (
	rowHistory = []message{
		{key: `{"id":1,"c":1}`, value: `{"s":"old","a":"x","b":"x"}`, headers: []string{"op=insert", "rowVersion=1"}},
		{key: `{"id":1,"c":2}`, value: `{"s":"old","a":"x","b":null}`, headers: []string{"op=insert", "rowVersion=1"}},
		{key: `{"id":1,"c":3}`, value: `{"s":"old","a":"x","b":null}`, headers: []string{"op=insert", "rowVersion=1"}},
		{key: `{"id":1,"c":null}`, headers: []string{"op=delete_range", "rowVersion=1", `range={"start":{"values":[1],"inclusive":false},"end":null}`}},
		{key: `{"id":1,"c":3}`, value: `{"s":"old","a":"survivor","b":null}`, headers: []string{"op=update", "rowVersion=1"}},
		{key: `{"id":1,"c":1}`, value: `{"s":"old","a":"y","b":null}`, headers: []string{"op=update", "rowVersion=1"}},
		{key: `{"id":1,"c":null}`, value: `{"s":"new","a":null,"b":null}`, headers: []string{"op=update", "rowVersion=1"}},
		{key: `{"id":2,"c":1}`, value: `{"s":"x","a":"x","b":null}`, headers: []string{"op=insert", "rowVersion=1"}},
		{key: `{"id":2,"c":null}`, headers: []string{"op=delete_partition", "rowVersion=1"}},
		{key: `{"id":3,"c":null}`, value: `{"s":"x","a":null,"b":null}`, headers: []string{"op=update", "rowVersion=1"}},
		{key: `{"id":3,"c":null}`, headers: []string{"op=update", "rowVersion=1"}},
	}
	rowsAfterHistory = []string{`{"id":1,"c":1,"s":"new","a":"y"}`, `{"id":1,"c":3,"s":"new","a":"survivor"}`}
)

func TestSource(t *testing.T) {
	rows, changes, now := source.Capture{Content: "row"}, source.Capture{Content: "change"}, time.Now().Unix()
	change := func(op string, id int, ts int64, rest string) message {
		return message{value: fmt.Sprintf(`{"op":%q,"ts":%d,"key":{"id":%d},%s}`, op, ts, id, rest)}
	}
	expiringAt := func(id int, at int64) message {
		return change("insert", id, 1, fmt.Sprintf(`"ttl":60,"expiresAt":%d,"set":{"a":"x"}`, at))
	}
	play(t, []scene{
		{name: "the last row message wins", table: wideTable, capture: rows, messages: rowHistory, rows: rowsAfterHistory,
			says: "2 equal, 0 missing, 0 extra, 0 different, 0 not judged"},
		{name: "the topic is the copy", table: wideTable, capture: rows, messages: rowHistory,
			rows: []string{`{"id":1,"c":1,"s":"other","a":"y"}`, `{"id":1,"c":2,"s":"other"}`}, differences: 3,
			says: "missing   k.t (id=1, c=2)|extra     k.t (id=1, c=3)|different k.t (id=1, static columns): s is 'other'"},
		{name: "TTLs", table: flatTable, capture: changes,
			messages: []message{expiringAt(1, now-60), expiringAt(2, now), expiringAt(3, now+60), expiringAt(4, now-60)},
			rows:     []string{`{"id":4,"a":"x"}`}, differences: 2, says: "extra     k.t (id=3)|missing   k.t (id=4)|1 row, such as (id=2): a TTL"},
		{name: "a snapshot loses to a change, and has no marker", table: flatTable, capture: changes,
			messages: []message{
				change("update", 1, 5, `"set":{"a":"new"}`), change("snapshot", 1, 0, `"set":{"a":"old","b":"old"}`),
				change("snapshot", 2, 1, `"set":{"a":"x"}`), change("update", 2, 5, `"set":{"a":null}`), change("snapshot", 3, 0, `"set":{}`),
			},
			rows: []string{`{"id":1,"a":"new","b":"old"}`, `{"id":2}`, `{"id":3}`}, says: "2 equal|1 row, such as (id=2): only the key is left"},
		{name: "compaction takes writes that came after a delete", table: wideTable, capture: changes, losses: compacted,
			messages: []message{
				{value: `{"op":"delete_partition","ts":1,"key":{"id":1,"c":null}}`},
				{value: `{"op":"update","ts":3,"key":{"id":1,"c":1},"set":{"b":"y"}}`},
				{value: `{"op":"update","ts":3,"key":{"id":1,"c":2},"set":{"b":null}}`},
				{value: `{"op":"update","ts":3,"key":{"id":1,"c":3},"set":{"b":"y"}}`},
			},
			rows:        []string{`{"id":1,"c":1,"a":"x","b":"y"}`, `{"id":1,"c":2,"a":"x"}`, `{"id":1,"c":3,"b":"z"}`},
			differences: 1, says: "different k.t (id=1, c=3)|2 rows, such as (id=1, c=1): the messages that would tell"},
		{name: "a backfilled key may have had the default TTL", table: flatTable, capture: changes, defaultTTL: 60,
			messages:    []message{change("snapshot", 1, 0, `"set":{}`), change("snapshot", 2, 0, `"set":{}`), change("insert", 2, 5, `"set":{}`)},
			differences: 1, says: "extra     k.t (id=2)|1 row, such as (id=1): a TTL may"},
		{name: "but is missed where there is none", table: flatTable, capture: changes,
			messages: []message{change("snapshot", 1, 0, `"set":{}`)}, differences: 1, says: "extra     k.t (id=1)"},
		{name: "a dropped column", table: flatTable, capture: changes, messages: []message{change("insert", 1, 1, `"set":{"a":"x","gone":1}`)},
			rows: []string{`{"id":1,"a":"x"}`}, says: "1 equal"},
		{name: "truncated", table: flatTable, capture: rows,
			messages: []message{
				{key: `{"id":1}`, value: `{"a":"lo","b":"x"}`, headers: []string{"truncated=a"}}, {key: `{"id":2}`, value: `{"a":"lo","b":"x"}`, headers: []string{"truncated=a"}},
			},
			rows: []string{`{"id":1,"a":"long","b":"x"}`, `{"id":2,"a":"long","b":"y"}`}, differences: 1, says: "(id=2): b is 'y'|(id=1): a value was truncated"},
		{name: "projection", table: flatTable, capture: source.Capture{Content: "row", Columns: []string{"a"}},
			messages: []message{{key: `{"id":1}`, value: `{"a":"x"}`}}, rows: []string{`{"id":1,"a":"x","b":"y"}`, `{"id":2,"b":"y"}`, `{"id":3,"a":"y"}`},
			differences: 1, says: "1 equal|missing   k.t (id=3)|(id=2): the published columns are all null"},
		{name: "filter", table: flatTable, capture: source.Capture{Content: "row", Filter: "b == 'in'", Columns: []string{"a"}},
			rows: []string{`{"id":1,"a":"x","b":"out"}`, `{"id":2,"a":"x","b":"in"}`}, differences: 1, says: "missing   k.t (id=2)|(id=1): the filter leaves"},
		{name: "filter of changes", table: flatTable, capture: source.Capture{Content: "change", Filter: "b == 'in'"}, rows: []string{`{"id":1}`}, says: "not judged: its filter reads b"},
		{name: "operations", table: flatTable, capture: source.Capture{Operations: []string{"insert"}}, rows: []string{`{"id":1}`}, says: "not judged: operations"},
		{name: "mapping", table: flatTable, capture: source.Capture{Mapping: "value.x=a"}, rows: []string{`{"id":1}`}, says: "not judged: its mapping"},
		{name: "another table's message", table: flatTable, capture: rows, messages: []message{{key: `{"id":1}`, value: "{}", headers: []string{"table=k.other"}}},
			says: `publishes no table "k.other" there`},
		{name: "Avro rows have microseconds", table: "(id time PRIMARY KEY, l list<time>)", capture: source.Capture{Format: "avro"},
			messages: []message{{key: `{"id":"00:00:00.000001"}`, value: `{"l":["00:00:00.000002"]}`}},
			rows:     []string{`{"id":"00:00:00.000001999","l":["00:00:00.000002999"]}`}, says: "1 equal"},
		{name: "long values are shown where they part", table: flatTable, capture: rows,
			messages: []message{{key: `{"id":1}`, value: `{"a":"` + strings.Repeat("é", 5000) + `x"}`}},
			rows:     []string{`{"id":1,"a":"` + strings.Repeat("é", 5000) + `y"}`}, differences: 1, says: "a is …é|éy' in the table and …é|éx' in topic"},
	})
}

func TestSpellingsOfOneValueAreEqual(t *testing.T) {
	r := newRig(t, "(id int PRIMARY KEY, e set<int>, f frozen<set<int>>, n varint, u frozen<place>)")
	s, cell := &subject{}, func(data ...byte) []byte { return cql.AppendPart(nil, data) }
	one, two, city := cell(0, 0, 0, 1), cell(0, 0, 0, 2), cell('x')
	for _, c := range []struct {
		column string
		a, b   string
		equal  bool
	}{
		{"e", "\x00\x00\x00\x02" + string(one) + string(two), "\x00\x00\x00\x02" + string(two) + string(one), true},
		{"e", "\x00\x00\x00\x01" + string(one), "\x00\x00\x00\x01" + string(two), false},
		{"e", "\x00\x00\x00\x00", "", true},
		{"f", "\x00\x00\x00\x00", "", false},
		{"n", "\x00\x01", "\x01", true},
		{"n", "\x00\x81", "\x81", false},
		{"u", string(city), string(city) + "\xff\xff\xff\xff", true},
		{"u", string(city), string(city) + string(one), false},
	} {
		if got := s.equal(r.table.Column(c.column).Type, []byte(c.a), append([]byte(nil), c.b...)); got != c.equal {
			t.Errorf("%s: %x = %x is %t", c.column, c.a, c.b, got)
		}
	}
}

func TestRowsAreLookedAtAgain(t *testing.T) {
	r := newRig(t, flatTable)
	r.send(message{key: "1", value: `{"a":"late"}`}, message{key: "3", value: `{"a":"lost"}`})
	r.beforeLook = func(look int) {
		r.send(message{key: "2", value: fmt.Sprintf(`{"a":"%d"}`, look)})
		if r.holds(fmt.Sprintf(`{"id":2,"a":"%d"}`, look-1), `{"id":4,"a":"early"}`); look > 2 {
			r.rows = append(r.rows, r.row(`{"id":1,"a":"late"}`))
			r.send(message{key: "4", value: `{"a":"early"}`})
		}
	}
	report, differences := r.asSink(plain)
	wantReport(t, report, differences, 1, "missing   k.t (id=3)", "2 equal", "1 row, such as (id=2): still changing")
	if r.looks != 7 {
		t.Errorf("%d looks, want the first and 6 more", r.looks)
	}
}

func TestManyDifferencesAreScannedForAndListedUpToTheLimit(t *testing.T) {
	r := newRig(t, flatTable)
	for id := range maxPointReads + 1 {
		r.rows = append(r.rows, r.row(fmt.Sprintf(`{"id":%d}`, id)))
	}
	r.limit = 2
	report, differences := r.asSink(plain)
	wantReport(t, report, differences, maxPointReads+1, "(id=1): in the table, not in topic in\nand 999 more")
	if r.looks != 1+stillLooks {
		t.Errorf("%d looks", r.looks)
	}
}
