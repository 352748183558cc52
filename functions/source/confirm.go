package source

import (
	"slices"
	"time"

	"cqlflow/codec/change"
	"cqlflow/codec/cql"
)

// A node logs a write before it applies it, and before a quorum has it, so a read can miss the very
// change that caused it. These are counted from when the change came from the log.
const (
	// settleTime is when a read is trusted that can neither show the change nor show it missing.
	settleTime = 250 * time.Millisecond
	// confirmTime is when one is trusted that seems to miss it. A later delete or an expiry looks the same.
	confirmTime = 2 * time.Second
	firstReread = 5 * time.Millisecond
	// lookAhead is how many of a lane's tasks are searched for one that explains a miss.
	lookAhead = 64
)

// A verdict is what a read says of a change. The greater is the worse.
type verdict int

const (
	confirmed verdict = iota // applying the change would not alter the row
	unproven
	missing
)

// whenToReread returns when to read the row of a round's task again. That is no later than the
// round began if its read will do.
func (s *source) whenToReread(r *round, index int) time.Time {
	t := r.tasks[index]
	v := judge(t.latest, r.reads[index].row, r.began)
	moot := v != confirmed && overtaken(t, r.lane.tasks[index+1:])
	if moot {
		v = unproven
	}
	switch age := r.began.Sub(t.seen); {
	case v == unproven && age < settleTime:
		return t.seen.Add(settleTime)
	case v == missing && age < confirmTime:
		return r.began.Add(min(max(firstReread, 2*age), confirmTime-age))
	case v == missing:
		s.Stats.Unconfirmed.Add(1)
	}
	if v != confirmed && !moot && s.OnUnconfirmed != nil {
		s.OnUnconfirmed(t.latest.ID)
	}
	return r.began
}

// overtaken reports whether a later change may have undone a task's. That one has its own read.
func overtaken(t *task, later []*task) bool {
	return slices.ContainsFunc(later[:min(len(later), lookAhead)], func(other *task) bool {
		return other.event.Time >= t.latest.Time && (isWide(other.event) || sameRow(other.event, t.latest))
	})
}

func judge(e *change.Event, stored *StoredRow, now time.Time) verdict {
	switch {
	case e.Op == change.Snapshot: // a quorum has shown it already
		return confirmed
	case e.Op.Deletes():
		return judgeDelete(e, stored)
	case e.TTL != 0 && e.ExpiresAt <= now.Unix():
		return unproven
	case stored == nil:
		return judgeAbsence(e)
	}
	v := confirmed
	for _, cell := range e.Set {
		switch value, written := stored.Values[cell.Column], stored.WriteTimes[cell.Column]; {
		case change.SameValue(value, cell.Data) || written > e.Time:
		case value != nil && (written == NoWriteTime || written == e.Time):
			v = max(v, unproven)
		default:
			v = missing
		}
	}
	older := func(cell change.Cell) bool { return stored.WriteTimes[cell.Column] < e.Time }
	if slices.ContainsFunc(e.Add, older) || slices.ContainsFunc(e.Remove, older) {
		v = max(v, unproven)
	}
	for _, column := range e.Unread {
		// Increments within a millisecond can have one write time.
		if written := stored.WriteTimes[column]; written < e.Time || written == e.Time && e.Table.Columns[column].Type.Kind == cql.Counter {
			v = max(v, unproven)
		}
	}
	return v
}

func judgeAbsence(e *change.Event) verdict {
	switch {
	case e.Op == change.Insert || len(e.Add) > 0 || slices.ContainsFunc(e.Set, func(c change.Cell) bool { return c.Data != nil }):
		return missing
	case len(e.Unread) > 0:
		return unproven
	}
	return confirmed
}

// judgeDelete looks at the first row that a delete should have covered. If there is one, the write
// times do not tell all: its marker has none, nor have the other rows been seen.
func judgeDelete(e *change.Event, stored *StoredRow) verdict {
	if stored == nil {
		return confirmed
	}
	for i, written := range stored.WriteTimes {
		covered := e.Table.Columns[i].Role != cql.Static || e.Op == change.DeletePartition
		if covered && written != NoWriteTime && written <= e.Time {
			return missing
		}
	}
	return unproven
}
