package chaos

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A gauge is a metric that must stay flat: its median over the last third of a soak may be above that over the middle
// third by a share and by a slack. The first third is for bounded caches to fill.
type gauge struct {
	title        string
	read         func(page string) (float64, error)
	share, slack float64
}

var gauges = []*gauge{
	{"resident MiB", metric("process_resident_memory_bytes", 1<<20), 0.05, 2},
	{"live heap MiB", liveHeap, 0.05, 2},
	{"goroutines", metric("go_goroutines", 1), 0, 3},
	{"open files", metric("process_open_fds", 1), 0, 2},
}

// metric finds a value on a page of metrics, in some unit.
func metric(name string, unit float64) func(page string) (float64, error) {
	return func(page string) (float64, error) {
		_, rest, found := strings.Cut(page, "\n"+name+" ")
		if !found {
			return 0, fmt.Errorf("/metrics has no %s", name)
		}
		text, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(text, 64)
		return value / unit, err
	}
}

// liveHeap works back from the collector's goal. The program holds that goal steady while a small heap grows, so
// resident memory alone would hide a slow leak.
func liveHeap(page string) (float64, error) {
	goal, goalErr := metric("go_memstats_next_gc_bytes", 1<<20)(page)
	growth, growthErr := metric("go_gc_gogc_percent", 100)(page)
	return goal / (1 + growth), errors.Join(goalErr, growthErr)
}

// trend returns the median of each third of three or more samples.
func (g *gauge) trend(samples []float64) (medians [3]float64, flat bool) {
	for i := range medians {
		third := slices.Sorted(slices.Values(samples[len(samples)*i/3 : len(samples)*(i+1)/3]))
		medians[i] = third[len(third)/2]
	}
	return medians, medians[2] <= medians[1]*(1+g.share)+g.slack
}
