package pulsar

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/backoff"

	"cqlflow/codec/pulsarschema"
	"cqlflow/functions"
	"cqlflow/runtime/inflight"
	"cqlflow/runtime/pulsar/delivery"
)

const (
	// maxUnanswered is how many of a topic's messages the library holds. Its own queues are no
	// smaller, so sending never blocks.
	maxUnanswered = 1000
	// metadataBytes is room for what a message carries beside its keys and properties.
	metadataBytes = 1 << 10
	// patienceTicks is how many times in one operation timeout the oldest message is looked at.
	patienceTicks = 6
)

// A parcel is a message in an outlet's queue.
type parcel struct {
	message *pulsar.ProducerMessage // nil once it is stored
	schema  *pulsarschema.Info
	call    *inflight.Call
}

type receipt struct {
	parcel *parcel
	err    error
}

// An outlet sends one topic's messages, from one goroutine.
//
// The library reconnects by itself and sends again in order. It has no send timeout here, which
// would fail one message and go on to the next. But it says nothing of an outage, and waits for
// ever on some refusals. So when the oldest message has waited too long, or one fails, the outlet
// makes a new library producer, which either says why it cannot be made or is given every message
// that is not yet stored. Order holds, and a run of messages may repeat.
type outlet struct {
	client   *Client
	window   *inflight.Window
	topic    delivery.Topic
	maxBytes int
	// producerName stays the same, so that the broker admits no producer beside the one before it,
	// whose last messages could otherwise land after newer ones.
	producerName string
	wake         chan struct{}

	mu       sync.Mutex
	arrivals []*parcel

	queue []*parcel // from the oldest that is not stored
}

func newOutlet(c *Client, window *inflight.Window, t delivery.Topic) *outlet {
	name := "cqlflow-" + c.cfg.Name + "-" + strings.ToLower(rand.Text()[:10])
	return &outlet{client: c, window: window, topic: t, producerName: name, wake: make(chan struct{}, 1)}
}

// checkSize refuses what the library would drop while sending the messages behind it.
func (o *outlet) checkSize(m *functions.Outgoing) error {
	base64Growth, headerFraming := len(m.Key)/3, 16*len(m.Headers)
	if size := inflight.Size(m) + len(m.PartitionKey) + base64Growth + headerFraming + metadataBytes; size > o.maxBytes {
		return fmt.Errorf("a message of %d bytes is too large for %s, which takes %d: lower cdc.maxMessageBytes, or raise the broker's maxMessageSize", size, o.topic.Name, o.maxBytes)
	}
	return nil
}

func (o *outlet) enqueue(p *parcel) {
	o.mu.Lock()
	o.arrivals = append(o.arrivals, p)
	o.mu.Unlock()
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

func (o *outlet) takeArrivals() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue = append(o.queue, o.arrivals...)
	clear(o.arrivals)
	o.arrivals = o.arrivals[:0]
}

// run makes its producer with the first message's schema. One made sooner, without a schema, would
// make the broker turn away consumers that declare one.
func (o *outlet) run() {
	life := o.window.Life()
	for life.Err() == nil {
		if o.takeArrivals(); len(o.queue) == 0 {
			select {
			case <-o.wake:
			case <-life.Done():
			}
			continue
		}
		err := o.client.retry(life, "cannot publish to "+o.topic.Name, isUnsendable, func() error {
			oldest := o.queue[0]
			err := o.connectAndSend(life)
			if oldest.message != nil || life.Err() != nil || isUnsendable(err) {
				return err
			}
			o.client.log.Warn("cannot publish to "+o.topic.Name+"; will retry", "error", err)
			return nil // it had worked, so the count of retries starts again
		})
		if err != nil {
			o.window.Fail(explainPublishing(o.topic, err))
		}
	}
}

// connectAndSend returns only with an error.
func (o *outlet) connectAndSend(ctx context.Context) error {
	options := pulsar.ProducerOptions{
		Topic: libraryName(o.topic), Name: o.producerName, Schema: librarySchema(o.queue[0].schema), MessageRouter: byOrderingKey,
		DisableBatching: true, SendTimeout: -1, MaxPendingMessages: 2 * maxUnanswered,
		BackOffPolicyFunc: func() backoff.Policy { return &reconnection{retry: o.client.cfg.Sink.Retry} },
	}
	library, err := await(ctx, func() (pulsar.Producer, error) { return o.client.library.CreateProducer(options) }, pulsar.Producer.Close)
	if err != nil {
		return err
	}
	defer closeProducer(library)
	s := &sender{outlet: o, library: library, receipts: make(chan receipt, maxUnanswered), versions: map[*pulsarschema.Info]string{}}
	return s.run(ctx)
}

