package relay

import (
	"encoding/binary"

	"cqlflow/codec/change"
)

type writer []byte

func (w writer) count(n int) writer    { return binary.AppendUvarint(w, uint64(n)) }
func (w writer) signed(n int64) writer { return binary.AppendVarint(w, n) }
func (w writer) text(s string) writer  { return append(w.count(len(s)), s...) }

func (w writer) flag(on bool) writer {
	if on {
		return append(w, 1)
	}
	return append(w, 0)
}

// value writes the length plus one, or 0 for null, and then the bytes.
func (w writer) value(data []byte) writer {
	if data == nil {
		return append(w, 0)
	}
	return append(w.count(len(data)+1), data...)
}

func writeList[T any](w writer, items []T, write func(writer, T) writer) writer {
	w = w.count(len(items))
	for _, item := range items {
		w = write(w, item)
	}
	return w
}

// A reader reads bytes that cannot be trusted. After a fault it gives zeros, so a run of reads needs one check.
type reader struct {
	data []byte
	bad  bool
}

func (r *reader) require(holds bool) {
	if !holds {
		r.data, r.bad = nil, true
	}
}

func (r *reader) take(n int) []byte {
	if r.require(n <= len(r.data)); r.bad {
		return nil
	}
	taken := r.data[:n:n]
	r.data = r.data[n:]
	return taken
}

// below reads a number that is less than limit.
func (r *reader) below(limit int) int {
	n, size := binary.Uvarint(r.data)
	if r.require(size > 0 && n < uint64(limit)); r.bad {
		return 0
	}
	r.take(size)
	return int(n)
}

// count reads the number of items that follow, each of at least so many bytes.
func (r *reader) count(itemBytes int) int { return r.below(len(r.data)/itemBytes + 1) }

func (r *reader) signed() int64 {
	n, size := binary.Varint(r.data)
	r.require(size > 0)
	r.take(max(size, 0))
	return n
}

func (r *reader) flag() bool   { return r.below(2) == 1 }
func (r *reader) text() string { return string(r.take(r.count(1))) }

func (r *reader) id() (id change.ID) {
	copy(id[:], r.take(len(id)))
	return id
}

func (r *reader) value() []byte {
	if n := r.count(1); n > 0 {
		return r.take(n - 1)
	}
	return nil
}

// readList reads a list of at most so many items.
func readList[T any](r *reader, most int, read func() T) (items []T) {
	if n := r.below(min(most, len(r.data)) + 1); n > 0 {
		items = make([]T, n)
		for i := 0; i < n && !r.bad; i++ {
			items[i] = read()
		}
	}
	return items
}
