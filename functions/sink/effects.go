package sink

import (
	"context"
	"errors"

	"cqlflow/functions"
	"cqlflow/mapping"
)

// Plans returns the plans of a topic's tables, which are the catalog's own. Unrouted says why a topic
// has none, and err is an outage.
func (c *Catalog) Plans(ctx context.Context, topic string) (plans []*mapping.Plan, unrouted, err error) {
	destinations, err := c.destinations(ctx, topic)
	if _, unknown := errors.AsType[unknownTopicError](err); unknown {
		return nil, err, nil
	}
	for _, d := range destinations {
		if err := d.ready(); err != nil {
			return nil, nil, err
		}
		plans = append(plans, d.plan)
	}
	return plans, nil, err
}

// OwnTime returns the millisecond that a record's write time counts from, or 0 if it takes the clock's.
func (c *Catalog) OwnTime(r *functions.Record) int64 { return c.ownTime(r) }
