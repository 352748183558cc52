package pulsar

import (
	"bytes"
	"context"
	"encoding/base64"
	"sync"

	"github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/codec/pulsarschema"
	"cqlflow/functions"
	"cqlflow/runtime/inflight"
	"cqlflow/runtime/pulsar/delivery"
)

// windowBytes is the memory for messages that the broker has not acknowledged.
const windowBytes = 8 << 20

// A publisher sends a source's messages, through one outlet for each topic. It batches events, and changes if asked to.
type publisher struct {
	client  *Client
	admin   *admin
	window  *inflight.Window
	outlets map[string]*outlet // by full name
	schemas map[*functions.AvroSchemas]*pulsarschema.Info
	running sync.WaitGroup
	ended   chan struct{}
	events  bool // it feeds mergers
}

// NewPublisher returns a source's publisher.
func (c *Client) NewPublisher(context.Context) (functions.Publisher, error) {
	return c.newPublisher(false), nil
}

// NewEventsPublisher implements functions.ExchangeHost.
func (c *Client) NewEventsPublisher(context.Context) (functions.Publisher, error) {
	return c.newPublisher(true), nil
}

func (c *Client) newPublisher(events bool) *publisher {
	p := &publisher{
		client: c, events: events, admin: c.newAdmin(), window: inflight.NewWindow(windowBytes), ended: make(chan struct{}),
		outlets: map[string]*outlet{},
		schemas: map[*functions.AvroSchemas]*pulsarschema.Info{nil: delivery.OutgoingSchema(nil)},
	}
	go func() {
		defer close(p.ended)
		<-p.window.Life().Done()
		p.window.Abandon() // the outlets have their own copies of the bytes
	}()
	return p
}

// Topic implements functions.Publisher. A topic that exists is left as it is.
func (p *publisher) Topic(ctx context.Context, spec functions.TopicSpec) (functions.Topic, error) {
	t, err := delivery.ParseTopic(spec.Name)
	if err != nil {
		return nil, err
	}
	if known := p.outlets[t.Name]; known != nil {
		return known, nil
	}
	o := newOutlet(p.client, p.window, t, p.events)
	if o.maxBytes, err = p.ensure(ctx, t, spec); err != nil {
		return nil, err
	}
	p.outlets[t.Name] = o
	p.running.Go(o.run)
	if !p.events {
		p.running.Go(func() { p.warnIfUnkept(p.window.Life(), t) })
	}
	return o, nil
}

// ensure is prepare, through an outage.
func (p *publisher) ensure(ctx context.Context, t delivery.Topic, spec functions.TopicSpec) (maxBytes int, err error) {
	err = p.client.retry(ctx, "cannot prepare "+t.Name, isUnsendable, func() (err error) {
		maxBytes, err = p.prepare(ctx, t, spec)
		return err
	})
	return maxBytes, err
}

// Publish implements functions.Publisher.
func (p *publisher) Publish(ctx context.Context, messages []functions.Outgoing, done func(error)) error {
	for i := range messages {
		if err := messages[i].Topic.(*outlet).checkSize(&messages[i]); err != nil {
			return p.window.Refuse(ctx, err)
		}
	}
	call, err := p.window.Admit(ctx, messages, done)
	if err != nil {
		return err
	}
	for i := range messages {
		m := &messages[i]
		if p.events {
			event := &pulsar.ProducerMessage{OrderingKey: string(m.PartitionKey), Payload: bytes.Clone(m.Value)}
			m.Topic.(*outlet).enqueue(&parcel{message: event, call: call})
			continue
		}
		if p.schemas[m.Avro] == nil {
			p.schemas[m.Avro] = delivery.OutgoingSchema(m.Avro)
		}
		m.Topic.(*outlet).enqueue(&parcel{message: messageOf(m), schema: p.schemas[m.Avro], call: call})
	}
	return nil
}

// Close implements functions.Publisher.
func (p *publisher) Close(ctx context.Context) {
	p.window.Drain(ctx)
	<-p.ended
	p.running.Wait()
	p.admin.http.CloseIdleConnections()
}

// messageOf gives JSON a text key, and Avro a binary one, as Java does under KeyValue SEPARATED.
func messageOf(m *functions.Outgoing) *pulsar.ProducerMessage {
	out := &pulsar.ProducerMessage{
		OrderingKey: string(m.PartitionKey), Payload: bytes.Clone(m.Value), Properties: make(map[string]string, len(m.Headers)+2),
	}
	for _, h := range m.Headers {
		if h.Value != nil {
			out.Properties[h.Name] = string(h.Value)
		}
	}
	if m.Avro == nil {
		out.Key = string(m.Key)
	} else {
		out.Key, out.Properties[flagsProperty] = base64.StdEncoding.EncodeToString(m.Key), flagBase64Key
	}
	return out
}

func byOrderingKey(m *pulsar.ProducerMessage, topic pulsar.TopicMetadata) int {
	return int(delivery.RoutingHash([]byte(m.OrderingKey))) % int(topic.NumPartitions())
}
