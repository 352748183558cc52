package verify

import (
	"cmp"
	"encoding/binary"
	"math"
)

// A basis is how well a write's time is known.
type basis uint8

const (
	exactTime basis = iota
	eventTime       // to the millisecond; the sink breaks ties within a lane
	clockTime       // only that it is no earlier, and that it rises along a lane
)

const microsPerMilli, millisPerSecond = 1000, 1000

// A stamp is a write's place in time.
type stamp struct {
	time  int64  // in microseconds
	turn  uint64 // rises in the order of reading, or is 0 where Cassandra settles a tie
	lane  uint32 // the partition of a topic, from 1
	basis basis
}

// never is before every write.
var never = stamp{time: math.MinInt64}

func (a stamp) compare(b stamp) int {
	return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.turn, b.turn))
}

// settled reports whether two writes were surely applied in the order that compare gives.
func (a stamp) settled(b stamp) bool {
	if a.compare(b) > 0 {
		a, b = b, a
	}
	switch {
	case a.basis == b.basis && (a.basis == exactTime || a.lane == b.lane):
		return true
	case a.basis == exactTime:
		return a.time < b.time
	}
	return a.basis == eventTime && a.time+microsPerMilli <= b.time
}

// later returns a stamp for whichever of two deletes came last.
func later(a, b stamp) stamp {
	if a.compare(b) < 0 {
		a, b = b, a
	}
	if !a.settled(b) {
		a.basis, a.lane = clockTime, 0
	}
	return a
}

// An expiry is the span, in seconds since 1970, in which a TTL runs out. It is zero without a TTL.
type expiry struct{ earliest, latest int64 }

// someTimeAfter is the expiry of a TTL that began at an unknown time, no earlier than start.
func someTimeAfter(start, ttl int64) expiry {
	if ttl == 0 {
		return expiry{}
	}
	return expiry{start + ttl, math.MaxInt64 / 2}
}

// A recordKind is the first byte of each record's body.
type recordKind = byte

const (
	cellsWrite  recordKind = iota
	rowInsert              // which also keeps the row alive
	rowSnapshot            // of a row that may have been kept alive
	firstInsert            // IF NOT EXISTS
	deletion               // of the partition, range or row that starts at its place
	storedRow
	suspectRow
)

type action byte

const (
	assign action = iota
	add
	remove
)

const cutFlag = 0x80

// An edit is a change to one column, with its data as change.Event has it.
type edit struct {
	column int
	action action
	cut    bool // its data was truncated
	data   []byte
}

// A write is what one message does to one row, or to the static columns, or deletes.
type write struct {
	kind recordKind
	stamp
	expiry
	edits []edit
	end   []byte // of a range: a place without its partition
}

func (w *write) encode(dst []byte) []byte {
	dst = append(dst, w.kind, byte(w.basis))
	for _, n := range [...]int64{w.time, int64(w.turn), int64(w.lane), w.earliest, w.latest} {
		dst = binary.AppendVarint(dst, n)
	}
	dst = appendValue(dst, w.end)
	for _, e := range w.edits {
		flags := byte(e.action)
		if e.cut {
			flags |= cutFlag
		}
		dst = appendValue(append(binary.AppendUvarint(dst, uint64(e.column)), flags), e.data)
	}
	return dst
}

// decode shares the body's bytes.
func (w *write) decode(body []byte) {
	w.kind, w.basis, body = body[0], basis(body[1]), body[2:]
	var numbers [5]int64
	for i := range numbers {
		n, size := binary.Varint(body)
		numbers[i], body = n, body[size:]
	}
	w.time, w.turn, w.lane, w.expiry = numbers[0], uint64(numbers[1]), uint32(numbers[2]), expiry{numbers[3], numbers[4]}
	w.end, body = cutValue(body)
	for w.edits = w.edits[:0]; len(body) > 0; {
		column, size := binary.Uvarint(body)
		e := edit{column: int(column), action: action(body[size] &^ cutFlag), cut: body[size]&cutFlag != 0}
		e.data, body = cutValue(body[size+1:])
		w.edits = append(w.edits, e)
	}
}
