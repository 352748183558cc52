package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/functions"
)

// deadLetters reads the dead-letter topic up to the end that it had when it was opened.
type deadLetters struct {
	*intake
	peek    bool
	ends    offsets
	fetcher fetcher
	tasks   sync.WaitGroup
}

// OpenDeadLetters reads the dead letters that exist now and that no earlier replay acknowledged.
// With peek, acknowledgements are not remembered.
func (c *Client) OpenDeadLetters(ctx context.Context, peek bool) (functions.Consumer, error) {
	if c.cfg.DeadLetterTopic == "" {
		return nil, errors.New("deadLetterTopic is not set")
	}
	in, err := c.newIntake(true)
	if err != nil {
		return nil, err
	}
	d := &deadLetters{intake: in, peek: peek, ends: offsets{}}
	var partitions []*partition
	if err := c.retry(ctx, func(ctx context.Context) (err error) {
		partitions, err = d.locate(ctx)
		return err
	}); err != nil {
		return nil, err
	}
	starts := map[int32]kgo.Offset{}
	for _, p := range partitions {
		d.add(p)
		d.ends[p.topicPartition] = p.limit
		starts[p.index] = kgo.NewOffset().At(p.start)
	}
	var options []kgo.Opt
	if len(starts) > 0 {
		options = append(options, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{c.cfg.DeadLetterTopic: starts}))
	}
	if d.fetcher, err = c.newFetcher(options...); err != nil {
		return nil, err
	}
	d.tasks.Go(func() { d.stop(d.pump(d.alive, d.fetcher)) })
	if !peek {
		d.tasks.Go(func() { d.stop(d.commitEvery(d.alive, c, d.committer)) })
	}
	return d, nil
}

// committer is no member: the group only stores how far replays have come.
func (d *deadLetters) committer() committer {
	return committer{group: d.client.cfg.Kafka.GroupID + "-dlq", generation: -1}
}

// locate returns the partitions that have dead letters to read.
func (d *deadLetters) locate(ctx context.Context) ([]*partition, error) {
	c, topic, group := d.client, d.client.cfg.DeadLetterTopic, d.committer().group
	found, err := c.describeTopics(ctx, []string{topic}, nil)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	replayed, err := kadm.NewClient(c.control).FetchOffsets(ctx, group)
	if err = cmp.Or(err, replayed.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, groupError(group, err)
	}
	starts, startErr := c.listOffsets(ctx, found.partitions(), logStart)
	ends, endErr := c.listOffsets(ctx, found.partitions(), c.readableEnd())
	if err := cmp.Or(startErr, endErr); err != nil {
		return nil, err
	}
	forever := functions.NewLease(time.Now().AddDate(100, 0, 0))
	var partitions []*partition
	for tp, end := range ends {
		start, committed := starts[tp], int64(unknown)
		if stored, ok := replayed.Lookup(topic, tp.index); ok && stored.At >= 0 {
			committed = stored.At
			if held := (extent{start, end, end}); held.excludes(committed) {
				c.reportJump(tp, committed, start, held)
			} else {
				start = committed
			}
		}
		if start < end {
			p := newPartition(tp, found[topic].id, start, forever)
			p.committed, p.limit, p.repeatsBelow = committed, end, math.MaxInt64
			partitions = append(partitions, p)
		}
	}
	return partitions, nil
}

// CaughtUp implements functions.Consumer.
func (d *deadLetters) CaughtUp(ctx context.Context) bool {
	if behind, ok := d.unscanned(d.ends); !ok || len(behind) == 0 {
		return ok
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	found, err := d.client.describeTopics(ctx, []string{d.client.cfg.DeadLetterTopic}, nil)
	return err == nil && d.reached(ctx, d.client, found, d.ends)
}

// Close implements functions.Consumer.
func (d *deadLetters) Close(ctx context.Context) error {
	d.stop(errClosed)
	d.tasks.Wait()
	d.end(d.all())
	defer d.fetcher.Close()
	if d.peek {
		return nil
	}
	if err := d.commit(ctx, d.client, d.committer); err != nil {
		return fmt.Errorf("the next replay will repeat some dead letters, since their offsets were not committed: %w", err)
	}
	return nil
}
