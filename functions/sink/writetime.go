package sink

import (
	"hash/maphash"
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
	current, previous map[uint64]tie
}

// tieKey names a row at a time. The ledger is part of it so that a replay counts from zero.
type tieKey struct {
	ledger uint64
	row    uint64
	time   int64
}

type tie struct {
	count uint32
	last  uint32 // the low bits of the latest record's number in its ledger
}

func newTieTable() *tieTable {
	return &tieTable{seed: maphash.MakeSeed(), current: map[uint64]tie{}, previous: map[uint64]tie{}}
}

// add counts the record with this number, and returns the count as it was before.
func (t *tieTable) add(key tieKey, number uint64) tie {
	hash := maphash.Comparable(t.seed, key)
	before, ok := t.current[hash]
	if !ok {
		before = t.previous[hash]
		if len(t.current) >= tieGeneration {
			t.current, t.previous = t.previous, t.current
			clear(t.current)
		}
	}
	t.current[hash] = tie{count: before.count + 1, last: uint32(number)}
	return before
}

// raise returns the write time of the newest record in l, whose own time is millis: that time, plus
// a microsecond for each earlier record that had it on this row. Past a thousand of them, it goes
// on into the next millisecond, ahead of whatever comes with that one.
func (t *tieTable) raise(l *ledger, row uint64, millis int64) int64 {
	l.startCounting()
	for ; ; millis++ {
		before := t.add(tieKey{l.id, row, millis}, l.taken)
		if before.count > 0 {
			l.tieBack(uint32(l.taken) - before.last)
		}
		if before.count < microsPerMilli {
			return millis*microsPerMilli + int64(before.count)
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
