package sink

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"cqlflow/functions"
	"cqlflow/mapping"
)

const (
	nackDelay = 300 * time.Millisecond
	// revokeWait is how long the broker waits for a partition to be given up.
	revokeWait = 5 * time.Second
)

// A fakeBroker is one subscription, with one reader at a time.
type fakeBroker struct {
	t         testing.TB
	roundSize int
	canNack   bool
	// onAck, if set, sees each message as it is acknowledged.
	onAck func(*mapping.Message)

	mu         sync.Mutex
	random     *rand.Rand
	partitions []*fakePartition
	lease      *functions.Lease
	err        error         // for Receive
	changed    chan struct{} // closed and replaced when there may be more to deliver
	deliveries int
}

type fakePartition struct {
	messages  []mapping.Message
	acked     []bool
	delivered []bool // ever, to anyone
	spell     *spell // nil while nobody reads it
}

// A spell is the broker's side of an assignment.
type spell struct {
	*functions.Assignment
	due       []int // offsets
	delivered []int // offsets, by receipt
	nacked    map[int64]bool
	unacked   int64 // the first such receipt
}

func newFakeBroker(t testing.TB, seed uint64, partitions int) *fakeBroker {
	b := &fakeBroker{t: t, roundSize: 1000, random: rand.New(rand.NewPCG(seed, 2)), changed: make(chan struct{})}
	for range partitions {
		b.partitions = append(b.partitions, new(fakePartition))
	}
	return b
}

func (b *fakeBroker) with(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	close(b.changed)
	b.changed = make(chan struct{})
}

func (b *fakeBroker) publish(messages ...mapping.Message) {
	b.with(func() {
		for _, m := range messages {
			p := b.partitions[m.Partition]
			m.ID = functions.Offset(int64(len(p.messages)))
			if p.spell != nil {
				p.spell.due = append(p.spell.due, len(p.messages))
			}
			p.messages, p.acked, p.delivered = append(p.messages, m), append(p.acked, false), append(p.delivered, false)
		}
	})
}

// assign gives out every partition that nobody reads, from what is unacknowledged.
func (b *fakeBroker) assign() {
	b.with(func() {
		if forever := time.Now().Add(1000 * time.Hour); b.lease == nil || !b.lease.Renew(forever) {
			b.lease = functions.NewLease(forever)
		}
		for _, p := range b.partitions {
			if p.spell != nil {
				continue
			}
			p.spell = &spell{Assignment: functions.NewAssignment("in", time.Now(), b.lease), nacked: map[int64]bool{}}
			for offset, acked := range p.acked {
				if !acked {
					p.spell.due = append(p.spell.due, offset)
				}
			}
		}
	})
}

// lapse takes every partition away without a word, as from a process that was paused.
func (b *fakeBroker) lapse() {
	b.with(func() {
		b.lease.Renew(time.Now())
		for _, p := range b.partitions {
			p.spell = nil
		}
	})
}

// revoke asks for a partition back, and reports whether the sink gave it up in time.
func (b *fakeBroker) revoke(partition int) (answered bool) {
	var s *spell
	b.with(func() {
		s = b.partitions[partition].spell
		s.Revoke()
	})
	select {
	case <-s.Ended():
		answered = true
	case <-time.After(revokeWait):
		s.End()
	}
	b.with(func() { b.partitions[partition].spell = nil })
	return answered
}

// backlog counts the messages that are not acknowledged.
func (b *fakeBroker) backlog() (count int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range b.partitions {
		for _, acked := range p.acked {
			if !acked {
				count++
			}
		}
	}
	return count
}

func (b *fakeBroker) delivered() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.deliveries
}

func (b *fakeBroker) Receive(ctx context.Context) ([]functions.Record, error) {
	for ctx.Err() == nil {
		b.mu.Lock()
		records, err, changed := b.nextRound(), b.err, b.changed
		b.mu.Unlock()
		if len(records) > 0 {
			return records, nil
		}
		if err != nil {
			return nil, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func (b *fakeBroker) ready() []*fakePartition {
	return slices.DeleteFunc(slices.Clone(b.partitions), func(p *fakePartition) bool {
		return p.spell == nil || p.spell.Revoking() || len(p.spell.due) == 0
	})
}

func (b *fakeBroker) nextRound() (records []functions.Record) {
	for ready := b.ready(); len(ready) > 0 && len(records) < b.roundSize; ready = b.ready() {
		p := ready[b.random.IntN(len(ready))]
		s, offset := p.spell, p.spell.due[0]
		m := p.messages[offset]
		records = append(records, functions.Record{
			Message: m, Assignment: s.Assignment, Receipt: int64(len(s.delivered)),
			MayRepeat: p.delivered[offset], Size: len(m.Key.Data) + len(m.Value.Data),
		})
		s.due, s.delivered, p.delivered[offset] = s.due[1:], append(s.delivered, offset), true
	}
	b.deliveries += len(records)
	return records
}

func (b *fakeBroker) CaughtUp(context.Context) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.ready()) == 0 && !slices.ContainsFunc(b.partitions, func(p *fakePartition) bool { return p.spell == nil })
}

// holder returns the partition of an assignment that is still held, or nil.
func (b *fakeBroker) holder(a *functions.Assignment) *fakePartition {
	for _, p := range b.partitions {
		if p.spell != nil && p.spell.Assignment == a && a.Held(time.Now()) {
			return p
		}
	}
	return nil
}

func (b *fakeBroker) Ack(a *functions.Assignment, receipt int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.holder(a)
	if p == nil {
		return
	}
	s := p.spell
	if receipt < s.unacked {
		b.t.Errorf("receipt %d was acknowledged after %d", receipt, s.unacked-1)
	}
	for ; s.unacked <= receipt; s.unacked++ {
		if offset := s.delivered[s.unacked]; !s.nacked[s.unacked] {
			p.acked[offset] = true
			if b.onAck != nil {
				b.onAck(&p.messages[offset])
			}
		}
	}
}

func (b *fakeBroker) Nack(r *functions.Record) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p := b.holder(r.Assignment); p != nil && b.canNack {
		s := p.spell
		s.nacked[r.Receipt] = true
		time.AfterFunc(nackDelay, func() { b.with(func() { s.due = append(s.due, int(r.ID.Entry)) }) })
	}
	return b.canNack
}

func (*fakeBroker) Close(context.Context) error { return nil }

// A fakeTopic is a dead-letter topic.
type fakeTopic struct {
	latency time.Duration
	err     error

	mu      sync.Mutex
	letters []mapping.Message
}

func (f *fakeTopic) Forward(ctx context.Context, r *functions.Record, headers []mapping.Header, done func(error)) {
	letter := mapping.Message{Topic: "dlq", Key: r.Key, Value: r.Value, EventTime: r.EventTime, Headers: slices.Concat(r.Headers, headers)}
	go func() {
		select {
		case <-time.After(f.latency):
		case <-ctx.Done():
			done(ctx.Err())
			return
		}
		if f.err == nil {
			f.mu.Lock()
			f.letters = append(f.letters, letter)
			f.mu.Unlock()
		}
		done(f.err)
	}()
}

func (*fakeTopic) Close() {}

func (f *fakeTopic) stored() []mapping.Message {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.letters)
}
