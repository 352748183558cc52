package mapping

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"cqlflow/codec"
	"cqlflow/codec/temporal"
	"cqlflow/mapping/expression"
)

// maxTTL is Cassandra's limit of 20 years, in seconds.
const maxTTL = 20 * 365 * 24 * 60 * 60

var (
	errLongTTL  = fmt.Errorf("the TTL is above Cassandra's limit of 20 years (%d seconds); check ttlTimeUnit", maxTTL)
	errLateTime = errors.New("the time does not fit 64 bits of microseconds; check timestampTimeUnit")
)

// times reads __ttl and __timestamp.
type times struct {
	ttl, timestamp         *source // nil unless mapped
	ttlUnit, timestampUnit time.Duration
	fixedTTL               int64 // seconds, or -1
	target                 string
}

func (d *draft) newTimes(target string) times {
	t := times{ttlUnit: d.TTLUnit, timestampUnit: d.TimestampUnit, fixedTTL: -1, target: target}
	if d.TTL >= 0 && d.Query == "" {
		t.fixedTTL, _ = ttlSeconds(d.TTL, d.TTLUnit) // checkTimes reports the error
	}
	if f := d.special(ttlColumn); f != nil {
		t.ttl = f.from
	}
	if f := d.special(timestampColumn); f != nil {
		t.timestamp = f.from
	}
	// A constant that fails now would fail for every message.
	if t.ttl != nil && t.ttl.origin&^fromClock == 0 {
		if _, err := t.readTTL(d.in, false); err != nil {
			d.fail("mapping", "%v", err)
		}
	}
	if t.timestamp != nil && t.timestamp.origin&^fromClock == 0 {
		if _, _, err := t.readTimestamp(d.in, false); err != nil {
			d.fail("mapping", "%v", err)
		}
	}
	return t
}

// noValue reports what makes __ttl and __timestamp fall back without an error.
func noValue(in *input, s *source, v *codec.Value) bool {
	return v == skipped || v == defaulted || v.Kind == codec.Null && s.origin&fromValue != 0 && in.value.isNull()
}

// readTTL returns seconds, or -1 to leave the table's default.
func (t *times) readTTL(in *input, missingIsUnset bool) (seconds int64, err error) {
	v, err := t.ttl.read()
	switch {
	case err != nil:
	case noValue(in, t.ttl, v) || v.Kind == codec.Absent && missingIsUnset:
		return t.fixedTTL, nil
	case v.Kind == codec.Absent:
		err = errors.New(t.ttl.lack())
	default:
		seconds, err = ttlOf(v, t.ttlUnit)
	}
	if err != nil {
		return 0, fmt.Errorf("%s -> __ttl of %s: %w", t.ttl.text, t.target, err)
	}
	return seconds, nil
}

// readTimestamp returns microseconds. In a delete, a null is one more of the nulls that asked for it.
func (t *times) readTimestamp(in *input, deleting bool) (micros int64, ok bool, err error) {
	v, err := t.timestamp.read()
	if err == nil {
		if v.Kind == codec.Absent || v.Kind == codec.Null && deleting || noValue(in, t.timestamp, v) {
			return 0, false, nil
		}
		micros, err = microsOf(v, t.timestampUnit)
	}
	if err != nil {
		return 0, false, fmt.Errorf("%s -> __timestamp of %s: %w", t.timestamp.text, t.target, err)
	}
	return micros, true, nil
}

// wholeOf truncates a number, and saturates at the ends of int64. exact is set only on the slow path.
func wholeOf(v *codec.Value) (whole int64, exact *big.Rat, err error) {
	switch v.Kind {
	case codec.Int:
		return v.Int, nil, nil
	case codec.Number:
		if whole, err = strconv.ParseInt(string(v.Bytes), 10, 64); err == nil {
			return whole, nil, nil
		}
	case codec.String, codec.Raw:
		return 0, nil, errors.New("a number is needed, not text; convert it with int() or date()")
	}
	if exact, err = expression.Exact(v); err != nil {
		return 0, nil, err
	}
	switch quotient := new(big.Int).Quo(exact.Num(), exact.Denom()); {
	case quotient.IsInt64():
		return quotient.Int64(), exact, nil
	case quotient.Sign() < 0:
		return math.MinInt64, exact, nil
	}
	return math.MaxInt64, exact, nil
}

func ttlOf(v *codec.Value, unit time.Duration) (int64, error) {
	if v.Kind == codec.Duration && v.Months == 0 {
		if v.Days > maxTTL/(24*60*60) {
			return 0, errLongTTL
		}
		if v.Days < 0 || v.Int < 0 {
			return 0, nil
		}
		return ttlSeconds(min(v.Int, math.MaxInt64/2)+int64(v.Days)*int64(24*time.Hour), time.Nanosecond)
	}
	count, exact, err := wholeOf(v)
	if err != nil {
		return 0, err
	}
	if count == 0 && exact != nil && exact.Sign() > 0 {
		// Truncating half an hour to none would mean that the row never expires.
		nanos := new(big.Int).Mul(exact.Num(), big.NewInt(int64(unit)))
		count, unit = max(1, nanos.Quo(nanos, exact.Denom()).Int64()), time.Nanosecond
	}
	return ttlSeconds(count, unit)
}

// ttlSeconds converts a TTL. Zero means no expiry, so no positive TTL becomes zero.
func ttlSeconds(count int64, unit time.Duration) (int64, error) {
	if count <= 0 {
		return 0, nil
	}
	seconds, fits := rescale(count, unit, time.Second)
	if !fits || seconds > maxTTL {
		return 0, errLongTTL
	}
	return max(1, seconds), nil
}

func microsOf(v *codec.Value, unit time.Duration) (int64, error) {
	if v.Kind == codec.Instant {
		return temporal.ToUnits(time.Unix(v.Int, int64(v.Nanos)), time.Microsecond)
	}
	count, exact, err := wholeOf(v)
	if err != nil {
		return 0, err
	}
	saturated := exact != nil && (count == math.MaxInt64 || count == math.MinInt64)
	micros, fits := rescale(count, unit, time.Microsecond)
	// Cassandra keeps the least int64 to mean no time at all.
	if !fits || saturated || micros == math.MinInt64 {
		return 0, errLateTime
	}
	return micros, nil
}

// rescale converts between units of which one divides the other, truncating.
func rescale(count int64, from, to time.Duration) (result int64, fits bool) {
	if from < to {
		return count / int64(to/from), true
	}
	factor := int64(from / to)
	return count * factor, count <= math.MaxInt64/factor && count >= math.MinInt64/factor
}
