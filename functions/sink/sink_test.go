package sink

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestOutageIsWaitedOutInBoundedMemory(t *testing.T) {
	for name, schemaToo := range map[string]bool{"writes fail": false, "everything fails": true} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "notes", func(r *rig) {
				const records, size = 1000, 1000
				r.MaxBufferedBytes, r.broker.roundSize = 100*size, 10
				r.IgnoreErrors, r.MaxErrorRate, r.deadLetters = IgnoreAll, 0, new(fakeTopic)
				r.db.befall = func(*sentRequest) mishap { return lostRequest }
				p := r.start()
				r.db.setDown(schemaToo)
				time.Sleep(2 * schemaMaxAge)
				for id := range records {
					r.broker.publish(noted(id, 1, strings.Repeat("x", size)))
				}
				time.Sleep(time.Minute)
				// A record is charged for its bytes and again for its row. Two rounds may wait.
				if taken, most := r.broker.delivered(), r.MaxBufferedBytes/(2*size)+2*r.broker.roundSize; taken > most {
					t.Errorf("%d records were taken during the outage, want at most %d", taken, most)
				}
				want(t, "backlog", r.broker.backlog(), records)
				want(t, "waiting", p.Waiting(), true)
				if lines := r.logged("cannot write to Cassandra"); lines < 1 || lines > 13 {
					t.Errorf("a minute's outage was logged %d times", lines)
				}

				r.db.script()
				r.db.setDown(false)
				r.awaitAcknowledged()
				want(t, "rows", len(r.db.read("notes")), records)
				want(t, "failed", p.Failed.Load(), 0)
				want(t, "waiting afterwards", p.Waiting(), false)
				p.stop()
			})
		})
	}
}

func TestRetriesBackOffAndRunOut(t *testing.T) {
	simulate(t, "notes", func(r *rig) {
		r.Retry.MaxRetries, r.IgnoreErrors, r.deadLetters = 6, IgnoreAll, new(fakeTopic)
		r.db.befall = func(*sentRequest) mishap { return unavailable }
		r.broker.publish(update(1, 1))
		r.wantError(r.start().wait(), "retry.maxRetries (6)", "too few replicas")
		want(t, "backlog", r.broker.backlog(), 1)
		want(t, "dead letters", len(r.deadLetters.stored()), 0)
		sent := r.db.sent()
		if len(sent) != 7 {
			t.Fatalf("%d tries, want 7", len(sent))
		}
		for i, millis := range []time.Duration{100, 200, 400, 800, 1000, 1000} {
			if extra := sent[i+1].at.Sub(sent[i].at) - millis*time.Millisecond; extra < 0 || extra > tickInterval+maxLatency {
				t.Errorf("wait %d is %v off %d ms", i+1, extra, millis)
			}
		}
	})
}

func TestStopFinishesWhatWasBegun(t *testing.T) {
	simulate(t, "notes", func(r *rig) {
		r.MaxConcurrentRequests, r.MaxBatchStatements = 1, 1
		for id := range 200 {
			r.broker.publish(at(someTime, update(id, 1)))
		}
		p := r.start()
		time.Sleep(maxLatency)
		p.stop()
		want(t, "rows", len(r.db.read("notes")), 200)
		want(t, "backlog", r.broker.backlog(), 0)
	})
}

func TestStopKeepsToItsDeadline(t *testing.T) {
	simulate(t, "notes", func(r *rig) {
		r.deadLetters = &fakeTopic{latency: time.Hour}
		r.db.befall = func(request *sentRequest) mishap {
			if request.statements[0].key.id == 2 {
				return lostRequest
			}
			return mishap{}
		}
		r.MaxBatchStatements = 1
		r.broker.publish(update(1, 1), update(2, 1), message(3, "not JSON"), update(4, 1))
		p := r.start()
		time.Sleep(time.Second)
		asked := time.Now()
		p.cancel()
		<-p.exited
		want(t, "time to stop", time.Since(asked), drainTime)
		want(t, "error", p.err, nil)
		want(t, "backlog", r.broker.backlog(), 3)
		want(t, "warnings", r.logged("stopping with records unwritten"), 1)
	})
}

func TestBrokerErrorStopsAfterWriting(t *testing.T) {
	simulate(t, "notes", func(r *rig) {
		r.broker.err = errors.New("the topic was deleted")
		r.broker.publish(at(someTime, update(1, 1)), at(someTime+1, update(1, 2)))
		r.wantError(r.start().wait(), "reading from the broker: the topic was deleted")
		r.wantRow("notes", "n=2 note='ok'")
		want(t, "backlog, as the last may have a tie to come", r.broker.backlog(), 1)
	})
}

