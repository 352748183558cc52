package cql

import (
	"encoding/binary"
	"fmt"
	"math"
)

// Parts walks the parts of a collection, vector, tuple or UDT:
//
//	parts := NewParts(t, data)
//	for parts.Next() { use parts.Type and parts.Data }
//	return parts.Err()
type Parts struct {
	Count int // a map has two parts for each entry, and null has none

	Index int
	Type  *Type
	Data  []byte // nil for a null member

	whole *Type
	size  int
	r     wireReader
}

// NewParts starts before the first part of data, which may be damaged.
func NewParts(t *Type, data []byte) Parts {
	p := Parts{Index: -1, whole: t, size: len(data), r: wireReader{data: data}}
	if data != nil {
		p.Count = p.r.count(t)
	}
	// Only the members of a tuple or UDT may take no room.
	if p.Count < 0 || p.Count > len(data) && t.Kind != Tuple && t.Kind != UDT {
		p.Count, p.r.short = 0, true
	}
	return p
}

// Next moves to the next part. It returns false at the end, and at damage.
func (p *Parts) Next() bool {
	if p.Index+1 >= p.Count {
		return false
	}
	p.Index++
	p.Type, p.Data = p.whole.partType(p.Index), p.r.part(p.whole)
	return !p.r.short
}

// IsKey reports whether the current part is a map's key.
func (p *Parts) IsKey() bool { return p.whole.Kind == Map && p.Index%2 == 0 }

// Err reports damage, once Next has returned false.
func (p *Parts) Err() error {
	switch {
	case !p.r.short && len(p.r.data) == 0:
		return nil
	case !p.r.short && p.whole.Kind == UDT:
		return fmt.Errorf("the value has more than the %d fields that type %s is known to have", p.Count, QuoteName(p.whole.Name))
	default:
		return damaged(p.whole, p.size)
	}
}

func damaged(t *Type, size int) error {
	return fmt.Errorf("these %d bytes are not a valid %s", size, t)
}

// IsVoid reports a value that has no bytes though its type needs some. Cassandra stores such
// values, as blobAsInt(0x) makes them, and tells them from null.
func (t *Type) IsVoid(data []byte) bool {
	if data == nil || len(data) > 0 {
		return false
	}
	switch t.Kind {
	case Text, ASCII, Blob, Custom, Tuple, UDT:
		return false
	default:
		return true
	}
}

// scalarSizes is 0 for a type whose values differ in size.
var scalarSizes = [len(kindNames)]int{
	Boolean: 1, Tinyint: 1, Smallint: 2, Int: 4, Float: 4, Date: 4,
	Bigint: 8, Counter: 8, Double: 8, Time: 8, Timestamp: 8, UUID: uuidSize, TimeUUID: uuidSize,
}

// CheckScalar reports bytes of a length or layout that no value of t has. It does not look into
// text, or into a type that holds others.
func (t *Type) CheckScalar(data []byte) error {
	var ok bool
	switch t.Kind {
	case Varint:
		ok = len(data) > 0
	case Decimal:
		ok = len(data) > lengthSize
	case Inet:
		ok = len(data) == 4 || len(data) == 16
	case Duration:
		_, _, _, ok = SplitDuration(data)
	default:
		ok = scalarSizes[t.Kind] == 0 || scalarSizes[t.Kind] == len(data)
	}
	if !ok {
		return damaged(t, len(data))
	}
	return nil
}

// SplitDuration returns the parts of a duration, and whether the bytes are one.
func SplitDuration(data []byte) (months, days int32, nanos int64, ok bool) {
	r := wireReader{data: data}
	var d duration
	for i := range d {
		zigzag := r.vint()
		d[i] = int64(zigzag>>1 ^ -(zigzag & 1))
	}
	fits := min(d[monthsPart], d[daysPart]) >= math.MinInt32 && max(d[monthsPart], d[daysPart]) <= math.MaxInt32
	oneSign := min(d[0], d[1], d[2]) >= 0 || max(d[0], d[1], d[2]) <= 0
	return int32(d[monthsPart]), int32(d[daysPart]), d[nanosPart], fits && oneSign && !r.short && len(r.data) == 0
}

// Comparable reports whether a value is well formed throughout, with its integers in their shortest form.
func Comparable(t *Type, data []byte) bool {
	if data == nil || t.IsVoid(data) || t.CheckScalar(data) != nil {
		return false
	}
	switch t.Kind {
	case Varint:
		return isShortest(data)
	case Decimal:
		return isShortest(data[lengthSize:])
	case List, Set, Map, Vector, Tuple, UDT:
		parts := NewParts(t, data)
		for parts.Next() {
			if parts.Data != nil && !Comparable(parts.Type, parts.Data) {
				return false
			}
		}
		return parts.Err() == nil
	default:
		return true
	}
}

func isShortest(integer []byte) bool {
	return len(integer) == 1 || int8(integer[0]) != int8(integer[1])>>7
}

// AppendPart appends one part of a collection, tuple or UDT. Nil is null.
func AppendPart(dst, data []byte) []byte {
	if data == nil {
		return binary.BigEndian.AppendUint32(dst, math.MaxUint32)
	}
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(data))), data...)
}
