package merge

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"cqlflow/codec/change"
	"cqlflow/codec/relay"
	"cqlflow/functions"
	"cqlflow/functions/source"
)

func TestOnlyTheFirstCopyPasses(t *testing.T) {
	withRig(t, func(r *rig) {
		r.send(changes(1, 2), changes(1, 2), changes(2, 3), changes(3))
		last := r.want(1, 2, 3)
		r.wantCommitted(0) // not even the repeats, which follow what the broker lacks
		if r.Stats.Lag() < time.Second {
			t.Errorf("the lag is %v", r.Stats.Lag())
		}
		r.merger.Commit(source.Position{Serial: last.Serial - 1})
		r.wantCommitted(2)
		r.merger.Commit(last)
		r.wantCommitted(4)
		if r.Stats.Duplicates.Load() != 4 || r.Stats.Lag() != 0 {
			t.Errorf("%d duplicates, and a lag of %v", r.Stats.Duplicates.Load(), r.Stats.Lag())
		}
	})
}

func TestASuccessorRemembersOnlyWhatWasPublished(t *testing.T) {
	withRig(t, func(r *rig) {
		r.send(changes(1))
		r.publish(1)
		r.send(changes(2))
		r.want(2)
		r.reassign()
		r.send(changes(1), changes(2), changes(3))
		r.publish(2, 3)
		r.wantCommitted(5)
	})
}

func TestTheWindowEnds(t *testing.T) {
	withRig(t, func(r *rig) {
		r.send(changes(1))
		r.publish(1)
		time.Sleep(r.Window - 5*time.Second)
		r.send(changes(1), changes(2))
		r.publish(2)
		time.Sleep(10 * time.Second)
		r.send(changes(1), changes(2))
		r.publish(1)
	})
}

func TestTheWindowShrinksAndSaysSo(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Memory = 16 * idBytes
		for at := range 40 {
			if at == 16 && (strings.Contains(r.printed.String(), "shrink") || r.Stats.Window(r.Window) != r.Window) {
				t.Error("it shrank while there was room")
			}
			r.send(changes(at))
			r.publish(int64(at))
		}
		r.send(changes(39), changes(30), changes(0))
		r.publish(0)
		if window := r.Stats.Window(r.Window); window > 30*time.Second || strings.Count(r.printed.String(), "has had to shrink") != 1 {
			t.Errorf("the window is %v, and the log:\n%s", window, &r.printed)
		}
		if time.Sleep(r.Window); r.Stats.Window(r.Window) != r.Window {
			t.Error("it did not grow back")
		}
	})
}

func TestAnUnconfirmedChangePassesAgain(t *testing.T) {
	withRig(t, func(r *rig) {
		r.send(changes(1, 2))
		r.publish(1, 2)
		r.merger.Forget(changes(2).Events[0].ID)
		r.send(changes(1, 2), changes(1, 2))
		r.publish(2)
	})
}

func TestReorder(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Reorder = 1500 * time.Millisecond
		r.send(changes(30))
		r.want()
		r.send(changes(40), changes(10))
		first := r.want(10, 30)
		r.merger.Commit(source.Position{Serial: first.Serial - 1})
		r.wantCommitted(0)
		r.merger.Commit(first)
		r.wantCommitted(1)
		r.publish(40)
		r.wantCommitted(3)
	})
}

func TestARevokedPartitionIsFinishedAtOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Reorder = time.Hour
		r.send(changes(2), changes(1))
		r.want()
		r.assignment.Revoke()
		last := r.want(1, 2)
		if !r.assignment.Held(time.Now()) {
			t.Error("it let go with changes in flight")
		}
		r.merger.Commit(last)
		if r.wantCommitted(2); r.assignment.Held(time.Now()) {
			t.Error("it did not let go")
		}
	})
}

func TestTransactions(t *testing.T) {
	withRig(t, func(r *rig) {
		r.transactional, r.abortNext = true, true
		r.send(changes(1), changes(1))
		last := r.want(1)
		r.send(changes(2))
		r.want() // until the transaction ends
		r.merger.Commit(last)
		r.wantCommitted(0)
		r.publish(1, 2)
		r.wantCommitted(3)
	})
}

func TestAStopCommitsOnlyAWholePrefix(t *testing.T) {
	for published, want := range []int{0, 0, 2} {
		withRig(t, func(r *rig) {
			r.transactional = true
			r.send(changes(1), changes(2))
			r.want(1, 2)
			r.merger.stop()
			synctest.Wait()
			r.merger.Commit(source.Position{Serial: uint64(published)})
			if err := r.merger.Close(t.Context()); err != nil {
				t.Error(err)
			}
			r.wantCommitted(want)
		})
	}
}

