package sink

import (
	"testing"
	"time"
)

func TestSparesFollowTheLoadDownAfterABurst(t *testing.T) {
	var s spares
	now, seen := time.Now(), map[*write]bool{}
	for i, step := range []struct {
		after            time.Duration
		used, made, kept int
	}{
		{0, 500, 500, 500},
		{spareLife / 2, 10, 0, 500},
		{spareLife / 2, 30, 0, 30},
		{spareLife, 40, 10, 40},
		{spareLife, 0, 0, 0},
		{spareLife, maxSpares + 1, maxSpares + 1, maxSpares},
	} {
		before, taken := len(seen), make([]*write, step.used)
		for j := range taken {
			taken[j] = s.take()
			seen[taken[j]] = true
		}
		for _, w := range taken {
			s.keep(w)
		}
		now = now.Add(step.after)
		if s.trim(now); len(seen)-before != step.made || len(s.writes) != step.kept {
			t.Errorf("step %d made %d writes and kept %d; want %d and %d", i, len(seen)-before, len(s.writes), step.made, step.kept)
		}
	}
}
