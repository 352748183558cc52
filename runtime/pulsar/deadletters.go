package pulsar

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/functions"
	"cqlflow/runtime/pulsar/delivery"
)

func (c *Client) deadLetterSubscription() string { return c.cfg.Pulsar.Subscription + "-dlq" }

// OpenDeadLetters reads the dead letters that are unacknowledged now, and none that come later. One
// that is nacked stays for next time. With peek, so do all. A topic has one such reader at a time.
func (c *Client) OpenDeadLetters(ctx context.Context, peek bool) (functions.Consumer, error) {
	if c.cfg.DeadLetterTopic == "" {
		return nil, errors.New("no deadLetterTopic is configured")
	}
	topic, err := delivery.ParseTopic(c.cfg.DeadLetterTopic)
	if err != nil {
		return nil, fmt.Errorf("deadLetterTopic: %w", err)
	}
	var partitions []delivery.Topic
	err = c.retry(ctx, "cannot look up the dead-letter topic", isRejected, func() (err error) {
		partitions, err = c.existingPartitions(ctx, topic)
		return err
	})
	if err != nil {
		return nil, err
	}
	letters := c.newConsumer(c.deadLetterSubscription(), pulsar.Exclusive, delivery.Options{Ordered: true, DeadLetters: true, Peek: peek})
	if err := letters.start(ctx, partitions, pulsar.SubscriptionPositionEarliest); err != nil {
		letters.abandon()
		if says(err, "ConsumerBusy") {
			err = fmt.Errorf("another process is reading the dead letters: %w", err)
		}
		return nil, err
	}
	return letters, nil
}

// existingPartitions does not make a topic that is missing, provided that we may list its namespace.
func (c *Client) existingPartitions(ctx context.Context, topic delivery.Topic) ([]delivery.Topic, error) {
	found, err := c.topicsOf(ctx, topic.Namespace)
	if err != nil {
		found, err = c.partitions(ctx, topic)
	}
	if isMissing(err) {
		return nil, nil
	}
	return slices.DeleteFunc(found, func(t delivery.Topic) bool { return t.Base != topic.Name && t.Name != topic.Name }), err
}

// retain gives a topic a subscription, without which the broker would drop its messages.
func (c *Client) retain(ctx context.Context, topic delivery.Topic, subscription string) error {
	partitions, err := c.partitions(ctx, topic)
	if err != nil {
		return err
	}
	for _, t := range partitions {
		subscribed, err := c.occupy(ctx, t, subscription)
		if err == nil {
			within(ctx, subscribed.Close)
		} else if !says(err, "ConsumerBusy") { // someone is reading it, so it exists
			return fmt.Errorf("subscribing to %s as %s: %w", t.Name, subscription, err)
		}
	}
	return nil
}

// occupy subscribes to a partition and reads nothing. It is refused rather than displace a consumer.
func (c *Client) occupy(ctx context.Context, t delivery.Topic, subscription string) (pulsar.Consumer, error) {
	return await(ctx, func() (pulsar.Consumer, error) {
		return c.library.Subscribe(pulsar.ConsumerOptions{
			Topic: libraryName(t), SubscriptionName: subscription, Type: pulsar.Exclusive,
			SubscriptionInitialPosition: pulsar.SubscriptionPositionEarliest, EnableZeroQueueConsumer: true,
			MaxReconnectToBroker: new(uint),
		})
	}, pulsar.Consumer.Close)
}
