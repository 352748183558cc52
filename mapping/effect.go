package mapping

import (
	"slices"

	"cqlflow/codec/change"
	"cqlflow/codec/cql"
)

// Table returns the table that the plan was compiled against.
func (p *Plan) Table() *cql.Table { return p.table }

// Writes reports whether the plan maps a column.
func (p *Plan) Writes(column string) bool {
	return slices.ContainsFunc(p.bindings, func(b *binding) bool { return b.Name == column })
}

// Effect returns what the row that Apply has just made does to the table, which must have no counters
// and no custom query. Only a mirror's event has a time and a TTL. For any other, ttl is in seconds, or
// -1 for the table's default. The event may be built in scratch, and shares the row's storage.
func (p *Plan) Effect(row *Row, scratch *change.Event) (e *change.Event, ttl int64) {
	if p.event != nil {
		return p.event, -1
	}
	e, ttl = scratch, p.times.fixedTTL
	*e = change.Event{Op: change.Insert, Table: p.table, Key: append(e.Key[:0], make([][]byte, len(p.key))...), Set: e.Set[:0]}
	if row.Statement.Delete {
		e.Op = change.Delete
	}
	for i, slot := range row.Statement.slots {
		switch cell := row.Cells[i]; {
		case slot == ttlSlot && cell.Unset:
			ttl = -1
		case slot == ttlSlot:
			ttl = cql.Integer(cell.Data)
		case slot < 0 || cell.Unset:
		case isKey(p.bindings[slot].Column):
			e.Key[slices.Index(p.key, slot)] = cell.Data
		default:
			column := slices.IndexFunc(p.table.Columns, func(c cql.Column) bool { return c.Name == p.bindings[slot].Name })
			e.Set = append(e.Set, change.Cell{Column: column, Data: cell.Data})
		}
	}
	slices.SortFunc(e.Set, func(a, b change.Cell) int { return a.Column - b.Column })
	return e, ttl
}
