package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/spelling"
	"cqlflow/functions"
	"cqlflow/functions/backfill"
	"cqlflow/runtime/cdclog"
	"cqlflow/runtime/config"
)

const (
	backfillPollInterval = 200 * time.Millisecond
	backfillLogInterval  = 10 * time.Second
	// sourceRestartTime is how long a source that was handed a backfill may be away.
	sourceRestartTime = 15 * time.Second
	// Under dedup: merge, a backfill ends on the events topic. This process's merger then goes on until it has
	// been idle for mergeIdleTime, or on a busy cluster for mergeTime.
	mergeIdleTime = time.Second
	mergeTime     = 30 * time.Second
)

// BackfillOptions says which rows Backfill publishes.
type BackfillOptions struct {
	Tables []string // as keyspace.table; none for all that are captured
	// OwnShare leaves the rest of the ring to the other nodes.
	OwnShare bool
	// Show is called several times a second with the progress of each table.
	Show func([]backfill.Progress)
}

// A TableError is a table that was asked for, and is not captured.
type TableError struct{ error }

var errBackfillUnfinished = errors.New("stopped before the backfill was done; it goes on when the source or this command next runs")

// Backfill opens a source, in place of Open, publishes tables' rows, and returns how that went. One process alone
// must publish a node's rows and changes, or an old row could follow a newer one. So it hands the work to the
// source that has the state directory, and only if there is none is that source itself.
func (p *Pipeline) Backfill(ctx context.Context, problems config.Problems, o BackfillOptions) ([]backfill.Progress, error) {
	order := &backfillOrder{store: cdclog.Backfills(p.Config.Source.StateDirectory), show: o.Show}
	handOver, err := order.store.InUse()
	if err != nil {
		return nil, err
	}
	p.capture.noLog, p.capture.backfills.onRequest = handOver, true
	if err := p.Open(ctx, problems); err != nil {
		return nil, err
	}
	if order.tables, err = chooseTables(p.capture.captured, o.Tables); err != nil {
		return nil, err
	}
	if !o.OwnShare {
		p.warnOfOtherPublishers(ctx, order.tables, "run this with --this-node on each node")
	}
	for _, t := range order.tables {
		if err := order.store.Ask(backfill.Request{Table: t.ID, OwnShare: o.OwnShare}); err != nil {
			return nil, err
		}
	}
	if handOver {
		p.Log.Info("the running source has been asked to backfill; it goes on even if this command is stopped", "tables", len(order.tables))
		err = p.followSource(ctx, order)
	} else {
		err = p.runUntilBackfilled(ctx, order)
	}
	if err != nil {
		return nil, err
	}
	return order.outcome()
}

func chooseTables(captured []*commitlog.Table, names []string) (chosen []*commitlog.Table, err error) {
	if len(names) == 0 && len(captured) == 0 {
		return nil, TableError{errors.New("the file captures no table that has cdc = true, so there is nothing to backfill")}
	} else if len(names) == 0 {
		return captured, nil
	}
	var known []string
	for _, t := range captured {
		known = append(known, t.Keyspace+"."+t.Name)
	}
	for _, name := range names {
		i := slices.Index(known, strings.ReplaceAll(name, `"`, ""))
		if i < 0 {
			advice := cmp.Or(didYouMean(spelling.Nearest(name, known)),
				"; give KEYSPACE.TABLE for one that has cdc = true, and a section or a match in cdc.include")
			return nil, TableError{fmt.Errorf("%q is not a table that the file captures%s", name, advice)}
		}
		if !slices.Contains(chosen, captured[i]) {
			chosen = append(chosen, captured[i])
		}
	}
	return chosen, nil
}

// A backfillOrder is the tables that were asked for, followed through the state directory.
type backfillOrder struct {
	store  cdclog.Backfills
	tables []*commitlog.Table
	show   func([]backfill.Progress)
}

// look returns each table's progress, and whether all have ended.
func (o *backfillOrder) look() (progress []backfill.Progress, ended bool, err error) {
	// A request is removed after the state that answers it is saved, so they are read the other way round.
	requests, err := o.store.Requests()
	if err != nil {
		return nil, false, err
	}
	state, err := o.store.Load()
	if err != nil {
		return nil, false, err
	}
	ended = true
	for _, t := range o.tables {
		now := backfill.Progress{Table: t.Keyspace + "." + t.Name, State: backfill.Dropped}
		if slices.ContainsFunc(requests, func(r backfill.Request) bool { return r.Table == t.ID }) {
			now.State = backfill.Queued
		} else if record, found := state[t.ID]; found {
			now = record.Progress
		}
		progress, ended = append(progress, now), ended && now.Ended()
	}
	return progress, ended, nil
}

// await shows the progress until all have ended or ctx does, or each, which is called in between, fails.
func (o *backfillOrder) await(ctx context.Context, each func([]backfill.Progress) error) error {
	for ctx.Err() == nil {
		progress, ended, err := o.look()
		if err != nil || ended {
			return err
		}
		o.show(progress)
		if err := each(progress); err != nil {
			return err
		}
		functions.Sleep(ctx, backfillPollInterval)
	}
	return nil
}

func (o *backfillOrder) outcome() ([]backfill.Progress, error) {
	progress, ended, err := o.look()
	if err == nil && !ended {
		return nil, errBackfillUnfinished
	}
	for _, p := range progress {
		if p.State == backfill.Dropped {
			err = errors.Join(err, fmt.Errorf("%s was not backfilled: it was dropped, or the running source does not capture it", p.Table))
		}
	}
	return progress, err
}

func (p *Pipeline) followSource(ctx context.Context, order *backfillOrder) error {
	loggedAt, seenAt, probedAt := time.Now(), time.Now(), time.Now()
	return order.await(ctx, func(progress []backfill.Progress) error {
		if time.Since(loggedAt) > backfillLogInterval {
			loggedAt = time.Now()
			backfill.Report(p.Log, progress)
		}
		// A probe holds the lock for an instant, in which a source could not start, so they are few.
		if time.Since(probedAt) < sourceRestartTime/3 {
			return nil
		}
		probedAt = time.Now()
		inUse, err := order.store.InUse()
		if inUse {
			seenAt = probedAt
		} else if err == nil && time.Since(seenAt) > sourceRestartTime {
			return fmt.Errorf("the source %w", errBackfillUnfinished)
		}
		return err
	})
}

func (p *Pipeline) runUntilBackfilled(ctx context.Context, order *backfillOrder) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer inBackground(ctx, func(ctx context.Context) {
		defer stop() // and if the state could not be read, the outcome says so
		if order.await(ctx, func([]backfill.Progress) error { return nil }) == nil && p.merging() {
			select {
			case <-time.After(mergeTime):
			case <-ctx.Done():
			}
		}
	})()
	if err := p.runStandalone(ctx, mergeIdleTime); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
