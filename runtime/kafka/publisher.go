package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/functions"
	"cqlflow/runtime/inflight"
	"cqlflow/runtime/kafka/registry"
)

// leastBatchOverhead is what a batch of one record takes beside its key, value and headers.
const leastBatchOverhead = 68

// A publisher sends a source's messages. franz-go's defaults make it idempotent, have it wait for
// all replicas, and retry in order without limit.
type publisher struct {
	client   *Client
	admin    *kadm.Client
	registry *registry.Registry // nil if there is none
	window   *inflight.Window
	topics   sync.Map // of *outlet by name, which the library's goroutines read too
	send     func([]record, *inflight.Call)
	ended    chan struct{}
	// spareRooms has the rooms of calls that are stored, whose records the library has let go of.
	spareRooms sync.Pool
	// fillsTopics lets a message be as large as its topic is known to take, whatever max.request.size is.
	fillsTopics bool
}

// NewPublisher returns a source's publisher. With transactions on, its first message fences any
// earlier publisher that has the same transactional id.
func (c *Client) NewPublisher(context.Context) (functions.Publisher, error) {
	return c.newPublisher((*publisher).chooseSender)
}

// newPublisher takes a function like chooseSender.
func (c *Client) newPublisher(sender func(*publisher) (run func(), err error)) (functions.Publisher, error) {
	settings := c.cfg.Kafka
	p := &publisher{client: c, window: inflight.NewWindow(settings.BufferBytes), ended: make(chan struct{})}
	admin, err := c.open(settings.Admin)
	if err != nil {
		return nil, err
	}
	p.admin = kadm.NewClient(admin)
	if settings.Value.Registry != nil {
		p.registry, err = registry.New(settings.Value.Registry, c.cfg.Sink.Retry, c.log)
	}
	var run func()
	if err == nil {
		run, err = sender(p)
	}
	if err != nil {
		admin.Close()
		return nil, err
	}
	go func() {
		defer close(p.ended)
		run()
		p.window.Abandon()
	}()
	return p, nil
}

// chooseSender sets p.send. Its run returns once the window has failed and the library has let go
// of every record.
func (p *publisher) chooseSender() (run func(), err error) {
	if p.client.cfg.Kafka.Transactional {
		t := &transactor{publisher: p, wake: make(chan struct{}, 1)}
		p.send = t.enqueue
		return t.run, nil
	}
	library, err := p.open()
	life := p.window.Life()
	p.send = func(records []record, call *inflight.Call) {
		promise := func(r *kgo.Record, err error) {
			if err != nil {
				p.window.Fail(p.explain(r.Topic, err))
				return
			}
			call.Stored(1)
		}
		for i := range records {
			library.Produce(life, &records[i].Record, promise)
		}
	}
	return func() {
		<-life.Done()
		library.Close()
	}, err
}

func (p *publisher) open(options ...kgo.Opt) (*kgo.Client, error) {
	settings := p.client.cfg.Kafka
	return p.client.open(settings.Producer, append(options,
		kgo.RecordPartitioner(kgo.BasicConsistentPartitioner(byPartitionKey)),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 { return int32(p.maxBytes(topic)) }),
		compression(settings.Compression),
		kgo.ProducerLinger(min(settings.Linger, time.Minute)),
		kgo.MaxBufferedRecords(math.MaxInt32), // the window is the bound
		kgo.UnknownTopicRetries(30),           // a new topic takes a moment to reach every broker
		kgo.ProducerOnDataLossDetected(func(topic string, partition int32) {
			p.client.log.Error("Kafka lost messages that it had acknowledged; check the topic's min.insync.replicas and unclean.leader.election.enable", "topic", topic, "partition", partition)
		}),
	)...)
}

// A record has its route as its Context, which is how its partition key reaches the partitioner.
type record struct {
	kgo.Record
	route route
}

type route struct {
	context.Context
	partitionKey []byte
}

// byPartitionKey picks the partition that Java's client would if the partition key were the key.
func byPartitionKey(topic string) func(*kgo.Record, int) int {
	murmur2, standIn := kgo.StickyKeyPartitioner(nil).ForTopic(topic), new(kgo.Record)
	return func(r *kgo.Record, partitions int) int {
		if standIn.Key = r.Context.(*route).partitionKey; standIn.Key == nil {
			return 0
		}
		return murmur2.Partition(standIn, partitions)
	}
}

