package backfill

import (
	"errors"
	"maps"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"cqlflow/codec/change"
	"cqlflow/functions/source"
)

// inWorld runs a test on a fake clock.
func inWorld(t *testing.T, partitions, rows int, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(t, partitions, rows)) })
}

func TestATableIsBackfilledOnceUnlessAgain(t *testing.T) {
	inWorld(t, 500, 3, func(t *testing.T, w *world) {
		r := w.start()
		if r.CaughtUp() {
			t.Error("caught up before any row")
		}
		if got, want := r.want(1500).Progress(), (Progress{"ks.t1", Done, 1500, 1, 0}); len(got) != 1 || got[0] != want {
			t.Errorf("got %v, want %v", got, want)
		}
		r.stop()
		w.start().want(0).stop()
		w.options.Again = true
		w.start().want(1500).stop()
		w.options.Settings.Discovered.Backfill = false
		w.start().want(0)
	})
}

func TestOnlyWhatTheBrokerHasIsSaved(t *testing.T) {
	for name, shape := range map[string][2]int{"narrow": {4000, 1}, "wide": {40, 100}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, shape[0], shape[1], func(t *testing.T, w *world) {
				w.options.Again = true
				first := w.start().follow(time.Second, 2000)
				acknowledged := maps.Clone(first.seen)
				first.stalled = true
				first.follow(time.Second, all)
				if first.CaughtUp() || first.total != 4000 {
					t.Fatalf("with %d changes taken, progress is %v", first.total, first.Progress())
				}
				killedAt := w.saved
				first.stop()
				w.saved = killedAt

				second := w.start().follow(time.Second, all)
				repeats := len(acknowledged) + second.total - 4000
				if maps.Copy(acknowledged, second.seen); len(acknowledged) != 4000 || repeats > scanners*shape[1] || !second.CaughtUp() {
					t.Errorf("%d rows were sent, %d of them twice", len(acknowledged), repeats)
				}
				if counted := second.Progress()[0].Rows; counted != 4000 {
					t.Errorf("%d rows were counted", counted)
				}
			})
		})
	}
}

func TestStaticColumnsComeOnceForEachPartition(t *testing.T) {
	inWorld(t, 3, 700, func(_ *testing.T, w *world) {
		for i := range w.rows {
			w.rows[i].Columns[2].Data = number(7)
		}
		w.rows = append(w.rows, Row{math.MaxInt64, number(9), []change.Stored{{Data: number(9)}, {}, {Data: number(7)}, {}}})
		w.start().want(3*700 + 4)
	})
}

func TestTheRateHoldsThroughPauses(t *testing.T) {
	inWorld(t, 20_000, 1, func(t *testing.T, w *world) {
		w.options.Rate = 1000
		r := w.start()
		within := func(when string, long time.Duration, least, most int) {
			before := r.total
			if got := r.follow(long, all).total - before; got < least || got > most {
				t.Errorf("%s: %d rows in %s, want %d to %d", when, got, long, least, most)
			}
		}
		within("at first", 4*time.Second, 3900, 4150)
		if p := r.Progress()[0]; p.State != Running || math.Abs(p.Fraction-0.2) > 0.02 || (p.Left-16*time.Second).Abs() > 2*time.Second {
			t.Errorf("a fifth of the way, progress is %v", p)
		}
		time.Sleep(time.Minute)
		within("after a pause", time.Second, 900, 1150)
		r.stalled = true
		within("while the broker stalls", 10*time.Second, 900, 1050)
		r.stalled = false
		r.Commit(r.last)
		within("after that", time.Second, 900, 1150)
	})
}

func TestPagesShrinkForLargeRows(t *testing.T) {
	inWorld(t, 1000, 1, func(t *testing.T, w *world) {
		value := make([]byte, 100_000)
		for i := range w.rows {
			w.rows[i].Columns[3].Data = value
		}
		w.start().want(1000).stop()
		if most := slices.MaxFunc(w.queries, func(a, b Query) int { return a.Rows - b.Rows }).Rows; most*len(value) > pageBytes {
			t.Errorf("a page of %d rows was asked for", most)
		}
	})
}

