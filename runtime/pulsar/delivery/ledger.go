package delivery

import "math"

// An Ack is one acknowledgement for the broker. They must be sent in order.
type Ack struct {
	Position
	Cumulative bool
	// Remaining has a bit for each message of the batch that stays unacknowledged. It is nil when
	// the whole entry is acknowledged.
	Remaining []int64
	Chunks    any // as in Message
}

// A span is a run of consecutive entries that were delivered back to back with equally many records.
type span struct {
	first   Position
	receipt int64 // of the last record of first
	entries int32
	records int32 // per entry; 0 for a nacked record that was delivered again
	chunks  any
}

// A hole is an entry that a nacked message keeps from being acknowledged.
type hole struct {
	batchSize int32
	// open gives, by index in the batch, the receipt that will settle each such message.
	open map[int32]int64
	// settled is set once all the entry's other messages are acknowledged.
	settled bool
}

// Values in hole.open that no receipt reaches.
const (
	waiting   = math.MaxInt64     // to be delivered again
	forgotten = math.MaxInt64 - 1 // left for the next assignment
)

// A ledger knows which entries of one assignment are delivered and not yet acknowledged.
//
// It acknowledges cumulatively only an entry that directly follows floor. Whatever lies in a gap
// may be a nacked message or a chunk of a message still to come, and must survive.
type ledger struct {
	ordered bool     // the subscription allows cumulative acknowledgement
	floor   Position // this and every earlier entry are acknowledged

	receipt      int64 // the last one given out
	acknowledged int64 // the last one that the function has acknowledged
	spans        []span
	holes        map[Position]*hole
	unacked      int64 // entries
}

// deliver gives receipts to the records of one entry, and returns the first.
func (l *ledger) deliver(m *Message, records int) int64 {
	first := l.receipt + 1
	l.receipt += int64(records)
	l.unacked++
	if n := len(l.spans); n > 0 && m.Chunks == nil {
		s := &l.spans[n-1]
		if s.chunks == nil && int(s.records) == records && s.first.plus(int64(s.entries)) == m.Position && s.entries < math.MaxInt32 {
			s.entries++
			return first
		}
	}
	l.spans = append(l.spans, span{first: m.Position, receipt: l.receipt, entries: 1, records: int32(records), chunks: m.Chunks})
	return first
}

// redeliver gives a receipt to a nacked message.
func (l *ledger) redeliver(m *Message) int64 {
	l.receipt++
	l.holes[m.Position].open[m.Index] = l.receipt
	l.spans = append(l.spans, span{first: m.Position, receipt: l.receipt, entries: 1, chunks: m.Chunks})
	return l.receipt
}

// nack leaves a message out of its entry's acknowledgement. state is waiting or forgotten.
func (l *ledger) nack(m *Message, state int64) {
	h := l.holes[m.Position]
	if h == nil {
		h = &hole{batchSize: m.BatchSize, open: map[int32]int64{}}
		if l.holes == nil {
			l.holes = map[Position]*hole{}
		}
		l.holes[m.Position] = h
	}
	h.open[m.Index] = state
}

// due reports whether settle has work.
func (l *ledger) due() bool { return len(l.spans) > 0 && l.spans[0].receipt <= l.acknowledged }

// settle returns what to send for the entries whose records are all acknowledged or nacked.
func (l *ledger) settle() (acks []Ack) {
	for l.due() {
		s := &l.spans[0]
		if ack, send := l.settleFirst(s); send {
			if n := len(acks); ack.Cumulative && n > 0 && acks[n-1].Cumulative {
				acks = acks[:n-1]
			}
			acks = append(acks, ack)
		}
		s.first.Entry++
		s.receipt += int64(s.records)
		if s.entries--; s.entries == 0 {
			s.chunks = nil
			l.spans = l.spans[1:]
		}
	}
	return acks
}

func (l *ledger) settleFirst(s *span) (Ack, bool) {
	ack := Ack{Position: s.first, Chunks: s.chunks}
	h := l.holes[s.first]
	switch {
	case h == nil && s.records == 0:
		return ack, false // settled along with a sibling
	case h != nil:
		kept := h.settle(l.acknowledged)
		if kept == 0 {
			delete(l.holes, s.first)
		}
		if len(h.open) > 0 {
			ack.Remaining = h.remaining()
			return ack, h.batchSize > 1
		}
	}
	l.unacked--
	if l.ordered && s.chunks == nil && l.floor.plus(1) == s.first {
		ack.Cumulative, l.floor = true, s.first
	}
	return ack, true
}

// settle closes the messages that were delivered again and acknowledged. It returns how many of
// the others may yet be closed in this assignment.
func (h *hole) settle(acknowledged int64) (kept int) {
	h.settled = true
	for index, receipt := range h.open {
		if receipt <= acknowledged {
			delete(h.open, index)
		} else if receipt != forgotten {
			kept++
		}
	}
	return kept
}

func (h *hole) remaining() []int64 {
	bits := make([]int64, (h.batchSize+63)/64)
	for index := range h.open {
		if index >= 0 {
			bits[index/64] |= 1 << (index % 64)
		}
	}
	return bits
}
