package cdclog

import (
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"cqlflow/codec/commitlog"
)

// goneKept is the least time that a dropped table is remembered, for segments that appear late.
const goneKept = time.Hour

// A known table is one whose entries the log may hold. It is replaced, never changed.
type known struct {
	Definition *definition `json:"definition"`
	// Original says that it was there at the first start.
	Original bool `json:"original,omitempty"`
	// GoneBy is 0 while the table exists, and then the newest segment that could hold a write to it.
	GoneBy int64 `json:"gone_by,omitempty"`
	// KeyNames has the primary key's names as they were first seen.
	KeyNames []string `json:"key_names,omitempty"`

	table  *commitlog.Table // nil if the definition is incomplete
	wanted bool
	since  time.Time // when this was learnt
	// dropLogged says that the log has been read past its DROP.
	dropLogged bool
	// successor is the node's table of the same id, if that is not this one altered.
	successor *definition
}

// A history holds the newest definition of every table, from the node or from the log, since that decodes
// the older entries too. It is safe for concurrent use.
type history struct {
	wants func(keyspace, table string) bool

	mu     sync.Mutex
	tables map[commitlog.TableID]*known
	// These hold each keyspace's types, for the tables that the log creates.
	loggedTypes, nodeTypes map[string][]commitlog.TypeRow
	changed                bool
}

// schemas is the content of the schema file.
type schemas struct {
	Tables    []*known                       `json:"tables"`
	Types     map[string][]commitlog.TypeRow `json:"types"`
	Announced announced                      `json:"announced"`
}

func newHistory(wants func(keyspace, table string) bool, saved schemas) *history {
	h := &history{wants: wants, tables: map[commitlog.TableID]*known{}, loggedTypes: map[string][]commitlog.TypeRow{}}
	maps.Copy(h.loggedTypes, saved.Types)
	for _, k := range saved.Tables {
		h.put(*k, k.Definition)
	}
	return h
}

func (h *history) get(id commitlog.TableID) *known {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.tables[id]
}

func (h *history) all() []*known {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.tables))
}

// table is the decoder's look-up.
func (h *history) table(id commitlog.TableID) *commitlog.Table {
	if k := h.get(id); k != nil {
		return k.table
	}
	return nil
}

// put gives k a definition. The table keeps its pointer for as long as its columns stay the same.
func (h *history) put(k known, d *definition) {
	row := d.row()
	table, _ := d.Table(row) // one that is incomplete still tells whose an id is
	if table != nil {
		if key := table.PrimaryKey(); len(k.KeyNames) != len(key) {
			k.KeyNames = make([]string, len(key))
			for i, column := range key {
				k.KeyNames[i] = column.Name
			}
		}
		table.FirstKeyNames = k.KeyNames
	}
	if table != nil && k.table != nil && sameColumns(table, k.table) {
		if table.Table = k.table.Table; reflect.DeepEqual(table, k.table) {
			table = k.table
		}
	}
	k.Definition, k.table, k.since, k.successor = d, table, time.Now(), nil
	k.wanted = !row.View && !IsSystem(d.Keyspace) && h.wants(d.Keyspace, row.Name)
	h.tables[row.ID], h.changed = &k, true
}

func sameColumns(a, b *commitlog.Table) bool { return reflect.DeepEqual(a.Table, b.Table) }

// IsSystem reports whether a keyspace is the node's own, and so is never captured.
func IsSystem(keyspace string) bool {
	switch keyspace {
	case "system", "system_auth", "system_distributed", "system_schema", "system_traces":
		return true
	}
	return false
}

