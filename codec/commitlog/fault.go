package commitlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// blockSize bounds the padding after the last section of a file that is written with direct I/O.
const blockSize = 4 << 10

// errLookAgain has Next read the same place afresh. A flaw that is still there is damage.
var errLookAgain = errors.New("the copy may have been made before the node had finished")

// fault judges something unreadable by where it lies, and by what follows it.
func (r *Reader) fault(offset int64, reason string) error {
	if offset < r.state.Synced {
		return r.damage(offset, fmt.Sprintf("%s, though the node synced the file up to %d", reason, r.state.Synced))
	}
	passed, err := r.isPassed()
	switch {
	case err != nil:
		return err
	case passed && (r.state.Final || r.doubted == offset):
		return r.damage(offset, reason+", though the node wrote on past it")
	case passed:
		r.doubted = offset
		return errLookAgain
	case !r.state.Final:
		return ErrPending
	}
	r.torn = &DamageError{r.segment, offset, reason}
	return io.EOF
}

// blankMarker judges a marker's place that holds zeros, which is how every segment ends.
func (r *Reader) blankMarker(reason string) error {
	start := r.section.start
	if start < r.state.Synced {
		return r.fault(start, reason)
	}
	if !r.state.Final {
		return ErrPending
	}
	if followed, err := r.markerFollows(); err != nil {
		return err
	} else if followed {
		return r.fault(start, reason)
	}
	return io.EOF
}

func (r *Reader) damage(offset int64, reason string) error {
	return &DamageError{r.segment, offset, reason}
}

// isPassed reports whether the node had finished with the place that cannot be read.
func (r *Reader) isPassed() (bool, error) {
	// A mapped file has its full length from the start, and its markers follow their entries. In a file
	// that grows, the last marker can show first.
	if !r.state.Final && r.compressor == nil && r.section.marked() && r.section.end+blockSize <= r.state.Size {
		return true, nil
	}
	if followed, err := r.markerFollows(); followed || err != nil || !r.state.Final {
		return followed, err
	}
	return r.entryFollows()
}

// markerFollows searches the rest of the file for a valid marker. Its checksum covers the segment's id and
// its own offset, so nothing else passes for one.
func (r *Reader) markerFollows() (bool, error) {
	defer r.window.forget() // it is read ahead of the node
	r.window.forget()
	id := r.segment.ID
	for start := r.section.marker + markerSize; start < r.state.Size; start += windowSize - markerSize {
		c, err := r.view(start, windowSize, 0)
		if err != nil {
			return false, err
		}
		if bytes.Count(c.data, []byte{0}) == len(c.data) {
			continue
		}
		for i := 0; i+markerSize <= len(c.data); i++ {
			at, next := start+int64(i), int64(binary.BigEndian.Uint32(c.data[i:]))
			if next >= at+markerSize && next <= r.state.Size+maxSection &&
				binary.BigEndian.Uint32(c.data[i+4:]) == checksumWords(uint32(id), uint32(id>>32), uint32(at)) {
				return true, nil
			}
		}
	}
	return false, nil
}

// entryFollows searches the rest of a marked section for a valid entry.
func (r *Reader) entryFollows() (bool, error) {
	end := r.section.end
	if r.compressor == nil {
		end = min(end, r.state.Size)
	}
	for at := r.at + 1; at+entryPrefix < end; at++ {
		c, err := r.content(at, entryPrefix, end)
		if err != nil {
			return false, err
		}
		size, sum := c.u32(), c.u32()
		if c.short {
			break
		}
		if size < minEntrySize || at+entryPrefix+int64(size)+checksumSize > end || sum != checksumWords(size) {
			continue
		}
		if c, err = r.content(at+entryPrefix, int64(size)+checksumSize, end); err != nil {
			return false, err
		}
		if data, stored := c.take(uint64(size)), c.u32(); !c.short && stored == crc32.Update(sum, crc32.IEEETable, data) {
			return true, nil
		}
	}
	return false, nil
}
