// Package change turns the commit log's partition updates into events, each the size of one CQL
// statement, and encodes events, keys and rows as messages. docs/source-messages.md has the formats.
//
// Throughout, a value is its CQL bytes. Nil is null, which differs from empty.
package change

import (
	"bytes"
	"slices"

	"cqlflow/codec/cql"
)

// Op is the kind of statement that an event stands for.
type Op uint8

// The kinds of statement.
const (
	Insert Op = iota
	Update
	Delete // of one row
	DeleteRange
	DeletePartition
	Snapshot // a row that was read from the table, not from the log
)

var opNames = [...]string{
	Insert: "insert", Update: "update", Delete: "delete",
	DeleteRange: "delete_range", DeletePartition: "delete_partition", Snapshot: "snapshot",
}

// String returns the name that messages use.
func (o Op) String() string { return opNames[o] }

// Deletes reports whether o removes a row, a range or a partition.
func (o Op) Deletes() bool { return o == Delete || o == DeleteRange || o == DeletePartition }

// An Event is one change. Applied as a CQL statement with its Time and TTL, it does to a copy of
// the table what the change did to the original.
type Event struct {
	Op    Op
	Table *cql.Table
	ID    ID

	Time      int64 // the write time, in microseconds
	TTL       int32 // in seconds; 0 for none
	ExpiresAt int64 // in seconds since 1970; 0 without a TTL

	PartitionKey []byte // as Cassandra hashes it
	// Key has a value for each column of the primary key. Clustering values are null for a
	// partition, a range and the static columns.
	Key [][]byte

	// Set, Add, Remove and Unread are in column order. Only Add and Remove may share a column.
	Set []Cell // assignments, which replace a collection or UDT whole
	// Add holds values of the columns' own types. In a UDT, a null field is untouched.
	Add []Cell
	// Remove holds CQL lists, of a set's elements, a map's keys or a UDT's field names.
	Remove []Cell
	// Unread names the changed columns whose values the log does not give: lists changed in part,
	// and counters. See Fill.
	Unread []int

	Start, End Bound // of a DeleteRange, in storage order
}

// A Cell is a value for one column.
type Cell struct {
	Column int // an index into the table's Columns
	Data   []byte
}

// A Bound is one end of a range of rows.
type Bound struct {
	Values    [][]byte // a prefix of the clustering key; none when unbounded
	Inclusive bool
}

// Static reports a write to static columns alone.
func (e *Event) Static() bool {
	last := len(e.Key) - 1
	return !e.Op.Deletes() && e.Table.Columns[last].Role == cql.Clustering && e.Key[last] == nil
}

// Fill turns an Unread column into an assignment of data, which it keeps. The event must be a
// Clone. Fill changes Unread, so range over a copy.
func (e *Event) Fill(column int, data []byte) {
	if i := slices.Index(e.Unread, column); i >= 0 {
		e.Unread = slices.Delete(e.Unread, i, i+1)
		e.Set = insertCell(e.Set, Cell{column, data})
	}
}

// Clone returns a copy that shares nothing with e but its Table.
func (e *Event) Clone() *Event {
	c := *e
	s := slabs{
		bytes:  make([]byte, 0, e.Size()),
		values: make([][]byte, 0, len(e.Key)+len(e.Start.Values)+len(e.End.Values)),
		cells:  make([]Cell, 0, len(e.Set)+len(e.Add)+len(e.Remove)),
	}
	c.PartitionKey = s.copyBytes(e.PartitionKey)
	c.Key, c.Start.Values, c.End.Values = s.copyValues(e.Key), s.copyValues(e.Start.Values), s.copyValues(e.End.Values)
	c.Set, c.Add, c.Remove = s.copyCells(e.Set), s.copyCells(e.Add), s.copyCells(e.Remove)
	c.Unread = append([]int(nil), e.Unread...)
	return &c
}

// Size returns the bytes in all of the event's values.
func (e *Event) Size() int {
	size := len(e.PartitionKey)
	for _, values := range [...][][]byte{e.Key, e.Start.Values, e.End.Values} {
		for _, value := range values {
			size += len(value)
		}
	}
	for _, cells := range [...][]Cell{e.Set, e.Add, e.Remove} {
		for _, cell := range cells {
			size += len(cell.Data)
		}
	}
	return size
}

// slabs holds all of a clone's slices in three allocations.
type slabs struct {
	bytes  []byte
	values [][]byte
	cells  []Cell
}

func (s *slabs) copyBytes(data []byte) []byte {
	if data == nil {
		return nil
	}
	s.bytes = append(s.bytes, data...)
	return tail(s.bytes, len(data))
}

func (s *slabs) copyValues(values [][]byte) [][]byte {
	for _, value := range values {
		s.values = append(s.values, s.copyBytes(value))
	}
	return tail(s.values, len(values))
}

func (s *slabs) copyCells(cells []Cell) []Cell {
	for _, cell := range cells {
		s.cells = append(s.cells, Cell{cell.Column, s.copyBytes(cell.Data)})
	}
	return tail(s.cells, len(cells))
}

// tail returns the last n of s, such that appending to them leaves s alone.
func tail[T any](s []T, n int) []T { return slices.Clip(s[len(s)-n:]) }

// insertCell keeps cells in column order. They mostly arrive in it.
func insertCell(cells []Cell, cell Cell) []Cell {
	cells = append(cells, cell)
	for i := len(cells) - 1; i > 0 && cells[i-1].Column > cell.Column; i-- {
		cells[i-1], cells[i] = cells[i], cells[i-1]
	}
	return cells
}

func findCell(cells []Cell, column int) (data []byte, ok bool) {
	i, ok := slices.BinarySearchFunc(cells, column, func(c Cell, column int) int { return c.Column - column })
	if !ok {
		return nil, false
	}
	return cells[i].Data, true
}

// SameValue is bytes.Equal, but tells null from empty.
func SameValue(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }
