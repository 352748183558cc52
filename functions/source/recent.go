package source

import (
	"hash/maphash"

	"cqlflow/codec/change"
)

// recentRows is how many rows' write times are remembered, in 16 bytes each.
const recentRows = 1 << 17

// recent remembers the newest write time that was sent for each of the rows that changed lately. A
// row takes the place of whichever had its slot, so a late change can go unmarked.
type recent struct {
	seed maphash.Seed
	// wiped is the newest time of any partition's deletion. Later changes are spared a look for their own.
	wiped int64
	slots [recentRows]struct {
		hash uint64
		time int64
	}
}

// note records a change that is being sent, and reports whether a newer one went before it.
func (r *recent) note(stream uint64, e *change.Event) (late bool) {
	hash := r.extend(stream, e.PartitionKey)
	if e.Op == change.DeletePartition {
		r.wiped = max(r.wiped, e.Time)
		return r.newer(hash, e.Time, true)
	}
	late = e.Time < r.wiped && r.newer(hash, e.Time, false)
	if isWide(e) {
		return late
	}
	for _, value := range e.Key {
		hash = r.extend(hash, value)
	}
	return r.newer(hash, e.Time, true) || late
}

func (r *recent) extend(hash uint64, value []byte) uint64 {
	const odd = 0x9e3779b97f4a7c15 // so that the order of the values counts
	return hash*odd + maphash.Bytes(r.seed, value)
}

func (r *recent) newer(hash uint64, time int64, record bool) bool {
	slot := &r.slots[hash%recentRows]
	if slot.hash == hash && slot.time > time {
		return true
	}
	if record {
		slot.hash, slot.time = hash, time
	}
	return false
}
