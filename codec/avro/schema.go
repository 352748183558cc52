// Package avro decodes Avro's binary encoding with the schema that wrote it, and JSON that an Avro
// schema describes.
package avro

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/valyala/fastjson"

	"cqlflow/codec"
)

// Parse reads a schema. References define named types that it uses, each after those it needs.
//
// It checks only what decoding depends on. Producers register schemas with defaults and names that
// the specification forbids and general-purpose parsers refuse, and neither changes the bytes.
func Parse(definition string, references ...string) (codec.Schema, error) {
	root, err := parseAll(definition, references)
	if err != nil {
		return nil, err
	}
	return &binarySchema{root}, nil
}

type kind uint8

const (
	kindNull kind = iota
	kindBoolean
	kindInt
	kindLong
	kindFloat
	kindDouble
	kindBytes
	kindString
	kindFixed
	kindEnum
	kindArray
	kindMap
	kindRecord
	kindUnion
)

// varies is the width of a type whose values differ in length. Each takes at least one byte.
const varies = -1

// maxWidth keeps sums of widths from overflowing. No broker carries a message this large.
const maxWidth = 1 << 30

// A node is one type. Named types are shared, so nodes may form cycles.
type node struct {
	kind     kind
	width    int    // bytes in every value, or varies
	name     string // full name of a record, enum or fixed
	fields   []field
	symbols  [][]byte
	element  *node // of an array or map
	branches []*node
	logical  logical
}

type field struct {
	name []byte
	typ  *node
}

func (n *node) fieldIndex(name string) int {
	return slices.IndexFunc(n.fields, func(f field) bool { return string(f.name) == name })
}

func (n *node) shortName() string { return n.name[strings.LastIndexByte(n.name, '.')+1:] }

// alternatives returns the types that a value of n may have.
func (n *node) alternatives() []*node {
	if n.kind == kindUnion {
		return n.branches
	}
	return []*node{n}
}

var primitives = map[string]node{
	"null":    {kind: kindNull},
	"boolean": {kind: kindBoolean, width: 1},
	"int":     {kind: kindInt, width: varies},
	"long":    {kind: kindLong, width: varies},
	"float":   {kind: kindFloat, width: 4},
	"double":  {kind: kindDouble, width: 8},
	"bytes":   {kind: kindBytes, width: varies},
	"string":  {kind: kindString, width: varies},
}

// A parser knows the named types defined so far.
type parser struct {
	named map[string]*node
	// decorations resolve logical types. They run last, when recursive records are complete.
	decorations []func()
}

func parseAll(definition string, references []string) (*node, error) {
	p := parser{named: map[string]*node{}}
	for i, reference := range references {
		if _, err := p.document(reference); err != nil {
			return nil, fmt.Errorf("reference %d of the Avro schema: %w", i+1, err)
		}
	}
	root, err := p.document(definition)
	if err != nil {
		return nil, fmt.Errorf("invalid Avro schema: %w", err)
	}
	for _, decorate := range p.decorations {
		decorate()
	}
	return root, nil
}

// document parses one definition. fastjson bounds its nesting, and takes the bare NaN that some
// producers write as a default.
func (p *parser) document(text string) (*node, error) {
	v, err := fastjson.Parse(strings.TrimPrefix(text, "\uFEFF"))
	if err != nil {
		return nil, fmt.Errorf("it is malformed JSON or nested too deeply: %.120s", err.Error())
	}
	return p.parse(v, "")
}

func (p *parser) parse(v *fastjson.Value, namespace string) (*node, error) {
	if v == nil {
		return nil, errors.New("a type is missing")
	}
	switch v.Type() {
	case fastjson.TypeString:
		return p.lookUp(attribute(v), namespace)
	case fastjson.TypeArray:
		return p.union(v.GetArray(), namespace)
	case fastjson.TypeObject:
		return p.object(v, namespace)
	default:
		return nil, fmt.Errorf("%.60s is not a type", v.String())
	}
}

// attribute returns the string at a path in v, or "".
func attribute(v *fastjson.Value, path ...string) string { return string(v.GetStringBytes(path...)) }

func (p *parser) lookUp(name, namespace string) (*node, error) {
	if n, ok := primitives[name]; ok {
		return &n, nil
	}
	for _, full := range []string{qualify(name, namespace), name} {
		if n := p.named[full]; n != nil {
			return n, nil
		}
	}
	return nil, fmt.Errorf("type %.60q is not defined", name)
}

