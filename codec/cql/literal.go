package cql

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// AppendLiteral appends a value's CQL bytes as a literal that Cassandra reads as the same value.
// Nil data is null. After an error, the result is dst.
func AppendLiteral(dst []byte, t *Type, data []byte) ([]byte, error) {
	out, ok := appendLiteral(dst, t, data)
	if !ok {
		return dst, damaged(t, len(data))
	}
	return out, nil
}

func appendLiteral(dst []byte, t *Type, data []byte) (out []byte, ok bool) {
	switch {
	case data == nil:
		return append(dst, "null"...), true
	case t.Kind == Text || t.Kind == ASCII:
		return appendQuoted(dst, data, '\''), true
	case t.Kind == Blob || t.Kind == Custom:
		return hex.AppendEncode(append(dst, "0x"...), data), true
	case len(t.Elems) > 0:
		return appendCompositeLiteral(dst, t, data)
	case len(data) == 0: // Cassandra lets most types be empty, which no plain literal spells
		return fmt.Appendf(dst, "blobAs%s(0x)", t.Kind), true
	case t.CheckScalar(data) != nil:
		return dst, false
	default:
		return appendScalarLiteral(dst, t.Kind, data), true
	}
}

func appendScalarLiteral(dst []byte, kind Kind, data []byte) []byte {
	switch kind {
	case Timestamp:
		millis := Integer(data)
		return appendTimeLiteral(dst, time.UnixMilli(millis), "'2006-01-02T15:04:05.000Z'", millis)
	case Date:
		days := daysOf(data)
		return appendTimeLiteral(dst, time.Unix(days*secondsPerDay, 0), "'2006-01-02'", days+epochDate)
	case Time:
		return time.Unix(0, Integer(data)).UTC().AppendFormat(dst, "'15:04:05.999999999'")
	case Inet:
		return append(appendScalarText(append(dst, '\''), kind, data), '\'')
	default:
		return appendScalarText(dst, kind, data)
	}
}

// appendTimeLiteral falls back on the stored number where a year does not have four digits.
func appendTimeLiteral(dst []byte, t time.Time, layout string, stored int64) []byte {
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		return strconv.AppendInt(dst, stored, 10)
	}
	return t.AppendFormat(dst, layout)
}

// appendDecimalLiteral keeps the scale, with an exponent where a point cannot show it briefly.
func appendDecimalLiteral(dst []byte, unscaled string, scale int) []byte {
	const maxLeadingZeros = 20
	digits, negative := strings.CutPrefix(unscaled, "-")
	if negative {
		dst = append(dst, '-')
	}
	switch whole := len(digits) - scale; {
	case scale == 0:
		return append(dst, digits...)
	case scale < 0 || whole < -maxLeadingZeros:
		return fmt.Appendf(dst, "%sE%d", digits, -scale)
	case whole > 0:
		return fmt.Appendf(dst, "%s.%s", digits[:whole], digits[whole:])
	default:
		return fmt.Appendf(dst, "0.%s%s", strings.Repeat("0", -whole), digits)
	}
}

var literalBrackets = map[Kind]string{List: "[]", Vector: "[]", Set: "{}", Map: "{}", UDT: "{}", Tuple: "()"}

func appendCompositeLiteral(dst []byte, t *Type, data []byte) (out []byte, ok bool) {
	r := wireReader{data: data}
	dst = append(dst, literalBrackets[t.Kind][0])
	count := r.count(t)
	for i := range count {
		if t.Kind == Map && i%2 == 1 {
			dst = append(dst, ": "...)
		} else if i > 0 {
			dst = append(dst, ", "...)
		}
		if t.Kind == UDT {
			dst = append(dst, QuoteName(t.FieldNames[i])+": "...)
		}
		if dst, ok = appendLiteral(dst, t.partType(i), r.part(t)); !ok || r.short {
			return dst, false
		}
	}
	return append(dst, literalBrackets[t.Kind][1]), count >= 0 && !r.short && len(r.data) == 0
}
