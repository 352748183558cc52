package merge

import (
	"time"

	"cqlflow/codec/change"
)

const (
	// idBytes is about what a remembered id costs in a map.
	idBytes = 32
	// generations is how many parts a window is cut into. It forgets a whole one at a time.
	generations = 8
)

// A window remembers the changes that have come through one partition. Its clock is the newest publish
// time that it has seen, so it is the same whether the records are new or a backlog.
type window struct {
	generations []generation // oldest first
	now         time.Time
	size        int
}

type generation struct {
	ids         map[change.ID]struct{}
	first, last time.Time
}

// add remembers an id, and reports whether it is new. A generation takes ids for a part of length, up to most.
func (w *window) add(id change.ID, length time.Duration, most int) bool {
	for i := len(w.generations) - 1; i >= 0; i-- {
		if _, known := w.generations[i].ids[id]; known {
			return false
		}
	}
	newest := len(w.generations) - 1
	if newest < 0 || len(w.generations[newest].ids) >= most || w.now.Sub(w.generations[newest].first) > length/generations {
		w.generations, newest = append(w.generations, generation{ids: map[change.ID]struct{}{}, first: w.now}), newest+1
	}
	w.generations[newest].ids[id], w.generations[newest].last = struct{}{}, w.now
	w.size++
	return true
}

func (w *window) forget(id change.ID) {
	for _, g := range w.generations {
		if _, known := g.ids[id]; known {
			delete(g.ids, id)
			w.size--
		}
	}
}

// advance moves the clock on, and forgets what is older than length.
func (w *window) advance(published time.Time, length time.Duration) {
	if published.After(w.now) {
		w.now = published
	}
	for len(w.generations) > 0 && w.now.Sub(w.generations[0].last) > length {
		w.dropOldest()
	}
}

// dropOldest returns how far back the window then reaches.
func (w *window) dropOldest() time.Duration {
	oldest := w.generations[0]
	w.generations[0] = generation{}
	w.generations, w.size = w.generations[1:], w.size-len(oldest.ids)
	return w.now.Sub(oldest.last)
}

// remember adds an id to a partition's window, and keeps all the windows within their memory.
func (m *Merger) remember(p *partition, id change.ID) (isNew bool) {
	capacity := m.Memory / idBytes
	if !p.window.add(id, m.Window, max(1, capacity/generations/len(m.partitions))) {
		return false
	}
	if m.remembered++; m.remembered > capacity {
		m.shrink(capacity)
	}
	return true
}

// shrink recounts the ids, as windows also forget by themselves, and drops the oldest if there are too many.
func (m *Merger) shrink(capacity int) {
	var oldest *window
	m.remembered = 0
	for _, p := range m.partitions {
		w := &p.window
		if m.remembered += w.size; len(w.generations) > 0 && (oldest == nil || w.generations[0].last.Before(oldest.generations[0].last)) {
			oldest = w
		}
	}
	if m.remembered <= capacity {
		return
	}
	m.remembered -= len(oldest.generations[0].ids)
	reach, now := oldest.dropOldest(), time.Now()
	m.Stats.shrunk.Store(&shrinkage{reach: reach, until: now.Add(m.Window - reach)})
	if now.Sub(m.warnedOfShrinking) > time.Minute {
		m.warnedOfShrinking = now
		m.Log.Warn("the dedup window has had to shrink, so a copy that comes later than this is published again; "+
			"raise cdc.dedupMemory, or run more mergers", "window", reach.Round(time.Millisecond), "dedupWindow", m.Window)
	}
}
