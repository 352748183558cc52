package integration

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"cqlflow/codec/json"
	"cqlflow/functions"
	"cqlflow/integration/servers"
	"cqlflow/mapping"
	"cqlflow/runtime/config"
)

func sharedKafkaRig(t *testing.T) *kafkaRig {
	t.Helper()
	address := servers.SharedKafka(t).Address
	t.Parallel()
	return newKafkaRig(t, address)
}

func TestKafkaRecordFields(t *testing.T) {
	r := sharedKafkaRig(t)
	r.create(r.name, 2, nil)
	r.produce(&kgo.Record{
		Topic: r.name, Partition: 1, Key: []byte{}, Timestamp: time.UnixMilli(1_700_000_000_123),
		Headers: []kgo.RecordHeader{{Key: "a", Value: []byte("xyz")}, {Key: "null"}, {Key: "empty", Value: []byte{}}},
	})
	consumer := r.subscribe()
	got := r.receive(consumer, 1)[0]
	want := mapping.Message{
		Topic: r.name, Partition: 1, ID: functions.Offset(0), EventTime: 1_700_000_000_123, PublishTime: 1_700_000_000_123,
		Headers: []mapping.Header{{Name: "a", Value: []byte("xyz")}, {Name: "null"}, {Name: "empty", Value: []byte{}}},
	}
	want.Key.Data, want.Key.Schema, want.Value.Schema = []byte{}, json.Detect, json.Detect
	if !reflect.DeepEqual(got.Message, want) || got.Size != 13 || got.Position() != r.name+"/1@0" || !got.MayRepeat {
		t.Errorf("got %+v", got)
	}
	if consumer.Nack(&got) {
		t.Error("Nack was accepted")
	}
	r.produce(kafkaNumbered(r.name, 1, 1)...)
	if later := r.receive(consumer, 1)[0]; later.MayRepeat || later.Assignment != got.Assignment {
		t.Errorf("a record published during the assignment is %+v", later)
	}
}

func TestKafkaCommitsOnlyWhatIsAcknowledged(t *testing.T) {
	for _, instance := range []string{"", "static"} {
		t.Run("instance="+instance, func(t *testing.T) {
			r := sharedKafkaRig(t)
			r.cfg.Kafka.GroupInstanceID = instance
			r.create(r.name, 1, nil)
			r.produce(kafkaNumbered(r.name, 0, 3000)...)
			consumer := r.subscribe()
			records := r.receive(consumer, 3000)
			r.wantCaughtUp(consumer)
			r.wantCommitted(0)
			kafkaAck(consumer, records[99])
			r.wantCommitted(100)
			kafkaAck(consumer, records[1499])
			records[0].Assignment.End()
			kafkaAck(consumer, records[2999])
			r.must(consumer.Close(r.context()))
			if got := r.committed(r.name, r.name); got != 1500 {
				t.Fatalf("Close left offset %d", got)
			}

			consumer = r.subscribe()
			r.until("the group to be joined", func() bool { return strings.Count(r.logged(), "reading a Kafka partition") == 2 })
			if consumer.CaughtUp(r.context()) {
				t.Error("caught up with a backlog")
			}
			if first := r.receive(consumer, 1500)[0]; first.ID.Entry != 1500 || string(first.Value.Data) != "1500" {
				t.Errorf("resumed at %+v", first)
			}
		})
	}
}

// kafkaReaders act as sinks do: they acknowledge well behind what they receive, and catch up when revoked.
type kafkaReaders struct {
	t    *testing.T
	mu   sync.Mutex
	next map[int32]int64 // what each partition must deliver next, to anyone
	read map[string]int
}

func (k *kafkaReaders) run(ctx context.Context, name string, consumer functions.Consumer) {
	last := map[*functions.Assignment]int64{}
	for ctx.Err() == nil {
		brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
		records, _ := consumer.Receive(brief)
		cancel()
		k.mu.Lock()
		for _, record := range records {
			if record.ID.Entry != k.next[record.Partition] {
				k.t.Errorf("%s got %s, want offset %d", name, record.Position(), k.next[record.Partition])
			}
			k.next[record.Partition], last[record.Assignment] = record.ID.Entry+1, record.Receipt
			k.read[name]++
		}
		k.mu.Unlock()
		for a, receipt := range last {
			if consumer.Ack(a, receipt-50); a.Revoking() || ctx.Err() != nil {
				consumer.Ack(a, receipt)
				a.End()
				delete(last, a)
			}
		}
	}
	for a, receipt := range last {
		consumer.Ack(a, receipt)
	}
	if err := consumer.Close(context.Background()); err != nil {
		k.t.Error(err)
	}
}

