package mapping

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cqlflow/codec/change"
	"cqlflow/codec/cql"
	"cqlflow/mapping/expression"
)

// IsMirror reports whether a Spec's Mapping is the word mirror.
func IsMirror(mapping string) bool { return strings.EqualFold(strings.TrimSpace(mapping), "mirror") }

// A mirror is the part of a plan that applies change events. The plan has a binding for each column,
// in the table's order and without a source.
type mirror struct {
	decoder *change.Decoder
	// groups holds the SET clauses that can share a statement: first those that assign a column, then
	// those that change part of one, then each tuple by itself, since the driver cannot leave one unset.
	groups []*clauseGroup
	// edits is beside the columns. It has the slot of what is added to a set or map, before that of
	// what is removed; or the slot of a UDT's first field, before those of the others.
	edits   []int
	scratch []byte
}

func (d *draft) checkMirror() {
	refuse := func(given bool, setting, because string) {
		if given {
			d.fail(setting, "%s cannot be used with mirror, %s", setting, because)
		}
	}
	refuse(d.TTL >= 0, "ttl", "which gives each value the TTL that it has in the original")
	refuse(d.Query != "", "query", "which makes its own statements")
	refuse(d.DeleteWhen != "", "deleteWhen", "which deletes what the original does; skip events with filter")
	refuse(d.InsertOnly, "insertOnly", "which updates and deletes what the original does")
	refuse(d.KeyPolicy != "", "keyPolicy", "which takes the primary key from each event")
	refuse(d.MissingFields != "", "missingFields", "which writes just the columns that an event names")
	if !d.DeletesEnabled {
		d.fail("deletesEnabled", "deletesEnabled cannot be false with mirror, which deletes what the original does; skip events with filter")
	}
	if d.NullToUnsetGiven && d.NullToUnset {
		d.fail("nullToUnset", "nullToUnset cannot be true with mirror, which clears the columns that the original does")
	}
}

func (d *draft) planMirror(p *Plan) {
	if p.table.HasCounter() {
		d.fail("mapping", "%s is a counter table, and counters cannot be mirrored: an increment has no write time, and cannot be repeated", p.table)
	}
	if d.failed() {
		return
	}
	for slot, c := range p.table.Columns {
		if p.bindings = append(p.bindings, &binding{Column: c}); isKey(c) {
			p.key = append(p.key, slot)
		}
	}
	p.partitionKeyLength = len(p.table.PartitionKey())
	p.planSlots()
	p.mirror = &mirror{decoder: change.NewDecoder(p.table)}
	p.planClauses()
	var tuples []int
	for slot, b := range p.bindings {
		if b.Type.Kind == cql.Tuple && !isKey(b.Column) {
			tuples = append(tuples, slot)
		}
	}
	p.write, p.delete = p.insert(tuples), p.rowDelete()
}

// Mirrors reports whether the plan applies change events.
func (p *Plan) Mirrors() bool { return p.mirror != nil }

// Event returns the change behind the last Apply, in the columns of the plan's table, until the next.
// It is nil unless the plan is a mirror, or the message deleted a range or a partition.
func (p *Plan) Event() *change.Event { return p.event }

func (p *Plan) applyChange(row *Row) error {
	e, err := p.readChange()
	if e == nil {
		return err
	}
	clear(p.row.spans)
	p.row.setTime(e.Time)
	for i, value := range e.Key {
		p.row.put(p.key[i], value)
	}
	var expiresAt int64
	switch e.Op {
	case change.Delete:
		p.row.statements = append(p.row.statements, p.delete)
	case change.DeleteRange, change.DeletePartition:
		err = p.buildWideDelete(e)
	default:
		expiresAt, err = p.buildChange(e)
	}
	if err != nil || len(p.row.statements) == 0 {
		return err
	}
	p.event, row.OwnTime, row.HasOwnTime = e, e.Time, true
	p.finishAll(row)
	if expiresAt != 0 {
		row.expiry = &expiry{at: expiresAt, ttl: p.row.ttl.cell(row.storage).Data}
	}
	if row.PrimaryKey == nil || slices.ContainsFunc(e.Set, func(c change.Cell) bool { return p.bindings[c.Column].Role == cql.Static }) {
		row.PrimaryKey = row.PartitionKey
	}
	return nil
}

// readChange returns nil for a message that is passed over.
func (p *Plan) readChange() (*change.Event, error) {
	const advice = "mirror needs a topic with content: change; for content: row, use mapping: auto"
	if p.filter != nil && !p.in.value.isNull() {
		if passes, err := p.filter.Test(); err != nil {
			return nil, fmt.Errorf("filter of %s: %w", p.table, err)
		} else if !passes {
			return nil, nil
		}
	}
	e, err := p.mirror.decoder.Change(p.in.message.Value)
	cut, truncated := p.in.findHeader(change.TruncatedHeader)
	switch {
	case errors.Is(err, change.ErrNotChange):
		return nil, fmt.Errorf("%w; %s", err, advice)
	case err != nil:
		return nil, fmt.Errorf("mirror to %s: %w", p.table, err)
	case e == nil && p.in.deletesMany():
		return nil, errors.New("this delete has no value, so it is not a change event; " + advice)
	case e != nil && truncated:
		return nil, fmt.Errorf("the source cut %q short, so %s would not equal its original; raise maxMessageBytes there, and write or backfill the row again",
			expression.Clip(string(cut)), p.table)
	}
	return e, nil
}

// buildChange builds an insert, an update or a snapshot, and returns when its values expire, if they are yet to.
func (p *Plan) buildChange(e *change.Event) (expiresAt int64, err error) {
	ttl, now := int64(e.TTL), time.Now().Unix()
	expired := e.ExpiresAt != 0 && e.ExpiresAt <= now
	marks := !e.Static() && (e.Op == change.Insert || e.Op == change.Snapshot && len(e.Set)+len(e.Add)+len(e.Remove) == 0)
	switch {
	case expired && marks && p.setsWholeRow(e):
		p.row.statements = append(p.row.statements, p.delete)
		return 0, nil
	case expired:
		// No statement deletes a row's marker alone, and an older marker must not outlive this one.
		ttl = 1
	case e.ExpiresAt != 0:
		expiresAt, ttl = e.ExpiresAt, ttlUntil(e.ExpiresAt, now)
	}
	p.row.setTTL(ttl) // even 0, which overrides the table's default
	for _, cell := range e.Set {
		if expired {
			cell.Data = nil
		}
		p.row.put(cell.Column, cell.Data)
	}
	if err := p.putEdits(e, expired); err != nil {
		return 0, err
	}
	groups := p.mirror.groups
	if marks {
		p.row.statements, groups = append(p.row.statements, p.write), groups[1:]
	}
	for _, g := range groups {
		if s := p.updateOf(g); s != nil {
			p.row.statements = append(p.row.statements, s)
		}
	}
	return expiresAt, nil
}

func ttlUntil(expiresAt, now int64) int64 { return min(max(expiresAt-now, 1), maxTTL) }

// setsWholeRow reports whether deleting the row deletes just what e wrote, and what that replaced.
// It would not for a collection, which is replaced a microsecond before its elements are written.
func (p *Plan) setsWholeRow(e *change.Event) bool {
	regular := 0
	for _, b := range p.bindings {
		if b.Role == cql.Regular {
			regular++
		}
	}
	return len(e.Set) == regular && len(e.Add)+len(e.Remove) == 0 && !slices.ContainsFunc(e.Set, func(c change.Cell) bool {
		return p.bindings[c.Column].Role != cql.Regular || p.bindings[c.Column].Type.MultiCell()
	})
}
