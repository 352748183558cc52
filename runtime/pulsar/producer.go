package pulsar

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/codec/pulsarschema"
	"cqlflow/functions"
	"cqlflow/mapping"
	"cqlflow/runtime/pulsar/delivery"
)

// The most that is on its way to the broker at once.
const (
	roundLetters = 500
	roundBytes   = 4 << 20
)

// chunkBytes stays well under the default message limit of 5 MiB. A bookie may refuse an entry just
// under that, and its broker then retries for ever.
const chunkBytes = 4 << 20

var errProducerClosed = errors.New("the Pulsar producer is closed")

// A letter is one call of Forward.
type letter struct {
	ctx     context.Context
	message *delivery.Message
	headers []mapping.Header
	done    func(error)
}

// A producer sends letters in rounds, from one goroutine. After a failure it makes a new library
// producer and sends again from the first letter not stored, so order holds and a letter may repeat.
type producer struct {
	client *Client
	topic  delivery.Topic
	stop   context.CancelFunc
	wake   chan struct{}
	ended  chan struct{}

	mu     sync.Mutex
	queue  []letter
	closed bool

	library  pulsar.Producer             // nil after a failure
	lost     chan struct{}               // of that one
	versions map[*delivery.Schema][]byte // on this topic; nil where it has not taken the schema as it is
}

// NewProducer returns a producer of dead letters, having made sure that the topic keeps them.
func (c *Client) NewProducer(ctx context.Context, topic string) (functions.Producer, error) {
	t, err := delivery.ParseTopic(topic)
	if err != nil {
		return nil, err
	}
	p := &producer{client: c, topic: t, wake: make(chan struct{}, 1), ended: make(chan struct{})}
	if err := c.retry(ctx, "cannot publish to "+t.Name, isRejected, func() error { return p.connect(ctx) }); err != nil {
		return nil, err
	}
	var life context.Context
	life, p.stop = context.WithCancel(context.Background())
	go p.run(life)
	return p, nil
}

func (p *producer) connect(ctx context.Context) error {
	c := p.client
	err := c.retain(ctx, p.topic, c.deadLetterSubscription())
	if err != nil {
		return err
	}
	options := pulsar.ProducerOptions{
		Topic: libraryName(p.topic), SendTimeout: c.operationTimeout(),
		DisableBatching: true, EnableChunking: true, ChunkMaxMessageSize: chunkBytes,
		MessageRouter: func(*pulsar.ProducerMessage, pulsar.TopicMetadata) int { return 0 }, // to keep their order
	}
	p.lost = make(chan struct{}, 1)
	p.library, err = c.anyProducer(ctx, withoutReconnection(options, p.lost))
	if err != nil {
		p.library = nil
		return fmt.Errorf("publishing to %s: %w", p.topic.Name, err)
	}
	p.versions = map[*delivery.Schema][]byte{}
	return nil
}

// anyProducer makes a producer without a schema, or else with the topic's.
func (c *Client) anyProducer(ctx context.Context, options pulsar.ProducerOptions) (pulsar.Producer, error) {
	return await(ctx, func() (pulsar.Producer, error) {
		made, err := c.library.CreateProducer(options)
		if !says(err, "IncompatibleSchema") {
			return made, err
		}
		// The topic admits only producers with a schema. Each message still names its own.
		info, err := latestSchema(c.library, options.Topic)
		if err != nil {
			return nil, err
		}
		options.Schema = librarySchema(info)
		return c.library.CreateProducer(options)
	}, pulsar.Producer.Close)
}

func closeProducer(library pulsar.Producer) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTime)
	defer cancel()
	within(ctx, library.Close)
}

// librarySchema declares a schema for payloads that are encoded already.
func librarySchema(info *pulsarschema.Info) pulsar.Schema {
	schema := pulsar.NewBytesSchema(info.Properties)
	schema.Type, schema.Schema = pulsar.SchemaType(info.Type), string(info.Data)
	return schema
}

// Forward implements functions.Producer.
func (p *producer) Forward(ctx context.Context, r *functions.Record, headers []mapping.Header, done func(error)) {
	message, ours := r.Original.(*delivery.Message)
	if !ours {
		done(fmt.Errorf("record %s did not come from Pulsar", r.Position()))
		return
	}
	p.mu.Lock()
	closed := p.closed
	if !closed {
		p.queue = append(p.queue, letter{ctx, message, headers, done})
	}
	p.mu.Unlock()
	if closed {
		done(errProducerClosed)
	}
	functions.Signal(p.wake)
}

// Close implements functions.Producer.
func (p *producer) Close() {
	p.stop()
	<-p.ended
}

func (p *producer) run(life context.Context) {
	defer close(p.ended)
	for life.Err() == nil {
		if round := p.nextRound(); len(round) > 0 {
			p.deliver(life, round)
			continue
		}
		select {
		case <-p.wake:
		case <-life.Done():
		}
	}
	p.mu.Lock()
	left := p.queue
	p.queue, p.closed = nil, true
	p.mu.Unlock()
	for _, l := range left {
		l.done(errProducerClosed)
	}
	p.disconnect()
}

func (p *producer) disconnect() {
	if p.library != nil {
		closeProducer(p.library)
		p.library = nil
	}
}

func (p *producer) nextRound() (round []letter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for size := 0; len(p.queue) > 0 && len(round) < roundLetters && size < roundBytes; p.queue = p.queue[1:] {
		round = append(round, p.queue[0])
		size += len(p.queue[0].message.Payload)
		p.queue[0] = letter{}
	}
	return round
}

// deliver calls done for every letter. The first that is not yet stored decides how long to wait.
func (p *producer) deliver(life context.Context, round []letter) {
	for len(round) > 0 {
		first := round[0]
		ctx, cancel := context.WithCancel(life)
		release := context.AfterFunc(first.ctx, cancel)
		stored := 0
		err := first.ctx.Err()
		if err == nil {
			err = p.client.retry(ctx, "cannot publish to "+p.topic.Name, isUnsendable, func() (err error) {
				if stored, err = p.send(ctx, round); err != nil {
					p.disconnect()
				}
				if stored > 0 {
					return nil
				}
				return err
			})
		}
		release()
		cancel()
		switch {
		case err != nil && life.Err() != nil:
			err = errProducerClosed
		case err != nil && first.ctx.Err() != nil:
			err = first.ctx.Err()
		}
		settled := max(stored, 1)
		for _, l := range round[:settled] {
			l.done(err)
		}
		round = round[settled:]
	}
}

func isUnsendable(err error) bool {
	return isRejected(err) || isRefusal(err) || errors.Is(err, pulsar.ErrMetaTooLarge) || errors.Is(err, pulsar.ErrMessageTooLarge)
}

// send returns how many of the letters were stored before one failed.
func (p *producer) send(ctx context.Context, letters []letter) (stored int, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if len(p.lost) > 0 {
		p.disconnect()
	}
	if p.library == nil {
		if err := p.connect(ctx); err != nil {
			return 0, err
		}
	}
	var results []chan error
	for _, l := range letters {
		var version []byte
		if version, err = p.version(ctx, l.message.Schema); err != nil {
			break
		}
		result := make(chan error, 1)
		results = append(results, result)
		p.library.SendAsync(ctx, copyOf(l, version), func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) { result <- err })
	}
	for i, result := range results {
		select {
		case err := <-result:
			if err != nil {
				return i, fmt.Errorf("publishing to %s: %w", p.topic.Name, err)
			}
		case <-p.lost:
			return i, delivery.ErrLost
		case <-ctx.Done():
			return i, ctx.Err()
		}
	}
	return len(results), err
}
