package verify

import (
	"bufio"
	"cmp"
	"container/heap"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	defaultRunBytes = 12 << 20
	// fanIn is how many runs of one size are merged into one of the next.
	fanIn       = 64
	bufferBytes = 64 << 10
	entryBytes  = 12
)

// A spill sorts records by key in bounded memory, keeping the order of equal keys. Unlike a one-shot
// sort, it can be read many times and added to in between. Its files have no names, so they go with
// the process however that ends.
type spill struct {
	directory string
	runBytes  int
	compare   func(a, b []byte) int

	data    []byte
	entries []entry
	runs    []run // oldest first
}

// An entry is a record in memory, by its offsets.
type entry struct{ key, body, end uint32 }

// A run is a file of records in order, each as two lengths, the key and the body.
type run struct {
	file  *os.File
	size  int64
	level int
}

func (s *spill) add(ctx context.Context, key, body []byte) error {
	if len(s.data)+len(key)+len(body)+entryBytes*len(s.entries) > s.runBytes {
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	start := len(s.data)
	s.data = append(append(s.data, key...), body...)
	s.entries = append(s.entries, entry{uint32(start), uint32(start + len(key)), uint32(len(s.data))})
	return nil
}

func (s *spill) flush(ctx context.Context) error {
	if len(s.entries) == 0 {
		return nil
	}
	slices.SortFunc(s.entries, func(a, b entry) int {
		return cmp.Or(s.compare(s.data[a.key:a.body], s.data[b.key:b.body]), cmp.Compare(a.key, b.key))
	})
	made, err := s.newRun(0, func(put func(key, body []byte) error) error {
		for _, e := range s.entries {
			if err := put(s.data[e.key:e.body], s.data[e.body:e.end]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.data, s.entries, s.runs = s.data[:0], s.entries[:0], append(s.runs, made)
	for n := len(s.runs) - fanIn; n >= 0 && s.runs[n].level == made.level; n = len(s.runs) - fanIn {
		made, err = s.newRun(made.level+1, func(put func(key, body []byte) error) error {
			return mergeRuns(ctx, s.runs[n:], s.compare, put)
		})
		if err != nil {
			return err
		}
		closeRuns(s.runs[n:])
		s.runs = append(s.runs[:n], made)
	}
	return nil
}

// release puts all on disk, and gives up the memory.
func (s *spill) release(ctx context.Context) error {
	err := s.flush(ctx)
	s.data, s.entries = nil, nil
	return err
}

func (s *spill) newRun(level int, fill func(put func(key, body []byte) error) error) (run, error) {
	file, err := os.CreateTemp(s.directory, "cqlflow-verify-")
	if err != nil {
		return run{}, spillError(err)
	}
	made, out := run{file: file, level: level}, bufio.NewWriterSize(file, bufferBytes)
	var lengths []byte
	if err = os.Remove(file.Name()); err == nil {
		err = fill(func(key, body []byte) error {
			lengths = binary.AppendUvarint(binary.AppendUvarint(lengths[:0], uint64(len(key))), uint64(len(body)))
			made.size += int64(len(lengths) + len(key) + len(body))
			_, _ = out.Write(lengths) // the writer keeps its first error
			_, _ = out.Write(key)
			_, err := out.Write(body)
			return err
		})
	}
	if err = cmp.Or(err, out.Flush()); err != nil {
		closeRuns([]run{made})
		return run{}, spillError(err)
	}
	return made, nil
}

func spillError(err error) error {
	return fmt.Errorf("cannot use a temporary file; give --temp-dir a directory with room for the topic and the table: %w", err)
}

func (s *spill) close() {
	closeRuns(s.runs)
	s.data, s.entries, s.runs = nil, nil, nil
}

func closeRuns(runs []run) {
	for _, r := range runs {
		_ = r.file.Close() // its content is of no more use
	}
}

// merge visits the records of several spills in order of key, and for one key in the order of the spills.
// A record's bytes are valid only during the call.
func merge(ctx context.Context, visit func(key, body []byte) error, spills ...*spill) error {
	var runs []run
	for _, s := range spills {
		if err := s.release(ctx); err != nil {
			return err
		}
		runs = append(runs, s.runs...)
	}
	return mergeRuns(ctx, runs, spills[0].compare, visit)
}

func mergeRuns(ctx context.Context, runs []run, compare func(a, b []byte) int, visit func(key, body []byte) error) error {
	heads := &runHeap{compare: compare}
	for age, r := range runs {
		reader := &runReader{age: age, in: bufio.NewReaderSize(io.NewSectionReader(r.file, 0, r.size), bufferBytes)}
		if err := reader.next(); err != nil { // no run is empty
			return spillError(err)
		}
		heads.readers = append(heads.readers, reader)
	}
	for heap.Init(heads); heads.Len() > 0; {
		first := heads.readers[0]
		if err := cmp.Or(ctx.Err(), visit(first.key, first.body)); err != nil {
			return err
		}
		switch err := first.next(); {
		case err == nil:
			heap.Fix(heads, 0)
		case errors.Is(err, io.EOF):
			heap.Pop(heads)
		default:
			return spillError(err)
		}
	}
	return nil
}

type runReader struct {
	in             *bufio.Reader
	age            int
	key, body, all []byte
}

func (r *runReader) next() error {
	keyLength, err := binary.ReadUvarint(r.in)
	if err != nil {
		return err
	}
	bodyLength, err := binary.ReadUvarint(r.in)
	if size := int(keyLength + bodyLength); err == nil {
		if cap(r.all) > max(2*size, bufferBytes) { // or each reader would keep room for its largest record
			r.all = nil
		}
		r.all = slices.Grow(r.all[:0], size)[:size]
		r.key, r.body = r.all[:keyLength], r.all[keyLength:]
		_, err = io.ReadFull(r.in, r.all)
	}
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

type runHeap struct {
	readers []*runReader
	compare func(a, b []byte) int
}

func (h *runHeap) Len() int      { return len(h.readers) }
func (h *runHeap) Swap(i, j int) { h.readers[i], h.readers[j] = h.readers[j], h.readers[i] }
func (h *runHeap) Push(r any)    { h.readers = append(h.readers, r.(*runReader)) }

func (h *runHeap) Less(i, j int) bool {
	a, b := h.readers[i], h.readers[j]
	return cmp.Or(h.compare(a.key, b.key), a.age-b.age) < 0
}

func (h *runHeap) Pop() any {
	last := h.readers[len(h.readers)-1]
	h.readers = h.readers[:len(h.readers)-1]
	return last
}
