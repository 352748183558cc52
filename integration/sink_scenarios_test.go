package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// A scenario is one table, what is sent to it, and what must come of that. All of a test's scenarios
// run in one sink.
type scenario struct {
	name     string // of the subtest, the table and the end of the topic
	types    []string
	columns  string
	before   []string // CQL, with $t for the table
	mapping  string
	settings []any
	codec    map[string]string
	messages []message

	query string   // after SELECT JSON; by default, everything
	want  []string // rows
	// dead gives part of the reason for each dead letter, by its key.
	dead map[string]string
}

func runScenarios(t *testing.T, scenarios []scenario) {
	inModes(t, everyMode, func(t *testing.T, j *job) {
		for _, s := range scenarios {
			s.setUp(j)
		}
		deadLetters := j.withDeadLetters()
		j.set("maxErrorRate", 1).drain()

		letters := j.readAll(t, deadLetters)
		for _, s := range scenarios {
			t.Run(s.name, func(t *testing.T) { s.verify(t, j, letters) })
		}
	})
}

func (s *scenario) expand(text string) string { return strings.ReplaceAll(text, "$t", "$ks."+s.name) }

func (s *scenario) setUp(j *job) {
	j.exec(s.types...)
	j.exec(s.expand("CREATE TABLE $t (" + s.columns + ")"))
	for _, statement := range s.before {
		j.exec(s.expand(statement))
	}
	topic, settings := j.topic(s.name, 0), slices.Clone(s.settings)
	for i, value := range settings {
		if text, ok := value.(string); ok {
			settings[i] = s.expand(text)
		}
	}
	j.section(topic, s.name, s.mapping, settings...)
	for key, value := range s.codec {
		j.set("topic."+topic+".codec."+key, value)
	}
	j.send(topic, s.messages...)
}

func (s *scenario) verify(t *testing.T, j *job, letters []message) {
	query := "* FROM $t"
	if s.query != "" {
		query = s.query
	}
	j.wantRows(t, s.expand(query), s.want...)
	var keys []string
	for _, letter := range letters {
		if letter.headers["cqlflow-topic"] != j.name+"-"+s.name {
			continue
		}
		keys = append(keys, letter.key)
		if reason, ok := s.dead[letter.key]; !ok || !strings.Contains(letter.headers["cqlflow-error"], reason) {
			t.Errorf("dead letter %q: %q, want one with %q", letter.key, letter.headers["cqlflow-error"], reason)
		}
	}
	if len(keys) != len(s.dead) {
		t.Errorf("dead letters for %q, want %d", keys, len(s.dead))
	}
}

// pairs makes two back-to-back messages for each of 250 rows, of which the second must win.
func pairs(millis int64) (messages []message, want []string) {
	for id := range 250 {
		key := fmt.Sprint(id)
		first, second := msg(key, `{"a": 9, "l": [9, 9]}`), msg(key, `{"a": 1, "l": [1]}`)
		switch id % 3 {
		case 1:
			first.value = nil
		case 2:
			second.value = nil
		}
		messages = append(messages, first.at(millis), second.at(millis))
		if second.value != nil {
			want = append(want, fmt.Sprintf(`{"id": %d, "a": 1, "l": [1]}`, id))
		}
	}
	return messages, want
}

const someTime = 1_700_000_000_000

