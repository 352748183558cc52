package cdclog

import (
	"cmp"
	"slices"
	"time"

	"cqlflow/codec/commitlog"
)

// listInterval is how often the directory is listed. The node makes each segment well before it uses it,
// so this adds no delay to changes.
const listInterval = 250 * time.Millisecond

// A tailer finds the next thing to read among all the segments that are not finished. A newer segment
// never proves that an older one is finished, so each keeps its cursor until it is final.
type tailer struct {
	directory string
	mode      commitlog.Mode
	ledger    *ledger

	segments []*segment // by id
	current  *segment
	listedAt time.Time
}

// next returns a segment that holds something, or nil if there is nothing to read now.
func (t *tailer) next() (*segment, error) {
	if s := t.current; s != nil && s.peek(s.mode) {
		return s, nil
	}
	if time.Since(t.listedAt) >= listInterval {
		if err := t.list(); err != nil {
			return nil, err
		}
	}
	// The node syncs segments in order. So what an older one gained before a newer one showed anything
	// is found by looking again.
	t.current = nil
	for found := t.oldestHolding(); found != t.current; found = t.oldestHolding() {
		if t.current = found; found.err == nil {
			t.leave(slices.Index(t.segments, found))
		}
	}
	return t.current, nil
}

func (t *tailer) oldestHolding() *segment {
	olderIsLive := false
	for _, s := range t.segments {
		if s.isParked() {
			continue
		}
		synced := s.state.Synced
		holding := s.peek(t.modeFor(s, olderIsLive))
		if s.state.Synced > synced {
			t.ledger.learn(s.Segment, func(r *record) { r.Synced, r.Indexed = s.state.Synced, true })
		}
		if holding {
			return s
		}
		s.park()
		olderIsLive = olderIsLive || s.entered && s.leftAt.IsZero()
	}
	return nil
}

func (t *tailer) modeFor(s *segment, olderIsLive bool) commitlog.Mode {
	switch {
	case t.mode == commitlog.Durable && !s.indexed && !s.leftAt.IsZero():
		return commitlog.Early // it will get no index, as it holds no changes, but it may hold DDL
	case t.mode == commitlog.Immediate && olderIsLive && !s.entered:
		return commitlog.Early // only its first marker shows that the older one's entries are all whole
	}
	return t.mode
}

// leave notes that the node has moved on from the oldest n segments.
func (t *tailer) leave(n int) {
	for _, s := range t.segments[:n] {
		if s.leftAt.IsZero() {
			s.leftAt, s.stale = time.Now(), true
		}
	}
}

// list takes up new segments, and those that were seen before, whether they are still there or not.
func (t *tailer) list() error {
	expected := t.ledger.expected()
	files, err := listSegments(t.directory)
	if err != nil {
		return err
	}
	t.listedAt = time.Now()
	for _, id := range expected {
		t.track(id)
	}
	for _, s := range t.segments {
		s.unlisted, s.stale = true, true
	}
	for _, file := range files {
		if s := t.track(file.Segment); s != nil {
			s.unlisted, s.indexed = !file.hasLog, s.indexed || file.hasIndex
		}
	}
	for _, s := range t.segments {
		s.wakeIfChanged()
	}
	t.leave(max(0, len(t.segments)-2)) // all but the one in use and the spare
	return nil
}

// track returns a segment's cursor, or nil if it has been read to its end and awaits disposal.
func (t *tailer) track(id commitlog.Segment) *segment {
	i, found := slices.BinarySearchFunc(t.segments, id.ID, func(s *segment, id int64) int { return cmp.Compare(s.ID, id) })
	if !found {
		saved, ending := t.ledger.lookUp(id.ID)
		if ending {
			return nil
		}
		t.segments = slices.Insert(t.segments, i, &segment{Segment: id, directory: t.directory, offset: saved.Offset,
			state: commitlog.State{Synced: saved.Synced}, indexed: saved.Indexed, entered: saved.Offset > 0})
	}
	return t.segments[i]
}

// drop lets go of a segment that has ended.
func (t *tailer) drop(s *segment) {
	s.close()
	t.segments = slices.DeleteFunc(t.segments, func(other *segment) bool { return other == s })
	t.current = nil
	if len(t.segments) < 2 {
		t.listedAt = time.Time{}
	}
}

func (t *tailer) close() {
	for _, s := range t.segments {
		s.close()
	}
}
