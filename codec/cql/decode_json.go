package cql

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"cqlflow/codec"
	"cqlflow/codec/json"
	"cqlflow/codec/primitive"
)

// AppendJSON appends a value's CQL bytes as the JSON that an Encoder with the default formats turns
// back into them. Nil data is null, and a void value is "". After an error, the result is dst.
func AppendJSON(dst []byte, t *Type, data []byte) (out []byte, err error) {
	switch {
	case data == nil:
		return append(dst, "null"...), nil
	case t.Kind == Text || t.Kind == ASCII:
		out, err = appendJSONString(dst, data)
	case t.IsVoid(data):
		return append(dst, `""`...), nil
	case len(t.Elems) > 0:
		out, err = appendCompositeJSON(dst, t, data)
	default:
		if err = t.CheckScalar(data); err != nil {
			break
		}
		if isJSONString(t.Kind, data) {
			out = append(appendScalarText(append(dst, '"'), t.Kind, data), '"')
		} else {
			out = appendScalarText(dst, t.Kind, data)
		}
	}
	if err != nil {
		return dst, err
	}
	return out, nil
}

// AppendText appends a value as it reads when it is a map's key: the content of its JSON if that is
// a string, else the JSON itself. After an error, the result is dst.
func AppendText(dst []byte, t *Type, data []byte) ([]byte, error) {
	switch {
	case data == nil:
		return dst, errors.New("a map's key is null")
	case t.IsVoid(data):
		return dst, nil
	case len(t.Elems) > 0:
		return AppendJSON(dst, t, data)
	case t.Kind != Text && t.Kind != ASCII:
		if err := t.CheckScalar(data); err != nil {
			return dst, err
		}
		return appendScalarText(dst, t.Kind, data), nil
	case !utf8.Valid(data):
		return dst, primitive.ErrNotUTF8
	default:
		return append(dst, data...), nil
	}
}

// AppendJSONName appends a name from the schema as a JSON string.
func AppendJSONName(dst []byte, name string) []byte {
	out, _ := quoteSince(append(dst, name...), len(dst)) // Cassandra's names are UTF-8
	return out
}

func appendJSONString(dst, text []byte) ([]byte, error) {
	out, err := json.Append(dst, &codec.Value{Kind: codec.String, Bytes: text})
	if err != nil {
		return dst, primitive.ErrNotUTF8
	}
	return out, nil
}

// quoteSince turns dst[start:] into a JSON string, using the room after it.
func quoteSince(dst []byte, start int) ([]byte, error) {
	out, err := appendJSONString(dst, dst[start:])
	return append(out[:start], out[len(dst):]...), err
}

func appendCompositeJSON(dst []byte, t *Type, data []byte) (_ []byte, err error) {
	opener, closer := byte('['), byte(']')
	if t.Kind == Map || t.Kind == UDT {
		opener, closer = '{', '}'
	}
	dst = append(dst, opener)
	parts := NewParts(t, data)
	for parts.Next() {
		if parts.Index > 0 && (t.Kind != Map || parts.IsKey()) {
			dst = append(dst, ',')
		}
		if t.Kind == UDT {
			dst = append(AppendJSONName(dst, t.FieldNames[parts.Index]), ':')
		}
		if parts.IsKey() {
			dst, err = appendJSONKey(dst, parts.Type, parts.Data)
		} else {
			dst, err = AppendJSON(dst, parts.Type, parts.Data)
		}
		if err != nil {
			return nil, err
		}
	}
	return append(dst, closer), parts.Err()
}

func appendJSONKey(dst []byte, t *Type, data []byte) ([]byte, error) {
	out, err := AppendText(dst, t, data)
	if len(out)-len(dst) > codec.MaxValueBytes { // each map around a key doubles its escapes
		return dst, errTooBig
	}
	if err == nil {
		out, err = quoteSince(out, len(dst))
	}
	return append(out, ':'), err
}

