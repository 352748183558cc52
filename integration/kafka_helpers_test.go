package integration

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/functions"
	"cqlflow/runtime/config"
	"cqlflow/runtime/kafka"
)

const kafkaPatience = 60 * time.Second

// A kafkaRig is one test's topic, group and configuration, and a plain client to look at them with.
type kafkaRig struct {
	t     *testing.T
	name  string // of both the topic and the group
	cfg   *config.Config
	plain *kgo.Client
	admin *kadm.Client

	mu  sync.Mutex
	log strings.Builder
}

func newKafkaRig(t *testing.T, address string) *kafkaRig {
	t.Helper()
	r := &kafkaRig{t: t, name: "rig-" + strconv.FormatInt(time.Now().UnixNano(), 36)}
	login := config.KafkaClient{Brokers: []string{address}, ClientID: "test", RequestTimeout: 30 * time.Second, MetadataMaxAge: 5 * time.Minute}
	r.cfg = &config.Config{Inputs: []string{r.name}, Kafka: &config.Kafka{
		Consumer: login, Producer: login, Admin: login,
		GroupID: r.name, OffsetReset: "earliest", ReadCommitted: true, Assignors: []string{"cooperative-sticky"},
		SessionTimeout: 30 * time.Second, HeartbeatInterval: 200 * time.Millisecond, RebalanceTimeout: time.Minute,
		CommitInterval: 100 * time.Millisecond, FetchMaxWait: 100 * time.Millisecond,
		FetchMinBytes: 1, FetchMaxBytes: 4 << 20, PartitionFetchMaxBytes: 1 << 20,
		Compression: "none", MaxRequestBytes: 1 << 20,
		Key: config.Converter{Format: "auto"}, Value: config.Converter{Format: "auto"},
	}}
	r.cfg.Sink.Retry = functions.Retry{InitialInterval: 100 * time.Millisecond, MaxInterval: 500 * time.Millisecond, MaxRetries: -1}
	r.plain = r.newPlain()
	r.admin = kadm.NewClient(r.plain)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(r.logged())
		}
	})
	return r
}

func (r *kafkaRig) newPlain(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(r.cfg.Kafka.Admin.Brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(50*time.Millisecond), kgo.UnknownTopicRetries(-1), kgo.ProducerBatchMaxBytes(8<<20))...)
	r.must(err)
	r.t.Cleanup(client.Close)
	return client
}

func (r *kafkaRig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *kafkaRig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

func (r *kafkaRig) wantLogged(text string) {
	r.t.Helper()
	r.until("the log to say "+text, func() bool { return strings.Contains(r.logged(), text) })
}

func (r *kafkaRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *kafkaRig) context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), kafkaPatience)
	r.t.Cleanup(cancel)
	return ctx
}

func (r *kafkaRig) until(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(kafkaPatience); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r *kafkaRig) create(topic string, partitions int32, settings map[string]*string) {
	r.t.Helper()
	created, err := r.admin.CreateTopic(r.context(), partitions, 1, settings, topic)
	r.must(err)
	r.until("the topic", func() bool {
		if listed, err := r.admin.ListTopics(r.context(), topic); err != nil || listed[topic].ID != created.ID {
			return false // the broker may still show an earlier topic of this name
		}
		ends, err := r.admin.ListEndOffsets(r.context(), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == int(partitions)
	})
}

func (r *kafkaRig) produce(records ...*kgo.Record) {
	r.t.Helper()
	r.must(r.plain.ProduceSync(r.context(), records...).FirstErr())
}

func kafkaNumbered(topic string, partition int32, count int) []*kgo.Record {
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Value: fmt.Append(nil, i)}
	}
	return records
}

// committed is a group's offset for partition 0, or -1.
func (r *kafkaRig) committed(group, topic string) int64 {
	offsets, _ := r.admin.FetchOffsets(r.context(), group) // a group that never committed does not exist
	if offset, ok := offsets.Lookup(topic, 0); ok {
		return offset.At
	}
	return -1
}

func (r *kafkaRig) wantCommitted(offset int64) {
	r.t.Helper()
	r.until(fmt.Sprint("a commit of ", offset), func() bool { return r.committed(r.name, r.name) == offset })
}

func (r *kafkaRig) tryConnect() (*kafka.Client, error) {
	client, err := kafka.Connect(r.context(), r.cfg, slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{Level: slog.LevelDebug})))
	if err == nil {
		r.t.Cleanup(client.Close)
	}
	return client, err
}

func (r *kafkaRig) connect() *kafka.Client {
	r.t.Helper()
	client, err := r.tryConnect()
	r.must(err)
	return client
}

func (r *kafkaRig) closeLater(consumer functions.Consumer, err error) functions.Consumer {
	r.t.Helper()
	r.must(err)
	r.t.Cleanup(func() { _ = consumer.Close(context.Background()) })
	return consumer
}

func (r *kafkaRig) subscribe() functions.Consumer {
	r.t.Helper()
	return r.closeLater(r.connect().Subscribe(r.context()))
}

// receive returns exactly count records.
func (r *kafkaRig) receive(consumer functions.Consumer, count int) []functions.Record {
	r.t.Helper()
	var all []functions.Record
	for ctx := r.context(); len(all) < count; {
		records, err := consumer.Receive(ctx)
		if err != nil {
			r.t.Fatalf("after %d of %d records: %v", len(all), count, err)
		}
		all = append(all, records...)
	}
	if len(all) != count {
		r.t.Fatalf("received %d records, want %d", len(all), count)
	}
	return all
}

// wantCaughtUp also checks that nothing more arrives on the way.
func (r *kafkaRig) wantCaughtUp(consumer functions.Consumer) {
	r.t.Helper()
	r.until("the consumer to catch up", func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 50*time.Millisecond)
		defer cancel()
		if records, err := consumer.Receive(ctx); !errors.Is(err, context.DeadlineExceeded) {
			r.t.Fatalf("want nothing more, got %d records and error %v", len(records), err)
		}
		return consumer.CaughtUp(r.context())
	})
}

// wantFailure reads until the consumer fails for good.
func (r *kafkaRig) wantFailure(consumer functions.Consumer, text string) {
	r.t.Helper()
	var err error
	for ctx := r.context(); err == nil; {
		_, err = consumer.Receive(ctx)
	}
	r.wantError(err, text)
}

func (r *kafkaRig) wantError(err error, text string) {
	r.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		r.t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func kafkaAck(consumer functions.Consumer, record functions.Record) {
	consumer.Ack(record.Assignment, record.Receipt)
}
