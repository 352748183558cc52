package sink

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"cqlflow/mapping"
)

var (
	refusedMessage    = noted(1, 17, refusedNote)
	unmappableMessage = message(1, `{"n": "many", "note": "ok"}`)
)

// amongGood returns 32 messages for one partition of the table wide, with this one at offset 17.
func amongGood(bad mapping.Message) (messages []mapping.Message) {
	for n := range 32 {
		messages = append(messages, update(1, n))
	}
	messages[17] = bad
	return messages
}

func TestABadRecordHurtsOnlyItself(t *testing.T) {
	for name, c := range map[string]struct {
		bad              mapping.Message
		ignore           Ignore
		deadLetters      *fakeTopic
		dropped, letters int64
		stops            []string
	}{
		"refused":                     {bad: refusedMessage, stops: []string{"in/0@17: ks.wide refused it: the note is not allowed", "ignoreErrors: Driver"}},
		"refused, ignoring Driver":    {bad: refusedMessage, ignore: IgnoreDriver, dropped: 1},
		"refused, ignoring All":       {bad: refusedMessage, ignore: IgnoreAll, dropped: 1},
		"refused, dead letters":       {bad: refusedMessage, deadLetters: new(fakeTopic), letters: 1},
		"unmappable":                  {bad: unmappableMessage, stops: []string{"in/0@17: value.n -> ks.wide.c (int)", "ignoreErrors: All"}},
		"unmappable, ignoring Driver": {bad: unmappableMessage, ignore: IgnoreDriver, stops: []string{"in/0@17", "deadLetterTopic"}},
		"unmappable, ignoring All":    {bad: unmappableMessage, ignore: IgnoreAll, dropped: 1},
		"dead letters beat ignoring":  {bad: unmappableMessage, ignore: IgnoreAll, deadLetters: new(fakeTopic), letters: 1},
		"the dead letter is refused":  {bad: unmappableMessage, deadLetters: &fakeTopic{err: errors.New("too large")}, stops: []string{"in/0@17 could not be stored", "too large"}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "wide", func(r *rig) {
				r.IgnoreErrors, r.deadLetters, r.untilIdle = c.ignore, c.deadLetters, time.Second
				r.broker.publish(amongGood(c.bad)...)
				p := r.start()
				if err := p.wait(); c.stops == nil {
					r.must(err)
					want(t, "backlog", r.broker.backlog(), 0)
				} else {
					r.wantError(err, c.stops...)
					want(t, "backlog", r.broker.backlog(), 32-17)
				}
				want(t, "rows", len(r.db.read("wide")), 31)
				want(t, "written, failed, dropped, dead-lettered",
					[...]int64{p.Written.Load(), p.Failed.Load(), p.Dropped.Load(), p.DeadLettered.Load()}, [...]int64{31, 1, c.dropped, c.letters})
			})
		})
	}
}

func TestADeadLetterIsStoredBeforeItIsAcknowledged(t *testing.T) {
	simulate(t, "wide", func(r *rig) {
		r.deadLetters = &fakeTopic{latency: time.Minute}
		r.broker.publish(amongGood(refusedMessage)...)
		p := r.start()
		time.Sleep(59 * time.Second)
		want(t, "backlog", r.broker.backlog(), 32-17)
		r.awaitAcknowledged()
		p.stop()
	})
}

func TestABadRecordOfALostPartitionIsLeftToTheNextReader(t *testing.T) {
	simulate(t, "notes lists", func(r *rig) {
		r.deadLetters, r.MaxBatchStatements = new(fakeTopic), 1
		for id := range 100 { // each is concluded only when its write to lists is answered
			r.broker.publish(message(id, `{"n": 1, "l": [1]}`))
		}
		p := r.start()
		synctest.Wait()
		r.broker.lapse()
		time.Sleep(time.Second)
		r.broker.assign()
		r.awaitAcknowledged()
		p.stop()
		want(t, "dead letters", len(r.deadLetters.stored()), 100)
	})
}

func TestMaxErrorRate(t *testing.T) {
	for name, bad := range map[string]mapping.Message{"unmappable": unmappableMessage, "refused": refusedMessage} {
		for _, c := range []struct {
			limit   float64
			goodOf5 int
			stops   bool
		}{{0.9, 0, true}, {0.9, 1, false}, {0.5, 1, true}, {1, 0, false}} {
			t.Run(fmt.Sprint(name, c), func(t *testing.T) {
				simulate(t, "notes", func(r *rig) {
					r.MaxErrorRate, r.deadLetters, r.untilIdle, r.MaxBatchStatements = c.limit, new(fakeTopic), time.Second, 1
					for i := range 500 {
						if i%5 < c.goodOf5 {
							r.broker.publish(update(1, i))
						} else {
							r.broker.publish(bad)
						}
					}
					err, letters := r.start().wait(), len(r.deadLetters.stored())
					if !c.stops {
						r.must(err)
						want(t, "dead letters", letters, 100*(5-c.goodOf5))
						return
					}
					r.wantError(err, "over maxErrorRate", "The last was in/0@")
					if backlog := r.broker.backlog(); letters >= minErrorSamples || backlog < 500-minErrorSamples-r.MaxConcurrentRequests {
						t.Errorf("it made %d dead letters and left a backlog of %d", letters, backlog)
					}
				})
			})
		}
	}
}

