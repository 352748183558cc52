package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/integration/javaclient"
	"cqlflow/integration/servers"
)

// A message is what a test sends or reads back, on either broker.
type message struct {
	key     string
	value   []byte // nil is null
	headers map[string]string
	millis  int64 // the event time, or 0 for none
}

func msg(key, value string) message { return message{key: key, value: []byte(value)} }

func (m message) at(millis int64) message {
	m.millis = millis
	return m
}

// A broker is the test's own view of Kafka or Pulsar, through clients that share no code with the sink.
// group is the name of a sink.
type broker interface {
	settings(group string) (wrapper, configs map[string]any)
	createTopic(t testing.TB, topic string, partitions int, group string)
	produce(t testing.TB, topic string, messages []message)
	// backlog is 0 once all is acknowledged, and falls as that nears. Pulsar counts in batches.
	backlog(t testing.TB, topic, group string) int64
	readAll(t testing.TB, topic string) []message
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type kafkaBroker struct {
	address string
	client  *kgo.Client
	admin   *kadm.Client
}

func newKafkaBroker(t testing.TB, server *servers.Kafka) *kafkaBroker {
	client, err := kgo.NewClient(kgo.SeedBrokers(server.Address), kgo.UnknownTopicRetries(-1), kgo.MetadataMinAge(100*time.Millisecond))
	check(t, err)
	t.Cleanup(client.Close)
	return &kafkaBroker{server.Address, client, kadm.NewClient(client)}
}

func (k *kafkaBroker) settings(string) (wrapper, configs map[string]any) {
	return nil, map[string]any{
		"kafka.bootstrap.servers": k.address, "kafka.session.timeout.ms": 6000, "kafka.heartbeat.interval.ms": 1000,
	}
}

func (k *kafkaBroker) createTopic(t testing.TB, topic string, partitions int, _ string) {
	forever := "-1"
	_, err := k.admin.CreateTopic(t.Context(), int32(max(partitions, 1)), 1, map[string]*string{"retention.ms": &forever}, topic)
	check(t, err)
}

func (k *kafkaBroker) produce(t testing.TB, topic string, messages []message) {
	records := make([]*kgo.Record, len(messages))
	for i, m := range messages {
		r := &kgo.Record{Topic: topic, Key: []byte(m.key), Value: m.value, Timestamp: time.UnixMilli(-1)}
		if m.millis != 0 {
			r.Timestamp = time.UnixMilli(m.millis)
		}
		for name, value := range m.headers {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
		records[i] = r
	}
	check(t, k.client.ProduceSync(t.Context(), records...).FirstErr())
}

func (k *kafkaBroker) backlog(t testing.TB, topic, group string) (records int64) {
	ends, err := k.admin.ListEndOffsets(t.Context(), topic)
	check(t, err)
	committed, _ := k.admin.FetchOffsets(t.Context(), group) // a new group has none
	ends.Each(func(end kadm.ListedOffset) {
		offset, _ := committed.Lookup(topic, end.Partition)
		records += end.Offset - max(offset.At, 0)
	})
	return records
}

func (k *kafkaBroker) readAll(t testing.TB, topic string) (messages []message) {
	count := k.backlog(t, topic, "nobody")
	reader, err := kgo.NewClient(kgo.SeedBrokers(k.address), kgo.ConsumeTopics(topic))
	check(t, err)
	defer reader.Close()
	for int64(len(messages)) < count {
		fetches := reader.PollFetches(t.Context())
		check(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { messages = append(messages, fromKafka(r)) })
	}
	return messages
}

func fromKafka(r *kgo.Record) message {
	m := message{key: string(r.Key), value: r.Value, headers: map[string]string{}}
	for _, h := range r.Headers {
		m.headers[h.Key] = string(h.Value)
	}
	return m
}

type pulsarBroker struct {
	server      *servers.Pulsar
	client      pulsar.Client
	partitioned sync.Map
}

func newPulsarBroker(t testing.TB, server *servers.Pulsar) *pulsarBroker {
	client, err := pulsar.NewClient(pulsar.ClientOptions{URL: server.ServiceURL, Logger: pulsarlog.DefaultNopLogger()})
	check(t, err)
	t.Cleanup(client.Close)
	return &pulsarBroker{server: server, client: client}
}

func (p *pulsarBroker) settings(group string) (wrapper, configs map[string]any) {
	return map[string]any{"sourceSubscriptionName": group, "retainOrdering": true}, map[string]any{"pulsar.serviceUrl": p.server.ServiceURL}
}

// admin calls the REST API on a topic of public/default.
func (p *pulsarBroker) admin(t testing.TB, method, path, body string) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, p.server.AdminURL+"/admin/v2/persistent/public/default/"+path, strings.NewReader(body))
	check(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	check(t, err)
	if response.StatusCode >= 300 {
		t.Fatalf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	return reply
}

func (p *pulsarBroker) createTopic(t testing.TB, topic string, partitions int, group string) {
	if partitions > 0 {
		p.admin(t, http.MethodPut, topic+"/partitions", fmt.Sprint(partitions))
		p.partitioned.Store(topic, true)
	} else {
		p.admin(t, http.MethodPut, topic, "")
	}
	if group != "" {
		p.admin(t, http.MethodPut, topic+"/subscription/"+group, "")
	}
}

func (p *pulsarBroker) produce(t testing.TB, topic string, messages []message) {
	if strings.Contains(topic, "-partition-") { // a name that the Go client refuses
		for _, m := range messages {
			javaclient.Producer{ServiceURL: p.server.ServiceURL, Topic: topic}.Send(t, javaclient.Message{Key: m.key, Value: m.value})
		}
		return
	}
	producer, err := p.client.CreateProducer(pulsar.ProducerOptions{Topic: topic, BatchingMaxMessages: 100, MaxPendingMessages: 10000})
	check(t, err)
	defer producer.Close()
	results := make(chan error, len(messages))
	for _, m := range messages {
		sent := &pulsar.ProducerMessage{Key: m.key, Payload: m.value, Properties: m.headers}
		if m.millis != 0 {
			sent.EventTime = time.UnixMilli(m.millis)
		}
		producer.SendAsync(t.Context(), sent, func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) { results <- err })
	}
	for range messages {
		check(t, <-results)
	}
}

func (p *pulsarBroker) backlog(t testing.TB, topic, group string) int64 {
	path := topic + "/stats?getPreciseBacklog=true"
	if _, ok := p.partitioned.Load(topic); ok {
		path = topic + "/partitioned-stats?getPreciseBacklog=true"
	}
	var stats struct {
		Subscriptions map[string]struct{ MsgBacklog int64 }
	}
	check(t, json.Unmarshal(p.admin(t, http.MethodGet, path, ""), &stats))
	subscription, ok := stats.Subscriptions[group]
	if !ok {
		return 1 // it has acknowledged nothing
	}
	return subscription.MsgBacklog
}

func (p *pulsarBroker) readAll(t testing.TB, topic string) (messages []message) {
	reader, err := p.client.CreateReader(pulsar.ReaderOptions{Topic: topic, StartMessageID: pulsar.EarliestMessageID()})
	check(t, err)
	defer reader.Close()
	for reader.HasNext() {
		m, err := reader.Next(t.Context())
		check(t, err)
		messages = append(messages, message{key: m.Key(), value: m.Payload(), headers: m.Properties()})
	}
	return messages
}
