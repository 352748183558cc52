package integration

import "testing"

func TestFollowsTableChanges(t *testing.T) {
	inModes(t, everyMode, func(t *testing.T, j *job) {
		j.exec("CREATE TYPE $ks.place (city text)", "CREATE TABLE $ks.auto (id int PRIMARY KEY, a int)")
		topic := j.simple("id int PRIMARY KEY, n bigint, p frozen<place>", "id=key, n=value.n, p=value.p")
		auto := j.topic("auto", 0)
		j.section(auto, "auto", "auto")
		deadLetters := j.withDeadLetters()
		sink := j.run()
		j.send(topic, msg("1", `{"n": 1, "p": {"city": "Oslo"}}`))
		j.send(auto, msg("1", `{"id": 1, "a": 1}`))
		j.awaitAcknowledged(sink)

		j.exec("ALTER TYPE $ks.place ADD zip int")
		j.send(topic, msg("1", `{"n": 2, "p": {"city": "Oslo", "zip": 150}}`))
		j.awaitRows(sink, "n, p FROM $ks.t", `{"n": 2, "p": {"city": "Oslo", "zip": 150}}`)

		j.exec("ALTER TABLE $ks.auto ADD b int")
		j.send(auto, msg("1", `{"id": 1, "a": 2, "b": 2}`))
		j.awaitAcknowledged(sink)
		j.wantRows(t, "a, b FROM $ks.auto", `{"a": 2, "b": 2}`)

		// A mapped column that is gone is the table's fault, so the record waits for it.
		j.exec("ALTER TABLE $ks.t DROP n")
		j.send(topic, msg("2", `{"n": 3, "p": null}`))
		awaitOutput(t, sink, "no longer fits its table")

		// A double is as wide as a bigint, so the server would take the old encoding without a word.
		j.exec("DROP TABLE $ks.t", "CREATE TABLE $ks.t (id int PRIMARY KEY, n double, p frozen<place>)")
		j.awaitRows(sink, "id, n FROM $ks.t", `{"id": 2, "n": 3.0}`)
		j.exec("DROP TABLE $ks.t", "CREATE TABLE $ks.t (id int PRIMARY KEY, n bigint, p frozen<place>)")
		j.send(topic, msg("3", `{"n": 4, "p": null}`))
		j.awaitRows(sink, "id, n FROM $ks.t", `{"id": 3, "n": 4}`)

		sink.stop()
		if letters := j.readAll(t, deadLetters); len(letters) > 0 {
			t.Errorf("dead letters: %v", letters)
		}
	})
}
