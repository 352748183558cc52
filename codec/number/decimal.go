// Package number reads decimal numbers exactly, and converts them to machine types only when
// nothing is lost.
package number

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"cqlflow/codec"
)

// These errors read as the end of a sentence that starts with the number.
var (
	ErrSyntax    = errors.New("is not a number")
	ErrTooLarge  = fmt.Errorf("has more than %d digits, or an exponent beyond that", codec.MaxDigits)
	errRange     = errors.New("is out of range")
	errFraction  = errors.New("is not a whole number")
	errNotFinite = errors.New("is not a finite number")
)

type form uint8

const (
	finite form = iota
	infinite
	notANumber
)

// A Decimal is digits times a power of ten, or an infinity, or NaN. It keeps trailing zeros, which
// carry a decimal's scale. The zero value is 0. Setting it again reuses its storage.
type Decimal struct {
	form     form
	negative bool
	digits   []byte // ASCII with no leading zeros, so empty for zero
	exponent int

	plain []byte // scratch for text on its way to Parse
}

// SetInt sets d to n.
func (d *Decimal) SetInt(n int64) {
	magnitude := uint64(n)
	if n < 0 {
		magnitude = -magnitude
	}
	d.form, d.negative, d.digits, d.exponent = finite, n < 0, d.digits[:0], 0
	if n != 0 {
		d.digits = strconv.AppendUint(d.digits, magnitude, 10)
	}
}

// Parse sets d to a plain number: an optional sign, then digits with an optional point and
// exponent, or Infinity, or NaN.
func (d *Decimal) Parse(text []byte) error {
	d.form, d.digits, d.exponent = finite, d.digits[:0], 0
	d.negative, text = cutSign(text)
	whole, rest := cutDigits(text)
	var fraction []byte
	if len(rest) > 0 && rest[0] == '.' {
		fraction, rest = cutDigits(rest[1:])
	}
	if len(whole)+len(fraction) == 0 {
		return d.parseWord(text)
	}
	exponent, err := parseExponent(rest)
	if err != nil {
		return err
	}
	if len(whole)+len(fraction) > codec.MaxDigits {
		return ErrTooLarge
	}
	d.exponent = exponent - len(fraction)
	if whole = trimLeadingZeros(whole); len(whole) == 0 {
		fraction = trimLeadingZeros(fraction)
	}
	d.digits = append(append(d.digits, whole...), fraction...)
	return nil
}

func (d *Decimal) parseWord(text []byte) error {
	switch string(text) {
	case "Infinity":
		d.form = infinite
	case "NaN":
		d.form = notANumber
	default:
		return ErrSyntax
	}
	return nil
}

func parseExponent(text []byte) (int, error) {
	if len(text) == 0 {
		return 0, nil
	}
	negative, unsigned := cutSign(text[1:])
	digits, rest := cutDigits(unsigned)
	if text[0]|0x20 != 'e' || len(digits) == 0 || len(rest) > 0 {
		return 0, ErrSyntax
	}
	exponent := 0
	for _, c := range digits {
		if exponent = exponent*10 + int(c-'0'); exponent > codec.MaxDigits {
			return 0, ErrTooLarge
		}
	}
	if negative {
		return -exponent, nil
	}
	return exponent, nil
}

// significant returns d without trailing zeros. Zero has no digits and no exponent.
func (d *Decimal) significant() (digits []byte, exponent int) {
	n := len(d.digits)
	for n > 0 && d.digits[n-1] == '0' {
		n--
	}
	if n == 0 {
		return nil, 0
	}
	return d.digits[:n], d.exponent + len(d.digits) - n
}

// whole returns d as digits followed by some zeros, if it is a whole number.
func (d *Decimal) whole() (digits []byte, zeros int, err error) {
	if d.form != finite {
		return nil, 0, errNotFinite
	}
	if digits, zeros = d.significant(); zeros < 0 {
		return nil, 0, errFraction
	}
	return digits, zeros, nil
}

// Int returns d if it is whole and fits a signed integer of so many bits.
func (d *Decimal) Int(bits int) (int64, error) {
	digits, zeros, err := d.whole()
	if err != nil {
		return 0, err
	}
	n, ok := smallInt(d.negative, digits, zeros)
	if shift := 64 - bits; !ok || n<<shift>>shift != n {
		return 0, errRange
	}
	return n, nil
}

func smallInt(negative bool, digits []byte, zeros int) (n int64, ok bool) {
	const maxInt64Digits = 19 // any number of this length fits a uint64
	if len(digits)+zeros > maxInt64Digits {
		return 0, false
	}
	var magnitude uint64
	for _, c := range digits {
		magnitude = magnitude*10 + uint64(c-'0')
	}
	for range zeros {
		magnitude *= 10
	}
	if negative {
		return int64(-magnitude), magnitude <= -math.MinInt64
	}
	return int64(magnitude), magnitude <= math.MaxInt64
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}

func trimLeadingZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	return digits
}
