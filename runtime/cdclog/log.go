package cdclog

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"cqlflow/codec/commitlog"
	"cqlflow/functions"
	"cqlflow/functions/source"
)

const (
	// progressEvery is how many entries of other tables may pass before Next reports progress.
	progressEvery = 4096
	// reconcileInterval is how often an idle log is compared with the node's schema.
	reconcileInterval = time.Second
	// After lullTime without a change, polls are lullPoll apart: waking up is most of an idle log's cost.
	lullTime = 5 * time.Second
	lullPoll = 50 * time.Millisecond
	// defaultSyncPeriod is the node's default commitlog_sync_period.
	defaultSyncPeriod = 10 * time.Second
)

// A Log follows a cdc_raw directory. It implements source.Log.
type Log struct {
	options  Options
	poll     time.Duration
	openedAt time.Time
	locks    []*os.File

	ledger   *ledger
	history  *history
	space    *space
	watcher  *watcher
	keeper   *keeper
	counters counters
	caughtUp atomic.Bool
	stop     context.CancelFunc
	running  sync.WaitGroup

	// The rest belongs to Next.
	tailer       tailer
	decoder      *commitlog.Decoder
	announcer    announcer
	entry        source.Entry
	position     source.Position
	owesProgress bool
	reconciledAt time.Time
	caughtUpAt   time.Time
	timer        *time.Timer
	inquiry      inquiry
	verdicts     map[commitlog.TableID]verdict
	failure      error
}

type counters struct {
	unsaved                                            atomic.Pointer[error] // what came of the last save
	saved                                              atomic.Pointer[source.Position]
	entries, bytes, deleted, damaged, missing, unknown atomic.Int64
}

// Next waits for the next entry. Besides those of ctx, its errors are a *DamageError, a *SettingError, a
// *commitlog.UnsupportedError, a fault of the disk, or an outage that outlasted the retries.
func (l *Log) Next(ctx context.Context) (*source.Entry, error) {
	l.entry.Updates = nil
	for passed := 0; l.failure == nil; passed++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		s, err := l.tailer.next()
		switch {
		case err != nil:
		case s == nil:
			if passed = 0; l.reachedEnd() {
				return l.emit(false), nil
			}
			err = l.idle(ctx)
		case s.err != nil:
			if err = l.handleEnd(s); err == nil {
				return l.emit(false), nil
			}
		default:
			err = l.handleEntry(ctx, s)
			if err == nil && (len(l.entry.Updates) > 0 || len(l.announcer.ddl) > 0 || passed >= progressEvery) {
				l.caughtUp.Store(false)
				return l.emit(true), nil // at worst, progress follows
			}
			if errors.Is(err, errPromised) {
				return l.emit(false), nil
			}
		}
		if ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
			l.failure = err
		}
	}
	return nil, l.failure
}

func (l *Log) emit(more bool) *source.Entry {
	l.position.Serial++
	l.entry.More = more
	l.entry.Position, l.entry.DDL, l.announcer.ddl = l.position, l.announcer.ddl, nil
	if len(l.entry.DDL) > 0 {
		l.ledger.noteAnnounced(l.position.Serial, maps.Clone(l.announcer.tables))
	}
	return &l.entry
}

// advance records how far a segment has been read, for when the next entry is committed.
func (l *Log) advance(s *segment, then fate) {
	l.position.Segment, l.owesProgress = s.ID, true
	if l.position.Offset = s.offset; s.offset == passedOver {
		l.position.Offset = 0
	}
	l.ledger.note(mark{l.position.Serial + 1, s.Segment, s.offset, then})
}

// reachedEnd reports whether there is something to say on having read all there is.
func (l *Log) reachedEnd() bool {
	if caughtUp := !l.awaitsSync(); l.caughtUp.Swap(caughtUp) != caughtUp {
		l.caughtUpAt = time.Now()
	}
	if now := time.Now(); now.Sub(l.reconciledAt) >= reconcileInterval {
		l.reconciledAt = now
		l.announcer.reconcile(l.openedAt, now.Add(-l.syncPeriod()-quietTime))
	}
	owed := l.owesProgress || len(l.announcer.ddl) > 0
	l.owesProgress = false
	return owed
}

func (l *Log) syncPeriod() time.Duration {
	return cmp.Or(l.watcher.info.Load().SyncPeriod, defaultSyncPeriod)
}

func (l *Log) idle(ctx context.Context) error {
	if fatal := l.watcher.fatal.Load(); fatal != nil {
		return *fatal
	}
	if time.Since(l.caughtUpAt) > lullTime {
		return l.pause(ctx, functions.UntilBeat(lullPoll))
	}
	return l.pause(ctx, l.poll)
}

