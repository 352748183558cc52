package delivery

import (
	"time"

	"cqlflow/functions"
)

// A broker counts permits in messages, and may spend one on a whole batch. So a partition asks for
// no more messages than it has room for entries like its recent ones.
const (
	prefetchBytes = 8 << 20 // what an inbox aims to hold
	// overflowBytes is where entries are dropped, should they grow suddenly while permits are out.
	overflowBytes     = 32 << 20
	defaultMaxPermits = 1000
	unknownEntryBytes = 256 << 10
	// reserveTime is how long room is kept for an entry. After that the partition is taken to be idle.
	reserveTime = 200 * time.Millisecond
)

type flow struct {
	permits   int // that the broker has left; negative after it overdrew them
	window    int // starts small, and grows as entries show their size
	entryCost int
	arrivals  int64

	reserved     int
	reservedAt   time.Time
	waitingSince time.Time // for room, or zero
}

// Subscribed says that the broker holds no permits, as on a new subscription.
func (p *Partition) Subscribed() {
	p.inbox.mu.Lock()
	defer p.inbox.mu.Unlock()
	p.permits, p.window = 0, 0
}

// Arrivals counts the entries ever added.
func (p *Partition) Arrivals() int64 {
	p.inbox.mu.Lock()
	defer p.inbox.mu.Unlock()
	return p.arrivals
}

// Recount takes the broker's count of permits, unless Arrivals has changed since before it was asked
// for. The two drift when a client discards an entry, or asks for more on its own.
func (p *Partition) Recount(permits int, arrivals int64) {
	p.inbox.mu.Lock()
	defer p.inbox.mu.Unlock()
	if p.arrivals == arrivals {
		p.permits = permits
	}
}

func (f *flow) spend(messages, cost int) {
	f.permits -= messages
	f.arrivals++
	f.window = min(f.window+2, 1<<30)
	f.entryCost = max(cost, f.entryCost-f.entryCost/8)
	f.reserved = 0
}

func (p *Partition) share() int { return prefetchBytes / max(1, len(p.inbox.assigned)) }

func (p *Partition) expectedCost() int {
	if p.entryCost == 0 {
		return unknownEntryBytes
	}
	return p.entryCost
}

func (p *Partition) overflows() bool {
	return p.inbox.queuedBytes > overflowBytes && p.bytes > p.share()
}

// wanted returns how many permits the broker should now hold, or 0 if it holds enough.
func (p *Partition) wanted() int {
	share := p.share()
	if p.assignment == nil || p.overflowed || p.bytes > share/2 || p.limit != nil && !p.received.Before(*p.limit) {
		return 0
	}
	want := max(1, min((share-p.bytes)/p.expectedCost(), p.window, p.inbox.options.MaxPermits))
	if p.permits > want/2 {
		return 0
	}
	return want
}

// Permits returns how many more messages to ask the broker for. If waiting is true, call it again shortly.
func (p *Partition) Permits(now time.Time) (n int, waiting bool) {
	p.inbox.mu.Lock()
	defer p.inbox.mu.Unlock()
	want := p.wanted()
	if want > 0 && p.expectedCost() > p.share() && !p.reserve(now) {
		return 0, true
	}
	p.waitingSince = time.Time{}
	if want > 0 {
		n, p.permits = want-p.permits, want
	}
	return n, false
}

// reserve claims room for one entry that is larger than the partition's share. Partitions take turns.
func (p *Partition) reserve(now time.Time) bool {
	if p.waitingSince.IsZero() {
		p.waitingSince = now
	}
	used := p.inbox.queuedBytes
	for _, q := range p.inbox.partitions {
		if now.Sub(q.reservedAt) < reserveTime {
			used += q.reserved
		}
	}
	if used >= prefetchBytes || p.inbox.longestWaiting() != p {
		return false
	}
	p.reserved, p.reservedAt, p.waitingSince = p.expectedCost(), now, time.Time{}
	p.inbox.wakeLongestWaiting()
	return true
}

func (in *Inbox) longestWaiting() (first *Partition) {
	for _, p := range in.partitions {
		if !p.waitingSince.IsZero() && (first == nil || p.waitingSince.Before(first.waitingSince)) {
			first = p
		}
	}
	return first
}

func (in *Inbox) wakeLongestWaiting() {
	if p := in.longestWaiting(); p != nil {
		functions.Signal(p.wake)
	}
}
