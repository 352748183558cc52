package number

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"cqlflow/codec/locale"
)

// Separators that people type in place of one another.
var (
	spaces      = []string{"\u202f", "\u00a0", " "}
	apostrophes = []string{"\u2019", "'"}
)

// A Notation is the way that one locale writes numbers.
type Notation struct {
	point, minus string
	separators   []string
	indian       bool // 12,34,567 as well as 1,234,567
	errGrouping  error
}

// NewNotation returns the notation of a locale.
func NewNotation(l *locale.Locale) *Notation {
	n := &Notation{point: l.Decimal, minus: l.Minus, separators: []string{l.Group}}
	for _, alike := range [][]string{spaces, apostrophes} {
		for _, separator := range alike {
			if separator == l.Group {
				n.separators = alike
			}
		}
	}
	n.indian = strings.Contains(l.Name, "_IN") || l.Name == "hi"
	n.errGrouping = fmt.Errorf("%w in locale %s, where %q separates thousands and %q starts the fraction",
		ErrSyntax, l.Name, l.Group, l.Decimal)
	return n
}

// ParseText sets d to a number as people write it: in the notation, else in the form that Parse
// takes, else as a Java floating-point literal. Blanks around it are ignored.
//
// A grouping separator out of place is an error, since "1,5" is as likely to mean 1.5 as 15.
func (d *Decimal) ParseText(text []byte, n *Notation) error {
	text = bytes.TrimSpace(text)
	var matches, wellGrouped bool
	d.plain, matches, wellGrouped = n.appendPlain(d.plain[:0], text)
	switch {
	case matches && wellGrouped:
		return d.Parse(d.plain)
	case matches:
		return n.errGrouping
	}
	if err := d.Parse(text); !errors.Is(err, ErrSyntax) {
		return err
	}
	return d.parseJavaLiteral(text)
}

// appendPlain rewrites text for Parse, if it is made only of the notation's parts.
func (n *Notation) appendPlain(dst, text []byte) (out []byte, matches, wellGrouped bool) {
	dst, text = n.appendSign(dst, text)
	start := len(dst)
	dst, text, wellGrouped = n.appendWhole(dst, text)
	if rest, ok := cutPrefix(text, n.point); ok {
		var fraction []byte
		if fraction, text = cutDigits(rest); len(fraction) > 0 {
			dst = append(append(dst, '.'), fraction...)
		}
	}
	if len(dst) == start {
		return dst, false, false
	}
	if rest, ok := cutPrefix(text, "E"); ok {
		dst, text = n.appendSign(append(dst, 'E'), rest)
		var exponent []byte
		exponent, text = cutDigits(text)
		dst = append(dst, exponent...)
	}
	return dst, len(text) == 0, wellGrouped
}

func (n *Notation) appendSign(dst, text []byte) (out, rest []byte) {
	if rest, ok := cutPrefix(text, n.minus, "-"); ok {
		return append(dst, '-'), rest
	}
	rest, _ = cutPrefix(text, "+")
	return dst, rest
}

// appendWhole copies the digits before the point, and checks the size of their groups.
func (n *Notation) appendWhole(dst, text []byte) (out, rest []byte, wellGrouped bool) {
	first, text := cutDigits(text)
	dst = append(dst, first...)
	threes, twos := len(first) <= 3, n.indian && len(first) <= 2
	last := first
	for groups := 1; ; groups++ {
		rest, ok := cutPrefix(text, n.separators...)
		if !ok {
			startsWell := len(first) > 0 && first[0] != '0'
			return dst, text, groups == 1 || startsWell && (threes || twos) && len(last) == 3
		}
		if groups > 1 {
			threes, twos = threes && len(last) == 3, twos && len(last) == 2
		}
		last, text = cutDigits(rest)
		dst = append(dst, last...)
	}
}

// parseJavaLiteral reads what only Java's literals allow: an f or d suffix, and hex such as 0x1.8p1.
func (d *Decimal) parseJavaLiteral(text []byte) error {
	if n := len(text); n > 1 && text[n-2] <= '9' && (text[n-1]|0x20 == 'f' || text[n-1]|0x20 == 'd') {
		text = text[:n-1]
	}
	_, unsigned := cutSign(text)
	if _, isHex := cutPrefix(unsigned, "0x", "0X"); !isHex {
		return d.Parse(text)
	}
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil || bytes.IndexByte(text, '_') >= 0 {
		return ErrSyntax
	}
	d.plain = strconv.AppendFloat(d.plain[:0], f, 'g', -1, 64)
	return d.Parse(d.plain)
}

// cutPrefix removes the first of the prefixes that text has. An empty one never matches.
func cutPrefix(text []byte, prefixes ...string) (rest []byte, ok bool) {
	for _, prefix := range prefixes {
		if n := len(prefix); n > 0 && len(text) >= n && string(text[:n]) == prefix {
			return text[n:], true
		}
	}
	return text, false
}
