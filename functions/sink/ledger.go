package sink

import (
	"time"

	"cqlflow/functions"
)

// Records that tie get their write times by counting, so a restart must replay all of a tie or none
// of it. A ledger therefore acknowledges only up to a cut: a place where the time changes, that no
// tie is known to span, and that lies far enough back for a tie across it to have shown itself.
const (
	tieWait     = time.Second // of listening to the broker; also ends a run of equal times
	tieDistance = 5000        // records

	// A run of equal times that never ends is cut all the same after one of these.
	maxHeldRecords = 1_000_000
	maxHeldTime    = 10 * time.Minute
)

// An entry is a record that has been taken and not yet passed by its ledger.
type entry struct {
	record *functions.Record
	ledger *ledger
	size   int // charged to the sink's buffer

	writes    int   // not yet answered
	writeTime int64 // to keep with the record if it fails
	fault     *fault
	redone    bool // it had a write time already
	settled   bool // written, dead-lettered, dropped or handed back
}

// A mark is the place after one of a ledger's records.
type mark struct {
	number  uint64 // of the record, from 1
	receipt int64
	heard   time.Duration // intake.listened when the record arrived
}

// A ledger follows one assignment's records in order of arrival, and says how far to acknowledge.
type ledger struct {
	id         uint64
	assignment *functions.Assignment

	open  queue[*entry] // from the oldest record that is not settled
	taken uint64
	busy  int // entries that are being written or dead-lettered

	previous, newest, settled, acked mark
	newestTime                       int64 // the own time of the newest record, or 0
	highestTime                      int64
	runHeard                         time.Duration // intake.listened when that newest time was last seen
	listened                         time.Duration // intake.listened when records were last being taken

	counting  bool // some record's write time came from counting ties
	cuts      queue[mark]
	heldSince time.Time

	interleaved  bool // times have gone back or spilt over, so a tie may span a change of time
	unrepeatable bool // some record's write would do harm if it were replayed

	closed  bool // a record was passed over, so no later one may be taken
	blocked bool // a record will never be settled
}

// take adds a record whose own time is millis, or that has none if that is 0.
func (l *ledger) take(e *entry, millis int64, heard time.Duration) {
	if !e.redone { // which comes out of turn, and so ends no run
		l.cutBefore(millis)
		l.noteOrder(millis)
		l.newestTime, l.runHeard = millis, heard
	}
	l.taken++
	l.busy++
	l.previous, l.newest = l.newest, mark{l.taken, e.record.Receipt, heard}
	l.open.push(e)
}

// startCounting notes that the newest record's write time comes from counting ties. No tie can
// reach back past the first such record.
func (l *ledger) startCounting() {
	if !l.counting && l.taken > 1 {
		l.cuts.push(l.previous)
	}
	l.counting = true
}

// passOver notes a record that is left for the next reader.
func (l *ledger) passOver(millis int64) {
	if !l.closed {
		l.cutBefore(millis)
		l.closed = true
	}
	l.noteOrder(millis)
}

func (l *ledger) noteOrder(millis int64) {
	l.interleaved = l.interleaved || millis != 0 && millis < l.highestTime
	l.highestTime = max(l.highestTime, millis)
}

func (l *ledger) cutBefore(millis int64) {
	if l.counting && l.taken > l.acked.number && (millis == 0 || millis != l.newestTime) {
		l.cuts.push(l.newest)
	}
}

// tieBack notes that the newest record ties with the one that came distance records before it.
func (l *ledger) tieBack(distance uint32) {
	for l.cuts.len() > 0 && l.cuts.back().number+uint64(distance) >= l.taken {
		l.cuts.popBack()
	}
}

// advance passes the settled records at the front, and returns the bytes that they were charged.
func (l *ledger) advance() (freed int) {
	for l.open.len() > 0 && l.open.front().settled {
		e := l.open.pop()
		l.settled = mark{number: l.settled.number + 1, receipt: e.record.Receipt}
		freed += e.size
	}
	return freed
}

// release returns the receipt up to which records may newly be acknowledged. With final, the
// assignment is ending, and cuts wait to ripen only where a tie may span them and a replay is harmless.
func (l *ledger) release(now time.Time, listened time.Duration, final bool) (receipt int64, ok bool) {
	if !l.closed && !l.assignment.Revoking() {
		l.listened = listened
	}
	upTo, hurry := l.acked, final && (!l.interleaved || l.unrepeatable)
	for l.cuts.len() > 0 && l.cuts.front().number <= l.settled.number {
		cut := l.cuts.front()
		if !hurry && l.listened-cut.heard < tieWait && l.taken-cut.number < tieDistance {
			break
		}
		if l.cuts.pop(); cut.number > upTo.number {
			upTo = cut
		}
	}
	if upTo != l.acked || l.settled.number == l.acked.number {
		l.heldSince = now
	}
	ended := l.open.len() == 0 && !l.runMayGoOn(listened)
	overdue := l.settled.number-upTo.number > maxHeldRecords || now.Sub(l.heldSince) > maxHeldTime
	if !l.counting || ended || overdue {
		upTo = l.settled
	}
	if upTo.number == l.acked.number {
		return 0, false
	}
	l.acked = upTo
	return upTo.receipt, true
}

// runMayGoOn reports whether a record that ties with the newest one may be on its way.
func (l *ledger) runMayGoOn(listened time.Duration) bool {
	return l.counting && (l.closed || l.assignment.Revoking() || listened-l.runHeard < tieWait)
}
