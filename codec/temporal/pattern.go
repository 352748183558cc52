package temporal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cqlflow/codec/locale"
)

const (
	maxPatternSize = 256
	maxDigits      = 18 // of any one number, so that it fits 64 bits
)

// A compiler turns a java.time DateTimeFormatter pattern into elements.
type compiler struct {
	rest   string // the part of the pattern not yet read
	locale *locale.Locale
}

func compilePattern(pattern string, l *locale.Locale) ([]element, error) {
	if len(pattern) > maxPatternSize {
		return nil, fmt.Errorf("a pattern may be at most %d bytes long", maxPatternSize)
	}
	c := compiler{rest: pattern, locale: l}
	elements, err := c.section()
	if err == nil && c.rest != "" {
		err = errors.New("] has no [ before it; quote it as ']' to mean the character")
	}
	return elements, err
}

// section compiles up to a ] or the end. Java lets the end close any sections that are open.
func (c *compiler) section() ([]element, error) {
	var elements []element
	for c.rest != "" && c.rest[0] != ']' {
		e, err := c.element()
		if err != nil {
			return nil, err
		}
		elements = append(elements, e)
	}
	reserveDigits(elements)
	return elements, nil
}

// reserveDigits lets a number of varying width run straight into fixed-width ones, as in Hmmss.
func reserveDigits(elements []element) {
	reserved := 0
	for i := len(elements) - 1; i >= 0; i-- {
		switch e := &elements[i]; {
		case e.kind != numberElement && e.kind != fractionElement || e.padded > 0:
			reserved = 0
		case e.least == e.most || e.sign == signedWhenLong:
			e.reserved, reserved = reserved, reserved+e.least
		default:
			e.reserved, reserved = reserved, 0
		}
	}
}

func isLetter(c byte) bool { return lower(c)-'a' < 26 }

func (c *compiler) element() (element, error) {
	switch first := c.rest[0]; {
	case first == 'p':
		return c.padded()
	case isLetter(first):
		return c.letters(first, c.run())
	case first == '\'':
		return c.quoted()
	case first == '[':
		c.rest = c.rest[1:]
		parts, err := c.section()
		c.rest = strings.TrimPrefix(c.rest, "]")
		return optional(parts...), err
	case first == '#' || first == '{' || first == '}':
		return element{}, fmt.Errorf("%c is reserved; quote it as '%[1]c' to mean the character", first)
	case first == '%' && len(c.rest) > 1 && isLetter(c.rest[1]):
		return element{}, errors.New("this looks like strftime; write a java.time pattern such as yyyy-MM-dd HH:mm:ss")
	}
	n := 1
	for n < len(c.rest) && c.rest[n] >= 0x80 {
		n++
	}
	text := c.rest[:n]
	c.rest = c.rest[n:]
	return literal(text), nil
}

// run consumes a run of one letter and returns its length.
func (c *compiler) run() int {
	before := len(c.rest)
	c.rest = strings.TrimLeft(c.rest, c.rest[:1])
	return before - len(c.rest)
}

func (c *compiler) padded() (element, error) {
	width := c.run()
	if c.rest != "" {
		if e, err := c.element(); err != nil || e.kind == numberElement {
			e.padded = width
			return e, err
		}
	}
	return element{}, errors.New("the padding letter p must be followed by a number, as in ppd")
}

func (c *compiler) quoted() (element, error) {
	for i := 1; i < len(c.rest); i++ {
		if strings.HasPrefix(c.rest[i:], "''") {
			i++
		} else if c.rest[i] == '\'' {
			text := strings.ReplaceAll(c.rest[1:i], "''", "'")
			c.rest = c.rest[i+1:]
			return literal(cmp.Or(text, "'")), nil
		}
	}
	return element{}, errors.New("a quoted literal is never closed; write '' to mean an apostrophe")
}

// mostLetters gives the longest run of each supported letter. Java has runs of five for the
// one-letter names of months and days, but those are ambiguous and cannot be read back.
var mostLetters = map[byte]int{
	'G': 4, 'y': maxDigits, 'u': maxDigits, 'M': 4, 'L': 4, 'd': 2, 'D': 3, 'E': 4, 'e': 4, 'c': 4,
	'a': 1, 'H': 2, 'k': 2, 'K': 2, 'h': 2, 'm': 2, 's': 2, 'S': 9, 'n': maxDigits, 'N': maxDigits,
	'A': maxDigits, 'V': 2, 'z': 4, 'v': 4, 'O': 4, 'X': 5, 'x': 5, 'Z': 5,
}

