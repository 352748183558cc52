package sink

import (
	"fmt"
	"sync"
	"time"

	"cqlflow/functions"
)

// A fault is why a record was not written to one of its tables.
type fault struct {
	err    error
	kind   faultKind
	routes []*RouteStats // that it is counted against
}

// faultKind rises with how little may be done about the record.
type faultKind uint8

const (
	refused    faultKind = iota // by the server
	unmappable                  // it gives no row
	uncertain                   // its write may have been applied, and cannot be repeated
	abandoned                   // nothing is wrong with it; it is left for the next reader
)

// maxHandedBack bounds the write times kept for records that the broker will deliver again.
const maxHandedBack = 200_000

// A rejecter is the part of a sink that deals with records that cannot be written.
type rejecter struct {
	*HandedBack
	forwarded                *mailbox
	mappingRate, refusalRate errorRate
}

// HandedBack holds the records that wait with the broker. They move to redelivered when they come,
// since the loss of their partition would bring them once more. The zero value is empty.
type HandedBack struct{ handedBack, redelivered map[recordKey]progress }

// progress is what a record's next delivery must know of its earlier ones.
type progress struct {
	writeTime int64
	applied   []string // as in a Record
}

type recordKey struct {
	topic     string
	partition int32
	id        functions.MessageID
}

func newRejecter(earlier *HandedBack) rejecter {
	if earlier == nil {
		earlier = new(HandedBack)
	}
	if earlier.handedBack == nil {
		*earlier = HandedBack{map[recordKey]progress{}, map[recordKey]progress{}}
	}
	return rejecter{HandedBack: earlier, forwarded: &mailbox{ready: make(chan struct{}, 1)}}
}

// writeDone records how a write ended, and concludes its record if it was the last.
func (s *sink) writeDone(w *write, f *fault) {
	e := w.entry
	if w.written && f != nil && (f.kind == refused || f.kind == unmappable) { // the record is not to blame for its rewrite
		f = nil
	}
	switch {
	case f == nil:
		if mayStillFail := e.writes > 1 || e.fault != nil; mayStillFail && w.row.Statement.Unrepeatable != "" {
			e.record.Applied = append(e.record.Applied, w.to.name())
		}
		s.observe(&s.refusalRate, e, nil)
	case f.kind == refused:
		s.observe(&s.refusalRate, e, f.err)
	}
	if f != nil {
		e.addFault(*f)
		e.fault.routes = append(e.fault.routes, s.routeOf(e.record.Topic, w.to))
	}
	s.batcher.done(w)
	s.recycle(w)
	if e.writes--; e.writes == 0 {
		s.conclude(e)
	}
}

func (e *entry) addFault(f fault) {
	if e.fault != nil {
		f.kind, f.routes = max(f.kind, e.fault.kind), e.fault.routes
		if f.kind != abandoned {
			f.err = joinFaults(e.fault.err, f.err)
		}
	}
	e.fault = &f
}

// conclude settles a record all of whose writes have been answered, if it can be.
func (s *sink) conclude(e *entry) {
	r, f := e.record, e.fault
	if f == nil {
		s.Stats.Written.Add(1)
		if s.Verbose {
			s.Log.Info("record written", "record", r.Position())
		}
		s.finish(e, true)
		return
	}
	if f.kind == abandoned || s.mappingRate.exceeded || s.refusalRate.exceeded {
		s.finish(e, false)
		return
	}
	s.countFailure(e)
	report := func(action string) { s.Log.Error(fmt.Sprintf("%s: %v", r.Position(), f.err), "action", action) }
	switch {
	case e.ledger.blocked || !r.Assignment.Held(time.Now()):
		report("not acknowledged") // and whoever reads it next decides
		s.finish(e, false)
	case s.DeadLetters != nil:
		report("sent to the dead-letter topic")
		s.DeadLetters.Forward(s.draining, r, deadLetterHeaders(r, f.err, e.writeTime), func(err error) { s.forwarded.post(e, err) })
	case s.ignores(f):
		report("dropped, as ignoreErrors says")
		s.Stats.Dropped.Add(1)
		s.finish(e, true)
	case f.kind != uncertain && s.Consumer.Nack(r):
		report("left with the broker, which will deliver it again")
		if len(s.handedBack) >= maxHandedBack {
			s.fail(functions.Final(fmt.Errorf("%d records cannot be written and wait with the broker; fix the mapping, or set deadLetterTopic", maxHandedBack)))
		}
		s.handedBack[recordKey{r.Topic, r.Partition, r.ID}] = progress{e.writeTime, r.Applied}
		s.finish(e, true)
	default:
		report("not acknowledged")
		s.fail(functions.Final(fmt.Errorf("%s: %w. %s", r.Position(), f.err, waysOut(f))))
		s.finish(e, false)
	}
}

