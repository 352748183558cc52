package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/functions"
	"cqlflow/runtime/config"
)

const (
	// eventBytes is the max.message.bytes of a new events topic: twice Cassandra's largest mutation by default.
	eventBytes = 32 << 20
	// followedRetention is how long a new topic that no group reads keeps its records.
	followedRetention = time.Hour
	// earlierFetchBytes is small because a fetch is decompressed whole.
	earlierFetchBytes = 256 << 10
)

// with returns a client that shares this one's connections, under other settings. It is not closed.
func (c *Client) with(change func(*config.Config)) *Client {
	other, cfg := *c, *c.cfg
	other.cfg, cfg.Kafka = &cfg, new(*cfg.Kafka)
	change(&cfg)
	return &other
}

// forEvents returns a client of binary records, of up to the given size, outside transactions.
func (c *Client) forEvents(maxBytes int) *Client {
	return c.with(func(cfg *config.Config) {
		k := cfg.Kafka
		k.Key, k.Value = config.Converter{Format: "bytes"}, config.Converter{Format: "bytes"}
		k.MaxRequestBytes, k.Transactional = maxBytes, false
	})
}

// PrepareExchange implements functions.ExchangeHost. A group needs no making, as Kafka keeps records
// whether or not anyone has read them.
func (c *Client) PrepareExchange(ctx context.Context, spec functions.ExchangeSpec) ([]string, error) {
	library, err := c.open(c.cfg.Kafka.Admin)
	if err != nil {
		return nil, err
	}
	defer library.Close()
	topic := spec.Topic
	topic.Config = map[string]string{"cleanup.policy": "delete"}
	if spec.Group == "" {
		topic.Config["retention.ms"] = strconv.FormatInt(followedRetention.Milliseconds(), 10)
	}
	var settings map[string]string
	for _, size := range []int{max(eventBytes, c.cfg.Kafka.MaxRequestBytes), hostedMessageBytes, defaultMessageBytes} {
		settings, err = c.forEvents(size).ensureTopic(ctx, kadm.NewClient(library), topic)
		if !errors.Is(err, kerr.PolicyViolation) && !errors.Is(err, kerr.InvalidConfig) {
			break
		}
	}
	if err != nil || spec.Group == "" {
		return nil, err
	}
	return exchangeWarnings(spec, settings), nil
}

func exchangeWarnings(spec functions.ExchangeSpec, settings map[string]string) (warnings []string) {
	warn := func(format string, args ...any) {
		warnings = append(warnings, fmt.Sprintf("the events topic %q ", spec.Topic.Name)+fmt.Sprintf(format, args...))
	}
	if strings.Contains(settings["cleanup.policy"], "compact") {
		warn("is compacted, so Kafka may drop changes before they are merged; set its cleanup.policy to delete")
	}
	if kept, err := strconv.ParseInt(settings["retention.ms"], 10, 64); err == nil && kept >= 0 && kept < spec.Retention.Milliseconds() {
		warn("keeps records for %s, which is less than cdc.dedupWindow; set its retention.ms to at least %d, and to more than mergers may be down",
			time.Duration(kept)*time.Millisecond, spec.Retention.Milliseconds())
	}
	if limit, err := strconv.Atoi(settings["max.message.bytes"]); err == nil && limit < eventBytes/2 {
		warn("takes records of up to %d bytes, and a larger change will stop its reader; set its max.message.bytes to %d", limit, eventBytes)
	}
	return warnings
}

// NewEventsPublisher implements functions.ExchangeHost.
func (c *Client) NewEventsPublisher(context.Context) (functions.Publisher, error) {
	return c.forEvents(c.cfg.Kafka.MaxRequestBytes).newPublisher(func(p *publisher) (func(), error) {
		p.fillsTopics = true
		return p.chooseSender()
	})
}

// Follow implements functions.ExchangeHost.
func (c *Client) Follow(ctx context.Context, topic string, visit func([]byte)) error {
	end := kgo.NewOffset().AtEnd()
	library, err := c.open(c.cfg.Kafka.Consumer,
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: end}}), kgo.ConsumeResetOffset(end))
	if err != nil {
		return err
	}
	defer library.Close()
	for {
		fetches := library.PollFetches(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		fetches.EachRecord(func(r *kgo.Record) { visit(r.Value) })
		if err := fetches.Err(); err != nil {
			if err = topicError(topic, "Read", err); isPermanent(err) {
				return err
			}
			c.sparse.warn("cannot fetch from Kafka; will try again", "error", err)
			functions.Sleep(ctx, c.cfg.Sink.Retry.InitialInterval)
		}
	}
}

