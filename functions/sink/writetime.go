package sink

import (
	"hash/maphash"
	"math"
	"time"
)

// A clock gives strictly rising write times.
type clock struct{ last int64 }

func (c *clock) next(now time.Time) int64 {
	c.last = max(c.last+1, now.UnixMicro())
	return c.last
}

const (
	microsPerMilli = 1000
	// tieGeneration bounds a tieTable: it remembers between one and two times this many rows.
	tieGeneration = 100_000
)

// A tieTable counts the recent records that share a row and a time. What it gives a record depends
// only on the earlier ones that tie with it, so a replay that splits no tie gets the same times.
type tieTable struct {
	seed              maphash.Seed
	current, previous generation
	fencedUntil       int64 // the latest millisecond that has a fence
}

type generation struct {
	ties   map[uint64]tie
	latest int64 // no key has a later time, which spares most records a look-up that would miss the CPU's cache
}

func (g *generation) get(key tieKey, hash uint64) (found tie, ok bool) {
	if key.time <= g.latest {
		found, ok = g.ties[hash]
	}
	return found, ok
}

// tieKey names a row at a time. The ledger is part of it so that a replay counts from zero.
type tieKey struct {
	ledger uint64
	row    uint64
	time   int64
}

// Bits of a tieKey's ledger that make it the key of something other than a row.
const (
	fenceBit = 1 << 63 // of a partition: the least count that its rows may get, after a delete of many of them
	peakBit  = 1 << 62 // of all rows: the highest count that a tie has given
)

type tie struct {
	count uint32
	last  uint32 // the low bits of the latest record's number in its ledger
}

func newTieTable() *tieTable {
	empty := generation{latest: math.MinInt64}
	return &tieTable{seed: maphash.MakeSeed(), current: empty, previous: empty, fencedUntil: math.MinInt64}
}

func (t *tieTable) get(key tieKey) tie {
	hash := maphash.Comparable(t.seed, key)
	found, ok := t.current.get(key, hash)
	if !ok {
		found, _ = t.previous.get(key, hash)
	}
	return found
}

func (t *tieTable) put(key tieKey, count uint32, number uint64) {
	if t.current.ties == nil { // all its room at once, or a slow sink would seem to leak for hours
		t.current.ties, t.previous.ties = make(map[uint64]tie, tieGeneration), make(map[uint64]tie, tieGeneration)
	}
	if len(t.current.ties) >= tieGeneration {
		clear(t.previous.ties)
		t.current, t.previous = generation{t.previous.ties, math.MinInt64}, t.current
	}
	t.current.ties[maphash.Comparable(t.seed, key)] = tie{count: count, last: uint32(number)}
	t.current.latest = max(t.current.latest, key.time)
}

// add counts the record with this number, and returns the count as it was before.
func (t *tieTable) add(key tieKey, number uint64) tie {
	before := t.get(key)
	t.put(key, before.count+1, number)
	return before
}

// recall returns a count on which the time of the newest record in l depends.
func (t *tieTable) recall(l *ledger, key tieKey) uint32 {
	before := t.get(key)
	if before.count > 0 {
		l.tieBack(uint32(l.taken) - before.last)
	}
	return before.count
}

// raise returns the write time of the newest record in l, whose own time is millis: that time, plus
// a microsecond for each earlier record that had it on this row. Past a thousand of them, it goes
// on into the next millisecond, ahead of whatever comes with that one.
func (t *tieTable) raise(l *ledger, row uint64, partition func() uint64, millis int64) int64 {
	l.startCounting()
	for ; ; millis++ {
		var least uint32
		if millis <= t.fencedUntil {
			least = t.recall(l, tieKey{l.id | fenceBit, partition(), millis})
		}
		key, peak := tieKey{l.id, row, millis}, tieKey{ledger: l.id | peakBit, time: millis}
		count := t.recall(l, key)
		if count > least && count > t.get(peak).count {
			t.put(peak, count, l.taken)
		}
		count = max(count, least)
		if t.put(key, count+1, l.taken); count < microsPerMilli {
			return millis*microsPerMilli + int64(count)
		}
		l.interleaved = true
	}
}

// fence is raise for a delete of many rows of a partition. It goes above all that those rows can have
// been given in its millisecond, without knowing which they are, and keeps their later records above it.
func (t *tieTable) fence(l *ledger, partition uint64, millis int64) int64 {
	l.startCounting()
	for ; ; millis++ {
		t.fencedUntil = max(t.fencedUntil, millis)
		key, peak := tieKey{l.id | fenceBit, partition, millis}, tieKey{ledger: l.id | peakBit, time: millis}
		count := max(t.recall(l, peak), t.recall(l, key)) + 1
		if t.put(key, count+1, l.taken); count < microsPerMilli {
			return millis*microsPerMilli + int64(count)
		}
		l.interleaved = true
	}
}

// below returns the write time to keep for a record whose row is not known. It is under that of any
// record that ties with it, and above that of an earlier one that was given the same treatment.
func (t *tieTable) below(l *ledger, millis int64) int64 {
	const room = microsPerMilli / 2
	before := t.add(tieKey{ledger: l.id, time: millis}, l.taken)
	return millis*microsPerMilli - room + int64(min(before.count, room-1))
}
