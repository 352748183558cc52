package sink

import (
	"bytes"
	"fmt"
	"slices"
	"time"
)

// outageLogInterval keeps hundreds of requests that fail together from each being logged.
const outageLogInterval = 5 * time.Second

// An attempt is a batch of writes for one destination, over all the times that it is sent.
type attempt struct {
	Request
	writes []*write
	backoff

	err                error
	sentAt, answeredAt time.Time
}

// A backoff is the state of waiting out an outage.
type backoff struct {
	failures int
	until    time.Time
}

// A sender is the part of a sink that keeps requests in flight. An attempt holds its place from
// when it is first sent until it is over, so an outage fills the places and stops the rest.
type sender struct {
	requests, answers chan *attempt
	workers           int
	window            window
	active            int             // attempts that hold a place
	ahead             queue[*attempt] // rewrites, and single writes from refused batches, which go first
	delayed           []*attempt
	rewrites          queue[*attempt] // that are not yet due
	idle              []*attempt      // for reuse

	// sendClock is apart from the clock of intake, which it would otherwise push past a pause.
	sendClock      clock
	noListReads    bool
	outageLoggedAt time.Time
}

func newSender(places int) sender {
	return sender{requests: make(chan *attempt, places), answers: make(chan *attempt, places), window: newWindow(places)}
}

// dispatch fills the free places.
func (s *sink) dispatch() {
	for s.active < s.window.size {
		var a *attempt
		switch {
		case s.ahead.len() > 0:
			a = s.ahead.pop()
		case s.batcher.groups > 0:
			a = s.newAttempt()
			a.writes, a.Replicas = s.batcher.next(a.writes)
		default:
			return
		}
		s.active++
		s.send(a)
	}
	s.window.exhausted = s.window.exhausted || s.batcher.groups > 0
}

func (s *sink) newAttempt() *attempt {
	if n := len(s.idle); n > 0 {
		a := s.idle[n-1]
		s.idle = s.idle[:n-1]
		return a
	}
	return new(attempt)
}

// retire frees an attempt's place.
func (s *sink) retire(a *attempt) {
	s.active--
	clear(a.writes)
	clear(a.Statements)
	*a = attempt{writes: a.writes[:0], Request: Request{Statements: a.Statements[:0]}}
	s.idle = append(s.idle, a)
}

// send binds what is still to be written of an attempt, and hands it to a worker.
func (s *sink) send(a *attempt) {
	now := time.Now()
	a.writes = slices.DeleteFunc(a.writes, func(w *write) bool { return !s.stillToWrite(w, now) })
	if len(a.writes) == 0 {
		s.retire(a)
		return
	}
	first := a.writes[0]
	a.Statements, a.Consistency, a.Time = a.Statements[:0], first.to.Consistency, first.time
	if first.row.Statement.Timed || a.Time == 0 {
		a.Time = s.sendClock.next(now)
	}
	for _, w := range a.writes {
		s.bind(a, w)
	}
	// Workers are kept, since a new goroutine would have to grow its stack through the driver again.
	if s.workers < s.active {
		s.workers++
		s.goroutines.Go(s.work)
	}
	a.sentAt = now
	s.requests <- a
}

// stillToWrite brings a write up to date with its table, and concludes it if that leaves nothing to
// send, or if its partition has gone to someone else.
func (s *sink) stillToWrite(w *write, now time.Time) bool {
	if !w.entry.record.Assignment.Held(now) {
		s.writeDone(w, &fault{kind: abandoned})
		return false
	}
	if w.written && s.noListReads { // without its guard, it would double what it came to mend
		s.writeDone(w, nil)
		return false
	}
	if !w.outdated() {
		return true
	}
	w.plan = w.to.plan
	if err := w.plan.Apply(&w.entry.record.Message, &w.row); err != nil {
		s.writeDone(w, &fault{err: err, kind: unmappable})
		return false
	}
	if w.row.Statement == nil {
		s.writeDone(w, nil)
		return false
	}
	if w.row.Statement.Timed && w.time == 0 && !w.row.HasOwnTime {
		w.time = w.entry.writeTime
	}
	return true
}

func (w *write) outdated() bool { return w.to.plan != w.plan && w.to.plan != nil }

func (s *sink) bind(a *attempt, w *write) {
	if w.row.Statement.Timed {
		w.row.SetWriteTime(w.time)
	}
	if w.guarded && !s.noListReads {
		if guard, needed := w.plan.ListGuard(&w.row); needed {
			a.Statements = append(a.Statements, guard)
			if a.Consistency == "ANY" { // which cannot read
				a.Consistency = "LOCAL_ONE"
			}
		}
	}
	a.Statements = append(append(a.Statements, w.row.Bound), w.row.More...)
}

func (s *sink) work() {
	for a := range s.requests {
		a.err = s.Database.Execute(s.draining, &a.Request)
		a.answeredAt = time.Now()
		s.answers <- a
	}
}

