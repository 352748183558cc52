package pulsar

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/backoff"

	"cqlflow/codec/pulsarschema"
	"cqlflow/functions"
	"cqlflow/runtime/pulsar/delivery"
)

// errGone ends the reader of a topic that no longer exists.
var errGone = errors.New("the topic was deleted")

// A reader keeps one partition subscribed, with one session after another.
type reader struct {
	consumer  *consumer
	topic     delivery.Topic
	partition *delivery.Partition
	start     pulsar.SubscriptionInitialPosition
	session   atomic.Pointer[session]          // nil between sessions
	errands   chan func(context.Context) error // from CaughtUp
	// started is called once the partition is subscribed and, unless the broker picks its reader,
	// assigned, or with the reason why not. Calls after the first do nothing.
	started func(error)
	// damaged is the furthest entry that the library could not unpack.
	damaged atomic.Pointer[delivery.Position]
}

// run reads until ctx ends. strict makes it give up if the first subscription is rejected.
func (r *reader) run(ctx context.Context, strict bool) error {
	c := r.consumer
	defer c.client.logs.damage.Delete(r.key())
	for again := false; ctx.Err() == nil; again = true {
		var s *session
		permanent := func(err error) bool {
			return errors.Is(err, errGone) || strict && !again && isRejected(err) && (!c.waitsIfBusy || !says(err, "ConsumerBusy"))
		}
		err := c.client.retry(ctx, "cannot subscribe to "+r.topic.Name, permanent, func() (err error) {
			if (again || !strict) && c.isGone(ctx, r.topic) {
				return errGone // subscribing would make it again
			}
			s, err = r.subscribe(ctx)
			return err
		})
		if err != nil {
			return fmt.Errorf("subscribing to %s as %s: %w", r.topic.Name, c.options.SubscriptionName, err)
		}
		if c.options.SubscriptionMode == pulsar.Durable {
			r.start = pulsar.SubscriptionPositionEarliest // should the topic be deleted and made again
		}
		if err := r.serve(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// serve runs a session and closes it. An error is that of the last acknowledgements before Close.
func (r *reader) serve(ctx context.Context, s *session) error {
	c, began := r.consumer, time.Now()
	r.session.Store(s)
	if c.options.Type == pulsar.Failover {
		r.started(nil)
	}
	err := s.Run(ctx, r.errands)
	r.session.Store(nil)
	if err == nil {
		err = s.finish(c.closing)
		s.stop()
		within(c.closing, s.close)
		return err
	}
	if errors.Is(err, delivery.ErrRestart) {
		err = s.finish(ctx)
	}
	s.stop()
	if errors.Is(err, delivery.ErrLapsed) {
		s.link.hangUp()
	}
	within(ctx, s.close)
	if err != nil {
		c.client.log.Warn("lost a Pulsar subscription; reading again from the last acknowledgement", "topic", r.topic.Name, "reason", err)
		functions.Sleep(ctx, time.Second-time.Since(began)) // so that a fault that repeats does not spin
	}
	return nil
}

func (r *reader) subscribe(ctx context.Context) (*session, error) {
	c := r.consumer
	in := &intake{partition: r.partition, lost: make(chan struct{})}
	r.partition.Subscribed()
	c.client.logs.damage.Store(r.key(), func(entry delivery.Position) { r.meetDamage(in, entry) })

	options := c.options
	options.Topic, options.SubscriptionInitialPosition = libraryName(r.topic), r.start
	options.EnableZeroQueueConsumer = true // so that it sends no permits of its own
	options.MessageChannel = make(chan pulsar.ConsumerMessage, 256)
	options.Interceptors, options.EventListener = pulsar.ConsumerInterceptors{in}, in
	options.EnableBatchIndexAcknowledgment, options.AckWithResponse = true, true
	options.AckGroupingOptions = &pulsar.AckGroupingOptions{MaxSize: 1}
	options.ExpireTimeOfIncompleteChunk = delivery.ChunkExpiry
	options.MaxReconnectToBroker = new(uint)
	// Asking for a back-off policy is the only sign that the library gives of a lost connection.
	options.BackOffPolicyFunc = func() backoff.Policy {
		in.stop()
		return backoff.NewDefaultBackoff()
	}
	subscribed, err := await(ctx, func() (pulsar.Consumer, error) { return c.client.library.Subscribe(options) }, pulsar.Consumer.Close)
	if err != nil {
		in.stop()
		return nil, err
	}
	closed := make(chan struct{})
	go in.drain(options.MessageChannel, closed)
	if options.Type != pulsar.Failover {
		in.setActive(true)
	}
	s := &session{
		intake: in, consumer: subscribed, link: consumerLink(subscribed, r.topic.Name),
		close:      func() { subscribed.Close(); releaseLateEntry(subscribed); close(closed) },
		ordered:    options.Type == pulsar.Failover || options.Type == pulsar.Exclusive,
		onAssigned: func() { r.started(nil) },
	}
	s.Session = delivery.NewSession(r.partition, s, in.lost)
	return s, nil
}

func (r *reader) fetchSchema(ctx context.Context, version []byte) (*pulsarschema.Info, error) {
	s := r.session.Load()
	if s == nil {
		return nil, delivery.ErrLost
	}
	ctx, cancel := context.WithTimeout(ctx, r.consumer.client.operationTimeout())
	defer cancel()
	return s.link.schema(ctx, version)
}
