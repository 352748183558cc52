package temporal

import (
	"slices"
	"strings"
	"time"
)

const (
	cqlTimestamp    = "CQL_TIMESTAMP"
	unitsSinceEpoch = "UNITS_SINCE_EPOCH"
)

// A grammar is a compiled format, and the rules by which its fields are resolved.
type grammar struct {
	elements      []element
	example       string
	caseSensitive bool
	endOfDay      bool // 24:00 is the start of the next day
	leapSecond    bool // 23:59:60 is read as 23:59:59
	dateAlone     bool // a date without a time is at midnight
}

var predefined = predefinedGrammars()

func predefinedGrammars() map[string]grammar {
	var (
		dash, colon, space = literal("-"), literal(":"), literal(" ")
		two                = func(f field) element { return number(f, 2, 2) }
		fraction           = func(least int) element {
			return optional(literal("."), element{kind: fractionElement, field: nano, least: least, most: 9})
		}
		clockWith = func(fraction element) []element {
			return []element{two(hourOfDay), colon, two(minute), optional(colon, two(second), fraction)}
		}

		date     = []element{letterNumber(year, 4), dash, two(month), dash, two(dayOfMonth)}
		clock    = clockWith(fraction(0))
		dateTime = slices.Concat(date, []element{literal("T")}, clock)

		offsetID    = offset(offsetStyle{zero: "Z", colons: true, least: 2, most: 3})
		shortOffset = offset(offsetStyle{zero: "Z", colons: true, most: 3})
		regionID    = optional(literal("["), element{kind: zoneIDElement}, literal("]"))
	)
	weekYearNumber := letterNumber(year, 4)
	weekYearNumber.field = weekYear
	return map[string]grammar{
		cqlTimestamp: {example: "2024-02-29T13:45:00Z", caseSensitive: true, dateAlone: true, elements: then(date,
			choice(
				optional(then([]element{literal("T")}, clockWith(fraction(1))...)...),
				optional(then([]element{space}, clockWith(fraction(1))...)...)),
			choice(
				optional(offset(offsetStyle{zero: "Z", anySeparator: true, most: 3})),
				optional(space, element{kind: zoneNameElement})))},

		"ISO_LOCAL_DATE":  {example: "2024-02-29", elements: date},
		"ISO_OFFSET_DATE": {example: "2024-02-29+01:00", elements: then(date, offsetID)},
		"ISO_DATE":        {example: "2024-02-29", elements: then(date, optional(offsetID))},
		"BASIC_ISO_DATE": {example: "20240229", elements: []element{
			number(year, 4, 4), two(month), two(dayOfMonth), optional(offset(offsetStyle{zero: "Z", most: 3}))}},
		"ISO_ORDINAL_DATE": {example: "2024-060", elements: []element{
			letterNumber(year, 4), dash, number(dayOfYear, 3, 3), optional(offsetID)}},
		"ISO_WEEK_DATE": {example: "2024-W09-4", elements: []element{
			weekYearNumber, literal("-W"), two(week), dash, number(weekday, 1, 1), optional(offsetID)}},

		"ISO_LOCAL_TIME":  {example: "13:45:00", elements: clock},
		"ISO_OFFSET_TIME": {example: "13:45:00+01:00", elements: then(clock, offsetID)},
		"ISO_TIME":        {example: "13:45:00", elements: then(clock, optional(offsetID))},

		"ISO_LOCAL_DATE_TIME":  {example: "2024-02-29T13:45:00", elements: dateTime},
		"ISO_OFFSET_DATE_TIME": {example: "2024-02-29T13:45:00+01:00", elements: then(dateTime, shortOffset)},
		"ISO_ZONED_DATE_TIME":  {example: "2024-02-29T13:45:00+01:00[Europe/Paris]", elements: then(dateTime, shortOffset, regionID)},
		"ISO_DATE_TIME":        {example: "2024-02-29T13:45:00", elements: then(dateTime, optional(offsetID, regionID))},
		"ISO_INSTANT": {example: "2024-02-29T13:45:00Z", endOfDay: true, leapSecond: true, elements: then(date,
			literal("T"), two(hourOfDay), colon, two(minute), colon, two(second), fraction(0), offsetID)},
		"RFC_1123_DATE_TIME": rfc1123(),
	}
}

func then(first []element, rest ...element) []element { return slices.Concat(first, rest) }

// rfc1123 uses English names in every locale.
func rfc1123() grammar {
	var days, months [][]string
	for d := range time.Weekday(7) {
		days = append(days, []string{((d + 1) % 7).String()[:3]})
	}
	for m := time.January; m <= time.December; m++ {
		months = append(months, []string{m.String()[:3]})
	}
	colon, space := literal(":"), literal(" ")
	return grammar{example: "Thu, 29 Feb 2024 13:45:00 GMT", endOfDay: true, elements: []element{
		optional(named(weekday, 1, days), literal(", ")),
		number(dayOfMonth, 1, 2), space, named(month, 1, months), space, number(year, 4, 4), space,
		number(hourOfDay, 1, 2), colon, number(minute, 1, 2), optional(colon, number(second, 1, 2)), space,
		offset(offsetStyle{zero: "GMT", most: 3}),
	}}
}

// looksLikeName reports whether text was meant as the name of a format, not as a pattern.
func looksLikeName(text string) bool {
	upper := strings.ToUpper(text)
	return slices.ContainsFunc([]string{"ISO", "CQL", "RFC", "UNIT", "BASIC", "EPOCH"}, func(prefix string) bool {
		return strings.HasPrefix(upper, prefix)
	})
}

// commonTimestamp reads the usual CQL_TIMESTAMP, yyyy-MM-ddTHH:mm:ss[.fraction][Z], several times
// faster than its grammar does. It leaves anything else, right or wrong, to the grammar.
func commonTimestamp(text []byte, zone *time.Location) (time.Time, bool) {
	const shape = "0000-00-00T00:00:00"
	if len(text) < len(shape) {
		return time.Time{}, false
	}
	for i, c := range text[:len(shape)] {
		if want := shape[i]; c != want && (want != '0' || c-'0' > 9) && (want != 'T' || c != ' ') {
			return time.Time{}, false
		}
	}
	rest, nanos := text[len(shape):], 0
	if n := countDigits(rest, 1, 9); n > 0 && rest[0] == '.' {
		rest, nanos = rest[1+n:], int(digitsValue(rest[1:1+n])*nanosPerDigit[n])
	}
	if string(rest) == "Z" {
		rest, zone = nil, time.UTC
	}
	pair := func(i int) int { return int(text[i]-'0')*10 + int(text[i+1]-'0') }
	mo, d, h, mi, s := pair(5), pair(8), pair(11), pair(14), pair(17)
	wall := time.Date(pair(0)*100+pair(2), time.Month(mo), d, h, mi, s, nanos, time.UTC)
	if len(rest) > 0 || mo < 1 || mo > 12 || d < 1 || h > 23 || mi > 59 || s > 59 || d > 28 && wall.Day() != d {
		return time.Time{}, false
	}
	return InZone(wall, zone), true
}
