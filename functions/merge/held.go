package merge

import (
	"cmp"
	"container/heap"
	"time"
)

// held is the items that wait to be handed to the source. Once the first to arrive is due, it goes, after
// all that were written before it.
type held struct {
	arrived  []*item
	written  byWriteTime // empty unless items are reordered
	arrivals uint64
	bytes    int
}

func (h *held) add(it *item, reorder time.Duration) {
	h.arrived, h.bytes = append(h.arrived, it), h.bytes+it.size
	if reorder > 0 {
		h.arrivals++
		it.arrival, it.due = h.arrivals, time.Now().Add(reorder)
		heap.Push(&h.written, it)
	}
}

// due returns when next should be called, unless nothing is held.
func (h *held) due() (time.Time, bool) {
	for len(h.arrived) > 0 && h.arrived[0].released {
		h.arrived[0], h.arrived = nil, h.arrived[1:]
	}
	if len(h.arrived) == 0 {
		return time.Time{}, false
	}
	return h.arrived[0].due, true
}

// next follows a due that reported true.
func (h *held) next() *item {
	it := h.arrived[0]
	if len(h.written) > 0 {
		it = heap.Pop(&h.written).(*item)
	}
	it.released, h.bytes = true, h.bytes-it.size
	return it
}

type byWriteTime []*item

func (q byWriteTime) Len() int      { return len(q) }
func (q byWriteTime) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *byWriteTime) Push(it any)  { *q = append(*q, it.(*item)) }

func (q byWriteTime) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(q[i].writeTime, q[j].writeTime), cmp.Compare(q[i].arrival, q[j].arrival)) < 0
}

func (q *byWriteTime) Pop() any {
	last := len(*q) - 1
	it := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return it
}
