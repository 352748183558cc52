package query

import (
	"cmp"
	"fmt"
	"slices"

	"cqlflow/codec/cql"
)

var (
	intType    = &cql.Type{Kind: cql.Int}
	bigintType = &cql.Type{Kind: cql.Bigint}
	textType   = &cql.Type{Kind: cql.Text}
)

// typing collects the variables of a query, naming each ? as the server does.
type typing struct {
	markers   []cql.Marker
	variables []cql.Column
	err       error
}

// Variables works out the query's variables, in marker order, and those that make up the partition
// key, from the one table given. It fails for a variable whose type only a server can tell.
func (q *Query) Variables(table *cql.Table) (variables []cql.Column, partitionKey []int, err error) {
	t := typing{markers: q.markers, variables: make([]cql.Column, len(q.markers))}
	for _, p := range q.using {
		t.option(p)
	}
	for _, s := range q.statements {
		if s.keyspace != table.Keyspace || s.table != table.Name {
			return nil, nil, fmt.Errorf("the query writes to %s.%s, not %s, so only a server can describe it",
				cql.QuoteName(s.keyspace), cql.QuoteName(s.table), table)
		}
		for _, p := range s.parts {
			if c := table.Column(p.column); c != nil {
				t.column(p, c)
			} else if !t.option(p) && p.column != "" && (p.kind != tested || p.operator != "") {
				return nil, nil, fmt.Errorf("%s has no column %s", table, cql.QuoteName(p.column))
			}
		}
	}
	if t.err != nil {
		return nil, nil, t.err
	}
	for i, v := range t.variables {
		if v.Type == nil {
			return nil, nil, fmt.Errorf("only a server can tell the type of variable %d (%s) of the query",
				i+1, cmp.Or(q.markers[i].Name, "?"))
		}
	}
	if len(q.statements) > 0 {
		partitionKey = q.statements[0].partitionKey(table)
	}
	return t.variables, partitionKey, nil
}

func (s statement) partitionKey(table *cql.Table) (indexes []int) {
	for _, c := range table.PartitionKey() {
		i := slices.IndexFunc(s.parts, func(p part) bool {
			return p.column == c.Name && (s.insert || p.kind == related && p.operator == "=") && markerOf(p.term) >= 0
		})
		if i < 0 {
			return nil
		}
		indexes = append(indexes, markerOf(s.parts[i].term))
	}
	return indexes
}

func (t *typing) option(p part) bool {
	switch p.kind {
	case ttl:
		t.term(p.term, "[ttl]", intType)
	case timestamp:
		t.term(p.term, "[timestamp]", bigintType)
	case jsonRow:
		t.term(p.term, "[json]", textType)
	default:
		return false
	}
	return true
}

func (t *typing) column(p part, c *cql.Column) {
	name, of := c.Name, c.Type
	switch field := slices.Index(of.FieldNames, p.field); {
	case field >= 0:
		name, of = name+"."+p.field, of.Elems[field]
	case p.index != nil && of.Kind == cql.List:
		t.term(p.index, "idx("+name+")", intType)
		name, of = "value("+name+")", of.Elems[0]
	case p.index != nil && of.Kind == cql.Set:
		t.term(p.index, "value("+name+")", of.Elems[0])
	case p.index != nil && of.Kind == cql.Map:
		t.term(p.index, "key("+name+")", of.Elems[0])
		name, of = "value("+name+")", of.Elems[1]
	case p.kind == removed && of.Kind == cql.Map:
		of = &cql.Type{Kind: cql.Set, Elems: of.Elems[:1]}
	}
	switch {
	case p.operator != "in":
		t.term(p.term, name, of)
	case markerOf(p.term) >= 0:
		t.term(p.term, "in("+name+")", &cql.Type{Kind: cql.List, Frozen: true, Elems: []*cql.Type{of}})
	default:
		for _, item := range split(inside(p.term), ",") {
			t.term(item, name, of)
		}
	}
}

// term types the markers of a term that is a marker, or a tuple or UDT literal that holds some.
func (t *typing) term(tokens []token, name string, of *cql.Type) {
	if i := markerOf(tokens); i >= 0 {
		t.variables[i] = cql.Column{Name: cmp.Or(t.markers[i].Name, name), Type: of}
		return
	}
	if len(tokens) == 4 && (tokens[0].Is("fromjson") || tokens[0].Is("from_json")) {
		if i := tokens[2].marker; i >= 0 && t.markers[i].Name != "" {
			t.term(tokens[2:3], name, textType)
		}
		return
	}
	for i, item := range split(inside(tokens), ",") {
		switch pair := split(item, ":"); {
		case of.MultiCell() && of.Kind != cql.UDT && slices.ContainsFunc(item, isMarker):
			t.err = fmt.Errorf("a collection literal cannot hold variables; bind one whole collection to %s", name)
		case of.Kind == cql.Tuple && i < len(of.Elems):
			t.term(item, fmt.Sprintf("%s[%d]", name, i), of.Elems[i])
		case of.Kind == cql.UDT && len(pair) == 2:
			field, _ := pair[0][0].Name()
			if at := slices.Index(of.FieldNames, field); at >= 0 {
				t.term(pair[1], name+"."+field, of.Elems[at])
			}
		}
	}
}
