package commitlog

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
)

var testSegment = Segment{Version: 7, ID: 1<<40 + 5}

func words(values ...uint32) (data []byte) {
	for _, v := range values {
		data = binary.BigEndian.AppendUint32(data, v)
	}
	return data
}

func header(s Segment, parameters string) []byte {
	low, high, n := uint32(s.ID), uint32(s.ID>>32), uint32(len(parameters))
	sum := crc32.ChecksumIEEE(append(words(uint32(s.Version), low, high, n), parameters...))
	return slices.Concat(words(uint32(s.Version), high, low), words(n)[2:], []byte(parameters), words(sum))
}

func marker(at, next int) []byte {
	return words(uint32(next), crc32.ChecksumIEEE(words(uint32(testSegment.ID), uint32(testSegment.ID>>32), uint32(at))))
}

func frame(data []byte) []byte {
	size := words(uint32(len(data)))
	return slices.Concat(size, words(crc32.ChecksumIEEE(size)), data, words(crc32.ChecksumIEEE(slices.Concat(size, data))))
}

// A mappedFile is a plain segment that is written as a node does it: room is reserved in order, and
// filled later. It counts what is read from it.
type mappedFile struct {
	data        []byte
	marker, end int // the open section's marker, and the first free byte

	reads, bytesRead int
	afterRead        func()
}

func newMappedFile(size int) *mappedFile {
	f := &mappedFile{data: make([]byte, size)}
	f.marker = copy(f.data, header(testSegment, "{}"))
	f.end = f.marker + markerSize
	return f
}

func (f *mappedFile) ReadAt(p []byte, offset int64) (int, error) {
	f.reads, f.bytesRead = f.reads+1, f.bytesRead+len(p)
	n, err := bytes.NewReader(f.data).ReadAt(p, offset)
	if f.afterRead != nil {
		f.afterRead()
	}
	return n, err
}

func (f *mappedFile) reserve(n int) []byte {
	f.end += n
	return f.data[f.end-n : f.end]
}

func (f *mappedFile) add(data []byte) {
	framed := frame(data)
	copy(f.reserve(len(framed)), framed)
}

// closeSection reserves the next marker, and returns the place and content of the one that is now due.
func (f *mappedFile) closeSection() (place, content []byte) {
	at := f.marker
	f.marker = f.end
	f.reserve(markerSize)
	return f.data[at : at+markerSize], marker(at, f.marker)
}

func (f *mappedFile) mark() { copy(f.closeSection()) }

func (f *mappedFile) state(synced int, final bool) State {
	return State{Size: int64(len(f.data)), Synced: int64(synced), Final: final}
}

func payload(n int) []byte { return bytes.Repeat([]byte{byte(n)}, minEntrySize+n) }
