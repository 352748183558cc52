package mapping

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"cqlflow/codec/cql"
)

// A sampler draws types and their values. It spells the bytes itself, from the native protocol's
// specification, so that none comes from the encoders under test.
type sampler struct {
	*rand.Rand
	udts int
}

func pick[T any](s *sampler, choices ...T) T { return choices[s.IntN(len(choices))] }

// typ draws a frozen type. Cassandra cannot order a duration.
func (s *sampler) typ(depth int, ordered bool) *cql.Type {
	for depth == 0 || s.IntN(3) == 0 {
		if kind := cql.ASCII + cql.Kind(s.IntN(int(cql.Varint))); kind != cql.Counter && (!ordered || kind != cql.Duration) {
			return &cql.Type{Kind: kind}
		}
	}
	t := &cql.Type{Kind: pick(s, cql.List, cql.Set, cql.Map, cql.Tuple, cql.UDT, cql.Vector), Dimension: 1 + s.IntN(3)}
	t.Frozen, t.Elems = t.Kind != cql.Vector, []*cql.Type{s.typ(depth-1, ordered || t.Kind == cql.Set || t.Kind == cql.Map)}
	if t.Kind == cql.Map || (t.Kind == cql.Tuple || t.Kind == cql.UDT) && s.IntN(4) > 0 {
		t.Elems = append(t.Elems, s.typ(depth-1, ordered))
	}
	if s.udts++; t.Kind == cql.UDT {
		t.Name, t.FieldNames = fmt.Sprint("type", s.udts), pick(s, []string{"a", "A"}, []string{"é 1", `"`}, []string{"_0", "_1"}, []string{"key", "value"})[:len(t.Elems)]
	}
	return t
}

func (s *sampler) bytes(size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = pick(s, 0, 0xff, byte(s.Uint32()), byte(s.Uint32()))
	}
	return data
}

// integer favours the ends of the range, and small numbers.
func (s *sampler) integer(bits int) int64 {
	return pick(s, math.MinInt64, math.MaxInt64, int64(s.Uint64()), int64(s.Uint64())>>s.IntN(64)) >> (64 - bits)
}

func bigEndian(n uint64, size int) []byte { return binary.BigEndian.AppendUint64(nil, n)[8-size:] }

func (s *sampler) varint() []byte {
	data := s.bytes(pick(s, 1, 2, 8, 9, 40, 400))
	for len(data) > 1 && int8(data[0]) == int8(data[1])>>7 {
		data = data[1:]
	}
	return data
}

func appendVint(dst []byte, n uint64) []byte {
	extra := 0
	for extra < 8 && n>>(7*(extra+1)) != 0 {
		extra++
	}
	data := append([]byte{0}, bigEndian(n, 8)...)[8-extra:]
	data[0] |= ^byte(0xff >> extra)
	return append(dst, data...)
}

func (s *sampler) duration() (data []byte) {
	negative := s.IntN(2) == 0
	for _, bits := range []int{32, 32, 64} {
		n := pick(s, 0, s.integer(bits))
		if n != 0 && n < 0 != negative {
			n = ^n
		}
		data = appendVint(data, uint64(n<<1^n>>63))
	}
	return data
}

func (s *sampler) text(pieces ...string) []byte {
	text := []byte{}
	for range s.IntN(4) {
		text = append(text, pick(s, pieces...)...)
	}
	return text
}

