package sink

import (
	"testing"
	"time"
)

func TestWindowSettles(t *testing.T) {
	for _, c := range []struct {
		name             string
		roundTrip, each  time.Duration // the server works on one request at a time
		most, low, upper int
	}{
		{"a distant server gets all it is allowed", 80 * time.Millisecond, 0, 500, 500, 500},
		{"a slow server is not flooded", time.Millisecond, 2 * time.Millisecond, 500, minWindow, 64},
		{"the setting is a cap", time.Millisecond, 0, 3, 3, 3},
	} {
		w := newWindow(c.most)
		for range 50_000 {
			w.exhausted = true
			w.observe(c.roundTrip + time.Duration(w.size)*c.each)
		}
		if w.size < c.low || w.size > c.upper {
			t.Errorf("%s: %d in flight, want %d to %d", c.name, w.size, c.low, c.upper)
		}
	}
}

func TestWindowRecoversWhenTheServerMovesAway(t *testing.T) {
	w := newWindow(100)
	for _, latency := range []time.Duration{time.Millisecond, 200 * time.Millisecond} {
		for range 5000 {
			w.exhausted = true
			w.observe(latency)
		}
		if w.size != 100 {
			t.Errorf("at %v: %d in flight, want 100", latency, w.size)
		}
	}
}
