package cql

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
)

// Compare orders two values as Cassandra's AbstractType.compare does. Both must be Comparable, as all
// that come from NewEncoder are.
func Compare(t *Type, a, b []byte) int {
	switch t.Kind {
	case Tinyint, Smallint, Int, Bigint, Counter, Timestamp, Varint:
		return compareIntegers(a, b)
	case Decimal:
		return compareDecimals(a, b)
	case Float, Double:
		return cmp.Compare(floatRank(a), floatRank(b))
	case UUID:
		return compareUUIDs(a, b)
	case TimeUUID:
		// Unlike in a uuid, the last eight bytes compare as signed.
		const signBits = 0x8080808080808080
		return cmp.Or(cmp.Compare(ticksOf(a), ticksOf(b)),
			cmp.Compare(binary.BigEndian.Uint64(a[8:])^signBits, binary.BigEndian.Uint64(b[8:])^signBits))
	case List, Set, Map, Tuple, UDT, Vector:
		return compareParts(t, a, b)
	default:
		return bytes.Compare(a, b)
	}
}

func compareIntegers(a, b []byte) int {
	signA, signB := int(int8(a[0])>>7|1), int(int8(b[0])>>7|1)
	return cmp.Or(cmp.Compare(signA, signB), signA*cmp.Compare(len(a), len(b)), bytes.Compare(a, b))
}

// floatRank orders floats as Java does, with -0 before 0 and NaN last.
func floatRank(data []byte) int64 {
	n := Integer(data)
	if n < 0 {
		return n ^ math.MaxInt64
	}
	return n
}

// compareDecimals compares by value, so 1.0 equals 1.00.
func compareDecimals(a, b []byte) int {
	shift := Integer(b[:4]) - Integer(a[:4]) // the places that b has more than a
	if shift == 0 {
		return compareIntegers(a[4:], b[4:])
	}
	if shift < 0 {
		return -compareDecimals(b, a)
	}
	x, y := bigSigned(a[4:]), bigSigned(b[4:])
	if x.Sign() != y.Sign() || x.Sign() == 0 {
		return cmp.Compare(x.Sign(), y.Sign())
	}
	if 3*shift >= int64(y.BitLen()) { // 10^shift alone outweighs y
		return x.Sign()
	}
	return x.Mul(x, new(big.Int).Exp(big.NewInt(10), big.NewInt(shift), nil)).Cmp(y)
}

// compareUUIDs orders by version, then by time if they have one, then by bytes.
func compareUUIDs(a, b []byte) int {
	order := cmp.Compare(uuidVersion(a), uuidVersion(b))
	if order == 0 && uuidVersion(a) == 1 {
		order = cmp.Compare(ticksOf(a), ticksOf(b))
	}
	return cmp.Or(order, bytes.Compare(a, b))
}

// compareParts orders composite values part by part. Null comes first, and so does a prefix.
func compareParts(t *Type, a, b []byte) int {
	left, right := wireReader{data: a}, wireReader{data: b}
	leftCount, rightCount := left.count(t), right.count(t)
	for i := range min(leftCount, rightCount) {
		switch x, y := left.part(t), right.part(t); {
		case x == nil && y == nil:
		case x == nil:
			return -1
		case y == nil:
			return 1
		default:
			if order := Compare(t.partType(i), x, y); order != 0 {
				return order
			}
		}
	}
	return cmp.Compare(leftCount, rightCount)
}
