package mapping

import (
	"bytes"
	"fmt"

	"cqlflow/codec/change"
	"cqlflow/codec/cql"
)

// A slice is the rows that one DELETE can name: those with a prefix of the clustering key, between
// limits on the column after it. CQL's (a, b) > (1, 2) is of no use for a range, as it compares values
// and not places: with columns in mixed order, it means other rows.
type slice struct {
	prefix     int  // how many clustering columns are fixed
	ofEnd      bool // by the values of the range's end, else of its start
	start, end limit
}

type limit uint8

const (
	open limit = iota
	inclusive
	exclusive
)

// limitAt returns the limit that a bound puts on one clustering column of the rows in a slice. Where
// the bound goes on to further columns, the rows that equal it here are left to another slice.
func limitAt(b change.Bound, column int) limit {
	switch {
	case column >= len(b.Values):
		return open
	case column == len(b.Values)-1 && b.Inclusive:
		return inclusive
	}
	return exclusive
}

func (p *Plan) clustering() []int { return p.key[p.partitionKeyLength:] }

// planSlots makes room, after the bindings, for the two bounds of a range.
func (p *Plan) planSlots() { p.slots = len(p.bindings) + 2*len(p.clustering()) }

func (p *Plan) boundSlot(column int, ofEnd bool) int {
	if ofEnd {
		column += len(p.clustering())
	}
	return len(p.bindings) + column
}

// buildWideDelete adds the statements that delete a range or a partition, whose key is in place.
func (p *Plan) buildWideDelete(e *change.Event) error {
	for _, slot := range p.clustering() {
		p.row.spans[slot] = span{}
	}
	parts, start, end := []slice{{}}, e.Start, e.End
	switch {
	case e.Op == change.DeletePartition || len(p.clustering()) == 0:
	case len(start.Values)+len(end.Values) == 0:
		// Every row, but not the static columns: all those on either side of any value.
		start.Values = [][]byte{anyValue(p.bindings[p.clustering()[0]].Type)}
		end.Values, parts = start.Values, []slice{{start: inclusive}, {end: exclusive}}
	default:
		var err error
		if parts, err = p.slicesOf(start, end); err != nil {
			return err
		}
	}
	for i, value := range start.Values {
		p.row.put(p.boundSlot(i, false), value)
	}
	for i, value := range end.Values {
		p.row.put(p.boundSlot(i, true), value)
	}
	for _, part := range parts {
		p.row.statements = append(p.row.statements, p.sliceDelete(part))
	}
	return nil
}

// anyValue returns a value that Cassandra takes as a bound of type t. Most types may have no bytes.
func anyValue(t *cql.Type) []byte {
	switch t.Kind {
	case cql.Tuple:
		return bytes.Repeat([]byte{0xff}, 4*len(t.Elems))
	case cql.List, cql.Set, cql.Map, cql.Date:
		return make([]byte, 4)
	}
	return make([]byte, map[cql.Kind]int{cql.Tinyint: 1, cql.Smallint: 2, cql.Time: 8}[t.Kind])
}

// slicesOf divides a range, whose bounds are in storage order.
func (p *Plan) slicesOf(start, end change.Bound) ([]slice, error) {
	shared := 0
	for ; shared < min(len(start.Values), len(end.Values)); shared++ {
		c := p.bindings[p.clustering()[shared]].Column
		order := storageOrder(c, start.Values[shared], end.Values[shared])
		if order > 0 {
			return nil, fmt.Errorf("the range ends before it starts in %s; give %s the CLUSTERING ORDER that it has in the original table",
				p.table, cql.QuoteName(c.Name))
		} else if order < 0 {
			break
		}
	}
	for _, b := range [...]change.Bound{start, end} {
		if shared > 0 && len(b.Values) == shared && !b.Inclusive {
			return nil, nil // it leaves out the very prefix that the other bound is in
		}
	}
	parts := []slice{{prefix: shared, start: limitAt(start, shared), end: limitAt(end, shared)}}
	for column := shared + 1; column < len(start.Values); column++ {
		parts = append(parts, slice{prefix: column, start: limitAt(start, column)})
	}
	for column := shared + 1; column < len(end.Values); column++ {
		parts = append(parts, slice{prefix: column, ofEnd: true, end: limitAt(end, column)})
	}
	return parts, nil
}

// storageOrder takes two different values that it cannot compare to be in order.
func storageOrder(c cql.Column, a, b []byte) int {
	switch {
	case bytes.Equal(a, b):
		return 0
	case c.Type.Kind == cql.Custom || len(a) == 0 || len(b) == 0 || !cql.Comparable(c.Type, a) || !cql.Comparable(c.Type, b):
		return -1
	case c.Descending:
		return cql.Compare(c.Type, b, a)
	}
	return cql.Compare(c.Type, a, b)
}

func (p *Plan) sliceDelete(part slice) *Statement {
	if s := p.sliceDeletes[part]; s != nil {
		return s
	}
	s := p.deleteFrom(p.partitionKeyLength)
	restrict := func(column int, operator string, ofEnd bool) {
		c := p.bindings[p.clustering()[column]].Column
		s.CQL += fmt.Sprintf(" AND %s %s %s", cql.QuoteName(c.Name), operator, s.variable(c, p.boundSlot(column, ofEnd)))
	}
	for column := range part.prefix {
		restrict(column, "=", part.ofEnd)
	}
	for i, l := range [...]limit{part.start, part.end} {
		if l == open {
			continue
		}
		operator, ofEnd := ">", i == 1
		if ofEnd != p.bindings[p.clustering()[part.prefix]].Descending {
			operator = "<"
		}
		if l == inclusive {
			operator += "="
		}
		restrict(part.prefix, operator, ofEnd)
	}
	if p.sliceDeletes == nil {
		p.sliceDeletes = map[slice]*Statement{}
	}
	p.sliceDeletes[part] = s
	return s
}
