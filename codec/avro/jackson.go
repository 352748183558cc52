package avro

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"cqlflow/codec"
	"cqlflow/codec/primitive"
)

// refineTime reads a JSON value that is declared to be a time. Most clients write the count that the
// logical type calls for. Pulsar's Java client declares the same types, but writes Jackson's forms:
//
//	Instant        1700000000.123456000, in seconds whatever unit is declared
//	LocalDate      [2024,2,29]
//	LocalTime      [1,2,3,4000000], without trailing zeros after the minute
//	LocalDateTime  [2024,2,29,1,2,3]
func refineTime(n *node, v *codec.Value) (err error) {
	name := v.Name
	if count, ok := integer(v); ok {
		*v = codec.Value{Kind: codec.Int, Int: count}
		err = n.logical.convert(nil, v) // times need no arena
	} else if v.Kind == codec.Number && n.logical.result == codec.Instant {
		jacksonInstant(v)
	} else if v.Kind == codec.List {
		err = jacksonFields(n.logical.result, v)
	}
	v.Name = name
	return err
}

func integer(v *codec.Value) (int64, bool) {
	if v.Kind != codec.Number || bytes.ContainsAny(v.Bytes, ".eE") {
		return v.Int, v.Kind == codec.Int
	}
	n, err := strconv.ParseInt(string(v.Bytes), 10, 64)
	return n, err == nil
}

// jacksonInstant converts a number whose scale is exactly nine, and 0.0.
func jacksonInstant(v *codec.Value) {
	if string(v.Bytes) == "0.0" {
		*v = codec.Value{Kind: codec.Instant}
		return
	}
	mantissa, exponent, tiny := bytes.Cut(v.Bytes, []byte("E-")) // 120 nanoseconds are 1.20E-7
	whole, fraction, _ := bytes.Cut(mantissa, []byte("."))
	scale := len(fraction)
	if tiny && len(exponent) == 1 && len(whole) == 1 {
		scale += int(exponent[0] - '0')
		var digits [10]byte
		whole, fraction = []byte("0"), append(append(digits[:0], whole...), fraction...)
	} else if tiny {
		return
	}
	seconds, wholeErr := strconv.ParseInt(string(whole), 10, 64)
	nanos, fractionErr := strconv.ParseInt(string(fraction), 10, 64)
	if scale == 9 && wholeErr == nil && fractionErr == nil && nanos < int64(time.Second) {
		// Jackson joins Instant's two fields with a point, so the fraction counts forward even
		// before 1970: -2.250000000 is 1.75 seconds before it.
		*v = codec.Value{Kind: codec.Instant, Int: seconds, Nanos: int32(nanos)}
	}
}

// jacksonFields converts an array of calendar and clock fields.
func jacksonFields(result codec.Kind, v *codec.Value) error {
	fields := [7]int{1970, 1, 1} // then hour, minute, second and nanosecond
	given, fewest := fields[:], 5
	switch result {
	case codec.Date:
		given, fewest = fields[:3], 3
	case codec.Time:
		given, fewest = fields[3:], 2
	case codec.Instant:
		return nil
	}
	if len(v.Items) < fewest || len(v.Items) > len(given) {
		return nil
	}
	for i := range v.Items {
		n, ok := integer(&v.Items[i])
		if !ok || n != int64(int32(n)) {
			return nil
		}
		given[i] = int(n)
	}
	t := time.Date(fields[0], time.Month(fields[1]), fields[2], fields[3], fields[4], fields[5], fields[6], time.UTC)
	if fields != [7]int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond()} {
		return fmt.Errorf("%v is not %v", append([]int(nil), given[:len(v.Items)]...), result)
	}
	switch result {
	case codec.Date:
		*v = codec.Value{Kind: result, Int: t.Unix() / primitive.SecondsPerDay}
	case codec.Time:
		*v = codec.Value{Kind: result, Int: t.UnixNano()}
	default:
		*v = codec.Value{Kind: result, Int: t.Unix(), Nanos: int32(t.Nanosecond())}
	}
	return nil
}
