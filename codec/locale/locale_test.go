package locale

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func mustParse(t *testing.T, name string) *Locale {
	t.Helper()
	l, err := Parse(name)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// The separators are those of DecimalFormatSymbols on Java 17.
func TestSeparators(t *testing.T) {
	for _, c := range [][5]string{
		{"en_US", "en_US", ".", ",", "-"},
		{" EN-gb ", "en_GB", ".", ",", "-"},
		{"en_US_POSIX", "en_US", ".", ",", "-"},
		{"en_ZA", "en_ZA", ",", "\u00a0", "-"},
		{"de", "de", ",", ".", "-"},
		{"de_DE.UTF-8", "de_DE", ",", ".", "-"},
		{"de_US", "de_US", ",", ".", "-"},
		{"de_AT", "de_AT", ",", "\u00a0", "-"},
		{"de_CH", "de_CH", ".", "’", "-"},
		{"fr_FR", "fr_FR", ",", "\u202f", "-"},
		{"fr_CA", "fr_CA", ",", "\u00a0", "-"},
		{"es_ES", "es_ES", ",", ".", "-"},
		{"es_MX", "es_MX", ".", ",", "-"},
		{"es-419", "es_419", ".", ",", "-"},
		{"pt_BR", "pt_BR", ",", ".", "-"},
		{"pt_PT", "pt_PT", ",", "\u00a0", "-"},
		{"ru_RU", "ru_RU", ",", "\u00a0", "-"},
		{"sv_SE", "sv_SE", ",", "\u00a0", "\u2212"},
		{"zh-Hant-TW", "zh_TW", ".", ",", "-"},
	} {
		l := mustParse(t, c[0])
		if got := [5]string{c[0], l.Name, l.Decimal, l.Group, l.Minus}; got != c {
			t.Errorf("got %q, want %q", got, c)
		}
	}
}

func TestUnknown(t *testing.T) {
	for name, want := range map[string]string{
		"": "not a locale", "english": "not a locale", "de_CHE": "not a locale",
		"xx_US": "supported languages are cs, da, de, en", "en_XX": "XX is not an ISO 3166 country",
	} {
		if _, err := Parse(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
}

func TestNames(t *testing.T) {
	for want, names := range map[string][]string{
		"Jänner": mustParse(t, "de_AT").Months[0],
		"févr":   mustParse(t, "fr").Months[1],
		"мая":    mustParse(t, "ru").Months[4],
		"май":    mustParse(t, "ru").Months[4],
		"quarta": mustParse(t, "pt_PT").Weekdays[time.Wednesday],
		"p. m.":  mustParse(t, "es").Periods[1],
		"紀元前":    mustParse(t, "ja").Eras[0],
	} {
		if !slices.Contains(names, want) {
			t.Errorf("%q lacks %q", names, want)
		}
	}
	if us, de := mustParse(t, "en_US").FirstWeekday, mustParse(t, "de_DE").FirstWeekday; us != time.Sunday || de != time.Monday {
		t.Errorf("weeks start on %s in the US and %s in Germany", us, de)
	}
}

func TestEveryNameHasOneMeaning(t *testing.T) {
	for code, lang := range languages {
		names := []string{code}
		for _, v := range lang.variations {
			for country := range strings.FieldsSeq(v.countries) {
				names = append(names, code+"_"+country)
			}
		}
		for _, name := range names {
			l := mustParse(t, name)
			for _, lists := range [][][]string{l.Months[:], l.Weekdays[:], l.Periods[:], l.Eras[:]} {
				meanings := map[string]int{}
				for i, spellings := range lists {
					for _, spelling := range spellings {
						if other, ok := meanings[strings.ToLower(spelling)]; ok && other != i {
							t.Errorf("%s: %q stands at both %d and %d", name, spelling, other, i)
						}
						meanings[strings.ToLower(spelling)] = i
					}
				}
			}
		}
	}
}
