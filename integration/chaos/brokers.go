package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/integration/servers"
)

type settings = map[string]any

// A sender returns once the broker has the records, however long it is away. Those of one partition go in one batch.
// millis is their event time, or 0 for none.
type sender func(ctx context.Context, records []record, millis int64) error

// A broker is the test's own view of Kafka or Pulsar. A group is also a subscription.
type broker interface {
	// settings lead the program through the proxy, with time-outs short enough to pass within a fault.
	settings(consumes bool) settings
	createTopic(t *testing.T, topic string, partitions int, group string) error
	sender(t *testing.T, topic string) sender
	// backlog is 0 once all is acknowledged.
	backlog(ctx context.Context, topic, group string) (int64, error)
	readAll(ctx context.Context, topic string) ([]record, error)
	ping(ctx context.Context) error
}

func (r record) headers() map[string]string {
	kind := "write"
	if r.value == nil {
		kind = "delete"
	}
	return map[string]string{"id": r.id, "kind": kind}
}

type kafkaBroker struct {
	address, proxy string
	client         *kgo.Client
	admin          *kadm.Client
}

func newKafkaBroker(t *testing.T, address, proxy string) *kafkaBroker {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.MetadataMinAge(100*time.Millisecond))
	check(t, err)
	t.Cleanup(client.Close)
	return &kafkaBroker{address, proxy, client, kadm.NewClient(client)}
}

func (k *kafkaBroker) settings(consumes bool) settings {
	s := settings{"kafka.bootstrap.servers": k.proxy}
	if consumes {
		s["kafka.session.timeout.ms"], s["kafka.heartbeat.interval.ms"] = 4000, 500
	}
	return s
}

func (k *kafkaBroker) createTopic(t *testing.T, topic string, partitions int, _ string) error {
	forever := "-1"
	_, err := k.admin.CreateTopic(t.Context(), int32(partitions), 1, map[string]*string{"retention.ms": &forever}, topic)
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return err
	}
	// Only to keep later restarts short, so a failure does not matter.
	t.Cleanup(func() { _, _ = k.admin.DeleteTopic(context.Background(), topic) })
	return nil
}

