package cql

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"cqlflow/codec"
)

// The three independent parts of a duration, in the order they are stored.
const (
	monthsPart = iota
	daysPart
	nanosPart
)

type duration [3]int64

var (
	errNotDuration = errors.New("is not a duration such as 1h30m or P1DT2H: whole counts, the largest unit first, each once")
	errMixedSigns  = errors.New("mixes positive and negative months, days and nanoseconds")

	durationLimits = [...]uint64{math.MaxInt32, math.MaxInt32, math.MaxInt64}
	durationUnits  = [...]struct {
		symbol string
		part   int
		size   uint64
	}{
		{"y", monthsPart, 12}, {"mo", monthsPart, 1}, {"w", daysPart, 7}, {"d", daysPart, 1},
		{"h", nanosPart, uint64(time.Hour)}, {"m", nanosPart, uint64(time.Minute)}, {"s", nanosPart, uint64(time.Second)},
		{"ms", nanosPart, uint64(time.Millisecond)}, {"us", nanosPart, uint64(time.Microsecond)}, {"ns", nanosPart, 1},
	}

	// Each form names its groups after the units' symbols.
	durationForms = []*regexp.Regexp{
		regexp.MustCompile(`(?i)^(?:(?<y>\d+)y)?(?:(?<mo>\d+)mo)?(?:(?<w>\d+)w)?(?:(?<d>\d+)d)?(?:(?<h>\d+)h)?` +
			`(?:(?<m>\d+)m)?(?:(?<s>\d+)s)?(?:(?<ms>\d+)ms)?(?:(?<us>\d+)[uµ]s)?(?:(?<ns>\d+)ns)?$`),
		regexp.MustCompile(`(?i)^P(?:(?<y>\d+)Y)?(?:(?<mo>\d+)M)?(?:(?<d>\d+)D)?` +
			`(?:T(?:(?<h>\d+)H)?(?:(?<m>\d+)M)?(?:(?<s>\d+)S)?)?$`),
		regexp.MustCompile(`(?i)^P(?<w>\d+)W$`),
		regexp.MustCompile(`(?i)^P(?<y>\d{4})-(?<mo>\d\d)-(?<d>\d\d)T(?<h>\d\d):(?<m>\d\d):(?<s>\d\d)$`),
	}
)

func (c *converter) appendDuration(dst []byte, v *codec.Value) ([]byte, error) {
	var d duration
	var err error
	switch text, isText := c.text(v); {
	case v.Kind == codec.Duration:
		d = duration{int64(v.Months), int64(v.Days), v.Int}
		if min(d[0], d[1], d[2]) < 0 && max(d[0], d[1], d[2]) > 0 {
			err = errMixedSigns
		}
	case isText:
		d, err = parseDuration(string(text))
	default:
		return nil, mismatch(v, "a duration")
	}
	if err != nil {
		return nil, refuse(v, err)
	}
	for _, n := range d {
		dst = appendVint(dst, uint64(n<<1^n>>63)) // zigzag
	}
	return dst, nil
}

func parseDuration(text string) (duration, error) {
	text, negative := strings.CutPrefix(text, "-")
	if !strings.ContainsAny(text, "0123456789") {
		return duration{}, errNotDuration
	}
	for _, form := range durationForms {
		if counts := form.FindStringSubmatch(text); counts != nil {
			return sumDuration(form, counts, negative)
		}
	}
	return duration{}, errNotDuration
}

func sumDuration(form *regexp.Regexp, counts []string, negative bool) (duration, error) {
	var d duration
	room, sign := durationLimits, int64(1)
	if negative { // two's complement reaches one further below zero
		room, sign = [...]uint64{room[0] + 1, room[1] + 1, room[2] + 1}, -1
	}
	for _, unit := range durationUnits {
		group := form.SubexpIndex(unit.symbol)
		if group < 0 || counts[group] == "" {
			continue
		}
		count, err := strconv.ParseUint(counts[group], 10, 64)
		if err != nil || count > room[unit.part]/unit.size {
			return d, errRange
		}
		room[unit.part] -= count * unit.size
		d[unit.part] += sign * int64(count*unit.size)
	}
	return d, nil
}
