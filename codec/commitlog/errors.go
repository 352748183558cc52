package commitlog

import (
	"errors"
	"fmt"

	"cqlflow/codec/cql"
)

// ErrPending means that a segment holds nothing more yet. It is returned unwrapped.
var ErrPending = errors.New("the segment holds nothing more yet")

// A DamageError says where a segment cannot be read on.
type DamageError struct {
	Segment Segment
	Offset  int64 // logical
	Reason  string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at offset %d: %s", e.Segment, e.Offset, e.Reason)
}

// A Feature is a reason why an intact segment cannot be read.
type Feature uint8

// The features that a Reader refuses.
const (
	UnknownVersion Feature = iota
	DSEFormat
	Encryption
	UnknownCompressor
)

// An UnsupportedError refuses a whole segment, which should be kept.
type UnsupportedError struct {
	Segment    Segment
	Feature    Feature
	Compressor string // the class, for UnknownCompressor
}

func (e *UnsupportedError) Error() string {
	const supported = "cqlflow reads versions 7 and 8, which Apache Cassandra 4.0, 4.1 and 5.0 write"
	switch {
	case e.Feature == Encryption:
		return fmt.Sprintf("%s is encrypted, which cqlflow cannot read; "+
			"turn off transparent_data_encryption_options in cassandra.yaml", e.Segment)
	case e.Feature == UnknownCompressor:
		return fmt.Sprintf("%s is compressed with %.100q, which cqlflow cannot read; set commitlog_compression in "+
			"cassandra.yaml to LZ4Compressor, SnappyCompressor, DeflateCompressor or ZstdCompressor", e.Segment, e.Compressor)
	case e.Feature == DSEFormat:
		return fmt.Sprintf("%s has version %d, the format of DSE or another DataStax server; %s",
			e.Segment, e.Segment.Version, supported)
	case e.Segment.Version < oldestVersion:
		return fmt.Sprintf("%s has version %d, from Cassandra 3.11 or older; %s", e.Segment, e.Segment.Version, supported)
	default:
		return fmt.Sprintf("%s has version %d, from a Cassandra newer than 5.0; %s", e.Segment, e.Segment.Version, supported)
	}
}

// An UnknownTableError stops an entry at an update whose table the look-up does not know. Updates
// have no sizes, so those after it are out of reach.
type UnknownTableError struct {
	ID     TableID
	Hidden int // how many updates follow the unknown table's
}

func (e *UnknownTableError) Error() string {
	if e.Hidden == 0 {
		return fmt.Sprintf("no table with id %s is known", e.ID)
	}
	return fmt.Sprintf("no table with id %s is known, and its update hides %d more", e.ID, e.Hidden)
}

// An UnknownColumnError names a column that the table's definition has neither now nor as dropped.
type UnknownColumnError struct {
	Table  *Table
	Column string
}

func (e *UnknownColumnError) Error() string {
	return fmt.Sprintf("%s is not known to have a column %.60q", e.Table, e.Column)
}

// An UnknownFieldError reports a UDT value, frozen or not, with more fields than its definition.
type UnknownFieldError struct {
	Table  *Table
	Column string
	Type   *cql.Type
}

func (e *UnknownFieldError) Error() string {
	return fmt.Sprintf("%s.%s holds a field beyond the %d known of type %s",
		e.Table, cql.QuoteName(e.Column), len(e.Type.Elems), cql.QuoteName(e.Type.Name))
}

// A LeftoverError reports bytes after an entry's last update: the main sign of a wrong definition.
type LeftoverError struct {
	Bytes int
}

func (e *LeftoverError) Error() string {
	return fmt.Sprintf("%d bytes follow the last update, so a table's definition does not match the entry", e.Bytes)
}

// A MalformedError reports an entry that makes no sense. As its checksum was right, the likely cause
// is a wrong definition.
type MalformedError struct {
	Table  *Table // nil before the first table id
	Offset int    // within the entry
	Reason string
}

func (e *MalformedError) Error() string {
	if e.Table == nil {
		return fmt.Sprintf("byte %d of the entry: %s", e.Offset, e.Reason)
	}
	return fmt.Sprintf("byte %d of the entry does not match the definition of %s: %s", e.Offset, e.Table, e.Reason)
}
