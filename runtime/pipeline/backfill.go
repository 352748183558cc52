package pipeline

import (
	"context"

	"cqlflow/functions/backfill"
	"cqlflow/functions/source"
)

// backfills is what a source has open for publishing existing rows.
type backfills struct{}

// A backfillLog must be closed, which saves its progress, before the commit log, which holds the lock.
type backfillLog interface {
	source.Log
	Close() error
}

// openBackfill returns nil if this process publishes no existing rows.
func (p *Pipeline) openBackfill(context.Context) (backfillLog, error) { return nil, nil }

// BackfillProgress returns the backfills of this run. It is safe from any goroutine.
func (p *Pipeline) BackfillProgress() []backfill.Progress { return nil }
