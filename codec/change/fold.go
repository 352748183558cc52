package change

import (
	"cmp"
	"slices"

	"cqlflow/codec/cql"
)

// Fold returns one event with the effect of older followed by newer, or false if there is none, and
// both must be sent. The result shares no memory with them.
//
// Writes fold into one at the newer's time, and a delete takes the place of the writes it covers.
// These do not fold: different rows or table versions, ranges and partitions, a delete and a write
// that survives it, writes out of time order, writes at one time to one column, and values that
// expire at different times.
func Fold(older, newer *Event) (*Event, bool) {
	if older.Table != newer.Table || !slices.EqualFunc(older.Key, newer.Key, SameValue) || !foldable(older) || !foldable(newer) {
		return nil, false
	}
	switch {
	case older.Op == Delete && newer.Time <= older.Time, older.ID == newer.ID && older.ID != ID{}:
		return older.Clone(), true
	case newer.Op == Delete && newer.Time >= older.Time:
		return newer.Clone(), true
	case older.Op == Delete || newer.Time < older.Time:
		return nil, false
	}
	f := folder{older: older, newer: newer, Event: *newer}
	if !f.fold() {
		return nil, false
	}
	return f.Clone(), true
}

func foldable(e *Event) bool { return e.Op == Insert || e.Op == Update || e.Op == Delete }

// A folder builds the Event that two writes make.
type folder struct {
	Event
	older, newer *Event
	// olderLives and newerLives say whose values are in the result, and so whose TTLs matter.
	olderLives, newerLives bool
}

func (f *folder) fold() bool {
	f.Set, f.Add, f.Remove, f.Unread = nil, nil, nil, nil
	f.ID = fingerprint(nil).value(f.older.ID[:]).value(f.newer.ID[:]).id()
	f.newerLives = f.newer.Op == Insert
	if f.older.Op == Insert && (f.newer.Op != Insert || f.newer.Time == f.older.Time) {
		f.Op, f.olderLives = Insert, true
	}
	for column := len(f.Key); column < len(f.Table.Columns); column++ {
		if !f.foldColumn(column) {
			return false
		}
	}
	if f.olderLives && !f.newerLives {
		f.TTL, f.ExpiresAt = f.older.TTL, f.older.ExpiresAt
	}
	return !f.olderLives || f.ExpiresAt == f.older.ExpiresAt
}

// An edit is what one event does to one column.
type edit struct {
	assigned, unread bool
	set, add, remove []byte
}

func (e *Event) edit(column int) (d edit) {
	d.set, d.assigned = findCell(e.Set, column)
	d.add, _ = findCell(e.Add, column)
	d.remove, _ = findCell(e.Remove, column)
	d.unread = slices.Contains(e.Unread, column)
	return d
}

func (d edit) whole() bool   { return d.assigned || d.unread }
func (d edit) touches() bool { return d.whole() || d.add != nil || d.remove != nil }
func (d edit) lives() bool   { return d.unread || d.set != nil || d.add != nil }

func (f *folder) foldColumn(column int) bool {
	first, second := f.older.edit(column), f.newer.edit(column)
	f.newerLives = f.newerLives || second.lives()
	switch {
	case !second.touches():
		f.olderLives = f.olderLives || first.lives()
		f.put(column, first)
	case !first.touches():
		f.put(column, second)
	case f.older.Time == f.newer.Time: // Cassandra settles a tie by value, not by order
		return false
	case second.whole():
		f.put(column, second)
	default:
		merged, ok := f.merge(f.Table.Columns[column].Type, first, second)
		f.put(column, merged)
		return ok
	}
	return true
}

func (f *folder) put(column int, d edit) {
	if d.assigned {
		f.Set = append(f.Set, Cell{column, d.set})
	}
	if d.add != nil {
		f.Add = append(f.Add, Cell{column, d.add})
	}
	if d.remove != nil {
		f.Remove = append(f.Remove, Cell{column, d.remove})
	}
	if d.unread {
		f.Unread = append(f.Unread, column)
	}
}

// merge applies the second edit, which adds and removes elements of a set, map or UDT, to the first.
func (f *folder) merge(t *cql.Type, first, second edit) (merged edit, ok bool) {
	old, oldOK := first.elements(t)
	recent, recentOK := second.elements(t)
	if !oldOK || !recentOK {
		return edit{}, false
	}
	order := elementOrder(t)
	slices.SortFunc(recent, order)
	old = slices.DeleteFunc(old, func(e element) bool {
		_, replaced := slices.BinarySearchFunc(recent, e, order)
		return replaced
	})
	removed := func(e element) bool { return e.data == nil }
	present := func(e element) bool { return e.data != nil }
	f.olderLives = f.olderLives || slices.ContainsFunc(old, present)

	all := slices.SortedFunc(slices.Values(slices.Concat(old, recent)), order)
	if live := slices.DeleteFunc(slices.Clone(all), removed); len(live) > 0 {
		merged.add = appendElements(nil, t, live)
	}
	if first.assigned {
		return edit{assigned: true, set: merged.add}, true
	}
	if gone := slices.DeleteFunc(all, present); len(gone) > 0 {
		merged.remove = appendPaths(nil, t, gone)
	}
	return merged, true
}

func elementOrder(t *cql.Type) func(a, b element) int {
	if t.Kind == cql.UDT {
		return func(a, b element) int { return cmp.Compare(a.field, b.field) }
	}
	return func(a, b element) int { return cql.Compare(t.Elems[0], a.path, b.path) }
}

// elements takes an edit apart. It fails on damage, which the encoder is left to report.
func (d edit) elements(t *cql.Type) (elements []element, ok bool) {
	written := d.add
	if d.assigned {
		written = d.set
	}
	parts, paths := cql.NewParts(t, written), cql.NewParts(removedType(t), d.remove)
	for parts.Next() {
		switch {
		case t.Kind == cql.Set || parts.IsKey():
			elements = append(elements, element{path: parts.Data, data: []byte{}})
		case t.Kind == cql.Map:
			elements[len(elements)-1].data = parts.Data
		case parts.Data != nil:
			elements = append(elements, element{field: parts.Index, data: parts.Data})
		}
	}
	for paths.Next() {
		elements = append(elements, element{path: paths.Data, field: slices.Index(t.FieldNames, string(paths.Data))})
	}
	unordered := func(e element) bool { return !cql.Comparable(t.Elems[0], e.path) }
	return elements, parts.Err() == nil && paths.Err() == nil && (t.Kind == cql.UDT || !slices.ContainsFunc(elements, unordered))
}
