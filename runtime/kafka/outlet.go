package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"cqlflow/functions"
)

// An outlet is a topic that is ready to publish to.
type outlet struct {
	name     string
	maxBytes int // of a batch
	schemas  map[*functions.AvroSchemas]schemaIDs
}

type schemaIDs struct{ key, value uint32 }

// Topic implements functions.Publisher. A topic that exists is left as it is.
func (p *publisher) Topic(ctx context.Context, spec functions.TopicSpec) (functions.Topic, error) {
	if known, ok := p.topics.Load(spec.Name); ok {
		return known, nil
	}
	settings, err := p.client.ensureTopic(ctx, p.admin, spec)
	if err != nil {
		return nil, err
	}
	limit := p.client.cfg.Kafka.MaxRequestBytes
	to := &outlet{name: spec.Name, maxBytes: rulesOf(settings, limit).maxBytes, schemas: map[*functions.AvroSchemas]schemaIDs{}}
	if !p.fillsTopics {
		to.maxBytes = min(to.maxBytes, limit)
	}
	p.topics.Store(spec.Name, to)
	return to, nil
}

// ensureTopic creates a topic if it is missing, and returns its settings.
func (c *Client) ensureTopic(ctx context.Context, admin *kadm.Client, spec functions.TopicSpec) (settings map[string]string, err error) {
	err = c.retry(ctx, func(ctx context.Context) error {
		exists, err := topicExists(ctx, admin, spec.Name)
		if err == nil && !exists {
			settings, err = c.createTopic(ctx, admin, spec)
		}
		if err == nil && settings == nil {
			settings, err = topicSettings(ctx, admin, spec.Name)
		}
		// A topic that another process has just made takes a moment to reach every broker.
		for errors.Is(err, kerr.UnknownTopicOrPartition) && functions.Sleep(ctx, 100*time.Millisecond) {
			settings, err = topicSettings(ctx, admin, spec.Name)
		}
		return err
	})
	return settings, err
}

// createTopic returns the new topic's settings, if it learns them.
func (c *Client) createTopic(ctx context.Context, admin *kadm.Client, spec functions.TopicSpec) (map[string]string, error) {
	if !spec.Create {
		return nil, permanentf("Kafka topic %q does not exist: create it, or set cdc.createTopics to true", spec.Name)
	}
	settings := map[string]*string{}
	if limit := c.cfg.Kafka.MaxRequestBytes; limit > defaultMessageBytes {
		settings["max.message.bytes"] = new(strconv.Itoa(limit))
	}
	for name, value := range spec.Config {
		settings[name] = &value
	}
	replicas := int16(spec.ReplicationFactor)
	if replicas == 0 {
		replicas = -1
	}
	created, err := admin.CreateTopic(ctx, int32(max(1, spec.Partitions)), replicas, settings, spec.Name)
	refusal, refused := errors.AsType[*kerr.Error](err)
	switch {
	case err == nil:
		c.log.Info("created a topic", "topic", spec.Name, "partitions", max(1, spec.Partitions))
		return createdSettings(created), nil
	case errors.Is(err, kerr.TopicAlreadyExists):
		return nil, nil
	case !refused, refusal.Retriable, errors.Is(err, kerr.TopicAuthorizationFailed),
		errors.Is(err, kerr.InvalidReplicationFactor) && replicas < 0: // that passes as brokers return
		return nil, topicError(spec.Name, "Create", err)
	}
	if created.ErrMessage != "" {
		err = fmt.Errorf("%s: %s", refusal.Message, created.ErrMessage)
	}
	return nil, permanentf("cannot create Kafka topic %q: check cdc.partitions, cdc.replicationFactor and cdc.topicConfig (%w)", spec.Name, err)
}

func (p *publisher) maxBytes(topic string) int {
	if known, ok := p.topics.Load(topic); ok {
		return known.(*outlet).maxBytes
	}
	return defaultMessageBytes
}