// Each of these is a way in which the DataStax sink loses or garbles data.
func TestFaultsOfTheOriginal(t *testing.T) {
	untimed, wantUntimed := pairs(0)
	tied, wantTied := pairs(someTime)
	runScenarios(t, []scenario{{
		name: "garbage_deletes_nothing", columns: "id text PRIMARY KEY, a int", mapping: "id=key, a=value.a",
		before: []string{"INSERT INTO $t (id, a) VALUES ('cut', 1)", "INSERT INTO $t (id, a) VALUES ('braces', 1)",
			"INSERT INTO $t (id, a) VALUES ('empty', 1)", "INSERT INTO $t (id, a) VALUES ('array', 1)"},
		messages: []message{msg("cut", `{"a": `), msg("braces", `{}`), msg("empty", ""), msg("array", `[1]`)},
		want:     []string{`{"id": "cut", "a": 1}`, `{"id": "braces", "a": 1}`, `{"id": "empty", "a": 1}`, `{"id": "array", "a": 1}`},
		dead:     map[string]string{"cut": "JSON", "braces": "value.a", "empty": "empty", "array": "array"},
	}, {
		name: "deletes_share_the_clock", columns: "id int PRIMARY KEY, a int", mapping: "id=key, a=value.a",
		messages: []message{
			msg("1", `{"a": 1}`).at(someTime), message{key: "1"}.at(someTime + 1), msg("1", `{"a": 2}`).at(someTime + 2),
			msg("2", `{"a": 1}`).at(someTime + 9), message{key: "2"}.at(someTime + 5),
		},
		query: "id, a, writetime(a) AS at FROM $t",
		want:  []string{`{"id": 1, "a": 2, "at": 1700000000002000}`, `{"id": 2, "a": 1, "at": 1700000000009000}`},
	}, {
		name: "order_without_times", columns: "id int PRIMARY KEY, a int, l list<int>", mapping: "id=key, a=value.a, l=value.l",
		messages: untimed, want: wantUntimed,
	}, {
		name: "order_in_one_millisecond", columns: "id int PRIMARY KEY, a int, l list<int>", mapping: "id=key, a=value.a, l=value.l",
		messages: tied, want: wantTied,
	}, {
		name: "timestamp_keeps_deletes_on", columns: "id int PRIMARY KEY, a int", mapping: "id=key, a=value.a, __timestamp=value.at",
		messages: []message{
			msg("1", `{"a": 1, "at": 10}`), msg("1", `{"a": null, "at": 20}`),
			msg("2", `{"a": 1, "at": 30}`), msg("2", `{"a": null, "at": 20}`),
		},
		want: []string{`{"id": 2, "a": 1}`},
	}, {
		name: "ttl_keeps_deletes_off", columns: "id int PRIMARY KEY, a int, b int", mapping: "id=key, a=value.a, __ttl=value.keep",
		before:   []string{"INSERT INTO $t (id, a, b) VALUES (1, 1, 1)"},
		messages: []message{{key: "1"}},
		want:     []string{`{"id": 1, "a": 1, "b": 1}`},
	}, {
		name: "now_deletes_nothing", columns: "id int PRIMARY KEY, seen timeuuid", mapping: "id=value.id, seen=now()",
		messages: []message{msg("k", `{"id": 1}`)},
		query:    "count(seen) AS n FROM $t", want: []string{`{"n": 1}`},
	}, {
		name: "key_only_table_deletes", columns: "id int PRIMARY KEY", mapping: "id=key",
		messages: []message{msg("1", `{}`), msg("2", `{}`), {key: "1"}},
		want:     []string{`{"id": 2}`},
	}, {
		name: "epoch_seconds_do_not_wrap", columns: "id int PRIMARY KEY, a int", mapping: "id=key, a=value.a, __timestamp=value.at",
		settings: []any{"timestampTimeUnit", "SECONDS"},
		messages: []message{msg("1", `{"a": 1, "at": 1700000000}`), msg("2", `{"a": 1, "at": 9223372036854775807}`)},
		query:    "writetime(a) AS at FROM $t", want: []string{`{"at": 1700000000000000}`},
		dead: map[string]string{"2": "__timestamp"},
	}, {
		name: "refusal_hurts_only_itself", columns: "p text, id int, a int, PRIMARY KEY (p, id)", mapping: "p=value.p, id=key, a=value.a",
		messages: []message{msg("1", `{"p": "x", "a": 1}`), msg("2", `{"p": "", "a": 1}`), msg("3", `{"p": "y", "a": 1}`)},
		query:    "id FROM $t", want: []string{`{"id": 1}`, `{"id": 3}`},
		dead: map[string]string{"2": "Key may not be empty"},
	}, {
		name: "binary_reaches_a_blob", columns: "id int PRIMARY KEY, b blob", mapping: "id=key, b=value",
		messages: []message{msg("1", "\xff\x00\xfe\x80")},
		want:     []string{`{"id": 1, "b": "0xff00fe80"}`},
	}, {
		name: "counters_take_event_times", columns: "id int PRIMARY KEY, n counter", mapping: "id=key, n=value.n",
		messages: []message{msg("1", `{"n": 2}`).at(someTime), msg("1", `{"n": 3}`).at(someTime), msg("2", `{"n": -1}`)},
		want:     []string{`{"id": 1, "n": 5}`, `{"id": 2, "n": -1}`},
	}, {
		name: "nothing_is_misread", types: []string{"CREATE TYPE $ks.tagged (tags set<text>)"},
		columns: "id text PRIMARY KEY, n int, d date, v vector<float, 2>, t text, b blob, ip inet, u frozen<tagged>",
		mapping: "id=key, n=value.n, d=value.d, v=value.v, t=value.t, b=value.b, ip=value.ip, u=value.u", settings: []any{"missingFields", "unset"},
		codec: map[string]string{"date": "dd.MM.yyyy"},
		messages: []message{
			msg("object", `{"n": {"a": 1}}`), msg("comma", `{"n": "1,5"}`), msg("february", `{"d": "30.02.2024"}`),
			msg("long", `{"v": [1, 2, 3]}`), msg("scalar", `{"v": 1}`), msg("host", `{"ip": "localhost"}`),
			msg("good", `{"t": 100.0, "b": "", "u": {"tags": ["y", "x"]}}`),
		},
		query: "t, b FROM $t WHERE u = {tags: {'x', 'y'}} ALLOW FILTERING", want: []string{`{"t": "100.0", "b": "0x"}`},
		dead: map[string]string{"object": "value.n", "comma": "1,5", "february": "value.d", "long": "value.v", "scalar": "value.v", "host": "value.ip"},
	}})
}

