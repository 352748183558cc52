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
	if err := p.admin.secureRetention(ctx, t, spec.Retention); err != nil {
		c.log.Debug("cannot set the retention of the events topic", "topic", t.Name, "error", err)
	}
	return nil, ctx.Err()
}

func (c *Client) ensureSubscription(ctx context.Context, t delivery.Topic, name string) error {
	return c.retry(ctx, "cannot subscribe to "+t.Name, isRejected, func() error { return c.retain(ctx, t, name) })
}

func minutes(d time.Duration) int64 { return int64((d + time.Minute - 1) / time.Minute) }

// covers leaves a limit in bytes to whoever chose it.
func (p retentionPolicy) covers(d time.Duration) bool {
	return p.RetentionSizeInMB != 0 && (p.RetentionTimeInMinutes < 0 || p.RetentionTimeInMinutes >= max(minutes(d), 1))
}

// secureRetention gives a topic a policy unless it has one that is long enough. Pulsar counts from
// when a message was stored, so the time is doubled for a merger that lags.
func (a *admin) secureRetention(ctx context.Context, t delivery.Topic, d time.Duration) error {
	policy, err := a.retention(ctx, t)
	if err != nil || policy.covers(d) {
		return err
	}
	body := fmt.Sprintf(`{"retentionTimeInMinutes":%d,"retentionSizeInMB":-1}`, 2*minutes(d))
	err = a.call(ctx, http.MethodPost, topicPath(t)+"/retention", body, nil)
	// It takes a moment to show, and a merger that joined sooner would begin a trail.
	for tries := 0; err == nil && !policy.covers(d) && tries < 50; tries++ {
		time.Sleep(100 * time.Millisecond)
		policy, err = a.retention(ctx, t)
	}
	return err
}

// An exchange is a Failover consumer of the events topic.
type exchange struct {
	delivery.Exchange
	consumer *consumer
	topic    delivery.Topic
}

// JoinExchange implements functions.ExchangeHost.
func (c *Client) JoinExchange(ctx context.Context, spec functions.ExchangeSpec) (functions.Exchange, error) {
	t, err := delivery.ParseTopic(spec.Topic.Name)
	if err != nil {
		return nil, err
	}
	trail, trailing := delivery.TrailName(spec.Group), c.needsTrail(ctx, t, spec)
	if trailing {
		if err := c.ensureSubscription(ctx, t, trail); err != nil {
			return nil, err
		}
	}
	sub := c.newConsumer(spec.Group, pulsar.Failover, delivery.Options{Ordered: true, Fenced: true, RefuseNacks: true, Schemaless: true})
	sub.inputs.Named, sub.waitsIfBusy = []delivery.Topic{t}, true
	if err := sub.subscribe(ctx, pulsar.SubscriptionPositionEarliest); err != nil {
		return nil, err
	}
	x := &exchange{Exchange: delivery.Exchange{Consumer: sub, Output: c.newPublisher(false)}, consumer: sub, topic: t}
	if trailing {
		x.Trail = delivery.NewTrail(t, spec, c.log, func(ctx context.Context, index int32, to time.Time) error { return c.seek(ctx, t, index, trail, to) })
	}
	return x, nil
}

// Backlog implements functions.BacklogReader.
func (x *exchange) Backlog(ctx context.Context) (map[string]int64, error) {
	return x.consumer.Backlog(ctx)
}

// needsTrail is true beside a policy too, if another merger began one: left alone, it would keep every record.
func (c *Client) needsTrail(ctx context.Context, t delivery.Topic, spec functions.ExchangeSpec) bool {
	admin := c.newAdmin()
	defer admin.http.CloseIdleConnections()
	var subscriptions []string
	policy, err := admin.retention(ctx, t)
	if err == nil {
		err = admin.call(ctx, http.MethodGet, topicPath(t)+"/subscriptions", "", &subscriptions)
	}
	return err != nil || !policy.covers(spec.Retention) || slices.Contains(subscriptions, delivery.TrailName(spec.Group))
}

// seek moves a subscription that nobody reads.
func (c *Client) seek(ctx context.Context, t delivery.Topic, index int32, subscription string, to time.Time) error {
	partition, err := c.partition(ctx, t, index)
	if err != nil {
		return err
	}
	subscribed, err := c.occupy(ctx, partition, subscription)
	if err != nil {
		return err
	}
	defer within(ctx, subscribed.Close)
	_, err = await(ctx, func() (struct{}, error) { return struct{}{}, subscribed.SeekByTime(to) }, nil)
	return err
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
