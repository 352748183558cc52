package temporal

import (
	"errors"
	"fmt"
	"time"
)

// A field is one number that text can supply.
type field uint8

const (
	era field = iota // 0 is BC
	yearOfEra
	year
	month
	dayOfMonth
	dayOfYear
	weekday // 1 is Monday
	weekYear
	week
	period // 0 is AM
	hourOfDay
	clockHourOfDay
	hourOfPeriod
	clockHourOfPeriod
	minute
	second
	nano
	milliOfDay
	nanoOfDay
	offsetSeconds
	fieldCount
)

const maxYear = 999_999_999

var fieldRanges = [fieldCount]struct {
	name     string
	min, max int64
}{
	era: {"era", 0, 1}, yearOfEra: {"year", 1, maxYear}, year: {"year", -maxYear, maxYear},
	month: {"month", 1, 12}, dayOfMonth: {"day", 1, 31}, dayOfYear: {"day of the year", 1, 366},
	weekday: {"weekday", 1, 7}, weekYear: {"year", -maxYear, maxYear}, week: {"week", 1, 53},
	period: {"half of the day", 0, 1}, hourOfDay: {"hour", 0, 24}, clockHourOfDay: {"hour", 0, 24},
	hourOfPeriod: {"hour", 0, 11}, clockHourOfPeriod: {"hour", 0, 12}, minute: {"minute", 0, 59},
	second: {"second", 0, 59}, nano: {"nanosecond", 0, 999_999_999},
	milliOfDay: {"millisecond of the day", 0, int64(day/time.Millisecond) - 1},
	nanoOfDay:  {"nanosecond of the day", 0, int64(day) - 1}, offsetSeconds: {"offset in seconds", -maxOffset, maxOffset},
}

// A fieldSet has a bit for each field that is present.
type fieldSet uint32

func (s fieldSet) has(f field) bool { return s&(1<<f) != 0 }

func (s fieldSet) givesDate() bool {
	return (s.has(year) || s.has(yearOfEra)) && (s.has(month) && s.has(dayOfMonth) || s.has(dayOfYear)) ||
		s.has(weekYear) && s.has(week) && s.has(weekday)
}

func (s fieldSet) givesClock() bool {
	hour := s.has(hourOfDay) || s.has(clockHourOfDay) || s.has(period) && (s.has(hourOfPeriod) || s.has(clockHourOfPeriod))
	gap := !s.has(minute) && s.has(second) || !s.has(second) && s.has(nano)
	return hour && !gap || s.has(milliOfDay) || s.has(nanoOfDay)
}

// fields is what has been read from one text. A field that is not present is zero.
type fields struct {
	present     fieldSet
	conflicting fieldSet // given twice, with different values
	values      [fieldCount]int64
	zone        writtenZone
	hasZone     bool
}

func (p *fields) set(f field, value int64) {
	if p.present.has(f) && p.values[f] != value {
		p.conflicting |= 1 << f
	}
	p.present |= 1 << f
	p.values[f] = value
}

func (p *fields) get(f field) int { return int(p.values[f]) }

// A moment is the date and time of day that fields resolve to.
type moment struct {
	days              int64
	nanos             int64
	hasDate, hasClock bool
}

func (m moment) wall() time.Time { return time.Unix(m.days*secondsPerDay, m.nanos).UTC() }

// resolve works out the date and time, and checks every other field against them. With endOfDay
// set, 24:00 is the start of the next day.
func (p *fields) resolve(endOfDay bool) (m moment, err error) {
	for f := range fieldCount {
		if r := &fieldRanges[f]; p.present.has(f) && (p.values[f] < r.min || p.values[f] > r.max) {
			return m, fmt.Errorf("there is no %s %d", r.name, p.values[f])
		}
	}
	if m.hasDate = p.present.givesDate(); m.hasDate {
		if m.days, err = p.resolveDate(); err != nil {
			return m, err
		}
	}
	if m.hasClock = p.present.givesClock(); m.hasClock {
		m.nanos = p.resolveClock()
	}
	if m.nanos == int64(day) && endOfDay {
		m.days, m.nanos = m.days+1, 0
	}
	if m.nanos >= int64(day) {
		return m, errors.New("there is no hour 24")
	}
	for f := field(0); p.conflicting != 0; f++ {
		if p.conflicting.has(f) {
			return m, fmt.Errorf("its parts disagree about the %s", fieldRanges[f].name)
		}
	}
	return m, nil
}

