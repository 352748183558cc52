package sink

import (
	"time"

	"cqlflow/functions"
)

// maxOwnTime leaves room for ties in a write time's 64 bits of microseconds. A producer that gives
// nanoseconds for milliseconds passes it.
const maxOwnTime = 9e15

func fitsWriteTime(millis int64) bool { return -maxOwnTime < millis && millis < maxOwnTime }

// OwnTime returns the millisecond that a record's write time counts from, or 0 if it has none.
func (c *Catalog) OwnTime(r *functions.Record) int64 {
	switch {
	case r.WriteTime != 0, !fitsWriteTime(r.EventTime):
		return 0
	case r.EventTime == 0 && c.usePublishTime:
		return r.PublishTime
	default:
		return r.EventTime
	}
}

// stamp enters a record in its ledger and gives each of its mapped writes a time.
func (s *sink) stamp(e *entry, unmapped bool, now time.Time, heard time.Duration) {
	r, l := e.record, e.ledger
	if !fitsWriteTime(r.EventTime) && !s.warnedOfEventTime {
		s.warnedOfEventTime = true
		s.Log.Warn("an event time is too large to be in milliseconds; such records are written with the clock's time",
			"record", r.Position(), "eventTime", r.EventTime)
	}
	millis := s.Catalog.OwnTime(r)
	l.take(e, millis, heard)

	fixed := r.WriteTime
	if fixed == 0 {
		fixed = s.clock.next(now)
	}
	e.writeTime = fixed
	lower := func(writeTime int64) {
		if e.writeTime == fixed || writeTime < e.writeTime {
			e.writeTime = writeTime
		}
	}
	if millis != 0 && unmapped && !s.Catalog.onlyCustom(r.Topic) {
		s.stampFailed(l, millis, lower)
	}
	for _, w := range s.mapped {
		switch {
		case !w.row.Statement.Timed:
			s.stampUntimed(w, r, fixed)
		case w.row.HasOwnTime:
			s.stampOwn(w, e)
		case millis != 0:
			w.time = s.breakTie(w, l, millis)
			w.guarded = s.mayRepeat(w, r)
			lower(w.time)
		default:
			w.time, w.guarded = fixed, e.redone
		}
	}
}

// breakTie returns the write time of a record whose own time is millis.
func (s *sink) breakTie(w *write, l *ledger, millis int64) int64 {
	if w.row.DeletesMany {
		return s.ties.fence(l, w.to.hash(w.row.PartitionKey), millis)
	}
	return s.ties.raise(l, w.to.hash(w.row.PrimaryKey), func() uint64 { return w.to.hash(w.row.PartitionKey) }, millis)
}

// A failedRow is a table that a record gives no write for.
type failedRow struct {
	row, partition uint64
	known          bool // the record's key did convert
}

// stampFailed finds the times that a record which cannot be mapped would have had. Where its row is
// known it takes its place among the ties, and otherwise a place below them all.
func (s *sink) stampFailed(l *ledger, millis int64, found func(writeTime int64)) {
	unknown := len(s.failed) == 0
	for _, f := range s.failed {
		if f.known {
			found(s.ties.raise(l, f.row, func() uint64 { return f.partition }, millis))
		}
		unknown = unknown || !f.known
	}
	if unknown {
		found(s.ties.below(l, millis))
	}
}

// stampOwn leaves __timestamp untouched. A producer that sends a record twice would then double its
// lists, so the second copy waits for the first and is guarded. A mirror's topic may repeat an event
// at any distance, so there every copy is.
func (s *sink) stampOwn(w *write, e *entry) {
	w.time = w.row.OwnTime
	if w.plan.WritesLists() && (!w.plan.Mirrors() || w.row.SetsList()) {
		key := tieKey{row: w.to.hash(w.row.PrimaryKey), time: w.time}
		w.turn = (key.row + uint64(key.time)) | 1
		w.guarded = w.plan.Mirrors() || s.ties.add(key, 0).count > 0 || e.redone || s.mayRepeat(w, e.record)
	}
}

// stampUntimed orders a statement that has no variable for its time. Increments commute. Most others
// are ordered by the time that their request carries. The rest depend on what came before, or would
// double a list if retried with one time, so they take turns and are timed as they are sent.
func (s *sink) stampUntimed(w *write, r *functions.Record, fixed int64) {
	switch statement := w.row.Statement; {
	case statement.Counter:
	case statement.Conditional || statement.Unrepeatable != "" || w.to.hasList():
		w.turn, w.time = w.to.hash(w.row.PrimaryKey)|1, r.WriteTime
	default:
		w.time = fixed
	}
}

// mayRepeat reports whether an earlier reader may have written the row's lists with this same time.
func (s *sink) mayRepeat(w *write, r *functions.Record) bool {
	if !r.MayRepeat || !w.plan.WritesLists() {
		return false
	}
	d, since := w.to, r.Assignment.Since
	if since.IsZero() {
		return true
	}
	if !d.emptyProbed {
		d.emptyProbed = true
		if at := time.Now(); s.Database.IsEmpty(s.running, d.table, d.Consistency) {
			d.emptyAt = at
		}
	}
	return d.emptyAt.Before(since)
}
