package chaos

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A gauge is a metric that must stay flat: its median over the last third of a soak may be above that over the middle
// third by a share and by a slack. The first third is for bounded caches to fill.
type gauge struct {
	title, metric      string
	unit, share, slack float64
}

var gauges = []gauge{
	{"resident MiB", "process_resident_memory_bytes", 1 << 20, 0.05, 2},
	{"goroutines", "go_goroutines", 1, 0, 3},
	{"open files", "process_open_fds", 1, 0, 2},
}

// read finds the gauge on a page of metrics.
func (g gauge) read(page string) (float64, error) {
	_, rest, found := strings.Cut(page, "\n"+g.metric+" ")
	if !found {
		return 0, fmt.Errorf("/metrics has no %s", g.metric)
	}
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	return value / g.unit, err
}

// trend returns the median of each third of three or more samples.
func (g gauge) trend(samples []float64) (medians [3]float64, flat bool) {
	for i := range medians {
		third := slices.Sorted(slices.Values(samples[len(samples)*i/3 : len(samples)*(i+1)/3]))
		medians[i] = third[len(third)/2]
	}
	return medians, medians[2] <= medians[1]*(1+g.share)+g.slack
}
