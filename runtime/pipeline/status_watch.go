package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"cqlflow/functions"
	"cqlflow/runtime/ops"
)

const (
	askInterval = 2 * time.Second
	askTime     = 5 * time.Second
	// silenceLimit is how long a server may go without answering before the pipeline counts as stuck.
	silenceLimit = 10 * time.Second

	theDatabase = "Cassandra"
	theBroker   = "the broker"
)

// A watch is what is known of a pipeline beyond its counts.
type watch struct {
	journal ops.Journal

	mu       sync.Mutex
	phase    ops.State // while it is not running
	failure  error     // that led to the phase
	restarts int64
	// downSince is when the pipeline last stopped running, or was made, less its lag at the time.
	downSince time.Time

	contacts map[string]*contact // by server
	backlog  map[string]int64
	// withheld lasts while the broker has records for an idle sink and delivers none, and unmoved while
	// a source has changes and finishes none.
	withheld, unmoved spell
}

// A contact is how a server has lately answered.
type contact struct {
	heard time.Time
	err   error
}

// A spell is a time in which work has waited and a count of progress has stood still.
type spell struct {
	since    time.Time
	progress int64
}

func (s *spell) observe(waiting bool, progress int64) {
	if !waiting {
		s.since = time.Time{}
	} else if s.since.IsZero() || progress != s.progress {
		s.since, s.progress = time.Now(), progress
	}
}

func (s *spell) length(progress int64) time.Duration {
	if s.since.IsZero() || progress != s.progress {
		return 0
	}
	return time.Since(s.since)
}

// Watch readies a pipeline that is not yet open for Snapshot, OpenWatched and Supervise.
func (p *Pipeline) Watch() {
	p.watch = &watch{phase: ops.Starting, downSince: time.Now(), contacts: map[string]*contact{}}
	p.Log = p.watch.journal.Tap(p.Log)
}

// keepAsking asks a server something now and then until it is stopped, so that an outage shows even
// while there is no work.
func (p *Pipeline) keepAsking(ctx context.Context, server string, ask func(context.Context) error) (stop func()) {
	w := p.watch
	if w == nil {
		return func() {}
	}
	c := &contact{heard: time.Now()}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.contacts[server] = c
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for ctx.Err() == nil {
			attempt, cancel := context.WithTimeout(ctx, askTime)
			err := ask(attempt)
			cancel()
			w.mu.Lock()
			if c.err = err; err == nil {
				c.heard = time.Now()
			}
			w.mu.Unlock()
			functions.Sleep(ctx, askInterval)
		}
	}()
	return func() {
		cancel()
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.contacts, server)
	}
}

func (p *Pipeline) watchDatabase(ctx context.Context) (stop func()) {
	cluster := p.cluster
	if cluster == nil {
		return func() {}
	}
	return p.keepAsking(ctx, theDatabase, func(ctx context.Context) error {
		_, err := cluster.Version(ctx)
		return err
	})
}

func (p *Pipeline) watchBacklog(ctx context.Context, consumer functions.Consumer) (stop func()) {
	reader, ok := consumer.(functions.BacklogReader)
	if !ok {
		return func() {}
	}
	var received int64
	return p.keepAsking(ctx, theBroker, func(ctx context.Context) error {
		backlog, err := reader.Backlog(ctx)
		before := received
		received = p.Stats.Received.Load()
		// A backlog alone proves nothing: it may be others' records, or marks that are never delivered.
		withheld := err == nil && received == before && p.Stats.Stalled() == 0 &&
			slices.ContainsFunc(slices.Collect(maps.Values(backlog)), func(n int64) bool { return n > 0 }) && !reader.CaughtUp(ctx)
		w := p.watch
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.withheld.observe(withheld, received); err == nil {
			w.backlog = backlog
		}
		return err
	})
}

// silence returns how long a server has not answered and why, or 0 if that is within the limit.
func (w *watch) silence(server string) (time.Duration, string) {
	c := w.contacts[server]
	if c == nil || time.Since(c.heard) < silenceLimit {
		return 0, ""
	}
	silence := time.Since(c.heard)
	reason := fmt.Sprintf("out of touch with %s for %s", server, silence.Round(time.Second))
	if c.err != nil && !errors.Is(c.err, context.DeadlineExceeded) {
		reason += ": " + c.err.Error()
	}
	return silence, reason
}