// takeSnapshot learns the node's schema as it was just after began, when newest was its newest segment.
func (h *history) takeSnapshot(snapshot Snapshot, began time.Time, newest int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	first, present := len(h.tables) == 0, map[commitlog.TableID]bool{}
	h.nodeTypes = map[string][]commitlog.TypeRow{}
	for _, keyspace := range snapshot.Keyspaces {
		h.nodeTypes[keyspace.Keyspace] = keyspace.Types
		for _, row := range keyspace.Tables {
			present[row.ID] = true
			h.takeFromNode(rowsOf(keyspace, row).withTypes(keyspace.Types), first)
		}
	}
	for id, k := range h.tables {
		if !present[id] && k.GoneBy == 0 && !k.since.After(began) {
			gone := *k
			gone.GoneBy, gone.since = max(newest, 1), time.Now()
			h.tables[id], h.changed = &gone, true
		}
	}
}

func (h *history) takeFromNode(d *definition, first bool) {
	held := h.tables[d.row().ID]
	if held == nil {
		h.put(known{Original: first}, d)
		return
	}
	k := *held
	k.GoneBy = 0
	switch {
	case held.GoneBy == 0 && reflect.DeepEqual(d, held.Definition):
	case len(d.Columns) == 0, held.table != nil && d.Timestamp < held.Definition.row().Timestamp:
		h.put(k, held.Definition) // the node was read in the middle of a change
	case !held.Definition.leadsTo(d):
		k.successor = d
		h.tables[d.row().ID] = &k
	default:
		h.put(k, d)
	}
}

// succeed moves on to the tables that took over an id, where due says so. It reports whether there were any.
func (h *history) succeed(due func(*known) bool) (found bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, k := range h.tables {
		if k.successor != nil && due(k) {
			h.put(known{}, k.successor)
			found = true
		}
	}
	return found
}

// takeChange learns from a mutation of system_schema, and returns the keyspace's types as of then.
func (h *history) takeChange(change *commitlog.Schema) []commitlog.TypeRow {
	h.mu.Lock()
	defer h.mu.Unlock()
	pool := h.takeTypes(change)
	for id, k := range h.tables {
		if d := k.Definition.after(change, pool); d != k.Definition {
			altered := *k
			altered.dropLogged = k.dropLogged && d.row() == k.Definition.row()
			h.put(altered, d)
			if k.successor != nil && k.successor.Timestamp > d.Timestamp {
				h.tables[id].successor = k.successor
			}
		} else if k.Definition.isDroppedBy(change) {
			dropped := *k
			dropped.dropLogged = true
			h.tables[id] = &dropped
		}
	}
	for _, row := range change.Tables {
		if !row.Deleted && h.tables[row.ID] == nil {
			d := rowsOf(change, row)
			if !d.isCreation() {
				d.Columns = nil // these are not all of them
			}
			h.put(known{}, d.withTypes(pool))
		}
	}
	return pool
}

func (h *history) takeTypes(change *commitlog.Schema) []commitlog.TypeRow {
	logged := commitlog.Schema{Types: h.loggedTypes[change.Keyspace]}
	logged.Merge(&commitlog.Schema{Types: change.Types, DroppedAt: change.DroppedAt})
	types := slices.DeleteFunc(logged.Types, func(t commitlog.TypeRow) bool { return t.Deleted })
	if h.loggedTypes[change.Keyspace] = types; len(types) == 0 {
		delete(h.loggedTypes, change.Keyspace)
	}
	h.changed = h.changed || len(change.Types) > 0
	// Where the node's type has more fields, an ALTER TYPE is still to come in the log or was not kept in it.
	// A table built with too few fails to decode, and the node is asked.
	return slices.Concat(types, h.nodeTypes[change.Keyspace])
}

// forget removes the tables that no segment from oldest on can name.
func (h *history) forget(oldest int64, inUse announced) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.tables, func(id commitlog.TableID, k *known) bool {
		return k.GoneBy != 0 && k.GoneBy < oldest && inUse[id] == nil && time.Since(k.since) > goneKept
	})
}

// unsaved returns the schema file's content if that has changed since the last call, or if forced.
func (h *history) unsaved(committed announced, force bool) *schemas {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.changed && !force {
		return nil
	}
	h.changed = false
	return &schemas{slices.Collect(maps.Values(h.tables)), maps.Clone(h.loggedTypes), committed}
}
