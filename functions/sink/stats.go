package sink

import "sync/atomic"

// Stats counts what a sink has done. It may be read while the sink runs.
type Stats struct {
	Received atomic.Int64 // records taken from the broker
	Written  atomic.Int64 // to all their tables, or filtered out
	Failed   atomic.Int64 // records that could not be written, whatever became of them
	// DeadLettered and Dropped are parts of Failed.
	DeadLettered, Dropped atomic.Int64
	Retries               atomic.Int64 // waits for the database

	waiting atomic.Bool
}

// Waiting reports whether the sink is waiting out an outage of the database.
func (s *Stats) Waiting() bool { return s.waiting.Load() }