func (p *fields) resolveDate() (days int64, err error) {
	p.resolveYear()
	var date time.Time
	switch {
	case p.present.has(weekYear):
		// The fourth of January is always in week 1.
		fourth := time.Date(p.get(weekYear), time.January, 4, 0, 0, 0, 0, time.UTC)
		date = fourth.AddDate(0, 0, (p.get(week)-1)*7+p.get(weekday)-isoWeekday(fourth.Weekday()))
		if y, _ := date.ISOWeek(); y != p.get(weekYear) {
			return 0, fmt.Errorf("%d has no week %d", p.get(weekYear), p.get(week))
		}
	case p.present.has(month) && p.present.has(dayOfMonth):
		date = time.Date(p.get(year), time.Month(p.get(month)), p.get(dayOfMonth), 0, 0, 0, 0, time.UTC)
		if date.Day() != p.get(dayOfMonth) {
			return 0, fmt.Errorf("%s %d has no day %d", time.Month(p.get(month)), p.get(year), p.get(dayOfMonth))
		}
	default:
		date = time.Date(p.get(year), time.January, p.get(dayOfYear), 0, 0, 0, 0, time.UTC)
		if date.Year() != p.get(year) {
			return 0, fmt.Errorf("%d has no day %d", p.get(year), p.get(dayOfYear))
		}
	}
	if p.present.has(weekday) && p.get(weekday) != isoWeekday(date.Weekday()) {
		return 0, fmt.Errorf("%s is a %s, not a %s", date.Format(time.DateOnly), date.Weekday(), time.Weekday(p.get(weekday)%7))
	}
	if p.present.has(dayOfYear) {
		p.set(dayOfYear, int64(date.YearDay()))
		p.set(month, int64(date.Month()))
		p.set(dayOfMonth, int64(date.Day()))
	}
	return date.Unix() / secondsPerDay, nil
}

func (p *fields) resolveYear() {
	beforeChrist := p.present.has(era) && p.values[era] == 0 || p.present.has(year) && p.values[year] < 1
	if p.present.has(yearOfEra) && beforeChrist {
		p.set(year, 1-p.values[yearOfEra])
	} else if p.present.has(yearOfEra) {
		p.set(year, p.values[yearOfEra])
	}
	p.set(era, min(max(p.values[year], 0), 1))
}

func isoWeekday(d time.Weekday) int { return (int(d)+6)%7 + 1 }

func (p *fields) resolveClock() (nanos int64) {
	if p.present.has(milliOfDay) {
		p.setClock(time.Duration(p.values[milliOfDay]) * time.Millisecond)
	}
	if p.present.has(nanoOfDay) {
		p.setClock(time.Duration(p.values[nanoOfDay]))
	}
	if p.present.has(clockHourOfDay) {
		p.set(hourOfDay, p.values[clockHourOfDay]%24)
	}
	if p.present.has(clockHourOfPeriod) {
		p.set(hourOfPeriod, p.values[clockHourOfPeriod]%12)
	}
	if p.present.has(period) && p.present.has(hourOfPeriod) {
		p.set(hourOfDay, p.values[period]*12+p.values[hourOfPeriod])
	}
	p.set(period, p.values[hourOfDay]/12%2)
	p.set(hourOfPeriod, p.values[hourOfDay]%12)
	return ((p.values[hourOfDay]*60+p.values[minute])*60+p.values[second])*int64(time.Second) + p.values[nano]
}

func (p *fields) setClock(sinceMidnight time.Duration) {
	p.set(hourOfDay, int64(sinceMidnight/time.Hour))
	p.set(minute, int64(sinceMidnight/time.Minute%60))
	p.set(second, int64(sinceMidnight/time.Second%60))
	p.set(nano, int64(sinceMidnight%time.Second))
}
