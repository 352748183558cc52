package sink

import (
	"slices"
	"time"
)

const (
	// The storage of at most maxSpares rows is kept for reuse, each no larger than maxSpareRow.
	maxSpareRow = 2 << 10
	maxSpares   = 4000
	// A spare that lies unused for a whole spareLife is let go, or memory would stay at that of the largest burst.
	spareLife = 5 * time.Second
)

// spares is a stack of finished writes, whose rows' storage the next ones reuse.
type spares struct {
	writes    []*write
	untouched int // how many, at the bottom, have lain there since trimmedAt
	trimmedAt time.Time
}

func (s *spares) take() *write {
	last := len(s.writes) - 1
	if last < 0 {
		return new(write)
	}
	w := s.writes[last]
	s.writes[last] = nil
	s.writes, s.untouched = s.writes[:last], min(s.untouched, last)
	return w
}

func (s *spares) keep(w *write) {
	if w.row.Size() <= maxSpareRow && len(s.writes) < maxSpares {
		*w = write{row: w.row}
		s.writes = append(s.writes, w)
	}
}

func (s *spares) trim(now time.Time) {
	if now.Sub(s.trimmedAt) >= spareLife {
		s.writes = slices.Delete(s.writes, 0, s.untouched)
		s.untouched, s.trimmedAt = len(s.writes), now
	}
}