func TestUntilIdle(t *testing.T) {
	for _, idle := range []time.Duration{200 * time.Millisecond, 5 * time.Second} {
		simulate(t, "notes", func(r *rig) {
			r.untilIdle = idle
			p := r.start()
			for n := range 5 { // each comes in time to keep it running
				time.Sleep(idle / 2)
				r.broker.publish(at(someTime, update(1, n)))
			}
			last := time.Now()
			<-p.exited
			if quiet := time.Since(last); quiet < idle || quiet > idle+2*caughtUpPoll {
				t.Errorf("it ended after %v of quiet, want %v", quiet, idle)
			}
			r.must(p.wait())
			r.wantRow("notes", "n=4 note='ok'")
			want(t, "backlog", r.broker.backlog(), 0)
		})
	}
}

func TestUntilIdleWaitsForBothServers(t *testing.T) {
	simulate(t, "notes", func(r *rig) {
		r.untilIdle = time.Second
		p := r.start()
		r.broker.lapse()
		time.Sleep(time.Minute)
		r.db.setDown(true)
		r.broker.publish(update(1, 1))
		r.broker.assign()
		time.Sleep(time.Minute)
		r.db.setDown(false)
		r.must(p.wait())
		r.wantRow("notes", "n=1 note='ok'")
	})
}

func TestHandOverRepeatsNoIncrement(t *testing.T) {
	for _, tables := range []string{"counts", "counts notes"} {
		simulate(t, tables, func(r *rig) {
			r.MaxBufferedBytes, r.broker.roundSize = 8<<10, 10
			for i := range 500 { // no two tie, and every other is out of order
				r.broker.publish(at(someTime+int64(i-i%2*1001), update(1, 1)))
			}
			p := r.start()
			time.Sleep(3 * maxLatency)
			want(t, "the sink gave the partition up", r.broker.revoke(0), true)
			r.broker.assign()
			time.Sleep(3 * maxLatency)
			p.stop()
			if backlog := r.broker.backlog(); backlog == 0 || backlog == 500 {
				t.Fatalf("the backlog is %d, so it was not stopped in mid-stream", backlog)
			}
			r.drain()
			r.wantRow("counts", "n=500")
		})
	}
}

// A successor has written newer records by the clock, so what the paused sink had prefetched must go.
func TestLapsedLeaseWritesNothingMore(t *testing.T) {
	simulate(t, "notes", func(r *rig) {
		r.MaxConcurrentRequests, r.MaxBatchStatements, r.MaxBufferedBytes, r.broker.roundSize = 1, 1, 1<<10, 20
		r.broker.publish(updates(100, 1)...)
		p := r.start()
		time.Sleep(3 * maxLatency)
		r.broker.lapse()
		before, taken := len(r.db.sent()), p.Received.Load()
		time.Sleep(time.Minute)
		want(t, "requests", len(r.db.sent()), before)
		want(t, "records taken", p.Received.Load(), taken)
		r.broker.assign()
		r.awaitAcknowledged()
		want(t, "rows", len(r.db.read("notes")), 100)
		p.stop()
	})
}

func TestTableChangesBlameNoRecord(t *testing.T) {
	notes := func(columns string) string {
		return fmt.Sprintf("CREATE TABLE ks.notes (id int PRIMARY KEY, %s);", columns)
	}
	simulate(t, "notes", func(r *rig) {
		r.deadLetters = new(fakeTopic)
		p := r.start()
		time.Sleep(maxLatency)
		r.db.alter(notes("n bigint, note text")) // which the plan, being fresh, does not know
		r.broker.publish(update(1, 3_000_000_000))
		r.awaitAcknowledged()
		r.wantRow("notes", "n=3000000000 note='ok'")

		r.db.alter(notes("n double, note text"))
		r.broker.publish(update(1, 2))
		r.awaitAcknowledged()
		r.db.alter(notes("n double"))
		r.broker.publish(noted(1, 3, "late"))
		time.Sleep(10 * time.Second)
		r.broker.publish(noted(1, 4, "later"))
		time.Sleep(10 * time.Second)
		want(t, "backlog while a mapped column is gone", r.broker.backlog(), 2)
		want(t, "the cause is logged", r.logged("no longer fits its table") > 0, true)

		r.db.alter(notes("n int, note text"))
		r.awaitAcknowledged()
		r.wantRow("notes", "n=4 note='later'")
		want(t, "dead letters", len(r.deadLetters.stored()), 0)
		p.stop()
	})
}

func TestRouteFindsATableThatCameLate(t *testing.T) {
	simulate(t, "", func(r *rig) {
		r.Route = &Route{TopicPrefix: "app-", TablePrefix: "t_", Target: target("notes")}
		r.deadLetters = new(fakeTopic)
		p := r.start()
		m := update(1, 1)
		for _, m.Topic = range []string{"app-new", "other"} {
			r.broker.publish(m)
			r.awaitAcknowledged()
		}
		r.db.alter("CREATE TABLE ks.t_new (id int PRIMARY KEY, n int, note text);")
		m.Topic = "app-new"
		r.broker.publish(m)
		r.awaitAcknowledged()
		p.stop()
		r.wantRow("t_new", "n=1 note='ok'")
		want(t, "dead letters", len(r.deadLetters.stored()), 2)
		want(t, "reasons", r.logged("cannot be routed: no table t_new")+r.logged("no `route` covers it"), 2)
	})
}
