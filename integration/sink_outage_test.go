package integration

import (
	"strings"
	"testing"

	"cqlflow/integration/servers"
)

// behindProxy puts a proxy between a job's sink and Cassandra.
func behindProxy(t *testing.T, j *job) *servers.Proxy {
	proxy := servers.NewProxy(t, servers.SharedCassandra(t).Address)
	j.contact(proxy.Address)
	j.set("queryExecutionTimeout", 1)
	return proxy
}

const unheardRow = "FROM $ks.t WHERE id = 'unheard'"

// loseReply has the server apply a write while the sink hears nothing of it.
func loseReply(t *testing.T, j *job, proxy *servers.Proxy, sink instance, topic, value string) {
	j.send(topic, msg("heard", value))
	j.awaitAcknowledged(sink)
	proxy.SwallowRepliesAfter([]byte("unheard"))
	j.send(topic, msg("unheard", value))
	awaitOutput(t, sink, "within timeout period")
	j.wantRows(t, "id "+unheardRow, `{"id": "unheard"}`)
	proxy.Pass()
}

func TestTimeoutDoesNotDoubleAList(t *testing.T) {
	j := newJob(t, onKafka, servers.SharedCassandra(t))
	topic := j.simple("id text PRIMARY KEY, l list<int>", "id=key, l=value.l")
	proxy := behindProxy(t, j)
	sink := j.set("ignoreErrors", "All").run()
	loseReply(t, j, proxy, sink, topic, `{"l": [1, 2]}`)
	j.awaitAcknowledged(sink)
	j.wantRows(t, "l "+unheardRow, `{"l": [1, 2]}`)
}

func TestTimeoutDoesNotRepeatAnIncrement(t *testing.T) {
	j := newJob(t, onKafka, servers.SharedCassandra(t))
	topic := j.simple("id text PRIMARY KEY, n counter", "id=key, n=value.n")
	proxy, deadLetters := behindProxy(t, j), j.withDeadLetters()
	sink := j.run()
	loseReply(t, j, proxy, sink, topic, `{"n": 5}`)
	j.awaitAcknowledged(sink)
	j.wantRows(t, "n "+unheardRow, `{"n": 5}`)
	if letters := j.readAll(t, deadLetters); len(letters) != 1 || !strings.Contains(letters[0].headers["cqlflow-error"], "may or may not have been applied") {
		t.Errorf("dead letters: %v, want the one in doubt", letters)
	}
}

// Cassandra is away when the sink starts, and again when it is told to stop.
func TestOutageDropsNothing(t *testing.T) {
	inModes(t, everyMode, func(t *testing.T, j *job) {
		topic := j.simple("id int PRIMARY KEY, n int", "id=key, n=value.n")
		proxy, deadLetters := behindProxy(t, j), j.withDeadLetters()
		j.set("ignoreErrors", "All").send(topic, numbered(100, `{"n": 1}`)...)
		proxy.Refuse()
		sink := j.run()
		awaitOutput(t, sink, "cannot reach Cassandra")
		proxy.Pass()
		j.awaitAcknowledged(sink)

		proxy.SwallowReplies()
		j.send(topic, numbered(5000, `{"n": 2}`)...)
		awaitOutput(t, sink, "cannot write to Cassandra")
		sink.stop()
		if j.unacknowledged() == 0 {
			t.Error("records were acknowledged that the sink never saw written")
		}

		proxy.Pass()
		j.drain()
		j.wantRows(t, "sum(n) AS n FROM $ks.t", `{"n": 10000}`)
		if letters := j.readAll(t, deadLetters); len(letters) > 0 {
			t.Errorf("the outage made %d dead letters", len(letters))
		}
	})
}
