package cdclog

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"cqlflow/codec/commitlog"
)

const (
	// snapshotsPerEntry is how often the node is asked about an entry that does not decode. It can be caught
	// in the middle of a change, so there is a pause and a second time.
	snapshotsPerEntry = 2
	snapshotPause     = 100 * time.Millisecond
)

// An inquiry is the state of asking the node about one entry. It outlives a call of Next.
type inquiry struct {
	answers int
	next    time.Time
	pending <-chan error
}

// handleEntry takes the entry that a segment holds, unless it fails.
func (l *Log) handleEntry(ctx context.Context, s *segment) error {
	var err error
	switch count, first := commitlog.Peek(s.entry.Data); {
	case commitlog.IsSchemaChange(first):
		l.schemaChanged(s)
	case commitlog.MayTruncate(first):
		err = l.truncated(s)
	case !l.isOthers(count, first):
		err = l.decode(ctx, s)
	}
	if err != nil {
		return err
	}
	l.counters.entries.Add(1)
	l.counters.bytes.Add(s.entry.End - s.entry.Offset)
	l.inquiry = inquiry{}
	s.take()
	l.advance(s, stillOpen)
	return nil
}

// isOthers reports whether an entry can be passed over unread. All its updates are in one keyspace.
func (l *Log) isOthers(count int, first commitlog.TableID) bool {
	k := l.history.get(first)
	if k == nil || k.successor != nil {
		return false
	}
	return !l.announcer.captures(k) && (count == 1 || !l.mayWant(k.Definition.Keyspace))
}

func (l *Log) mayWant(keyspace string) bool {
	for _, named := range l.options.Named {
		if named.Keyspace == keyspace {
			return true
		}
	}
	return !IsSystem(keyspace) && l.options.Discovers(keyspace)
}

func (l *Log) schemaChanged(s *segment) {
	defer l.watcher.nudge()
	change, err := l.decoder.SchemaChange(s.entry.Data)
	if err != nil { // the node still tells, and an entry that it cannot explain is damage then
		l.options.Log.Warn("cannot decode a change of schema; the node's own definitions are used", "segment", s.path(),
			"offset", s.entry.Offset, "keyspace", commitlog.SchemaKeyspace(s.entry.Data), "error", err)
		return
	}
	if !IsSystem(change.Keyspace) {
		l.announcer.logged(change, l.history.takeChange(change))
	}
}

func (l *Log) truncated(s *segment) error {
	truncations, err := l.decoder.Truncations(s.entry.Data)
	if err != nil {
		return l.damaged(s, s.entry.Offset, err)
	}
	for _, t := range truncations {
		l.announcer.truncated(t)
	}
	return nil
}

// decode puts an entry's captured updates in l.entry, asking the node for newer definitions if it must.
func (l *Log) decode(ctx context.Context, s *segment) error {
	for {
		updates, err := l.decoder.Decode(s.entry.Data)
		if err != nil {
			if l.history.succeed(func(k *known) bool { return holdsID(s.entry.Data, k) }) {
				continue
			}
			if l.inquiry.answers < snapshotsPerEntry && !l.isJudged(err) {
				if err := l.askNode(ctx); err != nil {
					return err
				}
				continue
			}
			if cause := l.judge(s, updates, err); cause != nil {
				if err := l.damaged(s, s.entry.Offset, cause); err != nil {
					return err
				}
			}
		}
		l.entry.Updates = slices.DeleteFunc(updates, func(u commitlog.Update) bool {
			k := l.history.get(u.Table.ID)
			if k == nil || !l.announcer.captures(k) {
				return true
			}
			l.announcer.written(k)
			if !s.holdsChanges && isUnderCDC(&u, k.Definition.row()) {
				s.holdsChanges = true
				l.ledger.learn(s.Segment, func(r *record) { r.Indexed = true })
			}
			return false
		})
		return nil
	}
}

// isUnderCDC reports whether an update was written while its table had cdc = true. An earlier one can be
// captured too, but the node does not keep a segment for it.
func isUnderCDC(u *commitlog.Update, table commitlog.TableRow) bool {
	return table.CDC && u.Newest() >= table.Timestamp
}

// errPromised puts off a wait until the next call of Next, as the last entry said More.
var errPromised = errors.New("an entry is owed at once")

func (l *Log) askNode(ctx context.Context) error {
	if l.caughtUp.Store(false); l.entry.More {
		return errPromised
	}
	if l.inquiry.pending == nil {
		if err := l.pause(ctx, time.Until(l.inquiry.next)); err != nil {
			return err
		}
		l.inquiry.pending = l.watcher.request()
	}
	select {
	case err := <-l.inquiry.pending:
		l.inquiry = inquiry{answers: l.inquiry.answers + 1, next: time.Now().Add(snapshotPause)}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *Log) isJudged(err error) bool {
	unknown, ok := errors.AsType[*commitlog.UnknownTableError](err)
	return ok && l.verdicts[unknown.ID] != undecided
}

// holdsID reports whether an entry could have an update of a table. Only its no is sure, as a value can
// hold the same bytes.
func holdsID(entry []byte, k *known) bool {
	id := k.Definition.row().ID
	return bytes.Contains(entry, id[:])
}
