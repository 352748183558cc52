package pulsario

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"sync"

	"golang.org/x/sync/semaphore"

	"cqlflow/codec/pulsarschema"
	"cqlflow/functions"
	"cqlflow/mapping"
	"cqlflow/runtime/pulsar/delivery"
	"cqlflow/runtime/pulsario/pipe"
)

// What the JVM holds of letters on their way is bounded by sendBytes, and each counts for at least letterBytes.
const (
	sendBytes   = 4 << 20
	letterBytes = 8 << 10
)

var errProducerClosed = errors.New("the Pulsar IO producer is closed")

// A letter is one call of Forward.
type letter struct {
	ctx     context.Context
	message *delivery.Message
	headers []mapping.Header
	done    func(error)
}

// A producer hands letters to a Java producer in order, from one goroutine. That one waits out outages.
type producer struct {
	host   *host
	number int32
	topic  delivery.Topic // the first partition, to keep the letters in order
	// enforced is set where the topic admits only producers with a schema, so that ours has one.
	enforced bool
	taken    map[*delivery.Schema]bool // whether the topic has each schema exactly as it is
	room     *semaphore.Weighted

	life  context.Context
	stop  context.CancelCauseFunc
	wake  chan struct{}
	ended chan struct{}

	mu    sync.Mutex
	queue []letter
}

// NewProducer implements pipeline.Broker. It makes sure that the topic keeps its messages.
func (b *broker) NewProducer(ctx context.Context, topic string) (functions.Producer, error) {
	t, err := delivery.ParseTopic(topic)
	if err != nil {
		return nil, fmt.Errorf("deadLetterTopic: %w", err)
	}
	p := &producer{
		host: b.host, number: b.numbers.Add(1), taken: map[*delivery.Schema]bool{}, room: semaphore.NewWeighted(sendBytes),
		wake: make(chan struct{}, 1), ended: make(chan struct{}),
	}
	err = b.persist(ctx, "cannot publish to "+t.Name, func() error { return p.connect(ctx, t, b.settings.Pulsar.Subscription+"-dlq") })
	if err != nil {
		return nil, err
	}
	p.life, p.stop = context.WithCancelCause(context.Background())
	go p.run()
	return p, nil
}

func (p *producer) connect(ctx context.Context, t delivery.Topic, subscription string) error {
	partitions, err := p.host.retain(ctx, t, subscription)
	if err != nil {
		return err
	}
	if len(partitions) > 0 {
		p.topic = partitions[0]
	}
	err = p.open(ctx, p.number, nil)
	if p.enforced = threw(err, "IncompatibleSchema"); !p.enforced {
		return err
	}
	latest, err := p.host.schemaOf(p.topic)(ctx, nil)
	if err != nil {
		return err
	}
	return p.open(ctx, p.number, latest)
}

func (p *producer) open(ctx context.Context, number int32, schema *pulsarschema.Info) error {
	return p.host.Call(ctx, pipe.OpenProducer, pipe.Body{}.Int32(number).Text(p.topic.Name).Schema(schema), nil)
}

// Forward implements functions.Producer.
func (p *producer) Forward(ctx context.Context, r *functions.Record, headers []mapping.Header, done func(error)) {
	message, ours := r.Original.(*delivery.Message)
	if !ours {
		done(fmt.Errorf("record %s did not come from Pulsar", r.Position()))
		return
	}
	p.mu.Lock()
	closed := context.Cause(p.life)
	if closed == nil {
		p.queue = append(p.queue, letter{ctx, message, headers, done})
	}
	p.mu.Unlock()
	if closed != nil {
		done(closed)
	}
	functions.Signal(p.wake)
}

// Close implements functions.Producer.
func (p *producer) Close() {
	p.stop(errProducerClosed)
	<-p.ended
	p.host.Tell(pipe.CloseProducer, pipe.Body{}.Int32(p.number))
}

