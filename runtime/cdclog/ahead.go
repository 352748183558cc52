package cdclog

import (
	"errors"
	"time"

	"cqlflow/codec/commitlog"
)

// A lookout reads a segment's marked entries past its index, which read: durable may not take yet.
type lookout struct {
	reader *commitlog.Reader
	owed   int64 // the end of the last entry that may be captured
	seenAt time.Time
}

// awaitsSync reports whether there are changes that only the node's next sync will let through. The wait is
// bounded, as a node that is down never syncs, and a segment gets no index for writes from before cdc = true.
func (l *Log) awaitsSync() (awaits bool) {
	if l.tailer.mode != commitlog.Durable {
		return false
	}
	for _, s := range l.tailer.segments {
		if s.reader != nil && s.offset != passedOver {
			l.lookAhead(s)
			awaits = awaits || s.offset < s.ahead.owed && time.Since(s.ahead.seenAt) < 2*l.syncPeriod()+quietTime
		}
	}
	return awaits
}

func (l *Log) lookAhead(s *segment) {
	a := &s.ahead
	if a.reader == nil || a.reader.Position() < s.offset {
		a.reader = commitlog.NewReader(s.file, s.Segment, commitlog.Early, s.offset)
	}
	owe := func(end int64) {
		if end > a.owed {
			a.owed, a.seenAt = end, time.Now()
		}
	}
	for {
		entry, err := a.reader.Next(s.state)
		if damage, ok := errors.AsType[*commitlog.DamageError](err); ok {
			owe(damage.Offset + 1)
		}
		if err != nil { // a fault is reported when its turn comes
			return
		}
		count, first := commitlog.Peek(entry.Data)
		if !commitlog.IsSchemaChange(first) && !commitlog.MayTruncate(first) && !l.isOthers(count, first) {
			owe(entry.End)
		}
	}
}
