package cdclog

import (
	"maps"
	"math"
	"slices"
	"sync"

	"cqlflow/codec/commitlog"
	"cqlflow/functions/source"
)

const (
	// passedOver is the offset of a segment of which no more is to be read.
	passedOver = math.MaxInt64
	// finishedKept bounds the record of finished segments. It is four times what a node's commit log holds
	// by default. A segment that came back after being forgotten would be published again.
	finishedKept = 1024
)

// positions is the content of the positions file. Each segment has its own offset, because an older
// one can appear, or grow, after a newer one.
type positions struct {
	HostID string `json:"host_id"`
	// FirstStart is where the log ended when the state directory was made.
	FirstStart place            `json:"first_start"`
	Segments   map[int64]record `json:"segments"`
}

type place struct {
	Segment int64 `json:"segment"`
	Offset  int64 `json:"offset"`
}

func (p place) covers(segment, offset int64) bool {
	return segment < p.Segment || segment == p.Segment && offset < p.Offset
}

// A record is what is known of one segment.
type record struct {
	Version int `json:"version"`
	// Offset is how much of it the broker has, and Synced how much the node has vouched for.
	Offset int64 `json:"offset,omitempty"`
	Synced int64 `json:"synced,omitempty"`
	// Indexed says that it had an index or was due one, and so holds changes.
	Indexed  bool `json:"indexed,omitempty"`
	Damaged  bool `json:"damaged,omitempty"`
	Finished bool `json:"finished,omitempty"`
}

// A fate is what becomes of a segment once a mark is committed.
type fate uint8

const (
	stillOpen fate = iota
	finished       // read to its end, and ours to delete
	unlinked       // removed by someone else
)

// A mark is progress that takes effect when the entry with its serial is committed.
type mark struct {
	serial  uint64
	segment commitlog.Segment
	offset  int64
	fate    fate
}

type announcedMark struct {
	serial    uint64
	announced announced
}

// A ledger turns what was read and what was committed into what may be saved and deleted. It is safe
// for concurrent use.
type ledger struct {
	mu sync.Mutex
	positions
	changed bool
	// discard is for a Log that saves nothing.
	discard bool

	committed source.Position
	marks     []mark
	ddl       []announcedMark
	// ending holds the segments that have been read to their end, until they are disposed of.
	ending map[int64]bool
}

// note records that a segment has been read up to an offset.
func (l *ledger) note(m mark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if m.fate != stillOpen {
		l.ending[m.segment.ID] = true
	}
	switch last := len(l.marks) - 1; {
	case l.discard:
	case last >= 0 && m.fate == stillOpen && l.marks[last].fate == stillOpen && l.marks[last].segment == m.segment:
		l.marks[last] = m // a commit within the run brings its own offset
	default:
		l.marks = append(l.marks, m)
	}
}

func (l *ledger) noteAnnounced(serial uint64, a announced) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.discard {
		l.ddl = append(l.ddl, announcedMark{serial, a})
	}
}

// learn records a fact about a segment that holds whatever the broker has.
func (l *ledger) learn(segment commitlog.Segment, change func(*record)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.discard {
		l.edit(segment, change)
	}
}

func (l *ledger) edit(segment commitlog.Segment, change func(*record)) {
	before := l.Segments[segment.ID]
	after := before
	after.Version = segment.Version
	if change(&after); after != before {
		l.Segments[segment.ID], l.changed = after, true
	}
}

func (l *ledger) commit(p source.Position) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.Serial > l.committed.Serial {
		l.committed = p
	}
}

// lookUp returns a segment's record, and whether it awaits disposal.
func (l *ledger) lookUp(id int64) (r record, ending bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Segments[id], l.ending[id]
}

// expected returns the segments that have been seen and not finished.
func (l *ledger) expected() (segments []commitlog.Segment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, r := range l.Segments {
		if !r.Finished {
			segments = append(segments, commitlog.Segment{Version: r.Version, ID: id})
		}
	}
	return segments
}

// A settlement is what has been committed since the last one.
type settlement struct {
	position  source.Position
	positions *positions // nil if they are as before
	announced announced  // likewise
	ended     []mark
}

func (l *ledger) settle() settlement {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := settlement{position: l.committed}
	for ; len(l.marks) > 0 && l.marks[0].serial <= l.committed.Serial; l.marks = l.marks[1:] {
		if l.apply(l.marks[0]); l.marks[0].fate != stillOpen {
			s.ended = append(s.ended, l.marks[0])
		}
	}
	if len(l.marks) > 0 && l.marks[0].segment.ID == l.committed.Segment {
		l.apply(mark{segment: l.marks[0].segment, offset: l.committed.Offset})
	}
	for ; len(l.ddl) > 0 && l.ddl[0].serial <= l.committed.Serial; l.ddl = l.ddl[1:] {
		s.announced = l.ddl[0].announced
	}
	if l.changed {
		l.forgetOldest()
		s.positions, l.changed = &positions{l.HostID, l.FirstStart, maps.Clone(l.Segments)}, false
	}
	return s
}

func (l *ledger) apply(m mark) {
	if m.fate == unlinked && !l.Segments[m.segment.ID].Indexed {
		delete(l.Segments, m.segment.ID)
		l.changed = true
		return
	}
	l.edit(m.segment, func(r *record) {
		r.Offset, r.Finished = max(r.Offset, m.offset), r.Finished || m.fate != stillOpen
	})
}

func (l *ledger) forgetOldest() {
	var ids []int64
	for id, r := range l.Segments {
		if r.Finished && !l.ending[id] {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	for _, id := range ids[:max(0, len(ids)-finishedKept)] {
		delete(l.Segments, id)
	}
}

// disposed lets a segment be taken up again, should it come back.
func (l *ledger) disposed(id int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.ending, id)
}

// skipTo gives up all that lies before a place, in the segments that are there and those that should be.
func (l *ledger) skipTo(end place, present []listed) {
	segments := l.expected()
	for _, s := range present {
		segments = append(segments, s.Segment)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range segments {
		if s.ID < end.Segment {
			l.edit(s, func(r *record) { r.Offset = passedOver })
		} else if s.ID == end.Segment {
			l.edit(s, func(r *record) { r.Offset = max(r.Offset, end.Offset) })
		}
	}
}
