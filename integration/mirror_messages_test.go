package integration

import (
	"fmt"
	"slices"
	"testing"

	"cqlflow/integration/servers"
)

func (m message) with(headers ...string) message {
	m.headers = map[string]string{}
	for pair := range slices.Chunk(headers, 2) {
		m.headers[pair[0]] = pair[1]
	}
	return m
}

func TestMirrorOfHandMadeEvents(t *testing.T) {
	t.Parallel()
	j := newJob(t, onKafka, servers.SharedCassandra(t))
	j.exec("CREATE TABLE $ks.copy_t (k int, c smallint, s text STATIC, l list<int>, v int, PRIMARY KEY (k, c))")
	topic, dead := j.topic("t", 0), j.withDeadLetters()
	j.set("route.keyspace", j.name).set("route.topicPrefix", j.name+"-").set("route.tablePrefix", "copy_").set("route.mapping", "mirror")
	event := func(op string, ts, k int, c, rest string) message {
		return msg("", fmt.Sprintf(`{"op":"%s","table":"a.b","ts":%d,"key":{"k":%d,"c":%s}%s}`, op, ts, k, c, rest))
	}
	list := event("snapshot", 0, 1, "1", `,"set":{"l":[1,2,1],"v":""}`)
	j.send(topic, list, list, list,
		event("insert", 5, 2, "-1", ""), event("insert", 5, 2, "0", ""), event("insert", 5, 2, "1", `,"set":{"s":"kept"}`),
		event("delete_range", 6, 2, "null", `,"range":{"start":null,"end":null}`),
		event("update", 5, 3, "1", `,"set":{"v":1}`).with("truncated", "v"),
		event("update", 5, 3, "2", `,"set":{"later":1,"v":2}`),
		msg(`{"k":3,"c":3}`, `{"v":3}`))
	sink := j.run()
	j.awaitAcknowledged(sink)
	j.exec("ALTER TABLE $ks.copy_t ADD later int")
	j.send(topic, list, event("update", 5, 4, "1", `,"set":{"later":1}`))
	j.awaitAcknowledged(sink)
	sink.stop()

	j.wantRows(t, "k, c, s, l, later, intAsBlob(v) AS v, writetime(v) AS at FROM $ks.copy_t",
		`{"k": 1, "c": 1, "s": null, "l": [1, 2, 1], "later": null, "v": "0x", "at": 0}`,
		`{"k": 2, "c": null, "s": "kept", "l": null, "later": null, "v": null, "at": null}`,
		`{"k": 4, "c": 1, "s": null, "l": null, "later": 1, "v": null, "at": null}`)
	wantAll(t, transcribe(j.readAll(t, dead)), `the source cut "v" short`, `has no column "later"`, "not a change event")
}

// Every message has one event time, and a second group reads them all again over the result.
func TestRowsOutliveADeleteInTheirMillisecond(t *testing.T) {
	t.Parallel()
	j := newJob(t, onKafka, servers.SharedCassandra(t))
	topic := j.simple("k int, c int, l list<int>, PRIMARY KEY (k, c)", "auto")
	row := func(k, c, v int) message {
		return msg(fmt.Sprintf(`{"k":%d,"c":%d}`, k, c), fmt.Sprintf(`{"l":[%d]}`, v))
	}
	gone := func(k int, headers ...string) message {
		return message{key: fmt.Sprintf(`{"k":%d,"c":null}`, k)}.with(append(headers, "rowVersion", "1")...)
	}
	messages := []message{
		row(1, 1, 1), row(1, 2, 1), row(1, 2, 2), row(1, 2, 3), row(1, 3, 1), row(2, 1, 1), row(2, 2, 1),
		gone(1, "op", "delete_range", "range", `{"start":{"values":[1],"inclusive":false},"end":null}`), row(1, 3, 4), row(1, 4, 4),
		gone(2, "op", "delete_partition"), row(2, 2, 5), gone(2, "op", "delete_partition"), row(2, 3, 6),
	}
	for i := range messages {
		messages[i].millis = 1718000000000
	}
	j.send(topic, messages...)
	for _, group := range []string{"first", "again"} {
		j.set("kafka.group.id", j.name+group)
		cqlflow(t, 0, "run", j.file(), "--until-idle", "200ms")
		j.wantRows(t, "* FROM $ks.t",
			`{"k": 1, "c": 1, "l": [1]}`, `{"k": 1, "c": 3, "l": [4]}`, `{"k": 1, "c": 4, "l": [4]}`, `{"k": 2, "c": 3, "l": [6]}`)
	}
}
