package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"cqlflow/runtime/config"
)

// Probe tries the main login once. Refused says that a failure is due to the settings.
func Probe(ctx context.Context, settings *config.Kafka) (refused bool, err error) {
	err = checkLogin(ctx, settings.Consumer)
	return isPermanent(err), err
}

// FindTopic reports whether a topic exists, without creating it. If not, it returns the names of
// those that do. Refused says that the error is the broker's answer about this topic.
func (c *Client) FindTopic(ctx context.Context, name string) (exists bool, others []string, refused bool, err error) {
	found, err := c.describeTopics(ctx, []string{name}, nil)
	if err != nil || len(found) > 0 {
		return err == nil, nil, isPermanent(err), err
	}
	found, err = c.describeTopics(ctx, nil, func(topic *kmsg.MetadataResponseTopic) bool { return topic.ErrorCode == 0 })
	return false, found.names(), false, err
}

// MatchTopics returns the topics that topicsPattern selects now, and the others that it was held against.
func (c *Client) MatchTopics(ctx context.Context) (matched, others []string, refused bool, err error) {
	s, err := newSubscription(nil, c.cfg.TopicsPattern, c.cfg.DeadLetterTopic)
	if err != nil {
		return nil, nil, true, err
	}
	found, err := c.describeTopics(ctx, nil, func(topic *kmsg.MetadataResponseTopic) bool {
		if !s.matches(topic) && !topic.IsInternal {
			others = append(others, *topic.Topic)
		}
		return s.matches(topic)
	})
	return found.names(), others, isPermanent(err), err
}

// UsesRegistry reports whether a converter would ask its registry for anything.
func UsesRegistry(converter config.Converter) bool { return usesRegistry(converter) }
