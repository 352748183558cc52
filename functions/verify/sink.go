package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cqlflow/codec/change"
	"cqlflow/codec/cql"
	"cqlflow/functions"
	"cqlflow/functions/sink"
	"cqlflow/mapping"
)

// A route is a topic's way into one table.
type route struct {
	*subject
	plan *mapping.Plan
	// probed is set once a write has been mapped twice. After that, only one with a time UUID is.
	probed bool
}

type sinkFeed struct {
	*verifier
	catalog  *sink.Catalog
	topics   map[string][]*route
	unrouted map[string]error
	volatile map[*cql.Column]bool

	row, again      mapping.Row
	event, repeated change.Event
}

// Sink compares tables with what topics should have written to them. Topics names those that count even
// if they do not exist, as Record.Topic does. It prints a report, and returns the number of differences.
func Sink(ctx context.Context, o Options, catalog *sink.Catalog, topics []string) (int64, error) {
	f := &sinkFeed{
		verifier: newVerifier(o), catalog: catalog,
		topics: map[string][]*route{}, unrouted: map[string]error{}, volatile: map[*cql.Column]bool{},
	}
	f.feed = f
	if err := f.routeAll(ctx, topics); err != nil {
		return 0, err
	}
	return f.run(ctx)
}

func (f *sinkFeed) routeAll(ctx context.Context, topics []string) error {
	for _, topic := range topics {
		if _, err := f.routes(ctx, topic); err != nil {
			return err
		}
	}
	return nil
}

func (f *sinkFeed) meet(ctx context.Context, topics []string) error {
	if err := f.routeAll(ctx, topics); err != nil || len(f.subjects) > 0 {
		return err
	}
	return errors.New("no topic of this file exists and leads to a table, so there is nothing to verify")
}

func (f *sinkFeed) routes(ctx context.Context, topic string) ([]*route, error) {
	routes, known := f.topics[topic]
	if known {
		return routes, nil
	}
	plans, unrouted, err := f.catalog.Plans(ctx, topic)
	if err != nil {
		return nil, err
	}
	for _, plan := range plans {
		s, err := f.subjectFor(ctx, plan.Table())
		if err != nil {
			return nil, err
		}
		s.topics = append(s.topics, topic)
		f.follow(s, plan)
		routes = append(routes, &route{subject: s, plan: plan})
	}
	f.topics[topic], f.unrouted[topic] = routes, unrouted
	return routes, nil
}

func (f *sinkFeed) subjectFor(ctx context.Context, table *cql.Table) (*subject, error) {
	for _, s := range f.subjects {
		if s.table.Keyspace != table.Keyspace || s.table.Name != table.Name {
			continue
		}
		if !slices.EqualFunc(s.table.Columns, table.Columns, func(a, b cql.Column) bool { return a.Name == b.Name }) {
			return nil, fmt.Errorf("%s was altered meanwhile; verify it again", table)
		}
		return s, nil
	}
	return f.addSubject(ctx, table)
}

// follow says what a plan can show of its table.
func (f *sinkFeed) follow(s *subject, plan *mapping.Plan) {
	switch {
	case plan.Custom():
		s.skipped = "a custom query writes it, and may do anything"
	case s.table.HasCounter():
		s.skipped = "it holds counters, which depend on what they were before and on how often a record was delivered"
	}
	for i := range s.table.Columns {
		if c := &s.table.Columns[i]; plan.Writes(c.Name) && !f.volatile[c] {
			s.setCompared(i, true)
		}
	}
	s.ifOnlyInTopic = "a record that the sink has not reached, or that maps now but waits among the dead letters, shows as a difference"
}

func (f *sinkFeed) take(ctx context.Context, r *functions.Record) error {
	routes, err := f.routes(ctx, r.Topic)
	if err != nil {
		return err
	}
	fault, unmirrored := r.Unreadable, false
	if fault != nil {
		routes, unmirrored = nil, slices.ContainsFunc(routes, func(to *route) bool { return to.plan.Mirrors() })
	} else if len(routes) == 0 {
		fault = f.unrouted[r.Topic]
	}
	for _, to := range routes {
		if to.skipped != "" {
			continue
		}
		if err := to.plan.Apply(&r.Message, &f.row); err != nil {
			fault, unmirrored = err, unmirrored || to.plan.Mirrors()
		} else if f.row.Statement != nil {
			if err := f.enterRow(ctx, to, r); err != nil {
				return err
			}
		}
	}
	if fault != nil {
		f.passOver(r, fault)
	}
	if unmirrored {
		f.unmirrored++
	}
	return nil
}

func (f *sinkFeed) enterRow(ctx context.Context, to *route, r *functions.Record) error {
	e, ttl := to.plan.Effect(&f.row, &f.event)
	if to.plan.Mirrors() {
		return f.enterChange(ctx, to.subject, e, cellsWrite, nil)
	}
	w := write{kind: rowInsert, stamp: f.arrival(r, clockTime)}
	switch millis := f.catalog.OwnTime(r); {
	case f.row.Statement.Conditional:
		w.kind = firstInsert
	case f.row.HasOwnTime:
		w.stamp = stamp{time: f.row.OwnTime}
	case millis != 0:
		w.time, w.basis = millis*microsPerMilli, eventTime
	}
	if ttl < 0 {
		ttl = to.defaultTTL
	}
	if ttl > 0 {
		w.expiry = someTimeAfter(min(r.PublishTime/millisPerSecond, time.Now().Unix()), ttl)
	}
	if e.Op == change.Insert && (!to.probed || to.hasTimeUUID(e)) {
		f.probe(to, r, e)
	}
	return f.enter(ctx, to.subject, e, w, nil)
}

// probe maps a record again, to find the values that are made up: now(), and a UUID from a timestamp.
func (f *sinkFeed) probe(to *route, r *functions.Record, e *change.Event) {
	to.probed = true
	if to.plan.Apply(&r.Message, &f.again) != nil || f.again.Statement != f.row.Statement {
		return
	}
	const madeUp = "is made by now(), or from a timestamp, and so differs each time that a record is mapped"
	other, _ := to.plan.Effect(&f.again, &f.repeated)
	for i, value := range e.Key {
		if !identical(value, other.Key[i]) {
			to.skipped = fmt.Sprintf("the key column %s %s", cql.QuoteName(to.table.Columns[i].Name), madeUp)
		}
	}
	for i, cell := range e.Set {
		if c := &to.table.Columns[cell.Column]; !identical(cell.Data, other.Set[i].Data) && !f.volatile[c] {
			f.volatile[c] = true
			to.setCompared(cell.Column, false)
			to.notes = append(to.notes, fmt.Sprintf("the column %s is not judged: it %s", cql.QuoteName(c.Name), madeUp))
		}
	}
}

func (s *subject) hasTimeUUID(e *change.Event) bool {
	for i, value := range e.Key {
		if mayBeTimeUUID(s.table.Columns[i].Type, value) {
			return true
		}
	}
	return slices.ContainsFunc(e.Set, func(c change.Cell) bool {
		return mayBeTimeUUID(s.table.Columns[c.Column].Type, c.Data) && s.compares(c.Column)
	})
}

func mayBeTimeUUID(t *cql.Type, data []byte) bool {
	const uuidBytes, versionByte = 16, 6
	if t.Kind == cql.UUID || t.Kind == cql.TimeUUID {
		return len(data) != uuidBytes || data[versionByte]>>4 == 1
	}
	return slices.ContainsFunc(t.Elems, func(part *cql.Type) bool { return mayBeTimeUUID(part, nil) })
}
