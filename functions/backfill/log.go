package backfill

import (
	"context"
	"slices"
	"sync"
	"time"

	"cqlflow/codec/commitlog"
	"cqlflow/functions"
	"cqlflow/functions/source"
)

// rateSlack is how much of a pause is made up for afterwards.
const rateSlack = 50 * time.Millisecond

// A Log yields the rows of one table after another. It implements source.Log.
type Log struct {
	Options
	batches   chan *batch
	committed chan struct{}
	queued    chan struct{}
	// work ends on Close, or with the failure that Next reports.
	work    context.Context
	fail    context.CancelCauseFunc
	running sync.WaitGroup

	// These belong to Next.
	held  *batch
	dueAt time.Time
	entry source.Entry

	// These belong to the survey.
	opened   bool
	unknown  map[Request]time.Time // when each request for a table that is not captured was first seen
	answered []Request             // to be removed once the state is saved

	mu      sync.Mutex
	resting State                      // of the tables that have no job
	jobs    []*job                     // at most one for a table
	current map[commitlog.TableID]*job // those of them whose tables are still captured
	marks   []mark                     // of the entries that are not committed
	serial  uint64
	changed bool
}

// A batch is the rows of one page.
type batch struct {
	mark
	changes []source.Change
	// window is how many of the job's rows may await the broker, under a rate.
	window int
}

// A mark is what the commit of an entry means.
type mark struct {
	job    *job
	serial uint64
	rows   int
	covers Range // all of whose rows are in this entry or in earlier ones
	loose  int   // the change in the job's Loose
	last   bool
}

// Open reads the saved progress and begins to scan. ctx gives only its values. The caller closes the Log.
func Open(ctx context.Context, o Options) (*Log, error) {
	saved, err := o.Store.Load()
	if err != nil {
		return nil, err
	}
	l := &Log{Options: o, batches: make(chan *batch), committed: make(chan struct{}, 1), queued: make(chan struct{}, 1),
		resting: saved, current: map[commitlog.TableID]*job{}, unknown: map[Request]time.Time{}}
	l.surveyTables()
	_ = l.surveyRequests() // watch reports a fault that lasts
	if err := l.save(); err != nil {
		return nil, err
	}
	l.work, l.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	l.running.Go(l.watch)
	l.running.Go(l.scanAll)
	return l, nil
}

// Next waits for the next rows, and for the rate to allow them.
func (l *Log) Next(ctx context.Context) (*source.Entry, error) {
	if l.held == nil {
		select {
		case l.held = <-l.batches:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-l.work.Done():
			return nil, context.Cause(l.work)
		}
	}
	b := l.held
	if err := l.pace(ctx, b); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.serial++
	b.serial = l.serial
	b.job.outstanding += b.rows
	l.held, l.marks = nil, append(l.marks, b.mark)
	l.entry = source.Entry{Position: source.Position{Serial: l.serial}, Changes: b.changes}
	return &l.entry, nil
}

// pace keeps to the rate. It also waits for a broker that has stalled, which would otherwise be met
// with all that had piled up.
func (l *Log) pace(ctx context.Context, b *batch) error {
	if l.Rate == 0 || b.rows == 0 {
		return nil
	}
	for l.isFull(b) {
		select {
		case <-l.committed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if wait := time.Until(l.dueAt); wait > 0 && !functions.Sleep(ctx, wait) {
		return ctx.Err()
	}
	if earliest := time.Now().Add(-rateSlack); l.dueAt.Before(earliest) {
		l.dueAt = earliest
	}
	l.dueAt = l.dueAt.Add(time.Duration(b.rows) * time.Second / time.Duration(l.Rate))
	return nil
}

func (l *Log) isFull(b *batch) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return b.job.outstanding >= b.window
}

// Commit says that the broker has everything up to a position.
func (l *Log) Commit(p source.Position) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for now := time.Now(); len(l.marks) > 0 && l.marks[0].serial <= p.Serial; l.marks = l.marks[1:] {
		m := &l.marks[0]
		if m.job.outstanding -= m.rows; m.job.Ended() {
			continue
		}
		l.changed = true
		if m.job.acknowledge(m, now); m.last {
			l.Logger.Info("backfill finished", "table", m.job.Table, "rows", m.job.Rows, "took", now.Sub(m.job.began).Round(time.Millisecond).String())
		}
	}
	functions.Signal(l.committed)
}

// CaughtUp reports whether every backfill has ended.
func (l *Log) CaughtUp() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !slices.ContainsFunc(l.jobs, func(j *job) bool { return !j.Ended() })
}

// Progress returns the backfills of this run, in the order in which they are done. It is safe from any goroutine.
func (l *Log) Progress() (progress []Progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, j := range l.jobs {
		progress = append(progress, j.Progress)
	}
	return progress
}

// Close stops scanning, and saves what has been committed.
func (l *Log) Close() error {
	l.fail(context.Canceled)
	l.running.Wait()
	return l.save()
}

// update changes what is saved.
func (l *Log) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.changed = true
}

// table returns a table's newest definition, or nil if it is no longer captured.
func (l *Log) table(id commitlog.TableID) *commitlog.Table {
	for _, c := range l.Catalog.Captured() {
		if c.Table.ID == id {
			return c.Table
		}
	}
	return nil
}
