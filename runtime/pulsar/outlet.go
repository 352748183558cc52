package pulsar

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/codec/pulsarschema"
	"cqlflow/functions"
	"cqlflow/runtime/inflight"
	"cqlflow/runtime/pulsar/delivery"
)

const (
	// maxUnanswered is how many of a topic's messages the library holds. Its own queues are no
	// smaller, so sending never blocks.
	maxUnanswered = 1000
	// batchBytes is the size of a full batch.
	batchBytes = 128 << 10
	// metadataBytes is room for what a message carries beside its keys and properties.
	metadataBytes = 1 << 10
	// patienceTicks is how many times in one operation timeout the oldest message is looked at.
	patienceTicks = 6
)

// A parcel is a message in an outlet's queue.
type parcel struct {
	message *pulsar.ProducerMessage // nil once it is stored
	schema  *pulsarschema.Info      // nil for an event
	call    *inflight.Call
}

type receipt struct {
	parcel *parcel
	err    error
}

// An outlet sends one topic's messages, from one goroutine.
//
// The library has no send timeout here, which would fail one message and go on to the next, and it
// waits for ever on some refusals. So when a connection is lost, the oldest message has waited too
// long, or one fails, the outlet makes a new library producer, which either says why it cannot be
// made or is given every message that is not yet stored. Order holds, and a run of messages may repeat.
type outlet struct {
	client   *Client
	window   *inflight.Window
	topic    delivery.Topic
	maxBytes int
	events   bool // its messages go in batches or chunks, and have no schema
	batches  bool // its messages are changes, and go in batches
	// producerName stays the same, so that the broker admits no producer beside the one before it,
	// whose last messages could otherwise land after newer ones.
	producerName string
	wake         chan struct{}

	mu       sync.Mutex
	arrivals []*parcel

	queue []*parcel // from the oldest that is not stored
}

func newOutlet(c *Client, window *inflight.Window, t delivery.Topic, events bool) *outlet {
	name := "cqlflow-" + c.cfg.Name + "-" + strings.ToLower(rand.Text()[:10])
	o := &outlet{client: c, window: window, topic: t, events: events, producerName: name, wake: make(chan struct{}, 1)}
	if o.batches = c.cfg.Pulsar.Batching && !events; o.batches {
		o.producerName += batchesSuffix
	}
	return o
}

// checkSize refuses what the library would drop while sending the messages behind it.
func (o *outlet) checkSize(m *functions.Outgoing) error {
	base64Growth, headerFraming := len(m.Key)/3, 16*len(m.Headers)
	if size := inflight.Size(m) + len(m.PartitionKey) + base64Growth + headerFraming + metadataBytes; size > o.maxBytes && !o.events {
		return fmt.Errorf("a message of %d bytes is too large for %s, which takes %d: lower cdc.maxMessageBytes, or raise the broker's maxMessageSize", size, o.topic.Name, o.maxBytes)
	}
	return nil
}

func (o *outlet) enqueue(p *parcel) {
	o.mu.Lock()
	o.arrivals = append(o.arrivals, p)
	o.mu.Unlock()
	functions.Signal(o.wake)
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
	lost := make(chan struct{}, 1)
	options := o.options(lost)
	options.DisableBatching = !o.events && !o.batches
	options.BatchingMaxMessages = maxUnanswered / 4 // so that several batches are on their way at once
	// The library overfills a batch by its last message's key and properties, and then refuses to send it.
	options.BatchingMaxSize = uint(min(batchBytes, o.maxBytes/2))
	if o.events {
		options.CompressionType = pulsar.LZ4
	} else {
		options.Schema = librarySchema(o.queue[0].schema)
	}
	library, err := o.connect(ctx, options)
	if err != nil {
		return err
	}
	s := &sender{outlet: o, library: library, lost: lost, receipts: make(chan receipt, maxUnanswered), versions: map[*pulsarschema.Info]version{}}
	err = s.run(ctx)
	if s.close(); errors.Is(err, delivery.ErrLost) {
		s.settleLast()
	}
	return err
}

func (o *outlet) options(lost chan<- struct{}) pulsar.ProducerOptions {
	return withoutReconnection(pulsar.ProducerOptions{
		Topic: libraryName(o.topic), Name: o.producerName, MessageRouter: byOrderingKey,
		DisableBatching: true, SendTimeout: -1, MaxPendingMessages: 2 * maxUnanswered,
	}, lost)
}

func (o *outlet) connect(ctx context.Context, options pulsar.ProducerOptions) (pulsar.Producer, error) {
	return await(ctx, func() (pulsar.Producer, error) { return o.client.library.CreateProducer(options) }, pulsar.Producer.Close)
}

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
