package source

import (
	"container/heap"
	"encoding/binary"
	"time"

	"cqlflow/codec/change"
	"cqlflow/functions"
)

// taskOverhead is about what a waiting change and its lane keep alive, beside the change's values.
const taskOverhead = 1024

// A task is a change that waits in a lane.
type task struct {
	plan   *plan
	event  *change.Event
	ticket *ticket
	size   int

	// latest is the last change that went into event, and seen is when it came from the log.
	latest *change.Event
	seen   time.Time
	// closes is the end of the netting window. A row is not read before settled, by when the earlier
	// changes that went into event will have been applied.
	closes, settled time.Time
	row             string // its key in lane.open, while it is there
}

// A lane holds one partition's waiting changes for one stream, in the order of the log. While it
// has any, it is either in the schedule or in one round.
type lane struct {
	stream *stream
	key    string
	tasks  []*task
	open   map[string]*task // by row: those that later changes may still fold into

	due time.Time
	// netting says that it waits only for a window to close, which it may do early.
	netting bool
}

func (s *source) enqueue(p *plan, e *change.Event, ticket *ticket) {
	now := time.Now()
	l := p.lanes[string(e.PartitionKey)]
	if l == nil {
		l = &lane{stream: p.stream, key: string(e.PartitionKey)}
		p.lanes[l.key] = l
	}
	nets := p.nets(e) && !isWide(e)
	if !nets {
		clear(l.open) // nothing folds across a range
	} else if s.rowKey = appendRowKey(s.rowKey[:0], e); s.fold(l.open[string(s.rowKey)], p, e, now) {
		return
	}
	t := &task{plan: p, event: e.Clone(), ticket: ticket, size: taskOverhead + e.Size(), seen: now, closes: now}
	if p.nets(e) {
		t.closes = now.Add(p.Net)
	}
	t.latest = t.event
	if nets {
		if l.open == nil {
			l.open = map[string]*task{}
		}
		t.row = string(s.rowKey)
		l.open[t.row] = t
	}
	ticket.hold(t.size)
	if l.tasks = append(l.tasks, t); len(l.tasks) == 1 {
		s.reschedule(l, now)
	}
}

func appendRowKey(dst []byte, e *change.Event) []byte {
	for _, value := range e.Key {
		dst = append(binary.AppendUvarint(dst, uint64(len(value))), value...)
		if value == nil {
			dst = append(dst, 0)
		}
	}
	return dst
}

// fold merges an event into a task, if it can. The event's entry needs no hold: the task has one
// on an entry that is no later.
func (s *source) fold(t *task, p *plan, e *change.Event, now time.Time) bool {
	if t == nil || t.plan != p || now.After(t.closes) || t.ticket.lost() {
		return false
	}
	folded, ok := change.Fold(t.event, e)
	switch {
	case ok:
	case !p.rows:
		return false
	case e.Time >= t.event.Time: // the read gives the value, so any two changes make one message
		folded = e.Clone()
	default:
		folded = t.event
	}
	t.event, t.latest = folded, e.Clone()
	if p.needsRead(folded) {
		t.settled = t.seen.Add(settleTime)
	}
	size := taskOverhead + folded.Size() + e.Size()
	t.ticket.hold(size)
	t.ticket.release(t.size)
	t.seen, t.size = now, size
	s.Stats.Netted.Add(1)
	return true
}

// seal keeps later changes out of a task whose row is about to be read.
func (l *lane) seal(t *task) {
	if l.open[t.row] == t {
		delete(l.open, t.row)
	}
}

// finish removes the first tasks, whose messages have been sent.
func (s *source) finish(l *lane, count int) {
	for _, t := range l.tasks[:count] {
		if t.event.Op != change.Snapshot {
			s.touched.note(t.event.PartitionKey)
		}
		t.ticket.release(t.size)
	}
	clear(l.tasks[:count])
	l.tasks = l.tasks[count:]
}

// reschedule gives a lane its next round, at the given time or when its first task is ready.
func (s *source) reschedule(l *lane, notBefore time.Time) {
	if len(l.tasks) == 0 {
		delete(l.stream.lanes, l.key)
		return
	}
	first := l.tasks[0]
	l.due = notBefore
	if first.settled.After(l.due) {
		l.due = first.settled
	}
	if l.netting = first.closes.After(l.due); l.netting {
		l.due = first.closes
	}
	heap.Push(&s.schedule, l)
	if s.schedule[0] == l {
		functions.Signal(s.wake)
	}
}

// A schedule is a heap of lanes, with the one that is due first on top.
type schedule []*lane

func (q schedule) Len() int           { return len(q) }
func (q schedule) Less(i, j int) bool { return q[i].due.Before(q[j].due) }
func (q schedule) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *schedule) Push(l any)        { *q = append(*q, l.(*lane)) }

func (q *schedule) Pop() any {
	last := len(*q) - 1
	l := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return l
}