func (k *kafkaReaders) count(name string) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.read[name]
}

func TestKafkaRebalanceNeitherSkipsNorRepeats(t *testing.T) {
	for _, assignor := range []string{"cooperative-sticky", "range"} {
		t.Run(assignor, func(t *testing.T) {
			r := sharedKafkaRig(t)
			r.cfg.Kafka.Assignors, r.cfg.Kafka.CommitInterval = []string{assignor}, time.Hour
			r.create(r.name, 4, nil)
			readers := &kafkaReaders{t: t, next: map[int32]int64{}, read: map[string]int{}}
			start := func(name string) (stop func()) {
				ctx, cancel := context.WithCancel(context.Background())
				var done sync.WaitGroup
				consumer := r.subscribe()
				done.Go(func() { readers.run(ctx, name, consumer) })
				stop = func() { cancel(); done.Wait() }
				t.Cleanup(stop)
				return stop
			}
			produced := 0
			feedUntil := func(name string) {
				r.until(name+" to read", func() bool {
					r.produce(slices.Concat(kafkaNumbered(r.name, 0, 100), kafkaNumbered(r.name, 1, 100),
						kafkaNumbered(r.name, 2, 100), kafkaNumbered(r.name, 3, 100))...)
					produced += 400
					return readers.count(name) > 1000
				})
			}
			stopFirst := start("first")
			feedUntil("first")
			start("second")
			feedUntil("second")
			stopFirst()
			start("third")
			feedUntil("third")
			r.until("every record", func() bool {
				return readers.count("first")+readers.count("second")+readers.count("third") == produced
			})
		})
	}
}

func TestKafkaRevokeDoesNotWaitForEver(t *testing.T) {
	r := sharedKafkaRig(t)
	r.create(r.name, 2, nil)
	r.produce(slices.Concat(kafkaNumbered(r.name, 0, 10), kafkaNumbered(r.name, 1, 10))...)
	stuck := r.subscribe()
	held := r.receive(stuck, 20)
	successor := r.subscribe()
	r.until("a revoke", func() bool { return held[0].Assignment.Revoking() || held[19].Assignment.Revoking() })
	if successor.CaughtUp(r.context()) {
		t.Error("caught up in the middle of a handover")
	}
	again := r.receive(successor, 10)[0]
	for _, record := range held {
		if moved := record.Partition == again.Partition; record.Assignment.Held(time.Now()) == moved {
			t.Fatalf("%s: moved is %v, and so is Held", record.Position(), moved)
		}
	}
}

func TestKafkaTransactions(t *testing.T) {
	r := sharedKafkaRig(t)
	r.create(r.name, 1, nil)
	begin := func(id string, count int) *kgo.Client {
		producer := r.newPlain(kgo.TransactionalID(r.name + id))
		r.must(producer.BeginTransaction())
		r.must(producer.ProduceSync(r.context(), kafkaNumbered(r.name, 0, count)...).FirstErr())
		return producer
	}
	r.must(begin("a", 3).EndTransaction(r.context(), kgo.TryCommit)) // 0 to 2, and a marker
	consumer := r.subscribe()
	records := r.receive(consumer, 3)
	r.wantCaughtUp(consumer)
	r.wantCommitted(0)
	kafkaAck(consumer, records[2])
	r.wantCommitted(4)

	// The last stable offset comes to rest after aborted records, before their marker.
	aborted := begin("b", 2) // 4 and 5
	open := begin("c", 1)    // 6
	r.must(aborted.EndTransaction(r.context(), kgo.TryAbort))
	r.until("the aborted records to be passed", func() bool { return consumer.CaughtUp(r.context()) && r.committed(r.name, r.name) == 6 })
	r.must(open.EndTransaction(r.context(), kgo.TryCommit))
	last := r.receive(consumer, 1)[0]
	if last.ID.Entry != 6 {
		t.Fatalf("got %s", last.Position())
	}
	kafkaAck(consumer, last)
	r.wantCommitted(9)
}

