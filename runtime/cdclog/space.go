package cdclog

import (
	"log/slog"
	"sync"
	"time"
)

// growthWindow is the span over which the directory's growth is measured. It grows a segment at a time.
const growthWindow = 5 * time.Minute

// space follows how full the directory is. It is safe for concurrent use.
type space struct {
	node func() *NodeInfo
	log  *slog.Logger

	mu       sync.Mutex
	segments int
	samples  []sample // within growthWindow, oldest first
	warnedAt time.Time
}

type sample struct {
	used int64
	at   time.Time
}

func (s *space) measured(segments int, used int64, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.segments, s.samples = segments, append(s.samples, sample{used, now})
	for now.Sub(s.samples[0].at) > growthWindow {
		s.samples = s.samples[1:]
	}
	node := s.node()
	if node.TotalSpace == 0 || used < node.TotalSpace/2 || now.Sub(s.warnedAt) < nagInterval {
		return
	}
	s.warnedAt = now
	message := "cdc_raw is over half full; when it is full, the node refuses writes to tables with CDC"
	if node.DropsSegments {
		message = "cdc_raw is over half full; when it is full, the node deletes changes that have not been read"
	}
	s.log.Warn(message, "percent", used*100/node.TotalSpace, "usedMiB", used>>20, "totalMiB", node.TotalSpace>>20)
}

func (s *space) describe(stats *Stats) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first, last := s.samples[0], s.samples[len(s.samples)-1]
	stats.Segments, stats.UsedBytes, stats.TotalBytes = s.segments, last.used, s.node().TotalSpace
	if growth, free := last.used-first.used, stats.TotalBytes-last.used; growth > 0 && free > 0 {
		const longest = 365 * 24 * time.Hour
		stats.TimeLeft = time.Duration(min(float64(last.at.Sub(first.at))*float64(free)/float64(growth), float64(longest)))
	}
}

// mayHaveOverflowed reports whether the node has lately been in a position to delete unread segments.
func (s *space) mayHaveOverflowed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	node := s.node()
	if !node.DropsSegments || node.TotalSpace == 0 {
		return false
	}
	for _, sample := range s.samples {
		if sample.used >= node.TotalSpace-node.SegmentSize {
			return true
		}
	}
	return false
}
