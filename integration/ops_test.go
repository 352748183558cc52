package integration

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"cqlflow/integration/servers"
)

// behindBrokerProxy returns the rig's mode, and a proxy with the arguments that send a process through it.
func (r *publishRig) behindBrokerProxy() (mode, *servers.Proxy, []string) {
	m, proxy := onKafka, r.behindProxy()
	if r.pulsar != nil {
		m = onPulsar
	}
	return m, proxy, []string{"--set", r.sets[len(r.sets)-1]}
}

func TestOpsOfASink(t *testing.T) {
	publishOnBoth(t, func(r *publishRig) {
		t := r.T
		m, broker, sets := r.behindBrokerProxy()
		j := newJob(t, m, servers.SharedCassandra(t))
		topic := j.simple("id int PRIMARY KEY, n int", "id=key, n=value.n")
		database, route := behindProxy(t, j), `table="`+j.name+`.t",topic="`+topic+`"`
		j.withDeadLetters()
		j.send(topic, append(numbered(50, `{"n": 1}`), msg("50", `{"n": "many"}`))...)
		sink := runServed(t, append(sets, j.file())...)
		sink.awaitMetric(50, "records_total", route)
		sink.awaitMetric(50, "batch_size_sum", route)
		sink.awaitMetric(1, "dead_letters_total", route)
		caughtUp := func() {
			sink.awaitReadiness("200 ok")
			j.awaitAcknowledged(sink)
			sink.awaitMetric(0, "backlog_records", topic)
			sink.awaitMetric(0, "lag_seconds")
		}
		caughtUp()
		wantAll(t, cqlflow(t, 0, "status", "--address", sink.address), topic+" -> "+j.name+".t", `"many"`, "dead-letter topic")

		database.SwallowReplies()
		j.send(topic, msg("1", `{"n": 2}`))
		sink.awaitAbove(2, "lag_seconds")
		sink.awaitMetric(1, "backlog_records", topic)
		sink.awaitReadiness("Cassandra")
		wantAll(t, sink.get("/healthz"), "200 ok")
		database.Pass()
		caughtUp()

		broker.SwallowReplies()
		sink.awaitReadiness("is stuck: out of touch with the broker")
		sink.awaitAbove(10, "lag_seconds")
		broker.Pass()
		caughtUp()
		sink.stop()
	})
}

func TestOpsRestartsAndGivesUp(t *testing.T) {
	t.Parallel()
	notices := make(chan string, 10)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		notices <- string(body)
	}))
	defer webhook.Close()
	newSink := func(m mode) (*job, string) {
		j := newJob(t, m, servers.SharedCassandra(t))
		return j, j.simple("id int PRIMARY KEY, n int", "id=key, n=value.n")
	}
	frail, frailTopic := newSink(onPulsar)
	sound, soundTopic := newSink(onKafka)
	database, label := behindProxy(t, frail), `pipeline="`+frail.name+`"`
	frail.set("retry.maxRetries", 0).set("restartAttempts", 1000).set("notify.webhook", webhook.URL+"/"+canary)
	frail.send(frailTopic, msg("1", `{"n": 1}`))
	both := runServed(t, frail.file(), sound.file())
	frail.awaitAcknowledged(both)

	database.Refuse()
	frail.send(frailTopic, msg("2", `{"n": 2}`))
	both.awaitReadiness("503 " + frail.name + " is restarting")
	both.awaitAbove(1, "restarts_total", label)
	sound.send(soundTopic, msg("1", `{"n": 1}`))
	sound.awaitRows(both, "id FROM $ks.t", `{"id": 1}`)
	database.Pass()
	frail.awaitRows(both, "id FROM $ks.t", `{"id": 1}`, `{"id": 2}`)
	both.awaitReadiness("200 ok")
	both.awaitAbove(1, "records_total", label) // one before the restarts and one after
	shown := both.get("/status") + both.get("/metrics")
	both.stop()

	alone := runServed(t, frail.set("restartAttempts", 2).file())
	alone.awaitReadiness("200 ok")
	database.Refuse()
	frail.send(frailTopic, msg("3", `{"n": 3}`))
	output := alone.wait(1)
	if strings.Count(output, "will be restarted") != 2 || len(notices) != 1 || strings.Contains(shown+output, canary) {
		t.Fatalf("%d notices after:\n%s", len(notices), output)
	}
	wantAll(t, <-notices, `"event":"gaveUp"`, frail.name, "restartAttempts (2)")
}

