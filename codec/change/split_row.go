package change

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
)

// removedTTL marks a row's liveness as taken away. It is no real TTL, which is at most 20 years.
const removedTTL = math.MaxInt32

// none stands for no event.
const none = -1

var errNoField = errors.New("a cell is for a field that the type does not have")

func (s *Splitter) splitRow(row *commitlog.Row) error {
	s.clustering, s.cover = row.Clustering, s.update.Deletion
	if row.Deletion.Deleted && !covers(s.cover, row.Deletion.Timestamp) {
		s.cover = row.Deletion
		s.begin(Delete, row.Deletion.Timestamp)
	}
	insert := none
	if live := row.Liveness; live.Present && live.TTL != removedTTL && !covers(s.cover, live.Timestamp) {
		insert = s.begin(Insert, live.Timestamp)
		s.settle(insert, live.Expiry)
	}
	s.gather(row)
	for cells := s.cells; len(cells) > 0; {
		timestamp := cells[0].Timestamp
		if s.open = s.open[:0]; insert != none && timestamp == row.Liveness.Timestamp {
			s.open = append(s.open, insert)
		}
		for len(cells) > 0 && cells[0].Timestamp == timestamp {
			n := 1
			for n < len(cells) && cells[n].Timestamp == timestamp && cells[n].Column == cells[0].Column {
				n++
			}
			column := &s.update.Table.Columns[cells[0].Column]
			if err := s.splitColumn(column, cells[:n]); err != nil {
				return inColumn(column, err)
			}
			cells = cells[n:]
		}
	}
	return nil
}

// gather sets s.cells to the row's surviving cells, in compareCells order.
//
// Assigning a collection at time t deletes the whole of it at t-1. So every such deletion, whichever
// statement made it, is gathered as an assignment a microsecond later: a tombstone without a path.
func (s *Splitter) gather(row *commitlog.Row) {
	s.cells = s.cells[:0]
	for _, cleared := range row.Cleared {
		timestamp := min(cleared.Timestamp, math.MaxInt64-1) + 1
		if cleared.Deleted && !covers(s.cover, timestamp) {
			s.cells = append(s.cells, commitlog.Cell{Column: cleared.Column, Timestamp: timestamp, Tombstone: true})
		}
	}
	for i := range row.Cells {
		if cell := &row.Cells[i]; !covers(s.cover, cell.Timestamp) && !isCleared(row, cell) {
			s.cells = append(s.cells, *cell)
			if cell.Tombstone { // repair can leave a TTL on what has expired
				s.cells[len(s.cells)-1].Expiry = commitlog.Expiry{}
			}
		}
	}
	if !slices.IsSortedFunc(s.cells, compareCells) {
		slices.SortStableFunc(s.cells, compareCells)
	}
}

func isCleared(row *commitlog.Row, cell *commitlog.Cell) bool {
	for _, cleared := range row.Cleared {
		if cleared.Column == cell.Column {
			return covers(cleared.Deletion, cell.Timestamp)
		}
	}
	return false
}

// compareCells orders by time and column. Within those, an assignment comes first, then the live
// elements by expiry, then the removed ones.
func compareCells(a, b commitlog.Cell) int {
	if a.Timestamp != b.Timestamp || a.Column != b.Column {
		return cmp.Or(cmp.Compare(a.Timestamp, b.Timestamp), a.Column-b.Column)
	}
	return cmp.Or(compareBools(a.Path != nil, b.Path != nil), compareBools(a.Tombstone, b.Tombstone),
		cmp.Compare(a.ExpiresAt, b.ExpiresAt), cmp.Compare(a.TTL, b.TTL))
}

