package pipeline

import (
	"context"
	"errors"
	"time"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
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
	peek   bool // leave the log and the state as they are
	node   *cassandra.Node
	log    *cdclog.Log
	tables []*cql.Table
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
	tables := capturedTables(&s.Settings, snapshot)
	c.tables = nil
	for _, table := range tables {
		c.tables = append(c.tables, table.Table)
	}
	for _, found := range source.Check(&s.Settings, tables) {
		problems = append(problems, p.Config.Problem(found.Key, found.Message, found.Warning))
	}
	if len(c.tables) == 0 && len(s.Named) == 0 && len(s.Include) > 0 {
		problems = append(problems, p.Config.Problem("cdc.include", "matches no table that has cdc = true; waiting for one", true))
	}
	if s.Directory == "" { // which has been reported
		return problems, nil
	}
	c.log, err = cdclog.Open(ctx, cdclog.Options{
		Directory: s.Directory, StateDirectory: s.StateDirectory, Read: s.Read, FailoverPolicy: s.FailoverPolicy,
		SkipDamage: s.SkipDamage, Peek: c.peek, Wants: s.Wants, Named: s.Named, Discovers: s.Discovers,
		Node: c.node, Retry: s.Retry, Log: p.Log,
	})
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
	if setting, ok := errors.AsType[*cdclog.SettingError](err); ok {
		return config.Problems{p.Config.Problem(setting.Key, setting.Message, false)}, nil
	}
	if setting, ok := errors.AsType[*cassandra.SettingError](err); ok {
		return config.Problems{p.Config.Problem(setting.Key, setting.Message, false)}, nil
	}
	return nil, err
}

// RunSource runs a source until ctx ends, it fails, or it has been idle for untilIdle, if that is
// not 0. It closes the publisher, and saves the position.
func (p *Pipeline) RunSource(ctx context.Context, publisher functions.Publisher, untilIdle time.Duration) error {
	stats := &p.SourceStats
	err := source.Run(ctx, source.Options{
		Settings: p.Config.Source.Settings, Log: p.capture.log, Rows: p.cluster.Rows(p.capture.node), Publisher: publisher,
		Tables: p.capture.tables, UntilIdle: untilIdle, Stats: stats, Logger: p.Log,
		Started: func() {
			p.running.Store(true)
			p.Log.Info("source started", "tables", len(p.capture.tables))
		},
	})
	p.running.Store(false)

	flush, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTime)
	defer cancel()
	publisher.Close(flush)
	err = errors.Join(err, p.capture.log.Close())
	p.capture.log = nil
	p.Log.Info("source stopped", "changes", stats.Changes.Load(), "published", stats.Published.Load(),
		"filtered", stats.Filtered.Load(), "deadLettered", stats.DeadLettered.Load(), "unconfirmed", stats.Unconfirmed.Load())
	return err
}

func (p *Pipeline) closeSource() {
	if log := p.capture.log; log != nil {
		_ = log.Close() // it has not been read, so there is nothing to save
	}
	if p.capture.node != nil {
		p.capture.node.Close()
	}
}
