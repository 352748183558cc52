package integration

import (
	"fmt"
	"strings"
	"testing"

	"cqlflow/integration/servers"
)

func numbered(count int, format string) (messages []message) {
	for id := range count {
		messages = append(messages, msg(fmt.Sprint(id), format))
	}
	return messages
}

func TestRefusedRecordAmongGoodOnes(t *testing.T) {
	inModes(t, everyMode, func(t *testing.T, j *job) {
		topic := j.simple("p text, c text, v text, PRIMARY KEY (p, c)", "p=value.p, c=value.c, v=value.v")
		j.exec("CREATE INDEX ON $ks.t (v) USING 'legacy_local_table'") // which takes no value over 64 KiB
		deadLetters := j.withDeadLetters()
		var messages []message
		for name, bad := range map[string]string{
			"empty":     `{"p": "", "c": "x", "v": "x"}`,
			"oversized": `{"p": "x", "c": "x", "v": "` + strings.Repeat("x", 70_000) + `"}`,
		} {
			for i := range 32 {
				m := msg(name, fmt.Sprintf(`{"p": "x", "c": "%s%d", "v": "x"}`, name, i))
				if i == 17 {
					m = message{key: name, value: []byte(bad), headers: map[string]string{"trace": "abc"}}
				}
				messages = append(messages, m.at(someTime))
			}
		}
		j.send(topic, messages...)
		j.drain()

		j.wantRows(t, "count(*) FROM $ks.t", `{"count": 62}`)
		letters := j.readAll(t, deadLetters)
		if len(letters) != 2 || letters[0].key == letters[1].key {
			t.Fatalf("%d dead letters, want one of each kind", len(letters))
		}
		for _, letter := range letters {
			sent := messages[17]
			if sent.key != letter.key {
				sent = messages[32+17]
			}
			h := letter.headers
			if string(letter.value) != string(sent.value) || h["trace"] != "abc" || h["cqlflow-topic"] != topic || h["cqlflow-format"] != "1" ||
				!strings.HasPrefix(h["cqlflow-position"], topic+"/0@") || h["cqlflow-write-time"] != "1700000000000000" || !strings.Contains(h["cqlflow-error"], "refused") {
				t.Errorf("dead letter %q has %d bytes and the headers %.300q", letter.key, len(letter.value), h)
			}
		}
	})
}

func TestReplayDeadLetters(t *testing.T) {
	inModes(t, everyMode, func(t *testing.T, j *job) {
		topic := j.simple("id int PRIMARY KEY, n int, l list<int>", "id=key, n=value.n, l=value.l")
		j.withDeadLetters()
		old := func(key string, n int) message { return msg(key, fmt.Sprintf(`{"count": %d, "l": [%[1]d]}`, n)) }
		j.send(topic,
			old("1", 1),                                 // stays the last for its row
			old("2", 9), msg("2", `{"n": 2, "l": [2]}`), // a later record, by the clock
			old("3", 9).at(someTime), msg("3", `{"n": 3, "l": [3]}`).at(someTime), // one that ties
			old("4", 9).at(someTime), message{key: "4"}.at(someTime), // a later delete
			old("5", 9).at(someTime), old("5", 5).at(someTime), // two dead letters that tie
			msg("6", "not JSON"),
			msg("7", `{"n": 9, "l": [9]}`).at(someTime), old("7", 7).at(someTime), // an earlier record that ties
		)
		j.drain()
		if j.mode.name != onKafka.name {
			j.set("pulsar.serviceUrl", servers.SharedPulsar(t).ServiceURL)
		}
		wantAll(t, cqlflow(t, 0, "dlq", "list", j.file()), topic+"/0@", `key "6"`, "value.n", ": 8\n")

		j.section(topic, "t", "id=key, n=value.count, l=value.l")
		wantAll(t, cqlflow(t, 1, "dlq", "replay", "--dry-run", j.file()), "INSERT INTO", "7 would be sent, 1 would still fail")
		j.wantRows(t, "id FROM $ks.t", `{"id": 2}`, `{"id": 3}`, `{"id": 7}`)

		wantAll(t, cqlflow(t, 1, "dlq", "replay", j.file()), "7 written, 1 still failing")
		j.wantRows(t, "id, n, l FROM $ks.t",
			`{"id": 1, "n": 1, "l": [1]}`, `{"id": 2, "n": 2, "l": [2]}`, `{"id": 3, "n": 3, "l": [3]}`, `{"id": 5, "n": 5, "l": [5]}`,
			`{"id": 7, "n": 7, "l": [7]}`)
		wantAll(t, cqlflow(t, 0, "dlq", "list", j.file()), topic+"/0@", `key "6"`, ": 1\n")

		j.section(topic, "t", "id=key, n=6")
		wantAll(t, cqlflow(t, 0, "dlq", "replay", j.file()), "1 written, 0 still failing")
		wantAll(t, cqlflow(t, 0, "dlq", "replay", j.file()), "0 written, 0 still failing")
		j.wantRows(t, "n FROM $ks.t WHERE id = 6", `{"n": 6}`)
	})
}

