package cql

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"cqlflow/codec"
	"cqlflow/codec/json"
)

var (
	errNullElement = errors.New("a collection or vector cannot hold null, and empty text counts as null")
	errTooBig      = fmt.Errorf("the value grows past %d MiB", codec.MaxValueBytes>>20)
)

// A composite encodes a type that holds others.
type composite struct {
	t     *Type
	elems []Encoder // beside t.Elems
	// avroNames is beside t.FieldNames, unless Avro spells them all as they are.
	avroNames []string
	exact     bool // see NewExactEncoder

	key     codec.Value // a map's current key, kept here so that it is not allocated each time
	entries []entry
	scratch []byte
}

// An entry locates a set's element, or a map's key and value, among the cells written so far.
type entry struct{ start, keyEnd, end int }

func (c *converter) planComposite(t *Type) (appender, error) {
	inner := *c
	inner.inCollection = c.inCollection || t.Kind != Tuple && t.Kind != UDT
	e := &composite{t: t, elems: make([]Encoder, len(t.Elems)), avroNames: avroNames(t.FieldNames), exact: c.exact}
	for i, elem := range t.Elems {
		var err error
		if e.elems[i], err = inner.plan(elem); err != nil {
			return nil, err
		}
	}
	encode := map[Kind]appender{
		List: e.appendElements, Set: e.appendElements, Map: e.appendMap, Vector: e.appendVector,
		Tuple: e.appendTuple, UDT: e.appendUDT,
	}[t.Kind]
	return func(dst []byte, v *codec.Value) ([]byte, error) {
		if !isText(v) || v.Untyped {
			return encode(dst, v)
		}
		parsed, err := parseLoose(t.Kind, v.Bytes)
		if err != nil {
			return nil, fmt.Errorf("%s is not a %s in JSON: %w", describe(v), t.Kind, err)
		}
		return encode(dst, &parsed)
	}, nil
}

func parseLoose(kind Kind, text []byte) (codec.Value, error) {
	if kind == Map || kind == UDT && !bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
		return json.ParseLoose(text, '{', '}')
	}
	return json.ParseLoose(text, '[', ']')
}

// appendCell appends v after its length, or the length -1 for null.
func appendCell(dst []byte, encode Encoder, v *codec.Value) (out []byte, null bool, err error) {
	start := len(dst)
	dst, null, err = encode(binary.BigEndian.AppendUint32(dst, math.MaxUint32), v)
	if !null {
		binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-lengthSize))
	}
	return dst, null, err
}

// elementError says what is wrong, if anything, with an element that took its collection to size.
func elementError(size int, null bool, err error) error {
	switch {
	case null:
		return errNullElement
	case size > codec.MaxValueBytes:
		return errTooBig
	default:
		return err
	}
}

func (e *composite) appendElements(dst []byte, v *codec.Value) ([]byte, error) {
	if v.Kind != codec.List {
		return nil, mismatch(v, "an array")
	}
	start := len(dst)
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(v.Items)))
	e.entries = e.entries[:0]
	for i := range v.Items {
		out, null, err := appendCell(dst, e.elems[0], &v.Items[i])
		if err = elementError(len(out)-start, null, err); err != nil {
			return nil, fmt.Errorf("element %d: %w", i+1, err)
		}
		if e.t.Kind == Set {
			e.entries = append(e.entries, entry{start: len(dst), keyEnd: len(out), end: len(out)})
		}
		dst = out
	}
	return e.sortEntries(dst, start), nil
}

func (e *composite) appendMap(dst []byte, v *codec.Value) ([]byte, error) {
	if v.Kind != codec.Object {
		return nil, mismatch(v, "an object")
	}
	start := len(dst)
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(v.Items)))
	e.entries = e.entries[:0]
	for i := range v.Items {
		member := &v.Items[i]
		e.key = codec.Value{Kind: codec.String, Bytes: member.Name}
		keyed, null, err := appendCell(dst, e.elems[0], &e.key)
		e.key.Bytes = nil
		if err = elementError(len(keyed)-start, null, err); err != nil {
			return nil, fmt.Errorf("key %d: %w", i+1, err)
		}
		out, null, err := appendCell(keyed, e.elems[1], member)
		if err = elementError(len(out)-start, null, err); err != nil {
			return nil, fmt.Errorf("value of %s: %w", excerpt(member.Name), err)
		}
		e.entries = append(e.entries, entry{start: len(dst), keyEnd: len(keyed), end: len(out)})
		dst = out
	}
	return e.sortEntries(dst, start), nil
}

// sortEntries rewrites the collection at dst[start:] in key order, without repeats. Cassandra
// stores a set or map inside a tuple or UDT as sent, and then cannot match an unsorted one.
// Of equal keys, a set keeps the first and a map the last.
func (e *composite) sortEntries(dst []byte, start int) []byte {
	key := func(a entry) []byte { return dst[a.start+lengthSize : a.keyEnd] }
	if e.exact && slices.ContainsFunc(e.entries, func(a entry) bool { return !Comparable(e.t.Elems[0], key(a)) }) {
		return dst // a key is void, and the table's own order will do
	}
	order := func(a, b entry) int { return Compare(e.t.Elems[0], key(a), key(b)) }
	ascending := true
	for i := 1; i < len(e.entries) && ascending; i++ {
		ascending = order(e.entries[i-1], e.entries[i]) < 0
	}
	if ascending {
		return dst
	}
	slices.SortFunc(e.entries, func(a, b entry) int {
		if e.t.Kind == Map {
			return cmp.Or(order(a, b), b.start-a.start)
		}
		return cmp.Or(order(a, b), a.start-b.start)
	})
	e.entries = slices.CompactFunc(e.entries, func(a, b entry) bool { return order(a, b) == 0 })
	e.scratch = binary.BigEndian.AppendUint32(e.scratch[:0], uint32(len(e.entries)))
	for _, kept := range e.entries {
		e.scratch = append(e.scratch, dst[kept.start:kept.end]...)
	}
	return append(dst[:start], e.scratch...)
}

func (e *composite) appendVector(dst []byte, v *codec.Value) ([]byte, error) {
	if err := checkArray(v, e.t.Dimension); err != nil {
		return nil, err
	}
	start, sized := len(dst), e.t.FixedSize() == 0
	for i := range v.Items {
		element, null, err := e.elems[0](e.scratch[:0], &v.Items[i])
		if err = elementError(len(dst)-start+len(element), null, err); err != nil {
			return nil, fmt.Errorf("element %d: %w", i+1, err)
		}
		if !sized && len(element) == 0 {
			return nil, fmt.Errorf("element %d: %w", i+1, errNullElement)
		} else if sized {
			dst = appendVint(dst, uint64(len(element)))
		}
		dst, e.scratch = append(dst, element...), element
	}
	return dst, nil
}

func checkArray(v *codec.Value, length int) error {
	if v.Kind != codec.List {
		return mismatch(v, "an array")
	}
	if len(v.Items) != length {
		return fmt.Errorf("expected an array of length %d, not %d", length, len(v.Items))
	}
	return nil
}
