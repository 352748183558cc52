package cql

import (
	"encoding/binary"
	"math/big"
	"math/bits"
)

// The layouts of composite values, where a cell is a 32-bit length (-1 for null) and that many bytes:
//
//	list, set    count(32), a cell for each element
//	map          count(32), a cell for each key and each value
//	tuple, UDT   a cell for each member; those left off the end are null
//	vector       the elements back to back, each after a vint length unless its size is fixed
const lengthSize = 4

// appendVint appends Cassandra's unsigned vint, whose first byte starts with a one bit for each
// byte that follows.
func appendVint(dst []byte, n uint64) []byte {
	extra := min((bits.Len64(n|1)-1)/7, 8)
	dst = append(dst, ^byte(0xff>>extra)|byte(n>>(8*extra)))
	for i := extra - 1; i >= 0; i-- {
		dst = append(dst, byte(n>>(8*i)))
	}
	return dst
}

// A wireReader reads CQL bytes. Reading past the end sets short, and gives nil and zeros from then on.
type wireReader struct {
	data  []byte
	short bool
}

func (r *wireReader) take(n uint64) []byte {
	if r.short || n > uint64(len(r.data)) {
		r.data, r.short = nil, true
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *wireReader) length() int { return int(Integer(r.take(lengthSize))) }

// cell returns nil for null.
func (r *wireReader) cell() []byte {
	if n := r.length(); n >= 0 {
		return r.take(uint64(n))
	}
	return nil
}

func (r *wireReader) vint() uint64 {
	first := r.take(1)
	if first == nil {
		return 0
	}
	extra := bits.LeadingZeros8(^first[0])
	n := uint64(first[0] & (0xff >> extra))
	for _, b := range r.take(uint64(extra)) {
		n = n<<8 | uint64(b)
	}
	return n
}

// count starts a composite value, and returns how many parts it has. A map has two for each entry.
func (r *wireReader) count(t *Type) int {
	switch t.Kind {
	case Vector:
		return t.Dimension
	case Tuple, UDT:
		return len(t.Elems)
	default:
		return r.length() * len(t.Elems)
	}
}

// part returns the next part of a composite value of type t, or nil for a null member.
func (r *wireReader) part(t *Type) []byte {
	switch {
	case t.Kind == Vector && t.Elems[0].FixedSize() > 0:
		return r.take(uint64(t.Elems[0].FixedSize()))
	case t.Kind == Vector:
		return r.take(r.vint())
	case (t.Kind == Tuple || t.Kind == UDT) && len(r.data) == 0:
		return nil
	default:
		return r.cell()
	}
}

// partType returns the type of a composite value's i-th part.
func (t *Type) partType(i int) *Type { return t.Elems[i%len(t.Elems)] }

// Integer reads up to 8 bytes of big-endian two's complement.
func Integer(data []byte) int64 {
	var padded [8]byte
	copy(padded[:], data)
	return int64(binary.BigEndian.Uint64(padded[:])) >> (64 - 8*len(data))
}

// bigSigned reads big-endian two's complement of any size.
func bigSigned(data []byte) *big.Int {
	n := new(big.Int).SetBytes(data)
	if len(data) > 0 && data[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	return n
}