func TestTableSettings(t *testing.T) {
	runScenarios(t, []scenario{{
		name: "sources", columns: `id int PRIMARY KEY, "unit price" decimal, region text, whole text, "a.b" int`,
		mapping:  `id=key.id, "unit price" = "value.unit-price", region=header.region, whole=key, "a.b"=value.a.b`,
		messages: []message{{key: `{"id":1}`, value: []byte(`{"unit-price": 1.50, "a.b": 2}`), headers: map[string]string{"region": "eu"}}},
		query:    `"unit price" AS price, region, whole, "a.b" AS ab FROM $t`,
		want:     []string{`{"price": 1.50, "region": "eu", "whole": "{\"id\":1}", "ab": 2}`},
	}, {
		name: "null_is_unset", columns: "id int PRIMARY KEY, a int, b int, t tuple<int, tuple<int, text>>", mapping: "id=key, a=value.a, b=value.b, t=value.t",
		messages: []message{msg("1", `{"a": 1, "b": 1, "t": [1, [2, "x"]]}`), msg("1", `{"a": null, "b": 2, "t": null}`), msg("2", `{"a": 1, "b": 1, "t": [1, null]}`)},
		want:     []string{`{"id": 1, "a": 1, "b": 2, "t": [1, [2, "x"]]}`, `{"id": 2, "a": 1, "b": 1, "t": [1, null]}`},
	}, {
		name: "null_is_written", columns: "id int PRIMARY KEY, a int, t tuple<int, text>", mapping: "id=key, a=value.a, t=value.t",
		settings: []any{"nullToUnset", false, "deletesEnabled", false, "consistencyLevel", "all"},
		messages: []message{msg("1", `{"a": 1, "t": [1, "x"]}`), msg("1", `{"a": null, "t": null}`)},
		want:     []string{`{"id": 1, "a": null, "t": null}`},
	}, {
		name: "tuple_in_the_key", columns: "p tuple<int, text>, c int, l list<int>, s int STATIC, PRIMARY KEY (p, c)", mapping: "p=key.p, c=key.c, l=value.l, s=value.s",
		messages: []message{msg(`{"p": [1, "x"], "c": 1}`, `{"l": [1], "s": 7}`).at(someTime), msg(`{"p": [1, "x"], "c": 2}`, `{"l": [2], "s": 7}`).at(someTime), {key: `{"p": [1, "x"], "c": 1}`}},
		query:    "p, c, l, s FROM $t", want: []string{`{"p": [1, "x"], "c": 2, "l": [2], "s": 7}`},
	}, {
		name: "static_ties", columns: "p int, c int, s int STATIC, l list<int> STATIC, PRIMARY KEY (p, c)", mapping: "p=key, c=value.n, s=value.n, l=value.l",
		messages: []message{msg("1", `{"n": 9, "l": [9]}`).at(someTime), msg("1", `{"n": 5, "l": [5]}`).at(someTime), msg("1", `{"n": 1, "l": [1]}`).at(someTime)},
		query:    "s, l FROM $t LIMIT 1", want: []string{`{"s": 1, "l": [1]}`},
	}, {
		name: "by_offset", columns: "partition int, offset bigint, n int, PRIMARY KEY (partition, offset)", mapping: "auto", settings: []any{"keyPolicy", "position"},
		messages: numbered(100, `{"n": 1}`), query: "count(*) FROM $t", want: []string{`{"count": 100}`},
	}, {
		name: "by_position", columns: "at text PRIMARY KEY, n int", mapping: "auto", settings: []any{"keyPolicy", "position"},
		messages: numbered(100, `{"n": 1}`), query: "count(*) FROM $t", want: []string{`{"count": 100}`},
	}, {
		name: "fixed_ttl", columns: "id int PRIMARY KEY, a int", mapping: "id=key, a=value.a", settings: []any{"ttl", 30, "ttlTimeUnit", "DAYS"},
		messages: []message{msg("1", `{"a": 1}`)},
		query:    "(ttl(a) + 3600) / 86400 AS days FROM $t", want: []string{`{"days": 30}`},
	}, {
		name: "mapped_ttl", columns: "id int PRIMARY KEY, a int", mapping: "id=key, a=value.a, __ttl=value.keep", settings: []any{"ttlTimeUnit", "DAYS"},
		messages: []message{msg("1", `{"a": 1, "keep": 2}`), msg("2", `{"a": 1, "keep": -1}`), msg("3", `{"a": 1, "keep": "2"}`)},
		query:    "id, (ttl(a) + 3600) / 86400 AS days FROM $t", want: []string{`{"id": 1, "days": 2}`, `{"id": 2, "days": null}`},
		dead: map[string]string{"3": "__ttl"},
	}, {
		name: "sent_twice", columns: "id int PRIMARY KEY, l list<int>", mapping: "id=key, l=value.l, __timestamp=value.at",
		messages: slices.Repeat([]message{msg("1", `{"l": [1, 2, 1], "at": 5}`)}, 3),
		want:     []string{`{"id": 1, "l": [1, 2, 1]}`},
	}, {
		name: "custom_query", columns: "id int PRIMARY KEY, a int, t tuple<int, text>", mapping: "k=key, x=value.a, pair=value.t",
		settings: []any{"deletesEnabled", false, "query", "/* ours */ UPDATE $t SET a = :x, t = :pair WHERE id = :k;"},
		messages: []message{msg("1", `{"a": 9, "t": [9, "z"]}`), msg("1", `{"a": 1, "t": [1, "a"]}`)},
		want:     []string{`{"id": 1, "a": 1, "t": [1, "a"]}`},
	}, {
		name: "custom_append", columns: "id int PRIMARY KEY, l list<int>", mapping: "id=key, more=value.l",
		settings: []any{"deletesEnabled", false, "query", "UPDATE $t SET l = l + :more WHERE id = :id"},
		messages: []message{msg("1", `{"l": [3]}`), msg("1", `{"l": [2]}`), msg("1", `{"l": [1]}`)},
		want:     []string{`{"id": 1, "l": [3, 2, 1]}`},
	}, {
		name: "custom_batch", columns: "id int PRIMARY KEY, a int", mapping: "id=key, other=value.other, a=value.a",
		settings: []any{"deletesEnabled", false, "query", "BEGIN BATCH INSERT INTO $t (id, a) VALUES (:id, :a); INSERT INTO $t (id, a) VALUES (:other, :a); APPLY BATCH"},
		messages: []message{msg("1", `{"other": 2, "a": 5}`)},
		want:     []string{`{"id": 1, "a": 5}`, `{"id": 2, "a": 5}`},
	}, {
		name: "expressions", columns: "id int PRIMARY KEY, city text, total decimal, kind text, day text, part int",
		mapping:  "id=key, city=value.address.city, total=value.price * value.qty, kind='web', day=strftime(value.at, '%Y-%m-%d'), part=meta.partition",
		settings: []any{"filter", "value.qty != 0", "deleteWhen", "value.gone == true"}, codec: map[string]string{"timeZone": "Asia/Tokyo"},
		messages: []message{
			msg("1", `{"address": {"city": "Oslo"}, "price": 19.99, "qty": 3, "at": "2024-02-29T23:00:00Z"}`),
			msg("2", `{"address": {"city": "Oslo"}, "price": 1, "qty": 0, "at": "2024-02-29T23:00:00Z"}`),
			msg("3", `{"address": {"city": "Oslo"}, "price": 1, "qty": 1, "at": "2024-02-29T23:00:00Z"}`), msg("3", `{"qty": 1, "gone": true}`),
		},
		query: "id, city, total, kind, day, part FROM $t",
		want:  []string{`{"id": 1, "city": "Oslo", "total": 59.97, "kind": "web", "day": "2024-03-01", "part": 0}`},
	}, {
		name: "insert_only", columns: "id int PRIMARY KEY, a int", mapping: "id=key, a=value.a", settings: []any{"insertOnly", true},
		before:   []string{"INSERT INTO $t (id, a) VALUES (1, 1)"},
		messages: []message{msg("1", `{"a": 9}`), msg("2", `{"a": 2}`), msg("2", `{"a": 9}`), {key: "2"}},
		want:     []string{`{"id": 1, "a": 1}`, `{"id": 2, "a": 2}`},
	}, {
		name: "automatic", columns: "id int PRIMARY KEY, a int, b text", mapping: "auto", settings: []any{"keyPolicy", "key"},
		messages: []message{msg("1", `{"a": 1, "b": "x", "stray": 0}`), msg("1", `{"a": 2}`), msg("2", `{"a": 2}`), {key: "2"}},
		want:     []string{`{"id": 1, "a": 2, "b": "x"}`},
	}})
}