func TestErrorRateForgets(t *testing.T) {
	var rate errorRate
	for range 5 * errorWindow {
		rate.add(false, 0.9)
	}
	failures := 0
	for ; !rate.exceeded; failures++ {
		rate.add(true, 0.9)
	}
	want(t, "failures in a row that exceed 0.9 after a long good spell", failures, 901)
}

func TestAHandedBackRecordKeepsItsWriteTime(t *testing.T) {
	for name, loseIt := range map[string]bool{"redelivered": false, "redelivered, then the partition is lost and regained": true} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "notes", func(r *rig) {
				r.broker.canNack = true
				r.broker.publish(update(1, 3_000_000_000), update(1, 2))
				p := r.start()
				time.Sleep(5*nackDelay + nackDelay/2)
				want(t, "backlog", r.broker.backlog(), 1)
				r.db.alter("CREATE TABLE ks.notes (id int PRIMARY KEY, n varint, note text);")
				if loseIt {
					r.db.script(unavailable)
					r.await("a retry", func() bool { return p.Retries.Load() > 0 })
					r.broker.lapse()
					r.broker.assign()
				}
				r.awaitAcknowledged()
				p.stop()
				sent := r.db.sent()
				if later, again := sent[0].statements[0], sent[len(sent)-1].statements[0]; again.time >= later.time {
					t.Errorf("it was written at %d, over the later record at %d", again.time, later.time)
				}
			})
		})
	}
}

func TestRedeliveriesHoldBackNoAcknowledgement(t *testing.T) {
	simulate(t, "notes", func(r *rig) {
		r.broker.canNack = true
		r.broker.publish(at(someTime, unmappableMessage), at(someTime, update(2, 1)))
		p := r.start()
		time.Sleep(2 * tieWait)
		want(t, "backlog", r.broker.backlog(), 1)
		p.stop()
	})
}

func TestRedeliveryRepeatsNoIncrement(t *testing.T) {
	for name, c := range map[string]struct {
		bad  mapping.Message
		want map[rowKey]string
	}{
		"the other table refuses it":   {refusedMessage, map[rowKey]string{{id: 1}: "n=17"}},
		"it does not map to the other": {message(1, `{"n": 17}`), nil},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "counts notes", func(r *rig) {
				r.broker.canNack = true
				r.broker.publish(c.bad)
				p := r.start()
				r.await("redeliveries", func() bool { return p.Failed.Load() >= 5 })
				p.stop()
				r.wantRows("counts", c.want)
			})
		})
	}
}

func TestAnIncrementInDoubtIsNotRetried(t *testing.T) {
	simulate(t, "counts", func(r *rig) {
		r.broker.canNack, r.IgnoreErrors = true, IgnoreAll
		r.db.script(unavailable, lostReply)
		r.broker.publish(update(1, 5))
		r.wantError(r.start().wait(), "in/0@0", "may or may not have been applied", "Check the row")
		r.wantRow("counts", "n=5")
		want(t, "backlog", r.broker.backlog(), 1)
	})
}

func TestDeadLettersReplayUnderLaterRecords(t *testing.T) {
	for name, millis := range map[string]int64{"by the clock": 0, "tied": someTime} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "lists", func(r *rig) {
				old := func(id, n int) mapping.Message { return message(id, fmt.Sprintf(`{"count": %d, "l": [%[1]d]}`, n)) }
				for _, m := range []mapping.Message{old(1, 1), old(2, 9), update(2, 2), old(3, 9), message(3, ""), old(4, 9), old(4, 4)} {
					r.broker.publish(at(millis, m))
				}
				r.deadLetters = new(fakeTopic)
				r.drain()
				letters := r.deadLetters.stored()
				r.target().Mapping, r.replaying = "id=key, n=value.count, l=value.l", true
				for range 2 { // a replay that is interrupted starts again
					want(t, "written", r.drain(letters...).Written.Load(), 5)
					r.wantRows("lists", map[rowKey]string{{id: 1}: "l=[1] n=1", {id: 2}: "l=[2, 0] n=2", {id: 4}: "l=[4] n=4"})
				}
			})
		})
	}
}
