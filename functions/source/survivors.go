package source

import (
	"crypto/sha256"
	"slices"
	"time"

	"cqlflow/codec/change"
	"cqlflow/codec/cql"
)

// concludeWide publishes, for content: row, the delete of a range or a partition and then the rows
// that it left. There may be any number of those, so they go one by one as they are read.
func (s *source) concludeWide(r *round) {
	t, deleted := r.tasks[0], false
	s.locked(func() error {
		if again := s.whenToReread(r, 0); again.After(r.began) {
			s.reschedule(r.lane, again)
			return nil
		}
		deleted = true
		return s.composeAndSend(t, t.event, nil)
	})
	if !deleted {
		return
	}
	if t.plan.allowed[change.Update] {
		s.sendSurvivors(t, r.reads[0].row != nil)
	}
	s.locked(func() error {
		s.finish(r.lane, 1)
		s.reschedule(r.lane, time.Now())
		return nil
	})
}

// sendSurvivors publishes what a wide delete left. Found says that there is a row in its range.
func (s *source) sendSurvivors(t *task, found bool) {
	selection := t.plan.selection(t.event)
	// The delete's message has the key of the static columns, and takes their place in compaction.
	if t.plan.statics && (found || t.event.Op == change.DeleteRange) {
		stored := s.readFirst(Selection{Table: selection.Table, Key: selection.Key, Static: true})
		if stored != nil && t.plan.hasStatics(stored) {
			s.sendSurvivor(t, t.event.Key, stored)
		}
	}
	if found {
		s.read(selection, func(stored *StoredRow) bool {
			if key := stored.Values[:len(t.event.Key)]; key[len(key)-1] != nil {
				s.sendSurvivor(t, key, stored)
			}
			return s.work.Err() == nil
		})
	}
}

func (p *plan) hasStatics(stored *StoredRow) bool {
	for i, column := range p.table.Columns {
		if column.Role == cql.Static && p.watched[i] && stored.Values[i] != nil {
			return true
		}
	}
	return false
}

// sendSurvivor publishes a row as an update, with an id of its own that a replay repeats.
func (s *source) sendSurvivor(t *task, key [][]byte, stored *StoredRow) {
	e := &change.Event{
		Op: change.Update, Table: t.event.Table, PartitionKey: t.event.PartitionKey, Key: key,
		Time: max(t.event.Time, slices.Max(stored.WriteTimes)),
	}
	sum := sha256.Sum256(appendRowKey(t.event.ID.Append(nil), e))
	e.ID = change.ID(sum[:])
	s.locked(func() error { return s.composeAndSend(t, e, stored) })
}

func (s *source) composeAndSend(t *task, e *change.Event, stored *StoredRow) error {
	if t.ticket.lost() {
		return nil
	}
	if err := s.compose(t.plan, e, stored); err != nil {
		return err
	}
	return s.send(t.ticket)
}