func waysOut(f *fault) string {
	if f.kind == uncertain {
		return "Check the row before restarting, which sends it again; with deadLetterTopic set, such records are put aside instead"
	}
	ignore := "All"
	if f.kind == refused {
		ignore = "Driver"
	}
	return "Nothing after it can be acknowledged, so the sink stopped. Fix the mapping or the table, " +
		"set deadLetterTopic to put such records aside, or set ignoreErrors: " + ignore + " to drop them"
}

// ignores reports whether a record with this fault is dropped. A dead-letter topic loses less.
func (s *sink) ignores(f *fault) bool {
	return s.DeadLetters == nil &&
		(f.kind == refused && s.IgnoreErrors >= IgnoreDriver || f.kind == unmappable && s.IgnoreErrors == IgnoreAll)
}

// recall gives a record that was handed back the write time that it first had, so that it cannot
// overwrite what has been written since, and the tables that it has been written to.
func (s *sink) recall(e *entry) {
	if len(s.handedBack)+len(s.redelivered) == 0 {
		return
	}
	r := e.record
	key := recordKey{r.Topic, r.Partition, r.ID}
	if earlier, ok := s.handedBack[key]; ok {
		if len(s.redelivered) >= maxHandedBack {
			clear(s.redelivered)
		}
		s.redelivered[key] = earlier
		delete(s.handedBack, key)
	}
	if earlier, ok := s.redelivered[key]; ok {
		r.WriteTime, r.Applied = earlier.writeTime, earlier.applied
	}
}

// observe counts a first attempt towards maxErrorRate.
func (s *sink) observe(rate *errorRate, e *entry, err error) {
	if e.redone || rate.exceeded {
		return
	}
	if rate.add(err != nil, s.MaxErrorRate); rate.exceeded {
		s.fail(functions.Final(fmt.Errorf("%d of the last %d records failed, which is over maxErrorRate (%g), so the sink stopped. "+
			"Fix the mapping, or set maxErrorRate: 1 to go on regardless. The last was %s: %w",
			rate.failures, rate.samples(), s.MaxErrorRate, e.record.Position(), err)))
	}
}

func (s *sink) settleForwarded() {
	for _, letter := range s.forwarded.collect() {
		if letter.err == nil {
			s.countDeadLetter(letter.entry)
		} else if s.draining.Err() == nil {
			s.fail(fmt.Errorf("%s could not be stored in the dead-letter topic, and was not acknowledged: %w", letter.record.Position(), letter.err))
		}
		s.finish(letter.entry, letter.err == nil)
	}
}

// A mailbox carries the producer's answers to the sink without ever blocking the producer.
type mailbox struct {
	mu      sync.Mutex
	letters []forwardedEntry
	ready   chan struct{}
}

type forwardedEntry struct {
	*entry
	err error
}

func (m *mailbox) post(e *entry, err error) {
	m.mu.Lock()
	m.letters = append(m.letters, forwardedEntry{e, err})
	m.mu.Unlock()
	functions.Signal(m.ready)
}

func (m *mailbox) collect() []forwardedEntry {
	m.mu.Lock()
	defer m.mu.Unlock()
	letters := m.letters
	m.letters = nil
	return letters
}
