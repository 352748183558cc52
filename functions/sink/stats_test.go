package sink

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cqlflow/functions"
	"cqlflow/mapping"
)

func describeRoutes(s *Stats) string {
	var lines []string
	for _, r := range s.Routes() {
		lines = append(lines, fmt.Sprintf("%s>%s %d %d %d", r.Topic, r.Table, r.Written.Load(), r.Failed.Load(), r.DeadLettered.Load()))
	}
	return strings.Join(lines, "; ")
}

func TestAFailureCountsAgainstItsOwnTable(t *testing.T) {
	simulate(t, "notes lists", func(r *rig) {
		r.deadLetters = new(fakeTopic)
		stray := update(5, 1)
		stray.Topic = "stray"
		stats := r.drain(update(1, 1), noted(2, 1, refusedNote), message(3, `{"n": 1, "l": "x", "note": "ok"}`),
			message(4, `{"n": 1, "l": "x", "note": "refuse me"}`), message(6, `{"n": 1, "l": "x", "note": "ok"}`), stray)
		want(t, "routes", describeRoutes(stats), "in>ks.lists 2 3 3; in>ks.notes 3 2 2; stray> 0 1 1")
		want(t, "failed records", stats.Failed.Load(), 5)
	})
}

func TestHistogramsAgreeWithTheServer(t *testing.T) {
	simulate(t, "notes", func(r *rig) {
		route := r.drain(updates(500, 1)...).Routes()[0]
		batches, rows, _ := route.BatchRows.Read(1)
		want(t, "batches", int(batches), len(r.db.requests))
		want(t, "rows", rows, 500)
		requests, seconds, atMost := route.LatencyMicros.Read(1e6)
		want(t, "requests within the fake's latency", atMost[maxLatency.Seconds()], batches)
		want(t, "some are slower than a millisecond", atMost[0.001] < requests && seconds > 0, true)
	})
}

func TestRoutesAreBounded(t *testing.T) {
	var stats Stats
	for i := range 3 * maxRoutes {
		stats.route(fmt.Sprint("topic", i), "t").Written.Add(1)
	}
	want(t, "routes", len(stats.Routes()), maxRoutes+1)
	want(t, "the rest", stats.route("another", "t").Written.Load(), 2*maxRoutes)
}

func TestLagRisesWhileStuckAndEndsAtZero(t *testing.T) {
	for name, c := range map[string]struct{ age, lag time.Duration }{
		"an old record":         {time.Hour, time.Hour + time.Minute},
		"a clock that is ahead": {-time.Hour, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "notes", func(r *rig) {
				p := r.start()
				time.Sleep(time.Minute)
				want(t, "lag while idle", p.Lag(), 0)
				r.db.setDown(true)
				m := update(1, 1)
				m.PublishTime = time.Now().Add(-c.age).UnixMilli()
				r.broker.publish(m)
				time.Sleep(time.Minute)
				want(t, "lag", p.Lag().Round(time.Second), c.lag)
				want(t, "stalled", p.Stalled().Round(time.Second), time.Minute)
				want(t, "the outage is known", p.Waiting() && p.LastOutage() != nil, true)
				r.db.setDown(false)
				r.awaitAcknowledged()
				time.Sleep(lagLinger + tickInterval)
				want(t, "lag and stall at the end", p.Lag()+p.Stalled(), 0)
				p.stop()
			})
		})
	}
}

func TestLagHoldsBetweenDeliveries(t *testing.T) {
	simulate(t, "notes", func(r *rig) {
		p, m := r.start(), update(1, 1)
		m.PublishTime = time.Now().Add(-time.Hour).UnixMilli()
		r.broker.publish(m)
		time.Sleep(lagLinger / 2)
		want(t, "written", p.Written.Load(), 1)
		want(t, "lag", p.Lag().Round(time.Second), time.Hour)
		p.stop()
	})
}

func TestWhichFailuresAreFinal(t *testing.T) {
	for name, c := range map[string]struct {
		table   string
		message mapping.Message
		final   bool
	}{
		"an outage":                  {"notes", update(1, 1), false},
		"an outage after increments": {"counts", update(1, 1), true},
		"a bad record":               {"notes", unmappableMessage, true},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, c.table, func(r *rig) {
				r.Retry.MaxRetries = 0
				r.db.script(unavailable)
				r.broker.publish(c.message)
				if err := r.start().wait(); err == nil || functions.IsFinal(err) != c.final {
					t.Errorf("got %v, want a failure of which final is %t", err, c.final)
				}
			})
		})
	}
}
