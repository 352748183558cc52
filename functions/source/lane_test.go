package source

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cqlflow/codec/commitlog"
)

func TestRowIsReadAgainUntilItShowsTheChange(t *testing.T) {
	withRig(t, Capture{}, func(r *rig) {
		r.holds(stored(1, 1, "old", 5), stored(1, 2, "next", 11), stored(2, 1, "other", 12))
		r.write(update(1, 1, "new", 10), update(1, 2, "next", 11), update(2, 1, "other", 12))
		r.pass(100 * time.Millisecond)
		r.want(`"v":"other"`)
		r.wantCommitted(0)

		r.holds(stored(1, 1, "new", 10), stored(1, 2, "next", 11))
		r.pass(300 * time.Millisecond)
		r.want(`{"p":1,"c":1} {"l":null,"s":null,"v":"new"}`, `"v":"next"`)
		r.wantCommitted(3)
	})
}

func TestRereadingIsBounded(t *testing.T) {
	withRig(t, Capture{}, func(r *rig) {
		r.write(update(1, 1, "expired", 10))
		r.pass(confirmTime - time.Millisecond)
		r.want()
		r.pass(time.Millisecond)
		r.want(`{"p":1,"c":1} null op=update`)
		if reads, unconfirmed := r.Stats.Reads.Load(), r.Stats.Unconfirmed.Load(); reads > 10 || unconfirmed != 1 {
			t.Errorf("%d reads, %d unconfirmed", reads, unconfirmed)
		}
	})
}

func TestLaterDeleteExplainsAMiss(t *testing.T) {
	withRig(t, Capture{}, func(r *rig) {
		r.write(update(1, 1, "a", 10), deleteRow(1, 1, 11))
		r.pass(settleTime)
		r.want("null op=update", "null op=delete")
	})
}

func TestDeleteWaitsForTheRowToGo(t *testing.T) {
	withRig(t, Capture{}, func(r *rig) {
		r.holds(stored(1, 1, "a", 10), stored(2, 1, "newer", 12))
		r.write(deleteRow(1, 1, 10), deleteRow(2, 1, 11))
		r.pass(settleTime)
		r.want(`"v":"newer"} op=delete`)
		r.holds()
		r.pass(time.Second)
		r.want(`{"p":1,"c":1} null`)
	})
}

func TestReadsAreSharedAndBounded(t *testing.T) {
	withRig(t, Capture{}, func(r *rig) {
		var reading atomic.Int64
		r.answerWith(func(Selection) ([]*StoredRow, error) {
			defer reading.Add(-1)
			if count := reading.Add(1); count > maxReads {
				t.Errorf("%d reads at once", count)
			}
			time.Sleep(time.Millisecond)
			return []*StoredRow{stored(0, 0, "last", 1000)}, nil
		})
		for i := range 100 {
			r.write(update(1, 1, "v", int64(i)))
		}
		r.pass(2 * time.Millisecond)
		if reads, published := r.Stats.Reads.Load(), r.Stats.Published.Load(); reads != 2 || published != 100 {
			t.Errorf("%d reads for %d messages", reads, published)
		}
		for i := range 400 {
			r.write(update(i%100, i, "v", 1))
		}
		if count := reading.Load(); count != maxReads {
			t.Errorf("%d reads at once", count)
		}
		r.pass(time.Second)
		r.wantCommitted(500)
	})
}

func TestSurvivorsFollowAWideDelete(t *testing.T) {
	withRig(t, Capture{}, func(r *rig) {
		first, second := stored(1, 1, "a", 30), stored(1, 2, "b", 40)
		for _, row := range []*StoredRow{first, second} {
			row.Values[staticColumn], row.WriteTimes[staticColumn] = []byte("s"), 25
		}
		r.holds(first, second)
		r.write(deleteAll(1, 20), update(1, 2, "b", 40), deleteAll(2, 20))
		r.want(`{"p":2,"c":null} null op=delete_partition`)
		r.wantCommitted(0)
		r.pass(settleTime)
		r.want(`{"p":1,"c":null} null op=delete_partition`, `{"p":1,"c":null} {"l":null,"s":"s","v":null}`,
			`{"p":1,"c":1}.."v":"a"} op=update..rowVersion=30`, `{"p":1,"c":2}.."v":"b"`, `{"p":1,"c":2}.."v":"b"`)
		r.wantCommitted(3)
	})
}

