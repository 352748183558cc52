package source

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"cqlflow/functions"
)

// A run of entries ends at so many of them, or at so many bytes of messages.
const (
	runEntries = 128
	runBytes   = 64 << 10
)

// An input is a log that a source follows, and what it has taken from it and not finished.
type input struct {
	log    Log
	ledger *ledger
	level  atomic.Int64 // when the log was last seen caught up, in nanoseconds since 1970
}

func newInput(log Log) *input {
	in := &input{log: log, ledger: newLedger(log.Commit)}
	in.level.Store(time.Now().UnixNano())
	return in
}

func (in *input) observe(now time.Time) {
	if in.log.CaughtUp() {
		in.level.Store(now.UnixNano())
	}
}

func (in *input) lag(now time.Time) time.Duration {
	in.observe(now)
	return max(now.Sub(time.Unix(0, in.level.Load())), in.ledger.age(now))
}

// follow takes a log's entries until ctx ends. A failure of the log ends the intake of all.
func (s *source) follow(ctx context.Context, in *input) error {
	for ctx.Err() == nil && s.work.Err() == nil {
		if in.ledger.full() {
			functions.Signal(s.wake)
			if in.ledger.awaitRoom(ctx) != nil {
				break
			}
		}
		if err := s.takeRun(ctx, in); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// takeRun waits for an entry, and takes it and those that are ready behind it. What need not wait is
// published in one call, so a backlog pays for that once in many changes. An error is the log's.
func (s *source) takeRun(ctx context.Context, in *input) error {
	entry, logErr := in.log.Next(ctx)
	if logErr != nil {
		return logErr
	}
	now := time.Now()
	in.observe(now)
	first := in.ledger.open(entry, now) // it holds back the whole run
	s.locked(func() (failure error) {
		if failure = s.take(entry, first); failure != nil {
			return failure
		}
		for count := 1; entry.More && count < runEntries && len(s.parcel.data) < runBytes && !in.ledger.full(); count++ {
			if entry, logErr = in.log.Next(ctx); logErr != nil {
				break
			}
			t, before := in.ledger.open(entry, now), *s.parcel
			if failure = s.take(entry, t); failure != nil {
				*s.parcel = before // the earlier entries are still good, and t keeps this one uncommitted
				break
			}
			t.release(0)
		}
		if err := s.send(first); err != nil {
			return err
		}
		first.release(0)
		return failure
	})
	return logErr
}

// anyInput reports whether something is true of one of the inputs.
func (s *source) anyInput(is func(*input) bool) bool { return slices.ContainsFunc(s.inputs, is) }

func (in *input) full() bool       { return in.ledger.full() }
func (in *input) unfinished() bool { return !in.ledger.empty() }
func (in *input) behind() bool     { return !in.log.CaughtUp() }