// Publish implements functions.Publisher.
func (p *publisher) Publish(ctx context.Context, messages []functions.Outgoing, done func(error)) error {
	room := p.roomFor(messages)
	for i := range messages {
		if err := p.fill(ctx, &room.records[i], &messages[i]); err != nil {
			return p.window.Refuse(ctx, err)
		}
	}
	records := room.records
	call, err := p.window.Admit(ctx, messages, func(err error) {
		if done(err); err == nil {
			p.spareRooms.Put(room)
		}
	})
	if err == nil && len(records) > 0 {
		p.send(records, call)
	}
	return err
}

// A room holds the records of one call. Using it again leaves a source next to no garbage to collect.
type room struct {
	records []record
	headers []kgo.RecordHeader
}

// roomFor returns a record for each message, with its headers and the time.
func (p *publisher) roomFor(messages []functions.Outgoing) *room {
	r, _ := p.spareRooms.Get().(*room)
	if r == nil || cap(r.records) > 4*len(messages) { // the window does not count spare room
		r = new(room)
	}
	r.records, r.headers = slices.Grow(r.records[:0], len(messages))[:len(messages)], r.headers[:0]
	now := time.Now()
	for i := range messages {
		first := len(r.headers)
		for _, h := range messages[i].Headers {
			r.headers = append(r.headers, kgo.RecordHeader{Key: h.Name, Value: h.Value})
		}
		r.records[i].Record = kgo.Record{Timestamp: now, Headers: slices.Clip(r.headers[first:])}
	}
	return r
}

func (p *publisher) fill(ctx context.Context, r *record, m *functions.Outgoing) error {
	to := m.Topic.(*outlet)
	if r.route.Context == nil { // set once, as the library may watch that of a topic's first record after storing it
		r.route.Context = p.window.Life()
	}
	r.route.partitionKey = m.PartitionKey
	r.Topic, r.Key, r.Value, r.Context = to.name, m.Key, m.Value, &r.route
	if inflight.Size(m)+leastBatchOverhead > to.maxBytes {
		return p.explain(to.name, kerr.MessageTooLarge)
	}
	if m.Avro == nil {
		return nil
	}
	ids, err := p.schemaIDs(ctx, to, m.Avro)
	if err != nil {
		return err
	}
	if r.Key = registry.Frame(ids.key, m.Key); m.Value != nil {
		r.Value = registry.Frame(ids.value, m.Value)
	}
	return nil
}

func (p *publisher) schemaIDs(ctx context.Context, to *outlet, schemas *functions.AvroSchemas) (ids schemaIDs, err error) {
	if ids, known := to.schemas[schemas]; known {
		return ids, nil
	}
	if p.registry == nil {
		return ids, errors.New("publishing Avro to Kafka needs schema.registry.url")
	}
	if ids.key, err = p.registry.RegisterAvro(ctx, to.name+"-key", schemas.Key); err != nil {
		return ids, err
	}
	if ids.value, err = p.registry.RegisterAvro(ctx, to.name+"-value", schemas.Value); err != nil {
		return ids, err
	}
	to.schemas[schemas] = ids
	return ids, nil
}

// explain words a record's failure. Those that sending it again would not mend become permanent.
func (p *publisher) explain(topic string, err error) error {
	switch {
	case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
		return permanentf("a message is too large for Kafka topic %q, which takes %d bytes: lower cdc.maxMessageBytes, "+
			"or raise the topic's max.message.bytes and kafka.max.request.size (%w)", topic, p.maxBytes(topic), err)
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID):
		return permanentf("Kafka topic %q has been deleted (%w)", topic, err)
	case errors.Is(err, kerr.InvalidRecord), errors.Is(err, kerr.InvalidTimestamp), errors.Is(err, kerr.PolicyViolation),
		errors.Is(err, kerr.UnsupportedCompressionType), errors.Is(err, kerr.ClusterAuthorizationFailed):
		return permanentError{fmt.Errorf("topic %q: Kafka refused a message: %w", topic, err)}
	}
	return topicError(topic, "Write", err)
}

// Close implements functions.Publisher.
func (p *publisher) Close(ctx context.Context) {
	p.window.Drain(ctx)
	<-p.ended
	p.admin.Close()
}
