package temporal

import (
	"fmt"
	"math"
	"testing"
	"time"
)

func TestParseUnit(t *testing.T) {
	for name, want := range map[string]string{"MICROSECONDS": "1µs", "days": "24h0m0s", "WEEKS": "!unknown time unit"} {
		unit, err := ParseUnit(name)
		check(t, name, unit.String(), err, want)
	}
}

func TestUnitsRoundTripOrOverflow(t *testing.T) {
	for _, unit := range units {
		for _, count := range []int64{math.MinInt64, -1501, -1, 0, 18793, math.MaxInt64} {
			want := fmt.Sprint(count)
			if unit.size > time.Millisecond && (count == math.MinInt64 || count == math.MaxInt64) {
				want = "!out of range"
			}
			var back int64
			instant, err := FromUnits(count, unit.size)
			if err == nil {
				back, err = ToUnits(instant, unit.size)
			}
			check(t, unit.name, fmt.Sprint(back), err, want)
		}
	}
}

func TestToUnits(t *testing.T) {
	for _, c := range []struct {
		instant time.Time
		unit    time.Duration
		want    string
	}{
		{time.Unix(0, -1), time.Millisecond, "-1"},
		{time.Unix(-1, 0), day, "-1"},
		{time.Unix(119, 0), time.Minute, "1"},
		{time.Unix(0, math.MaxInt64).Add(1), time.Nanosecond, "!does not fit"},
		{time.Unix(0, math.MinInt64).Add(-1), time.Nanosecond, "!does not fit"},
		{latest, time.Microsecond, "!does not fit"},
	} {
		count, err := ToUnits(c.instant, c.unit)
		check(t, c, fmt.Sprint(count), err, c.want)
	}
}
