package cdclog

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"cqlflow/codec/commitlog"
	"cqlflow/functions/source"
)

// announced holds the captured tables as the DDL returned so far describes them. Unlike the history it
// follows the log, and is saved only once committed, so that a restart repeats DDL and never loses any.
type announced map[commitlog.TableID]*definition

// An announcer turns changes of schema into DDL.
type announcer struct {
	history *history
	tables  announced
	ddl     []source.DDL // not yet returned
}

// captures reports whether a table's entries are published. Losing cdc = true takes effect only where the
// log says so, since the changes before that are still owed.
func (a *announcer) captures(k *known) bool {
	return k.wanted && (k.Definition.row().CDC || a.tables[k.Definition.row().ID] != nil)
}

func (a *announcer) emit(op string, d *definition, micros int64) {
	table, err := d.Table(d.row())
	if err != nil {
		return
	}
	if newest := a.history.table(table.ID); newest != nil && sameColumns(table, newest) {
		table = newest
	}
	a.ddl = append(a.ddl, source.DDL{Op: op, Table: table.Table, Time: micros, CQL: d.statement(table.Table)})
	switch {
	case op == "truncate":
	case op == "drop" || !d.row().CDC:
		delete(a.tables, table.ID)
	default:
		a.tables[table.ID] = d
	}
}

// sorted returns the announced tables in an order that is the same on every run.
func (a *announcer) sorted() []*definition {
	return slices.SortedFunc(maps.Values(a.tables), byAge)
}

func byAge(a, b *definition) int {
	return cmp.Or(cmp.Compare(a.Timestamp, b.Timestamp), cmp.Compare(a.Keyspace, b.Keyspace), cmp.Compare(a.row().Name, b.row().Name))
}

// logged announces what a mutation of system_schema does.
func (a *announcer) logged(change *commitlog.Schema, types []commitlog.TypeRow) {
	for _, d := range a.sorted() {
		if d.isDroppedBy(change) {
			a.emit("drop", d, change.Timestamp)
		} else if next := d.after(change, types); next.Timestamp > d.Timestamp {
			a.emit("alter", a.orNewest(next), next.Timestamp)
		}
	}
	for _, row := range change.Tables {
		k := a.history.get(row.ID)
		if row.Deleted || !row.CDC || k == nil || !k.wanted {
			continue
		}
		d := rowsOf(change, row)
		if !d.isCreation() { // it gained cdc = true
			d = &definition{k.Definition.Schema}
			d.Tables, d.Timestamp = []commitlog.TableRow{row}, row.Timestamp
			d.Types = slices.Clone(d.Types)
		}
		a.create(a.orNewest(d.withTypes(types)))
	}
}

// orNewest stands in for a definition that lacks something from a segment that was not kept.
func (a *announcer) orNewest(d *definition) *definition {
	if _, err := d.Table(d.row()); err != nil {
		if k := a.history.get(d.row().ID); k != nil {
			return k.Definition
		}
	}
	return d
}

// create announces a table unless that has been done, for it or for a later table of its name.
func (a *announcer) create(d *definition) {
	if a.tables[d.row().ID] != nil {
		return
	}
	for _, other := range a.tables {
		if other.sameName(d) {
			if other.Timestamp > d.Timestamp {
				return
			}
			a.emit("drop", other, d.Timestamp)
		}
	}
	a.emit("create", d, d.Timestamp)
}

// written makes sure that a table is announced before its changes.
func (a *announcer) written(k *known) {
	if !k.dropLogged {
		a.create(k.Definition)
	}
}

func (a *announcer) truncated(t commitlog.Truncation) {
	if k := a.history.get(t.Table); k != nil && a.captures(k) {
		a.written(k)
		a.emit("truncate", cmp.Or(a.tables[t.Table], k.Definition), t.Time.UnixMicro())
	}
}

// reconcile announces what the node showed and the log did not, as its segment was not kept. The log has
// been read to its end, which takes in all that happened before settled. Tables that were there by
// opened need not wait for that.
func (a *announcer) reconcile(opened, settled time.Time) {
	a.history.succeed(func(k *known) bool { return k.since.Before(settled) })
	tables := slices.DeleteFunc(a.history.all(), func(k *known) bool { return !k.wanted || k.table == nil })
	slices.SortFunc(tables, func(a, b *known) int { return byAge(a.Definition, b.Definition) })
	for _, k := range tables {
		d, told := k.Definition, a.tables[k.table.ID]
		switch {
		case told == nil:
			if k.GoneBy == 0 && d.row().CDC && (k.since.Before(settled) || !k.since.After(opened)) {
				a.written(k)
			}
		case !k.since.Before(settled), told == d && k.GoneBy == 0:
		case k.GoneBy != 0:
			a.emit("drop", d, k.since.UnixMicro())
		case d.row() != told.row() || !describes(told, k.table):
			a.emit("alter", d, d.Timestamp)
		default:
			a.tables[k.table.ID] = d // so that the next comparison is of pointers
		}
	}
}

func describes(d *definition, table *commitlog.Table) bool {
	built, err := d.Table(d.row())
	return err == nil && sameColumns(built, table)
}
