package source

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"cqlflow/codec/change"
	"cqlflow/codec/cql"
	"cqlflow/functions"
)

const (
	// drainTime is how long a source that is told to stop goes on with the changes that it has taken.
	drainTime = 5 * time.Second
	// watchInterval is how often it looks whether it is idle, or has drained.
	watchInterval = 10 * time.Millisecond
)

// Options is what a source runs on.
type Options struct {
	Settings
	Log       Log
	Rows      Rows
	Publisher functions.Publisher

	// Tables are those captured at the start, whose topics are made ready before any change comes.
	Tables []*cql.Table
	// Started, unless it is nil, is called once they are.
	Started func()
	// UntilIdle, unless it is 0, ends the run once all is published and no change has come for so long.
	UntilIdle time.Duration

	Stats  *Stats
	Logger *slog.Logger
}

// A source takes entries from the log on one goroutine. A change that needs nothing more is published
// there and then. One that needs a read, or waits to be netted, joins its partition's lane, as do
// all that follow it in that partition until the lane is empty.
type source struct {
	Options
	ledger  *ledger
	parcels sync.Pool
	// work outlasts Run's context by drainTime. Its cause is the first failure.
	work     context.Context
	fail     context.CancelCauseFunc
	stopping atomic.Bool
	idle     atomic.Bool   // only what has been taken already stands in the way of UntilIdle
	wake     chan struct{} // tells the dispatcher to look at the schedule again

	// mu guards the rest, all that it leads to, and the publisher. It is held while Publish blocks,
	// so a slow broker holds everything up.
	mu          sync.Mutex
	catalog     *catalog
	topics      map[string]functions.Topic
	deadLetters functions.Topic
	splitter    change.Splitter
	parcel      *parcel // being composed
	recent      recent
	schedule    schedule
	rowKey      []byte // scratch space
}

var errStopped = errors.New("the source has stopped")

// Run publishes changes until ctx ends, it fails, or it is idle. The publisher may go on committing
// positions until it is closed, so the caller closes it before the log.
func Run(ctx context.Context, o Options) error {
	s := &source{Options: o, ledger: newLedger(o.Log.Commit), wake: make(chan struct{}, 1), topics: map[string]functions.Topic{}}
	s.catalog, s.parcel = newCatalog(&s.Settings, o.Logger), s.newParcel()
	s.work, s.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	intake, stopIntake := context.WithCancel(ctx)
	defer stopIntake()
	context.AfterFunc(s.work, stopIntake)

	var helpers sync.WaitGroup
	helpers.Go(s.dispatch)
	helpers.Go(func() { s.enforceDrainTime(intake) })
	if err := s.start(); err != nil {
		s.fail(err)
	}
	if o.UntilIdle > 0 {
		helpers.Go(func() { s.awaitIdle(intake); stopIntake() })
	}
	s.follow(intake)
	s.drain()
	s.fail(errStopped)
	helpers.Wait()
	if err := context.Cause(s.work); !errors.Is(err, errStopped) {
		return err
	}
	if !s.ledger.empty() {
		s.Logger.Warn("stopped before the broker had every change; the next start sends those again")
	}
	return nil
}

func (s *source) start() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.DeadLetterTopic != "" {
		if s.deadLetters, err = s.openTopic(s.journalTopic(s.DeadLetterTopic)); err != nil {
			return err
		}
	}
	for _, table := range s.Tables {
		if err := s.openTopics(table); err != nil {
			return err
		}
	}
	if s.Started != nil {
		s.Started()
	}
	return nil
}

func (s *source) follow(ctx context.Context) {
	for ctx.Err() == nil && s.work.Err() == nil {
		if s.ledger.full() {
			signal(s.wake)
			if s.ledger.awaitRoom(ctx) != nil {
				return
			}
		}
		entry, err := s.Log.Next(ctx)
		if err != nil {
			if ctx.Err() == nil {
				s.drain() // what came before the damage is still good
				s.fail(err)
			}
			return
		}
		s.take(entry)
	}
}

// drain waits for the broker to have all that was taken from the log, for at most drainTime.
func (s *source) drain() {
	s.stopping.Store(true)
	signal(s.wake)
	for deadline := time.Now().Add(drainTime); !s.ledger.empty() && time.Now().Before(deadline); {
		if !sleep(s.work, watchInterval) {
			return
		}
	}
}

// enforceDrainTime frees whatever is blocked on the broker or the database once time is up.
func (s *source) enforceDrainTime(intake context.Context) {
	<-intake.Done()
	if sleep(s.work, drainTime) {
		s.fail(errStopped)
	}
}

func (s *source) awaitIdle(ctx context.Context) {
	since, changes := time.Now(), s.Stats.Changes.Load()
	for sleep(ctx, watchInterval) {
		if count := s.Stats.Changes.Load(); count != changes || !s.Log.CaughtUp() {
			since, changes = time.Now(), count
		}
		idle := time.Since(since) >= s.UntilIdle
		if idle && s.ledger.empty() {
			return
		}
		if s.idle.Swap(idle) != idle {
			signal(s.wake)
		}
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// locked runs a step that composes and sends. No other runs after one has failed, since it would
// send what that one left half done.
func (s *source) locked(step func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.work.Err() == nil {
		if err := step(); err != nil {
			s.fail(err)
		}
	}
}
