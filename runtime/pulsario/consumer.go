package pulsario

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"cqlflow/functions"
	"cqlflow/runtime/pulsar/delivery"
	"cqlflow/runtime/pulsario/pipe"
)

const (
	defaultQueueSize = 1000 // the Java client's
	// maxPermits is high, since the inbox bounds bytes and each grant is a trip through the pipe.
	maxPermits = 5000
)

var errClosed = errors.New("the Pulsar IO consumer is closed")

// A consumer has one feed at a time for each partition, all filling one inbox.
type consumer struct {
	*delivery.Inbox
	host     *host
	settings *sinkSettings
	inputs   delivery.Inputs
	// name is shared by the partitions, as a broker deals them out to Failover consumers by name.
	name string

	life    context.Context // ends with Close
	stop    context.CancelFunc
	closing context.Context // Close's own, set before life ends
	running sync.WaitGroup

	mu      sync.Mutex
	reading map[string]bool
	feeds   map[int32]*feed
	unacked []error
}

// Subscribe implements pipeline.Broker. It returns once every partition that exists has the subscription.
func (b *broker) Subscribe(ctx context.Context) (functions.Consumer, error) {
	c, err := newConsumer(b.host, b.settings)
	if err != nil {
		return nil, err
	}
	if p := b.settings.Pulsar; b.settings.stock {
		err = b.Call(ctx, pipe.Adopt, pipe.Body{}.Flag(p.SubscriptionType == "Failover"), nil)
	} else {
		err = c.start(ctx)
	}
	switch {
	case err != nil:
		c.closing = ctx
		c.stop()
		return nil, err
	case b.settings.Pulsar.Guarantee == "ATMOST_ONCE":
		return &eagerConsumer{Consumer: c, stopping: ctx.Done()}, nil
	}
	return c, nil
}

func newConsumer(h *host, s *sinkSettings) (*consumer, error) {
	in, err := delivery.ParseInputs(s.Inputs, s.TopicsPattern, s.DeadLetterTopic)
	if err != nil {
		return nil, err
	}
	// The stock consumer hides handovers, so nothing can be known of who else has read a partition.
	fenced := s.Pulsar.SubscriptionType == "Failover" && !s.stock
	c := &consumer{
		Inbox: delivery.NewInbox(delivery.Options{
			Ordered: fenced, Fenced: fenced, RefuseNacks: s.merger || s.Pulsar.Guarantee == "EFFECTIVELY_ONCE", Schemaless: s.merger,
			NackDelay: s.Pulsar.NackDelay, MaxPermits: maxPermits, Retry: h.retry, Log: h.log,
		}),
		host: h, settings: s, inputs: in, name: "cqlflow-" + rand.Text()[:10],
		reading: map[string]bool{}, feeds: map[int32]*feed{},
	}
	c.life, c.stop = context.WithCancel(context.Background())
	h.feeds.Store(c)
	return c, nil
}

func (c *consumer) start(ctx context.Context) error {
	var found []input
	err := c.host.persist(ctx, "cannot look up Pulsar topics", func() (err error) {
		found, err = c.discover(ctx)
		return err
	})
	if err != nil {
		return err
	}
	results := make(chan error, len(found))
	for _, in := range found {
		c.read(in, results)
	}
	for range found {
		select {
		case err := <-results:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	c.running.Go(c.watch)
	return nil
}

// watch reads topics and partitions as they appear.
func (c *consumer) watch() {
	for functions.Sleep(c.life, cmp.Or(c.settings.Pulsar.DiscoveryInterval, time.Minute)) {
		found, err := c.discover(c.life)
		if err != nil && c.life.Err() == nil {
			c.host.log.Warn("cannot look for new Pulsar topics and partitions; will retry", "error", err)
		}
		for _, in := range found {
			c.read(in, nil)
		}
	}
}

func (c *consumer) reads(t delivery.Topic) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reading[t.Name]
}

// read keeps a partition subscribed. One that exists at the start reports its first subscription to
// started. Any other is read from its first message, and is waited for even if the broker rejects it.
func (c *consumer) read(in input, started chan<- error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reading[in.Name] = true
	partition := c.Add(in.Topic, c.host.schemaOf(in.Topic))
	c.running.Go(func() {
		defer c.forget(in.Topic, partition)
		if started != nil {
			f, err := c.subscribe(in, partition, c.settings.Pulsar.StartAtLatest)
			// Other processes take the mergers' subscription for a moment, to see that it exists.
			for c.settings.merger && threw(err, "ConsumerBusy") && functions.Sleep(c.life, c.host.retry.InitialInterval) {
				c.host.log.Warn("a consumer of another type has the mergers' subscription; will retry", "error", err)
				f, err = c.subscribe(in, partition, false)
			}
			if started <- err; err != nil {
				return
			}
			c.serve(f)
		}
		// Subscribing to a topic that was deleted would make it again.
		for c.life.Err() == nil && !c.isGone(c.life, in) {
			switch f, err := c.subscribe(in, partition, false); {
			case err == nil:
				c.serve(f)
			case c.life.Err() != nil:
			case isRejected(err):
				c.host.log.Warn("Pulsar rejects a subscription; will retry", "error", err)
				functions.Sleep(c.life, c.host.retry.MaxInterval)
			default:
				c.Fail(err)
				return
			}
		}
	})
}

func (c *consumer) forget(t delivery.Topic, partition *delivery.Partition) {
	c.Remove(partition)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.reading, t.Name)
}

