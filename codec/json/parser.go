// Package json reads JSON payloads into values, and writes values as JSON.
//
// It has a scanner of its own. encoding/json is an order of magnitude too slow for the sink, and
// fastjson accepts malformed numbers, bad escapes, control characters and lone surrogates, and
// hides the text of a string once it has unescaped it. Making that strict takes a second pass over
// every message, whereas this scanner validates, selects and decodes in one.
package json

import (
	"cqlflow/codec"
	"cqlflow/codec/primitive"
)

// failed is the offset that a scanning method returns once it has set parser.err.
const failed = -1

// What a parser may keep from one document to the next, so that one huge message is not paid for
// ever after.
const (
	keptValues = 4096
	keptText   = 256 << 10
)

// A parser scans one document at a time. Its methods take the offset at which something starts and
// return the offset just past it, or failed. Values point into data, text and items.
type parser struct {
	data  []byte
	loose bool
	err   error
	count int // values decoded so far

	text    []byte        // strings that differ from their spelling in data
	pending []codec.Value // members of the containers that are still open
	items   []codec.Value // members of the containers that have closed

	decimals primitive.Arena // scratch space of convertDecimal
}

// Parse decodes one strict JSON value of any kind. The result may point into text.
func Parse(text []byte) (codec.Value, error) {
	var p parser
	var v codec.Value
	if err := p.document(p.begin(text), &v); err != nil {
		return codec.Value{}, err
	}
	return v, nil
}

// begin forgets the previous document and returns the offset of the first token of data.
func (p *parser) begin(data []byte) int {
	p.data, p.err, p.count = data, nil, 0
	p.pending, p.items = recycle(p.pending), recycle(p.items)
	p.text = p.text[:0]
	if cap(p.text) > keptText {
		p.text = nil
	}
	return firstToken(data)
}

// recycle empties values, leaving nothing in it that would keep an old payload alive.
func recycle(values []codec.Value) []codec.Value {
	if cap(values) > keptValues {
		return nil
	}
	clear(values)
	return values[:0]
}

func firstToken(data []byte) int {
	const byteOrderMark = "\xef\xbb\xbf"
	if hasPrefix(data, 0, byteOrderMark) {
		return skipSpace(data, len(byteOrderMark))
	}
	return skipSpace(data, 0)
}

func skipSpace(data []byte, i int) int {
	for ; i < len(data); i++ {
		if c := data[i]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			break
		}
	}
	return i
}

// at returns data[i], or 0 past the end. No token starts with 0.
func at(data []byte, i int) byte {
	if uint(i) < uint(len(data)) {
		return data[i]
	}
	return 0
}

func hasPrefix(data []byte, i int, prefix string) bool {
	return len(data)-i >= len(prefix) && string(data[i:i+len(prefix)]) == prefix
}

// document decodes the value at i, which must be the last thing in the data.
func (p *parser) document(i int, v *codec.Value) error {
	return p.finish(p.value(i, 0, v))
}

// finish returns the error of a scan that ended at i, where only white space may remain.
func (p *parser) finish(i int) error {
	if i == failed {
		return p.err
	}
	if i = skipSpace(p.data, i); i < len(p.data) {
		p.expected(i, "nothing after the value")
		return p.err
	}
	return nil
}

// value decodes the value at i, which lies inside depth containers, into v. If v is nil it only
// checks the syntax.
func (p *parser) value(i, depth int, v *codec.Value) int {
	if v != nil {
		if p.count++; p.count > codec.MaxItems {
			return p.tooMany(i)
		}
		*v = codec.Value{Untyped: true}
	}
	switch at(p.data, i) {
	case '"':
		return p.stringValue(i, v)
	case '{':
		return p.container(i+1, depth+1, codec.Object, '}', v)
	case '[':
		return p.container(i+1, depth+1, codec.List, ']', v)
	case 't':
		return p.literal(i, "true", codec.Bool, 1, v)
	case 'f':
		return p.literal(i, "false", codec.Bool, 0, v)
	case 'n':
		return p.literal(i, "null", codec.Null, 0, v)
	}
	if p.loose {
		return p.looseScalar(i, v)
	}
	return p.number(i, v)
}

func (p *parser) literal(i int, word string, kind codec.Kind, content int64, v *codec.Value) int {
	if !hasPrefix(p.data, i, word) {
		return p.expected(i, "a value")
	}
	if v != nil {
		v.Kind, v.Int = kind, content
	}
	return i + len(word)
}