// Topics are told apart by their whole names, whatever their partitions are called.
func TestTopicsAndTables(t *testing.T) {
	inModes(t, everyMode, func(t *testing.T, j *job) {
		j.exec("CREATE TABLE $ks.both (id int PRIMARY KEY, via text)", `CREATE TABLE $ks."Second" (id int PRIMARY KEY, n int)`)
		a, lookalike := j.topic("a", 3), j.topic("a-partition-key", 0)
		j.section(a, "both", "id=key, via='a'")
		j.section(a, "Second", "id=key, n=value.n")
		j.section(lookalike, "both", "id=key, via='lookalike'")
		var want []string
		for id := range 12 {
			j.send(a, msg(fmt.Sprint(id), `{"n": 1}`))
			want = append(want, fmt.Sprintf(`{"id": %d, "via": "a"}`, id))
		}
		j.send(a, msg("50", `{"n": "fits one table only"}`))
		j.send(lookalike, msg("99", `{}`))
		deadLetters := j.withDeadLetters()
		j.drain()

		j.wantRows(t, "* FROM $ks.both", append(want, `{"id": 50, "via": "a"}`, `{"id": 99, "via": "lookalike"}`)...)
		j.wantRows(t, `count(*) FROM $ks."Second"`, `{"count": 12}`)
		if letters := j.readAll(t, deadLetters); len(letters) != 1 || letters[0].key != "50" {
			t.Errorf("dead letters: %v, want the record that one table lacks", letters)
		}
	})
}

