package cql

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"time"

	"cqlflow/codec"
	"cqlflow/codec/number"
	"cqlflow/codec/temporal"
)

var (
	errNotBoolean = errors.New("is not a boolean (true, t, yes, y or 1; false, f, no, n or 0)")
	errRange      = errors.New("is out of range")

	// Go's NaN has a payload. These are the ones that Cassandra makes, and NaN can be a key.
	floatNaN, doubleNaN = []byte{0x7f, 0xc0, 0, 0}, []byte{0x7f, 0xf8, 0, 0, 0, 0, 0, 0}

	booleanWords = [...][]string{0: {"0", "n", "f", "no", "false"}, 1: {"1", "y", "t", "yes", "true"}}
)

// booleanWord returns 1 or 0 for text that means true or false.
func booleanWord(text []byte) (bit int64, ok bool) {
	for bit, words := range booleanWords {
		for _, word := range words {
			if len(text) == len(word) && bytes.EqualFold(text, []byte(word)) {
				return int64(bit), true
			}
		}
	}
	return 0, false
}

func (c *converter) appendBoolean(dst []byte, v *codec.Value) ([]byte, error) {
	bit, ok := v.Int, true
	switch v.Kind {
	case codec.Bool:
	case codec.String, codec.Raw, codec.Enum:
		bit, ok = booleanWord(v.Bytes)
	case codec.Int, codec.Float32, codec.Float64, codec.Number:
		var err error
		bit, err = c.wholeNumber(v, 64)
		ok = err == nil && (bit == 0 || bit == 1)
	default:
		return nil, mismatch(v, "a boolean")
	}
	if !ok {
		return nil, refuse(v, errNotBoolean)
	}
	return append(dst, byte(bit)), nil
}

func (c *converter) integer(bits int) appender {
	return func(dst []byte, v *codec.Value) ([]byte, error) {
		n, err := c.wholeNumber(v, bits)
		if err != nil {
			return nil, err
		}
		return binary.BigEndian.AppendUint64(dst, uint64(n)<<(64-bits))[:len(dst)+bits/8], nil
	}
}

func (c *converter) counter() appender {
	bigint := c.integer(64)
	return func(dst []byte, v *codec.Value) ([]byte, error) {
		if v.Kind == codec.Bool && !v.Untyped {
			return nil, mismatch(v, "a number")
		}
		return bigint(dst, v)
	}
}

// wholeNumber returns v as a signed integer of so many bits.
func (c *converter) wholeNumber(v *codec.Value, bits int) (int64, error) {
	if v.Kind == codec.Int || v.Kind == codec.Enum {
		if shift := 64 - bits; v.Int<<shift>>shift != v.Int {
			return 0, refuse(v, errRange)
		}
		return v.Int, nil
	}
	if err := c.readNumber(v); err != nil {
		return 0, err
	}
	n, err := c.number.Int(bits)
	if err != nil {
		return 0, refuse(v, err)
	}
	return n, nil
}

func (c *converter) appendVarint(dst []byte, v *codec.Value) ([]byte, error) {
	if v.Kind == codec.Enum {
		c.number.SetInt(v.Int)
	} else if err := c.readNumber(v); err != nil {
		return nil, err
	}
	dst, err := c.number.AppendInteger(dst)
	if err != nil {
		return nil, refuse(v, err)
	}
	return dst, nil
}

func (c *converter) appendDecimal(dst []byte, v *codec.Value) ([]byte, error) {
	if err := c.readNumber(v); err != nil {
		return nil, err
	}
	dst, err := c.number.AppendScaled(dst)
	if err != nil {
		return nil, refuse(v, err)
	}
	return dst, nil
}

func (c *converter) appendFloat(dst []byte, v *codec.Value) ([]byte, error) {
	f, err := c.float(v, codec.Float32, 32)
	if math.IsNaN(f) {
		return append(dst, floatNaN...), nil
	}
	return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(f))), err
}

func (c *converter) appendDouble(dst []byte, v *codec.Value) ([]byte, error) {
	f, err := c.float(v, codec.Float64, 64)
	if math.IsNaN(f) {
		return append(dst, doubleNaN...), nil
	}
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(f)), err
}

// float returns v as a float of the given kind. Other kinds pass through their decimal form, so
// that the float 0.1 becomes the double 0.1.
func (c *converter) float(v *codec.Value, kind codec.Kind, bits int) (float64, error) {
	if v.Kind == kind {
		return v.Float(), nil
	}
	if err := c.readNumber(v); err != nil {
		return 0, err
	}
	f, err := c.number.Float(bits)
	if err != nil {
		return 0, refuse(v, err)
	}
	return f, nil
}

// readNumber sets c.number to v.
func (c *converter) readNumber(v *codec.Value) error {
	var err error
	switch v.Kind {
	case codec.Int, codec.Bool, codec.Date:
		c.number.SetInt(v.Int)
	case codec.Float32, codec.Float64:
		c.scratch, _ = appendPrimitive(c.scratch[:0], v)
		err = c.number.Parse(c.scratch)
	case codec.Number:
		err = c.number.Parse(v.Bytes)
	case codec.String, codec.Raw, codec.Enum:
		err = c.readNumberText(v.Bytes)
	case codec.Instant, codec.LocalDateTime:
		t, timeErr := c.instant(v)
		if timeErr != nil {
			return timeErr
		}
		err = c.readUnits(t)
	default:
		return mismatch(v, "a number")
	}
	if err != nil {
		return refuse(v, err)
	}
	return nil
}

// readNumberText sets c.number to a number, or failing that a timestamp or a boolean word.
func (c *converter) readNumberText(text []byte) error {
	err := c.number.ParseText(text, c.notation)
	if !errors.Is(err, number.ErrSyntax) {
		return err
	}
	if bit, ok := booleanWord(text); ok {
		c.number.SetInt(bit)
		return nil
	}
	if t, timeErr := c.Timestamp.Instant(text); timeErr == nil {
		return c.readUnits(t)
	}
	return err
}

func (c *converter) readUnits(t time.Time) error {
	count, err := temporal.ToUnits(t, c.Unit)
	if err != nil {
		return errRange
	}
	c.number.SetInt(count)
	return nil
}
