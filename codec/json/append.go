package json

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"cqlflow/codec"
	"cqlflow/codec/primitive"
)

var (
	errTooDeep = fmt.Errorf("the value is nested more than %d levels deep", codec.MaxDepth)
	errTooBig  = fmt.Errorf("the value grows past %d MiB as JSON", codec.MaxValueBytes>>20)
)

// Append appends v as compact JSON, with members in their input order. Kinds that JSON lacks
// become strings: bytes in Base64, times in ISO 8601, durations as CQL literals, and NaN and the
// infinities by name. Absent members of an object are left out.
func Append(dst []byte, v *codec.Value) ([]byte, error) {
	out, err := appendValue(dst, v, 0, len(dst)+codec.MaxValueBytes)
	if err != nil {
		return dst, err
	}
	return out, nil
}

// appendValue gives up once a container takes dst past limit. Items can share a long name, symbol or
// default, so their JSON may be far larger than their message.
func appendValue(dst []byte, v *codec.Value, depth, limit int) ([]byte, error) {
	switch v.Kind {
	case codec.String, codec.Raw, codec.Enum:
		return appendString(dst, v.Bytes)
	case codec.List, codec.Object:
		return appendContainer(dst, v, depth+1, limit)
	case codec.Null, codec.Bool, codec.Int, codec.Number:
		return appendScalar(dst, v)
	case codec.Float32, codec.Float64:
		if f := v.Float(); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return appendScalar(dst, v)
		}
	}
	dst, err := appendScalar(append(dst, '"'), v)
	return append(dst, '"'), err
}

// appendScalar appends the text of a value that is not a container, without quotes or escapes.
func appendScalar(dst []byte, v *codec.Value) ([]byte, error) {
	switch v.Kind {
	case codec.Null:
		return append(dst, "null"...), nil
	case codec.Bool:
		return strconv.AppendBool(dst, v.Int != 0), nil
	case codec.Int:
		return strconv.AppendInt(dst, v.Int, 10), nil
	case codec.Float32:
		return AppendFloat(dst, v.Float(), 32), nil
	case codec.Float64:
		return AppendFloat(dst, v.Float(), 64), nil
	case codec.Number, codec.String, codec.Raw, codec.Enum:
		return append(dst, v.Bytes...), nil
	case codec.Bytes:
		return base64.StdEncoding.AppendEncode(dst, v.Bytes), nil
	case codec.Instant, codec.LocalDateTime, codec.Date, codec.Time:
		return appendTemporal(dst, v)
	case codec.Duration:
		if min(int64(v.Months), int64(v.Days), v.Int) < 0 && max(int64(v.Months), int64(v.Days), v.Int) > 0 {
			return dst, errors.New("the months, days and nanoseconds of a duration must have the same sign")
		}
		return AppendDuration(dst, v.Months, v.Days, v.Int), nil
	}
	return dst, fmt.Errorf("%s has no JSON form", v.Kind)
}

func appendContainer(dst []byte, v *codec.Value, depth, limit int) (_ []byte, err error) {
	if depth > codec.MaxDepth {
		return dst, errTooDeep
	}
	opener, closer := byte('['), byte(']')
	if v.Kind == codec.Object {
		opener, closer = '{', '}'
	}
	dst = append(dst, opener)
	start := len(dst)
	for i := range v.Items {
		item := &v.Items[i]
		if v.Kind == codec.Object && (item.Kind == codec.Absent || item.Kind == codec.Null && item.Int == implied) {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if v.Kind == codec.Object {
			if dst, err = appendString(dst, item.Name); err != nil {
				return dst, err
			}
			dst = append(dst, ':')
		}
		if dst, err = appendValue(dst, item, depth, limit); err != nil {
			return dst, err
		}
		if len(dst) > limit {
			return dst, errTooBig
		}
	}
	return append(dst, closer), nil
}

var shortEscapes = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

func appendString(dst, text []byte) ([]byte, error) {
	const hex = "0123456789ABCDEF"
	dst = append(dst, '"')
	copied := 0
	for i := skipPlain(text, 0, '"'); i < len(text); i = skipPlain(text, i, '"') {
		c := text[i]
		if c >= utf8.RuneSelf {
			_, size := utf8.DecodeRune(text[i:])
			if size == 1 {
				return dst, primitive.ErrNotUTF8
			}
			i += size
			continue
		}
		dst = append(dst, text[copied:i]...)
		if short := shortEscapes[c]; short != 0 {
			dst = append(dst, '\\', short)
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
		i++
		copied = i
	}
	return append(append(dst, text[copied:]...), '"'), nil
}
