package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/functions"
	"cqlflow/mapping"
)

// A producer publishes dead letters. franz-go's defaults make it idempotent, have it wait for all
// replicas, and retry without limit.
type producer struct {
	client *kgo.Client
	topic  string
	rules  topicRules
}

// NewProducer returns a producer of dead letters, and creates its topic if that is missing.
func (c *Client) NewProducer(ctx context.Context, topic string) (functions.Producer, error) {
	rules, err := c.prepareTopic(ctx, topic)
	if err != nil {
		return nil, err
	}
	settings := c.cfg.Kafka
	client, err := c.open(settings.Producer,
		kgo.DefaultProduceTopic(topic),
		kgo.ProducerBatchMaxBytes(int32(rules.maxBytes)),
		compression(settings.Compression),
		kgo.ProducerLinger(min(settings.Linger, time.Minute)),
		kgo.MaxBufferedRecords(math.MaxInt32), // the function bounds what it has not acknowledged
		kgo.UnknownTopicRetries(30),           // a new topic takes a moment to reach every broker
		kgo.AllowIdempotentProduceCancellation(),
	)
	if err != nil {
		return nil, err
	}
	return &producer{client, topic, rules}, nil
}

// Forward implements functions.Producer.
func (p *producer) Forward(ctx context.Context, r *functions.Record, headers []mapping.Header, done func(error)) {
	original, ok := r.Original.(*kgo.Record)
	if !ok {
		done(fmt.Errorf("%s did not come from Kafka, so it cannot be copied to topic %q", r.Position(), p.topic))
		return
	}
	p.client.Produce(ctx, p.copyOf(original, r.EventTime, headers), func(_ *kgo.Record, err error) { done(p.explain(err)) })
}

func (p *producer) copyOf(original *kgo.Record, eventTime int64, headers []mapping.Header) *kgo.Record {
	record := &kgo.Record{Key: original.Key, Value: original.Value, Timestamp: time.Now()}
	if p.rules.keepsOldRecords && eventTime > 0 && eventTime < record.Timestamp.UnixMilli() {
		record.Timestamp = time.UnixMilli(eventTime)
	}
	added := make([]kgo.RecordHeader, 0, len(headers)+1)
	for _, h := range headers {
		if h.Name != eventTimeHeader {
			added = append(added, kgo.RecordHeader{Key: h.Name, Value: h.Value})
		}
	}
	added = append(added, kgo.RecordHeader{Key: eventTimeHeader, Value: strconv.AppendInt(nil, eventTime, 10)})
	for _, h := range original.Headers {
		if !slices.ContainsFunc(added, func(a kgo.RecordHeader) bool { return a.Key == h.Key }) {
			record.Headers = append(record.Headers, h)
		}
	}
	record.Headers = append(record.Headers, added...)
	return record
}

func (p *producer) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
		return fmt.Errorf("the record is too large for Kafka topic %q, which takes %d bytes: raise its max.message.bytes (%w)", p.topic, p.rules.maxBytes, err)
	}
	return topicError(p.topic, "Write", err)
}

// Close implements functions.Producer.
func (p *producer) Close() { p.client.Close() }
