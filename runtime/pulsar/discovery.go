package pulsar

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/functions"
	"cqlflow/runtime/config"
	"cqlflow/runtime/pulsar/delivery"
)

func parseInputs(cfg *config.Config) (delivery.Inputs, error) {
	return delivery.ParseInputs(cfg.Inputs, cfg.TopicsPattern, cfg.DeadLetterTopic)
}

// discover returns the partitions to read. With an error, it returns those that it could find.
func (c *consumer) discover(ctx context.Context) (found []delivery.Topic, failure error) {
	for _, t := range c.inputs.Named {
		partitions, err := c.client.partitions(ctx, t)
		if err != nil {
			failure = err
		}
		found = append(found, partitions...)
	}
	if c.inputs.Pattern == nil {
		return found, failure
	}
	listed, err := c.client.topicsOf(ctx, c.inputs.Pattern.Namespace)
	if err != nil {
		failure = err
	}
	for _, t := range listed {
		if c.inputs.Matches(t) {
			found = append(found, t)
		}
	}
	return found, failure
}

// watch reads topics and partitions as they appear, each from its first message.
func (c *consumer) watch() {
	interval := c.client.cfg.Pulsar.DiscoveryInterval
	if interval <= 0 {
		interval = time.Minute
	}
	for wait := interval; functions.Sleep(c.life, wait); {
		topics, err := c.discover(c.life)
		if c.life.Err() != nil {
			return
		}
		for _, t := range topics {
			c.read(t, pulsar.SubscriptionPositionEarliest, nil)
		}
		c.mu.Lock()
		c.known = err == nil
		c.mu.Unlock()
		if wait = interval; err != nil {
			wait = min(interval, delivery.HeartbeatTime)
			c.client.log.Warn("cannot look for new Pulsar topics and partitions; will retry", "error", err)
		}
	}
}

// isGone reports whether a topic that only the pattern selected is known not to exist.
func (c *consumer) isGone(ctx context.Context, t delivery.Topic) bool {
	if c.inputs.Pattern == nil || slices.ContainsFunc(c.inputs.Named, func(n delivery.Topic) bool { return n.Base == t.Base }) {
		return false
	}
	listed, err := c.client.topicsOf(ctx, t.Namespace)
	return err == nil && !slices.Contains(listed, t)
}

func (c *Client) partitions(ctx context.Context, t delivery.Topic) ([]delivery.Topic, error) {
	names, err := await(ctx, func() ([]string, error) { return c.library.TopicPartitions(libraryName(t)) }, nil)
	if err != nil {
		return nil, fmt.Errorf("looking up %s: %w", t.Name, err)
	}
	return parseTopics(names), nil
}

func (c *Client) topicsOf(ctx context.Context, namespace string) ([]delivery.Topic, error) {
	names, err := await(ctx, func() ([]string, error) { return listTopics(c.library, namespace) }, nil)
	if err != nil {
		return nil, fmt.Errorf("listing the topics of %s: %w", namespace, err)
	}
	return parseTopics(names), nil
}

// parseTopics parses the broker's names, leaving out any that are not persistent.
func parseTopics(names []string) (topics []delivery.Topic) {
	for _, name := range names {
		if t, err := delivery.ParseTopic(trueName(name)); err == nil {
			topics = append(topics, t)
		}
	}
	return topics
}
