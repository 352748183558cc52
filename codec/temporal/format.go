// Package temporal reads dates and times in the formats of a DataStax configuration:
// CQL_TIMESTAMP, UNITS_SINCE_EPOCH, and the named formats and patterns of java.time.
package temporal

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"cqlflow/codec/locale"
)

// A Format reads dates and times of one form. It is safe for concurrent use.
type Format struct {
	grammar
	name   string // a predefined name in upper case, or the pattern
	locale *locale.Locale
	zone   *time.Location
	unit   time.Duration
}

// ParseFormat compiles the name of a format, in any letter case, or else a java.time pattern.
// Names of months and days are those of l, zone applies to text that gives none, and unit is that
// of counts since 1970.
func ParseFormat(text string, l *locale.Locale, zone *time.Location, unit time.Duration) (*Format, error) {
	f := &Format{name: strings.ToUpper(strings.TrimSpace(text)), locale: l, zone: zone, unit: unit}
	var ok bool
	if f.grammar, ok = predefined[f.name]; ok || f.name == unitsSinceEpoch {
		return f, nil
	}
	if f.name == "" || looksLikeName(f.name) {
		return nil, fmt.Errorf("unknown format %.60q; use a java.time pattern such as yyyy-MM-dd, %s, or one of %s",
			text, unitsSinceEpoch, strings.Join(slices.Sorted(maps.Keys(predefined)), ", "))
	}
	elements, err := compilePattern(text, l)
	if err != nil {
		return nil, fmt.Errorf("invalid pattern %.60q: %w", text, err)
	}
	f.name, f.grammar = text, grammar{elements: elements, endOfDay: true}
	return f, nil
}

// Instant reads a timestamp, in UTC. Bare digits that do not have the shape of the format are a
// count of its unit since 1970. Digits that have its shape but name no real day are an error.
func (f *Format) Instant(text []byte) (time.Time, error) { return f.instant(text, true) }

// InstantByFormat is Instant without the special case for bare digits.
func (f *Format) InstantByFormat(text []byte) (time.Time, error) { return f.instant(text, false) }

func (f *Format) instant(text []byte, bareDigits bool) (time.Time, error) {
	switch f.name {
	case unitsSinceEpoch:
		return f.sinceEpoch(text)
	case cqlTimestamp:
		if t, ok := commonTimestamp(text, f.zone); ok {
			return t, nil
		}
	}
	s := scanner{text: text}
	if !f.matches(&s) {
		if bareDigits && isBareDigits(text) {
			return f.sinceEpoch(text)
		}
		return time.Time{}, f.mismatch(&s)
	}
	m, err := f.resolve(&s, true, true)
	if err != nil {
		return time.Time{}, err
	}
	t, err := f.locate(m.wall(), &s.fields)
	if err != nil {
		return time.Time{}, f.invalid(text, err)
	}
	return t, nil
}

// locate finds the instant of a wall-clock time. An offset beats a zone, which beats f.zone.
func (f *Format) locate(wall time.Time, p *fields) (t time.Time, err error) {
	switch {
	case p.present.has(offsetSeconds):
		t = wall.Add(-time.Duration(p.values[offsetSeconds]) * time.Second)
	case p.hasZone:
		t, err = p.zone.instant(wall, f.zone)
	default:
		t = InZone(wall, f.zone)
	}
	if err == nil && (t.Before(earliest) || t.After(latest)) {
		err = errors.New("it is out of range for a timestamp")
	}
	return t, err
}

// Date reads a date as it is written, whatever its offset, and returns days since 1970-01-01.
func (f *Format) Date(text []byte) (days int64, err error) {
	m, err := f.moment(text, true, false)
	return m.days, err
}

// TimeOfDay reads a time as it is written, whatever its offset, and returns nanoseconds since
// midnight.
func (f *Format) TimeOfDay(text []byte) (nanos int64, err error) {
	m, err := f.moment(text, false, true)
	return m.nanos, err
}

func (f *Format) moment(text []byte, needDate, needClock bool) (moment, error) {
	if f.name == unitsSinceEpoch {
		t, err := f.sinceEpoch(text)
		if err != nil {
			return moment{}, err
		}
		seconds := t.Add(offsetAt(t, f.zone)).Unix()
		days := floorDiv(seconds, secondsPerDay)
		return moment{days: days, nanos: (seconds-days*secondsPerDay)*int64(time.Second) + int64(t.Nanosecond())}, nil
	}
	s := scanner{text: text}
	if !f.matches(&s) {
		return moment{}, f.mismatch(&s)
	}
	return f.resolve(&s, needDate, needClock)
}

func (f *Format) matches(s *scanner) bool {
	s.caseSensitive = f.caseSensitive
	end := s.sequence(f.elements, 0)
	s.furthest = max(s.furthest, end)
	return end == len(s.text)
}

func (f *Format) resolve(s *scanner, needDate, needClock bool) (moment, error) {
	if f.leapSecond && s.values[hourOfDay] == 23 && s.values[minute] == 59 && s.values[second] == 60 {
		s.values[second] = 59
	}
	m, err := s.resolve(f.endOfDay)
	switch {
	case err != nil:
	case needDate && !m.hasDate:
		err = errors.New("it gives no year, month and day")
	case needClock && !m.hasClock && !f.dateAlone:
		err = errors.New("it gives no time of day")
	default:
		return m, nil
	}
	return moment{}, f.invalid(s.text, err)
}

func (f *Format) sinceEpoch(text []byte) (time.Time, error) {
	count, err := parseCount(text, f.locale)
	if err != nil {
		return time.Time{}, fmt.Errorf("%s is not a count of %s since 1970: %w", quote(text), unitName(f.unit), err)
	}
	return FromUnits(count, f.unit)
}

func (f *Format) mismatch(s *scanner) error {
	where := "it ends too soon"
	if s.furthest < len(s.text) {
		where = "it goes wrong at " + quote(s.text[s.furthest:min(len(s.text), s.furthest+12)])
	}
	if f.example == "" {
		return fmt.Errorf("%s does not match the format %s: %s", quote(s.text), f.name, where)
	}
	return fmt.Errorf("%s does not match the format %s, such as %s: %s", quote(s.text), f.name, f.example, where)
}

func (f *Format) invalid(text []byte, reason error) error {
	return fmt.Errorf("%s is not valid in the format %s: %w", quote(text), f.name, reason)
}

// quote copies the start of text, so that the caller's buffer need not be on the heap.
func quote(text []byte) string {
	const limit = 60
	if len(text) > limit {
		return fmt.Sprintf("%q...", string(text[:limit]))
	}
	return fmt.Sprintf("%q", string(text))
}
