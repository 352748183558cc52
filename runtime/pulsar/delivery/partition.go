package delivery

import (
	"maps"
	"slices"
	"time"

	"cqlflow/functions"
)

// A Failover broker tells the old and the new consumer of a handover at the same moment, and waits
// for neither. So the old one acts only within fenceTime of a request that the broker answered
// without such news, and the new one first waits a little longer than that.
const (
	fenceTime    = 400 * time.Millisecond
	handoverTime = 500 * time.Millisecond
)

// A Partition is one topic partition of an inbox. It is ended, begun (ours, but not yet delivering)
// or open. Its methods are safe for concurrent use.
type Partition struct {
	inbox *Inbox
	topic Topic
	fetch FetchSchema
	wake  chan struct{}

	spell
	flow
	limit   *Position          // of dead letters
	earlier map[Position]*hole // left by earlier assignments
	latency time.Duration      // the least seen
}

// A spell is the state that lasts from Begin to End.
type spell struct {
	began      time.Time             // zero when ended
	assignment *functions.Assignment // nil until open
	repeats    Position              // the last entry that may have been delivered before

	queue    []entry
	bytes    int
	received Position
	// overflowed is set once an entry was dropped for want of room. None is taken after it.
	overflowed bool

	confirmed time.Time // records and acknowledgements may pass until then
	wantProof bool

	ledger    ledger
	retries   []retry
	pastHoles bool
	schemas   topicSchemas
	want      *schemaWant
}

type entry struct {
	messages []Message
	cost     int
	arrived  time.Time
}

// Wake is signalled when the partition has something new to ask of the broker.
func (p *Partition) Wake() <-chan struct{} { return p.wake }

// Begin ends any assignment. The next entry added is the first that the broker has unacknowledged.
func (p *Partition) Begin() {
	p.inbox.mu.Lock()
	defer p.inbox.mu.Unlock()
	p.begin()
}

func (p *Partition) begin() {
	p.end()
	p.began, p.received = time.Now(), Position{-1, -1}
}

// End ends any assignment, and drops what was prefetched and any acknowledgements not yet sent.
func (p *Partition) End() {
	p.inbox.mu.Lock()
	defer p.inbox.mu.Unlock()
	p.end()
}

func (p *Partition) end() {
	if p.assignment != nil {
		p.assignment.End()
		delete(p.inbox.assigned, p.assignment)
	}
	p.leaveHoles()
	p.inbox.queuedBytes -= p.bytes
	p.spell = spell{}
	p.reserved, p.waitingSince = 0, time.Time{}
	functions.Signal(p.wake)
}

// Cursor is the broker's account of a subscription.
type Cursor struct {
	Asked        time.Time // when the request was sent
	Last         Position  // the topic's last entry
	Acknowledged Position  // this and every earlier entry are
}

// Open makes the assignment of a begun partition. It ignores a cursor asked for before Needs.OpenAt.
func (p *Partition) Open(c Cursor, lease *functions.Lease) {
	in := p.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	if at := p.openAt(); at.IsZero() || c.Asked.Before(at) {
		return
	}
	var since time.Time
	if in.options.Ordered {
		since = c.Asked
	}
	p.assignment = functions.NewAssignment(p.topic.Base, since, lease)
	in.assigned[p.assignment] = p
	p.repeats = c.Last
	p.ledger = ledger{ordered: in.options.Ordered, floor: c.Acknowledged}
	if in.options.DeadLetters && p.limit == nil {
		p.limit = &c.Last
	}
	// The last reader's acknowledgements may have overtaken what was prefetched since Begin.
	for len(p.queue) > 0 && !c.Acknowledged.Before(p.queue[0].messages[0].Position) {
		p.pop()
	}
	maps.DeleteFunc(p.earlier, func(at Position, _ *hole) bool { return !c.Acknowledged.Before(at) })
	functions.Signal(in.ready)
}

func (p *Partition) openAt() time.Time {
	switch {
	case p.began.IsZero() || p.assignment != nil:
		return time.Time{}
	case p.inbox.options.Fenced:
		return p.began.Add(handoverTime)
	}
	return p.began
}

// Add queues the messages of one entry, which the partition then owns.
func (p *Partition) Add(messages []Message) {
	e := entry{messages: messages, arrived: time.Now()}
	for i := range messages {
		e.cost += messages[i].size() + messageOverhead
	}
	position := messages[0].Position
	in := p.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	p.spend(len(messages), e.cost)
	if p.began.IsZero() {
		return
	}
	if in.options.Ordered && !p.received.Before(position) {
		p.begin() // the broker has rewound unannounced
	}
	p.received = position
	switch {
	case p.overflowed, p.limit != nil && p.limit.Before(position):
	case p.overflows():
		p.overflowed = true
	default:
		p.queue = append(p.queue, e)
		p.bytes += e.cost
		in.queuedBytes += e.cost
		functions.Signal(in.ready)
	}
	if p.wanted() > 0 {
		functions.Signal(p.wake)
	}
}

func (p *Partition) pop() {
	cost := p.queue[0].cost
	p.bytes -= cost
	p.inbox.queuedBytes -= cost
	p.queue[0] = entry{}
	p.queue = p.queue[1:]
}

