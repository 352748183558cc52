package json

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"

	"cqlflow/codec"
)

const secondsPerDay = 24 * 60 * 60

// maxSeconds is a little over a billion years, which is as far as java.time counts.
const maxSeconds = 1 << 55

// AppendFloat appends f as Java prints a float (bits is 32) or a double (64): 42.0, 1.0E10, NaN.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e7 || size < 1e-3 && size != 0:
		return appendScientific(dst, f, bits)
	case f == math.Trunc(f):
		return strconv.AppendFloat(dst, f, 'f', 1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

func appendScientific(dst []byte, f float64, bits int) []byte {
	var buffer [32]byte
	text := strconv.AppendFloat(buffer[:0], f, 'E', -1, bits)
	if bytes.IndexByte(text, '.') < 0 {
		text = strconv.AppendFloat(buffer[:0], f, 'E', 1, bits)
	}
	sign := bytes.IndexByte(text, 'E') + 1
	dst = append(dst, text[:sign]...)
	if text[sign] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(text[sign+1:], "0")...)
}

var clockUnits = []struct {
	size   time.Duration
	suffix string
}{
	{time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"},
	{time.Millisecond, "ms"}, {time.Microsecond, "us"}, {time.Nanosecond, "ns"},
}

// AppendDuration appends a CQL duration literal such as -1y2mo3d4h. The three parts must not
// differ in sign.
func AppendDuration(dst []byte, months, days int32, nanos int64) []byte {
	if months == 0 && days == 0 && nanos == 0 {
		return append(dst, "0s"...)
	}
	if months < 0 || days < 0 || nanos < 0 {
		dst = append(dst, '-')
	}
	dst = appendCount(dst, int64(months/12), "y")
	dst = appendCount(dst, int64(months%12), "mo")
	dst = appendCount(dst, int64(days), "d")
	for _, unit := range clockUnits {
		dst = appendCount(dst, nanos/int64(unit.size), unit.suffix)
		nanos %= int64(unit.size)
	}
	return dst
}

func appendCount(dst []byte, count int64, suffix string) []byte {
	if count == 0 {
		return dst
	}
	return append(strconv.AppendInt(dst, max(count, -count), 10), suffix...)
}

func appendTemporal(dst []byte, v *codec.Value) ([]byte, error) {
	switch {
	case v.Kind == codec.Time && v.Int >= 0 && v.Int < int64(24*time.Hour):
		return appendClock(dst, time.Unix(0, v.Int).UTC()), nil
	case v.Kind == codec.Date && v.Int > -maxSeconds/secondsPerDay && v.Int < maxSeconds/secondsPerDay:
		return appendDate(dst, time.Unix(v.Int*secondsPerDay, 0).UTC()), nil
	case v.Kind == codec.Time || v.Kind == codec.Date || v.Int <= -maxSeconds || v.Int >= maxSeconds:
		return dst, fmt.Errorf("%d is out of range for %s", v.Int, v.Kind)
	}
	t := time.Unix(v.Int, int64(v.Nanos)).UTC()
	dst = appendClock(append(appendDate(dst, t), 'T'), t)
	if v.Kind == codec.Instant {
		dst = append(dst, 'Z')
	}
	return dst, nil
}

func appendDate(dst []byte, t time.Time) []byte {
	if t.Year() > 9999 {
		dst = append(dst, '+')
	}
	return t.AppendFormat(dst, time.DateOnly)
}

// appendClock prints a fraction in groups of three digits, as java.time does.
func appendClock(dst []byte, t time.Time) []byte {
	switch nanos := t.Nanosecond(); {
	case nanos == 0:
		return t.AppendFormat(dst, time.TimeOnly)
	case nanos%1e6 == 0:
		return t.AppendFormat(dst, time.TimeOnly+".000")
	case nanos%1e3 == 0:
		return t.AppendFormat(dst, time.TimeOnly+".000000")
	}
	return t.AppendFormat(dst, time.TimeOnly+".000000000")
}
