package commitlog

import (
	"errors"
	"hash/crc32"
	"io"
)

// Mode says how soon a Reader trusts what the node has written. Once a file is final, all modes
// read what the node itself would replay: every entry under a valid marker.
type Mode uint8

// The modes, from the safest to the soonest.
const (
	// Durable reads up to State.Synced.
	Durable Mode = iota
	// Early follows the sync markers. A power cut can erase from the node what it has read.
	Early
	// Immediate also reads the entries that await their marker, which killing the node erases too.
	// In a compressed segment there are none.
	Immediate
)

// An Entry is one mutation. In the file (CommitLog.add) it is:
//
//	u32 size | u32 checksum of the size | size bytes | u32 checksum of the size and those bytes
type Entry struct {
	Data []byte // lasts until the Reader's next call
	// Offset and End are logical offsets. A Reader made from End goes on with the next entry.
	Offset, End int64
}

const (
	entryPrefix  = 8
	minEntrySize = 10
	// unmarkedReadAhead is small because most of what follows an unmarked entry is not yet written.
	unmarkedReadAhead = 8 << 10
)

// A Reader reads one segment's entries in order. It holds at most 256 KiB of a plain segment, or one
// entry if that is larger, and one section of a compressed one. It is not for concurrent use.
//
// Offsets are logical, as in the index: those that the file would have without compression.
type Reader struct {
	file    io.ReaderAt
	segment Segment
	mode    Mode
	from    int64

	state      State // as given to the current call
	compressor *compressor
	section    section // zero until the header is read
	at         int64   // the next entry
	window     window
	expanded   []byte // the entries of a compressed section
	torn       *DamageError
	doubted    int64 // the offset that the current call is reading for the second time, or -1
}

// NewReader returns a Reader of the entries after the offset from, which is 0, an Entry.End or an
// earlier Position. It reads nothing yet.
func NewReader(file io.ReaderAt, segment Segment, mode Mode, from int64) *Reader {
	return &Reader{file: file, segment: segment, mode: mode, from: from}
}

// Position returns an offset from which a new Reader would go on where this one is.
func (r *Reader) Position() int64 {
	if r.at == r.section.start+markerSize {
		return max(r.from, r.section.start) // comparable with the index
	}
	return max(r.from, r.at)
}

// SectionEnd returns where the next section begins, which is a place to go on from after a damaged
// entry. It is 0 if the current section has no valid marker.
func (r *Reader) SectionEnd() int64 { return r.section.end }

// Torn says, after io.EOF, whether the segment ended in something unreadable, past State.Synced and
// with nothing valid after it. A crash leaves such an end, so it is no error; but it deserves a
// warning, since it cannot be told from damage to the last write.
func (r *Reader) Torn() *DamageError { return r.torn }

// Next returns the next entry, or one of these:
//
//   - ErrPending: there is nothing more yet. Finding that out costs at most one small read.
//   - io.EOF: the file is final and has been read to its end.
//   - *DamageError: the file cannot be read on, though it was synced or written past that point.
//   - *UnsupportedError, or an error from the file.
//
// Nothing is ever skipped: after any error, the next call tries the same place again.
func (r *Reader) Next(state State) (Entry, error) {
	r.state, r.torn, r.doubted = state, nil, -1
	for {
		entry, err := r.advance()
		switch {
		case errors.Is(err, errLookAgain):
			r.window.forget()
			continue
		case err != nil:
			r.window.data = shrunk(r.window.data)
			if !r.section.marked() {
				r.expanded = shrunk(r.expanded)
			}
			return Entry{}, err
		case entry.End <= r.from:
			continue
		case entry.Offset < r.from:
			r.at = entry.Offset
			return Entry{}, r.damage(r.from, "the saved position lies inside an entry, so it is not from this file")
		}
		return entry, nil
	}
}

