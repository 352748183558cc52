package primitive

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"

	"cqlflow/codec"
)

var errTooLong = fmt.Errorf("the number has more than %d digits", codec.MaxDigits)

// maxPadding is the most zeros that are written out after the point. An exponent stands for more, so
// that a few bytes of a message cannot take thousands.
const maxPadding = 40

// Decimal returns the Number unscaled × 10^-scale, where unscaled is big-endian two's complement.
// Its spelling keeps the scale: 1.50, or 15E+2 for a negative one.
func (a *Arena) Decimal(unscaled []byte, scale int64) (codec.Value, error) {
	if len(unscaled) == 0 {
		return codec.Value{}, errors.New("the number has no bytes")
	}
	if scale > codec.MaxDigits || scale < -codec.MaxDigits {
		return codec.Value{}, fmt.Errorf("the scale %d is beyond the limit of %d", scale, codec.MaxDigits)
	}
	digits, err := a.magnitude(unscaled)
	if err != nil {
		return codec.Value{}, err
	}
	const decoration = len("-0.E+10000")
	text := a.Buffer(min(max(len(digits), int(scale)), len(digits)+maxPadding) + decoration)
	if int8(unscaled[0]) < 0 {
		text = append(text, '-')
	}
	return codec.Value{Kind: codec.Number, Bytes: appendScaled(text, digits, int(scale))}, nil
}

func appendScaled(text, digits []byte, scale int) []byte {
	whole := len(digits) - scale
	switch {
	case scale == 0:
		return append(text, digits...)
	case scale < 0:
		text = append(append(text, digits...), "E+"...)
		return strconv.AppendInt(text, int64(-scale), 10)
	case whole < -maxPadding:
		return strconv.AppendInt(append(append(text, digits...), 'E'), int64(-scale), 10)
	case whole > 0:
		text = append(append(text, digits[:whole]...), '.')
		return append(text, digits[whole:]...)
	}
	text = append(text, "0."...)
	for range -whole {
		text = append(text, '0')
	}
	return append(text, digits...)
}

// magnitude returns the digits of a two's complement number's absolute value, in scratch space.
func (a *Arena) magnitude(n []byte) ([]byte, error) {
	for len(n) > 8 && int8(n[0]) == int8(n[1])>>7 { // a byte that only repeats the sign
		n = n[1:]
	}
	switch {
	case len(n) <= 8:
		small := signed(n)
		a.digits = strconv.AppendUint(a.digits[:0], uint64(max(small, -small)), 10)
		return a.digits, nil
	case len(n) > codec.MaxDigits/2: // each byte is worth more than two digits
		return nil, errTooLong
	}
	a.quotient.SetBytes(n)
	if int8(n[0]) < 0 {
		a.other.Lsh(a.other.SetInt64(1), uint(8*len(n)))
		a.quotient.Sub(&a.other, &a.quotient)
	}
	a.drainQuotient()
	if len(a.digits) > codec.MaxDigits {
		return nil, errTooLong
	}
	return a.digits, nil
}

const groupDigits = 18

var groupBase = big.NewInt(1e18)

// drainQuotient turns a.quotient into a.digits. big.Int.Append would allocate.
func (a *Arena) drainQuotient() {
	a.digits = a.digits[:0]
	for a.quotient.Sign() > 0 {
		a.quotient.QuoRem(&a.quotient, groupBase, &a.other)
		group, last := a.other.Uint64(), a.quotient.Sign() == 0
		for i := 0; i < groupDigits && (group > 0 || !last); i++ {
			a.digits = append(a.digits, byte('0'+group%10))
			group /= 10
		}
	}
	slices.Reverse(a.digits)
}

// MarkNumber makes a Number of a String that its schema declares to be one, so that no locale is
// applied to it. A spelling that JSON lacks, such as +.5, stays a String.
func MarkNumber(v *codec.Value) {
	text := v.Bytes
	isDigit := func(c byte) bool { return '0' <= c && c <= '9' }
	if len(text) > 0 && (text[0] == '-' || isDigit(text[0])) && isDigit(text[len(text)-1]) && json.Valid(text) {
		v.Kind = codec.Number
	}
}
