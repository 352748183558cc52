package source

import (
	"container/heap"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"cqlflow/codec/change"
)

const (
	// maxReads bounds the rows that are being read, or have been and are not yet published.
	maxReads = 64
	// A round reads at most roundReads rows, for at most roundTasks changes.
	roundReads = 16
	roundTasks = 256
)

// A round is one attempt to publish a lane's first tasks. A lane's rounds never overlap and no read
// outlives its round, so a row's messages never go back to an earlier state of it.
type round struct {
	lane  *lane
	tasks []*task
	reads []*read // beside tasks; nil for one that needs none
	// distinct has each read once. The tasks for one row share theirs.
	distinct []*read
	began    time.Time
}

type read struct {
	task *task
	row  *StoredRow // nil if there is none; of a range, the first
}

// dispatch starts each lane's rounds when they are due, until the work ends.
func (s *source) dispatch() {
	var rounds sync.WaitGroup
	defer rounds.Wait()
	slots, timer := semaphore.NewWeighted(maxReads), time.NewTimer(0)
	for s.work.Err() == nil {
		r, wait := s.nextRound()
		switch {
		case r == nil:
			timer.Reset(wait)
			select {
			case <-timer.C:
			case <-s.wake:
			case <-s.work.Done():
			}
		case len(r.distinct) == 0:
			s.play(r)
		case slots.Acquire(s.work, int64(len(r.distinct))) == nil:
			rounds.Go(func() {
				defer slots.Release(int64(len(r.distinct)))
				s.play(r)
			})
		}
	}
}

// nextRound returns a round that is due, or else how long until one may be.
func (s *source) nextRound() (*round, time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Windows close early rather than hold up the log or a stop.
	hurry := s.stopping.Load() || s.idle.Load() || s.anyInput((*input).full)
	for len(s.schedule) > 0 {
		now, l := time.Now(), s.schedule[0]
		if l.due.After(now) && (!hurry || !l.netting) {
			return nil, l.due.Sub(now)
		}
		heap.Pop(&s.schedule)
		if r := l.newRound(now, hurry); len(r.tasks) > 0 {
			return r, 0
		}
		s.reschedule(l, now)
	}
	return nil, time.Hour
}

func (l *lane) newRound(now time.Time, hurry bool) *round {
	r := &round{lane: l}
	for _, t := range l.tasks[:min(len(l.tasks), roundTasks)] {
		if hurry {
			t.closes = now
		}
		// The round's messages hold its first ticket, which holds back no entry of the other log.
		if t.ticket.ledger != l.tasks[0].ticket.ledger {
			break
		}
		alone := t.plan.rows && isWide(t.event)
		if t.closes.After(now) || t.settled.After(now) || alone && len(r.tasks) > 0 || len(r.distinct) == roundReads {
			break
		}
		l.seal(t)
		r.tasks, r.reads = append(r.tasks, t), append(r.reads, r.readFor(t))
		if alone {
			break
		}
	}
	return r
}

func (r *round) readFor(t *task) *read {
	if !t.plan.needsRead(t.event) {
		return nil
	}
	for _, other := range r.distinct {
		if other.task.plan == t.plan && sameRow(other.task.event, t.event) {
			return other
		}
	}
	r.distinct = append(r.distinct, &read{task: t})
	return r.distinct[len(r.distinct)-1]
}

func sameRow(a, b *change.Event) bool { return slices.EqualFunc(a.Key, b.Key, change.SameValue) }

func (s *source) play(r *round) {
	r.began = time.Now()
	var reading sync.WaitGroup
	for i, read := range r.distinct {
		fetch := func() { read.row = s.readFirst(read.task.plan.selection(read.task.event)) }
		if i < len(r.distinct)-1 {
			reading.Go(fetch)
		} else {
			fetch()
		}
	}
	reading.Wait()
	if first := r.tasks[0]; first.plan.rows && isWide(first.event) {
		s.concludeWide(r)
	} else {
		s.locked(func() error { return s.conclude(r) })
	}
}

// conclude publishes a round's tasks, up to the first whose row must be read again.
func (s *source) conclude(r *round) error {
	count, again := 0, r.began
	for i, t := range r.tasks {
		if t.ticket.lost() {
			count++
			continue
		}
		var stored *StoredRow
		if r.reads[i] != nil {
			stored = r.reads[i].row
			if again = s.whenToReread(r, i); again.After(r.began) {
				break
			}
		}
		if !t.plan.rows {
			fill(t.event, stored)
			stored = nil
		}
		count++
		if t.plan.rows && t.event.Op == change.Snapshot {
			if stored == nil { // its delete has a message of its own
				continue
			}
			t.event.Time = max(t.event.Time, slices.Max(stored.WriteTimes))
		}
		if err := s.compose(t.plan, t.event, stored); err != nil {
			return err
		}
	}
	if err := s.send(r.tasks[0].ticket); err != nil {
		return err
	}
	s.finish(r.lane, count)
	s.reschedule(r.lane, latest(again, time.Now()))
	return nil
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// fill gives a change the whole of each list that it changed in part.
func fill(e *change.Event, stored *StoredRow) {
	for _, column := range slices.Clone(e.Unread) {
		if stored == nil {
			e.Fill(column, nil)
		} else {
			e.Fill(column, stored.Values[column])
		}
	}
}

func (s *source) readFirst(selection Selection) (first *StoredRow) {
	s.read(selection, func(row *StoredRow) bool {
		first = row
		return false
	})
	return first
}

// read waits out an outage, after which it visits from the first row again. Any other failure is
// the source's, and so ends the work.
func (s *source) read(selection Selection, visit func(*StoredRow) bool) {
	waited := false
	err := s.Retry.Do(s.work, func() error {
		s.Stats.Reads.Add(1)
		return s.Rows.Read(s.work, selection, visit)
	}, func(err error) bool {
		if _, refused := errors.AsType[*RefusedError](err); refused {
			return false
		}
		s.Stats.Retries.Add(1)
		if !waited && s.Stats.waiting.Add(1) == 1 {
			s.Logger.Warn("cannot read from Cassandra; waiting to try again", "table", selection.Table.String(), "error", err)
		}
		waited = true
		return true
	})
	if waited && s.Stats.waiting.Add(-1) == 0 && err == nil {
		s.Logger.Info("reading from Cassandra again")
	}
	if err != nil {
		s.fail(fmt.Errorf("reading %s back: %w", selection.Table.Table, err))
	}
}
