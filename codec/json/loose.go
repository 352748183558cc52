package json

import (
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"cqlflow/codec"
)

// endOfText is the closer of a container whose brackets were left out.
const endOfText = 0

// ParseLoose decodes JSON as people type it into a text field. It allows single quotes, bare
// member names, NaN and Infinity (as Float64), and omitted array items (as Null). If the brackets
// given are [ ] or { }, the outermost pair may be left out, and the result is of that kind. It may
// point into text.
func ParseLoose(text []byte, opener, closer byte) (codec.Value, error) {
	p := parser{loose: true}
	var v codec.Value
	start := p.begin(text)
	var err error
	switch {
	case opener == '[' && closer == ']':
		err = p.optionallyBracketed(start, codec.List, opener, &v)
	case opener == '{' && closer == '}':
		err = p.optionallyBracketed(start, codec.Object, opener, &v)
	default:
		err = p.document(start, &v)
	}
	if err != nil {
		return codec.Value{}, err
	}
	return v, nil
}

func (p *parser) optionallyBracketed(start int, kind codec.Kind, opener byte, v *codec.Value) error {
	if at(p.data, start) == opener {
		end := p.value(start, 0, v)
		// In `[1], [2]` the first bracket turns out to belong to an item.
		if end == failed || kind != codec.List || at(p.data, skipSpace(p.data, end)) != ',' {
			return p.finish(end)
		}
		p.begin(p.data)
	}
	v.Untyped = true
	return p.finish(p.container(start, 1, kind, endOfText, v))
}

var nonFinite = []struct {
	word  string
	value float64
}{
	{"NaN", math.NaN()},
	{"Infinity", math.Inf(1)}, {"+Infinity", math.Inf(1)}, {"-Infinity", math.Inf(-1)},
	{"INF", math.Inf(1)}, {"+INF", math.Inf(1)}, {"-INF", math.Inf(-1)},
}

func (p *parser) looseScalar(i int, v *codec.Value) int {
	if at(p.data, i) == '\'' {
		return p.stringValue(i, v)
	}
	for _, n := range nonFinite {
		if hasPrefix(p.data, i, n.word) {
			return p.literal(i, n.word, codec.Float64, int64(math.Float64bits(n.value)), v)
		}
	}
	return p.number(i, v)
}

func (p *parser) looseName(start int) (name []byte, next int) {
	if at(p.data, start) == '\'' {
		return p.quoted(start, true)
	}
	i := start
	for i < len(p.data) {
		r, size := utf8.DecodeRune(p.data[i:])
		if !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) && !strings.ContainsRune("_$@#*+-.", r) {
			break
		}
		i += size
	}
	if i == start {
		return nil, p.expected(i, "a member name")
	}
	return p.data[start:i:i], i
}

// omitted reports whether the array item due at i was left out.
func (p *parser) omitted(i int) bool {
	return i == len(p.data) || p.data[i] == ',' || p.data[i] == ']'
}

func (p *parser) omittedItem(i int, v *codec.Value) int {
	if p.count++; p.count > codec.MaxItems {
		return p.tooMany(i)
	}
	*v = codec.Value{Kind: codec.Null, Untyped: true}
	return i
}
