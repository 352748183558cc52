package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"cqlflow/codec/commitlog"
	"cqlflow/functions"
	"cqlflow/functions/sink"
	"cqlflow/runtime/cdclog"
	"cqlflow/runtime/config"
	"cqlflow/runtime/ops"
)

var errOutage = errors.New("an outage")

func newWatched(settings config.Ops) *Pipeline {
	retry := functions.Retry{InitialInterval: time.Second, MaxInterval: 5 * time.Second}
	p := &Pipeline{Config: &config.Config{Name: "orders", Sink: sink.Settings{Retry: retry}, Ops: settings}, Log: slog.New(slog.DiscardHandler)}
	p.Watch()
	return p
}

// runFor pretends that a pipeline runs for a time.
func runFor(p *Pipeline, d time.Duration) {
	p.running.Store(true)
	time.Sleep(d)
	p.running.Store(false)
}

func wantState(t *testing.T, p *Pipeline, want string) {
	t.Helper()
	synctest.Wait()
	s := p.Snapshot()
	if got := fmt.Sprintf("%s, lag %g: %s", s.State, s.LagSeconds, s.Reason); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestRestartsBackOffAndEnd(t *testing.T) {
	for name, c := range map[string]struct {
		attempts int
		lives    map[int]time.Duration // of the runs that get as far as running
		err      error
		starts   string
	}{
		"an outage":         {5, map[int]time.Duration{0: 0}, errOutage, "[0s 1s 3s 7s 12s 17s]"},
		"no attempts":       {0, map[int]time.Duration{0: 0}, errOutage, "[0s]"},
		"a short life":      {2, map[int]time.Duration{0: 0, 2: time.Minute}, errOutage, "[0s 1s 3s]"},
		"a healthy spell":   {2, map[int]time.Duration{0: 0, 2: time.Hour}, errOutage, "[0s 1s 3s 1h0m4s 1h0m6s]"},
		"it has never run":  {5, nil, errOutage, "[0s]"},
		"a final failure":   {5, map[int]time.Duration{0: 0}, errors.Join(errOutage, functions.Final(errOutage)), "[0s]"},
		"damage in the log": {5, map[int]time.Duration{0: 0}, &cdclog.DamageError{Err: errOutage}, "[0s]"},
		"an encrypted log":  {5, map[int]time.Duration{0: 0}, &commitlog.UnsupportedError{}, "[0s]"},
		"a wrong file":      {5, map[int]time.Duration{0: 0}, &InvalidError{}, "[0s]"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, began := newWatched(config.Ops{RestartAttempts: c.attempts}), time.Now()
				var starts []time.Duration
				err := p.supervise(t.Context(), func(again bool) error {
					if again != (len(starts) > 0) {
						t.Errorf("again is %t at run %d", again, len(starts))
					}
					starts = append(starts, time.Since(began))
					if life, runs := c.lives[len(starts)-1]; runs {
						runFor(p, life)
					}
					return c.err
				})
				if s := p.Snapshot(); !errors.Is(err, c.err) || fmt.Sprint(starts) != c.starts || s.State != ops.Failed || int(s.Restarts) != len(starts)-1 {
					t.Errorf("got %v after starts at %v, and it is %s with %d restarts", err, starts, s.State, s.Restarts)
				}
			})
		})
	}
}

func TestARestartingPipelineIsNotReadyAndCanBeStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newWatched(config.Ops{RestartAttempts: 5})
		p.Config.Sink.Retry = functions.Retry{InitialInterval: time.Hour, MaxInterval: time.Hour}
		wantState(t, p, "starting, lag 0: ")
		ctx, stop := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() {
			ended <- p.supervise(ctx, func(bool) error { runFor(p, 10500*time.Millisecond); return errOutage })
		}()
		time.Sleep(5 * time.Second)
		wantState(t, p, "running, lag 0: ")
		time.Sleep(25 * time.Second)
		wantState(t, p, "restarting, lag 20: an outage")
		stop()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

// A gaugedTopic is a broker that delivers nothing.
type gaugedTopic struct {
	functions.Consumer
	backlog                atomic.Int64
	silent, down, caughtUp atomic.Bool
}

func (g *gaugedTopic) CaughtUp(context.Context) bool { return g.caughtUp.Load() }

func (g *gaugedTopic) Backlog(ctx context.Context) (map[string]int64, error) {
	switch {
	case g.silent.Load():
		<-ctx.Done()
		return nil, ctx.Err()
	case g.down.Load():
		return nil, errors.New("refused")
	}
	return map[string]int64{"in": g.backlog.Load()}, nil
}

func TestASinkThatGetsNothing(t *testing.T) {
	for want, befall := range map[string]func(*gaugedTopic){
		"running, lag 0: ": func(g *gaugedTopic) { g.backlog.Store(3); g.caughtUp.Store(true) },
		"stuck, lag 61: out of touch with the broker for 1m1s":                       func(g *gaugedTopic) { g.silent.Store(true) },
		"stuck, lag 61: out of touch with the broker for 1m1s: refused":              func(g *gaugedTopic) { g.down.Store(true) },
		"stuck, lag 59: the broker has records for it, and none has arrived for 59s": func(g *gaugedTopic) { g.backlog.Store(3) },
	} {
		synctest.Test(t, func(t *testing.T) {
			p, topic := newWatched(config.Ops{}), new(gaugedTopic)
			p.running.Store(true)
			defer p.watchBacklog(t.Context(), topic)()
			time.Sleep(time.Hour + time.Second)
			wantState(t, p, "running, lag 0: ")
			befall(topic)
			time.Sleep(time.Minute)
			wantState(t, p, want)
			topic.backlog.Store(0)
			topic.silent.Store(false)
			topic.down.Store(false)
			time.Sleep(askTime + askInterval)
			wantState(t, p, "running, lag 0: ")
		})
	}
}

func TestAStartingPipelineSaysWhatItWaitsFor(t *testing.T) {
	p := newWatched(config.Ops{})
	p.Log.Warn("cannot reach Cassandra", "error", errOutage)
	if s := p.Snapshot(); s.State != ops.Starting || !strings.Contains(s.Reason, "cannot reach Cassandra (error: an outage)") {
		t.Errorf("got %+v", s)
	}
}
