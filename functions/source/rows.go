package source

import (
	"context"
	"math"

	"cqlflow/codec/commitlog"
)

// Rows reads tables as they are now, at LOCAL_QUORUM. It is safe for concurrent use.
type Rows interface {
	// Read visits the selected rows in storage order, a bounded page at a time, until visit returns
	// false. visit may keep the row, and may block. Read makes one attempt: an error is worth
	// another unless it is a *RefusedError.
	//
	// The table may have changed since the selection's definition of it. Key columns are then matched
	// by position, a column that is gone is null, and a table that was dropped, or replaced by one
	// with another id, has no rows.
	Read(ctx context.Context, s Selection, visit func(*StoredRow) bool) error
}

// A Selection is some of one partition's rows.
type Selection struct {
	Table *commitlog.Table
	// Key has a value for each column of the partition key, or of the whole primary key.
	Key [][]byte
	// Start and End, with a partition key, keep exactly the rows that a deletion with these bounds covers.
	Start, End commitlog.Bound
	// Static, with a partition key, asks for one row that holds only that key and the static columns.
	// There is none if the partition is empty.
	Static bool
}

// A StoredRow is a row as SELECT gives it. So a partition that has only static values has one row,
// whose clustering columns are null.
type StoredRow struct {
	// Values holds the CQL bytes of each of Selection.Table.Columns, or nil for null.
	Values [][]byte
	// WriteTimes is beside Values, in microseconds. For a non-frozen collection or UDT it is that of
	// the newest part.
	WriteTimes []int64
}

// NoWriteTime is the write time of a key column, of a null, and of a column for which the server
// gives none.
const NoWriteTime = math.MinInt64

// A RefusedError is a failure that waiting will not cure, such as a missing permission.
type RefusedError struct{ Err error }

func (e *RefusedError) Error() string { return e.Err.Error() }

func (e *RefusedError) Unwrap() error { return e.Err }
