package sink

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cqlflow/functions"
	"cqlflow/mapping"
)

func TestWriteTimes(t *testing.T) {
	const micros, clock = someTime * 1000, 946_684_800_000_000 // simulated time begins in 2000
	published := update(1, 1)
	published.PublishTime = someTime
	for name, c := range map[string]struct {
		timestamp  string
		usePublish bool
		messages   []mapping.Message
		want       []int64
	}{
		"the clock rises": {messages: []mapping.Message{published, message(1, ""), update(2, 1)}, want: []int64{clock, clock + 1, clock + 2}},
		"only a tie on one row raises the event time": {
			messages: []mapping.Message{at(someTime, update(1, 1)), at(someTime, update(2, 1)), at(someTime, message(1, "")), at(someTime+1, update(1, 1))},
			want:     []int64{micros, micros, micros + 1, micros + 1000},
		},
		"publish time": {usePublish: true, messages: []mapping.Message{published, published, at(5, published)}, want: []int64{5000, micros, micros + 1}},
		"__timestamp":  {timestamp: ", __timestamp=value.n", messages: []mapping.Message{at(someTime, update(1, 7)), at(someTime, update(1, 7))}, want: []int64{7, 7}},
		"an event time in nanoseconds, which no write time can hold": {
			messages: []mapping.Message{at(someTime*1e6, update(1, 1)), at(-someTime*1e6, update(1, 1))}, want: []int64{clock, clock + 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "notes", func(r *rig) {
				r.target().Mapping += c.timestamp
				r.UsePublishTime = c.usePublish
				r.drain(c.messages...)
				want(t, "a warning", r.logged("too large to be in milliseconds") == 1, strings.Contains(name, "nanoseconds"))
				var got []int64
				for _, request := range r.db.sent() {
					for _, s := range request.statements {
						got = append(got, s.time)
					}
				}
				if slices.Sort(got); !slices.Equal(got, c.want) {
					t.Errorf("got %v, want %v", got, c.want)
				}
			})
		})
	}
}

func TestPreviewShowsTheWriteTime(t *testing.T) {
	for _, c := range []struct {
		usePublish  bool
		event, want int64
	}{{false, 0, 0}, {false, 5, 5000}, {true, 0, 7000}, {true, 5, 5000}, {false, someTime * 1e6, 0}} {
		settings := testSettings("notes")
		settings.UsePublishTime = c.usePublish
		catalog, _, err := NewCatalog(t.Context(), newFakeCassandra(0), &settings, nil)
		want(t, "error", err, nil)
		record := functions.Record{Message: at(c.event, update(1, 1))}
		record.PublishTime = 7
		previews, err := catalog.Preview(t.Context(), &record)
		want(t, "error", err, nil)
		want(t, fmt.Sprint(c, " by the clock"), previews[0].ClockTimed, c.want == 0)
		want(t, fmt.Sprint(c), copyRequest(&Request{Statements: []mapping.Bound{previews[0].Row.Bound}}).statements[0].time, c.want)
	}
}

// replayed has a sink deliver the message and die before it acknowledges, and another take over.
func replayed(r *rig, m mapping.Message) {
	r.broker.publish(m)
	p := r.start()
	time.Sleep(2 * maxLatency)
	p.kill()
	r.db.script()
	r.drain()
}

func TestAListIsGuardedOnlyWhereItMayRepeat(t *testing.T) {
	timed := at(someTime, update(1, 1))
	for name, c := range map[string]struct {
		run    func(r *rig)
		guards int
	}{
		"a first delivery":               {func(r *rig) { r.drain(timed); r.drain(at(someTime+1, timed)) }, 0},
		"a request that was turned away": {func(r *rig) { r.db.script(unavailable); r.drain(timed) }, 0},
		"a lost reply":                   {func(r *rig) { r.db.script(lostReply); r.drain(update(1, 1)) }, 2},
		"a lost request":                 {func(r *rig) { r.db.script(lostRequest); r.drain(timed) }, 2},
		"a lost reply at ANY":            {func(r *rig) { r.target().Consistency = "ANY"; r.db.script(lostReply); r.drain(timed) }, 2},
		"a replay":                       {func(r *rig) { replayed(r, timed) }, 1},
		"a replay by the clock":          {func(r *rig) { replayed(r, update(1, 1)) }, 0},
		"a replay into an empty table":   {func(r *rig) { r.db.script(unavailable); replayed(r, timed) }, 0},
		"a producer's duplicate with __timestamp": {func(r *rig) {
			r.target().Mapping += ", __timestamp=value.n"
			r.drain(timed, timed)
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "lists", func(r *rig) {
				c.run(r)
				r.wantRow("lists", "l=[1, 0] n=1")
				want(t, "guards", r.db.guardsSent(), c.guards)
			})
		})
	}
}

// Partitions with the same local replicas can have others elsewhere, so that only some lack a quorum.
func TestABatchTurnedAwayHalfWayDoublesNoList(t *testing.T) {
	simulate(t, "lists", func(r *rig) {
		r.db.script(mishap{applied: 1, after: strayLife, err: unavailable.err})
		r.drain(updates(30, 1)...)
		time.Sleep(strayLife)
		for key, row := range r.db.read("lists") {
			want(t, fmt.Sprint(key), row, "l=[1, 0] n=1")
		}
	})
}

func TestAForbiddenGuardIsDroppedWithAWarning(t *testing.T) {
	simulate(t, "lists", func(r *rig) {
		r.db.noListReads, r.MaxBatchStatements = true, 1
		r.db.script(lostRequest, lostReply)
		r.drain(update(1, 1), update(2, 1))
		want(t, "warnings", r.logged("the server forbids the read"), 1)
		rows := r.db.read("lists")
		if got := []string{rows[rowKey{id: 1}], rows[rowKey{id: 2}]}; slices.Min(got) != "l=[1, 0, 1, 0] n=1" || slices.Max(got) != "l=[1, 0] n=1" {
			t.Errorf("got %q, want one list doubled as warned", got)
		}
	})
}

func TestStatementsWithoutAWriteTimeKeepTheirOrder(t *testing.T) {
	for name, c := range map[string]struct {
		table, mapping, query, want string
		mishap                      mishap
	}{
		"a query":              {"notes", "id=key, n=value.n", "INSERT INTO ks.notes (id, n) VALUES (:id, :n)", "n=1", lostReply},
		"a query with a list":  {"lists", "id=key, l=value.l", "INSERT INTO ks.lists (id, l) VALUES (:id, :l)", "l=[1, 0]", lostReply},
		"a query that appends": {"lists", "id=key, l=value.l", "UPDATE ks.lists SET l = l + :l WHERE id = :id", "l=[4, 0, 3, 0, 2, 0, 1, 0]", unavailable},
		"insertOnly":           {"notes", "id=key, n=value.n", "", "n=4", lostRequest},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(5) {
				simulate(t, c.table, func(r *rig) {
					to := r.target()
					to.Mapping, to.Query, to.InsertOnly, to.DeletesEnabled = c.mapping, c.query, c.query == "", false
					r.db = newFakeCassandra(seed)
					r.db.script(c.mishap, mishap{}, mishap{}, mishap{}, c.mishap)
					r.drain(update(1, 4), update(1, 3), update(1, 2), update(1, 1))
					r.wantRow(c.table, c.want)
				})
			}
		})
	}
}