func TestASnapshotIsStaleIfAnEarlierMergerMayHaveSentItsRow(t *testing.T) {
	withRig(t, func(r *rig) {
		in := func(partition byte, record *relay.Record) *relay.Record {
			record.Events[0].PartitionKey = []byte{partition}
			return record
		}
		snapshot := func(partition byte, scanned time.Time) *relay.Record {
			s := in(partition, changes(1)) // the same id each time, which makes no repeat of a snapshot
			s.Kind, s.Scanned, s.Events[0].Op = relay.Snapshot, scanned, change.Snapshot
			return s
		}
		r.send(in(1, changes(7)))
		r.publish(7)
		r.reassign()
		before := time.Now()
		r.send(snapshot(1, before), snapshot(2, before), snapshot(3, before), in(2, changes(8)))
		entries, _ := r.take(time.Minute)
		r.send(snapshot(1, time.Now()), snapshot(3, time.Now().Add(time.Hour)))
		later, _ := r.take(time.Second)
		var stale []bool
		for _, entry := range append(entries, later...) {
			stale = append(stale, entry.Changes[0].Scanned.Equal(source.Stale))
		}
		if want := []bool{true, true, false, false, false, true}; !slices.Equal(stale, want) {
			t.Errorf("stale: %v, want %v", stale, want)
		}
	})
}

func TestEachChangeOfSchemaIsAnnouncedOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		tell := func(reader string, offset int64) {
			for i, step := range [][2]string{{"create", "a"}, {"truncate", "a"}, {"truncate", "a"}, {"alter", "b"}, {"alter", "a"}, {"alter", "b"}} {
				r.send(&relay.Record{Kind: relay.DDL, Table: table, Op: step[0], CQL: step[1], Reader: reader, Time: int64(i*10) + offset})
			}
		}
		tell("one", 0)
		tell("two", 1)
		r.publish(0, 10, 20, 30, 40, 50)
		r.reassign()
		tell("one", 0)
		tell("three", 2)
		r.send(&relay.Record{Kind: relay.DDL, Table: table, Op: "truncate", CQL: "b", Reader: "two", Time: 60})
		r.publish(60)
	})
}

func TestAForeignRecord(t *testing.T) {
	withRig(t, func(r *rig) {
		r.sendBytes([]byte("hello"))
		if _, err := r.take(time.Second); !functions.IsFinal(err) || !strings.Contains(err.Error(), "events/0@0") {
			t.Errorf("got %v", err)
		}
		r.wantCommitted(0)
	})
	withRig(t, func(r *rig) {
		r.SkipDamage = true
		r.sendBytes([]byte("hello"))
		r.send(changes(1))
		r.publish(1)
		r.sendBytes([]byte{2, 1})
		if _, err := r.take(time.Second); err == nil || !strings.Contains(err.Error(), "newer cqlflow") {
			t.Errorf("got %v", err)
		}
		r.wantCommitted(2)
		if damaged := r.Stats.Damaged.Load(); damaged != 1 {
			t.Errorf("%d records are counted as damaged", damaged)
		}
	})
}

func TestRoster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var roster Roster
		var printed strings.Builder
		ctx, stop := context.WithCancel(t.Context())
		go roster.Watch(ctx, func() int { return 2 }, slog.New(slog.NewTextHandler(&printed, nil)))
		beat := func(hosts ...string) {
			for range 10 {
				for _, host := range hosts {
					roster.Hear(relay.Heartbeat{HostID: host, Host: host}.Append(nil))
				}
				time.Sleep(heartbeatInterval)
				synctest.Wait()
			}
		}
		beat("a", "b")
		beat("a")
		if expected, readers := roster.Readers(); expected != 2 || len(readers) != 2 || !readers[0].Alive || readers[1].Alive {
			t.Errorf("%d expected, and %+v", expected, readers)
		}
		beat("a", "b")
		stop()
		synctest.Wait()
		if lines := strings.Split(printed.String(), "\n"); len(lines) != 3 || !strings.Contains(lines[0], "b (b)") || !strings.Contains(lines[1], "alive again") {
			t.Errorf("it logged:\n%s", &printed)
		}
	})
}

func TestOneWaitingChangeKeepsNoListOfTheRest(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Memory = 1 << 30
		var last source.Position
		for range 2 * maxItems / 1024 {
			for range 1024 {
				r.send(changes(len(r.records)))
			}
			entries, _ := r.take(time.Second)
			last = entries[len(entries)-1].Position
		}
		r.merger.stop()
		<-r.merger.stopped
		if kept := len(r.merger.partitions[r.assignment].items); kept >= maxItems {
			t.Errorf("it keeps %d items", kept)
		}
		r.merger.Commit(source.Position{Serial: last.Serial - 1})
		if r.merger.acknowledge(); r.committed == 0 || r.committed >= len(r.records) {
			t.Errorf("%d of %d records are acknowledged while the last is in flight", r.committed, len(r.records))
		}
		r.merger.Commit(last)
		r.merger.acknowledge()
		r.wantCommitted(len(r.records))
	})
}
