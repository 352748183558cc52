package mapping

import (
	"encoding/binary"
	"time"
	"unsafe"

	"cqlflow/codec/cql"
)

// A Statement is CQL that a plan binds. A plan returns the same pointer for the same text.
type Statement struct {
	CQL       string
	Variables []cql.Column // in marker order

	Delete  bool // it deletes a row, a range or a partition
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
	// More holds any further statements of the write, which go in the same batch and share its time.
	More []Bound

	// PartitionKey is what Cassandra hashes to a token, and PrimaryKey is equal for two rows of a
	// table exactly when their writes can meet in a cell: they are the same row, or the plan writes
	// static columns and they share a partition. For a custom query both are the partition key, or
	// empty if the query does not bind it.
	PartitionKey, PrimaryKey []byte

	OwnTime    int64 // __timestamp, in microseconds
	HasOwnTime bool
	// DeletesMany marks the delete of a range or a partition from a `content: row` topic. It must be timed
	// after the earlier writes to its partition, and before the later ones.
	DeletesMany bool

	storage []byte
	expiry  *expiry
}

// An expiry keeps a TTL counting down while its write waits.
type expiry struct {
	at  int64  // in seconds since 1970
	ttl []byte // the variable, in the row's storage
}

const emptyListSize = 4

// SetsList reports whether the row gives items to a list that a repeat with the same time would double.
func (r *Row) SetsList() bool {
	if r.Statement == nil || r.Statement.guard == nil {
		return false
	}
	for i, cell := range r.Cells {
		if len(cell.Data) > emptyListSize && isList(r.Statement.Variables[i].Type) {
			return true
		}
	}
	return false
}

// SetWriteTime sets the write time of a Timed statement, in microseconds. Call it each time that the
// row is sent: it also sets a mirrored TTL to what is left of it.
func (r *Row) SetWriteTime(micros int64) {
	binary.BigEndian.PutUint64(r.Cells[r.Statement.timeVariable].Data, uint64(micros))
	if r.expiry != nil {
		binary.BigEndian.PutUint32(r.expiry.ttl, uint32(ttlUntil(r.expiry.at, time.Now().Unix())))
	}
}

// Size is the number of bytes that the row keeps alive.
func (r *Row) Size() int {
	cells := cap(r.Cells)
	for _, more := range r.More {
		cells += 1 + cap(more.Cells)
	}
	return int(unsafe.Sizeof(*r)) + cells*int(unsafe.Sizeof(cql.Cell{})) + cap(r.storage)
}
