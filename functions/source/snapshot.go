package source

import (
	"hash/maphash"
	"slices"
	"time"

	"cqlflow/codec/change"
)

func (c *Change) isSnapshot() bool { return !c.Scanned.IsZero() }

// takeSnapshot publishes a backfilled row. For content: row it is read again, in its turn, unless it
// is certain to be no older than anything sent for it.
func (s *source) takeSnapshot(plans []*plan, c *Change, t *ticket) error {
	whole := !slices.ContainsFunc(plans, func(p *plan) bool { return !p.rows })
	for _, p := range plans {
		var err error
		switch {
		case !p.Backfill && slices.ContainsFunc(plans, func(p *plan) bool { return p.Backfill }): // it is another section's
		case p.rows:
			err = s.takeStoredRow(p, c, whole, t)
		default:
			err = s.takeStoredCells(p, c.Events, t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeStoredCells passes over events that hold only columns that are left out, unless the row has no other.
func (s *source) takeStoredCells(p *plan, events []change.Event, t *ticket) error {
	sent := false
	for i := range events {
		if e := &events[i]; p.touches(e) || !sent && i == len(events)-1 {
			sent = true
			if err := s.takeEvent(p, e, t); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeStoredRow joins a row's events. Whole says that they hold the partition's static values too.
func (s *source) takeStoredRow(p *plan, c *Change, whole bool, t *ticket) error {
	e := c.Events[len(c.Events)-1]
	stored := &StoredRow{Values: make([][]byte, len(p.table.Columns))}
	copy(stored.Values, e.Key)
	selected, complete := false, whole || !p.statics || e.Static()
	for i := range c.Events {
		part := &c.Events[i]
		for _, cell := range part.Set {
			stored.Values[cell.Column] = cell.Data
		}
		e.Time = max(e.Time, part.Time)
		selected, complete = selected || p.selects(part), complete && len(part.Add) == 0
	}
	e.Set, e.Add = nil, nil
	switch {
	case !selected:
		s.Stats.Filtered.Add(1)
	case !complete || p.lanes[string(e.PartitionKey)] != nil || s.touched.since(e.PartitionKey, c.Scanned):
		s.enqueue(p, &e, t)
	default:
		return s.compose(p, &e, stored)
	}
	return nil
}

// Stale is the Scanned of a row that must be read again.
var Stale = time.UnixMicro(1)

// touched remembers when a partition last had a change read back and published. Partitions share slots,
// which errs towards another read.
type touched struct {
	seed  maphash.Seed
	slots [1 << 16]int64 // microseconds
}

func (t *touched) slot(partitionKey []byte) *int64 {
	return &t.slots[maphash.Bytes(t.seed, partitionKey)%uint64(len(t.slots))]
}

func (t *touched) note(partitionKey []byte) { *t.slot(partitionKey) = time.Now().UnixMicro() }

func (t *touched) since(partitionKey []byte, scanned time.Time) bool {
	return !scanned.After(Stale) || *t.slot(partitionKey) >= scanned.UnixMicro()
}
