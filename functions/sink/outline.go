package sink

import (
	"context"

	"cqlflow/mapping"
)

// An Outline is how a topic is written to one table.
type Outline struct {
	Target
	Statements  []*mapping.Statement // none if the mapping does not fit the table
	WritesLists bool                 // of the kind that a repeat can double
}

// Outlines describes a topic's tables, in the order of Preview. Unrouted says why a topic has
// none, and err is an outage.
func (c *Catalog) Outlines(ctx context.Context, topic string) (outlines []Outline, unrouted, err error) {
	destinations, unrouted, err := c.destinations(ctx, topic)
	for _, d := range destinations {
		outline := Outline{Target: d.Target}
		if d.plan != nil {
			outline.Statements, outline.WritesLists = d.plan.Statements(), d.plan.WritesLists()
		}
		outlines = append(outlines, outline)
	}
	return outlines, unrouted, err
}

// Plans returns the plans of a topic's tables, which are the catalog's own. Unrouted says why a topic
// has none, and err is an outage.
func (c *Catalog) Plans(ctx context.Context, topic string) (plans []*mapping.Plan, unrouted, err error) {
	destinations, unrouted, err := c.destinations(ctx, topic)
	for _, d := range destinations {
		if err := d.ready(); err != nil {
			return nil, nil, err
		}
		plans = append(plans, d.plan)
	}
	return plans, unrouted, err
}
