// Package backfill publishes the rows that a table already has. It scans by token range, and gives the
// rows to a source as a second log.
package backfill

import (
	"context"
	"log/slog"

	"cqlflow/codec/change"
	"cqlflow/codec/commitlog"
	"cqlflow/functions/source"
)

// Options is what a backfill runs on.
type Options struct {
	Settings *source.Settings
	Rate     int // the most rows in a second, or 0 for no limit
	// Readers is how many of the datacenter's nodes have a reader, or 0 for all.
	Readers int
	// Again repeats the finished backfills of the tables that have them by default.
	Again bool
	// OnRequest leaves alone every backfill that the Store has no Request for.
	OnRequest bool

	Catalog  Catalog
	Database Database
	Store    Store
	Logger   *slog.Logger
}

// A Catalog knows which tables are captured.
type Catalog interface {
	// Captured returns their newest definitions. It is cheap, and safe for concurrent use.
	Captured() []Captured
}

// A Captured is a table whose changes are published.
type Captured struct {
	Table *commitlog.Table
	// FromBirth says that it is known to have had cdc = true since it was created.
	FromBirth bool
}

// A Database is the cluster. Its methods are safe for concurrent use and make one attempt: an error is
// worth another unless it is a *source.RefusedError.
type Database interface {
	Ring(ctx context.Context, keyspace string) (Ring, error)
	// Scan reads one page, at LOCAL_QUORUM. It returns nil if the table is gone. A column that is gone is null.
	Scan(ctx context.Context, q Query) (*Page, error)
}

// A Ring is how a keyspace's tokens are shared out.
type Ring struct {
	Nodes int // in the datacenter
	// Local is what the datacenter has a replica of, and Own the part for which this node is the first.
	Local, Own Ranges
	// Opaque says that the tokens are not Murmur3's, so that a table can only be read from end to end.
	Opaque bool
}

// A Query asks for the rows of a range, in order.
type Query struct {
	Table *commitlog.Table
	Range Range
	// Whole does without TTLs and the write times of elements. See change.Stored.
	Whole bool
	Rows  int    // at most
	From  []byte // the Next of the page before
}

// A Page is some of a query's rows.
type Page struct {
	Rows []Row
	Next []byte // empty after the last page
}

// A Row is as SELECT gives it, so a partition that has only static values has one, with no clustering key.
type Row struct {
	Token        int64
	PartitionKey []byte
	Columns      []change.Stored // beside the table's
}

// A Store keeps what outlasts the process, and passes on what other processes ask for.
type Store interface {
	Load() (State, error)
	Save(State) error
	// Requests returns those that it can read, even with an error.
	Requests() ([]Request, error)
	Remove(Request) error
}

// A Request asks for a table's rows to be published: those that are left if that has begun, or else all.
type Request struct {
	Table commitlog.TableID
	// OwnShare leaves the rest of the ring to the readers beside the other nodes.
	OwnShare bool
}

// State is the last backfill of each captured table that has had one, or needs none.
type State map[commitlog.TableID]Record

// A Record is one backfill.
type Record struct {
	Progress
	// Requested says that it was asked for, and so goes on whatever the settings say.
	Requested bool `json:"requested,omitempty"`
	// Everything says that it covers the datacenter's part of the ring, not just this reader's share.
	Everything bool `json:"everything,omitempty"`
	// Owed is every token that has been its to scan, and Sent, until it ends, those whose rows the broker has.
	Owed Ranges `json:"owed,omitempty"`
	Sent Ranges `json:"sent,omitempty"`
	// Loose is how many of Rows lie outside Sent, in partitions that were begun. A restart counts those again.
	Loose int64 `json:"loose,omitempty"`
}
