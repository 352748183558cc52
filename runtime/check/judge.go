package check

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/agnivade/levenshtein"

	"cqlflow/codec/spelling"
)

var timeUnits = []struct {
	name string
	size time.Duration
}{{"SECONDS", time.Second}, {"MILLISECONDS", time.Millisecond}, {"MICROSECONDS", time.Microsecond}, {"NANOSECONDS", time.Nanosecond}}

// WrongTimeUnit returns advice if a write time, in microseconds, is not a recent one but would be had
// __timestamp been read in another unit. Numbers that are no time in any unit may be versions, and pass.
func WrongTimeUnit(micros int64, unit time.Duration, now time.Time) string {
	earliest, latest := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC), now.AddDate(10, 0, 0)
	for _, other := range timeUnits {
		seconds := float64(micros) / 1e6 * float64(other.size) / float64(unit)
		if other.size != unit && seconds > float64(earliest.Unix()) && seconds < float64(latest.Unix()) {
			return fmt.Sprintf("__timestamp looks to be in the wrong unit: a sampled message would be written at %s, but in %s its time is %s; set timestampTimeUnit: %[2]s",
				time.UnixMicro(micros).UTC().Format(time.DateOnly), other.name, time.Unix(int64(seconds), 0).UTC().Format(time.DateOnly))
		}
	}
	return ""
}

// NearestTopic returns the existing topic that a missing one may have been meant for. Slip says that
// they are too alike to be two topics: a letter or two apart, where orders-v2 would be a new one.
func NearestTopic(missing string, existing []string) (nearest string, slip bool) {
	// A namespace that both have makes no two names alike.
	start := strings.LastIndexByte(missing, '/') + 1
	var names []string
	for _, name := range existing {
		names = append(names, strings.TrimPrefix(name, missing[:start]))
	}
	if nearest = spelling.Nearest(missing[start:], names); nearest == "" {
		return "", false
	}
	digits := func(name string) string {
		return strings.Join(strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsDigit(r) }), "")
	}
	a, b := strings.ToLower(missing[start:]), strings.ToLower(nearest)
	return missing[:start] + nearest, digits(a) == digits(b) && levenshtein.ComputeDistance(a, b) <= min(2, len(a)/3)
}

// Some lists the first few names, and counts the rest.
func Some(names []string, separator string) string {
	const most = 5
	names = slices.Sorted(slices.Values(names))
	if len(names) <= most {
		return strings.Join(names, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], separator), len(names)-most)
}
