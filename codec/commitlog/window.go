package commitlog

import (
	"errors"
	"fmt"
	"io"
)

// windowSize is how much of a file is read at once, unless an entry or compressed section is larger.
const windowSize = 256 << 10

// A window is a copy of part of the file. Checksums are tested on the copy, which the node cannot change.
type window struct {
	start int64
	data  []byte
}

func (w *window) forget() { w.data = w.data[:0] }

// view returns a cursor over n bytes at a file offset, or over fewer if the file ends. If it must
// read, it reads ahead as far as limit. The bytes last until the next view.
func (r *Reader) view(offset, n, limit int64) (cursor, error) {
	w := &r.window
	if n = min(n, r.state.Size-offset); n <= 0 {
		return cursor{}, nil
	}
	if offset < w.start || offset+n > w.start+int64(len(w.data)) {
		w.start = offset
		w.data = resize(w.data, max(n, min(windowSize, limit-offset, r.state.Size-offset)))
		got, err := r.file.ReadAt(w.data, offset)
		if w.data = w.data[:got]; err != nil && !errors.Is(err, io.EOF) {
			w.forget()
			return cursor{}, fmt.Errorf("reading %s at byte %d: %w", r.segment, offset, err)
		}
	}
	data := w.data[offset-w.start:]
	return cursor{data: data[:min(n, int64(len(data)))]}, nil
}

// fresh is a view of just n bytes as they are now.
func (r *Reader) fresh(offset, n int64) (cursor, error) {
	r.window.forget()
	return r.view(offset, n, 0)
}

// resize returns n bytes of no particular content, in buffer if they fit.
func resize(buffer []byte, n int64) []byte {
	if n > int64(cap(buffer)) {
		return make([]byte, n, max(n, min(2*n, windowSize)))
	}
	return buffer[:n]
}

// shrunk empties a buffer, and lets go of it if something large made it grow.
func shrunk(buffer []byte) []byte {
	if cap(buffer) > windowSize {
		return nil
	}
	return buffer[:0]
}
