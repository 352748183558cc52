package merge

import (
	"sync/atomic"
	"time"
)

// Stats counts what a merger has done. It may be read while the merger runs, and serves any number of runs.
type Stats struct {
	Duplicates atomic.Int64 // copies of changes that were dropped
	Damaged    atomic.Int64 // records that could not be read, and were passed over
	Roster     Roster

	oldest atomic.Int64 // the publish time, in milliseconds, of the first unfinished record; 0 if there is none
	shrunk atomic.Pointer[shrinkage]
}

type shrinkage struct {
	reach time.Duration
	until time.Time // by when the window will have grown back, if it is left to
}

// Lag is how long ago a reader sent the oldest record that the merger has received and not finished.
func (s *Stats) Lag() time.Duration {
	if oldest := s.oldest.Load(); oldest != 0 {
		return max(0, time.Since(time.UnixMilli(oldest)))
	}
	return 0
}

// Window returns how far back the merger remembers: the configured time, unless it has had to shrink.
func (s *Stats) Window(configured time.Duration) time.Duration {
	if last := s.shrunk.Load(); last != nil && time.Now().Before(last.until) {
		return max(last.reach, configured-time.Until(last.until))
	}
	return configured
}