func (l *Log) pause(ctx context.Context, d time.Duration) error {
	if l.timer == nil {
		l.timer = time.NewTimer(d)
	}
	l.timer.Reset(d)
	select {
	case <-l.timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// handleEnd deals with a segment that holds something other than an entry.
func (l *Log) handleEnd(s *segment) error {
	if damage, ok := errors.AsType[*commitlog.DamageError](s.err); ok {
		if err := l.damaged(s, damage.Offset, errors.New(damage.Reason)); err != nil {
			return err
		}
		s.leap(s.afterDamage(damage.Offset))
		l.advance(s, stillOpen)
		return nil
	}
	then := unlinked
	switch {
	case errors.Is(s.err, errVanished):
		if err := l.vanished(s); err != nil {
			return err
		}
	case !errors.Is(s.err, io.EOF):
		return s.err
	case !s.unlisted:
		then = finished
	}
	if s.reader != nil && s.reader.Torn() != nil {
		torn := s.reader.Torn()
		l.options.Log.Warn("a segment ends in an unfinished write, as it does when the node crashes",
			"segment", s.path(), "offset", torn.Offset, "reason", torn.Reason)
		l.ledger.learn(s.Segment, func(r *record) { r.Damaged = true }) // it could be damage to the last write
	}
	l.ledger.learn(s.Segment, func(r *record) { r.Indexed = r.Indexed || s.indexed })
	l.advance(s, then)
	l.tailer.drop(s)
	return nil
}

// damaged returns the error that stops the source, unless damage is to be skipped.
func (l *Log) damaged(s *segment, offset int64, cause error) error {
	l.counters.damaged.Add(1)
	if !l.options.SkipDamage {
		return &DamageError{Segment: s.path(), Offset: offset, Err: cause}
	}
	l.options.Log.Error("skipping damage; changes may be lost", "segment", s.path(), "offset", offset, "reason", cause)
	l.ledger.learn(s.Segment, func(r *record) { r.Damaged = true })
	return nil
}

// vanished judges a segment that is gone. The node itself removes those that hold no changes.
func (l *Log) vanished(s *segment) error {
	saved, _ := l.ledger.lookUp(s.ID)
	var cause error
	switch {
	case saved.Finished, s.offset == passedOver:
		return nil
	case s.indexed || saved.Indexed:
		cause = errors.New("the segment held changes and was deleted before it was read to its end, " +
			"by another program or by a node with cdc_block_writes: false")
	case l.space.mayHaveOverflowed():
		cause = errors.New("the segment was deleted before it was read to its end, while cdc_raw was full " +
			"on a node with cdc_block_writes: false")
	default:
		return nil
	}
	l.counters.missing.Add(1)
	// Beside a Log that only looks, the source proper goes on deleting.
	if !l.options.SkipDamage && !l.options.Peek {
		return &DamageError{Segment: s.path(), Offset: s.offset, Missing: true, Err: cause}
	}
	l.options.Log.Error("skipping a missing segment", "segment", s.path(), "offset", s.offset, "reason", cause)
	return nil
}

// Commit says that the broker has everything up to a position.
func (l *Log) Commit(p source.Position) { l.ledger.commit(p) }

// CaughtUp reports whether Next has found the end of the log, and no change since. Changes that await
// the node's sync are not past the end.
func (l *Log) CaughtUp() bool { return l.caughtUp.Load() }

// Stats is safe from any goroutine. With Peek, the directory's use is that at the start.
func (l *Log) Stats() Stats {
	c := &l.counters
	stats := Stats{Entries: c.entries.Load(), Bytes: c.bytes.Load(), DeletedSegments: c.deleted.Load(),
		Damaged: c.damaged.Load(), Missing: c.missing.Load(), Unknown: c.unknown.Load()}
	if saved := c.saved.Load(); saved != nil {
		stats.Position = *saved
	}
	if err := c.unsaved.Load(); err != nil {
		stats.Unsaved = *err
	}
	l.space.describe(&stats)
	return stats
}

// Close saves the last commit and releases the directories. Next must have returned.
func (l *Log) Close() error {
	l.stop()
	l.running.Wait()
	defer l.release()
	if l.options.Peek || l.locks == nil {
		return nil
	}
	return l.keeper.save()
}

func (l *Log) release() {
	l.tailer.close()
	for _, lock := range l.locks {
		_ = lock.Close() // nothing was written to it
	}
	l.locks = nil
}
