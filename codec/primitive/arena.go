package primitive

import (
	"math/big"

	"cqlflow/codec"
)

// The most that an Arena keeps between payloads. A larger payload allocates the rest, so that one
// huge message does not pin its memory for good.
const (
	keptValues = 1 << 14
	keptBytes  = 1 << 18
)

// BytesPerValue is how much text counts as one value against codec.MaxItems, where a payload does not spell it out.
const BytesPerValue = 16

// An Arena holds what a Reader builds from one payload, and counts it against codec.MaxItems.
// The zero value is ready to use.
type Arena struct {
	values slab[codec.Value]
	text   slab[byte]
	count  int64

	digits          []byte // scratch space of Decimal
	quotient, other big.Int
}

// Reset starts a new payload. Everything handed out before becomes invalid.
func (a *Arena) Reset() {
	clear(a.values.chunk) // also lets go of the last payload
	a.values.chunk, a.text.chunk, a.count = a.values.chunk[:0], a.text.chunk[:0], 0
}

// Count records that the payload holds n more values, whether or not they are built.
func (a *Arena) Count(n int64) error {
	if n > codec.MaxItems-a.count {
		return ErrTooMany
	}
	a.count += n
	return nil
}

// Grow counts n more values, and returns items with that many Absent ones added. Items is nil or
// the result of an earlier Grow.
func (a *Arena) Grow(items []codec.Value, n int64) ([]codec.Value, error) {
	if err := a.Count(n); err != nil {
		return nil, err
	}
	size := len(items) + int(n)
	if size > cap(items) {
		room := a.values.take(max(size, min(2*cap(items), codec.MaxItems)), keptValues)
		copy(room, items)
		items = room
	}
	return items[:size], nil
}

// Buffer returns an empty slice to which size bytes can be appended without allocating.
func (a *Arena) Buffer(size int) []byte { return a.text.take(size, keptBytes)[:0] }

// A slab cuts slices from a chunk. A full chunk is replaced, not copied, so that the slices already
// cut stay where they are.
type slab[T any] struct{ chunk []T }

func (s *slab[T]) take(n, limit int) []T {
	if n > limit {
		return make([]T, n)
	}
	if n > cap(s.chunk)-len(s.chunk) {
		s.chunk = make([]T, 0, min(2*(cap(s.chunk)+n), limit))
	}
	start := len(s.chunk)
	s.chunk = s.chunk[:start+n]
	return s.chunk[start : start+n : start+n]
}
