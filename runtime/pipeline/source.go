package pipeline

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"cqlflow/codec/commitlog"
	"cqlflow/functions"
	"cqlflow/functions/source"
	"cqlflow/runtime/cassandra"
	"cqlflow/runtime/cdclog"
	"cqlflow/runtime/config"
)

// flushTime is how long the broker is given to take a source's last messages.
const flushTime = 2 * time.Second

// capture is what a source has open.
type capture struct {
	peek     bool // leave the log and the state as they are
	noLog    bool // do not even open them
	node     *cassandra.Node
	hostID   string
	log      atomic.Pointer[cdclog.Log]
	captured []*commitlog.Table
	dedup    string // never "auto"
	merging  atomic.Bool

	backfills backfills
}

// openSource checks the settings against the tables, and opens the log. An error is an outage.
func (p *Pipeline) openSource(ctx context.Context) (problems config.Problems, err error) {
	s, c := p.Config.Source, &p.capture
	if c.node == nil {
		c.node = cassandra.NewNode(p.Config.Cassandra, p.Log)
	}
	snapshot, err := c.node.Schema(ctx)
	if err != nil {
		return p.settingProblems(err)
	}
	c.hostID, c.captured = snapshot.HostID, capturedTables(&s.Settings, snapshot)
	for _, found := range source.Check(&s.Settings, c.captured) {
		problems = append(problems, p.Config.Problem(found.Key, found.Message, found.Warning))
	}
	if len(c.captured) == 0 && len(s.Named) == 0 && len(s.Include) > 0 {
		problems = append(problems, p.Config.Problem("cdc.include", "matches no table that has cdc = true; waiting for one", true))
	}
	if c.dedup, err = p.dedup(ctx); err != nil {
		return nil, err
	}
	if s.Directory == "" || c.noLog { // a merger has none, and a reader without one has been told
		return problems, nil
	}
	log, err := cdclog.Open(ctx, cdclog.Options{
		Directory: s.Directory, StateDirectory: s.StateDirectory, Read: s.Read, FailoverPolicy: s.FailoverPolicy,
		SkipDamage: s.SkipDamage, Peek: c.peek, Wants: s.Wants, Named: s.Named, Discovers: s.Discovers,
		Node: c.node, Retry: s.Retry, Log: p.Log,
	})
	c.log.Store(log)
	found, err := p.settingProblems(err)
	return append(problems, found...), err
}

// capturedTables returns the named tables that exist, and those that are discovered.
func capturedTables(s *source.Settings, snapshot cdclog.Snapshot) (tables []*commitlog.Table) {
	named := source.Settings{Named: s.Named}
	for _, schema := range snapshot.Keyspaces {
		for _, row := range schema.Tables {
			if !named.Wants(schema.Keyspace, row.Name) && (!row.CDC || !s.Wants(schema.Keyspace, row.Name)) {
				continue
			}
			if table, err := schema.Table(row); err == nil { // the log reports one that it cannot decode
				tables = append(tables, table)
			}
		}
	}
	return tables
}

// settingProblems takes the faults of the set-up out of an error, which may be several joined.
func (p *Pipeline) settingProblems(err error) (problems config.Problems, rest error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			found, other := p.settingProblems(part)
			problems, rest = append(problems, found...), errors.Join(rest, other)
		}
		return problems, rest
	}
	if fault, ok := settingFault(err); ok {
		return config.Problems{p.Config.Problem(fault.Key, fault.Message, false)}, nil
	}
	return nil, err
}

// A SourceHost is the broker that a source publishes to.
type SourceHost interface {
	NewPublisher(ctx context.Context) (functions.Publisher, error)
	functions.ExchangeHost
}

// RunSource runs a source until ctx ends, it fails, or it has been idle for untilIdle, if that is
// not 0. It saves the position.
func (p *Pipeline) RunSource(ctx context.Context, host SourceHost, untilIdle time.Duration) (err error) {
	defer p.sourceStopped()
	o, dedup := p.sourceOptions(untilIdle), p.capture.dedup
	p.capture.merging.Store(dedup == "merge")
	if log := p.capture.log.Load(); log != nil {
		if err := log.SetMerged(dedup == "merge"); err != nil {
			return err
		}
	}
	switch {
	case dedup == "merge":
		return p.runMerged(ctx, host, o)
	case dedup == "primary":
		o.Owns = p.isFirstReplica
	case p.Config.Source.Dedup == "auto":
		defer inBackground(ctx, p.watchReplicas)()
	}
	if o.Publisher, err = host.NewPublisher(ctx); err != nil {
		return err
	}
	return p.followLog(ctx, o)
}

func (p *Pipeline) sourceOptions(untilIdle time.Duration) source.Options {
	o := source.Options{
		Settings: p.Config.Source.Settings, Rows: p.cluster.Rows(p.capture.node), UntilIdle: untilIdle, Stats: &p.SourceStats, Logger: p.Log,
		Started: func() {
			p.running.Store(true)
			p.Log.Info("source started", "tables", len(p.capture.captured), "dedup", p.capture.dedup)
		},
	}
	for _, table := range p.capture.captured {
		o.Tables = append(o.Tables, table.Table)
	}
	return o
}

// followLog runs a source on the node's log and the backfill. It closes them, after the publisher.
func (p *Pipeline) followLog(ctx context.Context, o source.Options) error {
	backfill, err := p.openBackfill(ctx)
	if err == nil {
		if o.Log = p.capture.log.Load(); backfill != nil {
			o.Backfill = backfill
		}
		err = source.Run(ctx, o)
	}
	flush, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTime)
	defer cancel()
	o.Publisher.Close(flush)
	if backfill != nil {
		err = errors.Join(err, backfill.Close())
	}
	return errors.Join(err, p.capture.log.Swap(nil).Close())
}

func (p *Pipeline) sourceStopped() {
	p.running.Store(false)
	stats := &p.SourceStats
	counts := []any{
		"changes", stats.Changes.Load(), "published", stats.Published.Load(), "filtered", stats.Filtered.Load(),
		"deadLettered", stats.DeadLettered.Load(), "unconfirmed", stats.Unconfirmed.Load(),
	}
	if p.merging() {
		counts = append(counts, "relayed", p.readerStats.Relayed.Load(), "duplicates", p.mergeStats.Duplicates.Load())
	}
	p.Log.Info("source stopped", counts...)
}

// sourceLag is how far behind its log, or its share of the events topic, a source is.
func (p *Pipeline) sourceLag() time.Duration {
	if p.merging() {
		return max(p.readerStats.Lag(), p.mergeStats.Lag())
	}
	return p.SourceStats.Lag()
}

// logStats reports false while no log is open. It is safe from any goroutine.
func (p *Pipeline) logStats() (cdclog.Stats, bool) {
	if log := p.capture.log.Load(); log != nil {
		return log.Stats(), true
	}
	return cdclog.Stats{}, false
}

func (p *Pipeline) closeSource() {
	if log := p.capture.log.Swap(nil); log != nil {
		_ = log.Close() // it has not been read, so there is nothing to save
	}
	if p.capture.node != nil {
		p.capture.node.Close()
		p.capture.node = nil
	}
}