func TestRouteTakesUpNewTopics(t *testing.T) {
	inModes(t, everyMode, func(t *testing.T, j *job) {
		prefix := j.name + "-"
		j.wrapper["topicsPattern"] = prefix + ".*"
		if j.mode.name != onKafka.name {
			j.wrapper["topicsPattern"] = "persistent://public/default/" + prefix + ".*"
			j.wrapper["sourceSubscriptionPosition"] = "Earliest"
		}
		j.set("route.keyspace", j.name).set("route.topicPrefix", prefix).set("route.tablePrefix", "raw_")
		deadLetters := j.withDeadLetters() // whose name matches the pattern
		feed := func(name string) {
			j.createTopic(t, prefix+name, 0, j.name)
			j.send(prefix+name, msg("1", `{"id": 1, "name": "`+name+`"}`))
		}
		j.exec("CREATE TABLE $ks.raw_early (id int PRIMARY KEY, name text)")
		feed("early")
		sink := j.run()
		j.awaitRows(sink, "* FROM $ks.raw_early", `{"id": 1, "name": "early"}`)

		j.exec("CREATE TABLE $ks.raw_late (id int PRIMARY KEY, name text)")
		feed("late")
		feed("tableless")
		j.awaitRows(sink, "* FROM $ks.raw_late", `{"id": 1, "name": "late"}`)
		awaitOutput(t, sink, "raw_tableless")
		sink.stop()
		if letters := j.readAll(t, deadLetters); len(letters) != 1 {
			t.Errorf("dead letters: %v, want the record that has no table", letters)
		}
	})
}