func TestSurvivorsAreUpdatesToOperations(t *testing.T) {
	withRig(t, Capture{Operations: []string{"delete"}}, func(r *rig) {
		r.holds(stored(1, 1, "a", 30))
		r.write(deleteAll(1, 20))
		r.pass(settleTime)
		r.want(`{"p":1,"c":null} null op=delete_partition`)
		r.wantCommitted(1)
	})
}

func TestListIsReadWholeAndKeepsItsPlace(t *testing.T) {
	withRig(t, changes, func(r *rig) {
		row := stored(1, 1, "a", 1)
		row.Values[listColumn] = []byte{0, 0, 0, 2, 0, 0, 0, 4, 0, 0, 0, 1, 0, 0, 0, 4, 0, 0, 0, 2}
		r.holds(row)
		r.write(appendToList(1, 1, 10), deleteAll(1, 11), update(2, 1, "other", 12))
		r.want(`"v":"other"`)
		r.pass(settleTime) // the server gave the list no write time
		r.want(`"set":{"l":[1,2]}`, "op=delete_partition")
	})
}

func TestDatabaseOutageIsWaitedOut(t *testing.T) {
	withRig(t, Capture{}, func(r *rig) {
		r.answerWith(func(Selection) ([]*StoredRow, error) { return nil, errors.New("no connections") })
		r.write(update(1, 1, "a", 1))
		r.pass(time.Minute)
		r.want()
		if !r.Stats.Waiting() {
			t.Error("it is not waiting")
		}
		r.holds(stored(1, 1, "a", 1))
		r.pass(time.Second)
		r.want(`"v":"a"`)

		r.answerWith(func(Selection) ([]*StoredRow, error) { return nil, &RefusedError{errors.New("no SELECT permission")} })
		r.write(update(1, 1, "b", 2))
		r.wantFailure("reading shop.items back: no SELECT permission")
		r.want()
		r.wantCommitted(1)
	})
}

func TestNet(t *testing.T) {
	for name, c := range map[string]struct {
		content string
		updates []commitlog.Update
		want    []string
	}{
		"the last write wins": {"change", []commitlog.Update{update(1, 1, "a", 1), update(1, 2, "b", 2), update(1, 1, "c", 3)},
			[]string{`"ts":3.."v":"c"`, `"v":"b"`}},
		"a delete stays": {"change", []commitlog.Update{update(1, 1, "a", 1), deleteRow(1, 1, 2)}, []string{`"op":"delete"`}},
		"a write after a delete": {"change", []commitlog.Update{deleteRow(1, 1, 1), update(1, 1, "a", 2), update(1, 1, "b", 3)},
			[]string{`"op":"delete"`, `"v":"b"`}},
		"not across a partition's delete": {"change", []commitlog.Update{update(1, 1, "a", 1), deleteAll(1, 2), update(1, 1, "b", 3)},
			[]string{`"v":"a"`, "op=delete_partition", `"v":"b"`}},
		"rows always fold": {"row", []commitlog.Update{update(1, 1, "a", 1), deleteRow(1, 1, 2), update(1, 1, "z", 3)},
			[]string{`"v":"z"} op=update..rowVersion=3`}},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, Capture{Content: c.content, Net: time.Second}, func(r *rig) {
				r.holds(stored(1, 1, "z", 3))
				r.write(c.updates...)
				r.pass(time.Second - time.Millisecond)
				r.want()
				r.wantCommitted(0)
				r.pass(time.Millisecond)
				r.want(c.want...)
				r.wantCommitted(uint64(len(c.updates)))
			})
		})
	}
}

func TestWindowsCloseEarlyForRoomAndToStop(t *testing.T) {
	withRig(t, Capture{Content: "change", Net: time.Hour}, func(r *rig) {
		const size, count = 500 << 10, 2 * maxHeldBytes / (500 << 10)
		for i := range count {
			r.write(update(i, 1, strings.Repeat("x", size), 1))
		}
		if published := r.Stats.Published.Load(); !r.CaughtUp() || published == 0 || published == count {
			t.Errorf("%d of %d published, %d not taken", published, count, len(r.entries))
		}
		r.stop()
		if err := <-r.result; err != nil {
			t.Error(err)
		}
		r.wantCommitted(count)
	})
}
