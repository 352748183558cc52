package source

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"cqlflow/codec/change"
	"cqlflow/codec/commitlog"
	"cqlflow/codec/relay"
	"cqlflow/functions"
)

func snapshot(p, c int, v string, written int64, scanned time.Time) Entry {
	return Entry{Changes: []Change{{Table: items, Scanned: scanned, Events: []change.Event{{
		Op: change.Snapshot, Table: items.Table, Time: written, PartitionKey: number(p), Key: [][]byte{number(p), number(c)},
		Set: []change.Cell{{Column: textColumn, Data: []byte(v)}},
	}}}}}
}

func TestABackfilledRowNeverReplacesANewerOne(t *testing.T) {
	withRig(t, Capture{}, func(r *rig) {
		scanned := time.Now()
		r.log(snapshot(1, 1, "untouched", 1, scanned))
		if r.want(`"v":"untouched"..op=snapshot`); r.Stats.Reads.Load() != 0 {
			t.Error("a row that had not changed was read again")
		}
		r.holds(stored(1, 1, "new", 5), stored(2, 1, "new", 5))
		r.write(update(1, 1, "new", 5))
		r.log(snapshot(1, 1, "old", 1, scanned))
		r.log(snapshot(2, 1, "old", 1, Stale))
		r.want(`"v":"new"..op=update`, `"v":"new"..op=snapshot..rowVersion=5`, `"v":"new"..op=snapshot`)

		r.holds()
		r.write(deleteRow(1, 1, 6))
		r.log(snapshot(1, 1, "old", 1, scanned))
		r.want("null op=delete")
		r.wantCommitted(6)
	})
}

func TestAChangeBehindABackfilledRowIsCommittedOnlyOnceStored(t *testing.T) {
	withRig(t, Capture{}, func(r *rig) {
		backfill, slowRead := &rig{t: r.t, entries: make(chan *Entry, 1)}, make(chan struct{})
		r.Backfill, r.holding = backfill, true
		r.answerWith(func(Selection) ([]*StoredRow, error) {
			<-slowRead
			return []*StoredRow{stored(1, 1, "b", 2)}, nil
		})
		r.write(update(1, 1, "a", 1))
		row := snapshot(1, 1, "a", 1, Stale)
		row.Position.Serial = 1
		backfill.entries <- &row
		synctest.Wait()
		r.write(update(1, 1, "b", 2))
		close(slowRead)
		synctest.Wait()
		r.want("op=update", "op=snapshot", "op=update")

		r.held[0](nil)
		r.wantCommitted(1)
		backfill.wantCommitted(0)
		for _, done := range r.held[1:] {
			done(nil)
		}
		r.wantCommitted(2)
		backfill.wantCommitted(1)
	})
}

func TestASnapshotIsNeitherNettedNorRead(t *testing.T) {
	withRig(t, Capture{Content: "change", Net: time.Hour}, func(r *rig) {
		r.log(snapshot(1, 1, "a", 1, Stale))
		r.want(`"op":"snapshot".."v":"a"`)
	})
}

func TestOnlyTheOwnerPublishes(t *testing.T) {
	withRig(t, changes, func(r *rig) {
		r.Owns = func(_ context.Context, _ string, key []byte) (bool, error) { return key[3] == 2, nil }
		r.write(update(1, 1, "a", 1), update(2, 1, "b", 1))
		r.want(`"v":"b"`)
		r.wantCommitted(2)
	})
}

func TestAReaderRelaysNoExcludedValue(t *testing.T) {
	withRig(t, Capture{Content: "change", ExcludeColumns: []string{"v"}}, func(r *rig) {
		r.Relay = &Relay{Topic: functions.TopicSpec{Name: "events"}}
		insert := update(1, 1, "secret", 1)
		insert.Rows[0].Liveness.Present, insert.Rows[0].Liveness.Timestamp = true, 1
		r.write(insert, update(1, 1, "secret", 2))
		if len(r.calls) != 1 {
			t.Fatalf("relayed %q", r.calls)
		}
		record, err := new(relay.Decoder).Decode([]byte(strings.TrimPrefix(r.calls[0][0], "events  ")))
		if err != nil || record.Events[0].Op != change.Insert || strings.Contains(r.calls[0][0], "secret") {
			t.Errorf("relayed %q: %v", r.calls, err)
		}
		r.wantCommitted(2)
	})
}

func TestLag(t *testing.T) {
	withRig(t, changes, func(r *rig) {
		r.holding = true
		r.write(update(1, 1, "a", 1))
		if r.pass(time.Minute); r.Stats.Lag() != time.Minute {
			t.Errorf("a minute into an outage the lag is %v", r.Stats.Lag())
		}
		if r.held[0](nil); r.Stats.Lag() != 0 || r.Stats.Routes()[0].Published.Load() != 1 {
			t.Errorf("afterwards the lag is %v", r.Stats.Lag())
		}
	})
}

func TestALostAssignmentPublishesNoMore(t *testing.T) {
	withRig(t, Capture{Content: "change", Net: time.Second}, func(r *rig) {
		assign := func() *functions.Assignment {
			return functions.NewAssignment("events", time.Now(), functions.NewLease(time.Now().Add(time.Hour)))
		}
		lost := assign()
		r.log(Entry{Assignment: lost, Updates: []commitlog.Update{update(1, 1, "old", 1), update(2, 1, "old", 1)}})
		lost.End()
		r.log(Entry{Assignment: assign(), Updates: []commitlog.Update{update(1, 1, "new", 2)}})
		r.pass(time.Minute)
		r.want(`"v":"new"`)
		r.wantCommitted(2)
	})
}

func TestAChangeThatNoReadShowsIsReported(t *testing.T) {
	withRig(t, Capture{}, func(r *rig) {
		reported := 0
		r.OnUnconfirmed = func(change.ID) { reported++ }
		r.holds(stored(1, 1, "a", 1), stored(2, 1, "a", 1), stored(3, 1, "a", 1))
		r.write(update(1, 1, "a", 1), update(2, 1, "b", 2), appendToList(3, 1, 2))
		if r.pass(time.Minute); reported != 2 {
			t.Errorf("%d changes were reported, want the missing one and the unproven one", reported)
		}
	})
}