// A sender is the life of one library producer.
type sender struct {
	*outlet
	library  pulsar.Producer
	receipts chan receipt
	versions map[*pulsarschema.Info]string
	sent     int // how much of the queue the library has been given
	ticks    int // since the oldest message became the oldest
}

func (s *sender) run(ctx context.Context) error {
	patience := s.client.operationTimeout()
	watch := time.NewTicker(max(patience/patienceTicks, time.Millisecond))
	defer watch.Stop()
	for {
		if err := s.sendMore(ctx); err != nil {
			return err
		}
		select {
		case <-s.wake:
			s.takeArrivals()
		case r := <-s.receipts:
			if r.err != nil {
				return r.err
			}
			s.settle(r.parcel)
		case <-watch.C:
			if s.isStuck() {
				return fmt.Errorf("the broker has not acknowledged a message for over %s", patience)
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// isStuck counts a tick against the oldest message, and warns well before it gives up.
func (s *sender) isStuck() bool {
	if s.sent == 0 || len(s.receipts) > 0 {
		return false
	}
	if s.ticks++; s.ticks == 2 {
		s.client.log.Warn("Pulsar is not acknowledging messages; waiting for it", "topic", s.topic.Name)
	}
	return s.ticks > patienceTicks
}

func (s *sender) sendMore(ctx context.Context) error {
	for ; s.sent < min(len(s.queue), maxUnanswered); s.sent++ {
		p := s.queue[s.sent]
		if p.message == nil { // an earlier producer had its receipt, on another partition
			continue
		}
		if _, known := s.versions[p.schema]; !known {
			if s.sent > 0 {
				return nil // a refusal should not cost the receipts of what went before
			}
			if err := s.register(ctx, p.schema); err != nil {
				return err
			}
		}
		s.library.SendAsync(ctx, withVersion(p.message, s.versions[p.schema]), func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
			s.receipts <- receipt{p, err}
		})
	}
	return nil
}

// withVersion leaves alone a message that an earlier producer may still be reading.
func withVersion(m *pulsar.ProducerMessage, version string) *pulsar.ProducerMessage {
	if _, sentBefore := m.Properties[versionProperty]; sentBefore {
		m = new(*m)
		m.Properties = maps.Clone(m.Properties)
	}
	m.Properties[versionProperty] = version
	return m
}

func (s *sender) register(ctx context.Context, schema *pulsarschema.Info) error {
	ctx, cancel := context.WithTimeout(ctx, s.client.operationTimeout())
	defer cancel()
	version, err := producerLink(s.library).register(ctx, schema)
	if isMissing(err) {
		return errors.New("the topic moved to another broker while its schema was being registered")
	}
	s.versions[schema] = string(version)
	return err
}

func (s *sender) settle(p *parcel) {
	p.message = nil
	p.call.Stored(1)
	for len(s.queue) > 0 && s.queue[0].message == nil {
		s.queue[0] = nil
		s.queue, s.sent, s.ticks = s.queue[1:], max(0, s.sent-1), 0
	}
}

// A reconnection is the library's back-off: quick at first, as a topic that moves is soon back,
// and no slower than the configured one.
type reconnection struct {
	retry functions.Retry
	delay time.Duration
}

func (r *reconnection) Next() time.Duration {
	r.delay = min(max(2*r.delay, 50*time.Millisecond), r.retry.MaxInterval)
	return r.delay
}

func (r *reconnection) IsMaxBackoffReached() bool { return r.delay >= r.retry.MaxInterval }
func (r *reconnection) Reset()                    { r.delay = 0 }

func explainPublishing(t delivery.Topic, err error) error {
	switch {
	case says(err, "IncompatibleSchema"):
		return fmt.Errorf("the schema of the changes is incompatible with that of %s, as when a table or column is made again with other types, "+
			"or may not be added: relax the namespace's schema compatibility strategy, or publish to another topic (%.400s)", t.Name, err.Error())
	case says(err, "AuthorizationError"):
		return fmt.Errorf("not authorized for %s: grant this role produce on it (%w)", t.Name, err)
	}
	return fmt.Errorf("publishing to %s: %w", t.Name, err)
}
