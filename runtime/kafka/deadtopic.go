package kafka

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	// deadLetterBytes is the max.message.bytes of a new dead-letter topic. It is far above that of
	// an input, which applies to compressed bytes and leaves no room for more headers.
	deadLetterBytes = 64 << 20
	// hostedMessageBytes is the fallback for services that cap the setting.
	hostedMessageBytes = 8 << 20
	// defaultMessageBytes is what a topic takes unless it is configured otherwise.
	defaultMessageBytes = 1 << 20
	// largestBatchBytes fits in a request of the size that brokers take by default.
	largestBatchBytes = 96 << 20
)

// topicRules is what a topic's configuration asks of a producer.
type topicRules struct {
	maxBytes int
	// keepsOldRecords says that a timestamp in the past neither is refused nor hastens deletion.
	keepsOldRecords bool
}

// prepareTopic creates a dead-letter topic if it is missing. One that exists is left as it is.
func (c *Client) prepareTopic(ctx context.Context, topic string) (topicRules, error) {
	client, err := c.open(c.cfg.Kafka.Admin)
	if err != nil {
		return topicRules{}, err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	var settings map[string]string
	err = c.retry(ctx, func(ctx context.Context) (err error) {
		if settings, err = c.createIfMissing(ctx, admin, topic); err == nil && settings == nil {
			settings, err = topicSettings(ctx, admin, topic)
		}
		return err
	})
	if err != nil {
		return topicRules{}, err
	}
	if strings.Contains(settings["cleanup.policy"], "compact") {
		c.log.Warn("the dead-letter topic is compacted, so it keeps one dead letter for each key and refuses those without one; set its cleanup.policy to delete", "topic", topic)
	}
	if retention := settings["retention.ms"]; retention != "" && retention != "-1" {
		c.log.Warn("the dead-letter topic deletes old records; set its retention.ms to -1 to keep them", "topic", topic, "retention.ms", retention)
	}
	return rulesOf(settings, c.cfg.Kafka.MaxRequestBytes), nil
}

// createIfMissing returns the settings of the topic if it made it.
func (c *Client) createIfMissing(ctx context.Context, admin *kadm.Client, topic string) (map[string]string, error) {
	exists, err := topicExists(ctx, admin, topic)
	if exists || err != nil {
		return nil, err
	}
	var created kadm.CreateTopicResponse
	for _, size := range []int{deadLetterBytes, hostedMessageBytes, defaultMessageBytes} {
		created, err = admin.CreateTopic(ctx, 1, -1, map[string]*string{
			"cleanup.policy": new("delete"), "retention.ms": new("-1"), "retention.bytes": new("-1"),
			"max.message.bytes": new(strconv.Itoa(size)),
		}, topic)
		if !errors.Is(err, kerr.PolicyViolation) && !errors.Is(err, kerr.InvalidConfig) {
			break
		}
	}
	refusal, refused := errors.AsType[*kerr.Error](err)
	switch {
	case errors.Is(err, kerr.TopicAlreadyExists):
		return nil, nil
	case refused && !refusal.Retriable && !errors.Is(err, kerr.InvalidReplicationFactor): // that one passes as brokers return
		return nil, permanentf("cannot create the dead-letter topic %q: create it, or grant this user Create on it (%w)", topic, err)
	case err != nil:
		return nil, topicError(topic, "Create", err)
	}
	c.log.Info("created the dead-letter topic", "topic", topic)
	return createdSettings(created), nil
}

func topicExists(ctx context.Context, admin *kadm.Client, topic string) (bool, error) {
	listed, err := admin.ListTopics(ctx, topic)
	if err = cmp.Or(err, listed[topic].Err); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return false, topicError(topic, "Write", err)
	}
	return err == nil, nil
}

// createdSettings returns nil if the broker did not say.
func createdSettings(created kadm.CreateTopicResponse) map[string]string {
	if len(created.Configs) == 0 {
		return nil
	}
	settings := map[string]string{}
	for name, setting := range created.Configs {
		settings[name] = setting.MaybeValue()
	}
	return settings
}

// topicSettings returns none if the broker will not show them.
func topicSettings(ctx context.Context, admin *kadm.Client, topic string) (map[string]string, error) {
	described, err := admin.DescribeTopicConfigs(ctx, topic)
	settings := map[string]string{}
	for _, resource := range described {
		err = cmp.Or(err, resource.Err)
		for _, setting := range resource.Configs {
			settings[setting.Key] = setting.MaybeValue()
		}
	}
	if refusal, refused := errors.AsType[*kerr.Error](err); err != nil && (!refused || refusal.Retriable) {
		return nil, topicError(topic, "DescribeConfigs", err)
	}
	return settings, nil
}

// rulesOf goes by max.request.size where the topic's own limit is not known.
func rulesOf(settings map[string]string, maxRequestBytes int) topicRules {
	rules := topicRules{maxBytes: maxRequestBytes, keepsOldRecords: settings["retention.ms"] == "-1"}
	if limit, err := strconv.Atoi(settings["max.message.bytes"]); err == nil {
		rules.maxBytes = limit
	}
	rules.maxBytes = clamp(rules.maxBytes, 512, largestBatchBytes)
	for _, name := range []string{"message.timestamp.before.max.ms", "message.timestamp.difference.max.ms"} {
		if limit, ok := settings[name]; ok && limit != strconv.FormatInt(math.MaxInt64, 10) {
			rules.keepsOldRecords = false
		}
	}
	return rules
}
