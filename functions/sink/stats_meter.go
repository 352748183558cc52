package sink

import (
	"cmp"
	"slices"
	"time"
)

// A meter is the part of a sink that keeps its Stats by route, and its lag. It costs a little for each
// request and each tick, and next to nothing for a record that is written.
type meter struct {
	routes     map[*destination]*RouteStats
	progressed bool // a record has been finished since the last measure
}

// startMeter lists the routes before any record takes them, and forgets what an earlier run held.
func (s *sink) startMeter() {
	s.routes = map[*destination]*RouteStats{}
	for topic, destinations := range s.Catalog.topics {
		for _, d := range destinations {
			s.routeOf(topic, d)
		}
	}
	s.measure(time.Now())
}

func (s *sink) routeOf(topic string, d *destination) *RouteStats {
	route := s.routes[d]
	if route == nil {
		route = s.Stats.route(topic, d.name())
		s.routes[d] = route
	}
	return route
}

func (s *sink) countAnswer(a *attempt) {
	first := a.writes[0]
	route := s.routeOf(first.entry.record.Topic, first.to)
	route.LatencyMicros.observe(a.answeredAt.Sub(a.sentAt).Microseconds())
	if a.err == nil {
		if !first.written {
			route.Written.Add(int64(len(a.writes)))
		}
		route.BatchRows.observe(int64(len(a.writes)))
	}
}

// countFailure counts a record against each table that it failed for, and leaves those in its fault.
func (s *sink) countFailure(e *entry) {
	r, f := e.record, e.fault
	blame := func(route *RouteStats) {
		if !slices.Contains(f.routes, route) {
			f.routes = append(f.routes, route)
		}
	}
	if destinations := s.Catalog.topics[r.Topic]; f.kind >= unmappable {
		for _, d := range destinations {
			if r.Unreadable != nil || len(destinations) == 1 || d.plan == nil || d.plan.Apply(&r.Message, &new(write).row) != nil {
				blame(s.routeOf(r.Topic, d))
			}
		}
	}
	if len(f.routes) == 0 {
		blame(s.Stats.route(r.Topic, ""))
	}
	s.Stats.Failed.Add(1)
	for _, route := range f.routes {
		route.Failed.Add(1)
	}
}

func (s *sink) countDeadLetter(e *entry) {
	s.Stats.DeadLettered.Add(1)
	for _, route := range e.fault.routes {
		route.DeadLettered.Add(1)
	}
}

// measure notes whether the sink is held up, and how old the records are that it holds.
func (s *sink) measure(now time.Time) {
	var oldest, moved int64
	hold := func(published int64) {
		if published = cmp.Or(max(published, 0), now.UnixMilli()); oldest == 0 || published < oldest {
			oldest = published
		}
	}
	if len(s.pending.records) > 0 {
		hold(s.pending.records[0].PublishTime)
	}
	for _, l := range s.ledgers {
		if l.open.len() > 0 {
			hold(l.open.front().record.PublishTime)
		}
	}
	if oldest != 0 {
		s.Stats.lastLag.Store(max(0, now.UnixMilli()-oldest))
		s.Stats.lastHeld.Store(now.UnixMilli())
		if moved = s.Stats.moved.Load(); moved == 0 || s.progressed {
			moved = now.UnixMilli()
		}
	}
	s.progressed = false
	s.Stats.oldest.Store(oldest)
	s.Stats.moved.Store(moved)
	s.Stats.waiting.Store(s.admission.failures > 0 || len(s.delayed) > 0)
}
