package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"
)

// ours is cqlflow's name as a contender. Ratios are from its side.
const ours = "cqlflow"

// A contender is one way of doing a workload.
type contender struct {
	name string
	// workload, if set, replaces the comparison's in its row.
	workload string
	// notRun says why it cannot run.
	notRun string
	// start, if set, comes before any measurement. It warms the contender up and leaves it using no CPU.
	start func(ctx context.Context) error
	// measure does the work once, and checks that every record arrived.
	measure func(ctx context.Context) (sample, error)
	// stop, if set, is called after the last measurement or a failure, even one of start.
	stop func()
}

// wanted says whether -contenders admits a row.
func (l *lab) wanted(workload, contender string) bool {
	return l.contenders.MatchString(workload + "/" + contender)
}

// compare measures each contender in turn, round after round, so that a drift of the machine touches all alike.
// Each round begins with another of them. One that fails drops out, and its row says why.
func (l *lab) compare(ctx context.Context, r *result, workload string, contenders ...contender) {
	var running []*entrant
	for _, c := range contenders {
		if c.workload = cmp.Or(c.workload, workload); l.wanted(c.workload, c.name) {
			e := &entrant{contender: c, row: r.row(c.workload, c.name)}
			if e.row.NotRun = c.notRun; c.notRun == "" {
				running = append(running, e)
				defer e.retire()
			}
		}
	}
	for _, e := range running {
		if e.start != nil {
			e.attempt(func() error { return e.start(ctx) })
		}
	}
	for round := range l.repeats {
		for i := range running {
			e := running[(i+round)%len(running)]
			e.attempt(func() error { return e.row.measure(ctx, e.measure) })
		}
	}
}

type entrant struct {
	contender
	row     *row
	retired bool
}

func (e *entrant) attempt(step func() error) {
	if !e.retired && !e.row.attempt(step) {
		e.retire()
	}
}

func (e *entrant) retire() {
	if !e.retired && e.stop != nil {
		e.stop()
	}
	e.retired = true
}

// attempt records the failure of a step in the row.
func (r *row) attempt(step func() error) (ok bool) {
	err := guarded(step)
	if err != nil {
		progress("%s, %s failed: %v", r.Workload, r.Contender, err)
		r.Failure = firstLine(err)
	}
	return err == nil
}

func (r *row) measure(ctx context.Context, measure func(context.Context) (sample, error)) error {
	s, err := measure(ctx)
	if err == nil {
		r.add(s)
		progress("%s, %s: %s", r.Workload, r.Contender, s)
	}
	return err
}

// guarded turns a panic into an error, so that it costs one row and not the run.
func guarded(f func() error) (err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("panic: %v\n%s", problem, debug.Stack())
		}
	}()
	return f()
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// throughput is the sample of a process that spent some time and CPU on a number of records.
func throughput(records int, took, cpu time.Duration, peakMB float64) sample {
	return sample{rate: float64(records) / took.Seconds(), cpuCost: cpu.Seconds() * 100_000 / float64(records), memory: peakMB}
}

// delays is the sample of a set of delays.
func delays(all []time.Duration) sample {
	sorted := slices.Sorted(slices.Values(all))
	at := func(percent int) float64 { // by nearest rank
		return float64(sorted[(len(sorted)*percent+99)/100-1]) / float64(time.Millisecond)
	}
	return sample{p50: at(50), p99: at(99)}
}

// idleShare watches a process for a while, and returns the percentage of a core that it used.
func idleShare(ctx context.Context, p *process, period time.Duration) (float64, error) {
	began, before := time.Now(), p.cpu()
	if err := sleep(ctx, period); err != nil {
		return 0, err
	}
	return 100 * (p.cpu() - before).Seconds() / time.Since(began).Seconds(), p.alive()
}
