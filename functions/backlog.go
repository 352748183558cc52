package functions

import "context"

// A BacklogReader is a Consumer that can ask its broker how much is left. Another goroutine may call
// these two methods while the consumer is in use.
type BacklogReader interface {
	// Backlog counts what is not yet acknowledged in this consumer's partitions, by topic as a record
	// names it. It tries once, and fails if the consumer is out of touch with the broker.
	Backlog(ctx context.Context) (map[string]int64, error)
	CaughtUp(ctx context.Context) bool
}
