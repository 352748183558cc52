package cdclog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"cqlflow/codec/commitlog"
)

// quietTime is how long a segment is watched after the node has moved on from it, and how long a
// copy must have stood still to count as whole.
const quietTime = 2 * time.Second

// A segment is a cursor in one file of the log.
type segment struct {
	commitlog.Segment
	directory string
	offset    int64 // of what has been taken
	state     commitlog.State

	indexed  bool      // it has had an index
	unlisted bool      // its log was not in the last listing
	leftAt   time.Time // when the node was seen to have moved on to a newer one
	entered  bool      // it has been seen to hold something
	stale    bool      // its index should be read again
	parkedAt time.Time // while it is closed and not polled, when it was last looked at

	holdsChanges bool // an entry has shown that the node will keep it
	ahead        lookout

	file   *os.File
	reader *commitlog.Reader
	mode   commitlog.Mode

	// What peek found stays here until it is taken: an entry, or io.EOF, errVanished or a fault.
	holding bool
	entry   commitlog.Entry
	err     error
}

var errVanished = errors.New("the segment is gone")

func (s *segment) path() string { return filepath.Join(s.directory, s.String()) }

// peek reports whether the segment holds something to take. It looks at the file's state only once the
// reader has run dry, so a run of entries costs no system calls but the reads.
func (s *segment) peek(mode commitlog.Mode) bool {
	if s.holding {
		return true
	}
	if s.entry, s.err = s.read(mode); errors.Is(s.err, commitlog.ErrPending) {
		return false
	}
	s.holding = true
	return true
}

func (s *segment) read(mode commitlog.Mode) (commitlog.Entry, error) {
	if s.stale && s.file != nil && s.isReplaced() {
		s.close()
	}
	if s.file == nil {
		file, err := os.Open(s.path())
		if errors.Is(err, fs.ErrNotExist) {
			return commitlog.Entry{}, errVanished
		} else if err != nil {
			return commitlog.Entry{}, settingError(directoryKey, "%v; run the source as a user who can read the node's files", err)
		}
		s.file, s.stale, s.unlisted = file, true, false
	}
	if s.err != nil || s.reader == nil {
		if err := s.observe(mode); err != nil {
			return commitlog.Entry{}, err
		}
	}
	switch {
	case s.offset == passedOver && s.state.Final:
		return commitlog.Entry{}, io.EOF
	case s.offset == passedOver:
		return commitlog.Entry{}, commitlog.ErrPending
	case s.reader == nil || mode != s.mode:
		s.reader, s.mode = commitlog.NewReader(s.file, s.Segment, mode, s.offset), mode
	}
	return s.reader.Next(s.state)
}

// observe learns how far the file is synced and whether it is final, and only then how long it is.
func (s *segment) observe(mode commitlog.Mode) error {
	var text []byte
	if s.stale || mode == commitlog.Durable {
		var err error
		text, err = readIndex(filepath.Join(s.directory, s.IndexName()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("reading a segment's index: %w", err)
		}
		s.indexed, s.stale = s.indexed || err == nil, false
	}
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	index, _ := commitlog.ParseIndex(text) // while the node rewrites it, it says nothing new
	s.state.Observe(index, info.Size())
	s.state.Final = s.state.Final || s.unlisted || s.isStranded(info)
	return nil
}

// readIndex makes exactly one read. The node rewrites the file in place, so a second one could add the last digit of
// a new offset to an old one.
func readIndex(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text := make([]byte, 64)
	n, err := file.Read(text)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return text[:n], err
}

// isReplaced reports that a newer copy of the file has taken its name.
func (s *segment) isReplaced() bool {
	open, openErr := s.file.Stat()
	named, namedErr := os.Stat(s.path())
	return openErr == nil && namedErr == nil && !os.SameFile(open, named)
}

// isStranded reports a file that the node has let go of without completing its index. Every file of a
// copy is a last link, so the node must also have moved on, and the copying have ended.
func (s *segment) isStranded(info fs.FileInfo) bool {
	return isLastLink(info) && !s.leftAt.IsZero() && time.Since(info.ModTime()).Abs() > quietTime
}

// take moves past the entry that peek found.
func (s *segment) take() { s.offset, s.holding, s.entered = s.entry.End, false, true }

// afterDamage returns the nearest place past damage where a section is known to begin, or passedOver.
func (s *segment) afterDamage(offset int64) int64 {
	for _, start := range []int64{s.reader.SectionEnd(), s.state.Synced} {
		if start > max(offset, s.offset) {
			return start
		}
	}
	return passedOver
}

// leap goes on from an offset, without what lies before it.
func (s *segment) leap(offset int64) { s.offset, s.holding, s.reader = offset, false, nil }

// park closes a segment that is waiting only for the node to discard it, which can take hours.
func (s *segment) park() {
	if !s.indexed && !s.leftAt.IsZero() && time.Since(s.leftAt) > quietTime {
		s.close()
		s.parkedAt = time.Now()
	}
}

func (s *segment) isParked() bool { return !s.parkedAt.IsZero() }

// wakeIfChanged has a parked segment polled again if it may have grown or become final.
func (s *segment) wakeIfChanged() {
	switch {
	case s.indexed || s.unlisted:
		s.parkedAt = time.Time{}
	case s.isParked() && time.Since(s.parkedAt) > quietTime:
		s.parkedAt = time.Now()
		if info, err := os.Stat(s.path()); err != nil || isLastLink(info) {
			s.parkedAt = time.Time{}
		}
	}
}

func (s *segment) close() {
	if s.file != nil {
		_ = s.file.Close() // it was only read
	}
	s.file, s.reader, s.ahead.reader = nil, nil, nil
}

// scan calls visit with the marked entries of a segment after an offset, until it returns false or one
// cannot be read. It is for looking round; faults are reported when the segment's turn comes.
func scan(directory string, id commitlog.Segment, from int64, visit func(commitlog.Entry) bool) {
	s := &segment{Segment: id, directory: directory, offset: from}
	defer s.close()
	for s.peek(commitlog.Early) && s.err == nil && visit(s.entry) {
		s.take()
	}
}

// findEnd returns where the log ends now.
func findEnd(directory string, segments []listed) (end place) {
	for i := len(segments) - 1; i >= 0 && end == (place{}); i-- {
		scan(directory, segments[i].Segment, 0, func(entry commitlog.Entry) bool {
			end = place{segments[i].ID, entry.End}
			return true
		})
	}
	return end
}
