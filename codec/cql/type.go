// Package cql describes Cassandra's types and tables, and converts values to the bytes of its
// native protocol.
package cql

import (
	"errors"
	"fmt"
	"strings"

	"cqlflow/codec"
)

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

var kindNames = [...]string{
	Custom: "custom", ASCII: "ascii", Bigint: "bigint", Blob: "blob", Boolean: "boolean", Counter: "counter",
	Date: "date", Decimal: "decimal", Double: "double", Duration: "duration", Float: "float", Inet: "inet",
	Int: "int", Smallint: "smallint", Text: "text", Time: "time", Timestamp: "timestamp", TimeUUID: "timeuuid",
	Tinyint: "tinyint", UUID: "uuid", Varint: "varint", List: "list", Set: "set", Map: "map", Tuple: "tuple",
	UDT: "user-defined type", Vector: "vector",
}

// String returns the kind's name in CQL.
func (k Kind) String() string { return kindNames[k] }

// String spells the type as system_schema.columns does.
func (t *Type) String() string {
	var text string
	switch t.Kind {
	case Custom:
		return string(appendQuoted(nil, t.Name, '\''))
	case Vector:
		return fmt.Sprintf("vector<%s, %d>", t.Elems[0], t.Dimension)
	case UDT:
		text = QuoteName(t.Name)
	case List, Set, Map, Tuple:
		elems := make([]string, len(t.Elems))
		for i, elem := range t.Elems {
			elems[i] = elem.String()
		}
		text = t.Kind.String() + "<" + strings.Join(elems, ", ") + ">"
	default:
		return t.Kind.String()
	}
	if t.Frozen {
		return "frozen<" + text + ">"
	}
	return text
}

// MultiCell reports a collection or UDT that is not frozen, which is stored as a cell per element.
func (t *Type) MultiCell() bool {
	return !t.Frozen && (t.Kind == List || t.Kind == Set || t.Kind == Map || t.Kind == UDT)
}

// frozen returns t with itself and all that it holds frozen.
func (t *Type) frozen() *Type {
	if t.Frozen || len(t.Elems) == 0 {
		return t
	}
	c := *t
	c.Frozen = t.Kind != Vector // a vector is one cell, but CQL never calls it frozen
	c.Elems = make([]*Type, len(t.Elems))
	for i, elem := range t.Elems {
		c.Elems[i] = elem.frozen()
	}
	return &c
}

// FixedSize returns the size of a type that a vector or the commit log holds without a length before it, or 0.
// Cassandra leaves tinyint, smallint, date and time out, though their size is fixed too.
func (t *Type) FixedSize() int {
	switch t.Kind {
	case Boolean:
		return 1
	case Int, Float:
		return 4
	case Bigint, Double, Timestamp:
		return 8
	case UUID, TimeUUID:
		return 16
	case Vector:
		return t.Dimension * t.Elems[0].FixedSize()
	default:
		return 0
	}
}

// newComposite makes a list, set, map, tuple or vector, checking the count of its parameters.
func newComposite(kind Kind, elems []*Type, dimension int) (*Type, error) {
	switch {
	case kind == Map && len(elems) != 2:
		return nil, errors.New("map takes a key type and a value type")
	case kind == Vector && (len(elems) != 1 || dimension < 1 || dimension > codec.MaxItems):
		return nil, fmt.Errorf("vector takes an element type and a dimension from 1 to %d", codec.MaxItems)
	case (kind == List || kind == Set) && len(elems) != 1:
		return nil, fmt.Errorf("%s takes one element type", kind)
	case len(elems) == 0:
		return nil, fmt.Errorf("%s takes at least one type", kind)
	}
	t := &Type{Kind: kind, Elems: elems, Dimension: dimension}
	if kind == Tuple || kind == Vector {
		t = t.frozen()
	}
	return t, nil
}