func (k *kafkaBroker) sender(t *testing.T, topic string) sender {
	client, err := kgo.NewClient(kgo.SeedBrokers(k.address), kgo.DefaultProduceTopic(topic), kgo.ManualFlushing(),
		kgo.UnknownTopicRetries(-1), kgo.MetadataMinAge(100*time.Millisecond))
	check(t, err)
	t.Cleanup(client.Close)
	return func(ctx context.Context, records []record, millis int64) error {
		if millis == 0 {
			millis = -1
		}
		results := make(chan error, len(records))
		for _, r := range records {
			sent := &kgo.Record{Key: r.key, Value: r.value, Timestamp: time.UnixMilli(millis)}
			for name, value := range r.headers() {
				sent.Headers = append(sent.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
			}
			client.Produce(ctx, sent, func(_ *kgo.Record, err error) { results <- err })
		}
		_ = client.Flush(ctx) // each record has its own result
		return collect(ctx, results)
	}
}

func collect(ctx context.Context, results chan error) error {
	for range cap(results) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-results:
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (k *kafkaBroker) backlog(ctx context.Context, topic, group string) (records int64, err error) {
	ends, err := k.admin.ListEndOffsets(ctx, topic)
	if err = errors.Join(err, ends.Error()); err != nil {
		return 0, err
	}
	committed, _ := k.admin.FetchOffsets(ctx, group) // a new group has none
	ends.Each(func(end kadm.ListedOffset) {
		offset, _ := committed.Lookup(topic, end.Partition)
		records += end.Offset - max(offset.At, 0)
	})
	return records, nil
}

func (k *kafkaBroker) readAll(ctx context.Context, topic string) (records []record, err error) {
	count, err := k.backlog(ctx, topic, "nobody")
	if err != nil {
		return nil, err
	}
	reader, err := kgo.NewClient(kgo.SeedBrokers(k.address), kgo.ConsumeTopics(topic))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for int64(len(records)) < count {
		fetches := reader.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		for _, fetched := range fetches.Records() {
			r := record{key: fetched.Key, value: fetched.Value}
			for _, header := range fetched.Headers {
				if header.Key == "id" {
					r.id = string(header.Value)
				}
			}
			records = append(records, r)
		}
	}
	return records, nil
}

func (k *kafkaBroker) ping(ctx context.Context) error { return k.client.Ping(ctx) }

type pulsarBroker struct {
	server *servers.Pulsar
	proxy  string
	client pulsar.Client
}

func newPulsarBroker(t *testing.T, server *servers.Pulsar, proxy string) *pulsarBroker {
	client, err := pulsar.NewClient(pulsar.ClientOptions{URL: server.ServiceURL, Logger: pulsarlog.DefaultNopLogger()})
	check(t, err)
	t.Cleanup(client.Close)
	return &pulsarBroker{server, proxy, client}
}

func (p *pulsarBroker) settings(bool) settings {
	return settings{
		"pulsar.serviceUrl": "pulsar://" + p.proxy, "pulsar.listenerName": servers.ProxyListener, "pulsar.adminUrl": p.server.AdminURL,
		"pulsar.keepAliveIntervalSeconds": 3, "pulsar.operationTimeoutMs": 10_000, "pulsar.connectionTimeoutMs": 5000,
	}
}

// admin calls the REST API on public/default. To make what exists already is no error.
func (p *pulsarBroker) admin(ctx context.Context, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, p.server.AdminURL+"/admin/v2/persistent/public/default"+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	return fetch(request, http.StatusConflict)
}

func fetch(request *http.Request, tolerated int) ([]byte, error) {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= 300 && response.StatusCode != tolerated {
		return nil, fmt.Errorf("%s %s: %s", request.Method, request.URL, response.Status)
	}
	return io.ReadAll(response.Body)
}

func (p *pulsarBroker) createTopic(t *testing.T, topic string, partitions int, group string) error {
	if group == "" { // it is for readAll, which reads no partitioned topic
		_, err := p.admin(t.Context(), http.MethodPut, "/"+topic, "")
		return err
	}
	if _, err := p.admin(t.Context(), http.MethodPut, "/"+topic+"/partitions", fmt.Sprint(partitions)); err != nil {
		return err
	}
	_, err := p.admin(t.Context(), http.MethodPut, "/"+topic+"/subscription/"+group, "")
	return err
}

func (p *pulsarBroker) sender(t *testing.T, topic string) sender {
	var producer pulsar.Producer
	check(t, persist(t.Context(), func() (err error) {
		producer, err = p.client.CreateProducer(pulsar.ProducerOptions{Topic: topic, SendTimeout: -1, BatchingMaxPublishDelay: time.Hour})
		return err
	}))
	t.Cleanup(producer.Close)
	return func(ctx context.Context, records []record, millis int64) error {
		results := make(chan error, len(records))
		for _, r := range records {
			sent := &pulsar.ProducerMessage{Key: string(r.key), Payload: r.value, Properties: r.headers()}
			if millis != 0 {
				sent.EventTime = time.UnixMilli(millis)
			}
			producer.SendAsync(ctx, sent, func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) { results <- err })
		}
		_ = producer.FlushWithCtx(ctx) // each record has its own result
		return collect(ctx, results)
	}
}

func (p *pulsarBroker) backlog(ctx context.Context, topic, group string) (int64, error) {
	reply, err := p.admin(ctx, http.MethodGet, "/"+topic+"/partitioned-stats?getPreciseBacklog=true", "")
	if err != nil {
		return 0, err
	}
	var stats struct {
		Metadata      struct{ Partitions int }
		Partitions    map[string]json.RawMessage
		Subscriptions map[string]struct{ MsgBacklog int64 }
	}
	if err := json.Unmarshal(reply, &stats); err != nil {
		return 0, err
	}
	subscription, ok := stats.Subscriptions[group]
	if !ok || len(stats.Partitions) != stats.Metadata.Partitions {
		return 0, fmt.Errorf("the broker has not loaded all of %s", topic)
	}
	return subscription.MsgBacklog, nil
}

func (p *pulsarBroker) readAll(ctx context.Context, topic string) (records []record, err error) {
	reader, err := p.client.CreateReader(pulsar.ReaderOptions{Topic: topic, StartMessageID: pulsar.EarliestMessageID()})
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for reader.HasNext() {
		m, err := reader.Next(ctx)
		if err != nil {
			return nil, err
		}
		records = append(records, record{m.Properties()["id"], []byte(m.Key()), m.Payload()})
	}
	return records, nil
}

func (p *pulsarBroker) ping(ctx context.Context) error {
	_, err := p.admin(ctx, http.MethodGet, "", "")
	return err
}