// isJSONString reports whether a well-formed scalar needs quotes.
func isJSONString(kind Kind, data []byte) bool {
	switch kind {
	case Boolean, Tinyint, Smallint, Int, Bigint, Counter, Varint, Decimal:
		return false
	case Float, Double:
		f := floatOf(data)
		return math.IsNaN(f) || math.IsInf(f, 0)
	case Time:
		return isTimeOfDay(Integer(data))
	default:
		return true
	}
}

// isTimeOfDay is false for what only a client that binds raw bytes can store.
func isTimeOfDay(nanos int64) bool { return nanos >= 0 && nanos < nanosPerDay }

func floatOf(data []byte) float64 {
	if len(data) == 4 {
		return float64(math.Float32frombits(binary.BigEndian.Uint32(data)))
	}
	return math.Float64frombits(binary.BigEndian.Uint64(data))
}

func daysOf(data []byte) int64 { return int64(binary.BigEndian.Uint32(data)) - epochDate }

// appendScalarText appends a well-formed scalar other than text. Nothing in it needs an escape.
func appendScalarText(dst []byte, kind Kind, data []byte) []byte {
	switch kind {
	case Blob, Custom:
		return hex.AppendEncode(append(dst, "0x"...), data)
	case Varint:
		return appendExactNumber(dst, data, 0)
	case Decimal:
		return appendExactNumber(dst, data[lengthSize:], int(Integer(data[:lengthSize])))
	case Inet:
		address, _ := netip.AddrFromSlice(data)
		return address.AppendTo(dst)
	case Duration:
		months, days, nanos, _ := SplitDuration(data)
		return json.AppendDuration(dst, months, days, nanos)
	case Timestamp:
		return appendInstant(dst, time.UnixMilli(Integer(data)))
	case Date:
		return appendISO(dst, time.Unix(daysOf(data)*secondsPerDay, 0), time.DateOnly)
	case Time:
		return appendTimeOfDay(dst, Integer(data))
	case UUID, TimeUUID:
		return appendUUIDText(dst, data)
	case Boolean:
		return strconv.AppendBool(dst, data[0] != 0)
	case Float, Double:
		return json.AppendFloat(dst, floatOf(data), 8*len(data))
	default:
		return strconv.AppendInt(dst, Integer(data), 10)
	}
}

// appendInstant adds the milliseconds itself, since package time is fast only for plain RFC 3339.
func appendInstant(dst []byte, t time.Time) []byte {
	dst = appendISO(dst, t, time.RFC3339)
	millis := t.Nanosecond() / 1e6
	return append(dst[:len(dst)-len("Z")], '.', byte('0'+millis/100), byte('0'+millis/10%10), byte('0'+millis%10), 'Z')
}

func appendISO(dst []byte, t time.Time, layout string) []byte {
	if t = t.UTC(); t.Year() > 9999 {
		dst = append(dst, '+')
	}
	return t.AppendFormat(dst, layout)
}

func appendTimeOfDay(dst []byte, nanos int64) []byte {
	out, err := json.Append(dst, &codec.Value{Kind: codec.Time, Int: nanos})
	if err != nil {
		return strconv.AppendInt(dst, nanos, 10)
	}
	return append(out[:len(dst)], out[len(dst)+1:len(out)-1]...) // without its quotes
}

// appendExactNumber spells a number as appendDecimalLiteral does, but allocates nothing for one of
// everyday size.
func appendExactNumber(dst, unscaled []byte, scale int) []byte {
	const everydayScale = 18
	if len(unscaled) > 8 || scale < 0 || scale > everydayScale {
		return appendDecimalLiteral(dst, bigSigned(unscaled).String(), scale)
	}
	n, firstDigit := Integer(unscaled), len(dst)
	if n < 0 {
		firstDigit++
	}
	dst = strconv.AppendInt(dst, n, 10)
	if scale == 0 {
		return dst
	}
	for len(dst)-firstDigit <= scale {
		dst = slices.Insert(dst, firstDigit, '0')
	}
	return slices.Insert(dst, len(dst)-scale, '.')
}
