package functions

import (
	"context"
	"errors"
	"time"
)

// ClockSkew is how far a reader's clock may be ahead of a merger's.
const ClockSkew = time.Second

// An ExchangeSpec describes the events topic, on which a source's readers and mergers meet.
type ExchangeSpec struct {
	Topic TopicSpec
	// Group is the mergers' consumer group or subscription. It starts at the earliest record, and
	// misses none that a reader sent before any merger ran.
	Group string
	// Retention is how long the topic must keep a record that has been acknowledged.
	Retention time.Duration
}

// An ExchangeHost is a broker as readers and mergers use it. Records on its topics have binary
// values and no schema. Its methods wait out outages, so an error is ctx's or is permanent.
type ExchangeHost interface {
	// PrepareExchange makes the topic and the group if they are missing and the spec allows. The
	// warnings say where the broker keeps less than the spec asks, and how to mend that.
	PrepareExchange(ctx context.Context, spec ExchangeSpec) (warnings []string, err error)
	// NewEventsPublisher returns a publisher of binary values, without transactions, that works
	// beside any other.
	NewEventsPublisher(ctx context.Context) (Publisher, error)
	// JoinExchange joins the group of a prepared exchange.
	JoinExchange(ctx context.Context, spec ExchangeSpec) (Exchange, error)
	// Follow visits the value of each record that is published to a topic of one partition from
	// now on, in no group, until ctx ends. It may miss records during an outage.
	Follow(ctx context.Context, topic string, visit func(value []byte)) error
}

// An Exchange is the events topic as one merger sees it. A partition has one merger at a time, and
// acknowledgement is cumulative. A record's bytes are Value.Data.
type Exchange interface {
	Consumer

	// Earlier visits, oldest first, the records that come before first in its partition and were
	// published at or after since. First is the first record of an assignment, which does not lapse
	// for the time that this takes. After an outage it may visit a record again.
	Earlier(ctx context.Context, first *Record, since time.Time, visit func(value []byte, published time.Time)) error

	// Publisher is what the merger publishes through. The caller closes it, before the exchange.
	Publisher() Publisher

	// Transactional reports whether messages and acknowledgements take effect only at Commit. The
	// publisher then calls done once the open transaction has a call's messages, or is doomed.
	Transactional() bool
	// Commit makes all that was published and acknowledged since the last Commit take effect, or
	// none of it. Nothing may be in flight, and the caller receives nothing between the end of a
	// transaction's last acknowledgement and Commit. After ErrAborted every assignment has ended, and
	// records come again from the last commit. Any other error is ctx's or is permanent.
	Commit(ctx context.Context) error
}

// A Lookahead is an Exchange that can tell where its partitions end. It spares a new merger from reading
// again every backfilled row that waits there.
type Lookahead interface {
	// Later is like Earlier for the records from first to the partition's present end. It may visit others too.
	Later(ctx context.Context, first *Record, visit func(value []byte)) error
}

// ErrAborted is the end of a transaction of which nothing took effect.
var ErrAborted = errors.New("the transaction was aborted")
