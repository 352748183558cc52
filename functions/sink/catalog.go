package sink

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"
)

// A Problem is a fault in the settings that only the tables can show, or a warning about them.
type Problem struct {
	Key     string // the configuration key that it is about
	Message string
	Warning bool
}

// A Catalog holds each topic's plans, and keeps them in step with the tables. It is not safe for
// concurrent use.
type Catalog struct {
	schema Schema
	route  *Route
	log    *slog.Logger

	usePublishTime bool

	topics map[string][]*destination
	// unrouted says why a topic has no table, until the schema changes.
	unrouted map[string]error

	version   string
	checkedAt time.Time // when the last look at the schema began
	checkErr  error     // and how it ended
}

// NewCatalog compiles every mapping against its table, and returns all the problems that it finds.
// The error is an outage.
func NewCatalog(ctx context.Context, schema Schema, settings *Settings, log *slog.Logger) (*Catalog, []Problem, error) {
	c := &Catalog{
		schema: schema, route: settings.Route, log: log, usePublishTime: settings.UsePublishTime, checkedAt: time.Now(),
		topics: map[string][]*destination{}, unrouted: map[string]error{},
	}
	var err error
	if c.version, err = schema.Version(ctx); err != nil {
		return nil, nil, err
	}
	var problems []Problem
	for _, topic := range slices.Sorted(maps.Keys(settings.Topics)) {
		for _, target := range settings.Topics[topic] {
			d := newDestination(target)
			found, err := d.load(ctx, schema)
			if err != nil {
				return nil, nil, err
			}
			problems = append(problems, found...)
			c.topics[topic] = append(c.topics[topic], d)
		}
	}
	return c, problems, nil
}

// refresh makes the plans at least as new as the schema was at since.
func (c *Catalog) refresh(ctx context.Context, since time.Time) error {
	if !c.checkedAt.After(since) {
		c.checkedAt = time.Now()
		c.checkErr = c.reload(ctx)
	}
	return c.checkErr
}

func (c *Catalog) reload(ctx context.Context) error {
	version, err := c.schema.Version(ctx)
	if err != nil || version == c.version {
		return err
	}
	for _, destinations := range c.topics {
		for _, d := range destinations {
			before := d.plan
			problems, err := d.load(ctx, c.schema)
			if err != nil {
				return err
			}
			if d.plan != before && d.plan != nil {
				c.log.Info("the table changed; following it", "table", d.table.String())
				c.warn(problems)
			}
		}
	}
	clear(c.unrouted)
	c.version = version
	return nil
}

// destinations returns the tables of a topic. Unrouted says why it has none, and err is an outage.
func (c *Catalog) destinations(ctx context.Context, topic string) (_ []*destination, unrouted, err error) {
	if destinations, ok := c.topics[topic]; ok {
		return destinations, nil, nil
	}
	if unrouted, ok := c.unrouted[topic]; ok {
		return nil, unrouted, nil
	}
	if c.route == nil || !strings.HasPrefix(topic, c.route.TopicPrefix) {
		return nil, fmt.Errorf("topic %q has no section under `topic`, and no `route` covers it", topic), nil
	}
	target := c.route.Target
	target.Table = c.route.TablePrefix + strings.TrimPrefix(topic, c.route.TopicPrefix)
	d := newDestination(target)
	problems, err := d.load(ctx, c.schema)
	if err != nil {
		return nil, nil, err
	}
	if d.unfit != nil {
		c.unrouted[topic] = fmt.Errorf("topic %q cannot be routed: %w", topic, d.unfit)
		return nil, c.unrouted[topic], nil
	}
	c.log.Info("routing a new topic", "topic", topic, "table", d.table.String())
	c.warn(problems)
	c.topics[topic] = []*destination{d}
	return c.topics[topic], nil, nil
}

func (c *Catalog) warn(problems []Problem) {
	for _, p := range problems {
		c.log.Warn(p.Message, "key", p.Key)
	}
}

// onlyCustom reports whether all of a topic's tables are written by custom queries, which take the
// clock's time whatever the record's is.
func (c *Catalog) onlyCustom(topic string) bool {
	destinations := c.topics[topic]
	return len(destinations) > 0 && !slices.ContainsFunc(destinations, func(d *destination) bool { return d.Query == "" })
}
