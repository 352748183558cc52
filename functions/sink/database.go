package sink

import (
	"context"
	"errors"

	"cqlflow/codec/cql"
	"cqlflow/mapping"
)

// A Schema describes tables. Its errors are outages unless they are a Failure that says otherwise.
type Schema interface {
	// Version changes whenever any table or type does.
	Version(ctx context.Context) (string, error)
	// Table fails with Stale if there is no such table.
	Table(ctx context.Context, keyspace, name string) (*cql.Table, error)
	// Prepare describes a statement on table, and fails with Refused or Stale if it is not valid.
	Prepare(ctx context.Context, table *cql.Table, statement string) (*mapping.Prepared, error)
}

// A Database is where rows go. It is safe for concurrent use.
type Database interface {
	Schema
	// Replicas returns a comparable value that is equal for partitions held by the same nodes, or
	// nil if that is not known. It does not block.
	Replicas(keyspace string, partitionKey []byte) any
	// Execute sends a request once, and does not retain it.
	Execute(ctx context.Context, r *Request) error
	// IsEmpty reports whether a table is known to hold no row. It gives up quickly.
	IsEmpty(ctx context.Context, table *cql.Table, consistency string) bool
}

// A Request is one statement, or several that go as one unlogged or counter batch.
type Request struct {
	Statements  []mapping.Bound
	Consistency string
	Replicas    any   // from Database.Replicas
	Time        int64 // the write time, in microseconds, of statements that name none
}

// Outcome is what became of a request that failed.
type Outcome uint8

// The outcomes of a failed request.
const (
	Uncertain  Outcome = iota // it may have been applied, as after a timeout
	NotApplied                // it was not applied, and may be later
	Stale                     // it does not fit the table as that is now
	Refused                   // one of its statements can never be applied, and none was
	NoListRead                // the server forbids list updates that read
)

// A Failure is an error from a Database, with its outcome.
type Failure struct {
	Outcome Outcome
	Err     error
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

func outcomeOf(err error) Outcome {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure.Outcome
	}
	return Uncertain
}

// isOutage reports whether asking the same question again may get another answer.
func isOutage(err error) bool {
	outcome := outcomeOf(err)
	return outcome == Uncertain || outcome == NotApplied
}