// take moves records into b, whole entries at a time. It returns when there will be more to take
// even if nothing arrives, or zero.
func (p *Partition) take(b *basket, now time.Time) (again time.Time) {
	if p.assignment == nil || !p.assignment.Held(now) {
		return again
	}
	if len(p.queue) > 0 && p.want == nil || p.retryDue(now) {
		if !p.fenceOpen(now) {
			return again
		}
		p.takeRetries(b, now)
		p.takeEntries(b)
		if p.wanted() > 0 || p.overflowed {
			functions.Signal(p.wake)
		}
	}
	if len(p.retries) > 0 {
		again = p.retries[0].at
	}
	if p.want != nil && (again.IsZero() || p.want.at.Before(again)) {
		again = p.want.at
	}
	return again
}

func (p *Partition) takeEntries(b *basket) {
	o := &p.inbox.options
	room := 0
	for i := 0; i < len(p.queue) && len(b.records)+room < receiveRecords; i++ {
		room += len(p.queue[i].messages)
	}
	b.records = slices.Grow(b.records, room)
	for len(p.queue) > 0 && p.want == nil && !b.full() {
		e := &p.queue[0]
		if first := &e.messages[0]; o.Schemaless || o.DeadLetters && first.SchemaVersion == nil {
			first.SchemaVersion = []byte{}
		}
		schema, known := p.schemas.forEntry(e)
		if !known {
			p.want = &schemaWant{version: e.messages[0].SchemaVersion, at: e.arrived}
			return
		}
		messages := p.withoutSiblings(e.messages)
		receipt := p.ledger.deliver(&messages[0], len(messages))
		mayRepeat := !o.Ordered || o.DeadLetters || !p.repeats.Before(messages[0].Position)
		for i := range messages {
			m := &messages[i]
			m.Schema = schema
			if o.DeadLetters {
				if text, carried := m.cutProperty(SchemaProperty); carried {
					m.Schema = p.inbox.definitions.fromProperty(text)
				}
			}
			b.add(p, m, receipt+int64(i), mayRepeat)
		}
		p.pop()
	}
}

// fenceOpen reports whether the partition was ours a moment ago, and asks in good time for new proof.
func (p *Partition) fenceOpen(now time.Time) bool {
	if !p.inbox.options.Fenced {
		return true
	}
	if !p.wantProof && p.confirmed.Sub(now) < fenceTime/2 {
		p.wantProof = true
		functions.Signal(p.wake)
	}
	return now.Before(p.confirmed)
}

// Confirm says that the broker has just answered a request sent at asked, and that all it sent
// before the answer has been passed on to the partition.
func (p *Partition) Confirm(asked time.Time) {
	p.inbox.mu.Lock()
	defer p.inbox.mu.Unlock()
	if took := time.Since(asked); p.latency == 0 || took < p.latency {
		p.latency = took
	}
	p.confirmed, p.wantProof = asked.Add(fenceTime+p.latency), false
	functions.Signal(p.inbox.ready)
}

// Acks returns the acknowledgements to send now.
func (p *Partition) Acks() []Ack {
	p.inbox.mu.Lock()
	defer p.inbox.mu.Unlock()
	if !p.ledger.due() || !p.fenceOpen(time.Now()) {
		return nil
	}
	return p.ledger.settle()
}

// Raise lets acknowledgement become cumulative again once the broker has closed a gap.
func (p *Partition) Raise(c Cursor) {
	p.inbox.mu.Lock()
	defer p.inbox.mu.Unlock()
	if p.began.Before(c.Asked) && p.ledger.floor.Before(c.Acknowledged) {
		p.ledger.floor = c.Acknowledged
	}
}

// Needs is what a partition is waiting for.
type Needs struct {
	Assignment *functions.Assignment // nil unless open
	OpenAt     time.Time             // when to call Open, or zero
	Proof      bool                  // a call of Confirm
	Acks       bool                  // a call of Acks
	// Restart asks for a new subscription: entries were dropped, and all before them are delivered.
	Restart bool
	Starved bool // the broker has no permit to send more
}

// Needs returns what the partition is waiting for.
func (p *Partition) Needs() Needs {
	p.inbox.mu.Lock()
	defer p.inbox.mu.Unlock()
	open := p.assignment != nil
	return Needs{
		Assignment: p.assignment, OpenAt: p.openAt(), Proof: p.wantProof, Acks: p.ledger.due(),
		Restart: open && p.overflowed && len(p.queue) == 0,
		Starved: open && p.permits <= 0 && len(p.queue) > 0,
	}
}

// Drained reports whether the partition is open and has delivered all that has arrived.
func (p *Partition) Drained() bool {
	p.inbox.mu.Lock()
	defer p.inbox.mu.Unlock()
	return p.drained()
}

func (p *Partition) drained() bool { return p.assignment != nil && len(p.queue) == 0 && !p.overflowed }

// CaughtUp reports whether the partition has delivered all that the broker has, given the number of
// entries that the subscription has yet to acknowledge.
func (p *Partition) CaughtUp(c Cursor, backlog int64) bool {
	p.inbox.mu.Lock()
	defer p.inbox.mu.Unlock()
	if p.limit != nil {
		c.Last = *p.limit
	}
	return p.drained() && (c.Last.Entry < 0 || !c.Acknowledged.Before(c.Last) || backlog <= p.ledger.unacked ||
		p.inbox.options.Ordered && !p.received.Before(c.Last))
}
