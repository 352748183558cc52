package backfill

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"cqlflow/codec/change"
	"cqlflow/codec/cql"
	"cqlflow/functions"
	"cqlflow/functions/source"
)

const (
	// scanners is how many ranges are read at once. Each holds one page.
	scanners = 4
	// pagesPerSecond makes pages small under a rate, so that rows flow evenly and are fresh when sent.
	pagesPerSecond = 20
)

// scanAll scans one table after another.
func (l *Log) scanAll() {
	for l.work.Err() == nil {
		ctx, j := l.takeJob()
		if j == nil {
			select {
			case <-l.queued:
			case <-time.After(reportInterval):
				l.checkShares()
			case <-l.work.Done():
			}
			continue
		}
		if err := l.scanTable(ctx, j); err != nil && ctx.Err() == nil {
			if isRefusal(err) {
				err = functions.Final(fmt.Errorf("%w; allow the read, or set backfill: false for the table", err))
			}
			l.fail(fmt.Errorf("backfill of %s: %w", j.Table, err))
		}
	}
}

// takeJob returns the next job to begin, if any, and a context that ends with it.
func (l *Log) takeJob() (ctx context.Context, j *job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.jobs, func(j *job) bool { return j.stop == nil && !j.Ended() }); i >= 0 {
		j = l.jobs[i]
		ctx, j.stop = context.WithCancel(l.work)
	}
	return ctx, j
}

// scanTable looks at the ring again at the end, and goes on until it has covered all that was ever its share.
func (l *Log) scanTable(ctx context.Context, j *job) error {
	if !functions.Sleep(ctx, time.Until(j.notBefore)) {
		return ctx.Err()
	}
	var scanned Ranges
	for {
		var ring Ring
		if err := l.patiently(ctx, j, func() (err error) {
			ring, err = l.Database.Ring(ctx, j.keyspace)
			return err
		}); err != nil {
			return err
		}
		var todo Ranges
		l.update(func() { todo = l.plan(j, ring).minus(scanned) })
		if len(todo) == 0 {
			return l.hand(ctx, &batch{mark: mark{job: j, last: true}})
		}
		if scanned = scanned.Union(todo); !ring.Opaque {
			todo = todo.cut(scanners * scanners)
		}
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(scanners)
		for _, r := range todo {
			group.Go(func() error { return l.scanRange(ctx, j, r, ring.Opaque) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
}

// scanRange hands over a range's rows, a page at a time.
func (l *Log) scanRange(ctx context.Context, j *job, r Range, opaque bool) error {
	query, at := Query{Range: r}, cursor{opaque: opaque}
	for {
		page, scanned, err := l.read(ctx, j, &query)
		if err != nil {
			return err
		}
		changes, err := changesOf(&query, page.Rows, at.partition, scanned)
		if err != nil {
			return err
		}
		b := &batch{mark: at.advance(r, page, changes), changes: changes, window: l.window(query.Table.Table)}
		b.job, query.From = j, page.Next
		if err := l.hand(ctx, b); err != nil || len(page.Next) == 0 {
			return err
		}
	}
}

// A cursor is how far the scan of a range has got.
type cursor struct {
	opaque    bool
	partition []byte // that of the last row
	loose     int    // the changes since the last token that was finished
}

// advance moves past a page, and returns what its commit will mean.
func (c *cursor) advance(r Range, page *Page, changes []source.Change) mark {
	m, before := mark{rows: len(changes)}, c.loose
	c.loose += len(changes)
	switch {
	case len(page.Next) == 0:
		m.covers, c.loose = r, 0
	case len(page.Rows) > 0:
		last := &page.Rows[len(page.Rows)-1]
		if !c.opaque && !bytes.Equal(last.PartitionKey, c.partition) {
			begins := slices.IndexFunc(changes, func(c source.Change) bool { return bytes.Equal(c.Events[0].PartitionKey, last.PartitionKey) })
			m.covers, c.loose = Range{r.After, last.Token - 1}, len(changes)-max(begins, 0) // the partition may go on
		}
		c.partition = bytes.Clone(last.PartitionKey)
	}
	m.loose = c.loose - before
	return m
}

// read gets the next page, by the table's newest definition, and says when the read began.
func (l *Log) read(ctx context.Context, j *job, q *Query) (page *Page, began time.Time, err error) {
	if q.Rows = j.pageRows(); l.Rate > 0 {
		q.Rows = max(1, min(q.Rows, l.Rate/pagesPerSecond))
	}
	attempt := func() (err error) {
		began = time.Now()
		if q.Table = l.table(j.id); q.Table == nil {
			return nil
		}
		captures := l.Settings.Captures(q.Table.Keyspace, q.Table.Name)
		q.Whole = !slices.ContainsFunc(captures, func(c source.Capture) bool { return c.Content == "change" })
		if page, err = l.Database.Scan(ctx, *q); err != nil {
			q.Rows = max(1, q.Rows/2) // it may have been too much to read in time
		}
		return err
	}
	for {
		if err := l.patiently(ctx, j, attempt); err != nil {
			return nil, began, err
		}
		if page != nil {
			j.sized(page)
			return page, began, nil
		}
		// Either the node has yet to create the table, or the survey will find it dropped and end the job.
		functions.Sleep(ctx, surveyInterval)
	}
}

// window allows a second's worth of rows to await the broker, besides those that are held for netting.
func (l *Log) window(t *cql.Table) int {
	var net time.Duration
	for _, c := range l.Settings.Captures(t.Keyspace, t.Name) {
		net = max(net, c.Net)
	}
	return int(min(float64(l.Rate)*(time.Second+net).Seconds(), math.MaxInt32))
}

// changesOf gives a change for each row, and one for the static columns of each partition after the given one.
func changesOf(q *Query, rows []Row, partition []byte, scanned time.Time) ([]source.Change, error) {
	s := change.Snapshotter{Table: q.Table, Whole: q.Whole, Now: scanned.Unix()}
	changes, lastKey := make([]source.Change, 0, len(rows)), len(q.Table.PrimaryKey())-1
	add := func(events []change.Event, err error) error {
		if len(events) > 0 {
			changes = append(changes, source.Change{Table: q.Table, Events: events, Scanned: scanned})
		}
		return err
	}
	for _, row := range rows {
		var err error
		if !bytes.Equal(row.PartitionKey, partition) {
			partition, err = row.PartitionKey, add(s.Static(row.PartitionKey, row.Columns))
		}
		if err == nil && (row.Columns[lastKey].Data != nil || !hasStatics(q.Table.Table)) {
			err = add(s.Row(row.PartitionKey, row.Columns))
		}
		if err != nil {
			return nil, err
		}
	}
	return changes, nil
}

// hasStatics tells a partition that has no rows from a row of a compact table, whose key may end in nulls.
func hasStatics(t *cql.Table) bool {
	return slices.ContainsFunc(t.Columns, func(c cql.Column) bool { return c.Role == cql.Static })
}

func (l *Log) hand(ctx context.Context, b *batch) error {
	select {
	case l.batches <- b:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*source.RefusedError](err)
	return refused
}

// patiently waits out an outage.
func (l *Log) patiently(ctx context.Context, j *job, attempt func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	waiting := false
	wait := func(change int) {
		l.update(func() { j.wait(change) })
		waiting = change > 0
	}
	defer func() {
		if waiting {
			wait(-1)
		}
	}()
	return l.Settings.Retry.Do(ctx, attempt, func(err error) bool {
		if isRefusal(err) {
			return false
		}
		l.Logger.Warn("a backfill is waiting for Cassandra", "table", j.Table, "error", err)
		if !waiting {
			wait(1)
		}
		return true
	})
}
