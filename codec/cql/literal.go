package cql

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"cqlflow/codec/json"
)

// scalarSizes holds the types whose values all have one size.
var scalarSizes = map[Kind]int{
	Boolean: 1, Tinyint: 1, Smallint: 2, Int: 4, Float: 4, Date: 4,
	Bigint: 8, Counter: 8, Double: 8, Time: 8, Timestamp: 8, UUID: uuidSize, TimeUUID: uuidSize,
}

// AppendLiteral appends a value's CQL bytes as a literal that Cassandra reads as the same value.
// Nil data is null. After an error, the result is dst.
func AppendLiteral(dst []byte, t *Type, data []byte) ([]byte, error) {
	out, ok := appendLiteral(dst, t, data)
	if !ok {
		return dst, fmt.Errorf("these %d bytes are not a valid %s", len(data), t)
	}
	return out, nil
}

func appendLiteral(dst []byte, t *Type, data []byte) (out []byte, ok bool) {
	size, hasSize := scalarSizes[t.Kind]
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
	case !hasSize:
		return appendVariableLiteral(dst, t.Kind, data)
	case len(data) != size:
		return dst, false
	default:
		return appendFixedLiteral(dst, t.Kind, data), true
	}
}

func appendFixedLiteral(dst []byte, kind Kind, data []byte) []byte {
	switch kind {
	case UUID, TimeUUID:
		return appendUUIDText(dst, data)
	case Boolean:
		return strconv.AppendBool(dst, data[0] != 0)
	case Float:
		return json.AppendFloat(dst, float64(math.Float32frombits(binary.BigEndian.Uint32(data))), 32)
	case Double:
		return json.AppendFloat(dst, math.Float64frombits(binary.BigEndian.Uint64(data)), 64)
	case Timestamp:
		millis := signed(data)
		return appendTimeLiteral(dst, time.UnixMilli(millis), "'2006-01-02T15:04:05.000Z'", millis)
	case Date:
		raw := int64(binary.BigEndian.Uint32(data))
		return appendTimeLiteral(dst, time.Unix((raw-epochDate)*secondsPerDay, 0), "'2006-01-02'", raw)
	case Time:
		return time.Unix(0, signed(data)).UTC().AppendFormat(dst, "'15:04:05.999999999'")
	default:
		return strconv.AppendInt(dst, signed(data), 10)
	}
}

// appendTimeLiteral falls back on the stored number where a year does not have four digits.
func appendTimeLiteral(dst []byte, t time.Time, layout string, stored int64) []byte {
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		return strconv.AppendInt(dst, stored, 10)
	}
	return t.AppendFormat(dst, layout)
}

func appendVariableLiteral(dst []byte, kind Kind, data []byte) (out []byte, ok bool) {
	r := wireReader{data: data}
	switch kind {
	case Varint:
		return bigSigned(data).Append(dst, 10), true
	case Decimal:
		scale := r.length()
		return appendDecimalLiteral(dst, bigSigned(r.data).String(), scale), len(r.data) > 0
	case Inet:
		address, ok := netip.AddrFromSlice(data)
		return appendQuoted(dst, address.String(), '\''), ok
	default:
		var d duration
		for i := range d {
			zigzag := r.vint()
			d[i] = int64(zigzag>>1 ^ -(zigzag & 1))
		}
		return json.AppendDuration(dst, int32(d[monthsPart]), int32(d[daysPart]), d[nanosPart]), !r.short && len(r.data) == 0
	}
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
