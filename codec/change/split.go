package change

import (
	"cmp"
	"slices"

	"cqlflow/codec/commitlog"
)

// The most that a Splitter keeps between updates, so that one huge update does not pin its memory.
const (
	keptItems = 1 << 12
	keptBytes = 1 << 20
)

// A Splitter turns partition updates into events. The zero value is ready to use. It is not safe
// for concurrent use.
type Splitter struct {
	update *commitlog.Update
	events []Event
	drafts []draft // beside events, until those are sorted
	bytes  []byte  // the collections that events point to
	hashed int     // the size of the last update's fingerprints

	// Of the row being split:
	clustering [][]byte
	cover      commitlog.Deletion // the newest deletion of the whole row
	cells      []commitlog.Cell
	open       []int // the events that have the write time being worked on
	elements   []element
}

// A draft is what the making of an event needs besides the event.
type draft struct {
	print fingerprint
	timed bool // the event has something live in it, which has settled its TTL
}

// Split returns an update's events, in an order in which applying them one after another gives
// what Cassandra's rules give: by write time, and without what the update's own partition, row and
// collection deletions cover. They point into u and into the Splitter, and last until its next
// call. See Event.Clone.
func (s *Splitter) Split(u *commitlog.Update) ([]Event, error) {
	if cap(s.events) > keptItems || cap(s.cells) > keptItems || cap(s.bytes)+s.hashed > keptBytes {
		*s = Splitter{}
	}
	s.update, s.events, s.bytes, s.hashed = u, s.events[:0], s.bytes[:0], 0
	s.splitDeletions()
	if u.Static != nil {
		if err := s.splitRow(u.Static); err != nil {
			return nil, err
		}
	}
	for i := range u.Rows {
		if err := s.splitRow(&u.Rows[i]); err != nil {
			return nil, err
		}
	}
	for i := range s.events {
		d := &s.drafts[i]
		d.print = d.print.event(u.Table.ID, &s.events[i])
		s.events[i].ID = d.print.id()
		s.hashed += len(d.print)
	}
	s.sort()
	return s.events, nil
}

func (s *Splitter) splitDeletions() {
	u := s.update
	s.clustering = nil
	if u.Deletion.Deleted {
		op := DeletePartition
		if len(u.Table.PrimaryKey()) == len(u.KeyValues) {
			op = Delete
		}
		s.begin(op, u.Deletion.Timestamp)
	}
	for _, r := range u.Ranges {
		if !covers(u.Deletion, r.Deletion.Timestamp) {
			e := &s.events[s.begin(DeleteRange, r.Deletion.Timestamp)]
			e.Start, e.End = boundOf(r.Start), boundOf(r.End)
		}
	}
}

func boundOf(b commitlog.Bound) Bound {
	if len(b.Values) == 0 {
		return Bound{}
	}
	return Bound{Values: b.Values, Inclusive: b.Inclusive}
}

func covers(d commitlog.Deletion, timestamp int64) bool { return d.Deleted && timestamp <= d.Timestamp }

// begin adds an event for the current row, reusing the memory of an earlier one, and returns its index.
func (s *Splitter) begin(op Op, timestamp int64) int {
	i := len(s.events)
	s.events = slices.Grow(s.events, 1)[:i+1]
	if i == len(s.drafts) {
		s.drafts = append(s.drafts, draft{})
	}
	s.drafts[i] = draft{print: s.drafts[i].print[:0]}

	e, table := &s.events[i], s.update.Table.Table
	*e = Event{
		Op: op, Table: table, Time: timestamp, PartitionKey: s.update.Key,
		Key: append(append(e.Key[:0], s.update.KeyValues...), s.clustering...),
		Set: e.Set[:0], Add: e.Add[:0], Remove: e.Remove[:0], Unread: e.Unread[:0],
	}
	for len(e.Key) < len(table.Columns) && isKey(&table.Columns[len(e.Key)]) {
		e.Key = append(e.Key, nil)
	}
	return i
}

// sort puts the events in order of time. Telling which rows lie in a range would take the table's
// clustering order, so a range instead goes after the writes of its own time, which it covers.
func (s *Splitter) sort() {
	order := func(a, b Event) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), compareBools(a.Op == DeleteRange, b.Op == DeleteRange))
	}
	if !slices.IsSortedFunc(s.events, order) {
		slices.SortStableFunc(s.events, order)
	}
}

// compareBools puts false first.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}
