package backfill

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"cqlflow/codec/commitlog"
	"cqlflow/functions"
	"cqlflow/functions/source"
)

const (
	// surveyInterval is short so as to see a new table as it was created, before any ALTER.
	surveyInterval = 100 * time.Millisecond
	// saveInterval bounds what a crash repeats.
	saveInterval   = 300 * time.Millisecond
	reportInterval = 10 * time.Second
	// settleTime lets the nodes apply cdc = true, which is logged first, so that no write falls between the
	// scan and the log.
	settleTime = time.Second
	// requestLife is how long a request waits for its table to be discovered.
	requestLife = 5 * time.Second
)

// watch starts the backfills that become due, and saves and reports progress.
func (l *Log) watch() {
	var unread, unsaved error
	for age := surveyInterval; functions.Sleep(l.work, functions.UntilBeat(surveyInterval)); age += surveyInterval {
		l.surveyTables()
		if age%saveInterval == 0 {
			unread = l.surveyRequests()
			unsaved = l.save()
		}
		if age%reportInterval != 0 {
			continue
		}
		if unread != nil {
			l.Logger.Error("a request for a backfill cannot be read", "error", unread)
		}
		if unsaved != nil {
			l.Logger.Error("a restart would repeat backfilled rows", "error", unsaved)
		}
		Report(l.Logger, l.Progress())
	}
}

// surveyTables brings the jobs into line with the captured tables.
func (l *Log) surveyTables() {
	tables, captured := l.Catalog.Captured(), map[commitlog.TableID]bool{}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range tables {
		if captured[c.Table.ID] = true; !l.OnRequest {
			l.consider(c)
		}
	}
	l.opened = true
	// A table that is captured again has had changes that were not logged, so it is then a new one.
	for id := range l.resting {
		if !captured[id] {
			delete(l.resting, id)
			l.changed = true
		}
	}
	for id, j := range l.current {
		if captured[id] {
			continue
		}
		delete(l.current, id)
		if l.changed = true; !j.Ended() {
			l.Logger.Warn("backfill abandoned, as the table was dropped or is no longer captured", "table", j.Table, "rows", j.Rows)
			j.end(Dropped)
		}
	}
}

func (l *Log) consider(c Captured) {
	saved, known := l.resting[c.Table.ID]
	if known && l.opened || l.current[c.Table.ID] != nil {
		return
	}
	byDefault := slices.ContainsFunc(l.Settings.Captures(c.Table.Keyspace, c.Table.Name), func(c source.Capture) bool { return c.Backfill })
	switch {
	case known && !saved.Ended() && (byDefault || saved.Requested):
		l.enqueue(c.Table, saved)
	case !byDefault, known && !l.Again:
	case !l.opened:
		l.enqueue(c.Table, Record{})
	case c.FromBirth: // the log has every row
		l.resting[c.Table.ID], l.changed = Record{Progress: Progress{Table: nameOf(c.Table), State: Done, Fraction: 1}}, true
	default:
		l.enqueue(c.Table, Record{}).notBefore = time.Now().Add(settleTime)
	}
}

func nameOf(t *commitlog.Table) string { return t.Keyspace + "." + t.Name }

// enqueue starts a job, in place of any that the table had.
func (l *Log) enqueue(t *commitlog.Table, r Record) *job {
	l.jobs = slices.DeleteFunc(l.jobs, func(old *job) bool {
		if old.id == t.ID {
			old.end(Dropped)
		}
		return old.id == t.ID
	})
	r.Table, r.State, r.Left, r.Rows, r.Loose = nameOf(t), Queued, 0, r.Rows-r.Loose, 0
	j := &job{Record: r, id: t.ID, keyspace: t.Keyspace}
	delete(l.resting, t.ID)
	l.jobs, l.current[t.ID], l.changed = append(l.jobs, j), j, true
	functions.Signal(l.queued)
	return j
}

// surveyRequests answers the requests that can be read. An error is about the others.
func (l *Log) surveyRequests() error {
	requests, err := l.Store.Requests()
	for _, r := range requests {
		if slices.Contains(l.answered, r) {
			continue
		}
		table := l.table(r.Table)
		switch seen, waiting := l.unknown[r]; {
		case table != nil:
			l.update(func() { l.grant(table, r) })
		case !waiting:
			l.unknown[r] = time.Now()
			continue
		case time.Since(seen) < requestLife:
			continue
		default:
			l.Logger.Warn("a backfill was asked for of a table that is not captured", "tableId", r.Table)
		}
		delete(l.unknown, r)
		l.answered = append(l.answered, r)
	}
	return err
}

func (l *Log) grant(table *commitlog.Table, r Request) {
	record, j := l.resting[r.Table], l.current[r.Table]
	if j != nil {
		if record = j.Record; !j.Ended() && (j.Everything || r.OwnShare) {
			j.Requested = true
			return
		}
	}
	if record.Ended() {
		record = Record{}
	}
	record.Requested, record.Everything = true, record.Everything || !r.OwnShare
	if next := l.enqueue(table, record); j != nil {
		next.notBefore = j.notBefore
	}
}

// save writes the state, and only then removes the requests that it answers.
func (l *Log) save() error {
	l.mu.Lock()
	var state State
	if l.changed {
		state, l.changed = State{}, false
		maps.Copy(state, l.resting)
		for id, j := range l.current {
			state[id] = j.Record
		}
	}
	l.mu.Unlock()
	if state != nil {
		if err := l.Store.Save(state); err != nil {
			l.update(func() {})
			return fmt.Errorf("saving the progress of backfills: %w", err)
		}
	}
	for ; len(l.answered) > 0; l.answered = l.answered[1:] {
		if err := l.Store.Remove(l.answered[0]); err != nil {
			return fmt.Errorf("removing a request for a backfill: %w", err)
		}
	}
	return nil
}
