package temporal

import (
	"time"
	"unicode"
	"unicode/utf8"
)

// failed is the offset that a scanning method returns when the text does not match.
const failed = -1

const maxOffset = 18 * 60 * 60 // seconds, as in Java

type elementKind uint8

const (
	literalElement  elementKind = iota // text
	numberElement                      // field, with least to most digits and a sign style
	fractionElement                    // least to most digits of a second
	nameElement                        // field, by one of names
	offsetElement                      // offset
	zoneIDElement                      // a region id or an offset
	zoneNameElement                    // the same, or a name such as PST
	optionalElement                    // all of parts, or nothing
	choiceElement                      // the first of parts that matches, or nothing; each is an optionalElement
)

type signStyle uint8

const (
	unsigned       signStyle = iota
	minusOnly                // a minus sign may come first
	signedWhenLong           // so may a plus sign, which is needed for more than the least digits
)

// An element is one step of a compiled format.
type element struct {
	kind  elementKind
	field field
	text  string

	least, most int
	sign        signStyle
	reserved    int          // digits to leave for the fixed-width numbers that follow at once
	base        int64        // added to the number
	firstDay    time.Weekday // for a weekday, the day that is numbered 1
	padded      int          // if not 0, the width of the element with the spaces before it

	names  []name // longest first
	offset offsetStyle
	parts  []element
}

type name struct {
	text  string
	value int64
}

// An offsetStyle describes offsets such as +02, +0200 and +02:00:00.
type offsetStyle struct {
	zero         string // another way to write no offset
	least, most  int    // how many of hours, minutes and seconds; the hours are always needed
	colons       bool
	anySeparator bool // colons or none, whichever the text has
	shortHour    bool // the hour may have one digit
}

// A scanner matches one text against elements. Its methods take the offset at which something
// starts and return the offset just past it, or failed.
type scanner struct {
	fields
	text          []byte
	caseSensitive bool
	furthest      int // the last offset at which an element was tried
}

func at(text []byte, i int) byte {
	if i < len(text) {
		return text[i]
	}
	return 0
}

func lower(c byte) byte {
	if c-'A' < 26 {
		return c | 0x20
	}
	return c
}

func countDigits(text []byte, start, limit int) int {
	n := 0
	for n < limit && at(text, start+n)-'0' <= 9 {
		n++
	}
	return n
}

// digitsValue returns the value of at most 18 digits.
func digitsValue(digits []byte) (value int64) {
	for _, c := range digits {
		value = value*10 + int64(c-'0')
	}
	return value
}

func (s *scanner) sequence(elements []element, i int) int {
	for n := range elements {
		e := &elements[n]
		s.furthest = max(s.furthest, i)
		switch {
		case e.kind == nameElement:
			return s.nameThen(e, elements[n+1:], i)
		case e.padded > 0:
			i = s.paddedNumber(e, i)
		default:
			i = s.element(e, i)
		}
		if i == failed {
			return failed
		}
	}
	return i
}

func (s *scanner) element(e *element, i int) int {
	switch e.kind {
	case literalElement:
		return s.literal(i, e.text)
	case numberElement:
		return s.number(e, i)
	case fractionElement:
		return s.fraction(e, i)
	case offsetElement:
		seconds, next := s.offset(i, e.offset)
		s.set(offsetSeconds, int64(seconds))
		return next
	case zoneIDElement, zoneNameElement:
		s.fields.zone, i = s.zone(i, e.kind == zoneNameElement)
		s.hasZone = true
		return i
	case choiceElement:
		for n := range e.parts {
			if next := s.element(&e.parts[n], i); next != i {
				return next
			}
		}
		return i
	}
	before := s.fields
	if next := s.sequence(e.parts, i); next != failed {
		return next
	}
	s.fields = before
	return i
}

