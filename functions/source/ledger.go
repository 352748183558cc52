package source

import (
	"context"
	"sync"
	"time"

	"cqlflow/functions"
)

// maxHeldBytes bounds the changes that wait to be published and the messages that wait for the
// broker. It is checked before each entry, so one mutation may pass it.
const maxHeldBytes = 8 << 20

// A ledger knows which entries of the log are unfinished, and commits up to the first of them.
// Its lock is never held while anything blocks.
type ledger struct {
	commit func(Position)
	room   chan struct{} // signalled when the held bytes fall below the limit

	mu          sync.Mutex
	first, last *ticket
	spare       *ticket // linked by next
	held        int
}

// A ticket stands for an unfinished entry, and for the finished ones that follow it.
type ticket struct {
	ledger         *ledger
	opened         time.Time
	assignment     *functions.Assignment
	position       Position // of the last of them
	holds          int
	previous, next *ticket
}

// lost reports that another merger may have published newer rows than the entry's.
func (t *ticket) lost() bool { return t.assignment != nil && !t.assignment.Held(time.Now()) }

func newLedger(commit func(Position)) *ledger {
	return &ledger{commit: commit, room: make(chan struct{}, 1)}
}

// open adds the next entry, with one hold of no bytes.
func (l *ledger) open(entry *Entry, now time.Time) *ticket {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.spare
	if t == nil {
		t = new(ticket)
	}
	l.spare = t.next
	*t = ticket{ledger: l, opened: now, assignment: entry.Assignment, position: entry.Position, holds: 1, previous: l.last}
	if l.last != nil {
		l.last.next = t
	} else {
		l.first = t
	}
	l.last = t
	return t
}

// hold keeps an entry, and so all that follow it, from being committed. The caller has a hold already.
func (t *ticket) hold(bytes int) {
	l := t.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	t.holds++
	l.held += bytes
}

func (t *ticket) release(bytes int) {
	l := t.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held -= bytes; l.held < maxHeldBytes && l.held+bytes >= maxHeldBytes {
		functions.Signal(l.room)
	}
	if t.holds--; t.holds > 0 {
		return
	}
	if t.previous == nil {
		l.first = t.next
		l.commit(t.position)
	} else {
		t.previous.position, t.previous.next = t.position, t.next
	}
	if t.next == nil {
		l.last = t.previous
	} else {
		t.next.previous = t.previous
	}
	t.next, l.spare = l.spare, t
}

func (l *ledger) full() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.held >= maxHeldBytes
}

// empty reports whether every entry has been committed.
func (l *ledger) empty() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last == nil
}

// age is how long ago the oldest unfinished entry was taken, or 0.
func (l *ledger) age(now time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.first == nil {
		return 0
	}
	return now.Sub(l.first.opened)
}

func (l *ledger) awaitRoom(ctx context.Context) error {
	for l.full() {
		select {
		case <-l.room:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
