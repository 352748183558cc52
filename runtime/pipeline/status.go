package pipeline

import (
	"cmp"
	"fmt"
	"time"

	"cqlflow/functions/sink"
	"cqlflow/runtime/ops"
)

const (
	// stallLimit is how long a pipeline may hold work and finish none before it counts as stuck.
	stallLimit = 15 * time.Second
	// withheldLimit outlasts the time that a Pulsar consumer takes to rule out entries that never come.
	withheldLimit = 40 * time.Second
)

// Snapshot describes a watched pipeline. Any goroutine may call it, at any time.
func (p *Pipeline) Snapshot() ops.Pipeline {
	w := p.watch
	s := ops.Pipeline{Name: p.Config.Name, Kind: "sink", Broker: "pulsar", Errors: w.journal.Recent()}
	if p.Config.Kafka != nil {
		s.Broker = "kafka"
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	var lag time.Duration
	var stall string
	if p.Config.Source == nil {
		lag, stall = p.describeSink(&s)
	} else {
		lag, stall = p.describeSource(&s)
	}
	running := p.running.Load()
	_, database := w.silence(theDatabase)
	_, broker := w.silence(theBroker)
	s.State, s.Reason, s.Restarts = ops.Running, cmp.Or(database, broker, stall), w.restarts
	switch {
	case !running:
		s.State, s.Reason, lag = w.phase, w.whyDown(s.Errors), time.Since(w.downSince)
		if w.phase == ops.Stopped {
			lag = 0
		}
	case s.Reason != "":
		s.State = ops.Stuck
	}
	if running {
		w.phase, w.failure, w.downSince = ops.Stopping, nil, time.Now().Add(-lag)
	}
	s.Reason, s.LagSeconds = ops.Shorten(s.Reason), lag.Round(time.Millisecond).Seconds()
	return s
}

// whyDown gives the failure that stopped the pipeline, or what it has last said about starting.
func (w *watch) whyDown(errors []ops.Error) string {
	switch {
	case w.failure != nil:
		return w.failure.Error()
	case w.phase == ops.Starting && len(errors) > 0 && errors[0].Detail != "":
		return errors[0].Message + " (" + errors[0].Detail + ")"
	}
	return ""
}

// describeSink adds a sink's counts, and returns its lag and why it is making no progress, if it is not.
func (p *Pipeline) describeSink(s *ops.Pipeline) (lag time.Duration, stall string) {
	w, stats := p.watch, &p.Stats
	s.Received, s.Records, s.Failed = stats.Received.Load(), stats.Written.Load(), stats.Failed.Load()
	s.DeadLettered, s.Dropped, s.Retries = stats.DeadLettered.Load(), stats.Dropped.Load(), stats.Retries.Load()
	s.Backlog = w.backlog // which is replaced, never changed
	for _, r := range stats.Routes() {
		s.Routes = append(s.Routes, ops.Route{
			Topic: r.Topic, Table: r.Table, Records: r.Written.Load(), Failed: r.Failed.Load(), DeadLettered: r.DeadLettered.Load(),
			BatchRows: histogram(&r.BatchRows, 1), WriteSeconds: histogram(&r.LatencyMicros, 1e6),
		})
	}
	withheld, stalled := w.withheld.length(s.Received), stats.Stalled()
	switch {
	case stats.Waiting():
		stall = fmt.Sprintf("%s: %v", waitingForCassandra, stats.LastOutage())
	case stalled > stallLimit:
		stall = fmt.Sprintf("it holds records, and has finished none for %s", stalled.Round(time.Second))
	case withheld > withheldLimit:
		stall = fmt.Sprintf("the broker has records for it, and none has arrived for %s", withheld.Round(time.Second))
	}
	silence, _ := w.silence(theBroker) // in which anything may have been published
	return max(stats.Lag(), withheld, silence), stall
}

const waitingForCassandra = "waiting for Cassandra"

func histogram(h *sink.Histogram, scale float64) *ops.Histogram {
	count, sum, atMost := h.Read(scale)
	return &ops.Histogram{Count: count, Sum: sum, AtMost: atMost}
}
