// Package cql describes Cassandra's types and tables, and converts values to the bytes of its
// native protocol.
package cql

// Kind is a CQL type without its parameters.
type Kind uint8

// The kinds of type. Custom stands for any type that cqlflow cannot write.
const (
	Custom Kind = iota
	ASCII
	Bigint
	Blob
	Boolean
	Counter
	Date
	Decimal
	Double
	Duration
	Float
	Inet
	Int
	Smallint
	Text
	Time
	Timestamp
	TimeUUID
	Tinyint
	UUID
	Varint
	List
	Set
	Map
	Tuple
	UDT
	Vector
)

// A Type is a CQL type. It is not changed once made.
type Type struct {
	Kind   Kind
	Frozen bool // written as one cell; always so for tuples and for whatever a frozen type holds
	// Elems holds the element of a list, set or vector, the key and value of a map, or the members
	// of a tuple or UDT.
	Elems      []*Type
	FieldNames []string // of a UDT, beside Elems
	Name       string   // of a UDT or a Custom type
	Dimension  int      // of a vector
}
