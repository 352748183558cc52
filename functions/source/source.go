package source

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"cqlflow/codec/change"
	"cqlflow/codec/cql"
	"cqlflow/codec/relay"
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
	Backfill  Log // nil if there is none
	Rows      Rows
	Publisher functions.Publisher

	// Relay, unless it is nil, makes the source a reader, which publishes nothing else.
	Relay *Relay
	// Owns, unless it is nil, reports whether this source is the one to publish a partition's changes.
	// It waits out outages.
	Owns func(ctx context.Context, keyspace string, partitionKey []byte) (bool, error)
	// OnDDL and OnUnconfirmed may be nil, and must not block. The latter hears of each change whose row
	// was published though no read showed the change.
	OnDDL         func(*DDL)
	OnUnconfirmed func(change.ID)

	// Tables are those captured at the start, whose topics are made ready before any change comes.
	Tables []*cql.Table
	// Started, unless it is nil, is called once they are.
	Started func()
	// UntilIdle, unless it is 0, ends the run once all is published and no change has come for so long.
	UntilIdle time.Duration

	Stats  *Stats
	Logger *slog.Logger
}

// A source takes entries from each log on one goroutine. A change that needs nothing more is published
// with its run of entries. One that needs a read, or waits to be netted, joins its partition's lane, as do
// all that follow it in that partition until the lane is empty.
type source struct {
	Options
	inputs  []*input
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
	events      functions.Topic // of the Relay
	records     relay.Encoder
	relayed     []change.Event // scratch space
	touched     touched
	parcel      *parcel // being composed
	recent      recent
	schedule    schedule
	rowKey      []byte // scratch space
}

var errStopped = errors.New("the source has stopped")

// Run publishes changes until ctx ends, it fails, or it is idle. The publisher may go on committing
// positions until it is closed, so the caller closes it before the log.
func Run(ctx context.Context, o Options) error {
	s := &source{Options: o, inputs: []*input{newInput(o.Log)}, wake: make(chan struct{}, 1), topics: map[string]functions.Topic{}}
	if o.Backfill != nil {
		s.inputs = append(s.inputs, newInput(o.Backfill))
	}
	o.Stats.input.Store(s.inputs[0])
	defer o.Stats.input.Store(nil)
	s.touched.seed, s.recent.seed = maphash.MakeSeed(), maphash.MakeSeed()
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
	followers, following := errgroup.WithContext(intake)
	for _, in := range s.inputs {
		followers.Go(func() error { return s.follow(following, in) })
	}
	damage := followers.Wait()
	s.drain() // what came before any damage is still good
	s.fail(cmp.Or(damage, errStopped))
	helpers.Wait()
	if err := context.Cause(s.work); !errors.Is(err, errStopped) {
		return err
	}
	if s.anyInput((*input).unfinished) {
		s.Logger.Warn("stopped before the broker had every change; the next start sends those again")
	}
	return nil
}

func (s *source) start() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Relay != nil {
		if s.events, err = s.openTopic(s.Relay.Topic); err != nil {
			return err
		}
	} else if s.DeadLetterTopic != "" {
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

// drain waits for the broker to have all that was taken from the log, for at most drainTime.
func (s *source) drain() {
	s.stopping.Store(true)
	functions.Signal(s.wake)
	for deadline := time.Now().Add(drainTime); s.anyInput((*input).unfinished) && time.Now().Before(deadline); {
		if !functions.Sleep(s.work, watchInterval) {
			return
		}
	}
}

// enforceDrainTime frees whatever is blocked on the broker or the database once time is up.
func (s *source) enforceDrainTime(intake context.Context) {
	<-intake.Done()
	if functions.Sleep(s.work, drainTime) {
		s.fail(errStopped)
	}
}

func (s *source) awaitIdle(ctx context.Context) {
	since, changes := time.Now(), s.Stats.Changes.Load()
	for functions.Sleep(ctx, watchInterval) {
		if count := s.Stats.Changes.Load(); count != changes || s.anyInput((*input).behind) {
			since, changes = time.Now(), count
		}
		idle := time.Since(since) >= s.UntilIdle
		if idle && !s.anyInput((*input).unfinished) {
			return
		}
		if s.idle.Swap(idle) != idle {
			functions.Signal(s.wake)
		}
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
