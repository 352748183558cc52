package change

import (
	"encoding/binary"

	"cqlflow/codec/cql"
)

// An element is one cell of a collection or UDT that is not frozen.
type element struct {
	path  []byte // a set's element or a map's key
	field int    // the position of a UDT's field
	data  []byte // a list's element, a map's value or a UDT's field; empty in a set; null if removed
}

// appendElements appends a value of type t that holds these elements, which are in order.
func appendElements(dst []byte, t *cql.Type, elements []element) []byte {
	if t.Kind == cql.UDT {
		for field := range t.Elems {
			if len(elements) > 0 && elements[0].field == field {
				dst, elements = cql.AppendPart(dst, elements[0].data), elements[1:]
			} else {
				dst = cql.AppendPart(dst, nil)
			}
		}
		return dst
	}
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(elements)))
	for _, e := range elements {
		if t.Kind != cql.List {
			dst = cql.AppendPart(dst, e.path)
		}
		if t.Kind != cql.Set {
			dst = cql.AppendPart(dst, e.data)
		}
	}
	return dst
}

// appendPaths appends what Event.Remove holds for these elements of a t.
func appendPaths(dst []byte, t *cql.Type, elements []element) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(elements)))
	for _, e := range elements {
		if t.Kind == cql.UDT {
			name := t.FieldNames[e.field]
			dst = append(binary.BigEndian.AppendUint32(dst, uint32(len(name))), name...)
		} else {
			dst = cql.AppendPart(dst, e.path)
		}
	}
	return dst
}
