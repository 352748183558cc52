package primitive

import (
	"fmt"
	"time"

	"cqlflow/codec"
)

// SecondsPerDay is the length of a day in every format read here: none counts leap seconds.
const SecondsPerDay = 24 * 60 * 60

// SinceEpoch returns the Instant or LocalDateTime that is count units after 1970. The unit is a
// second or a whole fraction of one.
func SinceEpoch(kind codec.Kind, count int64, unit time.Duration) codec.Value {
	perSecond := int64(time.Second / unit)
	seconds, rest := count/perSecond, count%perSecond
	if rest < 0 {
		seconds, rest = seconds-1, rest+perSecond
	}
	return codec.Value{Kind: kind, Int: seconds, Nanos: int32(rest * int64(unit))}
}

// SinceMidnight returns the Time that is count units into a day.
func SinceMidnight(count int64, unit time.Duration) (codec.Value, error) {
	if count < 0 || count >= int64(24*time.Hour/unit) {
		return codec.Value{}, fmt.Errorf("%d units of %v is not a time of day", count, unit)
	}
	return codec.Value{Kind: codec.Time, Int: count * int64(unit)}, nil
}

// NewInstant returns the Instant that is seconds and nanos after 1970.
func NewInstant(seconds, nanos int64) (codec.Value, error) {
	if nanos < 0 || nanos >= int64(time.Second) {
		return codec.Value{}, fmt.Errorf("%d nanoseconds is not a fraction of a second", nanos)
	}
	return codec.Value{Kind: codec.Instant, Int: seconds, Nanos: int32(nanos)}, nil
}
