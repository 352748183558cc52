package change

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
)

// A Stored is one column of a row, as SELECT gives its value, WRITETIME and TTL. Each is nil where it is
// null or was not asked for. For a collection or UDT that is not frozen, the last two are lists with an
// item for each element, or for a whole row the first of them is MAXWRITETIME.
type Stored struct{ Data, WriteTime, TTL []byte }

// A Snapshotter turns rows that were read from one table into Snapshot events. They point into the rows,
// and stay valid. It is not safe for concurrent use.
type Snapshotter struct {
	Table *commitlog.Table
	// Whole asks for one event a row, with the partition's static values too and the newest write time.
	Whole bool
	// Now is when the rows were read, in seconds since 1970, from which their TTLs count.
	Now int64

	pieces   []piece
	elements []element
	print    fingerprint
}

// A piece is a value, or one element of a value, with its own write time and remaining TTL.
type piece struct {
	element
	time   int64
	ttl    int32
	column int
	isPart bool
}

var (
	timesType      = &cql.Type{Kind: cql.List, Elems: []*cql.Type{{Kind: cql.Blob}}}
	errTimesUneven = errors.New("the server gave more or fewer write times than elements")
)

// Row returns the events of a row, oldest first. The row is beside the table's Columns.
func (s *Snapshotter) Row(partitionKey []byte, row []Stored) ([]Event, error) {
	events, err := s.events(partitionKey, row, cql.Regular)
	if len(events) == 0 && err == nil {
		events = []Event{s.begin(partitionKey, row, cql.Regular)}
		s.seal(&events[0], nil)
	}
	return events, err
}

// Static returns the events of the static columns in a row, which are none if all are null.
func (s *Snapshotter) Static(partitionKey []byte, row []Stored) ([]Event, error) {
	return s.events(partitionKey, row, cql.Static)
}

func (s *Snapshotter) events(partitionKey []byte, row []Stored, role cql.Role) ([]Event, error) {
	if err := s.gather(row, role); err != nil || len(s.pieces) == 0 {
		return nil, err
	}
	order := func(a, b piece) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.ttl, b.ttl)) }
	slices.SortStableFunc(s.pieces, order)
	var events []Event
	blank := s.begin(partitionKey, row, role)
	for pieces := s.pieces; len(pieces) > 0; {
		n := leading(pieces, func(p *piece) bool { return order(*p, pieces[0]) == 0 })
		events = append(events, blank)
		s.seal(&events[len(events)-1], pieces[:n])
		pieces = pieces[n:]
	}
	return events, nil
}

func leading(pieces []piece, is func(*piece) bool) (n int) {
	for n < len(pieces) && is(&pieces[n]) {
		n++
	}
	return n
}

func (s *Snapshotter) begin(partitionKey []byte, row []Stored, role cql.Role) Event {
	key := make([][]byte, len(s.Table.PrimaryKey()))
	for i := range key {
		if role != cql.Static || s.Table.Columns[i].Role == cql.PartitionKey {
			key[i] = row[i].Data
		}
	}
	return Event{Op: Snapshot, Table: s.Table.Table, PartitionKey: partitionKey, Key: key}
}

// gather sets s.pieces, in column order.
func (s *Snapshotter) gather(row []Stored, role cql.Role) error {
	s.pieces = s.pieces[:0]
	for i := range s.Table.Columns {
		column, stored := &s.Table.Columns[i], &row[i]
		switch {
		case stored.Data == nil, column.Role != role && (!s.Whole || column.Role != cql.Static):
		case s.Whole || !column.Type.MultiCell() || len(stored.WriteTime) <= 8: // too short for a list of times
			s.pieces = append(s.pieces, newPiece(i, stored))
		default:
			if err := s.gatherElements(i, stored); err != nil {
				return inColumn(column, err)
			}
		}
	}
	if s.Whole && len(s.pieces) > 0 {
		newest := slices.MaxFunc(s.pieces, func(a, b piece) int { return cmp.Compare(a.time, b.time) }).time
		for i := range s.pieces {
			s.pieces[i].time, s.pieces[i].ttl = newest, 0
		}
	}
	return nil
}

func newPiece(column int, stored *Stored) piece {
	p := piece{element: element{data: stored.Data}, column: column}
	if len(stored.WriteTime) == 8 {
		p.time = int64(binary.BigEndian.Uint64(stored.WriteTime))
	}
	if len(stored.TTL) == 4 {
		p.ttl = int32(binary.BigEndian.Uint32(stored.TTL))
	}
	return p
}

// gatherElements takes a collection or UDT apart. Its elements are added, never assigned: an assignment
// deletes all that is older, and so would remove from a copy an older addition that the read came too soon
// to see. A list cannot be added to twice, so it is assigned, as of its newest and longest-lived elements.
func (s *Snapshotter) gatherElements(column int, stored *Stored) error {
	t, start := s.Table.Columns[column].Type, len(s.pieces)
	parts, times, ttls := cql.NewParts(t, stored.Data), cql.NewParts(timesType, stored.WriteTime), cql.NewParts(timesType, stored.TTL)
	for parts.Next() {
		path := parts.Data
		if parts.IsKey() && !parts.Next() {
			break
		}
		hasTime, _ := times.Next(), ttls.Next()
		if parts.Data == nil { // a UDT's field
			continue
		}
		if !hasTime || len(times.Data) != 8 {
			return errTimesUneven
		}
		p := newPiece(column, &Stored{parts.Data, times.Data, ttls.Data})
		p.path, p.field, p.isPart = path, parts.Index, true
		s.pieces = append(s.pieces, p)
	}
	if t.Kind == cql.List && len(s.pieces) > start {
		list := s.pieces[start]
		for _, p := range s.pieces[start:] {
			if list.time = max(list.time, p.time); p.ttl == 0 || list.ttl != 0 && p.ttl > list.ttl {
				list.ttl = p.ttl
			}
		}
		list.data, list.isPart = stored.Data, false
		s.pieces = append(s.pieces[:start], list)
	}
	return parts.Err()
}

// seal gives an event its cells, which have one write time and TTL, and its ID.
func (s *Snapshotter) seal(e *Event, pieces []piece) {
	var ttl int32
	if len(pieces) > 0 {
		e.Time, ttl = pieces[0].time, pieces[0].ttl
	}
	for s.print = s.print[:0]; len(pieces) > 0; {
		first := &pieces[0]
		n, column := leading(pieces, func(p *piece) bool { return p.column == first.column }), &s.Table.Columns[first.column]
		cell := Cell{first.column, first.data}
		if first.isPart {
			s.elements = s.elements[:0]
			for i := range n {
				s.elements = append(s.elements, pieces[i].element)
			}
			cell.Data = appendElements(nil, column.Type, s.elements)
			e.Add = append(e.Add, cell)
		} else {
			e.Set = append(slices.Grow(e.Set, len(pieces)), cell)
		}
		s.print, pieces = s.print.cell(column.Name, nil, cell.Data), pieces[n:]
	}
	// What is left of a TTL differs from one read to the next, so the ID is made without it.
	s.print = s.print.event(s.Table.ID, e)
	if e.ID = s.print.id(); ttl > 0 {
		e.TTL, e.ExpiresAt = ttl, s.Now+int64(ttl)
	}
}
