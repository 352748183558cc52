package commitlog

// An Update is all that one mutation does to one partition of one table. Any of its parts can come
// together, as after a batch that deletes a partition and fills it again.
//
// Keys, paths and values are in the form of the native protocol. A nil one is null, and an empty one
// is not: even an int can be empty.
type Update struct {
	Table *Table
	// Key is the partition key as Cassandra hashes it, and KeyValues has a value for each of its columns.
	Key       []byte
	KeyValues [][]byte
	// Deletion covers the whole partition, static columns included.
	Deletion Deletion
	// Static is nil unless a static column is touched.
	Static *Row
	// Rows and Ranges are each in storage order. Rows may lie within ranges. Ranges do not overlap:
	// where statements did, the node has cut them up.
	Rows   []Row
	Ranges []Range
}

// Newest returns the latest timestamp in the update, or 0 if there is none above that.
func (u *Update) Newest() int64 {
	newest := max(0, u.Deletion.Timestamp)
	if u.Static != nil {
		newest = max(newest, u.Static.newest())
	}
	for i := range u.Rows {
		newest = max(newest, u.Rows[i].newest())
	}
	for _, r := range u.Ranges {
		newest = max(newest, r.Deletion.Timestamp)
	}
	return newest
}

func (r *Row) newest() int64 {
	newest := max(r.Liveness.Timestamp, r.Deletion.Timestamp)
	for _, c := range r.Cleared {
		newest = max(newest, c.Timestamp)
	}
	for _, c := range r.Cells {
		newest = max(newest, c.Timestamp)
	}
	return newest
}

// A Deletion covers the data in its scope whose timestamps are at most its own. The zero value
// deletes nothing.
type Deletion struct {
	Timestamp int64  // microseconds
	LocalTime uint32 // when the coordinator made it, in seconds since 1970
	Deleted   bool
}

// Expiry is when a write runs out. The zero value is never.
type Expiry struct {
	TTL       int32  // seconds
	ExpiresAt uint32 // seconds since 1970
}

// Liveness is the mark by which INSERT keeps a row in being without any cell. UPDATE leaves none.
type Liveness struct {
	Timestamp int64 // microseconds
	Expiry
	Present bool
}

// A Row is a change to one row. It may hold both a deletion and newer data.
type Row struct {
	Clustering [][]byte // a value for each clustering column; none in a static row
	Liveness   Liveness
	Deletion   Deletion
	// Cleared lists the non-frozen collections and UDTs that are deleted as a whole. Assigning one
	// clears it a microsecond before its new cells.
	Cleared []ColumnDeletion
	// Cells holds each column's cells together, in the order of their paths.
	Cells []Cell
}

// A ColumnDeletion covers all the cells of a non-frozen collection or UDT.
type ColumnDeletion struct {
	Column int // index in Table.Columns
	Deletion
}

// A Cell is a column's value, or one part of a non-frozen collection or UDT:
//
//	column   Path                       Value
//	list     a timeuuid, for order      the element
//	set      the element                empty
//	map      the key                    the value
//	UDT      the field's index (u16)    the field
//	other    nil                        the value
//
// A counter's value is the state of its shards, which gives neither the increment nor the total.
type Cell struct {
	Column    int // index in Table.Columns
	Path      []byte
	Value     []byte // nil in a tombstone, and only there
	Timestamp int64  // microseconds
	Expiry
	Tombstone bool
}

// A Range is a deletion of the rows between two bounds, in storage order: on a descending column
// Start is the larger value.
type Range struct {
	Start, End Bound
	Deletion   Deletion
}

// A Bound is a prefix of the clustering key. With no values it is the edge of the partition.
type Bound struct {
	Values    [][]byte
	Inclusive bool
}
