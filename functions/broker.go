package functions

import (
	"context"

	"cqlflow/mapping"
)

// A Consumer reads a subscription or a consumer group. One goroutine calls Receive and CaughtUp
// while another calls Ack and Nack.
//
// What it prefetches is bounded in bytes. It may stop delivering while too much is unacknowledged.
type Consumer interface {
	// Receive waits for at least one record, then returns those at hand, up to about a thousand or
	// a few megabytes, in the broker's order for each partition. It waits out outages of the broker
	// and of a schema registry. It returns ctx's error when ctx ends, having lost nothing, so it
	// can be called again. Any other error is permanent.
	Receive(ctx context.Context) ([]Record, error)

	// CaughtUp reports whether the consumer is in touch with the broker, knows its share of the
	// partitions, and has delivered everything that they hold.
	CaughtUp(ctx context.Context) bool

	// Ack acknowledges the assignment's records up to and including receipt, except any given to
	// Nack. It does not wait for the broker, and does nothing once the assignment is not held.
	Ack(a *Assignment, receipt int64)

	// Nack asks for one record to be delivered again later. Records that were acknowledged are not
	// delivered again with it. It reports false where acknowledgement is cumulative, so that no
	// record can be left behind.
	Nack(*Record) bool

	// Close sends outstanding acknowledgements and leaves the subscription, giving up when ctx ends.
	Close(ctx context.Context) error
}

// A Producer publishes to one topic. It is safe for concurrent use.
type Producer interface {
	// Forward publishes a copy of a consumed record, with its key, bytes, headers, event time and
	// schema. The given headers replace any of the same name. Copies are published in the order of
	// the calls. Forward does not wait: done is called once, on any goroutine, when the broker has
	// stored the copy. Outages are waited out, so an error is ctx's or is permanent.
	Forward(ctx context.Context, r *Record, headers []mapping.Header, done func(error))

	// Close releases the producer. Copies not yet stored fail.
	Close()
}
