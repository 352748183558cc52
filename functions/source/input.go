package source

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"cqlflow/functions"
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
		entry, err := in.log.Next(ctx)
		if err != nil {
			if ctx.Err() != nil {
				break
			}
			return err
		}
		now := time.Now()
		in.observe(now)
		s.take(entry, in.ledger.open(entry, now))
	}
	return nil
}

// anyInput reports whether something is true of one of the inputs.
func (s *source) anyInput(is func(*input) bool) bool { return slices.ContainsFunc(s.inputs, is) }

func (in *input) full() bool       { return in.ledger.full() }
func (in *input) unfinished() bool { return !in.ledger.empty() }
func (in *input) behind() bool     { return !in.log.CaughtUp() }
