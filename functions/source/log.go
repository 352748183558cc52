package source

import (
	"context"
	"fmt"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
)

// A Log is one node's commit log, cut down to the tables that are captured.
type Log interface {
	// Next waits for the next entry, which is valid until the next call. It is not for concurrent use.
	// An error of ctx loses nothing, so a deadline serves as a time-out; any other is permanent.
	Next(ctx context.Context) (*Entry, error)
	// Commit says that the broker has everything up to and including an entry. It is cheap and safe
	// from any goroutine: the position is saved, and finished segments deleted, in the background.
	Commit(Position)
	// CaughtUp reports whether Next has found the end of what may be read, and no change since. It is
	// safe from any goroutine.
	CaughtUp() bool
}

// A Position is the place in the log just after an entry.
type Position struct {
	Segment, Offset int64
	// Serial counts the entries that Next has returned. It alone orders positions, as the log can go
	// back to an older segment.
	Serial uint64
}

func (p Position) String() string { return fmt.Sprintf("segment %d, offset %d", p.Segment, p.Offset) }

// An Entry is one mutation, some changes of schema, or with neither mere progress, which must be
// committed like the rest. One comes whenever the log has been read to its end.
type Entry struct {
	Position Position
	// Updates are for wanted tables with cdc = true. Each has the newest known definition of its table,
	// which stays the same pointer until the definition changes.
	Updates []commitlog.Update
	// DDL comes before Updates.
	DDL []DDL
}

// A DDL is a change to a captured table. Gaining cdc = true is a create, and losing it an alter.
type DDL struct {
	Op    string     // "create", "alter", "drop" or "truncate"
	Table *cql.Table // as the change left it; for a drop, as it last was
	Time  int64      // microseconds
	CQL   string     // the CREATE statement of Table
}