// splitColumn places the cells that one column has at one write time.
func (s *Splitter) splitColumn(column *cql.Column, cells []commitlog.Cell) error {
	if !column.Type.MultiCell() {
		e := &s.events[s.place(column, cells, none)]
		if cell := &cells[0]; column.Type.Kind == cql.Counter && !cell.Tombstone {
			e.Unread = append(e.Unread, cell.Column)
		} else {
			e.Set = append(e.Set, Cell{cell.Column, cell.Value})
		}
		return nil
	}
	assigned, err := none, error(nil)
	if cells[0].Path == nil {
		n := 1
		if len(cells) > 1 && !cells[1].Tombstone {
			n += alike(cells[1:])
		}
		assigned, err = s.assign(column, cells[:n])
		cells = cells[n:]
	}
	for err == nil && len(cells) > 0 {
		n := alike(cells)
		err = s.amend(column, cells[:n], assigned)
		cells = cells[n:]
	}
	return err
}

// alike returns how many cells at the start are all removed, or all live with one expiry.
func alike(cells []commitlog.Cell) int {
	n := 1
	for n < len(cells) && cells[n].Tombstone == cells[0].Tombstone && cells[n].Expiry == cells[0].Expiry {
		n++
	}
	return n
}

// assign places the deletion of a whole collection, and the elements that follow it, and returns their event.
func (s *Splitter) assign(column *cql.Column, cells []commitlog.Cell) (event int, err error) {
	var data []byte
	if len(cells) > 1 {
		if data, err = s.build(column.Type, cells[1:], appendElements); err != nil {
			return none, err
		}
	} else if covers(s.cover, cells[0].Timestamp-1) { // the row's deletion has done as much
		return none, nil
	}
	event = s.place(column, cells, none)
	s.events[event].Set = append(s.events[event].Set, Cell{cells[0].Column, data})
	return event, nil
}

// amend places added or removed elements, in an event after the one that assigned their column.
func (s *Splitter) amend(column *cql.Column, cells []commitlog.Cell, assigned int) error {
	e, index := &s.events[s.place(column, cells, assigned)], cells[0].Column
	if column.Type.Kind == cql.List {
		if !slices.Contains(e.Unread, index) {
			e.Unread = append(e.Unread, index)
		}
		return nil
	}
	member, appender := &e.Add, appendElements
	if cells[0].Tombstone {
		member, appender = &e.Remove, appendPaths
	}
	data, err := s.build(column.Type, cells, appender)
	*member = append(*member, Cell{index, data})
	return err
}

func (s *Splitter) build(t *cql.Type, cells []commitlog.Cell, appender func([]byte, *cql.Type, []element) []byte) ([]byte, error) {
	s.elements = s.elements[:0]
	for i := range cells {
		e := element{path: cells[i].Path, data: cells[i].Value}
		if t.Kind == cql.UDT {
			if len(e.path) != 2 || int(binary.BigEndian.Uint16(e.path)) >= len(t.Elems) {
				return nil, errNoField
			}
			e.field = int(binary.BigEndian.Uint16(e.path))
		}
		s.elements = append(s.elements, e)
	}
	start := len(s.bytes)
	s.bytes = appender(s.bytes, t, s.elements)
	return slices.Clip(s.bytes[start:]), nil
}

// place finds or begins an event, later than the one given, that suits cells of one time and expiry.
// It adds them to that event's fingerprint. A tombstone suits any TTL.
func (s *Splitter) place(column *cql.Column, cells []commitlog.Cell, after int) int {
	last := &cells[len(cells)-1]
	event := none
	for _, i := range s.open {
		e := &s.events[i]
		if i > after && (last.Tombstone || !s.drafts[i].timed || e.TTL == last.TTL && e.ExpiresAt == int64(last.ExpiresAt)) {
			event = i
			break
		}
	}
	if event == none {
		event = s.begin(Update, last.Timestamp)
		s.open = append(s.open, event)
	}
	if !last.Tombstone {
		s.settle(event, last.Expiry)
	}
	d := &s.drafts[event]
	for i := range cells {
		d.print = d.print.cell(column.Name, cells[i].Path, cells[i].Value)
	}
	return event
}

func (s *Splitter) settle(event int, expiry commitlog.Expiry) {
	s.events[event].TTL, s.events[event].ExpiresAt = expiry.TTL, int64(expiry.ExpiresAt)
	s.drafts[event].timed = true
}
