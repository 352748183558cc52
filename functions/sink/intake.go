package sink

import (
	"context"
	"sync"
	"time"

	"cqlflow/functions"
)

// roundCredit is the least listening that a delivery counts for, so that a quiet partition is found
// idle even while busy ones never leave the sink waiting.
const roundCredit = 5 * time.Millisecond

// caughtUpPoll is how often a sink that exits when idle asks whether it has caught up.
const caughtUpPoll = 100 * time.Millisecond

// A round is one delivery, or the news that there will be none.
type round struct {
	records  []functions.Record
	at       time.Time
	caughtUp bool
	err      error
}

// An intake receives rounds, one ahead of the sink at most.
type intake struct {
	consumer functions.Consumer
	rounds   chan round

	mu           sync.Mutex
	total        time.Duration
	waitingSince time.Time
}

// listened returns how long the sink has spent waiting for the broker. Time in which it was too busy
// to listen says nothing about whether a partition is idle, and is left out.
func (in *intake) listened() time.Duration {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.waitingSince.IsZero() {
		return in.total
	}
	return in.total + time.Since(in.waitingSince)
}

func (in *intake) run(ctx context.Context, reportCaughtUp bool) {
	for {
		r := in.receive(ctx, reportCaughtUp)
		select {
		case in.rounds <- r:
		case <-ctx.Done():
			return
		}
		if r.err != nil {
			return
		}
	}
}

func (in *intake) receive(ctx context.Context, reportCaughtUp bool) round {
	wait := ctx
	if reportCaughtUp {
		var cancel context.CancelFunc
		wait, cancel = context.WithTimeout(ctx, caughtUpPoll)
		defer cancel()
	}
	in.mu.Lock()
	in.waitingSince = time.Now()
	in.mu.Unlock()

	records, err := in.consumer.Receive(wait)

	in.mu.Lock()
	now := time.Now()
	in.total += max(now.Sub(in.waitingSince), roundCredit)
	in.waitingSince = time.Time{}
	in.mu.Unlock()

	if err != nil && wait.Err() != nil {
		return round{at: now, caughtUp: ctx.Err() == nil && in.consumer.CaughtUp(ctx)}
	}
	return round{records: records, at: now, err: err}
}
