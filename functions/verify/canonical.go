package verify

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"cqlflow/codec/cql"
)

// canonical returns the same bytes for all spellings of one value, as far as the topic can carry it. It
// never changes data, and returns it as it is if it is damaged.
func (s *subject) canonical(t *cql.Type, data []byte) []byte {
	if data == nil || t.IsVoid(data) { // which messages show as null
		return nil
	}
	switch t.Kind {
	case cql.List, cql.Set, cql.Map, cql.Tuple, cql.UDT, cql.Vector:
		return s.canonicalParts(t, data)
	case cql.Time:
		if s.cutsTimes && len(data) == 8 {
			return binary.BigEndian.AppendUint64(nil, binary.BigEndian.Uint64(data)/1000*1000)
		}
	case cql.Boolean:
		if data[0] > 1 {
			return []byte{1}
		}
	case cql.Float:
		if len(data) == 4 && math.IsNaN(float64(math.Float32frombits(binary.BigEndian.Uint32(data)))) {
			return []byte{0x7f, 0xc0, 0, 0}
		}
	case cql.Double:
		if len(data) == 8 && math.IsNaN(math.Float64frombits(binary.BigEndian.Uint64(data))) {
			return []byte{0x7f, 0xf8, 0, 0, 0, 0, 0, 0}
		}
	case cql.Varint:
		return shortest(data)
	case cql.Decimal:
		if len(data) > wordBytes && len(shortest(data[wordBytes:])) < len(data)-wordBytes {
			return slices.Concat(data[:wordBytes], shortest(data[wordBytes:]))
		}
	}
	return data
}

func shortest(integer []byte) []byte {
	for len(integer) > 1 && int8(integer[0]) == int8(integer[1])>>7 {
		integer = integer[1:]
	}
	return integer
}

// An element is a part of a collection, tuple or UDT: a set's element or a map's key is its path.
type element struct{ path, data []byte }

func (s *subject) canonicalParts(t *cql.Type, data []byte) []byte {
	elements, ok := s.split(t, data)
	switch {
	case !ok:
		return data
	case t.Kind == cql.Vector:
		return patchVector(data, elements)
	}
	return join(t, elements)
}

// patchVector puts canonical elements into a vector of floats, the one kind that has several spellings of one size.
func patchVector(data []byte, elements []element) []byte {
	var joined []byte
	for _, e := range elements {
		joined = append(joined, e.data...)
	}
	if len(joined) == len(data) {
		return joined
	}
	return data
}

// split returns a value's elements in canonical form. In a tuple or UDT, the path is the position.
func (s *subject) split(t *cql.Type, data []byte) (elements []element, ok bool) {
	parts := cql.NewParts(t, data)
	for parts.Next() {
		switch value := s.canonical(parts.Type, parts.Data); {
		case t.Kind == cql.Set, parts.IsKey():
			elements = append(elements, element{value, []byte{}})
		case t.Kind == cql.Map:
			elements[len(elements)-1].data = value
		case t.Kind == cql.List, t.Kind == cql.Vector:
			elements = append(elements, element{data: value})
		case value != nil:
			elements = append(elements, element{fieldPath(parts.Index), value})
		}
	}
	return elements, parts.Err() == nil
}

func fieldPath(index int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(index)) }

// join is the reverse of split, in any order but a list's. A column that is not frozen is null when empty.
func join(t *cql.Type, elements []element) (data []byte) {
	if len(elements) == 0 && t.MultiCell() {
		return nil
	}
	if t.Kind == cql.Tuple || t.Kind == cql.UDT {
		fields := make([][]byte, len(t.Elems))
		for _, e := range elements {
			fields[binary.BigEndian.Uint32(e.path)] = e.data
		}
		for _, field := range fields {
			data = cql.AppendPart(data, field)
		}
		return data
	}
	if t.Kind != cql.List {
		elements = inOrder(t.Elems[0], elements)
	}
	data = binary.BigEndian.AppendUint32(data, uint32(len(elements)))
	for _, e := range elements {
		if t.Kind != cql.List {
			data = cql.AppendPart(data, e.path)
		}
		if t.Kind != cql.Set {
			data = cql.AppendPart(data, e.data)
		}
	}
	return data
}

func inOrder(t *cql.Type, elements []element) []element {
	compare := func(a, b element) int { return cql.Compare(t, a.path, b.path) }
	if slices.ContainsFunc(elements, func(e element) bool { return !cql.Comparable(t, e.path) }) {
		compare = func(a, b element) int { return bytes.Compare(a.path, b.path) }
	}
	slices.SortStableFunc(elements, compare)
	return slices.CompactFunc(elements, func(a, b element) bool { return compare(a, b) == 0 })
}

func identical(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

func (s *subject) equal(t *cql.Type, a, b []byte) bool {
	return identical(a, b) || identical(s.canonical(t, a), s.canonical(t, b))
}

// isNull reports a value that a SELECT would show as null.
func (s *subject) isNull(t *cql.Type, data []byte) bool {
	switch {
	case data == nil:
		return true
	case !t.MultiCell():
		return false
	case t.Kind == cql.UDT:
		return s.canonical(t, data) == nil
	}
	return len(data) <= wordBytes
}
