package pulsar

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/functions"
	"cqlflow/runtime/pulsar/delivery"
)

// PrepareExchange implements functions.ExchangeHost. It has no warnings: where it cannot set a
// retention policy, mergers keep a delivery.Trail.
func (c *Client) PrepareExchange(ctx context.Context, spec functions.ExchangeSpec) ([]string, error) {
	t, err := delivery.ParseTopic(spec.Topic.Name)
	if err != nil {
		return nil, err
	}
	p := c.newPublisher(true)
	defer p.Close(ctx)
	if _, err := p.ensure(ctx, t, spec.Topic); err != nil || spec.Group == "" {
		return nil, err
	}
	if err := c.ensureSubscription(ctx, t, spec.Group); err != nil {
		return nil, err
	}
	if !p.admin.retains(ctx, t, spec.Retention) {
		policy := fmt.Sprintf(`{"retentionTimeInMinutes":%d,"retentionSizeInMB":-1}`, 2*minutes(spec.Retention)) // twice, for a merger that lags
		if err := p.admin.call(ctx, http.MethodPost, topicPath(t)+"/retention", policy, nil); err != nil {
			c.log.Debug("cannot set the retention of the events topic", "topic", t.Name, "error", err)
		}
	}
	return nil, ctx.Err()
}

func (c *Client) ensureSubscription(ctx context.Context, t delivery.Topic, name string) error {
	return c.retry(ctx, "cannot subscribe to "+t.Name, isRejected, func() error { return c.retain(ctx, t, name) })
}

func minutes(d time.Duration) int64 { return int64((d + time.Minute - 1) / time.Minute) }

// retains reports whether a policy is known to keep a topic's acknowledged messages for so long.
func (a *admin) retains(ctx context.Context, t delivery.Topic, d time.Duration) bool {
	policy, err := a.retention(ctx, t)
	return err == nil && policy.RetentionSizeInMB < 0 && (policy.RetentionTimeInMinutes < 0 || policy.RetentionTimeInMinutes >= max(minutes(d), 1))
}

// An exchange is a Failover consumer of the events topic.
type exchange struct {
	*consumer
	topic  delivery.Topic
	output functions.Publisher
	trail  *delivery.Trail // nil where a policy keeps the window
}

// JoinExchange implements functions.ExchangeHost.
func (c *Client) JoinExchange(ctx context.Context, spec functions.ExchangeSpec) (functions.Exchange, error) {
	t, err := delivery.ParseTopic(spec.Topic.Name)
	if err != nil {
		return nil, err
	}
	x := &exchange{topic: t}
	if x.trail, err = c.trail(ctx, t, spec); err != nil {
		return nil, err
	}
	x.consumer = c.newConsumer(spec.Group, pulsar.Failover, delivery.Options{Ordered: true, Fenced: true, RefuseNacks: true})
	x.inputs.named, x.waitsIfBusy = []delivery.Topic{t}, true
	if err := x.subscribe(ctx, pulsar.SubscriptionPositionEarliest); err != nil {
		x.trail.Close()
		return nil, err
	}
	x.output = c.newPublisher(false)
	return x, nil
}

// trail returns nil if none is needed. One that another merger began must be carried on, or it
// would keep every record.
func (c *Client) trail(ctx context.Context, t delivery.Topic, spec functions.ExchangeSpec) (*delivery.Trail, error) {
	admin, name := c.newAdmin(), delivery.TrailName(spec.Group)
	defer admin.http.CloseIdleConnections()
	var subscriptions []string
	if admin.retains(ctx, t, spec.Retention) && admin.call(ctx, http.MethodGet, topicPath(t)+"/subscriptions", "", &subscriptions) == nil &&
		!slices.Contains(subscriptions, name) {
		return nil, nil
	}
	if err := c.ensureSubscription(ctx, t, name); err != nil {
		return nil, err
	}
	c.log.Info("a second subscription keeps cdc.dedupWindow on the events topic, and so always has a backlog", "topic", t.Name, "subscription", name)
	return delivery.NewTrail(spec.Retention, c.log, func(ctx context.Context, index int32, to time.Time) error {
		partition, err := c.partition(ctx, t, index)
		if err != nil {
			return err
		}
		subscribed, err := c.occupy(ctx, partition, name)
		if err != nil {
			return err
		}
		defer within(ctx, subscribed.Close)
		_, err = await(ctx, func() (struct{}, error) { return struct{}{}, subscribed.SeekByTime(to) }, nil)
		return err
	}), nil
}

// partition names one partition of a topic, which is the topic itself if it has none.
func (c *Client) partition(ctx context.Context, t delivery.Topic, index int32) (found delivery.Topic, err error) {
	err = c.retry(ctx, "cannot look up "+t.Name, isRejected, func() error {
		partitions, err := c.partitions(ctx, t)
		if err == nil {
			found, err = delivery.PickPartition(partitions, t, index)
		}
		return err
	})
	return found, err
}

// Receive implements functions.Consumer.
func (x *exchange) Receive(ctx context.Context) ([]functions.Record, error) {
	records, err := x.consumer.Receive(ctx)
	x.trail.Received(records)
	return records, err
}

// Ack implements functions.Consumer.
func (x *exchange) Ack(a *functions.Assignment, receipt int64) {
	x.consumer.Ack(a, receipt)
	x.trail.Acked(a, receipt)
}

// Close implements functions.Consumer.
func (x *exchange) Close(ctx context.Context) error {
	x.trail.Close()
	return x.consumer.Close(ctx)
}

// Publisher implements functions.Exchange.
func (x *exchange) Publisher() functions.Publisher { return x.output }

// Transactional implements functions.Exchange.
func (*exchange) Transactional() bool { return false }

// Commit implements functions.Exchange.
func (*exchange) Commit(context.Context) error { return nil }
