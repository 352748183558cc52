package mapping

import (
	"encoding/binary"
	"unsafe"

	"cqlflow/codec/cql"
)

// A Statement is CQL that a plan binds. A plan returns the same pointer for the same text.
type Statement struct {
	CQL       string
	Variables []cql.Column // in marker order

	Delete  bool // it deletes a row
	Counter bool // it writes to a counter table
	// Conditional statements are lightweight transactions, which take the server's time.
	Conditional bool
	// Alone statements cannot go into a protocol batch: they are Conditional, or a BATCH themselves.
	Alone bool
	// Timed statements take their write time as a variable, which Row.SetWriteTime fills.
	Timed bool
	// Unrepeatable says why applying the statement twice differs from applying it once. It is
	// empty when a repeat is harmless.
	Unrepeatable string

	timeVariable int        // index into Variables, if Timed
	slots        []int      // what fills each of Variables
	guard        *Statement // of an insert that sets non-frozen lists
}

// IsWriteTime reports whether the variable at this index is the one that Row.SetWriteTime fills.
func (s *Statement) IsWriteTime(variable int) bool { return s.Timed && variable == s.timeVariable }

// A Bound statement is ready to send.
type Bound struct {
	Statement *Statement
	Cells     []cql.Cell // beside Statement.Variables
}

// A Row is the write that one message makes to one table. It shares no memory with the message or
// the plan's readers, and Plan.Apply reuses its storage.
type Row struct {
	Bound // Statement is nil when the message writes nothing to this table

	// PartitionKey is what Cassandra hashes to a token, and PrimaryKey is equal for two rows of a
	// table exactly when their writes can meet in a cell: they are the same row, or the plan writes
	// static columns and they share a partition. For a custom query both are the partition key, or
	// empty if the query does not bind it.
	PartitionKey, PrimaryKey []byte

	OwnTime    int64 // __timestamp, in microseconds
	HasOwnTime bool

	storage []byte
}

// SetWriteTime sets the write time of a Timed statement, in microseconds.
func (r *Row) SetWriteTime(micros int64) {
	binary.BigEndian.PutUint64(r.Cells[r.Statement.timeVariable].Data, uint64(micros))
}

// Size is the number of bytes that the row keeps alive.
func (r *Row) Size() int {
	return int(unsafe.Sizeof(*r)) + cap(r.Cells)*int(unsafe.Sizeof(cql.Cell{})) + cap(r.storage)
}
