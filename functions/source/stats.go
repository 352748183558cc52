package source

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cqlflow/codec/cql"
)

// Stats counts what a source has done. It may be read while the source runs, and serves any number of runs.
type Stats struct {
	Changes atomic.Int64 // taken from the log or a backfill, changes of schema included
	// Filtered and Netted count changes that made no message of their own, once for each section.
	Filtered, Netted atomic.Int64
	Published        atomic.Int64 // messages that the broker has stored, dead letters included
	DeadLettered     atomic.Int64
	Truncated        atomic.Int64
	Late             atomic.Int64
	Relayed          atomic.Int64 // changes that a reader has sent to the events topic

	Reads atomic.Int64 // of rows and ranges
	// Unconfirmed counts changes whose row was published though no read showed the change.
	Unconfirmed atomic.Int64
	Retries     atomic.Int64 // waits for the database

	waiting atomic.Int64
	input   atomic.Pointer[input] // of the log, while the source runs

	mu     sync.Mutex
	routes []*Route
}

// A Route counts one table's messages to one topic.
type Route struct {
	Keyspace                string
	Table, Topic            string // the former as keyspace.table
	Published, DeadLettered atomic.Int64
}

// Waiting reports whether the source is waiting out an outage of the database.
func (s *Stats) Waiting() bool { return s.waiting.Load() > 0 }

// Lag is how long the source has been behind its log: since it took the oldest change that the broker
// has yet to store, or since it last found the log's end, whichever is longer.
func (s *Stats) Lag() time.Duration {
	if in := s.input.Load(); in != nil {
		return in.lag(time.Now())
	}
	return 0
}

// Routes returns the routes of the tables that have been captured so far.
func (s *Stats) Routes() []*Route {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.routes)
}

func (s *Stats) route(t *cql.Table, topic string) *Route {
	table := t.String()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.routes {
		if r.Table == table && r.Topic == topic {
			return r
		}
	}
	r := &Route{Keyspace: t.Keyspace, Table: table, Topic: topic}
	s.routes = append(s.routes, r)
	return r
}
