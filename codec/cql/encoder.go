package cql

import (
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"cqlflow/codec"
	"cqlflow/codec/json"
	"cqlflow/codec/number"
)

// An Encoder appends the CQL bytes of v to dst, or fails rather than round, clamp or guess. It
// reports null, and appends nothing, for a null or absent value, and for empty text unless the type
// is text, ascii or blob. After an error, out is dst.
//
// It does not retain v, and is not safe for concurrent use.
type Encoder func(dst []byte, v *codec.Value) (out []byte, null bool, err error)

// An appender is an Encoder for values that are known not to be null.
type appender func(dst []byte, v *codec.Value) ([]byte, error)

// NewEncoder plans the conversion of values to t. It fails if t is or holds a Custom type.
func NewEncoder(t *Type, f *Formats) (Encoder, error) {
	return converter{Formats: f, notation: number.NewNotation(f.Locale)}.plan(t)
}

// A converter holds the settings and scratch space for one type, or one type nested in another.
type converter struct {
	*Formats
	notation *number.Notation
	// inCollection makes typed scalars convert by their text where they otherwise could not, as
	// JSON values do: the DataStax sink turns whatever an array or map holds into JSON.
	inCollection bool
	exact        bool // see NewExactEncoder

	number  number.Decimal
	scratch []byte
}

// plan works on a copy of c, so that each encoder has its own scratch space.
func (c converter) plan(t *Type) (Encoder, error) {
	encode, err := c.appender(t)
	if err != nil {
		return nil, err
	}
	keepsEmpty := t.Kind == Text || t.Kind == ASCII || t.Kind == Blob
	takesVoid := c.exact && t.IsVoid([]byte{})
	return func(dst []byte, v *codec.Value) ([]byte, bool, error) {
		switch {
		case takesVoid && isText(v) && len(v.Bytes) == 0:
			return dst, false, nil
		case v.Kind == codec.Null || v.Kind == codec.Absent || isText(v) && len(v.Bytes) == 0 && !keepsEmpty:
			return dst, true, nil
		case v.Kind == codec.Raw && t.Kind != Blob && !utf8.Valid(v.Bytes):
			return dst, false, errors.New("the payload is not UTF-8 text, so it fits only a blob column")
		}
		out, err := encode(dst, v)
		if err != nil {
			return dst, false, err
		}
		return out, false, nil
	}, nil
}

func (c *converter) appender(t *Type) (appender, error) {
	if c.exact {
		if exact := map[Kind]appender{Custom: c.appendBlob, Time: c.appendExactTime, Inet: c.appendExactInet}[t.Kind]; exact != nil {
			return exact, nil
		}
	}
	switch t.Kind {
	case Custom:
		return nil, fmt.Errorf("cqlflow cannot write the type %s", t)
	case List, Set, Map, Vector, Tuple, UDT:
		return c.planComposite(t)
	default:
		return c.scalarAppenders()[t.Kind], nil
	}
}

func (c *converter) scalarAppenders() map[Kind]appender {
	return map[Kind]appender{
		Text: c.appendText, ASCII: c.appendASCII, Blob: c.appendBlob, Inet: c.appendInet, Boolean: c.appendBoolean,
		Tinyint: c.integer(8), Smallint: c.integer(16), Int: c.integer(32), Bigint: c.integer(64), Counter: c.counter(),
		Varint: c.appendVarint, Decimal: c.appendDecimal, Float: c.appendFloat, Double: c.appendDouble,
		Timestamp: c.appendTimestamp, Date: c.appendDate, Time: c.appendTime, Duration: c.appendDuration,
		UUID: c.appendUUID, TimeUUID: c.appendTimeUUID,
	}
}

func isText(v *codec.Value) bool { return v.Kind == codec.String || v.Kind == codec.Raw }

// text returns what v converts by, if it converts by its text. That is valid until the next call.
func (c *converter) text(v *codec.Value) (text []byte, ok bool) {
	if isText(v) || v.Kind == codec.Enum {
		return v.Bytes, true
	}
	if !v.Untyped && !c.inCollection {
		return nil, false
	}
	c.scratch, ok = appendPrimitive(c.scratch[:0], v)
	return c.scratch, ok
}

// appendPrimitive appends the text of v, if it is a boolean or a number.
func appendPrimitive(dst []byte, v *codec.Value) (out []byte, ok bool) {
	switch v.Kind {
	case codec.Bool:
		return strconv.AppendBool(dst, v.Int != 0), true
	case codec.Int:
		return strconv.AppendInt(dst, v.Int, 10), true
	case codec.Float32:
		return json.AppendFloat(dst, v.Float(), 32), true
	case codec.Float64:
		return json.AppendFloat(dst, v.Float(), 64), true
	case codec.Number:
		return append(dst, v.Bytes...), true
	default:
		return dst, false
	}
}
