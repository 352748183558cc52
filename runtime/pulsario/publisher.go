package pulsario

import (
	"context"
	"fmt"
	"slices"

	"cqlflow/codec/pulsarschema"
	"cqlflow/functions"
	"cqlflow/runtime/inflight"
	"cqlflow/runtime/pulsar/delivery"
	"cqlflow/runtime/pulsario/pipe"
)

// windowBytes is the memory, here and in the JVM together, for messages that the broker has not acknowledged.
const windowBytes = 16 << 20

// A publisher hands a source's messages to Java producers, which keep their order and wait out outages.
type publisher struct {
	host    *host
	window  *inflight.Window
	outlets map[string]*outlet // by full name
	ended   chan struct{}
	events  bool // it feeds mergers, with no schema
}

// An outlet is one topic's Java producer. That is made with the first message's schema, since one
// without a schema would make the broker turn away consumers that declare one.
type outlet struct {
	topic    delivery.Topic
	number   int32                           // 0 until it is open
	accepted map[*functions.AvroSchemas]bool // by the broker
	last     *functions.AvroSchemas          // of the last message
}

func newPublisher(h *host) *publisher {
	p := &publisher{host: h, window: inflight.NewWindow(windowBytes), outlets: map[string]*outlet{}, ended: make(chan struct{})}
	context.AfterFunc(p.window.Life(), func() {
		p.window.Abandon() // the frames are copies
		close(p.ended)
	})
	return p
}

// Topic implements functions.Publisher. A source has no admin client, so only the broker can create a topic, on demand.
func (p *publisher) Topic(ctx context.Context, spec functions.TopicSpec) (functions.Topic, error) {
	t, err := delivery.ParseTopic(spec.Name)
	if err != nil {
		return nil, err
	}
	if known := p.outlets[t.Name]; known != nil {
		return known, nil
	}
	if !spec.Create || spec.Partitions > 1 {
		if err := p.requireTopic(ctx, t, spec); err != nil {
			return nil, err
		}
	}
	// A topic that admits only producers with a schema exists.
	if err := p.probe(ctx, t, nil); err != nil && !threw(err, "IncompatibleSchema") {
		return nil, explainPublishing(t, err)
	}
	p.outlets[t.Name] = &outlet{topic: t, accepted: map[*functions.AvroSchemas]bool{}}
	return p.outlets[t.Name], nil
}

func (p *publisher) requireTopic(ctx context.Context, t delivery.Topic, spec functions.TopicSpec) error {
	var listed []delivery.Topic
	err := p.host.persist(ctx, "cannot tell whether "+t.Name+" exists", func() (err error) {
		listed, err = p.host.topics(ctx, pipe.Topics, t.Namespace)
		return err
	})
	switch {
	case err != nil, slices.ContainsFunc(listed, func(other delivery.Topic) bool { return other.Base == t.Name || other.Name == t.Name }):
		return err
	case !spec.Create:
		return fmt.Errorf("%s does not exist: create it, or set cdc.createTopics to true", t.Name)
	}
	return fmt.Errorf("%s does not exist, and under Pulsar IO a source cannot choose a new topic's partitions: "+
		"run pulsar-admin topics create-partitioned-topic --partitions %d %[1]s, or remove cdc.partitions", t.Name, spec.Partitions)
}

// probe opens and closes a producer. That creates the topic and registers the schema, or shows why not.
func (p *publisher) probe(ctx context.Context, t delivery.Topic, schema *pulsarschema.Info) error {
	number, err := p.open(ctx, pipe.OpenProducer, t, pipe.Body{}.Schema(schema))
	if err == nil {
		_ = p.host.Call(ctx, pipe.CloseProducer, pipe.Body{}.Int32(number), nil) // it has gone either way
	}
	return err
}

func (p *publisher) open(ctx context.Context, kind pipe.Kind, t delivery.Topic, rest pipe.Body) (int32, error) {
	number := p.host.numbers.Add(1)
	return number, p.host.persist(ctx, "cannot open a producer for "+t.Name, func() error {
		return p.host.Call(ctx, kind, append(pipe.Body{}.Int32(number).Text(t.Name), rest...), nil)
	})
}

