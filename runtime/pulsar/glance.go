package pulsar

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/functions"
	"cqlflow/runtime/pulsar/delivery"
)

// sinceProperty of a consumer says where it starts, in milliseconds since 1970. The library does not
// offer the protocol's own field for that, and a seek would drop the connection that a session needs.
const sinceProperty = "cqlflow-since"

// applyRollback sets that field in a command on its way out.
func applyRollback(command wireMessage) {
	const field = "start_message_rollback_duration_sec"
	if !command.has("subscribe") {
		return
	}
	body := command.child("subscribe")
	if !body.has("metadata") || body.has(field) {
		return
	}
	if property := (wireMessage{body.list("metadata").Get(0).Message()}); property.get("key").String() == sinceProperty {
		since, _ := strconv.ParseInt(property.get("value").String(), 10, 64)
		body.set(field, uint64(max(time.Since(time.UnixMilli(since))/time.Second, 0)+1))
	}
}

// glance reads a partition from a time, or with none from its end, and leaves no subscription. After
// an outage it starts there again.
func (c *Client) glance(ctx context.Context, t delivery.Topic, since time.Time) (*consumer, error) {
	sub := c.newConsumer("cqlflow-"+rand.Text()[:10], pulsar.Exclusive, delivery.Options{Ordered: true, Schemaless: true})
	sub.options.SubscriptionMode, sub.waitsIfBusy = pulsar.NonDurable, true
	start := pulsar.SubscriptionPositionLatest
	if !since.IsZero() {
		start = pulsar.SubscriptionPositionEarliest
		sub.options.Properties = map[string]string{sinceProperty: strconv.FormatInt(since.UnixMilli(), 10)}
	}
	if err := sub.start(ctx, []delivery.Topic{t}, start); err != nil {
		sub.abandon()
		return nil, err
	}
	return sub, nil
}

// visitNext gives visit the next records until it reports false, and returns its last answer.
func (c *consumer) visitNext(ctx context.Context, visit func(*functions.Record) bool) (more bool, err error) {
	records, err := c.Receive(ctx)
	for i := range records {
		if !visit(&records[i]) {
			return false, nil
		}
	}
	if n := len(records); n > 0 {
		c.Ack(records[n-1].Assignment, records[n-1].Receipt) // so that nothing is kept of them
	}
	return true, err
}

// Follow implements functions.ExchangeHost.
func (c *Client) Follow(ctx context.Context, topic string, visit func([]byte)) error {
	t, err := delivery.ParseTopic(topic)
	if err == nil {
		t, err = c.partition(ctx, t, 0)
	}
	if err != nil {
		return err
	}
	sub, err := c.glance(ctx, t, time.Time{})
	if err != nil {
		return err
	}
	defer sub.abandon()
	for err == nil {
		_, err = sub.visitNext(ctx, func(r *functions.Record) bool {
			visit(r.Value.Data)
			return true
		})
	}
	return err
}

// Earlier implements functions.Exchange.
func (x *exchange) Earlier(ctx context.Context, first *functions.Record, since time.Time, visit func([]byte, time.Time)) error {
	filter := delivery.EarlierFilter{First: first, Since: since, Visit: visit}
	return x.scan(ctx, first.Partition, filter.Start(), func(r *functions.Record) bool { return filter.Offer(r.ID, r.PublishTime, r.Value.Data) })
}

// Later implements functions.Lookahead. Readers may never pause, so it stops at a record that was sent after the call.
func (x *exchange) Later(ctx context.Context, first *functions.Record, visit func([]byte)) error {
	end := time.Now().Add(functions.ClockSkew).UnixMilli()
	return x.scan(ctx, first.Partition, time.UnixMilli(first.PublishTime).Add(-delivery.ClockSlack), func(r *functions.Record) bool {
		visit(r.Value.Data)
		return r.PublishTime <= end
	})
}

// scan reads a partition from a time on, until visit reports false or there is no more.
func (x *exchange) scan(ctx context.Context, partition int32, from time.Time, visit func(*functions.Record) bool) error {
	t, err := x.consumer.client.partition(ctx, x.topic, partition)
	if err != nil {
		return err
	}
	sub, err := x.consumer.client.glance(ctx, t, from)
	if err != nil {
		return err
	}
	defer sub.abandon()
	for more := true; more; {
		waiting, cancel := context.WithTimeout(ctx, time.Second)
		more, err = sub.visitNext(waiting, visit)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			more = !sub.CaughtUp(ctx) // first may have expired, or clocks be far apart
		} else if err != nil {
			return err
		}
	}
	return nil
}