func (s *sink) answered(a *attempt) {
	s.countAnswer(a)
	// A failure that comes at once says nothing about load, but a timeout does.
	if latency := a.answeredAt.Sub(a.sentAt); a.err == nil || latency > s.window.best {
		s.window.observe(latency)
	}
	if a.err == nil {
		if a.failures > 0 && len(s.delayed) == 0 && !s.outageLoggedAt.IsZero() {
			s.Log.Info("Cassandra is taking writes again")
			s.outageLoggedAt = time.Time{}
		}
		s.setAsideRewrites(a)
		s.endAttempt(a, nil)
		return
	}
	if s.draining.Err() != nil {
		return
	}
	switch outcomeOf(a.err) {
	case Uncertain:
		s.afterTimeout(a)
	case NotApplied:
		a.guardIfMixed()
		s.resendLater(a, a.err)
	case Stale, Refused:
		s.afterRefusal(a)
	case NoListRead:
		s.afterListReadRefusal(a)
	}
}

// guardIfMixed allows for the server turning a batch away one partition at a time, after it has sent
// the earlier ones on.
func (a *attempt) guardIfMixed() {
	partition := a.writes[0].row.PartitionKey
	if slices.ContainsFunc(a.writes, func(w *write) bool { return !bytes.Equal(w.row.PartitionKey, partition) }) {
		for _, w := range a.writes {
			w.guarded, w.strayed = true, true
		}
	}
}

func (s *sink) endAttempt(a *attempt, f *fault) {
	for _, w := range a.writes {
		s.writeDone(w, f)
	}
	s.retire(a)
}

func (s *sink) afterTimeout(a *attempt) {
	a.writes = slices.DeleteFunc(a.writes, func(w *write) bool {
		w.guarded, w.strayed = true, true
		why := w.row.Statement.Unrepeatable
		if why != "" {
			err := fmt.Errorf("the write to %s may or may not have been applied, and is not retried (%s): %w", w.to.name(), why, a.err)
			s.writeDone(w, &fault{err: err, kind: uncertain})
		}
		return why != ""
	})
	if len(a.writes) == 0 {
		s.retire(a)
		return
	}
	s.resendLater(a, a.err)
}

// afterRefusal blames a record only once the table is known not to have changed, and the record has
// been refused by itself.
func (s *sink) afterRefusal(a *attempt) {
	to := a.writes[0].to
	err := s.Catalog.refresh(s.draining, a.answeredAt)
	if err == nil {
		err = to.ready()
	}
	switch {
	case err != nil:
		s.resendLater(a, err)
	case slices.ContainsFunc(a.writes, (*write).outdated):
		s.send(a)
	case outcomeOf(a.err) == Stale:
		s.resendLater(a, a.err)
	case len(a.writes) > 1:
		for _, w := range a.writes {
			single := s.newAttempt()
			single.writes, single.Replicas = append(single.writes, w), a.Replicas
			s.ahead.push(single)
		}
		s.retire(a)
	default:
		s.endAttempt(a, &fault{err: fmt.Errorf("%s refused it: %w", to.name(), a.err), kind: refused})
	}
}

func (s *sink) afterListReadRefusal(a *attempt) {
	unguarded := 0
	for _, w := range a.writes {
		unguarded += 1 + len(w.row.More)
	}
	if len(a.Statements) == unguarded { // the read is the user's own
		s.afterRefusal(a)
		return
	}
	if !s.noListReads {
		s.noListReads = true
		s.Log.Warn("the server forbids the read that makes a list safe to write twice, so a retry or a replay "+
			"can double a list's elements; set read_before_write_list_operations_enabled, or use frozen lists", "error", a.err)
	}
	s.send(a)
}

func (s *sink) resendLater(a *attempt, cause error) {
	if s.delay(&a.backoff, cause) {
		s.delayed = append(s.delayed, a)
	} else {
		s.endAttempt(a, &fault{kind: abandoned})
	}
}

func (s *sink) resendDue(now time.Time) {
	s.delayed = slices.DeleteFunc(s.delayed, func(a *attempt) bool {
		due := !now.Before(a.until)
		if due {
			s.send(a)
		}
		return due
	})
	for s.rewrites.len() > 0 && !now.Before(s.rewrites.front().until) {
		s.ahead.push(s.rewrites.pop())
	}
}

// delay counts a failure and sets the time of the next try. If there is to be none, it stops the sink.
func (s *sink) delay(b *backoff, cause error) bool {
	b.failures++
	wait, allowed := s.Retry.Delay(b.failures)
	if !allowed {
		s.fail(fmt.Errorf("giving up after retry.maxRetries (%d); nothing unwritten was acknowledged: %w", s.Retry.MaxRetries, cause))
		return false
	}
	now := time.Now()
	b.until = now.Add(wait)
	s.Stats.Retries.Add(1)
	s.Stats.cause.Store(&cause)
	if now.Sub(s.outageLoggedAt) >= outageLogInterval {
		s.outageLoggedAt = now
		s.Log.Warn("cannot write to Cassandra; waiting to try again", "wait", wait, "error", cause)
	}
	return true
}
