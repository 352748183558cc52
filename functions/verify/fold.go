package verify

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"cqlflow/codec/cql"
)

// A cell is the write that is winning a column, an element or a row's marker.
type cell struct {
	stamp
	expiry
	written bool
	data    []byte // nil is a tombstone
	doubt   doubt  // why the table may rightly hold something else
}

// outranks follows Cassandra's Cells.reconcile.
func (c *cell) outranks(other *cell) bool {
	mortality := func(c *cell) int {
		switch {
		case c.data == nil:
			return 2
		case c.latest != 0:
			return 1
		}
		return 0
	}
	return cmp.Or(c.compare(other.stamp), mortality(c)-mortality(other),
		cmp.Compare(c.latest, other.latest), bytes.Compare(c.data, other.data)) > 0
}

func (c *cell) reconcile(next cell) {
	if !c.written {
		*c = next
		return
	}
	differs := !identical(c.data, next.data) || (c.latest == 0) != (next.latest == 0)
	// A tie between TTLs goes by when the sink made each write.
	tossUp := !c.settled(next.stamp) || c.compare(next.stamp) == 0 && c.earliest != c.latest && next.latest != 0
	contested := c.doubt == unordered || differs && tossUp
	if !c.settled(next.stamp) && !differs {
		next.stamp = later(c.stamp, next.stamp)
		next.expiry = expiry{min(c.earliest, next.earliest), max(c.latest, next.latest)}
		*c = next
	} else if next.outranks(c) {
		*c = next
	}
	if contested {
		c.doubt = unordered
	}
}

// A column is folded as its last assignment, and the elements that were changed one by one.
type column struct {
	whole    cell
	elements map[string]cell
	hadTTL   expiry // of a list: the first to run out
}

// A fold gathers the writes to one row, in any order but that of IF NOT EXISTS.
type fold struct {
	*subject
	writes  int
	deleted stamp
	marker  cell
	first   stamp // of a firstInsert
	// doubt applies to the whole row, and mayBeKept only to whether it exists.
	doubt, mayBeKept doubt
	columns          []column
}

func (f *fold) reset(s *subject, deleted stamp) {
	columns := slices.Grow(f.columns[:0], len(s.table.Columns))[:len(s.table.Columns)]
	clear(columns)
	*f = fold{subject: s, deleted: deleted, first: never, columns: columns}
}

// apply keeps the write's bytes.
func (f *fold) apply(w *write) {
	f.writes++
	if w.kind == firstInsert && f.writes > 1 {
		// Which insert found no row depends on the order of lanes and on expiry, and says nothing of statics.
		if f.first.lane != w.lane || f.marker.latest != 0 || !f.marker.written {
			f.doubt = unordered
		}
		return
	}
	if f.first != never {
		f.doubt = unordered
	}
	switch w.kind {
	case deletion:
		f.deleted = later(f.deleted, w.stamp)
	case rowSnapshot:
		f.mayBeKept = snapshotMarker
	case firstInsert:
		f.first = w.stamp
	}
	if w.kind == rowInsert || w.kind == firstInsert && !f.isStatic(w) {
		f.marker.reconcile(cell{stamp: w.stamp, expiry: w.expiry, written: true, data: []byte{}})
	}
	for _, e := range w.edits {
		f.edit(e, cell{stamp: w.stamp, expiry: w.expiry, written: true, data: e.data})
	}
}

func (f *fold) isStatic(w *write) bool {
	return len(w.edits) > 0 && f.table.Columns[w.edits[0].column].Role == cql.Static
}

func (f *fold) edit(e edit, next cell) {
	c, t := &f.columns[e.column], f.table.Columns[e.column].Type
	if e.cut {
		next.doubt = truncated
	}
	switch {
	case e.action == add:
		f.addElements(c, t, next)
	case e.action == remove:
		f.removeElements(c, t, next)
	case t.MultiCell():
		f.assignWhole(c, t, next)
	default:
		c.whole.reconcile(next)
	}
}

// assignWhole deletes only what is older, so that two assignments of one time are merged.
func (f *fold) assignWhole(c *column, t *cql.Type, next cell) {
	if f.isNull(t, next.data) {
		next.data = nil
	}
	if t.Kind == cql.List && f.rereadsLists && next.latest != 0 && (c.hadTTL.latest == 0 || next.latest < c.hadTTL.latest) {
		c.hadTTL = next.expiry
	}
	switch {
	case !c.whole.written || c.whole.compare(next.stamp) != 0:
		c.whole.reconcile(next)
	case c.whole.data == nil:
		next.doubt = cmp.Or(c.whole.doubt, next.doubt)
		c.whole = next
	case t.Kind != cql.List:
		f.addElements(c, t, next)
	case next.data != nil && !identical(c.whole.data, next.data):
		c.whole.doubt = unordered
	}
	maps.DeleteFunc(c.elements, func(_ string, e cell) bool { return e.compare(c.whole.stamp) < 0 })
}

