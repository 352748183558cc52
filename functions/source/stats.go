package source

import "sync/atomic"

// Stats counts what a source has done. It may be read while the source runs.
type Stats struct {
	Changes atomic.Int64 // taken from the log, changes of schema included
	// Filtered and Netted count changes that made no message of their own, once for each section.
	Filtered, Netted atomic.Int64
	Published        atomic.Int64 // messages that the broker has stored, dead letters included
	DeadLettered     atomic.Int64
	Truncated        atomic.Int64
	Late             atomic.Int64

	Reads atomic.Int64 // of rows and ranges
	// Unconfirmed counts changes whose row was published though no read showed the change.
	Unconfirmed atomic.Int64
	Retries     atomic.Int64 // waits for the database

	waiting atomic.Int64
}

// Waiting reports whether the source is waiting out an outage of the database.
func (s *Stats) Waiting() bool { return s.waiting.Load() > 0 }
