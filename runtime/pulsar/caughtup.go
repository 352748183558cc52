package pulsar

import (
	"context"
	"time"
)

// A backlog can hold entries that will never come: another consumer's, the chunks of a producer that
// died, the marks of a transaction. It counts as such once it has stood still for this long.
const (
	sharedQuietTime  = 3 * time.Second
	orderedQuietTime = 30 * time.Second
)

// A quietSpell is a time in which nothing arrived and the broker's counts stood still.
type quietSpell struct {
	since    time.Time
	arrivals int64
	stats    consumerStats
}

func (q *quietSpell) observe(arrivals int64, stats consumerStats) time.Duration {
	if q.since.IsZero() || arrivals != q.arrivals || stats.permits != q.stats.permits || stats.backlog < q.stats.backlog {
		q.since = time.Now()
	}
	q.arrivals, q.stats = arrivals, stats
	return time.Since(q.since)
}

func (s *session) caughtUp(ctx context.Context) (bool, error) {
	if !s.isStandby() && !s.partition.Drained() {
		return false, nil
	}
	err := s.Ask(ctx, s.Probe)
	if err != nil || s.isStandby() {
		return err == nil, err
	}
	stats := s.quiet.stats
	cursor, err := s.AskCursor(ctx)
	patience := sharedQuietTime
	if s.ordered {
		patience = orderedQuietTime
	}
	still := stats.permits > 0 && !stats.blocked && s.partition.Arrivals() == s.quiet.arrivals && time.Since(s.quiet.since) > patience
	// The broker reads its storage for a cursor, so failing to get one is no reason to end the session.
	return err == nil && (s.partition.CaughtUp(cursor, stats.backlog) || still && s.partition.Drained()), nil
}

// CaughtUp implements functions.Consumer.
func (c *consumer) CaughtUp(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, caughtUpTime)
	defer cancel()
	readers, known := c.snapshot()
	if !known {
		return false
	}
	answers := make(chan bool, len(readers))
	for _, r := range readers {
		s := r.session.Load()
		if s == nil {
			return false
		}
		ask := func(ctx context.Context) error {
			yes, err := r.session.Load().caughtUp(ctx) // a later session than s may be the one that runs this
			answers <- yes
			return err
		}
		select {
		case r.errands <- ask:
		case <-s.lost:
			return false
		case <-ctx.Done():
			return false
		}
	}
	for range readers {
		select {
		case yes := <-answers:
			if !yes {
				return false
			}
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// caughtUpTime bounds CaughtUp, which keeps its caller from receiving.
const caughtUpTime = 2 * time.Second
