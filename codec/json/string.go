package json

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"

	"cqlflow/codec"
)

const unicodeEscapeSize = len(`\u0000`)

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func (p *parser) stringValue(i int, v *codec.Value) int {
	text, i := p.quoted(i, v != nil)
	if v != nil {
		v.Kind, v.Bytes = codec.String, text
	}
	return i
}

// skipPlain returns the offset of the first byte from i on that is the quote, a backslash, a
// control character or not ASCII. It tests eight bytes at a time.
func skipPlain(data []byte, i int, quote byte) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	quotes := ones * uint64(quote)
	for ; i+8 <= len(data); i += 8 {
		// A subtraction sets a byte's high bit where it borrows. That can spill into later
		// bytes, but the earliest one flagged is always a true match.
		w := binary.LittleEndian.Uint64(data[i:])
		if found := (w | (w - ones*' ') | (w ^ quotes - ones) | (w ^ ones*'\\' - ones)) & highBits; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for ; i < len(data); i++ {
		if c := data[i]; c == quote || c == '\\' || c < ' ' || c >= utf8.RuneSelf {
			break
		}
	}
	return i
}

// quoted scans the string whose opening quote is at start. The text is meaningful only if decode
// is set.
func (p *parser) quoted(start int, decode bool) (text []byte, next int) {
	data, quote := p.data, p.data[start]
	mark := len(p.text)
	copied := start + 1 // data before this offset is in p.text already
	for i := copied; i != failed; {
		i = skipPlain(data, i, quote)
		switch c := at(data, i); {
		case c == quote && copied == start+1:
			return data[copied:i:i], i + 1
		case c == quote:
			p.text = append(p.text, data[copied:i]...)
			return p.textSince(mark), i + 1
		case c == '\\' && decode:
			p.text = append(p.text, data[copied:i]...)
			i = p.unescape(i)
			copied = i
		case c == '\\':
			_, i = p.escape(i)
		case c >= utf8.RuneSelf:
			i = p.multibyte(i)
		case i == len(data):
			i = p.fail(start, "the string that starts here never ends")
		default:
			i = p.fail(i, "a control character inside a string must be escaped")
		}
	}
	return nil, failed
}

// textSince returns what was added to p.text since it had this length.
func (p *parser) textSince(mark int) []byte { return p.text[mark:len(p.text):len(p.text)] }

// multibyte scans a run of characters outside ASCII.
func (p *parser) multibyte(i int) int {
	for at(p.data, i) >= utf8.RuneSelf {
		_, size := utf8.DecodeRune(p.data[i:])
		if size == 1 {
			return p.fail(i, "the text is not valid UTF-8")
		}
		i += size
	}
	return i
}

// escape returns the UTF-16 code unit that the escape at i stands for.
func (p *parser) escape(i int) (unit rune, next int) {
	c := at(p.data, i+1)
	switch {
	case unescaped[c] != 0:
		return rune(unescaped[c]), i + 2
	case c == '\'' && p.loose:
		return '\'', i + 2
	case c != 'u':
		return 0, p.fail(i, `unknown escape; a backslash itself is written \\`)
	}
	for j := i + 2; j < i+unicodeEscapeSize; j++ {
		switch c := at(p.data, j); {
		case c-'0' <= 9:
			unit = unit<<4 | rune(c-'0')
		case c|0x20-'a' <= 5:
			unit = unit<<4 | rune(c|0x20-'a'+10)
		default:
			return 0, p.fail(i, `\u needs four hex digits`)
		}
	}
	return unit, i + unicodeEscapeSize
}

// unescape appends the character escaped at i to p.text. Half a surrogate pair is good syntax, so
// it passes in a string that is skipped, but it has no UTF-8 form.
func (p *parser) unescape(i int) int {
	r, next := p.escape(i)
	if utf16.IsSurrogate(r) {
		var low rune
		if hasPrefix(p.data, next, `\u`) {
			low, next = p.escape(next)
		}
		if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
			return p.fail(i, "the escape is half of a surrogate pair")
		}
	}
	p.text = utf8.AppendRune(p.text, r)
	return next
}
