package relay

import "cqlflow/codec/change"

func (w writer) event(e *change.Event) writer {
	w = w.count(int(e.Op)).signed(e.Time).signed(int64(e.TTL)).signed(e.ExpiresAt)
	w = writeList(w, e.Key, writer.value)
	for _, cells := range [...][]change.Cell{e.Set, e.Add, e.Remove} {
		w = writeList(w, cells, func(w writer, c change.Cell) writer { return w.count(c.Column).value(c.Data) })
	}
	w = writeList(w, e.Unread, writer.count)
	if e.Op == change.DeleteRange {
		for _, b := range [...]change.Bound{e.Start, e.End} {
			w = writeList(w, b.Values, writer.value).flag(b.Inclusive)
		}
	}
	return w
}

// event reads into an event that has its table.
func (r *reader) event(e *change.Event) {
	columns, keys := len(e.Table.Columns), len(e.Table.PrimaryKey())
	e.Op, e.Time, e.TTL, e.ExpiresAt = change.Op(r.below(int(change.Snapshot)+1)), r.signed(), int32(r.signed()), r.signed()
	e.Key = readList(r, keys, r.value)
	r.require(len(e.Key) == keys)
	column := func() int {
		index := r.below(columns)
		r.require(index >= keys)
		return index
	}
	for _, cells := range [...]*[]change.Cell{&e.Set, &e.Add, &e.Remove} {
		*cells = readList(r, columns, func() change.Cell { return change.Cell{Column: column(), Data: r.value()} })
	}
	e.Unread = readList(r, columns, column)
	if e.Op == change.DeleteRange {
		for _, b := range [...]*change.Bound{&e.Start, &e.End} {
			*b = change.Bound{Values: readList(r, keys-len(e.Table.PartitionKey()), r.value), Inclusive: r.flag()}
		}
	}
}
