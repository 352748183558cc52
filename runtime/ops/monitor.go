package ops

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	sampleInterval = time.Second
	historyLength  = 300 // samples
	rateLength     = 5   // samples that a rate is taken over
)

// A Monitor watches the pipelines of a process, and adds to their snapshots what takes time to see.
type Monitor struct {
	version, host string
	started       time.Time
	snapshots     []func() Pipeline

	mu     sync.Mutex
	trails []trail // one for each pipeline
}

// A trail is the past of one pipeline.
type trail struct {
	History
	samples []sample // the last rateLength, the oldest first
}

type sample struct {
	at      time.Time
	records int64
	routes  map[[2]string]int64
}

// NewMonitor samples each pipeline until ctx ends.
func NewMonitor(ctx context.Context, version string, snapshots []func() Pipeline) *Monitor {
	m := &Monitor{version: version, started: time.Now(), snapshots: snapshots, trails: make([]trail, len(snapshots))}
	m.host, _ = os.Hostname() // it is only shown
	m.sample()
	go func() {
		for ticks := time.Tick(sampleInterval); ; m.sample() {
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
		}
	}()
	return m
}

func (m *Monitor) sample() {
	for i, snapshot := range m.snapshots {
		p := snapshot()
		now := sample{time.Now(), p.Records, map[[2]string]int64{}}
		for _, r := range p.Routes {
			now.routes[[2]string{r.Topic, r.Table}] = r.Records
		}
		m.mu.Lock()
		t := &m.trails[i]
		if len(t.samples) > 0 {
			then := t.samples[0]
			t.Rate = keepLast(t.Rate, float32(rate(now.records-then.records, now.at.Sub(then.at))), historyLength)
			t.LagSeconds = keepLast(t.LagSeconds, float32(p.LagSeconds), historyLength)
		}
		t.samples = keepLast(t.samples, now, rateLength)
		m.mu.Unlock()
	}
}

func keepLast[T any](values []T, value T, length int) []T {
	return append(values[max(0, len(values)+1-length):], value)
}

func rate(count int64, span time.Duration) float64 {
	return float64(max(0, count)) / max(span, sampleInterval).Seconds()
}

// Status returns the process as it is now. Pipelines of the same name are told apart by a number.
func (m *Monitor) Status() Status {
	status := Status{Format: statusFormat, Version: m.version, Host: m.host, Started: m.started, Time: time.Now()}
	taken := map[string]bool{}
	for i, snapshot := range m.snapshots {
		p := snapshot()
		for name, n := p.Name, 2; taken[p.Name]; n++ {
			p.Name = fmt.Sprintf("%s#%d", name, n)
		}
		taken[p.Name] = true

		m.mu.Lock()
		t := m.trails[i]
		then := t.samples[0]
		p.History = History{slices.Clone(t.Rate), slices.Clone(t.LagSeconds)}
		m.mu.Unlock()
		span := status.Time.Sub(then.at)
		p.Rate = rate(p.Records-then.records, span)
		for i, r := range p.Routes {
			p.Routes[i].Rate = rate(r.Records-then.routes[[2]string{r.Topic, r.Table}], span)
		}
		status.Pipelines = append(status.Pipelines, p)
	}
	return status
}