// offer has the broker accept a schema before any message needs it. Left to itself, the Java client
// would fail the message whose schema is refused, and send those behind it.
func (p *publisher) offer(ctx context.Context, o *outlet, avro *functions.AvroSchemas) error {
	if o.number != 0 {
		return p.probe(ctx, o.topic, delivery.OutgoingSchema(avro))
	}
	schema := delivery.OutgoingSchema(avro)
	if p.events {
		schema = nil
	}
	number, err := p.open(ctx, pipe.OpenOutlet, o.topic, pipe.Body{}.Schema(schema).Flag(p.batches()))
	if err == nil {
		o.number, o.last = number, avro
	}
	return err
}

func (p *publisher) batches() bool { return p.host.batches && !p.events }

// Publish implements functions.Publisher.
func (p *publisher) Publish(ctx context.Context, messages []functions.Outgoing, done func(error)) error {
	// Once the call is admitted, a failure may give the bytes back to the caller at any moment.
	outlets, bodies := make([]*outlet, len(messages)), make([]pipe.Body, len(messages))
	schemas := make([]*functions.AvroSchemas, len(messages))
	for i := range messages {
		m := &messages[i]
		o := m.Topic.(*outlet)
		if !o.accepted[m.Avro] {
			if err := p.offer(ctx, o, m.Avro); err != nil {
				return p.window.Refuse(ctx, explainPublishing(o.topic, err))
			}
			o.accepted[m.Avro] = true
		}
		if p.events {
			m = &functions.Outgoing{PartitionKey: m.PartitionKey, Value: m.Value}
		}
		outlets[i], schemas[i], bodies[i] = o, m.Avro, p.messageBody(m)
	}
	call, err := p.window.Admit(ctx, messages, done)
	if err != nil {
		return err
	}
	for i, o := range outlets {
		p.send(o, schemas[i], bodies[i], call)
	}
	return nil
}

func (p *publisher) send(o *outlet, avro *functions.AvroSchemas, message pipe.Body, call *inflight.Call) {
	var changed *pulsarschema.Info
	if avro != o.last {
		changed, o.last = delivery.OutgoingSchema(avro), avro
	}
	p.host.Start(pipe.Publish, append(pipe.Body{}.Int32(o.number).Schema(changed), message...), func(_ *pipe.Reader, err error) {
		if err != nil {
			p.window.Fail(explainPublishing(o.topic, err))
		} else {
			call.Stored(1)
		}
	})
}

// Close implements functions.Publisher. The shim closes its producers when the child has gone.
func (p *publisher) Close(ctx context.Context) {
	p.window.Drain(ctx)
	<-p.ended
}

// messageBody is a Publish from its hash on. JSON has a text key, and Avro a binary one.
func (p *publisher) messageBody(m *functions.Outgoing) pipe.Body {
	properties := make(map[string]string, len(m.Headers))
	for _, h := range m.Headers {
		if h.Value != nil {
			properties[h.Name] = string(h.Value)
		}
	}
	key := m.Key
	if len(key) == 0 {
		key = nil
	}
	orderingKey := string(m.PartitionKey)
	if p.batches() {
		orderingKey = delivery.BatchOrderingKey // a batch takes that of its first message
	}
	return make(pipe.Body, 0, inflight.Size(m)+len(orderingKey)+8*len(m.Headers)+32).Int32(delivery.RoutingHash(m.PartitionKey)).
		Flag(m.Avro != nil && key != nil).Bytes(key).Text(orderingKey).Int64(0).Map(properties).Bytes(m.Value)
}

func explainPublishing(t delivery.Topic, err error) error {
	switch {
	case threw(err, "IncompatibleSchema"):
		return fmt.Errorf("the schema of the changes is incompatible with that of %s, or may not be added: relax the namespace's "+
			"schema compatibility strategy, or publish to another topic (%.400s)", t.Name, err.Error())
	case threw(err, "Authorization"):
		return fmt.Errorf("not authorized for %s: grant the instance's role produce on it (%w)", t.Name, err)
	case threw(err, "NotFound", "TopicDoesNotExist"):
		return fmt.Errorf("%s does not exist, and the broker does not create it on demand: create it (%w)", t.Name, err)
	case threw(err, "InvalidMessage"):
		return fmt.Errorf("a message is too large for %s: lower cdc.maxMessageBytes, or raise the broker's maxMessageSize (%w)", t.Name, err)
	}
	return fmt.Errorf("publishing to %s: %w", t.Name, err)
}