// nameThen matches a name and the elements after it. It tries shorter names too, since the full
// stop in "Jan.2024" may belong to the name or to the pattern.
func (s *scanner) nameThen(e *element, rest []element, i int) int {
	for _, name := range e.names {
		next := s.literal(i, name.text)
		if next == failed {
			continue
		}
		before := s.fields
		s.set(e.field, name.value)
		if next = s.sequence(rest, next); next != failed {
			return next
		}
		s.fields = before
	}
	return failed
}

func (s *scanner) hasText(i int, want string) bool { return s.literal(i, want) != failed }

func (s *scanner) literal(i int, want string) int {
	for _, w := range want {
		if i == len(s.text) {
			return failed
		}
		r, size := rune(s.text[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(s.text[i:])
		}
		if r != w && (s.caseSensitive || !sameLetter(r, w)) {
			return failed
		}
		i += size
	}
	return i
}

// sameLetter compares in both cases, as Java does, which makes Turkish ı and İ work.
func sameLetter(a, b rune) bool {
	if a|b < utf8.RuneSelf {
		return lower(byte(a)) == lower(byte(b))
	}
	return unicode.ToUpper(a) == unicode.ToUpper(b) || unicode.ToLower(a) == unicode.ToLower(b)
}

func (s *scanner) number(e *element, i int) int {
	least, most := e.least, e.most
	sign := at(s.text, i)
	switch {
	case sign == '-' && e.sign != unsigned:
		i++
	case sign == '+' && e.sign == signedWhenLong:
		i++
		least++
	case e.sign == signedWhenLong:
		most = least
	}
	n := countDigits(s.text, i, most+e.reserved)
	if n < least {
		return failed
	}
	n = max(least, n-e.reserved)
	value := e.base + digitsValue(s.text[i:i+n])
	switch {
	case sign == '-' && value == 0:
		return failed
	case sign == '-':
		value = -value
	case e.field == weekday && value >= 1 && value <= 7:
		value = int64(isoWeekday(e.firstDay + time.Weekday(value-1)))
	}
	s.set(e.field, value)
	return i + n
}

func (s *scanner) paddedNumber(e *element, i int) int {
	text, end := s.text, i+e.padded
	if end > len(text) {
		return failed
	}
	for i < end && text[i] == ' ' {
		i++
	}
	s.text = text[:end]
	i = s.element(e, i)
	s.text = text
	if i != end {
		return failed
	}
	return end
}

var nanosPerDigit = [...]int64{0, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

func (s *scanner) fraction(e *element, i int) int {
	n := countDigits(s.text, i, e.most)
	if n < e.least {
		return failed
	}
	s.set(nano, digitsValue(s.text[i:i+n])*nanosPerDigit[n])
	return i + n
}

func (s *scanner) offset(start int, style offsetStyle) (seconds, next int) {
	sign := at(s.text, start)
	if sign != '+' && sign != '-' {
		if style.zero == "" {
			return 0, failed
		}
		return 0, s.literal(start, style.zero)
	}
	i := start + 1
	n := countDigits(s.text, i, 2)
	if n == 0 || n == 1 && !style.shortHour {
		return 0, failed
	}
	seconds, i = int(digitsValue(s.text[i:i+n]))*3600, i+n
	colons := style.colons || style.anySeparator && at(s.text, i) == ':'
	parts := 1
	for scale := 60; parts < style.most; parts, scale = parts+1, 1 {
		value, end := s.sexagesimal(i, colons)
		if end == failed {
			break
		}
		seconds, i = seconds+value*scale, end
	}
	if parts < style.least || seconds > maxOffset {
		return 0, failed
	}
	if sign == '-' {
		seconds = -seconds
	}
	return seconds, i
}

// sexagesimal scans the minutes or seconds of an offset.
func (s *scanner) sexagesimal(i int, colon bool) (value, next int) {
	if colon {
		if at(s.text, i) != ':' {
			return 0, failed
		}
		i++
	}
	if countDigits(s.text, i, 2) < 2 || s.text[i] > '5' {
		return 0, failed
	}
	return int(digitsValue(s.text[i : i+2])), i + 2
}
