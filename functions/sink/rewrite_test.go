package sink

import (
	"strings"
	"testing"
	"time"
)

func TestAWriteThatLandsAfterItsRetryDoublesNoList(t *testing.T) {
	for name, refusals := range map[string][]mishap{
		"in one batch":           nil,
		"in a batch that splits": {{err: failure(Refused, "one of these is bad")}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "lists", func(r *rig) {
				late := lostReply
				late.after, _ = r.Retry.Delay(1)
				late.after += time.Second
				r.MaxConcurrentRequests = 1
				r.db.script(append([]mishap{late}, refusals...)...)
				stats := r.drain(update(1, 1), update(1, 2), update(2, 3))
				time.Sleep(late.after)
				r.wantRows("lists", map[rowKey]string{{id: 1}: "l=[2, 0] n=2", {id: 2}: "l=[3, 0] n=3"})
				want(t, "routes", describeRoutes(stats), "in>ks.lists 3 0 0")
			})
		})
	}
}

func TestARewriteDelaysAcknowledgementAndFreesItsPlace(t *testing.T) {
	simulate(t, "lists", func(r *rig) {
		r.MaxConcurrentRequests, r.MaxBatchStatements = 1, 1
		r.db.script(lostReply)
		r.broker.publish(updates(3, 1)...)
		p := r.start()
		r.await("every row", func() bool { return len(r.db.read("lists")) == 3 })
		want(t, "guards", r.db.guardsSent(), 1)
		want(t, "backlog", r.broker.backlog(), 3)
		p.stop()
		want(t, "guards after a stop", r.db.guardsSent(), 2)
		want(t, "backlog after a stop", r.broker.backlog(), 0)
	})
}

func TestATimeoutWithoutAListIsRetriedOnce(t *testing.T) {
	simulate(t, "notes", func(r *rig) {
		r.db.script(lostReply)
		r.drain(update(1, 1))
		want(t, "requests", len(r.db.sent()), 2)
	})
}

func TestARewriteThatCannotBeMadeLeavesItsRecordWritten(t *testing.T) {
	for name, change := range map[string]func(*fakeCassandra){
		"the read is forbidden": func(db *fakeCassandra) { db.with(func() { db.noListReads = true }) },
		"it is refused":         func(db *fakeCassandra) { db.script(mishap{err: failure(Refused, "not now")}) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "lists", func(r *rig) {
				r.db.script(lostRequest)
				r.broker.publish(update(1, 1))
				p := r.start()
				r.await("the retry", func() bool { return len(r.db.read("lists")) == 1 })
				change(r.db)
				r.awaitAcknowledged()
				p.stop()
				r.wantRow("lists", "l=[1, 0] n=1")
				want(t, "routes", describeRoutes(&p.Stats), "in>ks.lists 1 0 0")
			})
		})
	}
}

func TestRewritesThatTimeOutCountAsRetries(t *testing.T) {
	simulate(t, "lists", func(r *rig) {
		r.Retry.MaxRetries = 1
		r.db.script(lostReply, mishap{}, lostReply)
		r.broker.publish(update(1, 1))
		if err := r.start().wait(); err == nil || !strings.Contains(err.Error(), "retry.maxRetries") {
			t.Errorf("got %v, want the sink to give up", err)
		}
		want(t, "backlog", r.broker.backlog(), 1)
	})
}
