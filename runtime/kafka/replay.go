package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/functions"
)

// replayPoll is how long a replay waits for records before asking whether only markers are left.
const replayPoll = 200 * time.Millisecond

type replay struct {
	client *Client
	wanted subscription

	found   topics
	next    offsets           // where each partition's unvisited records begin
	trimmed map[string]string // by topic, the sentence that says so
}

// NewReplay returns a reader of the named topics, or with none of the sink's inputs.
func (c *Client) NewReplay(names ...string) (functions.Replay, error) {
	wanted, err := subscription{inputs: names}, error(nil)
	if len(names) == 0 {
		wanted, err = newSubscription(c.cfg.Inputs, c.cfg.TopicsPattern, c.cfg.DeadLetterTopic)
	}
	cfg, settings := *c.cfg, *c.cfg.Kafka
	settings.ReadCommitted, settings.FetchMinBytes = true, 1
	settings.FetchMaxBytes, settings.PartitionFetchMaxBytes = prefetchTarget, prefetchTarget
	cfg.Kafka = &settings
	client := &Client{cfg: &cfg, log: c.log, sparse: c.sparse, control: c.control}
	return &replay{client: client, wanted: wanted, next: offsets{}, trimmed: map[string]string{}}, err
}

// Advance implements functions.Replay.
func (r *replay) Advance(ctx context.Context, visit func(*functions.Record) error) error {
	for {
		var behind []*partition
		err := r.client.retry(ctx, func(ctx context.Context) (err error) {
			behind, err = r.locate(ctx)
			return err
		})
		if err != nil || len(behind) == 0 {
			return err
		}
		// Retention can overtake a reader. Looking again notes the loss, and goes on from the new start.
		if err = r.read(ctx, behind, visit); !errors.Is(err, kerr.OffsetOutOfRange) || !functions.Sleep(ctx, replayPoll) {
			return cmp.Or(ctx.Err(), err)
		}
	}
}

// locate returns the partitions that have records to visit.
func (r *replay) locate(ctx context.Context) (behind []*partition, err error) {
	c := r.client
	found, err := r.wanted.find(ctx, c)
	if err != nil {
		return nil, err
	}
	for name, before := range r.found {
		if before.replacedBy(found[name]) {
			return nil, permanentf("the topic %q was deleted and made again while it was being read", name)
		}
	}
	r.found = found
	starts, startErr := c.listOffsets(ctx, found.partitions(), logStart)
	ends, endErr := c.listOffsets(ctx, found.partitions(), lastStable)
	if err := cmp.Or(startErr, endErr); err != nil {
		return nil, err
	}
	forever := functions.NewLease(time.Now().AddDate(100, 0, 0))
	for tp, end := range ends {
		if start := starts[tp]; start > r.next[tp] {
			r.next[tp] = start
			r.trimmed[tp.topic] = fmt.Sprintf("Kafka has deleted the oldest records of %s: partition %d starts at offset %d", tp.topic, tp.index, start)
		}
		if r.next[tp] < end {
			p := newPartition(tp, found[tp.topic].id, r.next[tp], forever)
			p.limit = end
			behind = append(behind, p)
		}
	}
	return behind, nil
}

func (r *replay) read(ctx context.Context, behind []*partition, visit func(*functions.Record) error) error {
	in, err := r.client.newIntake(false)
	if err != nil {
		return err
	}
	if r.client.cfg.Source != nil { // whose JSON topics are not framed as its Avro ones are
		in.decoder.key.guessing, in.decoder.value.guessing = true, true
	}
	starts, ends := map[string]map[int32]kgo.Offset{}, offsets{}
	for _, p := range behind {
		in.add(p)
		if starts[p.topic] == nil {
			starts[p.topic] = map[int32]kgo.Offset{}
		}
		starts[p.topic][p.index], ends[p.topicPartition] = kgo.NewOffset().At(p.start), p.limit
	}
	from, err := r.client.newFetcher(kgo.ConsumePartitions(starts))
	if err != nil {
		return err
	}
	defer from.Close()
	var pumping sync.WaitGroup
	defer pumping.Wait()
	defer in.stop(errClosed)
	pumping.Go(func() { in.stop(in.pump(in.alive, from)) })

	for done := false; !done; {
		wait, cancel := context.WithTimeout(ctx, replayPoll)
		records, err := in.Receive(wait)
		cancel()
		if err != nil {
			if err := cmp.Or(ctx.Err(), context.Cause(in.alive)); err != nil {
				return err
			}
			attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
			done = in.reached(attempt, r.client, r.found, ends)
			cancel()
			continue
		}
		for i := range records {
			record := &records[i]
			r.next[topicPartition{record.Topic, record.Partition}] = record.Receipt + 1
			if err := visit(record); err != nil {
				return err
			}
		}
		short, delivered := in.unscanned(ends)
		done = delivered && len(short) == 0
	}
	for tp, end := range ends {
		r.next[tp] = end
	}
	return nil
}

// Topics implements functions.Replay.
func (r *replay) Topics() []string { return r.found.names() }

// Losses implements functions.Replay.
func (r *replay) Losses(ctx context.Context) (losses []functions.Loss, err error) {
	for _, name := range r.wanted.inputs {
		if _, exists := r.found[name]; !exists {
			losses = append(losses, functions.Loss{Topic: name, Reason: fmt.Sprintf("the topic %s does not exist", name)})
		}
	}
	for _, name := range r.found.names() {
		if reason := r.trimmed[name]; reason != "" {
			losses = append(losses, functions.Loss{Topic: name, Kind: functions.Trimmed, Reason: reason})
			continue
		}
		var settings map[string]string
		if err := r.client.retry(ctx, func(ctx context.Context) (err error) {
			settings, err = topicSettings(ctx, kadm.NewClient(r.client.control), name)
			return err
		}); err != nil {
			return nil, err
		}
		switch policy, shown := settings["cleanup.policy"]; {
		case !shown:
			losses = append(losses, functions.Loss{Topic: name, Reason: fmt.Sprintf("%s may be compacted: this user may not see its settings", name)})
		case slices.Contains(strings.Split(policy, ","), "compact"):
			losses = append(losses, functions.Loss{Topic: name, Kind: functions.Compacted, Reason: name + " is compacted"})
		}
	}
	return losses, nil
}