func (p *producer) run() {
	defer close(p.ended)
	for open := true; open; {
		select {
		case <-p.wake:
		case <-p.life.Done():
			open = false
		}
		p.mu.Lock()
		letters := p.queue
		p.queue = nil
		p.mu.Unlock()
		for _, l := range letters {
			p.send(l)
		}
	}
}

// send calls the letter's done when the broker has answered, its context ends or the producer closes.
func (p *producer) send(l letter) {
	ctx, settle := context.WithCancelCause(l.ctx)
	release := context.AfterFunc(p.life, func() { settle(errProducerClosed) })
	stored := errors.New("stored")
	context.AfterFunc(ctx, func() {
		release()
		if err := context.Cause(ctx); errors.Is(err, stored) {
			l.done(nil)
		} else {
			l.done(err)
		}
	})
	cost := int64(min(max(len(l.message.Payload), letterBytes), sendBytes))
	taken, err := p.takes(ctx, l.message.Schema)
	if err == nil {
		err = p.room.Acquire(ctx, cost)
	}
	if err != nil {
		settle(err)
		return
	}
	p.host.Start(pipe.Send, p.copyOf(l, taken), func(_ *pipe.Reader, err error) {
		p.room.Release(cost)
		if err != nil {
			settle(fmt.Errorf("publishing to %s: %w", p.topic.Name, err))
		}
		settle(stored)
	})
}

// takes reports whether letters can name a schema by its version on the topic.
func (p *producer) takes(ctx context.Context, schema *delivery.Schema) (taken bool, err error) {
	if taken, known := p.taken[schema]; known || schema == nil || schema.Info == nil {
		return taken, nil
	}
	err = p.host.persist(ctx, "cannot register a schema on "+p.topic.Name, func() (err error) {
		taken, err = p.register(ctx, schema.Info)
		return err
	})
	if err != nil && !isRejected(err) {
		return false, err
	}
	p.taken[schema] = taken
	return taken, nil
}

// register offers a schema, and then looks for it: a broker settles for a version that it has
// already if only the properties differ, and the Java client does not tell which version it was given.
func (p *producer) register(ctx context.Context, want *pulsarschema.Info) (bool, error) {
	trial := p.host.numbers.Add(1)
	err := p.open(ctx, trial, want)
	p.host.Tell(pipe.CloseProducer, pipe.Body{}.Int32(trial))
	for version := int64(0); err == nil; version++ {
		var got *pulsarschema.Info
		if got, err = p.host.schemaOf(p.topic)(ctx, pipe.Body{}.Int64(version)); got == nil {
			break
		}
		if got.Type == want.Type && bytes.Equal(got.Data, want.Data) {
			return maps.Equal(got.Properties, want.Properties), nil
		}
	}
	return false, err
}

// copyOf returns the body of a Send.
func (p *producer) copyOf(l letter, schemaTaken bool) pipe.Body {
	m := l.message
	properties := make(map[string]string, len(m.Properties)+len(l.headers)+1)
	for _, headers := range [][]mapping.Header{m.Properties, l.headers} {
		for _, h := range headers {
			properties[h.Name] = string(h.Value)
		}
	}
	delete(properties, delivery.SchemaProperty)
	var schema *pulsarschema.Info
	switch {
	case schemaTaken:
		schema = m.Schema.Info
	case m.Schema != nil:
		properties[delivery.SchemaProperty] = m.Schema.Property()
	case p.enforced: // the letter will bear the producer's schema, which is not its own
		properties[delivery.SchemaProperty] = (&delivery.Schema{Info: &pulsarschema.Info{}}).Property()
	}
	key, binary := m.Key, false
	if decoded, err := base64.StdEncoding.AppendDecode([]byte{}, key); m.BinaryKey() && err == nil {
		key, binary = decoded, true
	}
	return pipe.Body{}.Int32(p.number).Schema(schema).Flag(binary).Bytes(key).Text(m.OrderingKey).Int64(m.EventTime).
		Map(properties).Bytes(m.Payload)
}