func (c *consumer) subscribe(in input, partition *delivery.Partition, atLatest bool) (f *feed, err error) {
	p, position := c.settings.Pulsar, "Earliest"
	if atLatest {
		position = "Latest"
	}
	err = c.host.persist(c.life, "cannot subscribe to "+in.Name+" as "+p.Subscription, func() error {
		f = c.addFeed(c.host.numbers.Add(1), in.Topic, partition)
		err := c.host.Call(c.life, pipe.Subscribe, f.body().Text(in.Name).Text(p.Subscription).Text(c.name).Text(p.SubscriptionType).
			Text(position).Int32(cmp.Or(in.spec.ReceiverQueueSize, defaultQueueSize)).Int64(delivery.ChunkExpiry.Milliseconds()).
			Map(in.spec.ConsumerProperties), nil)
		if err != nil {
			_ = c.removeFeed(c.life, f) // there is no consumer to close
		}
		return err
	})
	return f, err
}

// serve runs a feed until it is lost or the consumer closes.
func (c *consumer) serve(f *feed) {
	began, session := time.Now(), delivery.NewSession(f.partition, f, f.lost)
	session.Irreplaceable = c.settings.stock
	reason := session.Run(c.life, nil)
	if reason == nil {
		if err := errors.Join(session.Finish(c.closing), c.removeFeed(c.closing, f)); err != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.unacked = append(c.unacked, fmt.Errorf("the last acknowledgements for %s may be lost: %w", f.topic.Name, err))
		}
		return
	}
	if errors.Is(reason, delivery.ErrRestart) {
		reason = session.Finish(c.life)
	}
	_ = c.removeFeed(c.life, f) // a consumer that cannot be closed has lost its connection
	if c.settings.stock {
		c.Fail(fmt.Errorf("%s must be read again, which with the stock consumer takes a restart: %w", f.topic.Name, cmp.Or(reason, delivery.ErrRestart)))
	} else if reason != nil && c.life.Err() == nil {
		c.host.log.Warn("lost a Pulsar subscription; reading again from the last acknowledgement", "topic", f.topic.Name, "reason", reason)
		functions.Sleep(c.life, time.Second-time.Since(began)) // so that a fault that repeats does not spin
	}
}

func (c *consumer) addFeed(number int32, t delivery.Topic, partition *delivery.Partition) *feed {
	f := &feed{conn: c.host.Conn, number: number, topic: t, partition: partition, lost: make(chan struct{})}
	partition.Subscribed()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.feeds[number] = f
	return f
}

func (c *consumer) removeFeed(ctx context.Context, f *feed) error {
	f.lose()
	c.mu.Lock()
	delete(c.feeds, f.number)
	c.mu.Unlock()
	return c.host.Call(ctx, pipe.Unsubscribe, f.body(), nil)
}

// handle takes a frame about a feed.
func (c *consumer) handle(frame *pipe.Frame) error {
	if frame.Kind == pipe.Feed {
		return c.adopt(int32(frame.Number), frame.Body.Text())
	}
	c.mu.Lock()
	f := c.feeds[int32(frame.Number)]
	c.mu.Unlock()
	if f == nil { // it was given up while this was on its way
		return nil
	}
	return f.handle(frame)
}

// adopt reads a partition that the stock consumer has begun to deliver.
func (c *consumer) adopt(number int32, name string) error {
	t, err := delivery.ParseTopic(name)
	if err != nil || c.life.Err() != nil {
		return err
	}
	f := c.addFeed(number, t, c.Add(t, c.host.schemaOf(t)))
	f.discards = t.Base == c.inputs.DeadLetters // that consumer's pattern cannot leave it out
	c.running.Go(func() { c.serve(f) })
	return nil
}

// CaughtUp implements functions.Consumer. The Java client cannot see a subscription's backlog, so it
// never says yes. Nothing depends on it, as Pulsar IO runs a sink until it is stopped.
func (*consumer) CaughtUp(context.Context) bool { return false }

// Close implements functions.Consumer.
func (c *consumer) Close(ctx context.Context) error {
	c.closing = ctx
	c.Fail(errClosed)
	c.stop()
	c.running.Wait()
	return errors.Join(c.unacked...)
}