// An exchange is a consumer of the events topic, whose offsets are committed as a sink's are.
type exchange struct {
	*consumer
	output functions.Publisher
}

// JoinExchange implements functions.ExchangeHost.
func (c *Client) JoinExchange(ctx context.Context, spec functions.ExchangeSpec) (functions.Exchange, error) {
	co, err := c.forEvents(0).with(func(cfg *config.Config) {
		cfg.Inputs, cfg.TopicsPattern, cfg.DeadLetterTopic = []string{spec.Topic.Name}, "", ""
		cfg.Kafka.GroupID, cfg.Kafka.OffsetReset = spec.Group, "earliest"
	}).subscribe(ctx)
	if err != nil {
		return nil, err
	}
	plain := &exchange{consumer: co}
	var joined functions.Exchange = plain
	if c.cfg.Kafka.Transactional {
		joined, err = c.transact(ctx, plain)
	} else {
		plain.output, err = c.NewPublisher(ctx)
	}
	if err != nil {
		_ = co.Close(ctx) // it has acknowledged nothing
		return nil, err
	}
	return joined, nil
}

// Publisher implements functions.Exchange.
func (x *exchange) Publisher() functions.Publisher { return x.output }

// Transactional implements functions.Exchange.
func (*exchange) Transactional() bool { return false }

// Commit implements functions.Exchange.
func (*exchange) Commit(context.Context) error { return nil }

// Earlier implements functions.Exchange.
func (x *exchange) Earlier(ctx context.Context, first *functions.Record, since time.Time, visit func([]byte, time.Time)) error {
	return x.client.scan(ctx, first, unknown, first.Receipt, since, visit)
}

// Later implements functions.Lookahead.
func (x *exchange) Later(ctx context.Context, first *functions.Record, visit func([]byte)) error {
	c, tp := x.client, topicPartition{first.Assignment.Topic, first.Partition}
	var ends offsets
	if err := c.retry(ctx, func(ctx context.Context) (err error) {
		ends, err = c.listOffsets(ctx, []topicPartition{tp}, highWatermark)
		return err
	}); err != nil {
		return err
	}
	return c.scan(ctx, first, first.Receipt, ends.of(tp), time.Time{}, func(value []byte, _ time.Time) { visit(value) })
}

// scan visits the records of first's partition from the offset next up to end, leaving out those from before since.
// If next is unknown, it begins at since.
func (c *Client) scan(ctx context.Context, first *functions.Record, next, end int64, since time.Time, visit func([]byte, time.Time)) error {
	tp := topicPartition{first.Assignment.Topic, first.Partition}
	since = since.Truncate(time.Millisecond)
	var leaders topics // nil at first, and after a failure
	step := func(ctx context.Context) (err error) {
		if leaders == nil {
			if leaders, err = c.describeTopics(ctx, []string{tp.topic}, nil); err != nil {
				return err
			}
		}
		if next == unknown {
			next, err = c.offsetSince(ctx, tp, since, end)
			return err
		}
		fetched, err := c.fetchUpTo(ctx, tp, leaders[tp.topic], next, earlierFetchBytes)
		if err != nil {
			return err
		}
		options := kgo.ProcessFetchPartitionOpts{Offset: next, Topic: tp.topic, Partition: tp.index}
		partition, after := kgo.ProcessFetchPartition(options, fetched, decompressor(), nil)
		switch {
		case errors.Is(partition.Err, kerr.OffsetOutOfRange): // retention has overtaken the reading
			next = unknown
			return nil
		case partition.Err != nil:
			return topicError(tp.topic, "Read", partition.Err)
		case after == next && !first.Assignment.Held(time.Now()): // the topic was made again, and may never grow so long
			next = end
			return nil
		case after == next:
			return fmt.Errorf("the leader of %s does not have offset %d yet", tp, next)
		}
		for _, r := range partition.Records {
			if r.Offset < end && !r.Timestamp.Before(since) {
				visit(r.Value, r.Timestamp)
			}
		}
		next = after
		return nil
	}
	for next < end {
		if err := c.retry(ctx, func(ctx context.Context) error {
			err := step(ctx)
			if err != nil {
				leaders = nil
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// offsetSince returns the offset of the first record that is no older than since, or else none.
func (c *Client) offsetSince(ctx context.Context, tp topicPartition, since time.Time, none int64) (int64, error) {
	listed, err := c.listOffsets(ctx, []topicPartition{tp}, boundary{timestamp: max(since.UnixMilli(), 0)})
	if errors.Is(err, errUnlisted) {
		return none, nil
	}
	return listed.of(tp), err
}
