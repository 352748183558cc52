// Package locale gives the number separators and calendar names of a language and country, as
// Java 17 has them, since that is what a DataStax configuration was written against.
package locale

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	textlanguage "golang.org/x/text/language"
)

// A Locale says how numbers and dates are written. Each list of names holds every spelling that
// is accepted: full and abbreviated, inside a date and standing alone.
type Locale struct {
	Name                  string // such as de or de_CH
	Decimal, Group, Minus string

	Months       [12][]string // January first
	Weekdays     [7][]string  // indexed by time.Weekday
	Periods      [2][]string  // AM, PM
	Eras         [2][]string  // BC, AD
	FirstWeekday time.Weekday // the day that is numbered 1
}

// tag matches language[_Script][_COUNTRY[_variant]][.encoding][@modifier], in lower case.
var tag = regexp.MustCompile(`^([a-z]{2,3})(?:[_-][a-z]{4})?(?:[_-]([a-z]{2}|\d{3})(?:[_-]\w+)?)?(?:\.[\w-]+)?(?:@\w+)?$`)

// Parse returns the locale with a name such as en_US, de or fr-FR, in any letter case. A script,
// variant or encoding makes no difference and is dropped.
func Parse(name string) (*Locale, error) {
	parts := tag.FindStringSubmatch(strings.ToLower(strings.TrimSpace(name)))
	if parts == nil {
		return nil, fmt.Errorf("%.60q is not a locale; write a language and an optional country, such as en_US or de", name)
	}
	lang, ok := languages[parts[1]]
	if !ok {
		return nil, fmt.Errorf("unknown locale %.60q; the supported languages are %s",
			name, strings.Join(slices.Sorted(maps.Keys(languages)), ", "))
	}
	l := lang.locale(parts[1])
	if country := strings.ToUpper(parts[2]); country != "" {
		if region, err := textlanguage.ParseRegion(country); err != nil || !region.IsCountry() && !region.IsGroup() {
			return nil, fmt.Errorf("unknown locale %.60q: %s is not an ISO 3166 country code", name, country)
		}
		l.Name += "_" + country
		l.FirstWeekday = firstWeekday(country)
		for _, v := range lang.variations {
			if slices.Contains(strings.Fields(v.countries), country) {
				l.apply(v)
			}
		}
	}
	return l, nil
}

// locale returns the language as it is written where no country says otherwise.
func (lang language) locale(name string) *Locale {
	cldr := lang.cldr()
	// The library shows its separators only in the numbers that it formats.
	symbols := strings.FieldsFunc(cldr.FmtNumber(-1234567.8, 1), func(r rune) bool { return r >= '0' && r <= '9' })
	l := &Locale{Name: name, Minus: symbols[0], Group: symbols[1], Decimal: symbols[len(symbols)-1]}
	for month := time.January; month <= time.December; month++ {
		addNames(&l.Months[month-1], cldr.MonthWide(month), cldr.MonthAbbreviated(month))
	}
	for day := time.Sunday; day <= time.Saturday; day++ {
		addNames(&l.Weekdays[day], cldr.WeekdayWide(day), cldr.WeekdayAbbreviated(day))
	}
	l.apply(variation{periods: "AM,PM", eras: "BC,AD"})
	l.apply(lang.everywhere)
	return l
}

func (l *Locale) apply(v variation) {
	if v.decimal != "" {
		l.Decimal, l.Group = v.decimal, v.group
	}
	addList(l.Months[:], v.months)
	addList(l.Weekdays[:], v.weekdays)
	addList(l.Periods[:], v.periods)
	addList(l.Eras[:], v.eras)
}

func addList(names [][]string, list string) {
	for i, spellings := range strings.Split(list, ",") {
		addNames(&names[i], strings.Split(spellings, "|")...)
	}
}

// addNames adds each name as it is and as people type it, without the final full stop of an
// abbreviation and with ordinary spaces.
func addNames(list *[]string, names ...string) {
	for _, name := range names {
		for _, spelling := range []string{name, strings.TrimSuffix(name, "."), strings.ReplaceAll(name, noBreakSpace, " ")} {
			if spelling != "" && !slices.Contains(*list, spelling) {
				*list = append(*list, spelling)
			}
		}
	}
}

func firstWeekday(country string) time.Weekday {
	const (
		saturday = "AE AF BH DJ DZ EG IQ IR JO KW LY OM QA SD SY"
		sunday   = "AG AS AU BD BR BS BT BW BZ CA CN CO DM DO ET GT GU HK HN ID IL IN JM JP KE KH KR LA MH MM " +
			"MO MT MX MZ NI NP PA PE PH PK PR PT PY SA SG SV TH TT TW UM US VE VI WS YE ZA ZW"
	)
	switch {
	case country == "MV":
		return time.Friday
	case strings.Contains(saturday, country):
		return time.Saturday
	case strings.Contains(sunday, country):
		return time.Sunday
	}
	return time.Monday
}