func TestOpsOfASource(t *testing.T) {
	publishOnBoth(t, func(r *publishRig) {
		t, node := r.T, servers.SharedCassandra(r.T)
		m, broker, sets := r.behindBrokerProxy()
		j := newSourceJob(t, m, node)
		j.exec("CREATE TABLE $ks.t (id int PRIMARY KEY)", "INSERT INTO $ks.t (id) VALUES (1)", "ALTER TABLE $ks.t WITH cdc = true")
		j.set("cdc.directory", mirrorDirectory(t, node.CDCDirectory())).set("cdc.failoverPolicy", "NONE").set("cdc.read", "immediate")
		j.set("cdc.backfill", true).set("cdc.dedup", "merge")
		route := `table="` + j.name + `.t",topic="` + j.capture("out", "t", "change") + `"`
		source := runServed(t, append(sets, j.file())...)
		source.awaitMetric(1, "backfill_progress_ratio", j.name+".t")
		source.awaitMetric(1, "records_total", route)
		source.awaitMetric(1, "readers_alive")
		source.awaitMetric(1, "readers_expected")
		for range 2 { // as two replicas would log it
			j.exec("INSERT INTO $ks.t (id) VALUES (2) USING TIMESTAMP 1800000000000000")
		}
		source.awaitMetric(1, "duplicates_dropped_total")
		source.awaitMetric(2, "records_total", route)
		source.awaitAbove(0, "cdc_raw_used_bytes")
		source.awaitAbove(0, "cdc_raw_limit_bytes")
		source.awaitMetric(0, "lag_seconds")
		source.awaitReadiness("200 ok")

		broker.SwallowReplies()
		j.exec("INSERT INTO $ks.t (id) VALUES (3)")
		source.awaitReadiness("is stuck")
		source.awaitAbove(5, "lag_seconds")
		broker.Pass()
		source.awaitAbove(2, "records_total", route)
		source.awaitMetric(0, "lag_seconds")
		source.awaitReadiness("200 ok")

		check(t, os.Rename(j.state, j.state+"-away"))
		j.exec("INSERT INTO $ks.t (id) VALUES (4)")
		source.awaitReadiness("saving the ")
		check(t, os.Rename(j.state+"-away", j.state))
		source.awaitReadiness("200 ok")
		j.exec("ALTER TABLE $ks.t WITH cdc = false")
		source.awaitReadiness("has lost cdc = true")
	})
}

func TestOpsRestartsASource(t *testing.T) {
	t.Parallel()
	node := servers.SharedCassandra(t)
	j := newSourceJob(t, onKafka, node)
	j.exec("CREATE TABLE $ks.t (id text PRIMARY KEY) WITH cdc = true")
	j.set("cdc.directory", mirrorDirectory(t, node.CDCDirectory())).set("cdc.read", "immediate").set("retry.maxRetries", 1).set("restartAttempts", 1000)
	database, topic := behindProxy(t, j.job), j.capture("out", "t", "row")
	j.createTopic(t, topic, 1, "")
	source := runServed(t, j.set("cdc.failoverPolicy", "NONE").file()) // which must not make a restart skip
	source.awaitReadiness("200 ok")
	j.exec("INSERT INTO $ks.t (id) VALUES ('before')")
	source.awaitAbove(0, "records_total", topic)
	database.Refuse()
	j.exec("INSERT INTO $ks.t (id) VALUES ('during')")
	source.awaitReadiness("is restarting")
	database.Pass()
	source.awaitReadiness("200 ok")
	eventually(t, "the change to be published", func() bool { return strings.Contains(j.transcript(topic), "during") })
	source.awaitAbove(1, "records_total", topic)
	source.stop()
}

func TestOpsDoesNotRestartWhatKafkaRefuses(t *testing.T) {
	t.Parallel()
	j := newJob(t, onKafka, servers.SharedCassandra(t))
	j.simple("id int PRIMARY KEY", "id=key")
	output := cqlflow(t, 1, "run", j.set("kafka.session.timeout.ms", 7_200_000).file())
	if wantAll(t, output, "sink started", "group.max.session.timeout.ms"); strings.Contains(output, "restarted") {
		t.Error(output)
	}
}
