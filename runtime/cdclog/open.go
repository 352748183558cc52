package cdclog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
	"cqlflow/codec/spelling"
	"cqlflow/functions/source"
)

// readModes gives each mode its pause between looks at an idle log. With markers every 100 ms, that of
// early bounds the delay at 120 ms.
var readModes = map[string]struct {
	mode commitlog.Mode
	poll time.Duration
}{
	"early":     {commitlog.Early, 20 * time.Millisecond},
	"durable":   {commitlog.Durable, 50 * time.Millisecond},
	"immediate": {commitlog.Immediate, 3 * time.Millisecond},
}

// Open checks the set-up and starts to follow the log. It waits for a node that is down; ctx bounds only
// that. Faults of the set-up are *SettingErrors. The caller closes the Log, and after it the Node.
func Open(ctx context.Context, o Options) (*Log, error) {
	read, ok := readModes[cmp.Or(o.Read, "early")]
	if !ok {
		return nil, settingError("cdc.read", "%q is not early, durable or immediate", o.Read)
	}
	if !slices.Contains([]string{"", "BACKLOG", "FULL_SNAPSHOT", "NONE"}, o.FailoverPolicy) {
		return nil, settingError("cdc.failoverPolicy", "%q is not BACKLOG, FULL_SNAPSHOT or NONE", o.FailoverPolicy)
	}
	if o.Discovers == nil {
		o.Discovers = func(string) bool { return true }
	}
	if err := checkPaths(&o); err != nil {
		return nil, err
	}
	l := &Log{options: o, poll: read.poll, verdicts: map[commitlog.TableID]verdict{}, owesProgress: true}
	l.ledger = &ledger{positions: positions{Segments: map[int64]record{}}, ending: map[int64]bool{}, discard: o.Peek}
	l.tailer = tailer{directory: o.Directory, mode: read.mode, ledger: l.ledger}
	if err := l.start(ctx); err != nil {
		l.release()
		return nil, err
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	l.stop = stop
	l.running.Go(func() { l.watcher.run(background) })
	if !o.Peek {
		l.running.Go(func() { l.keeper.run(background) })
	}
	return l, nil
}

func (l *Log) start(ctx context.Context) error {
	o := &l.options
	var saved schemas
	if !o.Peek {
		if err := l.loadState(&saved); err != nil {
			return err
		}
	}
	l.assemble(saved)
	if err := l.meetNode(ctx); err != nil {
		return err
	}
	l.openedAt = time.Now()
	if err := l.choosePlace(); err != nil {
		return err
	}
	l.keeper.survey()
	if o.Peek {
		if o.FailoverPolicy == "NONE" { // the tables that exist are no news
			l.announcer.reconcile(l.openedAt, time.Time{})
			l.announcer.ddl = nil
		}
		return nil
	}
	if err := l.keeper.save(); err != nil {
		return settingError(stateKey, "%v", err)
	}
	return nil
}

func (l *Log) loadState(saved *schemas) error {
	o := &l.options
	if err := os.MkdirAll(o.StateDirectory, 0o700); err != nil {
		return settingError(stateKey, "%v", err)
	}
	for _, lock := range []struct{ key, path, advice string }{
		{stateKey, o.StateDirectory, "stop that one first"},
		{directoryKey, o.Directory, "each would delete segments that the other has not read, so capture all of a node's tables in one source"},
	} {
		held, err := lockDirectory(lock.key, lock.path, lock.advice)
		if err != nil {
			return err
		}
		l.locks = append(l.locks, held)
	}
	if err := readStateFile(filepath.Join(o.StateDirectory, positionsFile), &l.ledger.positions); err != nil {
		return err
	}
	return readStateFile(filepath.Join(o.StateDirectory, schemaFile), saved)
}

func (l *Log) assemble(saved schemas) {
	o := &l.options
	l.history = newHistory(o.Wants, saved)
	l.decoder = commitlog.NewDecoder(l.history.table)
	l.announcer = announcer{history: l.history, tables: announced{}}
	for id, d := range saved.Announced {
		if o.Wants(d.Keyspace, d.row().Name) {
			l.announcer.tables[id] = d
		}
	}
	l.watcher = &watcher{node: o.Node, directory: o.Directory, history: l.history, retry: o.Retry, log: o.Log,
		hostID: l.ledger.HostID, nudges: make(chan struct{}, 1), requests: make(chan chan<- error, 1)}
	l.space = &space{node: l.watcher.info.Load, log: o.Log}
	l.keeper = &keeper{directory: o.Directory, stateDirectory: o.StateDirectory, ledger: l.ledger, history: l.history,
		space: l.space, counters: &l.counters, log: o.Log, announced: maps.Clone(l.announcer.tables)}
}

func (l *Log) meetNode(ctx context.Context) error {
	o := &l.options
	var info NodeInfo
	var snapshot Snapshot
	err := l.watcher.patiently(ctx, func() (err error) {
		if info, err = l.watcher.describe(ctx); err == nil {
			snapshot, err = l.watcher.readSchema(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	l.warnOfNode(info, snapshot)
	faults := []error{checkContent(o.Directory, info, l.ledger.HostID != "")}
	for _, named := range o.Named {
		faults = append(faults, l.checkNamed(named, snapshot))
	}
	return errors.Join(faults...)
}

// checkNamed refuses a named table that yields no changes. One that did so in an earlier run is let through,
// as the log may still hold some.
func (l *Log) checkNamed(named source.Named, snapshot Snapshot) error {
	fault := whyNotLogged(named, snapshot)
	if fault == "" {
		return nil
	}
	if slices.ContainsFunc(l.history.all(), func(k *known) bool {
		d := k.Definition
		return d.Keyspace == named.Keyspace && d.row().Name == named.Table && l.announcer.tables[d.row().ID] != nil
	}) {
		l.options.Log.Warn("only the earlier changes of this table will be published", "section", named.Key, "reason", fault)
		return nil
	}
	return &SettingError{named.Key, fault}
}

func whyNotLogged(named source.Named, snapshot Snapshot) string {
	var keyspaces, tables []string
	for _, keyspace := range snapshot.Keyspaces {
		if keyspaces = append(keyspaces, keyspace.Keyspace); keyspace.Keyspace != named.Keyspace {
			continue
		}
		for _, row := range keyspace.Tables {
			if tables = append(tables, row.Name); row.Name != named.Table {
				continue
			}
			switch name := (&cql.Table{Keyspace: named.Keyspace, Name: named.Table}); {
			case row.View:
				return fmt.Sprintf("%s is a materialized view; capture its base table", name)
			case !row.CDC:
				return fmt.Sprintf("%s does not have CDC; run: ALTER TABLE %[1]s WITH cdc = true;", name)
			case slices.Contains(snapshot.Volatile, named.Keyspace):
				return fmt.Sprintf("writes to %s are not logged; run: ALTER KEYSPACE %s WITH durable_writes = true;", name, cql.QuoteName(named.Keyspace))
			}
			return ""
		}
		return fmt.Sprintf("keyspace %q has no table %s", named.Keyspace, withSuggestion(named.Table, tables))
	}
	return "the node has no keyspace " + withSuggestion(named.Keyspace, keyspaces)
}

func withSuggestion(name string, names []string) string {
	if nearest := spelling.Nearest(name, names); nearest != "" {
		return fmt.Sprintf("%q; did you mean %q?", name, nearest)
	}
	return fmt.Sprintf("%q", name)
}

// choosePlace applies the failover policy, and says where reading starts.
func (l *Log) choosePlace() error {
	o, ledger := &l.options, l.ledger
	segments, err := listSegments(o.Directory)
	if err != nil {
		return err
	}
	first, skip := ledger.HostID == "", o.FailoverPolicy == "NONE"
	var end place
	if first || skip {
		end = findEnd(o.Directory, segments)
	}
	if first {
		ledger.HostID, ledger.FirstStart, ledger.changed = l.watcher.hostID, end, true
	}
	switch {
	case skip:
		ledger.skipTo(end, segments)
		o.Log.Info("starting at the end of the log; earlier changes are passed over", "segment", end.Segment, "offset", end.Offset)
	case first:
		o.Log.Info("starting at the oldest segment", "segments", len(segments))
	default:
		o.Log.Info("resuming from the saved positions", "segments", len(segments))
	}
	return nil
}
