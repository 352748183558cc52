package kafka

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"cqlflow/functions"
)

// A partition is the progress of one assignment. Each offset is that of the next record, and
//
//	start <= acked <= delivered <= polled <= scanned
type partition struct {
	topicPartition
	assignment *functions.Assignment
	topicID    topicID

	start     int64
	acked     int64
	delivered int64 // by Receive
	polled    int64 // taken from the client
	scanned   int64 // as polled, and past any markers and gaps that follow
	committed int64 // what the group holds, or unknown

	repeatsBelow int64 // the first high watermark seen, or unknown
	limit        int64 // records from here on are not delivered
	closed       bool  // nothing more is delivered
}

const unknown = -1

func newPartition(tp topicPartition, id topicID, start int64, lease *functions.Lease) *partition {
	return &partition{
		topicPartition: tp, topicID: id, assignment: functions.NewAssignment(tp.topic, time.Now(), lease),
		start: start, acked: start, delivered: start, polled: start, scanned: start,
		committed: unknown, repeatsBelow: unknown, limit: math.MaxInt64,
	}
}

// resumeAt is where a later reader must begin to miss nothing.
func (p *partition) resumeAt() int64 {
	if p.acked == p.polled {
		return p.scanned
	}
	return p.acked
}

// rewind ends the assignment, and has the next one begin no later than offset.
func (p *partition) rewind(offset int64) {
	p.closed = true
	p.assignment.End()
	offset = min(offset, p.resumeAt())
	p.start, p.acked, p.delivered, p.polled, p.scanned = offset, offset, offset, offset, offset
}

// A ledger holds the partitions that a consumer reads, and guards their fields.
type ledger struct {
	mu           sync.Mutex
	partitions   map[topicPartition]*partition
	byAssignment map[*functions.Assignment]*partition

	// committing keeps commits in order, and keeps a partition from being let go during one.
	committing sync.Mutex
}

func newLedger() *ledger {
	return &ledger{partitions: map[topicPartition]*partition{}, byAssignment: map[*functions.Assignment]*partition{}}
}

// add reports false if the partition is there already.
func (l *ledger) add(p *partition) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.partitions[p.topicPartition] != nil {
		return false
	}
	l.partitions[p.topicPartition], l.byAssignment[p.assignment] = p, p
	return true
}

func (l *ledger) all() []*partition {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.partitions))
}

// Ack implements functions.Consumer.
func (l *ledger) Ack(a *functions.Assignment, receipt int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.byAssignment[a]; p != nil && a.Held(time.Now()) {
		p.acked = clamp(receipt+1, p.acked, p.delivered)
	}
}

// Nack implements functions.Consumer. An offset cannot leave a record behind.
func (*ledger) Nack(*functions.Record) bool { return false }

// deliver notes that records are being handed over, and drops those of closed partitions. It also
// reports an assignment that ended while its partition was open, which therefore reads no further.
func (l *ledger) deliver(records []functions.Record) (kept []functions.Record, stalled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	kept = records[:0]
	for from, to := 0, 0; from < len(records); from = to {
		a := records[from].Assignment
		for to < len(records) && records[to].Assignment == a {
			to++
		}
		switch p := l.byAssignment[a]; {
		case p == nil || p.closed:
		case !a.Held(now):
			stalled = true
		default:
			p.delivered = records[to-1].Receipt + 1
			kept = append(kept, records[from:to]...)
		}
	}
	return kept, stalled
}

// revoke stops delivery, and waits until the function has finished what it has or ctx ends.
func (l *ledger) revoke(ctx context.Context, partitions []*partition) {
	var begun []*functions.Assignment
	l.mu.Lock()
	for _, p := range partitions {
		p.closed = true
		if p.delivered > p.start {
			p.assignment.Revoke()
			begun = append(begun, p.assignment)
		}
	}
	l.mu.Unlock()
	for _, a := range begun {
		select {
		case <-a.Ended():
		case <-ctx.Done():
		}
	}
}

// end ends assignments at once. What they have acknowledged can still be committed.
func (l *ledger) end(partitions []*partition) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range partitions {
		p.closed = true
		p.assignment.End()
	}
}

// remove ends assignments and forgets them.
func (l *ledger) remove(partitions []*partition) {
	l.end(partitions)
	l.committing.Lock()
	defer l.committing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range partitions {
		delete(l.byAssignment, p.assignment)
		if l.partitions[p.topicPartition] == p {
			delete(l.partitions, p.topicPartition)
		}
	}
}

// restartTopic has the next readers of a re-created topic begin at its first record.
func (l *ledger) restartTopic(topic string, id topicID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.partitions {
		if p.topic == topic {
			p.rewind(0)
			p.topicID, p.committed = id, unknown
		}
	}
}

func (l *ledger) uncommitted() []mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	var marks []mark
	for _, p := range l.partitions {
		if offset := p.resumeAt(); offset != p.committed {
			marks = append(marks, mark{p, p.topicID, offset})
		}
	}
	return marks
}

// commit stores what has been acknowledged since it last did.
func (l *ledger) commit(ctx context.Context, c *Client, who func() committer) error {
	l.committing.Lock()
	defer l.committing.Unlock()
	accepted, err := c.commit(ctx, who(), l.uncommitted())
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range accepted {
		m.partition.committed = m.offset
	}
	return err
}

// commitEvery commits until ctx ends, or returns a permanent error.
func (l *ledger) commitEvery(ctx context.Context, c *Client, who func() committer) error {
	for functions.Sleep(ctx, max(c.cfg.Kafka.CommitInterval, 10*time.Millisecond)) {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := l.commit(attempt, c, who)
		cancel()
		if isPermanent(err) {
			return err
		}
		if err != nil && ctx.Err() == nil && !isRebalancing(err) {
			c.sparse.warn("cannot commit Kafka offsets; will try again", "error", err)
		}
	}
	return ctx.Err()
}

// reached reports whether every record before the given offsets has been delivered.
func (l *ledger) reached(ctx context.Context, c *Client, found topics, ends offsets) bool {
	behind, ok := l.unscanned(ends)
	if !ok {
		return false
	}
	for p, from := range behind {
		end := ends[p.topicPartition]
		if blank, err := c.isBlank(ctx, p.topicPartition, found[p.topic], from, end); err != nil || !blank {
			return false
		}
		l.mu.Lock()
		if !p.closed {
			p.scanned = max(p.scanned, end)
		}
		l.mu.Unlock()
	}
	return true
}

// unscanned gives the position of each partition that is short of its end. It reports false if
// one is not being read, or is known to have records to deliver.
func (l *ledger) unscanned(ends offsets) (map[*partition]int64, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	behind := map[*partition]int64{}
	for tp, end := range ends {
		p := l.partitions[tp]
		if p == nil || p.closed || p.delivered < p.polled || !p.assignment.Held(time.Now()) {
			return nil, false
		}
		if p.scanned < end {
			behind[p] = p.scanned
		}
	}
	return behind, true
}
