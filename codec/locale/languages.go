package locale

import (
	"github.com/go-playground/locales"
	"github.com/go-playground/locales/cs"
	"github.com/go-playground/locales/da"
	"github.com/go-playground/locales/de"
	"github.com/go-playground/locales/en"
	"github.com/go-playground/locales/es"
	"github.com/go-playground/locales/fr"
	"github.com/go-playground/locales/it"
	"github.com/go-playground/locales/ja"
	"github.com/go-playground/locales/ko"
	"github.com/go-playground/locales/nb"
	"github.com/go-playground/locales/nl"
	"github.com/go-playground/locales/pl"
	"github.com/go-playground/locales/pt"
	"github.com/go-playground/locales/ru"
	"github.com/go-playground/locales/sv"
	"github.com/go-playground/locales/tr"
	"github.com/go-playground/locales/zh"
)

const (
	noBreakSpace = "\u00a0"
	apostrophe   = "\u2019"
)

// A language takes its separators and its month and day names from the CLDR library. The library
// does not expose stand-alone names, day periods or eras, and links some 30 KB for each country
// that is imported, so those are listed here.
type language struct {
	cldr       func() locales.Translator
	everywhere variation
	variations []variation
}

// A variation replaces separators and adds names. Names are listed by position with commas, where
// | separates spellings and an empty position adds nothing.
type variation struct {
	countries      string
	decimal, group string

	months, weekdays, periods, eras string
}

var norwegian = language{cldr: nb.New, everywhere: variation{
	periods: "a.m.,p.m.", eras: "f.Kr.|før Kristus,e.Kr.|etter Kristus",
}}

var languages = map[string]language{
	"cs": {cldr: cs.New, everywhere: variation{
		months:  "leden,únor,březen,duben,květen,červen,červenec,srpen,září,říjen,listopad,prosinec",
		periods: "dop.,odp.", eras: "př.Kr.|př. n. l.,po Kr.|n. l.",
	}},
	"da": {cldr: da.New, everywhere: variation{eras: "f.Kr.,e.Kr."}},
	"de": {
		cldr:       de.New,
		everywhere: variation{months: ",,Mär,,,Jun,Jul,,Sep", periods: "vorm.,nachm.", eras: "v. Chr.,n. Chr."},
		variations: []variation{
			{countries: "AT", decimal: ",", group: noBreakSpace},
			{countries: "CH LI", decimal: ".", group: apostrophe},
			{countries: "AT IT", months: "Jänner|Jän.,,,,,,,,Sep."},
		},
	},
	"en": {
		cldr:       en.New,
		everywhere: variation{months: ",,,,,,,,Sept", periods: "a.m.,p.m.", eras: "Before Christ|BCE,Anno Domini|CE"},
		variations: []variation{
			{countries: "AT BE DE DK NL SI", decimal: ",", group: "."},
			{countries: "FI SE ZA", decimal: ",", group: noBreakSpace},
			{countries: "CH", decimal: ".", group: apostrophe},
			{countries: "AU CA", months: "Jan.,Feb.,Mar.,Apr.,,Jun.,Jul.,Aug.,Sep.|Sept.,Oct.,Nov.,Dec.",
				weekdays: "Sun.,Mon.,Tue.,Wed.,Thu.,Fri.,Sat."},
		},
	},
	"es": {
		cldr: es.New,
		everywhere: variation{
			months: ",,,,,,,,sep.|set.|setiembre", periods: "a.\u00a0m.|a.m.,p.\u00a0m.|p.m.",
			eras: "a. C.|a.C.|antes de Cristo,d. C.|d.C.|después de Cristo|anno Dómini",
		},
		variations: []variation{
			{countries: "419 BR BZ CU DO GT HN MX NI PA PE PR SV US", decimal: ".", group: ","},
			{countries: "CR", decimal: ",", group: noBreakSpace},
		},
	},
	"fr": {
		cldr:       fr.New,
		everywhere: variation{periods: "a.m.,p.m.", eras: "av. J.-C.|avant Jésus-Christ,ap. J.-C.|après Jésus-Christ"},
		variations: []variation{
			{countries: "CA", decimal: ",", group: noBreakSpace, months: ",,,,,,juill."},
			{countries: "LU MA", decimal: ",", group: "."},
			{countries: "MA", months: "jan.,fév.,mar.,,,jui."},
			{countries: "CM", periods: "matin,soir"},
		},
	},
	"it": {
		cldr:       it.New,
		everywhere: variation{eras: "a.C.|avanti Cristo,d.C.|dopo Cristo"},
		variations: []variation{{countries: "CH", decimal: ".", group: apostrophe}},
	},
	"ja": {cldr: ja.New, everywhere: variation{periods: "午前,午後", eras: "紀元前,西暦"}},
	"ko": {cldr: ko.New, everywhere: variation{periods: "오전,오후", eras: "기원전,서기"}},
	"nb": norwegian,
	"no": norwegian,
	"nl": {cldr: nl.New, everywhere: variation{
		periods: "a.m.,p.m.", eras: "v. Chr.|v.Chr.|voor Christus,n. Chr.|n.Chr.|na Christus",
	}},
	"pl": {cldr: pl.New, everywhere: variation{
		months: "styczeń,luty,marzec,kwiecień,maj,czerwiec,lipiec,sierpień,wrzesień,październik,listopad,grudzień",
		eras:   "p.n.e.,n.e.",
	}},
	"pt": {
		cldr: pt.New,
		everywhere: variation{
			weekdays: ",segunda,terça,quarta,quinta,sexta", periods: "da manhã|a.m.,da tarde|p.m.",
			eras: "a.C.|antes de Cristo,d.C.|depois de Cristo",
		},
		variations: []variation{{countries: "AO CH CV FR GQ GW LU MO MZ PT ST TL", decimal: ",", group: noBreakSpace}},
	},
	"ru": {cldr: ru.New, everywhere: variation{
		months:  "январь,февраль,март,апрель,май,июнь,июль,август,сентябрь,октябрь,ноябрь,декабрь",
		periods: "ДП,ПП", eras: "до н.э.|до н. э.|до Рождества Христова,н.э.|н. э.|от Рождества Христова",
	}},
	"sv": {cldr: sv.New, everywhere: variation{periods: "fm,em", eras: "f.Kr.|före Kristus,e.Kr.|efter Kristus"}},
	"tr": {cldr: tr.New, everywhere: variation{periods: "ÖÖ,ÖS", eras: "MÖ|Milattan Önce,MS|Milattan Sonra"}},
	"zh": {cldr: zh.New, everywhere: variation{
		weekdays: "週日,週一,週二,週三,週四,週五,週六", periods: "上午,下午", eras: "公元前|西元前,公元|西元",
	}},
}