func (p *parser) number(start int, v *codec.Value) int {
	data, i := p.data, start
	if at(data, i) == '-' {
		i++
	}
	end := skipDigits(data, i)
	digits := end - i
	switch {
	case end == start:
		return p.expected(i, "a value")
	case digits == 0:
		return p.expected(i, "a digit")
	case digits > 1 && data[i] == '0':
		return p.fail(i, "a number cannot have a leading zero")
	}
	if at(data, end) == '.' {
		i = end + 1
		if end = skipDigits(data, i); end == i {
			return p.expected(i, "a digit")
		}
		digits += end - i
	}
	if at(data, end)|0x20 == 'e' {
		i = end + 1
		if c := at(data, i); c == '+' || c == '-' {
			i++
		}
		if end = skipDigits(data, i); end == i {
			return p.expected(i, "a digit")
		}
	}
	if v != nil {
		if digits > codec.MaxDigits {
			return p.tooLong(start)
		}
		v.Kind, v.Bytes = codec.Number, data[start:end:end]
	}
	return end
}

func skipDigits(data []byte, i int) int {
	for i < len(data) && data[i]-'0' <= 9 {
		i++
	}
	return i
}

// container decodes an object or array from just inside its opening bracket.
func (p *parser) container(i, depth int, kind codec.Kind, closer byte, v *codec.Value) int {
	if depth > codec.MaxDepth {
		return p.tooDeep(i - 1)
	}
	mark := len(p.pending)
	i, more := p.first(i, closer)
	for more {
		if i = p.member(i, depth, kind, v != nil); i == failed {
			return failed
		}
		i, more = p.next(i, closer)
	}
	if v != nil {
		v.Kind, v.Items = kind, p.collect(mark)
	}
	return i
}

// member scans one member of a container and, if keep is set, adds it to p.pending.
func (p *parser) member(i, depth int, container codec.Kind, keep bool) int {
	var name []byte
	if container == codec.Object {
		if name, i = p.name(i, keep); i == failed {
			return failed
		}
	}
	if !keep {
		return p.value(i, depth, nil)
	}
	// The slot cannot be held by pointer while nested containers grow p.pending.
	var item codec.Value
	if p.loose && container == codec.List && p.omitted(i) {
		i = p.omittedItem(i, &item)
	} else {
		i = p.value(i, depth, &item)
	}
	item.Name = name
	p.pending = append(p.pending, item)
	return i
}

// collect moves the values added to p.pending since mark to a place where they stay.
func (p *parser) collect(mark int) []codec.Value {
	start := len(p.items)
	p.items = append(p.items, p.pending[mark:]...)
	clear(p.pending[mark:])
	p.pending = p.pending[:mark]
	return p.items[start:len(p.items):len(p.items)]
}

// first moves from just inside an opening bracket to the first member, or else past the closer.
func (p *parser) first(i int, closer byte) (next int, more bool) {
	i = skipSpace(p.data, i)
	if i < len(p.data) && p.data[i] == closer && closer != endOfText {
		return i + 1, false
	}
	return i, i < len(p.data) || closer != endOfText
}

// next moves from the end of a member to the next one, or else past the closer.
func (p *parser) next(i int, closer byte) (next int, more bool) {
	i = skipSpace(p.data, i)
	switch c := at(p.data, i); {
	case c == ',':
		return skipSpace(p.data, i+1), true
	case closer == endOfText && i == len(p.data):
		return i, false
	case closer == endOfText:
		return p.expected(i, "','"), false
	case c == closer:
		return i + 1, false
	}
	return p.expected(i, "',' or '"+string(rune(closer))+"'"), false
}

// name scans a member's name and colon, and returns the offset of its value. The name is
// meaningful only if decode is set.
func (p *parser) name(i int, decode bool) (name []byte, next int) {
	switch {
	case at(p.data, i) == '"':
		name, i = p.quoted(i, decode)
	case p.loose:
		name, i = p.looseName(i)
	default:
		i = p.expected(i, "a member name in double quotes")
	}
	if i == failed {
		return nil, failed
	}
	if i = skipSpace(p.data, i); at(p.data, i) != ':' {
		return nil, p.expected(i, "':'")
	}
	return name, skipSpace(p.data, i+1)
}
