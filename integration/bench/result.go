package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// A metric is a column of a table, by its heading. Less is better, except of a rate.
type metric string

const (
	rate       metric = "Records/s"
	bandwidth  metric = "MB/s"
	cpuCost    metric = "CPU-s per 100,000"
	memory     metric = "Peak RSS, MB"
	p50        metric = "p50, ms"
	p99        metric = "p99, ms"
	firstOut   metric = "First record, s"
	idleCPU    metric = "Idle, % of a core"
	trickleCPU metric = "At a write a second, % of a core"
	warnings   metric = "Server warnings"
)

var metrics = []metric{rate, bandwidth, cpuCost, memory, p50, p99, firstOut, idleCPU, trickleCPU, warnings}

// advantage is how many times better a is than b.
func (m metric) advantage(a, b float64) float64 {
	if m == rate || m == bandwidth {
		return a / b
	}
	return b / a
}

// A sample is one measurement.
type sample map[metric]float64

func (s sample) String() string {
	var parts []string
	for _, m := range metrics {
		if value, ok := s[m]; ok {
			parts = append(parts, fmt.Sprintf("%s %s", m, figure(value)))
		}
	}
	return strings.Join(parts, "; ")
}

// A result is all that a section found. It is saved as JSON.
type result struct {
	Name, Title      string
	Began            time.Time
	Seconds, Records int
	Rows             []*row
	Targets          []target `json:",omitempty"`
	Notes            []string `json:",omitempty"`
	Failure          string   `json:",omitempty"`
}

type row struct {
	Workload, Contender string
	Samples             map[metric][]float64 `json:",omitempty"`
	NotRun              string               `json:",omitempty"`
	Failure             string               `json:",omitempty"`
}

func (r *result) find(workload, contender string) *row {
	for _, row := range r.Rows {
		if row.Workload == workload && row.Contender == contender {
			return row
		}
	}
	return nil
}

// row finds a row, or adds it after the others of its workload.
func (r *result) row(workload, contender string) *row {
	if r.find(workload, contender) == nil {
		at := len(r.Rows)
		for i, other := range r.Rows {
			if other.Workload == workload {
				at = i + 1
			}
		}
		r.Rows = slices.Insert(r.Rows, at, &row{Workload: workload, Contender: contender, Samples: map[metric][]float64{}})
	}
	return r.find(workload, contender)
}

func (r *result) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (r *result) failed() bool {
	return r.Failure != "" || slices.ContainsFunc(r.Rows, func(row *row) bool { return row.Failure != "" })
}

// add leaves out what is not a number, which JSON could not hold.
func (r *row) add(s sample) {
	for m, value := range s {
		if !math.IsNaN(value) && !math.IsInf(value, 0) {
			r.Samples[m] = append(r.Samples[m], value)
		}
	}
}

// summary is the median, or of peaks of memory the highest. It has no answer for a row that is missing or that
// failed in any repeat.
func (r *row) summary(m metric) (value float64, ok bool) {
	if r == nil || r.Failure != "" || len(r.Samples[m]) == 0 {
		return 0, false
	}
	sorted := slices.Sorted(slices.Values(r.Samples[m]))
	if m == memory {
		return sorted[len(sorted)-1], true
	}
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2, true
}

// spread is half the distance from the least sample to the greatest, as a share of the median.
func (r *row) spread(m metric) float64 {
	median, _ := r.summary(m)
	if median == 0 {
		return 0
	}
	return (slices.Max(r.Samples[m]) - slices.Min(r.Samples[m])) / 2 / median
}

// ratio is how many times better the row's summary is than another's.
func (r *row) ratio(other *row, m metric) (float64, bool) {
	a, haveA := r.summary(m)
	b, haveB := other.summary(m)
	return m.advantage(a, b), haveA && haveB && a > 0 && b > 0
}

// A target is what cqlflow should reach in one row.
type target struct {
	Workload string
	// Of is the row's contender, if that is not plain cqlflow.
	Of     string `json:",omitempty"`
	Metric metric
	// Against is a contender, and AgainstWorkload another of cqlflow's rows. With either, cqlflow should be at least
	// Limit times as good as that. With neither, its summary should be at most Limit.
	Against, AgainstWorkload string `json:",omitempty"`
	Limit                    float64
}

func (r *result) atMost(workload string, m metric, limit float64) {
	r.Targets = append(r.Targets, target{Workload: workload, Metric: m, Limit: limit})
}

// smallInMemory sets the target for memory in each of cqlflow's rows.
func (r *result) smallInMemory() {
	for _, row := range r.Rows {
		if row.Contender == ours {
			r.atMost(row.Workload, memory, 100)
		}
	}
}

func (r *result) timesBetter(workload string, m metric, against string, times float64) {
	r.Targets = append(r.Targets, target{Workload: workload, Metric: m, Against: against, Limit: times})
}

// asGoodAs wants cqlflow to do as well on a workload as on another, within a tenth.
func (r *result) asGoodAs(workload string, m metric, other string) {
	r.Targets = append(r.Targets, target{Workload: workload, Metric: m, AgainstWorkload: other, Limit: 0.9})
}

const (
	met        = "met"
	missed     = "**missed**"
	unmeasured = "not measured"
)

// judge returns the summary or the ratio that a target is about, and the verdict.
func (r *result) judge(t target) (value float64, verdict string) {
	own := r.find(t.Workload, cmp.Or(t.Of, ours))
	var known, reached bool
	switch {
	case t.Against != "":
		value, known = own.ratio(r.find(t.Workload, t.Against), t.Metric)
		reached = value >= t.Limit
	case t.AgainstWorkload != "":
		value, known = own.ratio(r.find(t.AgainstWorkload, ours), t.Metric)
		reached = value >= t.Limit
	default:
		value, known = own.summary(t.Metric)
		reached = value <= t.Limit
	}
	switch {
	case !known:
		return 0, unmeasured
	case reached:
		return value, met
	}
	return value, missed
}
