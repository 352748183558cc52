package pulsar

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/codec/pulsarschema"
	"cqlflow/runtime/pulsar/delivery"
)

// A sender is the life of one library producer.
type sender struct {
	*outlet
	library  pulsar.Producer
	lost     chan struct{}
	receipts chan receipt
	versions map[*pulsarschema.Info]version
	sent     int         // how much of the queue the library has been given
	ticks    int         // since the oldest message became the oldest
	failed   atomic.Bool // a receipt with an error is on its way, and nothing may overtake that message

	// The library cannot both batch and chunk, so a large event goes through a second producer.
	chunker  pulsar.Producer // nil until one comes
	chunking bool            // the unanswered messages are that one's
}

// A version is a schema that the topic has taken.
type version struct {
	number string
	schema pulsar.Schema
}

func (s *sender) close() {
	closeProducer(s.library)
	if s.chunker != nil {
		closeProducer(s.chunker)
	}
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
		case <-s.lost:
			return delivery.ErrLost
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
	for ; s.sent < min(len(s.queue), maxUnanswered) && !s.failed.Load(); s.sent++ {
		p := s.queue[s.sent]
		if p.message == nil { // an earlier producer had its receipt, on another partition
			continue
		}
		ready := s.readyChange
		if s.events {
			ready = s.readyEvent
		}
		library, message, err := ready(ctx, p)
		if err != nil || library == nil {
			return err
		}
		library.SendAsync(ctx, message, func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
			if err != nil {
				s.failed.Store(true)
			}
			s.receipts <- receipt{p, err}
		})
	}
	return nil
}

// readyChange returns what to send, and through what. That is nil while earlier receipts must be awaited.
func (s *sender) readyChange(ctx context.Context, p *parcel) (pulsar.Producer, *pulsar.ProducerMessage, error) {
	if _, known := s.versions[p.schema]; !known {
		if s.sent > 0 {
			return nil, nil, nil // a refusal should not cost the receipts of what went before
		}
		if err := s.register(ctx, p.schema); err != nil {
			return nil, nil, err
		}
	}
	return s.library, s.withVersion(p.message, s.versions[p.schema]), nil
}

// readyEvent does the same for an event.
func (s *sender) readyEvent(ctx context.Context, p *parcel) (_ pulsar.Producer, _ *pulsar.ProducerMessage, err error) {
	large := len(p.message.Payload) > min(chunkBytes, s.maxBytes/2)
	if large != s.chunking && s.sent > 0 {
		return nil, nil, nil // two producers keep no order between them
	}
	if s.chunking = large; !large {
		return s.library, p.message, nil
	}
	if s.chunker == nil {
		options := s.options(s.lost)
		options.Name += "-chunks"
		options.EnableChunking, options.ChunkMaxMessageSize = true, chunkBytes
		if s.chunker, err = s.connect(ctx, options); err != nil {
			s.chunker = nil
		}
	}
	return s.chunker, p.message, err
}

// withVersion leaves alone a message that an earlier producer may still be reading.
func (s *sender) withVersion(m *pulsar.ProducerMessage, v version) *pulsar.ProducerMessage {
	if s.batches { // the library versions a batch itself, and starts another when the schema changes
		if m.Schema == nil {
			m.Schema = v.schema
		}
		return m
	}
	if _, sentBefore := m.Properties[versionProperty]; sentBefore {
		m = new(*m)
		m.Properties = maps.Clone(m.Properties)
	}
	m.Properties[versionProperty] = v.number
	return m
}

func (s *sender) register(ctx context.Context, schema *pulsarschema.Info) error {
	ctx, cancel := context.WithTimeout(ctx, s.client.operationTimeout())
	defer cancel()
	number, err := producerLink(s.library).register(ctx, schema)
	if isMissing(err) {
		return errors.New("the topic moved to another broker while its schema was being registered")
	}
	s.versions[schema] = version{string(number), librarySchema(schema)}
	return err
}

// settleLast takes the receipts that came until the producer was closed, so that the loss of one partition's
// broker repeats nothing on the others.
func (s *sender) settleLast() {
	for len(s.receipts) > 0 {
		if r := <-s.receipts; r.err == nil {
			s.settle(r.parcel)
		} else if !errors.Is(r.err, pulsar.ErrProducerClosed) { // after which a partition stores nothing more
			return
		}
	}
}

func (s *sender) settle(p *parcel) {
	p.message = nil
	p.call.Stored(1)
	for len(s.queue) > 0 && s.queue[0].message == nil {
		s.queue[0] = nil
		s.queue, s.sent, s.ticks = s.queue[1:], max(0, s.sent-1), 0
	}
}