func TestKafkaFindsNewTopicsAndPartitions(t *testing.T) {
	r := sharedKafkaRig(t)
	named, matched, tooLong := "named-"+r.name, r.name+"-a", r.name+"-a1"
	r.cfg.Inputs, r.cfg.TopicsPattern, r.cfg.DeadLetterTopic = []string{named}, "nothing|"+r.name+"-[a-z]+", r.name+"-dlq"
	r.cfg.Kafka.OffsetReset = "latest" // must not skip what arrives after the start
	consumer := r.subscribe()
	r.wantLogged("does not exist")
	r.wantCaughtUp(consumer)
	for _, topic := range []string{tooLong, r.cfg.DeadLetterTopic, named, matched} {
		r.create(topic, 1, nil)
		r.produce(kafkaNumbered(topic, 0, 1)...)
	}
	records := r.receive(consumer, 2)
	if got := slices.Sorted(slices.Values([]string{records[0].Topic, records[1].Topic})); !slices.Equal(got, []string{named, matched}) {
		t.Fatalf("read %v", got)
	}
	_, err := r.admin.CreatePartitions(r.context(), 1, matched)
	r.must(err)
	r.until("the new partition", func() bool {
		return r.newPlain().ProduceSync(r.context(), kafkaNumbered(matched, 1, 1)...).FirstErr() == nil
	})
	if got := r.receive(consumer, 1)[0]; got.Position() != matched+"/1@0" {
		t.Fatalf("read %s", got.Position())
	}
	r.wantCaughtUp(consumer)
}

func TestKafkaKeepsRecordsWhileTheRegistryIsDown(t *testing.T) {
	r := sharedKafkaRig(t)
	registry := srfake.New()
	t.Cleanup(registry.Close)
	registry.SeedSchema(r.name+"-value", 1, 7, sr.Schema{Schema: `"int"`})
	r.cfg.Kafka.Value = config.Converter{Format: "registry", Registry: &config.Registry{URLs: []string{registry.URL()}}}
	r.create(r.name, 1, nil)
	consumer := r.subscribe()
	registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	r.produce(&kgo.Record{Topic: r.name, Value: []byte{0, 0, 0, 0, 7, 2}}, &kgo.Record{Topic: r.name, Value: []byte{0, 0, 0, 0, 8, 2}})
	r.wantLogged("the schema registry is unavailable")
	brief, cancel := context.WithTimeout(r.context(), 100*time.Millisecond)
	defer cancel()
	if records, err := consumer.Receive(brief); !errors.Is(err, context.DeadlineExceeded) || consumer.CaughtUp(r.context()) {
		t.Fatalf("in the outage, got %d records and error %v, or caught up", len(records), err)
	}
	registry.ClearInterceptors()
	if records := r.receive(consumer, 2); records[0].Unreadable != nil || records[1].Unreadable == nil {
		t.Errorf("got %v and %v", records[0].Unreadable, records[1].Unreadable)
	}
}

func TestKafkaPrefetchIsBoundedAfterDecompression(t *testing.T) {
	// Not parallel: it measures the heap.
	r := newKafkaRig(t, servers.SharedKafka(t).Address)
	r.create(r.name, 1, nil)
	noise := make([]byte, 200_000) // teaches the consumer that nothing compresses
	_, _ = rand.Read(noise)
	r.produce(&kgo.Record{Topic: r.name, Value: noise})
	const count = 200
	zeros, squeezing := make([]byte, 1<<20), r.newPlain(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerLinger(0))
	for range count {
		r.must(squeezing.ProduceSync(r.context(), &kgo.Record{Topic: r.name, Value: zeros}).FirstErr())
	}
	liveHeap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := liveHeap()
	consumer := r.subscribe()
	for next := int64(0); next <= count; {
		records, err := consumer.Receive(r.context())
		r.must(err)
		for _, record := range records {
			if record.ID.Entry != next || len(records) > 5 {
				t.Fatalf("got offset %d among %d records, want %d", record.ID.Entry, len(records), next)
			}
			next++
		}
		if grown := liveHeap() - before; grown > 60<<20 {
			t.Fatalf("the heap grew by %d MB", grown>>20)
		}
	}
}
