package sink

import (
	"context"

	"cqlflow/codec/cql"
	"cqlflow/functions"
	"cqlflow/mapping"
)

// A Preview is what a record would do to one table.
type Preview struct {
	Table *cql.Table // nil if the record leads to no table
	// Row has no Statement if the record writes nothing there, or if Err says why it cannot.
	Row mapping.Row
	// ClockTimed says that the write time would be the clock's, and so is not in Row.
	ClockTimed bool
	Err        error
}

// Preview maps a record without writing it. The error is an outage.
func (c *Catalog) Preview(ctx context.Context, r *functions.Record) ([]Preview, error) {
	if r.Unreadable != nil {
		return []Preview{{Err: r.Unreadable}}, nil
	}
	destinations, unrouted, err := c.destinations(ctx, r.Topic)
	if err != nil {
		return nil, err
	}
	if unrouted != nil {
		return []Preview{{Err: unrouted}}, nil
	}
	previews := make([]Preview, len(destinations))
	for i, d := range destinations {
		p := &previews[i]
		p.Table = d.table
		if p.Err = d.plan.Apply(&r.Message, &p.Row); p.Err != nil {
			p.Row.Statement = nil
		}
		switch {
		case p.Row.Statement == nil || !p.Row.Statement.Timed:
		case p.Row.HasOwnTime:
			p.Row.SetWriteTime(p.Row.OwnTime)
		case r.WriteTime != 0:
			p.Row.SetWriteTime(r.WriteTime)
		case c.OwnTime(r) != 0:
			p.Row.SetWriteTime(c.OwnTime(r) * microsPerMilli)
		default:
			p.ClockTimed = true
		}
	}
	return previews, nil
}
