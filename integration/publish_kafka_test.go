package integration

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"cqlflow/functions"
)

func TestPublishCreatesKafkaTopicsAsTold(t *testing.T) {
	r := publishOnKafka(t)
	p := r.open("cdc.maxMessageBytes=2MiB")
	topic := r.topic(p, 3, map[string]string{"cleanup.policy": "compact"})
	r.must(r.send(p, publishText(topic, "k", strings.Repeat("x", 2<<20))))
	listed, err := r.kafka.admin.ListTopics(r.context(), r.name)
	r.must(err)
	if got := len(listed[r.name].Partitions); got != 3 {
		t.Errorf("%d partitions", got)
	}
	// Only a compacted topic refuses a message without a key.
	r.wantError(r.send(p, functions.Outgoing{Topic: topic, Value: []byte("1")}), "Kafka refused a message")
	r.wantError(r.send(p, publishText(topic, "k", "1")), "Kafka refused a message")

	for want, spec := range map[string]functions.TopicSpec{
		"INVALID_REPLICATION_FACTOR": {ReplicationFactor: 3},
		"cleanup.polcy":              {Config: map[string]string{"cleanup.polcy": "compact"}},
	} {
		spec.Name, spec.Create = r.name+"-bad", true
		_, err := r.open().Topic(r.context(), spec)
		r.wantError(err, want)
	}
}

func TestPublishWaitsForTheRegistryAndStopsAtItsRefusal(t *testing.T) {
	r := publishOnKafka(t)
	p := r.open("cdc.format=avro")
	var failures, status atomic.Int32
	r.registry.Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		if !strings.HasSuffix(request.URL.Path, "-value/versions") || failures.Add(-1) < 0 {
			return false
		}
		w.WriteHeader(int(status.Load()))
		_, _ = fmt.Fprintf(w, `{"error_code":%d,"message":"as the test says"}`, status.Load())
		return true
	})
	message := publishText(r.topic(p, 1, nil), "\x02k", "\x02")
	send := func(valueType string, code, times int32) error {
		status.Store(code)
		failures.Store(times)
		message.Avro = publishSchemas(valueType)
		return r.send(p, message)
	}
	r.must(send("int", http.StatusServiceUnavailable, 2))
	r.must(send("int", http.StatusForbidden, 1)) // it is registered, so reading is enough
	r.wantError(send("boolean", http.StatusConflict, 1), `incompatible with the subject "`+r.name+`-value"`)
	if !r.registry.SubjectExists(r.name + "-key") {
		t.Error("the key's schema is not registered")
	}
}

func TestPublishCommitsWholeCallsAndFencesItsPredecessor(t *testing.T) {
	r := publishOnKafka(t)
	call := func(topic functions.Topic, name string) (messages []functions.Outgoing) {
		for i := range 8 {
			messages = append(messages, publishText(topic, fmt.Sprint(i), name))
		}
		return messages
	}
	direct := r.sets
	proxy := r.behindProxy()
	crashed := r.open("kafka.transactional=true")
	topic := r.topic(crashed, 1, nil)
	r.must(r.send(crashed, call(topic, "first")...))
	proxy.SwallowRepliesAfter([]byte("uncommitted"))
	r.must(crashed.Publish(r.context(), call(topic, "uncommitted"), func(error) {}))
	r.until("Kafka holds the open transaction's messages", func() bool {
		ends, _ := r.kafka.admin.ListEndOffsets(r.context(), r.name)
		end, _ := ends.Lookup(r.name, 0)
		return end.Offset > 8+1 // the first call, and its marker
	})
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	crashed.Close(ended)

	r.sets = direct
	open := func(sets ...string) (functions.Publisher, functions.Topic) {
		p := r.open(append(sets, "kafka.transactional=true", "kafka.transaction.timeout.ms=600000")...)
		return p, r.topic(p, 1, nil)
	}
	second, topic := open()
	r.must(r.send(second, call(topic, "second")...))
	otherNode, otherTopic := open("cdc.stateDirectory=" + t.TempDir())
	r.must(r.send(otherNode, call(otherTopic, "other")...))
	r.must(r.send(second, call(topic, "unharmed")...))
	third, thirdTopic := open()
	r.must(r.send(third, call(thirdTopic, "third")...))
	r.wantError(r.send(second, call(topic, "fenced")...), "another producer has taken the Kafka transactional id")
	r.must(r.send(third, call(thirdTopic, "last")...))

	var got, want []string
	for _, name := range []string{"first", "second", "other", "unharmed", "third", "last"} {
		want = append(want, slices.Repeat([]string{name}, 8)...)
	}
	for _, m := range r.readFirst(len(want)) {
		got = append(got, string(m.value))
	}
	if !slices.Equal(got, want) {
		t.Errorf("read %v", got)
	}
}

func TestPublishSendsATimedOutTransactionAgain(t *testing.T) {
	r := publishOnKafka(t)
	proxy := r.behindProxy()
	p := r.open("kafka.transactional.id="+r.name, "kafka.transaction.timeout.ms=3000")
	topic := r.topic(p, 1, nil)
	r.must(r.send(p, publishText(topic, "k", "first")))
	proxy.SwallowRepliesAfter([]byte("stranded"))
	outcome := make(chan error, 1)
	go func() { outcome <- r.send(p, publishText(topic, "k", "stranded")) }()
	r.until("an answer is lost", func() bool { return proxy.Swallowed() > 0 })
	isIn := func(states ...string) bool {
		time.Sleep(100 * time.Millisecond)
		described, _ := r.kafka.admin.DescribeTransactions(r.context(), r.name)
		return slices.ContainsFunc(described.Sorted(), func(d kadm.DescribedTransaction) bool { return slices.Contains(states, d.State) })
	}
	r.until("Kafka has the transaction", func() bool { return isIn("Ongoing", "CompleteAbort") })
	proxy.Refuse()
	r.until("Kafka aborts the transaction", func() bool { return isIn("CompleteAbort") })
	proxy.Pass()
	r.must(<-outcome)
	r.must(r.send(p, publishText(topic, "k", "last")))
	if got := r.readFirst(3); string(got[1].value) != "stranded" || string(got[2].value) != "last" {
		t.Errorf("read %s, then %s", got[1].value, got[2].value)
	}
}
