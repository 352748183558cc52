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
	hash  maphash.Hash
	slots [recentRows]struct {
		hash uint64
		time int64
	}
}

// note records a change that is being sent, and reports whether a newer one went before it.
func (r *recent) note(stream uint64, e *change.Event) (late bool) {
	r.hash.Reset()
	maphash.WriteComparable(&r.hash, stream)
	r.write(e.PartitionKey)
	partition := r.hash.Sum64()
	late = r.newer(partition, e.Time, e.Op == change.DeletePartition)
	if isWide(e) {
		return late
	}
	for _, value := range e.Key {
		r.write(value)
	}
	return r.newer(r.hash.Sum64(), e.Time, true) || late
}

func (r *recent) write(value []byte) {
	maphash.WriteComparable(&r.hash, len(value))
	_, _ = r.hash.Write(value) // it never fails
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
