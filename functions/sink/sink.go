package sink

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"cqlflow/functions"
)

const (
	// drainTime is how long a stopping sink waits for what it has begun.
	drainTime = 6 * time.Second
	// tickInterval is how often it acknowledges, and looks at what is due.
	tickInterval = 50 * time.Millisecond
)

// Options connects a sink to the world.
type Options struct {
	Settings
	Catalog     *Catalog
	Database    Database
	Consumer    functions.Consumer
	DeadLetters functions.Producer // nil if there is no dead-letter topic
	// UntilIdle, if not 0, stops the sink once it has caught up and been quiet for this long.
	UntilIdle time.Duration
	// Earlier, unless it is nil, is shared with the runs before and after this one.
	Earlier *HandedBack
	Stats   *Stats
	Log     *slog.Logger
}

// A sink's state belongs to the goroutine in Run. Others only receive records, and wait for the
// database and the dead-letter topic, and they report through channels.
type sink struct {
	Options
	// running ends when the sink is asked to stop, and draining when it may wait no longer.
	running, draining context.Context
	stop              context.CancelCauseFunc
	goroutines        sync.WaitGroup

	intake     *intake
	pending    round // the part of the last round that has not been taken
	admission  backoff
	quietSince time.Time
	caughtUp   bool // the sink is stopping because there is nothing left
	fatal      error

	ledgers  map[*functions.Assignment]*ledger
	ledgerID uint64
	buffered int // bytes
	busy     int // entries, over all ledgers

	clock   clock
	ties    *tieTable
	batcher *batcher
	mapped  []*write    // scratch for one record
	failed  []failedRow // likewise
	doomed  []*entry    // scratch for one round
	spares  spares

	warnedOfEventTime bool
	unrepeatable      bool // as in a ledger, of any that there has been

	sender
	rejecter
	meter
}

// Run writes records until ctx ends, the sink is idle, or it cannot go on. It then finishes what it
// has begun, for a few seconds at most, and acknowledges what is written. A failure is marked by
// functions.Final if another run would meet it again, or could repeat a write that must not be.
func Run(ctx context.Context, o Options) error {
	s := &sink{
		Options:    o,
		intake:     &intake{consumer: o.Consumer, rounds: make(chan round)},
		quietSince: time.Now(),
		ledgers:    map[*functions.Assignment]*ledger{},
		ties:       newTieTable(),
		batcher:    newBatcher(o.MaxBatchStatements),
		sender:     newSender(o.MaxConcurrentRequests),
		rejecter:   newRejecter(o.Earlier),
	}
	s.startMeter()
	var abandon context.CancelFunc
	s.draining, abandon = context.WithCancel(context.WithoutCancel(ctx))
	s.running, s.stop = context.WithCancelCause(ctx)
	s.goroutines.Go(func() { s.intake.run(s.draining, o.UntilIdle > 0) })
	s.goroutines.Go(func() {
		<-s.running.Done()
		functions.Sleep(s.draining, drainTime)
		abandon()
	})

	s.loop()

	s.acknowledge(true)
	if s.busy > 0 {
		s.Log.Warn("stopping with records unwritten; the broker will deliver them again", "records", s.busy)
	}
	abandon()
	close(s.requests)
	s.goroutines.Wait()
	if s.unrepeatable { // acknowledgements may have been lost with whatever failed
		return functions.Final(s.fatal)
	}
	return s.fatal
}

func (s *sink) loop() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for !s.drained() {
		select {
		case r := <-s.nextRound():
			s.receive(r)
		case r := <-s.answers:
			s.answered(r)
			for range len(s.answers) {
				s.answered(<-s.answers)
			}
		case <-s.forwarded.ready:
			s.settleForwarded()
		case now := <-ticker.C:
			s.resendDue(now)
			s.admit()
			s.acknowledge(false)
			s.measure(now)
			s.spares.trim(now)
		case <-s.draining.Done():
			return
		}
		s.dispatch()
	}
}

// nextRound returns the channel of rounds, or nil while the sink has no room for one.
func (s *sink) nextRound() <-chan round {
	if len(s.pending.records) > 0 {
		return nil
	}
	if s.stopping() && !s.listening() || !s.stopping() && s.full() {
		return nil
	}
	return s.intake.rounds
}

func (s *sink) full() bool {
	return s.buffered >= s.MaxBufferedBytes || s.batcher.sated(s.MaxBufferedBytes)
}

func (s *sink) receive(r round) {
	switch {
	case r.err != nil:
		s.fail(fmt.Errorf("reading from the broker: %w", r.err))
		for _, l := range s.ledgers {
			l.closed = true
		}
	case r.caughtUp && s.busy == 0 && r.at.Sub(s.quietSince) >= s.UntilIdle && !s.stopping():
		s.caughtUp = true
		s.stop(nil)
	default:
		s.pending = r
		if s.Stats.moved.Load() == 0 { // admit may wait for the database, and no tick comes meanwhile
			s.measure(r.at)
		}
		s.admit()
	}
}

// fail stops the sink, which then returns the first such error.
func (s *sink) fail(err error) {
	if s.fatal == nil {
		s.fatal = err
	}
	s.stop(err)
}

func (s *sink) stopping() bool { return s.running.Err() != nil }

func (s *sink) drained() bool { return s.stopping() && s.busy == 0 && !s.listening() }

// listening reports whether a stopping sink still waits to learn if a run of equal times has ended,
// which would let it acknowledge that run.
func (s *sink) listening() bool {
	listened := s.listened()
	for a, l := range s.ledgers {
		if !l.closed && !l.blocked && !a.Revoking() && l.runMayGoOn(listened) {
			return true
		}
	}
	return false
}

// listened is intake.listened, except that a sink that has caught up has nothing to wait for.
func (s *sink) listened() time.Duration {
	if s.caughtUp {
		return s.intake.listened() + tieWait
	}
	return s.intake.listened()
}

// acknowledge tells the consumer how far each assignment is done, and gives up those that are over.
func (s *sink) acknowledge(final bool) {
	now, listened := time.Now(), s.listened()
	for a, l := range s.ledgers {
		s.unrepeatable = s.unrepeatable || l.unrepeatable
		handOver := a.Revoking() && l.busy == 0
		if a.Held(now) {
			if receipt, ok := l.release(now, listened, final || handOver); ok {
				s.Consumer.Ack(a, receipt)
			}
		}
		if handOver {
			a.End()
		}
		if l.busy == 0 && !a.Held(now) {
			for l.open.len() > 0 {
				s.buffered -= l.open.pop().size
			}
			delete(s.ledgers, a)
		}
	}
}

// finish ends the work on an entry. One that is not settled holds back its ledger for good.
func (s *sink) finish(e *entry, settled bool) {
	l := e.ledger
	l.busy--
	s.busy--
	e.settled, s.progressed = settled, true
	l.blocked = l.blocked || !settled
	s.buffered -= l.advance()
	if s.busy == 0 && !e.redone {
		s.quietSince = time.Now()
	}
}
