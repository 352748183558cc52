package json

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"cqlflow/codec"
)

var errWideEncoding = errors.New("the text is UTF-16 or UTF-32, but JSON must be sent as UTF-8")

// fail records a syntax error at offset i.
func (p *parser) fail(i int, problem string) int {
	if isWide(p.data) {
		p.err = errWideEncoding
	} else {
		p.err = fmt.Errorf("invalid JSON at byte %d: %s", i, problem)
	}
	return failed
}

func (p *parser) expected(i int, what string) int {
	return p.fail(i, "expected "+what+", found "+excerpt(p.data[i:]))
}

func (p *parser) tooDeep(i int) int {
	p.err = fmt.Errorf("JSON at byte %d is nested more than %d levels deep", i, codec.MaxDepth)
	return failed
}

func (p *parser) tooMany(i int) int {
	p.err = fmt.Errorf("JSON holds more than %d values by byte %d", codec.MaxItems, i)
	return failed
}

func (p *parser) tooLong(i int) int {
	p.err = fmt.Errorf("the JSON number at byte %d has more than %d digits", i, codec.MaxDigits)
	return failed
}

// notAnObject says what the document at i is, given that it does not start an object.
func (p *parser) notAnObject(i int) error {
	const want = "expected a JSON object, but the payload is "
	switch {
	case i == len(p.data):
		return errors.New(want + "empty")
	case isWide(p.data):
		return errWideEncoding
	case p.document(i, nil) != nil:
		return fmt.Errorf(want+"not JSON: %w", p.err)
	}
	kind := codec.Number
	switch p.data[i] {
	case '[':
		kind = codec.List
	case '"':
		return errors.New(want + "a JSON string; if that holds JSON, the producer encoded it twice")
	case 't', 'f':
		kind = codec.Bool
	case 'n':
		kind = codec.Null
	}
	return errors.New(want + kind.String())
}

// isWide recognises UTF-16 and UTF-32 by a byte order mark, or by the zero bytes that pad the
// first characters of any JSON object or array.
func isWide(data []byte) bool {
	for _, start := range [...]string{
		"\xff\xfe", "\xfe\xff", "\x00\x00\xfe\xff",
		"{\x00", "[\x00", "\x00{\x00", "\x00[\x00", "\x00\x00\x00{", "\x00\x00\x00[",
	} {
		if hasPrefix(data, 0, start) {
			return true
		}
	}
	return false
}

// excerpt quotes the start of text for an error message.
func excerpt(text []byte) string {
	const limit = 20
	if len(text) == 0 {
		return "the end"
	}
	if len(text) <= limit {
		return fmt.Sprintf("%q", text)
	}
	end := limit
	for end > limit-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return fmt.Sprintf("%q...", text[:end])
}
