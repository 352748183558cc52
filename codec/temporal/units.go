package temporal

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"cqlflow/codec/locale"
)

const (
	day           = 24 * time.Hour
	secondsPerDay = int64(day / time.Second)
)

// The instants that a CQL timestamp can hold.
var (
	earliest = time.UnixMilli(math.MinInt64)
	latest   = time.UnixMilli(math.MaxInt64).Add(time.Millisecond - 1)
)

var units = []struct {
	name string
	size time.Duration
}{
	{"nanoseconds", time.Nanosecond}, {"microseconds", time.Microsecond}, {"milliseconds", time.Millisecond},
	{"seconds", time.Second}, {"minutes", time.Minute}, {"hours", time.Hour}, {"days", day},
}

// ParseUnit returns the unit that Java's TimeUnit calls name, in any letter case.
func ParseUnit(name string) (time.Duration, error) {
	for _, unit := range units {
		if strings.EqualFold(strings.TrimSpace(name), unit.name) {
			return unit.size, nil
		}
	}
	return 0, fmt.Errorf("unknown time unit %.60q; use NANOSECONDS, MICROSECONDS, MILLISECONDS, SECONDS, MINUTES, HOURS or DAYS", name)
}

func unitName(size time.Duration) string {
	for _, unit := range units {
		if unit.size == size {
			return unit.name
		}
	}
	return "units of " + size.String()
}

// FromUnits returns the instant count units after 1970-01-01T00:00Z, in UTC. It is an error if a
// CQL timestamp could not hold it. The unit is one that ParseUnit returns.
func FromUnits(count int64, unit time.Duration) (time.Time, error) {
	if unit < time.Second {
		perSecond := int64(time.Second / unit)
		return time.Unix(count/perSecond, count%perSecond*int64(unit)).UTC(), nil
	}
	millis := int64(unit / time.Millisecond)
	if count > math.MaxInt64/millis || count < math.MinInt64/millis {
		return time.Time{}, fmt.Errorf("%d %s since 1970 is out of range for a timestamp", count, unitName(unit))
	}
	return time.UnixMilli(count * millis).UTC(), nil
}

// ToUnits returns the whole units from 1970-01-01T00:00Z to t, rounded towards the past.
func ToUnits(t time.Time, unit time.Duration) (int64, error) {
	seconds := t.Unix()
	if unit >= time.Second {
		return floorDiv(seconds, int64(unit/time.Second)), nil
	}
	perSecond, part := int64(time.Second/unit), int64(t.Nanosecond())/int64(unit)
	// Arithmetic wraps, so the sum is right whenever it fits, and dividing shows whether it did.
	count := seconds*perSecond + part
	if floorDiv(count, perSecond) != seconds {
		return 0, fmt.Errorf("%s does not fit 64 bits as %s since 1970", t.UTC().Format(time.RFC3339), unitName(unit))
	}
	return count, nil
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

// isBareDigits reports whether text is digits with an optional minus sign.
func isBareDigits(text []byte) bool {
	start := 0
	if at(text, 0) == '-' {
		start++
	}
	return len(text) > start && countDigits(text, start, len(text)) == len(text)-start
}

var (
	errNotWhole = errors.New("it is not a whole number")
	errTooLarge = errors.New("it does not fit 64 bits")

	decimalNumber = regexp.MustCompile(`^([-+]?)(\d+)(?:\.(\d+))?(?:[eE]([-+]?\d{1,3}))?$`)
)

// parseCount reads a whole number, which may be grouped as in l, or spelt like 1.5e3 or 7.0.
func parseCount(text []byte, l *locale.Locale) (int64, error) {
	const maxLength = 64
	if len(text) > maxLength {
		return 0, errors.New("it is too long")
	}
	if !isBareDigits(text) {
		digits, ok := plainDigits(string(text), l)
		if !ok {
			return 0, errNotWhole
		}
		text = []byte(digits)
	}
	count, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return 0, errTooLarge
	}
	return count, nil
}

func plainDigits(text string, l *locale.Locale) (string, bool) {
	parts := decimalNumber.FindStringSubmatch(ungroup(strings.Replace(text, l.Minus, "-", 1), l.Group))
	if parts == nil {
		return "", false
	}
	sign, digits, fraction := parts[1], parts[2]+parts[3], parts[3]
	exponent, _ := strconv.Atoi(parts[4]) // the expression allows only digits, or nothing for zero
	shift := exponent - len(fraction)
	if shift >= 0 {
		return sign + digits + strings.Repeat("0", shift), true
	}
	point := max(0, len(digits)+shift)
	return sign + "0" + digits[:point], strings.Trim(digits[point:], "0") == ""
}

// ungroup removes the separators from text if each is followed by a group of three.
func ungroup(text, separator string) string {
	groups := strings.Split(text, separator)
	if len(strings.TrimLeft(groups[0], "+-")) > 3 {
		return text
	}
	for _, group := range groups[1:] {
		if len(group) != 3 || !isBareDigits([]byte(group)) {
			return text
		}
	}
	return strings.Join(groups, "")
}