func (r *Reader) advance() (Entry, error) {
	if r.at == 0 {
		if err := r.readHeader(); err != nil {
			return Entry{}, err
		}
	}
	for {
		if r.at == r.section.end {
			r.leaveSection()
		}
		switch {
		case r.mode == Durable && !r.state.Final && r.at >= r.state.Synced && r.Position() >= r.state.Synced:
			return Entry{}, ErrPending
		case r.section.marked():
			return r.readMarked()
		case r.mode == Immediate && r.compressor == nil && !r.settled(r.section.start):
			if entry, err := r.readUnmarked(); !errors.Is(err, errSeeMarker) {
				return entry, err
			}
		}
		if err := r.enterSection(); err != nil {
			return Entry{}, err
		}
	}
}

func (r *Reader) readMarked() (Entry, error) {
	entry, flaw, err := r.readEntry(r.section.end, max(r.section.end, r.settledEnd()))
	if flaw != "" {
		return Entry{}, r.fault(r.at, flaw)
	}
	return entry, err
}

var errSeeMarker = errors.New("only the section's marker can tell what comes next")

// readUnmarked reads an entry of a section that has no marker yet. What is not a whole entry may be
// one being written, or the place of the next marker. It never looks past that, since later entries
// can be finished first and a blob can hold what looks like an entry.
func (r *Reader) readUnmarked() (Entry, error) {
	if len(r.window.data) == 0 {
		// Whether an entry or a marker's place comes next, any news shows in these bytes. Where the
		// section is still empty, its own marker could be news too, but there is nothing under it.
		c, err := r.fresh(r.at, markerSize+entryPrefix)
		if err != nil {
			return Entry{}, err
		}
		if allZero(c.data) {
			return Entry{}, ErrPending
		}
	}
	entry, flaw, err := r.readEntry(r.state.Size, r.at+unmarkedReadAhead)
	if flaw != "" { // perhaps only in a copy made too soon
		r.window.forget()
		entry, flaw, err = r.readEntry(r.state.Size, 0)
	}
	if flaw != "" {
		return Entry{}, errSeeMarker
	}
	return entry, err
}

// readEntry takes the entry at r.at, which must end by end, or says what is wrong with it.
func (r *Reader) readEntry(end, readAhead int64) (entry Entry, flaw string, err error) {
	c, err := r.content(r.at, entryPrefix, readAhead)
	if err != nil {
		return Entry{}, "", err
	}
	size, sum := c.u32(), c.u32()
	entryEnd := r.at + entryPrefix + int64(size) + checksumSize
	switch {
	case c.short:
		return Entry{}, "an entry is cut short", nil
	case sum != checksumWords(size):
		return Entry{}, "an entry's size fails its checksum", nil
	case size < minEntrySize || entryEnd > end:
		return Entry{}, "an entry's size does not fit its section", nil
	}
	if c, err = r.content(r.at+entryPrefix, int64(size)+checksumSize, readAhead); err != nil {
		return Entry{}, "", err
	}
	data, stored := c.take(uint64(size)), c.u32()
	switch {
	case c.short:
		return Entry{}, "an entry is cut short", nil
	case stored != crc32.Update(sum, crc32.IEEETable, data):
		return Entry{}, "an entry fails its checksum", nil
	}
	entry, r.at = Entry{data, r.at, entryEnd}, entryEnd
	return entry, "", nil
}

// content is a view at a logical offset within the current section.
func (r *Reader) content(offset, n, readAhead int64) (cursor, error) {
	if r.compressor == nil {
		return r.view(offset, n, readAhead)
	}
	c := cursor{data: r.expanded}
	c.take(uint64(offset - r.section.start - markerSize))
	return cursor{data: c.take(uint64(n))}, nil
}

// settled reports whether the node has finished with what is at an offset.
func (r *Reader) settled(offset int64) bool { return r.state.Final || offset < r.state.Synced }

// settledEnd returns how far a plain file can be read ahead with no risk of a stale copy.
func (r *Reader) settledEnd() int64 {
	if r.state.Final {
		return r.state.Size
	}
	return r.state.Synced
}
