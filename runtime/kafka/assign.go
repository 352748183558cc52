package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// onAssigned begins an assignment for each new partition. The client gives it the group's offsets,
// and starts fetching from those that it leaves there.
func (m *member) onAssigned(ctx context.Context, starts map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	if err := m.heartbeat(ctx); err != nil {
		return nil, err
	}
	var assigned []topicPartition
	for topic, partitions := range starts {
		for index := range partitions {
			assigned = append(assigned, topicPartition{topic, index})
		}
	}
	extents := m.client.listExtents(ctx, assigned)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	lease, _ := m.tenure.current()
	known := m.knownTopics()
	for _, tp := range assigned {
		committed := max(starts[tp.topic][tp.index].EpochOffset().Offset, unknown)
		start, err := m.startOf(tp, committed, extents[tp], known[tp.topic])
		if err != nil {
			return nil, err
		}
		p := newPartition(tp, known[tp.topic].id, start, lease)
		p.committed, p.repeatsBelow = committed, extents[tp].end
		if !m.add(p) {
			return nil, fmt.Errorf("%s was assigned twice", tp)
		}
		if start != committed {
			starts[tp.topic][tp.index] = kgo.NewOffset().At(start)
		}
		m.client.log.Debug("reading a Kafka partition", "partition", tp.String(), "offset", start)
	}
	return starts, nil
}

// An extent is the offsets that a partition holds. Each is unknown if its leader did not answer.
type extent struct{ start, readable, end int64 }

func (e extent) excludes(offset int64) bool {
	return offset < e.start || e.end != unknown && offset > e.end
}

// listExtents does without the partitions that are offline, so that they do not hold up the rest.
func (c *Client) listExtents(ctx context.Context, partitions []topicPartition) map[topicPartition]extent {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	var lists [3]offsets
	var requests sync.WaitGroup
	for i, at := range []boundary{logStart, c.readableEnd(), highWatermark} {
		requests.Go(func() {
			var err error
			if lists[i], err = c.listOffsets(ctx, partitions, at); err != nil {
				c.log.Debug("cannot list Kafka offsets", "error", err)
			}
		})
	}
	requests.Wait()
	extents := map[topicPartition]extent{}
	for _, tp := range partitions {
		extents[tp] = extent{lists[0].of(tp), lists[1].of(tp), lists[2].of(tp)}
	}
	return extents
}

// startOf applies auto.offset.reset where the group has no offset that the partition holds.
func (co *consumer) startOf(tp topicPartition, committed int64, held extent, info topicInfo) (int64, error) {
	if committed != unknown && !held.excludes(committed) {
		return committed, nil
	}
	policy := co.client.cfg.Kafka.OffsetReset
	original := co.original[tp.topic]
	if _, existed := original.leaders[tp.index]; committed == unknown && (!existed || original.replacedBy(info)) {
		policy = "earliest" // all that it holds came after the consumer started
	}
	start := max(held.start, 0)
	switch {
	case policy == "none" && committed == unknown:
		return 0, permanentf("the group has no offset for %s, and kafka.auto.offset.reset is none: commit one, or set it to earliest", tp)
	case policy == "none":
		return 0, permanentf("the group's offset %d is not in %s, which holds %d to %d, and kafka.auto.offset.reset is none: reset the offset",
			committed, tp, held.start, held.end)
	case policy == "latest":
		if start = held.readable; start == unknown {
			return 0, errors.New("cannot find the end of " + tp.String())
		}
	}
	if committed != unknown {
		co.client.reportJump(tp, committed, start, held)
	}
	return start, nil
}

func (c *Client) reportJump(tp topicPartition, committed, start int64, held extent) {
	message := "Kafka deleted records before they were read; they are lost"
	if committed >= held.start {
		message = "the committed offset is past the end of the Kafka partition, which was truncated or re-created"
	}
	c.log.Error(message, "partition", tp.String(), "committed", committed, "first", held.start, "end", held.end, "resumingAt", start)
}
