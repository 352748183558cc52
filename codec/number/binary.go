package number

import (
	"encoding/binary"
	"math/big"
	"math/bits"
)

// AppendInteger appends d, which must be whole, in the shortest big-endian two's complement.
func (d *Decimal) AppendInteger(dst []byte) ([]byte, error) {
	digits, zeros, err := d.whole()
	if err != nil {
		return dst, err
	}
	return appendTwosComplement(dst, d.negative, digits, zeros), nil
}

// AppendScaled appends d as a 32-bit count of decimal places, followed by its digits in the form
// that AppendInteger writes.
func (d *Decimal) AppendScaled(dst []byte) ([]byte, error) {
	if d.form != finite {
		return dst, errNotFinite
	}
	dst = binary.BigEndian.AppendUint32(dst, uint32(-d.exponent))
	return appendTwosComplement(dst, d.negative, d.digits, 0), nil
}

func appendTwosComplement(dst []byte, negative bool, digits []byte, zeros int) []byte {
	if n, ok := smallInt(negative, digits, zeros); ok {
		for i := bits.Len64(uint64(n^n>>63)) / 8; i >= 0; i-- {
			dst = append(dst, byte(n>>(8*i)))
		}
		return dst
	}
	n, _ := new(big.Int).SetString(string(digits), 10)
	n.Mul(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(zeros)), nil))
	if negative { // -n is the complement of n-1
		n.Sub(n, big.NewInt(1))
	}
	encoded := n.FillBytes(make([]byte, n.BitLen()/8+1))
	if negative {
		for i := range encoded {
			encoded[i] = ^encoded[i]
		}
	}
	return append(dst, encoded...)
}
