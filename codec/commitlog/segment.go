// Package commitlog reads the commit log of Cassandra 4.0, 4.1 and 5.0.
//
// A Reader cuts one segment into entries, and can follow it while the node writes. A Decoder turns
// an entry into partition updates, given the tables' definitions. Definitions can also be learnt
// from the log itself: see Decoder.SchemaChange.
//
// The package opens no file, never waits, and leaves retrying and deleting to its caller.
package commitlog

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Segment names one file of the log. IDs rise, with gaps, in the order that files are written,
// whatever their versions.
type Segment struct {
	Version int
	ID      int64
}

var fileName = regexp.MustCompile(`^CommitLog-([1-9]\d*)-([1-9]\d*)(\.log|_cdc\.idx)$`)

// ParseFileName recognises the base name of a segment or of its index, of any version.
func ParseFileName(name string) (s Segment, isIndex, ok bool) {
	match := fileName.FindStringSubmatch(name)
	if match == nil {
		return Segment{}, false, false
	}
	version, versionErr := strconv.Atoi(match[1])
	id, idErr := strconv.ParseInt(match[2], 10, 64)
	if versionErr != nil || idErr != nil {
		return Segment{}, false, false
	}
	return Segment{version, id}, match[3] != ".log", true
}

// String returns the name of the segment's file.
func (s Segment) String() string { return fmt.Sprintf("CommitLog-%d-%d.log", s.Version, s.ID) }

// IndexName returns the name of the segment's index file.
func (s Segment) IndexName() string { return fmt.Sprintf("CommitLog-%d-%d_cdc.idx", s.Version, s.ID) }

// An Index is what a segment's index file says.
type Index struct {
	Offset    int64
	Completed bool
}

// ParseIndex reads an index file. The node empties the file before each rewrite, so false means
// "read it again later".
func ParseIndex(data []byte) (index Index, ok bool) {
	digits, rest, _ := strings.Cut(string(data), "\n")
	offset, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 32)
	if rest = strings.TrimSpace(rest); err != nil || (rest != "" && rest != "COMPLETED") {
		return Index{}, false
	}
	return Index{int64(offset), rest != ""}, true
}

// State is what the caller knows of a segment's file.
type State struct {
	// Size is the file's length, measured after Synced and Final were learnt.
	Size int64
	// Synced is a logical offset before which everything is known to have reached the disk.
	Synced int64
	// Final says that the node will write no more: the index is completed, or the link in cdc_raw
	// is the only one left. A newer segment proves nothing, as the node always keeps a spare.
	Final bool
}

// Observe takes in an index, and the size that the segment had after the index was read. It never
// moves Synced back.
func (s *State) Observe(index Index, size int64) {
	s.Size, s.Final = size, s.Final || index.Completed
	// After a crash the node completes an index with the file's length, which vouches for nothing.
	if !index.Completed || index.Offset != size {
		s.Synced = max(s.Synced, index.Offset)
	}
}
