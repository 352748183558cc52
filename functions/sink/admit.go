package sink

import (
	"fmt"
	"slices"
	"time"

	"cqlflow/functions"
)

const (
	// schemaMaxAge is how old the plans may be when a record is mapped. They are always looked at
	// again before a record is blamed for anything.
	schemaMaxAge = time.Second
	// entryOverhead is what a record costs in memory beyond its bytes and its rows.
	entryOverhead = 640
)

// admit takes the pending records in order, until one has to wait for the database.
func (s *sink) admit() {
	if len(s.pending.records) == 0 || !s.stopping() && time.Now().Before(s.admission.until) {
		return
	}
	defer s.concludeDoomed()
	// A record that stops the sink does not keep the rest of its round from being written.
	heard, stopping := s.intake.listened(), s.stopping()
	for len(s.pending.records) > 0 {
		r := &s.pending.records[0]
		if l := s.ledgerOf(r.Assignment); stopping || l.closed || r.Assignment.Revoking() {
			l.passOver(s.Catalog.OwnTime(r))
		} else if err := s.take(r, l, heard); err != nil {
			if stopping = s.stopping(); stopping {
				continue
			}
			s.delay(&s.admission, err)
			s.pending.at = s.admission.until.Add(-time.Millisecond)
			return
		}
		s.pending.records = s.pending.records[1:]
	}
	s.pending, s.admission = round{}, backoff{}
}

func (s *sink) ledgerOf(a *functions.Assignment) *ledger {
	l := s.ledgers[a]
	if l == nil {
		s.ledgerID++
		l = &ledger{id: s.ledgerID, assignment: a, heldSince: time.Now()}
		s.ledgers[a] = l
	}
	return l
}

// take maps a record and queues its writes. The error is an outage, and the record is not taken.
func (s *sink) take(r *functions.Record, l *ledger, heard time.Duration) error {
	defer s.discardMapped()
	unmapped, err := s.mapRecord(r, schemaMaxAge)
	if (unmapped != nil || err != nil) && !s.Catalog.checkedAt.After(s.pending.at) {
		s.discardMapped()
		unmapped, err = s.mapRecord(r, 0)
	}
	if err != nil {
		return err
	}
	// The clock is read first, so that no stamp is later than a moment when the partition was ours.
	now := time.Now()
	if !r.Assignment.Held(now) {
		return nil
	}
	if !r.OursAt.IsZero() {
		now = r.OursAt
	}

	e := &entry{record: r, ledger: l, size: entryOverhead + r.Size}
	s.recall(e)
	e.redone = r.WriteTime != 0
	s.Stats.Received.Add(1)
	s.busy++
	s.stamp(e, unmapped != nil, now, heard)
	if unmapped != nil {
		e.fault = &fault{err: unmapped, kind: unmappable}
	}
	s.observe(&s.mappingRate, e, unmapped)
	s.queueMapped(e)
	return nil
}

// mapRecord fills s.mapped with the record's writes, using plans no older than maxAge when the record
// arrived. unmapped says what is wrong with the record for some table, and err is an outage.
func (s *sink) mapRecord(r *functions.Record, maxAge time.Duration) (unmapped, err error) {
	if r.Unreadable != nil {
		return r.Unreadable, nil
	}
	if err := s.Catalog.refresh(s.running, s.pending.at.Add(-maxAge)); err != nil {
		return nil, err
	}
	destinations, unrouted, err := s.Catalog.destinations(s.running, r.Topic)
	if unrouted != nil || err != nil {
		return unrouted, err
	}
	for _, d := range destinations {
		if d.plan != nil && d.plan.FollowsColumns() {
			// A field without a column is no error here, so nothing else would show a new column.
			if err := s.Catalog.refresh(s.running, s.pending.at); err != nil {
				return nil, err
			}
		}
		if err := d.ready(); err != nil {
			return nil, err
		}
		w := s.newWrite(d)
		if err := d.plan.Apply(&r.Message, &w.row); err != nil {
			unmapped = joinFaults(unmapped, err)
			s.failed = append(s.failed, failedRow{d.hash(w.row.PrimaryKey), d.hash(w.row.PartitionKey), w.row.PrimaryKey != nil})
			s.recycle(w)
		} else if w.row.Statement == nil {
			s.recycle(w)
		} else {
			s.mapped = append(s.mapped, w)
		}
	}
	return unmapped, nil
}

// queueMapped hands a record's writes to the batcher.
func (s *sink) queueMapped(e *entry) {
	// A record that is going to come again must not leave anything behind that it would then repeat.
	comesAgain := e.ledger.blocked || e.fault != nil && !s.ignores(e.fault)
	heldBack := false
	for _, w := range s.mapped {
		if w.row.Statement.Unrepeatable != "" {
			if applied := e.record.Applied; comesAgain || len(applied) > 0 && slices.Contains(applied, w.to.name()) {
				heldBack = comesAgain
				s.recycle(w)
				continue
			}
			e.ledger.unrepeatable = true
		}
		w.entry = e
		e.writes++
		w.size = w.row.Size()
		s.buffered += w.size
		s.batcher.add(w, s.Database.Replicas(w.to.Keyspace, w.row.PartitionKey))
	}
	s.mapped = s.mapped[:0]
	s.buffered += e.size
	if heldBack && e.fault == nil {
		e.fault = &fault{kind: abandoned}
	}
	switch {
	case e.writes > 0:
	case e.fault != nil && (s.DeadLetters != nil || s.ignores(e.fault)):
		s.doomed = append(s.doomed, e)
	default:
		s.conclude(e)
	}
}

// concludeDoomed puts aside a round's unmappable records only once the whole round has been seen. If it
// is over maxErrorRate none is, so a sink that is restarted again and again does not eat its topic.
func (s *sink) concludeDoomed() {
	for _, e := range s.doomed {
		s.conclude(e)
	}
	clear(s.doomed)
	s.doomed = s.doomed[:0]
}

func (s *sink) discardMapped() {
	for _, w := range s.mapped {
		s.recycle(w)
	}
	s.mapped, s.failed = s.mapped[:0], s.failed[:0]
}

func (s *sink) newWrite(d *destination) *write {
	w := s.spares.take()
	w.to, w.plan = d, d.plan
	return w
}

func (s *sink) recycle(w *write) {
	s.buffered -= w.size
	s.spares.keep(w)
}

func joinFaults(first, next error) error {
	if first == nil {
		return next
	}
	return fmt.Errorf("%w; %w", first, next)
}
