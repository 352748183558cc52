package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"cqlflow/codec/commitlog"
	"cqlflow/functions"
	"cqlflow/runtime/cdclog"
	"cqlflow/runtime/config"
	"cqlflow/runtime/kafka"
	"cqlflow/runtime/ops"
)

const (
	lookInterval = time.Second
	// healthySpell is how long a pipeline must stay ready for its earlier failures to be forgotten.
	healthySpell = 5 * time.Minute
	// cdc_raw is reported when it reaches the first share, and again once it has been below the second.
	cdcRawWarning, cdcRawCalm = 0.5, 0.45
)

// OpenWatched is Open, and tells of a failure unless the fault is in the configuration.
func (p *Pipeline) OpenWatched(ctx context.Context, problems config.Problems) error {
	err := p.Open(ctx, problems)
	if err != nil && ctx.Err() == nil && !holds[*InvalidError](err) {
		return p.giveUp(ctx, err)
	}
	return err
}

// Supervise is runStandalone for a watched pipeline. It starts it again after a failure that this might
// mend, and tells those under `notify` when it gives up and when cdc_raw is filling.
func (p *Pipeline) Supervise(ctx context.Context, untilIdle time.Duration) error {
	return p.supervise(ctx, func(again bool) error {
		if again {
			if s := p.Config.Source; s != nil {
				s.FailoverPolicy = "BACKLOG" // skipping to now, or backfilling again, is for a start that a person asks for
			}
			if err := p.Open(ctx, nil); err != nil {
				return err
			}
		}
		defer p.watchDatabase(ctx)()
		return p.runStandalone(ctx, untilIdle)
	})
}

func (p *Pipeline) supervise(ctx context.Context, run func(again bool) error) error {
	look := &lookout{Pipeline: p}
	looking, stop := context.WithCancel(ctx)
	defer look.tasks.Wait()
	defer stop()
	look.tasks.Go(func() {
		for functions.Sleep(looking, lookInterval) {
			look.inspect(looking, p.Snapshot())
		}
	})

	backoff := p.Config.Sink.Retry
	backoff.MaxRetries = p.Config.Ops.RestartAttempts
	for failures, again := 0, false; ; again = true {
		err := run(again)
		if err == nil || ctx.Err() != nil {
			p.enter(ops.Stopped, nil)
			return err
		}
		// What stops a pipeline that has never run is its set-up, as with a wrong password.
		if !p.running.everTrue() || isFinal(err) {
			return p.giveUp(ctx, err)
		}
		if look.recovered.Swap(false) {
			failures = 0
		}
		failures++
		delay, allowed := backoff.Delay(failures)
		if !allowed {
			if failures > 1 {
				err = fmt.Errorf("%s failed again after restartAttempts (%d) restarts: %w", p.Config.Name, failures-1, err)
			}
			return p.giveUp(ctx, err)
		}
		p.Log.Error("the pipeline failed, and will be restarted", "in", delay, "attempt", failures, "of", backoff.MaxRetries, "error", err)
		p.enter(ops.Restarting, err)
		p.Close()
		if !functions.Sleep(ctx, delay) {
			return ctx.Err()
		}
	}
}

// isFinal reports whether a failure needs a person: a restart would meet it again, or do harm.
func isFinal(err error) bool {
	_, inSetUp := settingFault(err)
	return inSetUp || functions.IsFinal(err) || kafka.IsRefusal(err) || holds[*InvalidError](err) ||
		holds[*cdclog.DamageError](err) || holds[*commitlog.UnsupportedError](err)
}

func holds[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func (p *Pipeline) enter(phase ops.State, failure error) {
	w := p.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.phase, w.failure = phase, failure; phase == ops.Restarting {
		w.restarts++
	}
}

func (p *Pipeline) giveUp(ctx context.Context, err error) error {
	p.enter(ops.Failed, err)
	p.notify(ctx, notice{Event: "gaveUp", summary: "has given up", Reason: err.Error()})
	return err
}

// A lookout follows a pipeline's snapshots for what lasts or changes from one to the next.
type lookout struct {
	*Pipeline
	tasks sync.WaitGroup

	readySince time.Time
	restarts   int64
	recovered  atomic.Bool // it has had a healthy spell since this was last cleared
	filling    bool
}

func (l *lookout) inspect(ctx context.Context, s ops.Pipeline) {
	if s.State != ops.Running || s.Restarts != l.restarts || l.readySince.IsZero() {
		l.readySince, l.restarts = time.Now(), s.Restarts
	} else if time.Since(l.readySince) >= healthySpell {
		l.recovered.Store(true)
	}
	switch share := s.CDCRaw.Share(); {
	case share >= cdcRawWarning && !l.filling:
		l.filling = true
		l.tasks.Go(func() {
			l.notify(ctx, notice{Event: "cdcRawFilling", summary: "reads a cdc_raw that is over half full", Reason: s.CDCRaw.Describe()})
		})
	case share < cdcRawCalm && s.CDCRaw != nil:
		l.filling = false
	}
}

// A runFlag says whether a pipeline is running, and whether it ever has been.
type runFlag struct{ now, ever atomic.Bool }

func (f *runFlag) Load() bool     { return f.now.Load() }
func (f *runFlag) everTrue() bool { return f.ever.Load() }

func (f *runFlag) Store(running bool) {
	if f.now.Store(running); running {
		f.ever.Store(true)
	}
}
