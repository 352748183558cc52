// Package query reads a user's own CQL far enough to say whether it can be repeated and, without a
// server, what its variables are. Judging its syntax is left to the server.
package query

import (
	"errors"
	"fmt"
	"slices"

	"cqlflow/codec"
	"cqlflow/codec/cql"
)

// A Query is one INSERT, UPDATE or DELETE, or a BATCH of them.
type Query struct {
	Batch       bool
	Conditional bool
	DeletesRows bool // it is one DELETE that names no columns

	counterBatch bool
	markers      []cql.Marker
	using        []part // of the batch
	statements   []statement
}

// A token is a cql.Token, or a whole bind marker.
type token struct {
	cql.Token
	marker int // index into Query.markers, or -1
}

type statement struct {
	keyspace, table string
	insert          bool
	parts           []part
}

type partKind uint8

const (
	assigned  partKind = iota // column = term, in a SET or an INSERT
	added                     // column = column + term
	prepended                 // column = term + column
	removed                   // column = column - term
	deleted                   // DELETE column
	related                   // column operator term, in a WHERE
	tested                    // the same, in an IF
	ttl
	timestamp
	jsonRow // INSERT JSON term
)

// A part is one use of a column or an option.
type part struct {
	kind     partKind
	column   string
	field    string  // of column.field
	index    []token // of column[index]
	operator string  // "=", "in" or empty for any other
	term     []token
}

// Parse reads a query.
func Parse(text string) (*Query, error) {
	q := &Query{}
	tokens, err := q.tokenize(text)
	if err != nil {
		return nil, err
	}
	if len(tokens) == 0 || !isVerb(tokens[0]) && !tokens[0].Is("begin") {
		return nil, errors.New("a query must be an INSERT, UPDATE, DELETE or BATCH")
	}
	if q.Batch = tokens[0].Is("begin"); q.Batch {
		q.counterBatch = len(tokens) > 1 && tokens[1].Is("counter")
	}
	for _, c := range clauses(tokens, "begin", "insert", "update", "delete", "apply") {
		switch {
		case c[0].Is("begin"):
			for _, using := range clauses(c, "using") {
				q.using = options(using)
			}
		case isVerb(c[0]):
			if err := q.addStatement(c); err != nil {
				return nil, err
			}
		}
	}
	if !q.Batch && len(q.statements) > 1 {
		return nil, errors.New("a query is one statement; put several between BEGIN BATCH and APPLY BATCH")
	}
	q.DeletesRows = tokens[0].Is("delete") && len(tokens) > 1 && tokens[1].Is("from")
	return q, nil
}

func isVerb(t token) bool { return t.Is("insert") || t.Is("update") || t.Is("delete") }

func (q *Query) tokenize(text string) ([]token, error) {
	plain, err := cql.Tokenize(text)
	if err != nil {
		return nil, err
	}
	if q.markers, err = cql.Markers(text); err != nil {
		return nil, err
	}
	var tokens []token
	next, skipTo, depth := 0, 0, 0
	for _, t := range plain {
		switch {
		case t.Start < skipTo || t.Is(";"):
		case next < len(q.markers) && t.Start == q.markers[next].Start:
			tokens = append(tokens, token{marker: next})
			skipTo = q.markers[next].End
			next++
		default:
			tokens = append(tokens, token{t, -1})
			if depth += nesting(tokens[len(tokens)-1]); depth > codec.MaxDepth {
				return nil, fmt.Errorf("the query nests brackets more than %d deep", codec.MaxDepth)
			}
		}
	}
	return tokens, nil
}

func (q *Query) addStatement(tokens []token) error {
	s := statement{insert: tokens[0].Is("insert")}
	var columns []token
	for _, c := range clauses(tokens, "update", "delete", "into", "from", "values", "using", "set", "where", "if") {
		switch head, body := c[0], c[1:]; {
		case head.Is("update") || head.Is("into") || head.Is("from"):
			if len(body) < 3 || !body[1].Is(".") {
				return errors.New("the query must name its table with the keyspace, as in shop.orders")
			}
			s.keyspace, _ = body[0].Name()
			s.table, _ = body[2].Name()
			if columns = body[3:]; len(columns) > 1 && columns[0].Is("json") {
				s.parts = append(s.parts, part{kind: jsonRow, term: columns[1:2]})
			}
		case head.Is("values"):
			s.parts = append(s.parts, insertions(columns, body)...)
		case head.Is("using"):
			s.parts = append(s.parts, options(c)...)
		case head.Is("delete"):
			s.parts = appendParts(s.parts, body, ",", deletion)
		case head.Is("set"):
			s.parts = appendParts(s.parts, body, ",", assignment)
		case head.Is("where"):
			s.parts = appendParts(s.parts, body, "and", relation(related))
		default:
			q.Conditional = true
			s.parts = appendParts(s.parts, body, "and", relation(tested))
		}
	}
	q.statements = append(q.statements, s)
	return nil
}

func appendParts(parts []part, tokens []token, separator string, read func([]token) part) []part {
	for _, piece := range split(tokens, separator) {
		parts = append(parts, read(piece))
	}
	return parts
}

func insertions(columns, values []token) []part {
	var parts []part
	names, terms := split(inside(columns), ","), split(inside(values), ",")
	for i := range min(len(names), len(terms)) {
		p, _ := target(names[i])
		p.term = terms[i]
		parts = append(parts, p)
	}
	return parts
}

// options reads USING TTL term AND TIMESTAMP term.
func options(using []token) []part {
	return appendParts(nil, using[1:], "and", func(option []token) part {
		if option[0].Is("ttl") {
			return part{kind: ttl, term: option[1:]}
		}
		return part{kind: timestamp, term: option[1:]}
	})
}

// target reads column, column[index] or column.field from the start of tokens, which are not empty.
func target(tokens []token) (p part, rest []token) {
	p.column, _ = tokens[0].Name()
	switch rest = tokens[1:]; {
	case len(rest) > 1 && rest[0].Is("."):
		p.field, _ = rest[1].Name()
		rest = rest[2:]
	case len(rest) > 0 && rest[0].Is("["):
		p.index = inside(rest)
		rest = rest[min(len(rest), len(p.index)+2):]
	}
	return p, rest
}

func deletion(tokens []token) part {
	p, _ := target(tokens)
	p.kind = deleted
	return p
}

func assignment(tokens []token) part {
	p, rest := target(tokens)
	if len(rest) < 2 {
		return p
	}
	isColumn := func(t token) bool {
		name, ok := t.Name()
		return ok && name == p.column
	}
	sign, last := rest[0], len(rest)-1
	switch p.term = rest[1:]; {
	case rest[1].Is("="): // += and -=
		p.term = rest[2:]
	case last > 2 && isColumn(rest[1]):
		sign, p.term = rest[2], rest[3:]
	case last > 2 && isColumn(rest[last]) && rest[last-1].Is("+"):
		p.kind, p.term = prepended, rest[1:last-1]
	}
	if sign.Is("+") {
		p.kind = added
	} else if sign.Is("-") {
		p.kind = removed
	}
	return p
}

func relation(kind partKind) func([]token) part {
	return func(tokens []token) part {
		p, rest := target(tokens)
		p.kind = kind
		if len(rest) > 0 && (rest[0].Is("in") || rest[0].Is("=")) {
			p.operator, p.term = "=", rest[1:]
			if rest[0].Is("in") {
				p.operator = "in"
			}
			return p
		}
		for len(rest) > 0 && slices.ContainsFunc([]string{"<", ">", "!", "="}, rest[0].Is) {
			rest = rest[1:]
		}
		p.term = rest
		return p
	}
}
