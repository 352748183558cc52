package pulsar

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/functions"
	"cqlflow/runtime/pulsar/delivery"
)

var errClosed = errors.New("the Pulsar consumer is closed")

// A consumer has one reader for each partition, all feeding one inbox.
type consumer struct {
	*delivery.Inbox
	client  *Client
	options pulsar.ConsumerOptions // what the partitions have in common
	inputs  delivery.Inputs
	// waitsIfBusy is for a subscription that other processes take for a moment, to see that it exists.
	waitsIfBusy bool

	life    context.Context // ends with Close
	stop    context.CancelFunc
	closing context.Context // Close's own, set before life ends
	once    sync.Once
	running sync.WaitGroup

	mu      sync.Mutex
	readers map[string]*reader
	known   bool // the last look for topics succeeded
	unacked []error
}

var subscriptionTypes = map[string]pulsar.SubscriptionType{
	"Failover": pulsar.Failover, "Key_Shared": pulsar.KeyShared, "Shared": pulsar.Shared,
}

// Subscribe joins the configured subscription. It returns once every partition that exists has it.
func (c *Client) Subscribe(ctx context.Context) (functions.Consumer, error) {
	p := c.cfg.Pulsar
	kind, valid := subscriptionTypes[p.SubscriptionType]
	if !valid {
		return nil, fmt.Errorf("%q is not a Pulsar subscription type", p.SubscriptionType)
	}
	in, err := parseInputs(c.cfg)
	if err != nil {
		return nil, err
	}
	sub := c.newConsumer(p.Subscription, kind, delivery.Options{
		Ordered: kind == pulsar.Failover, Fenced: kind == pulsar.Failover,
		RefuseNacks: p.Guarantee == "EFFECTIVELY_ONCE", NackDelay: p.NackDelay,
	})
	sub.inputs = in
	start := pulsar.SubscriptionPositionEarliest
	if p.StartAtLatest {
		start = pulsar.SubscriptionPositionLatest
	}
	if err := sub.subscribe(ctx, start); err != nil {
		return nil, err
	}
	return sub, nil
}

// subscribe reads the inputs, and watches for more. After an error the consumer is closed.
func (c *consumer) subscribe(ctx context.Context, at pulsar.SubscriptionInitialPosition) error {
	var topics []delivery.Topic
	err := c.client.retry(ctx, "cannot look up Pulsar topics", isRejected, func() (err error) {
		topics, err = c.discover(ctx)
		return err
	})
	if err == nil {
		err = c.start(ctx, topics, at)
	}
	if err != nil {
		c.abandon()
		return err
	}
	c.running.Go(c.watch)
	return nil
}

func (c *Client) newConsumer(subscription string, kind pulsar.SubscriptionType, o delivery.Options) *consumer {
	o.MaxPermits, o.Retry, o.Log = c.cfg.Pulsar.ReceiverQueueSize, c.cfg.Sink.Retry, c.log
	sub := &consumer{
		Inbox: delivery.NewInbox(o), client: c, readers: map[string]*reader{}, known: true,
		// A broker deals partitions out to Failover consumers in the order of their names, so the
		// partitions of one instance must share a name.
		options: pulsar.ConsumerOptions{SubscriptionName: subscription, Type: kind, Name: "cqlflow-" + rand.Text()[:10]},
	}
	sub.life, sub.stop = context.WithCancel(context.Background())
	return sub
}

// start reads the first partitions, and waits until each is subscribed.
func (c *consumer) start(ctx context.Context, topics []delivery.Topic, at pulsar.SubscriptionInitialPosition) error {
	results := make(chan error, len(topics))
	for _, t := range topics {
		var once sync.Once
		c.read(t, at, func(err error) { once.Do(func() { results <- err }) })
	}
	for range topics {
		select {
		case err := <-results:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// read starts a reader unless the partition has one. started is nil for one that is found later,
// which is waited for even if the broker rejects it, so as not to stop the others.
func (c *consumer) read(t delivery.Topic, at pulsar.SubscriptionInitialPosition, started func(error)) {
	strict := started != nil
	if !strict {
		started = func(error) {}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readers[t.Name] != nil {
		started(nil)
		return
	}
	r := &reader{consumer: c, topic: t, start: at, errands: make(chan func(context.Context) error), started: started}
	r.partition = c.Add(t, r.fetchSchema)
	c.readers[t.Name] = r
	c.running.Go(func() {
		err := r.run(c.life, strict)
		c.Remove(r.partition)
		c.mu.Lock()
		defer c.mu.Unlock()
		switch {
		case errors.Is(err, errGone):
			delete(c.readers, t.Name)
			started(nil)
		case c.life.Err() == nil:
			c.Fail(err)
			started(err)
		case err != nil && !errors.Is(err, context.Canceled):
			c.unacked = append(c.unacked, fmt.Errorf("the last acknowledgements for %s may be lost: %w", t.Name, err))
		}
	})
}

func (c *consumer) snapshot() (readers []*reader, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.readers)), c.known
}

// Close implements functions.Consumer.
func (c *consumer) Close(ctx context.Context) error {
	c.once.Do(func() {
		c.closing = ctx
		c.Fail(errClosed)
		c.stop()
	})
	within(ctx, c.running.Wait)
	c.mu.Lock()
	defer c.mu.Unlock()
	return errors.Join(errors.Join(c.unacked...), ctx.Err())
}

// abandon closes a consumer whose acknowledgements do not matter.
func (c *consumer) abandon() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTime)
	defer cancel()
	_ = c.Close(ctx)
}