var letterFields = map[byte]field{
	'y': yearOfEra, 'u': year, 'M': month, 'L': month, 'd': dayOfMonth, 'D': dayOfYear, 'e': weekday,
	'c': weekday, 'H': hourOfDay, 'k': clockHourOfDay, 'K': hourOfPeriod, 'h': clockHourOfPeriod,
	'm': minute, 's': second, 'n': nano, 'N': nanoOfDay, 'A': milliOfDay,
}

func checkLetters(letter byte, count int) error {
	most, ok := mostLetters[letter]
	switch {
	case letter == 'Y':
		return errors.New("the pattern letter Y (week-based year) is not supported; the calendar year is y")
	case !ok:
		return fmt.Errorf("the pattern letter %c is not supported; quote it as '%[1]c' to mean the character", letter)
	case count > most:
		return fmt.Errorf("the pattern letter %c may stand at most %d in a row", letter, most)
	case letter == 'V' && count == 1:
		return errors.New("the pattern letter V must be doubled, as VV")
	}
	return nil
}

func (c *compiler) letters(letter byte, count int) (element, error) {
	if err := checkLetters(letter, count); err != nil {
		return element{}, err
	}
	switch {
	case letter == 'G':
		return named(era, 0, c.locale.Eras[:]), nil
	case letter == 'a':
		return named(period, 0, c.locale.Periods[:]), nil
	case (letter == 'M' || letter == 'L') && count > 2:
		return named(month, 1, c.locale.Months[:]), nil
	case letter == 'E' || (letter == 'e' || letter == 'c') && count > 2:
		return named(weekday, 1, slices.Concat(c.locale.Weekdays[time.Monday:], c.locale.Weekdays[:time.Monday])), nil
	case letter == 'S':
		return element{kind: fractionElement, field: nano, least: count, most: count}, nil
	case letter == 'V' || letter == 'O' || letter == 'Z' && count == 4:
		return element{kind: zoneIDElement}, nil
	case letter == 'z' || letter == 'v':
		return element{kind: zoneNameElement}, nil
	case letter == 'X' || letter == 'x' || letter == 'Z':
		return offset(letterOffset(letter, count)), nil
	}
	e := letterNumber(letterFields[letter], count)
	e.firstDay = c.locale.FirstWeekday
	return e, nil
}

func letterNumber(f field, count int) element {
	e := number(f, count, maxDigits)
	switch isYear := f == year || f == yearOfEra; {
	case isYear && count == 2:
		e.most, e.base = 2, 2000
	case isYear && count < 4:
		e.sign = minusOnly
	case isYear:
		e.sign = signedWhenLong
	case f == dayOfYear && count > 1:
		e.most = 3
	case f == weekday || count == 2 && f != nano && f != nanoOfDay && f != milliOfDay:
		e.most = count
	}
	return e
}

func letterOffset(letter byte, count int) offsetStyle {
	if letter == 'Z' && count < 4 {
		return offsetStyle{least: 2, most: 2}
	}
	style := offsetStyle{least: min(count, 2), most: 2, colons: count == 3 || count == 5}
	if count > 3 {
		style.most = 3
	}
	if letter != 'x' {
		style.zero = "Z"
	}
	return style
}

func literal(text string) element       { return element{kind: literalElement, text: text} }
func optional(parts ...element) element { return element{kind: optionalElement, parts: parts} }
func choice(parts ...element) element   { return element{kind: choiceElement, parts: parts} }

func offset(style offsetStyle) element { return element{kind: offsetElement, offset: style} }

func number(f field, least, most int) element {
	return element{kind: numberElement, field: f, least: least, most: most, firstDay: time.Monday}
}

// named returns an element that reads any of spellings[i] as the value first+i.
func named(f field, first int64, spellings [][]string) element {
	e := element{kind: nameElement, field: f}
	for i, texts := range spellings {
		for _, text := range texts {
			e.names = append(e.names, name{text, first + int64(i)})
		}
	}
	slices.SortStableFunc(e.names, func(a, b name) int { return len(b.text) - len(a.text) })
	return e
}