var asciiPieces = []string{"a", "1", " ", `"`, `\`, "\n", "\x00", "\x7f", ",", ":", "[", "}", "'", "null", "NaN", "0x"}

func (s *sampler) value(t *cql.Type) []byte {
	switch size := map[cql.Kind]int{cql.Tinyint: 1, cql.Smallint: 2, cql.Int: 4, cql.Date: 4, cql.Bigint: 8, cql.Timestamp: 8}[t.Kind]; t.Kind {
	case cql.Tinyint, cql.Smallint, cql.Int, cql.Date, cql.Bigint, cql.Timestamp:
		return bigEndian(uint64(s.integer(8*size)), size)
	case cql.ASCII:
		return s.text(asciiPieces...)
	case cql.Text:
		return s.text(append([]string{"é", "😀", "\u2028", "\ufeff", "\ufffd"}, asciiPieces...)...)
	case cql.Blob:
		return s.bytes(s.IntN(5))
	case cql.Boolean:
		return []byte{byte(s.IntN(2))}
	case cql.Varint:
		return s.varint()
	case cql.Decimal:
		return append(bigEndian(uint64(pick(s, 0, 2, s.IntN(120)-60, 10_000, -10_000)), 4), s.varint()...)
	case cql.Float: // every NaN is stored as Java's
		if bits := pick(s, 0, 1, 1<<31, 0x7f8<<20, 0xff8<<20, s.Uint32(), s.Uint32(), s.Uint32()>>s.IntN(32)); bits<<1 <= 0xff<<24 {
			return bigEndian(uint64(bits), 4)
		}
		return bigEndian(0x7fc<<20, 4)
	case cql.Double:
		if bits := pick(s, 0, 1, 1<<63, 0x7ff<<52, math.MaxUint64, s.Uint64(), s.Uint64(), s.Uint64()>>s.IntN(64)); bits<<1 <= 0x7ff<<53 {
			return bigEndian(bits, 8)
		}
		return bigEndian(0x7ff8<<48, 8)
	case cql.Time:
		return bigEndian(pick(s, 0, 86400e9-1, s.Uint64N(86400e9), s.Uint64N(86400e3)*1e6), 8)
	case cql.Duration:
		return s.duration()
	case cql.Inet:
		return pick(s, s.bytes(4), s.bytes(16), slices.Concat(make([]byte, 10), []byte{0xff, 0xff}, s.bytes(4)))
	case cql.UUID:
		return s.bytes(16)
	case cql.TimeUUID:
		id := s.bytes(16)
		id[6] = 0x10 | id[6]&15
		return id
	}
	return s.composite(t)
}

func appendCell(dst, data []byte) []byte {
	if data == nil {
		return append(dst, 0xff, 0xff, 0xff, 0xff)
	}
	return slices.Concat(dst, bigEndian(uint64(len(data)), 4), data)
}

func hasFixedSize(t *cql.Type) bool {
	fixed := []cql.Kind{cql.Boolean, cql.Int, cql.Float, cql.Bigint, cql.Double, cql.Timestamp, cql.UUID, cql.TimeUUID}
	return slices.Contains(fixed, t.Kind) || t.Kind == cql.Vector && hasFixedSize(t.Elems[0])
}

func (s *sampler) composite(t *cql.Type) (data []byte) {
	switch t.Kind {
	case cql.Vector:
		for range t.Dimension {
			element := s.value(t.Elems[0])
			if !hasFixedSize(t.Elems[0]) {
				data = appendVint(data, uint64(len(element)))
			}
			data = append(data, element...)
		}
		return data
	case cql.Tuple, cql.UDT:
		for _, elem := range t.Elems {
			value := s.value(elem)
			data = appendCell(data, pick(s, nil, value, value, value))
		}
		return data
	}
	elements := make([][]byte, s.IntN(4))
	for i := range elements {
		elements[i] = s.value(t.Elems[0])
	}
	if order := func(a, b []byte) int { return cql.Compare(t.Elems[0], a, b) }; t.Kind != cql.List {
		slices.SortFunc(elements, order)
		elements = slices.CompactFunc(elements, func(a, b []byte) bool { return order(a, b) == 0 })
	}
	data = bigEndian(uint64(len(elements)), 4)
	for _, element := range elements {
		if data = appendCell(data, element); t.Kind == cql.Map {
			data = appendCell(data, s.value(t.Elems[1]))
		}
	}
	return data
}
