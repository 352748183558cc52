package integration

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"

	java "cqlflow/integration/javaclient"
	"cqlflow/integration/servers"
)

// One backlog goes from the standalone binary to Pulsar IO, through a lost connection and a kill of
// each process, and back.
func TestPulsarIOExactThroughKillsAndHandOvers(t *testing.T) {
	j := newJob(t, onPulsarIO, servers.SharedCassandra(t))
	c := newChurn(j, 300_000, 50_000, 0, true)
	first := startStandalone(t, j)
	c.awaitProgress(first, 5)
	first.stop()

	sink := createSink(t, j)
	sink.awaitStarts(1)
	c.awaitProgress(sink, 20)
	j.broker.(*pulsarBroker).admin(t, http.MethodPut, c.topic+"/unload", "")
	awaitOutput(t, sink, "lost a Pulsar subscription")

	c.awaitProgress(sink, 35)
	child, _ := sink.processes()
	check(t, syscall.Kill(child, syscall.SIGKILL))
	sink.awaitFailure()
	wantAll(t, sink.output(), "cqlflow exited with code 137")
	sink.awaitStarts(2)

	c.awaitProgress(sink, 50)
	child, jvm := sink.processes()
	check(t, syscall.Kill(jvm, syscall.SIGKILL))
	awaitExit(t, child)
	sink.awaitStarts(3)

	c.awaitProgress(sink, 65)
	sink.stop()
	last := startStandalone(t, j)
	c.awaitProgress(last, 65)
	c.awaitAcknowledged(last)
	last.stop()
	c.verify()
}

// The second instance takes partitions from the first while that is busy, and is then killed.
func TestPulsarIOFailover(t *testing.T) {
	j := newJob(t, onPulsarIO, servers.SharedCassandra(t))
	c := newChurn(j, 100_000, 10_000, 4, false)
	j.wrapper["parallelism"], j.wrapper["processingGuarantees"] = 2, "EFFECTIVELY_ONCE"
	j.set("maxConcurrentRequests", 4).set("maxNumberOfRecordsInBatch", 5).set("maxBufferedBytes", "2MiB")
	sink := createSink(t, j)
	sink.awaitStarts(2)
	eventually(t, "both instances to have read", func() bool {
		for instance := range 2 {
			if _, status := sink.rest(http.MethodGet, fmt.Sprint("/", instance, "/status")); !strings.Contains(status, `"running":true`) ||
				strings.Contains(status, `"numReadFromPulsar":0`) {
				return false
			}
		}
		return true
	})
	c.awaitProgress(sink, 10)
	// Stopping one instance would make the worker restart the other too.
	started := regexp.MustCompile(`\S+ .*msg="sink started"`)
	second := 0
	if started.FindString(sink.log(1)) > started.FindString(sink.log(0)) {
		second = 1
	}
	jvm, err := strconv.Atoi(processIDs.FindStringSubmatch(sink.log(second))[2])
	check(t, err)
	check(t, syscall.Kill(jvm, syscall.SIGKILL))
	c.awaitAcknowledged(sink)
	c.verify()

	// Acknowledgement is cumulative, so a bad record cannot be left behind.
	j.send(c.topic, msg(`{"p": 1, "id": 1}`, `{"n": "bad", "l": []}`))
	sink.awaitFailure()
	wantAll(t, sink.output(), "Nothing after it can be acknowledged")
	if j.unacknowledged() != 1 {
		t.Error("the bad record was acknowledged")
	}
}

// The input is an inputSpecs entry, and the dead-letter topic admits only producers with a schema.
func TestPulsarIOKeyOrdering(t *testing.T) {
	j := newJob(t, onPulsarIO, servers.SharedCassandra(t))
	server, direct := servers.SharedPulsar(t), j.broker.(*pulsarBroker)
	topic, deadLetters := j.simple("id int PRIMARY KEY, n int", "id=key, n=value.n"), j.withDeadLetters()
	java.Producer{ServiceURL: server.ServiceURL, Topic: deadLetters, Schema: java.Int32}.Send(t)
	direct.admin(t, http.MethodPost, deadLetters+"/schemaValidationEnforced", "true")
	delete(j.wrapper, "inputs")
	j.wrapper["inputSpecs"] = map[string]any{topic: map[string]any{
		"receiverQueueSize": 77, "consumerProperties": map[string]string{"consumerName": "named", "ackTimeoutMillis": "1000"},
	}}
	j.wrapper["parallelism"], j.wrapper["retainOrdering"], j.wrapper["retainKeyOrdering"] = 2, false, true
	sink := createSink(t, j)
	sink.awaitStarts(2)

	// A batch goes to one consumer whatever its keys.
	producer, err := direct.client.CreateProducer(pulsar.ProducerOptions{Topic: topic, DisableBatching: true})
	check(t, err)
	defer producer.Close()
	for n := range 4000 {
		producer.SendAsync(t.Context(), &pulsar.ProducerMessage{Key: fmt.Sprint(n % 200), Payload: fmt.Appendf(nil, `{"n": %d}`, 19-n/200)},
			func(pulsar.MessageID, *pulsar.ProducerMessage, error) {})
	}
	check(t, producer.FlushWithCtx(t.Context()))
	j.send(topic, msg("200", `{"m": 0}`))
	j.awaitAcknowledged(sink)
	j.wantRows(t, "count(*), max(n) AS n FROM $ks.t", `{"count": 200, "n": 0}`)

	subscription := subscriptionOf(j, topic)
	if subscription.Type != "Key_Shared" || len(subscription.Consumers) != 2 {
		t.Fatalf("subscription: %+v, want Key_Shared with two consumers", subscription)
	}
	for _, consumer := range subscription.Consumers {
		if consumer.MsgOutCounter == 0 || consumer.AvailablePermits > 77 || consumer.ConsumerName != "named" {
			t.Errorf("consumer: %+v, want one that has read, with the queue and name of its inputSpecs", consumer)
		}
	}
	wantLogged(t, sink.output(), "WARN", "ackTimeoutMillis: has no effect")

	j.section(topic, "t", "id=key, n=value.m")
	wantAll(t, cqlflow(t, 0, "dlq", "replay", j.file()), "1 written, 0 still failing")
	j.wantRows(t, "n FROM $ks.t WHERE id = 200", `{"n": 0}`)
}
