package cdclog

import (
	"errors"
	"fmt"
	"slices"

	"cqlflow/codec/commitlog"
	"cqlflow/functions/source"
)

// A verdict says whose a table was that left no definition behind: it was made in a segment that the node
// did not keep, and dropped before the node could be asked.
type verdict uint8

const (
	undecided verdict = iota
	notWanted
	beforeFirstStart
	perhapsWanted
)

// judge returns why an entry that does not decode is damage, or nil if nothing wanted is lost with it.
// The decoded updates are those that came before the fault.
func (l *Log) judge(s *segment, decoded []commitlog.Update, fault error) error {
	unknown, isUnknown := errors.AsType[*commitlog.UnknownTableError](fault)
	hidesCaptured := (!isUnknown || unknown.Hidden > 0) && slices.ContainsFunc(l.history.all(), func(k *known) bool {
		return l.announcer.captures(k) && holdsID(s.entry.Data, k) &&
			!slices.ContainsFunc(decoded, func(u commitlog.Update) bool { return u.Table.ID == k.Definition.row().ID })
	})
	if _, isMalformed := errors.AsType[*commitlog.MalformedError](fault); hidesCaptured || isMalformed && l.namesNoTable(s) {
		return fault
	}
	if !isUnknown {
		return nil
	}
	if l.verdicts[unknown.ID] == undecided {
		l.verdicts[unknown.ID] = l.whose(unknown.ID, s, decoded)
	}
	switch l.verdicts[unknown.ID] {
	case perhapsWanted:
		return fmt.Errorf("table %s, which may have been captured, was dropped and neither the node nor the log has its definition", unknown.ID)
	case beforeFirstStart:
		l.counters.unknown.Add(1)
	}
	return nil
}

func (l *Log) namesNoTable(s *segment) bool {
	count, _ := commitlog.Peek(s.entry.Data)
	return count == 0
}

func (l *Log) whose(id commitlog.TableID, s *segment, decoded []commitlog.Update) verdict {
	log := l.options.Log.With("id", id.String(), "segment", s.path(), "offset", s.entry.Offset)
	switch k := l.history.get(id); {
	case k != nil && !l.announcer.captures(k), len(decoded) > 0 && !l.mayWant(decoded[0].Table.Keyspace):
		return notWanted
	case l.ledger.FirstStart.covers(s.ID, s.entry.Offset):
		log.Warn("passing over the writes to a table that was dropped before the first start")
		return beforeFirstStart
	case k != nil:
		return perhapsWanted
	case !l.options.Discovers("") && !slices.ContainsFunc(l.options.Named, l.mayHaveBeenAnother):
		return notWanted
	case l.onlyOthersAreDropped(s):
		log.Warn("passing over the writes to a dropped table; by the drops in the log, it was not a captured one")
		return notWanted
	}
	return perhapsWanted
}

// mayHaveBeenAnother is false for a name that has stood for one table from before this point of the log until now.
func (l *Log) mayHaveBeenAnother(named source.Named) bool {
	return !slices.ContainsFunc(l.history.all(), func(k *known) bool {
		d := k.Definition
		return d.Keyspace == named.Keyspace && d.row().Name == named.Table && k.GoneBy == 0 &&
			(k.Original || l.announcer.tables[d.row().ID] != nil)
	})
}

// onlyOthersAreDropped looks through the rest of the log for the unknown table's DROP, which gives a name but
// no id. It reports whether there are drops that no known table accounts for, and none of them wanted.
func (l *Log) onlyOthersAreDropped(from *segment) bool {
	type name struct{ keyspace, table string }
	exists := map[name]bool{}
	for _, k := range l.history.all() {
		// One that the node still has is not the one being dropped.
		if k.GoneBy != 0 && !k.dropLogged {
			exists[name{k.Definition.Keyspace, k.Definition.row().Name}] = true
		}
	}
	others, wanted := false, false
	l.scanSchemaChanges(from, func(change *commitlog.Schema) bool {
		if change.DroppedAt != 0 {
			others, wanted = true, wanted || l.mayWant(change.Keyspace)
		}
		for _, row := range change.Tables {
			table := name{change.Keyspace, row.Name}
			switch {
			case row.Deleted && !exists[table]:
				others, wanted = true, wanted || l.options.Wants(change.Keyspace, row.Name)
			case row.Deleted:
				delete(exists, table)
			case rowsOf(change, row).isCreation():
				exists[table] = true
			}
		}
		return !wanted
	})
	return others && !wanted
}

// scanSchemaChanges visits those after a segment's current entry, until visit returns false.
func (l *Log) scanSchemaChanges(from *segment, visit func(*commitlog.Schema) bool) {
	decoder, more := commitlog.NewDecoder(l.history.table), true
	for _, s := range l.tailer.segments {
		if s.ID < from.ID || !more {
			continue
		}
		scan(s.directory, s.Segment, s.offset, func(entry commitlog.Entry) bool {
			if _, first := commitlog.Peek(entry.Data); commitlog.IsSchemaChange(first) {
				if change, err := decoder.SchemaChange(entry.Data); err == nil {
					more = visit(change)
				}
			}
			return more
		})
	}
}
