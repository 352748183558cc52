package pulsar

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/runtime/config"
	"cqlflow/runtime/pulsar/delivery"
)

// inputs says which topics a consumer reads.
type inputs struct {
	named       []delivery.Topic
	pattern     *delivery.Pattern // or nil
	deadLetters string            // the Base of the topic never to read
}

func parseInputs(cfg *config.Config) (in inputs, err error) {
	if cfg.DeadLetterTopic != "" {
		t, err := delivery.ParseTopic(cfg.DeadLetterTopic)
		if err != nil {
			return in, fmt.Errorf("deadLetterTopic: %w", err)
		}
		in.deadLetters = t.Base
	}
	for _, name := range cfg.Inputs {
		t, err := delivery.ParseTopic(name)
		if err != nil {
			return in, err
		}
		if t.Base == in.deadLetters {
			return in, fmt.Errorf("%s cannot be both an input and the deadLetterTopic", name)
		}
		in.named = append(in.named, t)
	}
	if cfg.TopicsPattern != "" {
		in.pattern, err = delivery.ParsePattern(cfg.TopicsPattern)
	}
	return in, err
}

// discover returns the partitions to read. With an error, it returns those that it could find.
func (c *consumer) discover(ctx context.Context) (found []delivery.Topic, failure error) {
	for _, t := range c.inputs.named {
		partitions, err := c.client.partitions(ctx, t)
		if err != nil {
			failure = err
		}
		found = append(found, partitions...)
	}
	if c.inputs.pattern == nil {
		return found, failure
	}
	listed, err := c.client.topicsOf(ctx, c.inputs.pattern.Namespace)
	if err != nil {
		failure = err
	}
	for _, t := range listed {
		if c.inputs.pattern.Matches(t) && t.Base != c.inputs.deadLetters {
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
	for wait := interval; ; {
		select {
		case <-time.After(wait):
		case <-c.life.Done():
			return
		}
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
			wait = min(interval, heartbeatTime)
			c.client.log.Warn("cannot look for new Pulsar topics and partitions; will retry", "error", err)
		}
	}
}

// isGone reports whether a topic that only the pattern selected is known not to exist.
func (c *consumer) isGone(ctx context.Context, t delivery.Topic) bool {
	if c.inputs.pattern == nil || slices.ContainsFunc(c.inputs.named, func(n delivery.Topic) bool { return n.Base == t.Base }) {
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