func TestPagesGrowOnlyOnceManyRowsHaveBeenSmall(t *testing.T) {
	j, page := new(job), &Page{Rows: make([]Row, earlyRows)}
	j.sized(page)
	early := j.pageRows()
	for range 200 {
		j.sized(page)
	}
	if early != earlyRows || j.pageRows() != mostRows {
		t.Errorf("pages of %d rows, and then of %d", early, j.pageRows())
	}
}

func TestAnOutageIsWaitedOutAndARefusalIsNot(t *testing.T) {
	inWorld(t, 3000, 1, func(t *testing.T, w *world) {
		r := w.start().follow(time.Second, 100)
		w.with(func() { w.outage = errors.New("no replica is up") })
		if p := r.follow(time.Minute, all).Progress()[0]; p.State != Waiting || r.CaughtUp() {
			t.Errorf("in an outage, progress is %v", p)
		}
		w.with(func() { w.outage = nil })
		r.want(3000)

		refusal := &source.RefusedError{Err: errors.New("no SELECT permission")}
		w.with(func() { w.outage = refusal })
		w.ask(Request{Table: w.table.ID})
		if _, err := r.Next(t.Context()); !errors.Is(err, refusal) {
			t.Errorf("got %v", err)
		}
	})
}

func TestTablesThatComeAndGo(t *testing.T) {
	inWorld(t, 3000, 1, func(t *testing.T, w *world) {
		capture := func(tables ...Captured) { w.with(func() { w.captured = tables }) }
		created, altered := Captured{newTable(2), true}, Captured{newTable(3), false}
		r := w.start().follow(time.Second, 100)
		capture(created)
		if r.follow(time.Second, all); r.Progress()[0].State != Dropped || r.total == 3000 || !r.CaughtUp() {
			t.Fatalf("after a drop and a create, progress is %v", r.Progress())
		}
		capture(created, altered)
		r.forget().want(3000)

		capture(created) // cdc = false
		r.forget().want(0)
		capture(created, altered)
		r.want(3000).stop()
		w.start().want(0)
	})
}

func TestPagesFollowAnAlteredTable(t *testing.T) {
	inWorld(t, 3000, 1, func(t *testing.T, w *world) {
		r, altered := w.start().follow(time.Second, 100), newTable(1)
		w.with(func() { w.captured = []Captured{{Table: altered}} })
		if r.want(3000).stop(); w.queries[len(w.queries)-1].Table != altered {
			t.Error("the last page was read by the old definition")
		}
	})
}

var thirds = []Ranges{{{math.MinInt64, -6e18}, {6e18, math.MaxInt64}}, {{-6e18, 0}}, {{0, 6e18}}}

func (w *world) rowsIn(ranges Ranges) (n int) {
	for _, row := range w.rows {
		if len(Ranges{{row.Token - 1, row.Token}}.minus(ranges)) == 0 {
			n++
		}
	}
	return n
}

func TestReadersShareTheRing(t *testing.T) {
	inWorld(t, 900, 2, func(t *testing.T, w *world) {
		seen, total := map[string]int{}, 0
		for _, own := range thirds {
			w.ring.Nodes, w.ring.Own, w.saved = 3, own, []byte("{}")
			r := w.start().follow(time.Second, all)
			r.stop()
			maps.Copy(seen, r.seen)
			total += r.total
		}
		if len(seen) != 1800 || total != 1800 {
			t.Errorf("three readers sent %d changes of %d keys", total, len(seen))
		}
		w.options.Readers, w.saved = 2, []byte("{}")
		w.start().want(1800)
	})
}

func TestAChangeOfRingIsScannedOrNamed(t *testing.T) {
	inWorld(t, 6000, 1, func(t *testing.T, w *world) {
		w.ring.Nodes, w.ring.Own = 3, thirds[0]
		r := w.start().follow(time.Second, 10)
		w.with(func() { w.ring.Own = thirds[1] })
		r.want(w.rowsIn(thirds[0].Union(thirds[1])))
		if r.follow(time.Minute, all); w.timesLogged("taken over") != 0 {
			t.Error("warned of ranges that were scanned")
		}
		w.with(func() { w.ring.Own = Ranges{WholeRing} })
		if r.follow(time.Minute, all); w.timesLogged("taken over") != 1 {
			t.Errorf("warned %d times of ranges that were not scanned", w.timesLogged("taken over"))
		}
	})
}