func (f *fold) addElements(c *column, t *cql.Type, next cell) {
	elements, _ := f.split(t, next.data) // a decoder made it
	for _, e := range elements {
		next.data = e.data
		c.put(e.path, next)
	}
}

func (f *fold) removeElements(c *column, t *cql.Type, next cell) {
	pathType := t.Elems[0]
	if t.Kind == cql.UDT {
		pathType = &cql.Type{Kind: cql.Text}
	}
	paths, _ := f.split(&cql.Type{Kind: cql.List, Elems: []*cql.Type{pathType}}, next.data)
	next.data, next.expiry = nil, expiry{}
	for _, p := range paths {
		if t.Kind != cql.UDT {
			c.put(p.data, next)
		} else if field := slices.Index(t.FieldNames, string(p.data)); field >= 0 {
			c.put(fieldPath(field), next)
		}
	}
}

func (c *column) put(path []byte, next cell) {
	if c.whole.written && next.compare(c.whole.stamp) < 0 {
		return
	}
	if c.elements == nil {
		c.elements = map[string]cell{}
	}
	held := c.elements[string(path)]
	held.reconcile(next)
	c.elements[string(path)] = held
}

// A window is when the table was read, in seconds since 1970.
type window struct{ from, to int64 }

// expirySlack allows for clocks that differ, and for a mirror's rounding of what is left of a TTL.
const expirySlack = 5

// An expectation is what a column should hold.
type expectation struct {
	data     []byte
	expiring bool  // null would be right too
	doubt    doubt // anything might be right
}

func (f *fold) outcome(c *cell, read window) expectation {
	if !c.written {
		return expectation{}
	}
	e := expectation{doubt: c.doubt}
	settled := c.settled(f.deleted)
	if !settled && c.data != nil {
		e.doubt = unordered
	}
	switch {
	case c.compare(f.deleted) <= 0 && settled && c.doubt != unordered:
		return expectation{}
	case c.compare(f.deleted) <= 0, c.latest != 0 && c.latest+expirySlack < read.from:
	default:
		e.data, e.expiring = c.data, c.latest != 0 && c.earliest-expirySlack <= read.to
	}
	return e
}

// mayLackWrites reports whether a write that still counts may be gone from the topic.
func (f *fold) mayLackWrites() bool { return f.hasGaps || f.lostHistory && f.deleted == never }

// expect ends the fold of one column.
func (f *fold) expect(index int, read window) expectation {
	c, t := &f.columns[index], f.table.Columns[index].Type
	var e expectation
	if len(c.elements) == 0 {
		e = f.outcome(&c.whole, read)
	} else {
		f.addElements(c, t, c.whole)
		var live []element
		for path, held := range c.elements {
			part := f.outcome(&held, read)
			if e.doubt = cmp.Or(e.doubt, part.doubt); part.expiring {
				e.doubt = expiring
			}
			if part.data != nil {
				live = append(live, element{[]byte(path), part.data})
			}
		}
		e.data = join(t, live)
	}
	if c.hadTTL.latest != 0 && c.hadTTL.earliest-expirySlack <= read.to {
		e.doubt = expiring // the whole list was sent with the TTL of one edit
	}
	if !c.whole.written && f.mayLackWrites() {
		e.doubt = lostHistory
	}
	e.doubt = cmp.Or(f.doubt, e.doubt)
	return e
}

// A sweep holds the range deletes that cover the present place. Their ends rise and their stamps fall, so
// it stays short even where a queue's head is deleted again and again.
type sweep []openRange

type openRange struct {
	end []byte
	stamp
}

func (s *sweep) open(of *subject, next openRange) {
	ranges := *s
	i, _ := slices.BinarySearchFunc(ranges, next.end, func(r openRange, end []byte) int { return of.compareWithin(r.end, end) })
	if i < len(ranges) && ranges[i].compare(next.stamp) >= 0 {
		ranges[i].stamp = later(ranges[i].stamp, next.stamp)
		return
	}
	from := i
	for ; from > 0 && ranges[from-1].compare(next.stamp) <= 0; from-- {
		next.stamp = later(next.stamp, ranges[from-1].stamp)
	}
	if i < len(ranges) && of.compareWithin(ranges[i].end, next.end) == 0 {
		next.stamp = later(next.stamp, ranges[i].stamp)
		i++
	}
	*s = slices.Replace(ranges, from, i, next)
}

// covering returns the last delete of a row. Rows must be asked for in order.
func (s *sweep) covering(of *subject, row []byte) stamp {
	for len(*s) > 0 && of.compareWithin((*s)[0].end, row) < 0 {
		*s = (*s)[1:]
	}
	if len(*s) == 0 {
		return never
	}
	return (*s)[0].stamp
}
