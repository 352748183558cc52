package pipeline

import (
	"context"
	"slices"
	"sync/atomic"

	"cqlflow/codec/commitlog"
	"cqlflow/functions/backfill"
	"cqlflow/functions/source"
	"cqlflow/runtime/cdclog"
)

// backfills is what a source has open for publishing existing rows.
type backfills struct {
	onRequest bool // start none unasked
	log       atomic.Pointer[backfill.Log]
}

// openBackfill returns nil if this process publishes no existing rows. The log must be closed, which saves its
// progress, before the commit log, which holds the lock.
func (p *Pipeline) openBackfill(ctx context.Context) (*backfill.Log, error) {
	s, c := p.Config.Source, &p.capture
	if c.peek || !s.Reads {
		return nil, nil
	}
	log, err := backfill.Open(ctx, backfill.Options{
		Settings: &s.Settings, Rate: s.BackfillRate, Readers: s.Readers, OnRequest: c.backfills.onRequest,
		// A source that starts again within the process has not skipped anything.
		Again:   s.FailoverPolicy == "FULL_SNAPSHOT" && c.backfills.log.Load() == nil,
		Catalog: c.log.Load(), Database: p.cluster.Rows(c.node), Store: cdclog.Backfills(s.StateDirectory), Logger: p.Log,
	})
	if err != nil {
		return nil, err
	}
	c.backfills.log.Store(log)
	if s.Readers > 1 && !c.backfills.onRequest {
		if placement, err := c.node.Placement(ctx, ""); err == nil && s.Readers < placement.Nodes && !log.CaughtUp() {
			p.warnOfOtherPublishers(ctx, c.captured, "run a reader beside every node, or set cdc.dedup to merge")
		}
	}
	return log, nil
}

// warnOfOtherPublishers says where a scan of the whole ring sends rows whose changes another process publishes.
// Only the events topic puts the two in order.
func (p *Pipeline) warnOfOtherPublishers(ctx context.Context, tables []*commitlog.Table, advice string) {
	c := &p.capture
	for _, t := range tables {
		placement, err := c.node.Placement(ctx, t.Keyspace)
		if err != nil || c.dedup == "merge" || placement.Nodes == 1 || c.dedup == "none" && placement.Replicas == placement.Nodes {
			continue
		}
		if slices.ContainsFunc(p.Config.Source.Captures(t.Keyspace, t.Name), func(c source.Capture) bool { return c.Content == "row" }) {
			p.Log.Warn("other nodes' sources publish some of this table's keys, so a row that changes just as it is scanned "+
				"may be sent after its newer form; to rule that out, "+advice, "table", t.String())
		}
	}
}

// backfillProgress returns the backfills of this run. It is safe from any goroutine.
func (p *Pipeline) backfillProgress() []backfill.Progress {
	if log := p.capture.backfills.log.Load(); log != nil {
		return log.Progress()
	}
	return nil
}
