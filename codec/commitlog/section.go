package commitlog

import "fmt"

// After the header comes a chain of sections, each begun by a sync marker (CommitLogSegment,
// CompressedSegment):
//
//	plain        u32 next | u32 checksum | entries
//	compressed   u32 next | u32 checksum | u32 length of the entries | the entries, compressed
//
// Next is the file offset of the following marker. The checksum covers the id's low half, its high
// half and the marker's own file offset, but neither next nor the content. The node fills a marker
// in once all the entries under it are whole; until then its place holds zeros.
const (
	markerSize = 8
	lengthSize = 4
)

// A section has a place in the file, and a logical one. In a plain segment they are the same.
type section struct {
	marker, next int64 // in the file
	start, end   int64 // logical; end is 0 until the marker is read
}

func (s *section) marked() bool { return s.end != 0 }

func (r *Reader) leaveSection() {
	r.section = section{marker: r.section.next, start: r.section.end}
	r.at = r.section.start + markerSize
}

// enterSection reads the current section's marker. In Immediate mode some of its entries may have
// been taken already.
func (r *Reader) enterSection() error {
	next, err := r.readMarker()
	if err != nil {
		return err
	}
	end := next
	if r.compressor != nil {
		if end, err = r.expandSection(next); err != nil {
			return err
		}
	}
	if end < r.at {
		return r.fault(r.section.start, "a sync marker points into its own section")
	}
	r.section.next, r.section.end = next, end
	if end <= r.from {
		r.at = end
	}
	return nil
}

func (r *Reader) readMarker() (next int64, err error) {
	s := r.section
	settled := r.settled(s.start)
	if !settled {
		// Next and the checksum are stored apart, and a copy can catch next half written. Only a
		// second copy, made after the checksum was seen, is sure to be whole.
		if _, err := r.checkMarker(r.fresh(s.marker, markerSize)); err != nil {
			return 0, err
		}
		return r.checkMarker(r.fresh(s.marker, markerSize))
	}
	if r.mode == Immediate && r.at > s.start+markerSize {
		r.window.forget() // it was read ahead of the node
	}
	readAhead := r.settledEnd()
	if r.compressor != nil {
		readAhead = 0 // Synced says nothing of file offsets
	}
	return r.checkMarker(r.view(s.marker, markerSize, readAhead))
}

func (r *Reader) checkMarker(c cursor, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	s, id := r.section, r.segment.ID
	next, sum := int64(c.u32()), c.u32()
	switch blank := allZero(c.data); {
	case blank && !c.short:
		return 0, r.blankMarker("a sync marker is missing")
	case blank:
		return 0, r.blankMarker("the file ends where a sync marker should be")
	case c.short:
		return 0, r.fault(s.start, "the file ends where a sync marker should be")
	case sum != checksumWords(uint32(id), uint32(id>>32), uint32(s.marker)):
		return 0, r.fault(s.start, "a sync marker fails its checksum")
	case next < s.marker+markerSize:
		return 0, r.fault(s.start, "a sync marker points backwards")
	}
	return next, nil
}

// expandSection decompresses the current section, unless all of it precedes r.from, and returns its
// logical end.
func (r *Reader) expandSection(next int64) (end int64, err error) {
	s := r.section
	c, err := r.fresh(s.marker+markerSize, lengthSize)
	if err != nil {
		return 0, err
	}
	size, payload := int64(c.u32()), s.marker+markerSize+lengthSize
	end = s.start + markerSize + size
	switch {
	case c.short || next < payload || next > r.state.Size:
		return 0, r.fault(s.start, "a compressed section is cut short")
	case max(size, next-payload) > maxSection:
		return 0, r.damage(s.start, fmt.Sprintf("a compressed section claims more than the limit of %d MiB", maxSection>>20))
	case end <= r.from:
		return end, nil
	}
	if c, err = r.fresh(payload, next-payload); err != nil {
		return 0, err
	}
	if int64(c.left()) < next-payload {
		return 0, r.fault(s.start, "a compressed section is cut short")
	}
	if r.expanded, err = r.compressor.expand(r.expanded, c.data, size); err != nil {
		return 0, r.fault(s.start, "a section does not decompress: "+err.Error())
	}
	return end, nil
}
