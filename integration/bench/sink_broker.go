package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	onKafka  = "Kafka"
	onPulsar = "Pulsar"
)

// sinkTopics are a sink's own topics, of one partition each, which take records in turn. They are deleted when the
// section ends.
type sinkTopics struct {
	broker string
	format payloadFormat
	names  []string
	// group is the consumer group or the subscription.
	group string
	// address is the broker's, and registry the URL of a schema registry, if one is needed.
	address, registry string
	// publish returns once the broker has stored the messages, without compression.
	publish func(ctx context.Context, messages []keyedPayload) error
}

func newSinkTopics(ctx context.Context, broker string, format payloadFormat, tables *sinkTables) (*sinkTopics, error) {
	l := tables.l
	t := &sinkTopics{broker: broker, format: format, group: l.unique("bench")}
	for range tables.names {
		t.names = append(t.names, l.unique("bench"))
	}
	_, schema := tables.data.types()
	if broker == onKafka {
		return t, t.createOnKafka(ctx, l, schema)
	}
	return t, t.createOnPulsar(ctx, l, schema)
}

const brokerBatchBytes = 128 << 10

func (t *sinkTopics) createOnKafka(ctx context.Context, l *lab, schema string) error {
	server, err := l.kafka(ctx)
	if err != nil {
		return err
	}
	t.address = server.Address
	client, err := kgo.NewClient(kgo.SeedBrokers(t.address), kgo.UnknownTopicRetries(-1), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(brokerBatchBytes), kgo.ProducerLinger(0))
	if err != nil {
		return err
	}
	admin := kadm.NewClient(client)
	l.atEnd(func() {
		_, err := admin.DeleteTopics(context.Background(), t.names...)
		warn(err)
		client.Close()
	})
	created, err := admin.CreateTopics(ctx, 1, 1, nil, t.names...)
	if err = errors.Join(err, created.Error()); err != nil {
		return err
	}
	var frame []byte
	if t.format == asAvro {
		registry := httptest.NewServer(oneSchemaRegistry(schema))
		l.atEnd(registry.Close)
		t.registry, frame = registry.URL, []byte{0, 0, 0, 0, 1}
	}
	t.publish = func(ctx context.Context, messages []keyedPayload) error {
		return publishAll(ctx, messages, func(m keyedPayload, done func(error)) {
			record := &kgo.Record{Topic: t.names[m.index%len(t.names)], Key: m.key, Value: slices.Concat(frame, m.value)}
			client.Produce(ctx, record, func(_ *kgo.Record, err error) { done(err) })
		}, func() error { return nil })
	}
	return nil
}

// oneSchemaRegistry answers every id with one schema, in Confluent's protocol and in Apicurio's.
func oneSchemaRegistry(schema string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case strings.HasPrefix(r.URL.Path, "/schemas/ids/"):
			warn(json.NewEncoder(w).Encode(map[string]string{"schema": schema}))
		case strings.Contains(r.URL.Path, "/references"):
			fmt.Fprint(w, "[]")
		case strings.Contains(r.URL.Path, "/ids/"):
			fmt.Fprint(w, schema)
		default:
			http.NotFound(w, r)
		}
	}
}

func (t *sinkTopics) createOnPulsar(ctx context.Context, l *lab, schema string) error {
	server, err := l.pulsar(ctx)
	if err != nil {
		return err
	}
	t.address = server.ServiceURL
	client, err := pulsar.NewClient(pulsar.ClientOptions{URL: t.address, OperationTimeout: 2 * time.Minute, Logger: pulsarlog.DefaultNopLogger()})
	if err != nil {
		return err
	}
	l.atEnd(client.Close)
	var producers []pulsar.Producer
	for _, name := range t.names {
		url := server.AdminURL + "/admin/v2/persistent/public/default/" + name
		for _, created := range []string{url, url + "/subscription/" + t.group} {
			if _, err := brokerCall(ctx, http.MethodPut, created); err != nil {
				return err
			}
		}
		l.atEnd(func() {
			_, err := brokerCall(context.Background(), http.MethodDelete, url+"?force=true")
			warn(err)
		})
		options := pulsar.ProducerOptions{Topic: name, SendTimeout: -1, MaxPendingMessages: 10_000,
			BatchingMaxMessages: 100, BatchingMaxSize: brokerBatchBytes, BatchingMaxPublishDelay: time.Second}
		if t.format == asAvro {
			options.Schema = pulsar.NewAvroSchema(schema, nil)
		}
		producer, err := client.CreateProducer(options)
		if err != nil {
			return err
		}
		l.atEnd(producer.Close)
		producers = append(producers, producer)
	}
	t.publish = func(ctx context.Context, messages []keyedPayload) error {
		return publishAll(ctx, messages, func(m keyedPayload, done func(error)) {
			producers[m.index%len(producers)].SendAsync(ctx, &pulsar.ProducerMessage{Key: string(m.key), Payload: m.value},
				func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) { done(err) })
		}, func() (err error) {
			for _, producer := range producers {
				err = errors.Join(err, producer.FlushWithCtx(ctx))
			}
			return err
		})
	}
	return nil
}

func publishAll(ctx context.Context, messages []keyedPayload, send func(m keyedPayload, done func(error)), flush func() error) error {
	results := make(chan error, len(messages))
	for _, m := range messages {
		send(m, func(err error) { results <- err })
	}
	err := flush()
	for i := 0; i < len(messages) && err == nil; i++ {
		select {
		case err = <-results:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return fmt.Errorf("publishing: %w", err)
	}
	return nil
}

// brokerCall sends a request with no body to Pulsar's admin API, and returns the reply.
func brokerCall(ctx context.Context, method, url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s: %s", method, url, response.Status, reply)
	}
	return reply, err
}
