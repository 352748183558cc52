package cql

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"time"

	"cqlflow/codec"
	"cqlflow/codec/temporal"
)

const (
	secondsPerDay = 24 * 60 * 60
	nanosPerDay   = int64(24 * time.Hour)
	maxSeconds    = math.MaxInt64/1000 + 1 // a timestamp is 64 bits of milliseconds
	epochDate     = 1 << 31                // a date is an unsigned count of days with 1970-01-01 in the middle
)

var errTimeOfDay = errors.New("is not between 00:00:00 and 23:59:59.999999999")

func (c *converter) appendTimestamp(dst []byte, v *codec.Value) ([]byte, error) {
	t, err := c.instant(v)
	if err != nil {
		return nil, err
	}
	millis, err := temporal.ToUnits(t, time.Millisecond)
	if err != nil {
		return nil, refuse(v, errRange)
	}
	return binary.BigEndian.AppendUint64(dst, uint64(millis)), nil
}

// instant returns the moment that v stands for.
func (c *converter) instant(v *codec.Value) (time.Time, error) {
	switch v.Kind {
	case codec.Instant:
		return unixTime(v)
	case codec.LocalDateTime, codec.Date:
		wall, err := unixTime(v)
		return temporal.InZone(wall, c.Zone), err
	case codec.String, codec.Raw, codec.Enum:
		return c.Timestamp.Instant(v.Bytes)
	case codec.Int, codec.Float32, codec.Float64, codec.Number:
		return c.numberInstant(v)
	default:
		return time.Time{}, mismatch(v, "a timestamp")
	}
}

// numberInstant reads a typed number as a count of units, and a JSON number by its text.
func (c *converter) numberInstant(v *codec.Value) (time.Time, error) {
	text, byText := c.text(v)
	if byText {
		if t, err := c.Timestamp.Instant(text); err == nil {
			return t, nil
		}
	}
	count, err := c.wholeNumber(v, 64)
	switch {
	case err != nil:
		return time.Time{}, err
	case byText: // a whole number may be spelt 1.6e12 or 60.0
		c.scratch = strconv.AppendInt(c.scratch[:0], count, 10)
		return c.Timestamp.Instant(c.scratch)
	default:
		return temporal.FromUnits(count, c.Unit)
	}
}

// unixTime returns the fields of an Instant, LocalDateTime or Date as a time in UTC.
func unixTime(v *codec.Value) (time.Time, error) {
	secondsEach := int64(1)
	if v.Kind == codec.Date {
		secondsEach = secondsPerDay
	}
	if limit := maxSeconds / secondsEach; v.Int < -limit || v.Int > limit {
		return time.Time{}, refuse(v, errRange)
	}
	return time.Unix(v.Int*secondsEach, int64(v.Nanos)).UTC(), nil
}

// wallClock splits an Instant, seen in the topic's zone, or a LocalDateTime into date and time.
func (c *converter) wallClock(v *codec.Value) (days, nanos int64, err error) {
	t, err := unixTime(v)
	if err != nil {
		return 0, 0, err
	}
	seconds := v.Int
	if v.Kind == codec.Instant {
		_, offset := t.In(c.Zone).Zone()
		seconds += int64(offset)
	}
	days, seconds = seconds/secondsPerDay, seconds%secondsPerDay
	if seconds < 0 {
		days, seconds = days-1, seconds+secondsPerDay
	}
	return days, seconds*int64(time.Second) + int64(v.Nanos), nil
}

func (c *converter) appendDate(dst []byte, v *codec.Value) ([]byte, error) {
	var days int64
	var err error
	switch text, isText := c.text(v); {
	case v.Kind == codec.Date:
		days = v.Int
	case v.Kind == codec.Instant || v.Kind == codec.LocalDateTime:
		days, _, err = c.wallClock(v)
	case isText:
		days, err = c.Date.Date(text)
	default:
		err = mismatch(v, "a date")
	}
	if err != nil {
		return nil, err
	}
	if days != int64(int32(days)) {
		return nil, refuse(v, errRange)
	}
	return binary.BigEndian.AppendUint32(dst, uint32(days+epochDate)), nil
}

func (c *converter) appendTime(dst []byte, v *codec.Value) ([]byte, error) {
	var nanos int64
	var err error
	switch text, isText := c.text(v); {
	case v.Kind == codec.Time:
		nanos = v.Int
	case v.Kind == codec.Instant || v.Kind == codec.LocalDateTime:
		_, nanos, err = c.wallClock(v)
	case isText:
		nanos, err = c.Time.TimeOfDay(text)
	default:
		err = mismatch(v, "a time of day")
	}
	if err != nil {
		return nil, err
	}
	if !isTimeOfDay(nanos) {
		return nil, refuse(v, errTimeOfDay)
	}
	return binary.BigEndian.AppendUint64(dst, uint64(nanos)), nil
}
