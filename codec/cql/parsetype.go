package cql

import (
	"fmt"
	"slices"
	"strconv"

	"cqlflow/codec"
)

var errTypeDepth = fmt.Errorf("types are nested more than %d deep", codec.MaxDepth)

// ParseType reads a type as CQL and system_schema.columns spell it. It calls udt, which may be nil,
// with the unquoted name of each user-defined type, and does not change what that returns.
func ParseType(text string, udt func(name string) (*Type, error)) (*Type, error) {
	tokens, err := Tokenize(text)
	if err != nil {
		return nil, fmt.Errorf("type %s: %w", excerpt([]byte(text)), err)
	}
	p := typeParser{cursor: &cursor{tokens: tokens}, udt: udt}
	t, err := p.parse(0)
	if err == nil && !p.done() {
		err = p.unexpected("the end of the type")
	}
	if err != nil {
		return nil, fmt.Errorf("type %s: %w", excerpt([]byte(text)), err)
	}
	return t, nil
}

type typeParser struct {
	*cursor
	udt func(name string) (*Type, error)
}

func (p typeParser) parse(depth int) (*Type, error) {
	if depth > codec.MaxDepth {
		return nil, errTypeDepth
	}
	token := p.peek()
	if token.Kind == TokenString {
		p.at++
		return ParseClass(token.Text)
	}
	if p.accept("frozen", "<") {
		t, err := p.parse(depth + 1)
		if err != nil {
			return nil, err
		}
		return t.frozen(), p.expect(">")
	}
	for _, kind := range []Kind{List, Set, Map, Tuple, Vector} {
		if p.accept(kind.String(), "<") {
			return p.parameters(kind, depth)
		}
	}
	if _, ok := token.Name(); !ok {
		return nil, p.unexpected("a type")
	}
	return p.named()
}

// named reads a native or user-defined type. A UDT is always in its table's keyspace, so a
// keyspace before its name says nothing.
func (p typeParser) named() (*Type, error) {
	bare := p.peek().Kind == TokenWord
	keyspace, name, err := p.qualifiedName()
	if err != nil {
		return nil, err
	}
	if kind, ok := nativeKind(name); ok && bare && keyspace == "" {
		return &Type{Kind: kind}, nil
	}
	var t *Type
	if p.udt != nil {
		t, err = p.udt(name)
	}
	switch {
	case t != nil && err == nil:
		return t, nil
	case name == "empty": // the hidden value column of a compact table
		return &Type{Kind: Custom, Name: marshalPackage + "EmptyType"}, nil
	case err == nil:
		err = fmt.Errorf("unknown type %s", QuoteName(name))
	}
	p.at-- // the name is to blame
	return nil, err
}

func (p typeParser) parameters(kind Kind, depth int) (*Type, error) {
	var elems []*Type
	dimension := 0
	for more := true; more; more = p.accept(",") {
		if kind == Vector && len(elems) == 1 {
			var err error
			if dimension, err = strconv.Atoi(p.peek().Text); err != nil {
				return nil, p.unexpected("the vector's dimension")
			}
			p.at++
			break
		}
		elem, err := p.parse(depth + 1)
		if err != nil {
			return nil, err
		}
		elems = append(elems, elem)
	}
	if err := p.expect(">"); err != nil {
		return nil, err
	}
	return newComposite(kind, elems, dimension)
}

func nativeKind(name string) (Kind, bool) {
	if name == "varchar" {
		return Text, true
	}
	i := slices.Index(kindNames[ASCII:List], name)
	return ASCII + Kind(max(i, 0)), i >= 0
}
