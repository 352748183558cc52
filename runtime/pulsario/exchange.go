package pulsario

import (
	"context"
	"time"

	"cqlflow/functions"
	"cqlflow/runtime/config"
	"cqlflow/runtime/pulsar/delivery"
	"cqlflow/runtime/pulsario/pipe"
)

// A sourceHost is the broker of a hosted source. It has no admin client, so it sets no retention
// policy, and its mergers always keep a delivery.Trail.
type sourceHost struct{ *host }

// NewPublisher returns a publisher of changes.
func (h sourceHost) NewPublisher(context.Context) (functions.Publisher, error) {
	return newPublisher(h.host), nil
}

// NewEventsPublisher implements functions.ExchangeHost.
func (h sourceHost) NewEventsPublisher(context.Context) (functions.Publisher, error) {
	p := newPublisher(h.host)
	p.events = true
	return p, nil
}

// PrepareExchange implements functions.ExchangeHost.
func (h sourceHost) PrepareExchange(ctx context.Context, spec functions.ExchangeSpec) ([]string, error) {
	p := newPublisher(h.host)
	defer p.Close(ctx)
	made, err := p.Topic(ctx, spec.Topic)
	if err != nil || spec.Group == "" {
		return nil, err
	}
	return nil, h.ensureSubscription(ctx, made.(*outlet).topic, spec.Group)
}

func (h *host) ensureSubscription(ctx context.Context, t delivery.Topic, name string) error {
	return h.persist(ctx, "cannot subscribe to "+t.Name+" as "+name, func() error {
		_, err := h.retain(ctx, t, name)
		return err
	})
}

// retain gives a topic a subscription, without which the broker would drop its messages. It returns its partitions.
func (h *host) retain(ctx context.Context, t delivery.Topic, subscription string) ([]delivery.Topic, error) {
	partitions, err := h.topics(ctx, pipe.Partitions, t.Name)
	if err != nil {
		return nil, err
	}
	for _, partition := range partitions {
		// A subscription that someone is reading exists.
		if err := h.Call(ctx, pipe.Retain, pipe.Body{}.Text(partition.Name).Text(subscription), nil); err != nil && !threw(err, "ConsumerBusy") {
			return nil, err
		}
	}
	return partitions, nil
}

// JoinExchange implements functions.ExchangeHost.
func (h sourceHost) JoinExchange(ctx context.Context, spec functions.ExchangeSpec) (functions.Exchange, error) {
	t, err := delivery.ParseTopic(spec.Topic.Name)
	if err != nil {
		return nil, err
	}
	trail := delivery.TrailName(spec.Group)
	if err := h.ensureSubscription(ctx, t, trail); err != nil {
		return nil, err
	}
	c, err := newConsumer(h.host, &sinkSettings{merger: true, Config: &config.Config{
		Inputs: []string{t.Name}, Pulsar: &config.Pulsar{Subscription: spec.Group, SubscriptionType: "Failover"},
	}})
	if err != nil {
		return nil, err
	}
	if err := c.start(ctx); err != nil {
		c.closing = ctx
		c.stop()
		return nil, err
	}
	x := &exchange{Exchange: delivery.Exchange{Consumer: c, Output: newPublisher(h.host)}, host: h.host, topic: t}
	x.Trail = delivery.NewTrail(t, spec, h.log, func(ctx context.Context, index int32, to time.Time) error {
		partition, err := h.partition(ctx, t, index)
		if err != nil {
			return err
		}
		return h.Call(ctx, pipe.Seek, pipe.Body{}.Text(partition.Name).Text(trail).Int64(to.UnixMilli()), nil)
	})
	return x, nil
}

type exchange struct {
	delivery.Exchange
	host  *host
	topic delivery.Topic
}

// Earlier implements functions.Exchange.
func (x *exchange) Earlier(ctx context.Context, first *functions.Record, since time.Time, visit func([]byte, time.Time)) error {
	filter := delivery.EarlierFilter{First: first, Since: since, Visit: visit}
	return x.host.glance(ctx, x.topic, first.Partition, filter.Start().UnixMilli(), filter.Offer)
}

// Follow implements functions.ExchangeHost.
func (h sourceHost) Follow(ctx context.Context, topic string, visit func([]byte)) error {
	t, err := delivery.ParseTopic(topic)
	if err != nil {
		return err
	}
	return h.glance(ctx, t, 0, -1, func(_ functions.MessageID, _ int64, value []byte) bool {
		visit(value)
		return true
	})
}

// glance reads a partition until visit reports false. Since is as in pipe.OpenReader.
func (h *host) glance(ctx context.Context, t delivery.Topic, index int32, since int64, visit func(id functions.MessageID, publishTime int64, value []byte) bool) error {
	partition, err := h.partition(ctx, t, index)
	if err != nil {
		return err
	}
	return h.persist(ctx, "cannot read "+partition.Name, func() error {
		number := h.numbers.Add(1)
		defer h.Tell(pipe.CloseReader, pipe.Body{}.Int32(number))
		err := h.Call(ctx, pipe.OpenReader, pipe.Body{}.Int32(number).Text(partition.Name).Int64(since), nil)
		for more := true; more && err == nil; {
			err = h.Call(ctx, pipe.Read, pipe.Body{}.Int32(number), func(r *pipe.Reader) {
				for more && r.More() {
					id, publishTime, value := functions.MessageID{Ledger: r.Int64(), Entry: r.Int64(), Index: r.Int32()}, r.Int64(), r.Bytes()
					more = r.Err() == nil && visit(id, publishTime, value)
				}
			})
		}
		return err
	})
}

// partition names one partition of a topic, which is the topic itself if it has none.
func (h *host) partition(ctx context.Context, t delivery.Topic, index int32) (found delivery.Topic, err error) {
	err = h.persist(ctx, "cannot look up a Pulsar topic", func() error {
		partitions, err := h.topics(ctx, pipe.Partitions, t.Name)
		if err == nil {
			found, err = delivery.PickPartition(partitions, t, index)
		}
		return err
	})
	return found, err
}