func qualify(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func (p *parser) union(branches []*fastjson.Value, namespace string) (*node, error) {
	n := &node{kind: kindUnion, width: varies}
	for _, v := range branches {
		branch, err := p.parse(v, namespace)
		if err != nil {
			return nil, err
		}
		if branch.kind == kindUnion {
			return nil, errors.New("a union holds another union")
		}
		n.branches = append(n.branches, branch)
	}
	return n, nil
}

func (p *parser) object(v *fastjson.Value, namespace string) (n *node, err error) {
	switch name := attribute(v, "type"); name {
	case "record", "error":
		n, err = p.record(v, namespace)
	case "enum":
		n, err = p.enum(v, namespace)
	case "fixed":
		n, err = p.fixed(v, namespace)
	case "array":
		n = &node{kind: kindArray, width: varies}
		n.element, err = p.parse(v.Get("items"), namespace)
	case "map":
		n = &node{kind: kindMap, width: varies}
		n.element, err = p.parse(v.Get("values"), namespace)
	default:
		base, ok := primitives[name]
		if !ok { // a wrapped type, whose attributes are its own
			return p.parse(v.Get("type"), namespace)
		}
		n = &base
	}
	if err != nil {
		return nil, err
	}
	p.decorations = append(p.decorations, func() { n.logical = logicalOf(n, v) })
	return n, nil
}

// define registers a named type. One that several references each define, as generated schemas do,
// means its latest definition from then on.
func (p *parser) define(k kind, v *fastjson.Value, namespace string) (*node, error) {
	name := attribute(v, "name")
	if name == "" {
		return nil, fmt.Errorf("one %s has no name", attribute(v, "type"))
	}
	if own := v.Get("namespace"); own != nil && own.Type() == fastjson.TypeString {
		namespace = attribute(own)
	}
	n := &node{kind: k, width: varies, name: qualify(name, namespace)}
	p.named[n.name] = n
	return n, nil
}

func (p *parser) record(v *fastjson.Value, namespace string) (*node, error) {
	n, err := p.define(kindRecord, v, namespace)
	if err != nil {
		return nil, err
	}
	fields := v.Get("fields")
	if fields == nil || fields.Type() != fastjson.TypeArray {
		return nil, fmt.Errorf("record %.60s has no list of fields", n.name)
	}
	namespace = n.name[:max(0, strings.LastIndexByte(n.name, '.'))]
	seen := map[string]bool{}
	for _, f := range fields.GetArray() {
		name := attribute(f, "name")
		if name == "" || seen[name] {
			return nil, fmt.Errorf("record %.60s has an empty or repeated field name %.60q", n.name, name)
		}
		seen[name] = true
		typ, err := p.parse(f.Get("type"), namespace)
		if err != nil {
			return nil, fmt.Errorf("field %.60s: %w", name, err)
		}
		n.fields = append(n.fields, field{[]byte(name), typ})
	}
	n.width = totalWidth(n.fields)
	return n, nil
}

func totalWidth(fields []field) int {
	total := 0
	for _, f := range fields {
		if f.typ.width == varies || f.typ.width > maxWidth-total {
			return varies
		}
		total += f.typ.width
	}
	return total
}

func (p *parser) enum(v *fastjson.Value, namespace string) (*node, error) {
	n, err := p.define(kindEnum, v, namespace)
	if err != nil {
		return nil, err
	}
	symbols := v.Get("symbols")
	if symbols == nil || symbols.Type() != fastjson.TypeArray {
		return nil, fmt.Errorf("enum %.60s has no list of symbols", n.name)
	}
	for _, symbol := range symbols.GetArray() {
		if symbol.Type() != fastjson.TypeString {
			return nil, fmt.Errorf("enum %.60s has a symbol that is not a string", n.name)
		}
		n.symbols = append(n.symbols, []byte(attribute(symbol)))
	}
	return n, nil
}

func (p *parser) fixed(v *fastjson.Value, namespace string) (*node, error) {
	n, err := p.define(kindFixed, v, namespace)
	if err != nil {
		return nil, err
	}
	size, ok := wholeNumber(v.Get("size"))
	if !ok || size < 0 || size > maxWidth {
		return nil, fmt.Errorf("fixed %.60s needs a size from 0 to %d", n.name, maxWidth)
	}
	n.width = int(size)
	return n, nil
}
