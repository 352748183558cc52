// Package sink writes records into tables: it maps them to statements, batches those, and
// acknowledges each record once it is written.
package sink

import (
	"cqlflow/functions"
	"cqlflow/mapping"
)

// Settings is what the configuration says about a sink, apart from its connections.
type Settings struct {
	// Topics gives the tables of each topic section, by the section's name.
	Topics map[string][]Target
	Route  *Route // nil unless topics without a section are routed by name

	MaxConcurrentRequests int
	MaxBatchStatements    int
	MaxBufferedBytes      int // of records received and not yet written

	IgnoreErrors Ignore
	// MaxErrorRate is the share of recent records, from 0 to 1, that may fail. 1 turns the check off.
	MaxErrorRate float64
	// UsePublishTime gives a record without an event time its publish time, instead of the clock.
	UsePublishTime bool
	Retry          functions.Retry
	Verbose        bool // log every record's position and outcome
}

// A Target is one table that a topic is written to.
type Target struct {
	mapping.Spec
	Consistency string // upper case, such as LOCAL_ONE
	// Key is the section's configuration key, such as "topic.orders.shop.orders".
	Key string
}

// A Route sends a topic to the table of the same name, with one prefix swapped for the other.
type Route struct {
	TopicPrefix, TablePrefix string
	Target                   // all but Table; Key is "route"
}

// Ignore says which records that can never be written are dropped.
type Ignore uint8

// The values of ignoreErrors.
const (
	IgnoreNone   Ignore = iota
	IgnoreDriver        // those that the server refuses
	IgnoreAll           // those that cannot be mapped too
)
