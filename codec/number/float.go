package number

import (
	"bytes"
	"errors"
	"math"
	"strconv"
)

var errRounded = errors.New("would be rounded; a decimal column keeps every digit")

// Float returns the float of 32 or 64 bits nearest to d, provided that it prints back as d.
func (d *Decimal) Float(bits int) (float64, error) {
	sign := 1.0
	if d.negative {
		sign = -1
	}
	digits, exponent := d.significant()
	switch {
	case d.form == notANumber:
		return math.NaN(), nil
	case d.form == infinite:
		return math.Inf(int(sign)), nil
	case len(digits) == 0:
		return math.Copysign(0, sign), nil
	case len(digits) > 17: // no float needs more
		return 0, errRounded
	}
	var buffer [32]byte
	text := strconv.AppendInt(append(append(buffer[:0], digits...), 'e'), int64(exponent), 10)
	f, err := strconv.ParseFloat(string(text), bits)
	if err != nil || f == 0 {
		return 0, errRange
	}
	if !printsAs(f, bits, digits) {
		return 0, errRounded
	}
	return sign * f, nil
}

// printsAs reports whether f, the positive float nearest to some decimal, prints with its digits.
func printsAs(f float64, bits int, digits []byte) bool {
	// Decimals this short always survive the trip through a normal float.
	if bits == 64 && len(digits) <= 15 && f >= 0x1p-1022 || len(digits) <= 6 && f >= 0x1p-126 {
		return true
	}
	var buffer [32]byte
	// The smallest double is 5e-324 to most languages and 4.9E-324 to Java.
	return sameDigits(strconv.AppendFloat(buffer[:0], f, 'e', -1, bits), digits) ||
		len(digits) == 2 && sameDigits(strconv.AppendFloat(buffer[:0], f, 'e', 1, bits), digits)
}

// sameDigits compares the digits of d.ddde+xx, which it overwrites, with digits.
func sameDigits(scientific, digits []byte) bool {
	mantissa := scientific[:bytes.IndexByte(scientific, 'e')]
	if len(mantissa) > 1 {
		mantissa[1] = mantissa[0]
		mantissa = mantissa[1:]
	}
	return bytes.Equal(mantissa, digits)
}