func TestReplayRepeatsNoIncrement(t *testing.T) {
	inModes(t, standalone, func(t *testing.T, j *job) {
		topic := j.simple("id int PRIMARY KEY, n counter", "id=key, n=value.n")
		j.exec("CREATE TABLE $ks.names (name text PRIMARY KEY)")
		j.section(topic, "names", "name=value.name")
		j.withDeadLetters()
		j.send(topic, msg("1", `{"n": 1, "name": ""}`))
		j.drain()
		cqlflow(t, 1, "dlq", "replay", j.file())
		j.section(topic, "names", "name='nobody'")
		cqlflow(t, 0, "dlq", "replay", j.file())
		j.wantRows(t, "* FROM $ks.t", `{"id": 1, "n": 1}`)
		j.wantRows(t, "* FROM $ks.names", `{"name": "nobody"}`)
	})
}

func TestKafkaStopsAtBadRecord(t *testing.T) {
	j := newJob(t, onKafka, servers.SharedCassandra(t))
	topic := j.simple("id text PRIMARY KEY, n int", "id=key, n=value.n")
	j.send(topic, msg("a", `{"n": 1}`), msg("b", `{"n": 3000000000}`), msg("", `{"n": 1}`), msg("c", `{"n": 1}`))
	untilIdle := func(code int, sets ...string) string {
		return cqlflow(t, code, append([]string{"run", j.file(), "--until-idle", "200ms"}, sets...)...)
	}

	wantAll(t, untilIdle(1), topic+"/0@1: value.n -> "+j.name+".t.n (int): 3000000000 is out of range", "deadLetterTopic", "ignoreErrors: All")
	j.wantRows(t, "id FROM $ks.t", `{"id": "a"}`, `{"id": "c"}`)
	wantAll(t, untilIdle(1, "--set", "ignoreErrors=Driver"), topic+"/0@1")
	if left := j.unacknowledged(); left != 3 {
		t.Errorf("%d records are unacknowledged, want the bad one and the two after it", left)
	}

	wantAll(t, untilIdle(0, "--set", "ignoreErrors=All"), "dropped=2")
	if left := j.unacknowledged(); left != 0 {
		t.Errorf("%d records are unacknowledged", left)
	}
}

// The record comes back with its whole batch. Neither it nor its neighbours may then overwrite what
// was written in between.
func TestPulsarRedeliversBadRecord(t *testing.T) {
	inModes(t, everyMode[1:], func(t *testing.T, j *job) {
		j.exec("CREATE TYPE $ks.place (city text)")
		topic := j.simple("id int PRIMARY KEY, p frozen<place>", "id=key, p=value.p")
		j.wrapper["negativeAckRedeliveryDelayMs"] = 500
		j.send(topic,
			msg("1", `{"p": {"city": "old"}}`), msg("2", `{"p": {"city": "old", "zip": 2}}`), msg("3", `{"p": {"city": "only", "zip": 3}}`))
		j.send(topic, msg("1", `{"p": {"city": "new"}}`), msg("2", `{"p": {"city": "new"}}`))
		sink := j.run()
		eventually(t, "both bad records to come three times", func() bool { return strings.Count(sink.output(), "deliver it again") >= 6 })
		if j.unacknowledged() == 0 {
			t.Error("the bad records were acknowledged")
		}

		j.exec("ALTER TYPE $ks.place ADD zip int")
		j.awaitAcknowledged(sink)
		sink.stop()
		j.wantRows(t, "id, p.city AS city FROM $ks.t", `{"id": 1, "city": "new"}`, `{"id": 2, "city": "new"}`, `{"id": 3, "city": "only"}`)
	})
}

func TestMaxErrorRate(t *testing.T) {
	inModes(t, standalone, func(t *testing.T, j *job) {
		topic := j.simple("id int PRIMARY KEY, n int", "id=key, n=value.misspelt")
		deadLetters := j.withDeadLetters()
		j.send(topic, numbered(3000, `{"n": 1}`)...)
		wantAll(t, cqlflow(t, 1, "run", j.file()), "maxErrorRate", "value.misspelt")
		dead := len(j.readAll(t, deadLetters))
		if dead >= 100 || j.mode.name == onKafka.name && dead > 0 { // Pulsar's first deliveries can be small
			t.Errorf("%d dead letters", dead)
		}

		j.section(topic, "t", "id=key, n=value.n")
		cqlflow(t, 0, "run", j.file(), "--until-idle", "200ms")
		cqlflow(t, 0, "dlq", "replay", j.file())
		j.wantRows(t, "count(*) FROM $ks.t", `{"count": 3000}`)
	})
}