func TestOpaqueTokensAreReadFromEndToEnd(t *testing.T) {
	inWorld(t, 1000, 1, func(t *testing.T, w *world) {
		w.ring.Opaque = true
		w.start().follow(time.Second, 500).stop()
		if w.start().want(1000).stop(); slices.ContainsFunc(w.queries, func(q Query) bool { return q.Range != WholeRing }) {
			t.Error("a part of the ring was asked for")
		}
	})
}

func TestAnUnreadableRequestIsReportedAndHoldsUpNoOther(t *testing.T) {
	inWorld(t, 100, 1, func(t *testing.T, w *world) {
		w.options.OnRequest, w.unread = true, errors.New("a newer format")
		w.ask(Request{Table: w.table.ID})
		if w.start().want(100).follow(reportInterval, all); w.timesLogged("a newer format") != 1 {
			t.Errorf("it was reported %d times", w.timesLogged("a newer format"))
		}
	})
}

func TestRequests(t *testing.T) {
	inWorld(t, 3000, 1, func(t *testing.T, w *world) {
		w.ring.Nodes, w.ring.Own = 3, thirds[1]
		w.captured = append(w.captured, Captured{Table: newTable(2)})
		w.options.OnRequest = true
		w.ask(Request{Table: w.table.ID, OwnShare: true})
		w.ask(Request{Table: newTable(9).ID})
		r := w.start().want(w.rowsIn(thirds[1]))
		if left, _ := w.Requests(); len(left) > 0 || w.timesLogged("not captured") != 1 {
			t.Errorf("these requests are left: %v", left)
		}

		w.ask(Request{Table: w.table.ID})
		r.forget().follow(time.Second, 1000).stop()
		w.options.OnRequest, w.options.Settings.Discovered.Backfill = false, false
		resumed := w.start().follow(time.Second, 1000)
		w.ask(Request{Table: w.table.ID})
		time.Sleep(time.Second)
		resumed.follow(time.Second, all)
		if maps.Copy(r.seen, resumed.seen); len(r.seen) != 3000 || r.total+resumed.total > 3000+scanners {
			t.Errorf("sent %d changes of %d keys", r.total+resumed.total, len(r.seen))
		}
	})
}

func TestARequestWidensAShare(t *testing.T) {
	inWorld(t, 6000, 1, func(t *testing.T, w *world) {
		w.ring.Nodes, w.ring.Own = 3, thirds[1]
		r := w.start().follow(time.Second, 1000)
		w.ask(Request{Table: w.table.ID})
		time.Sleep(time.Second)
		if r.follow(time.Second, all); len(r.seen) != 6000 || r.total > 6000+scanners || len(r.Progress()) != 1 {
			t.Errorf("sent %d changes of %d keys; progress %v", r.total, len(r.seen), r.Progress())
		}
	})
}

func TestRangesAreSets(t *testing.T) {
	edges := []int64{math.MinInt64, math.MinInt64 + 1, -2, -1, 0, 1, 5, math.MaxInt64 - 1, math.MaxInt64}
	some := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Range {
		return Range{rapid.SampledFrom(edges).Draw(t, "after"), rapid.SampledFrom(edges).Draw(t, "last")}
	}), 0, 4)
	count := func(ranges []Range, token int64) int {
		return len(slices.DeleteFunc(slices.Clone(ranges), func(r Range) bool { return token <= r.After || token > r.Last }))
	}
	rapid.Check(t, func(t *rapid.T) {
		a, b := some.Draw(t, "a"), some.Draw(t, "b")
		union, rest := Ranges(a).Union(b), Ranges(a).Union(nil).minus(Ranges(b).Union(nil))
		for _, token := range edges {
			inA, inB := min(count(a, token), 1), min(count(b, token), 1)
			if count(union, token) != inA|inB || count(union.cut(16), token) != inA|inB || count(rest, token) != inA&^inB {
				t.Fatalf("token %d: union %v, difference %v", token, union, rest)
			}
		}
	})
}
