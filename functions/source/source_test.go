package source

import (
	"errors"
	"strings"
	"testing"
	"time"

	"cqlflow/codec/commitlog"
)

var changes = Capture{Content: "change", Tombstones: true}

func TestMutationIsOnePublish(t *testing.T) {
	withRig(t, changes, func(r *rig) {
		r.DDLTopic, r.Rename = "ddl", map[string]string{"shop": "store"}
		r.log(Entry{DDL: []DDL{{Op: "create", Table: items.Table}}, Updates: []commitlog.Update{update(1, 1, "a", 10), deleteRow(1, 2, 11)}})
		if len(r.calls) != 1 {
			t.Errorf("%d calls", len(r.calls))
		}
		r.want(`ddl {"table":"store.items"}..op=create`,
			`items {"p":1,"c":1} {"op":"update".."set":{"v":"a"}} op=update table=store.items rowVersion=10 eventId=`,
			`{"op":"delete"`, `items {"p":1,"c":2} null op=delete`)
		r.wantCommitted(1)
	})
}

// ready logs an entry that says More. To keep that promise, it comes before the source starts.
func (r *rig) ready(u commitlog.Update) {
	r.serial++
	r.entries <- &Entry{Position: Position{Serial: r.serial}, Updates: []commitlog.Update{u}, More: true}
}

func TestARunIsOnePublishAndIsCommittedAfterIt(t *testing.T) {
	withRig(t, changes, func(r *rig) {
		r.holding = true
		for i := range runEntries + 2 {
			r.ready(update(i, 1, "a", 1))
		}
		r.log(Entry{})
		if len(r.calls) != 2 || len(r.calls[0]) != runEntries || len(r.calls[1]) != 2 {
			t.Fatalf("calls: %q", r.calls)
		}
		r.wantCommitted(0)
		r.held[0](nil)
		r.wantCommitted(runEntries)
		r.held[1](nil)
		r.wantCommitted(runEntries + 3)
	})
}

func TestARunIsPublishedUpToAnEntryThatFails(t *testing.T) {
	withRig(t, Capture{Content: "change", MaxMessageBytes: 300}, func(r *rig) {
		r.ready(update(1, 1, "a", 1))
		r.ready(update(2, 1, "b", 1))
		r.log(Entry{Updates: []commitlog.Update{update(3, 1, "c", 1), update(4, 1, strings.Repeat("x", 300), 1)}})
		r.wantFailure("maxMessageBytes is 300")
		r.want(`"v":"a"`, `"v":"b"`)
		r.wantCommitted(2)
	})
}

func TestCommitsOnlyWhatIsContiguous(t *testing.T) {
	withRig(t, changes, func(r *rig) {
		r.holding = true
		r.write(update(1, 1, "a", 1), update(2, 1, "b", 1))
		r.log(Entry{})
		r.write(update(3, 1, "c", 1), update(4, 1, "d", 1))
		for _, step := range [][2]uint64{{1, 0}, {3, 0}, {0, 3}, {2, 5}} {
			r.held[step[0]](nil)
			r.wantCommitted(step[1])
		}
	})
}

func TestRefusedMessageIsNeverCommitted(t *testing.T) {
	withRig(t, changes, func(r *rig) {
		r.holding = true
		r.write(update(1, 1, "a", 1), update(2, 1, "b", 1))
		r.held[1](nil)
		r.held[0](errors.New("not authorized"))
		r.wantFailure("not authorized")
		r.wantCommitted(0)
	})
}

func TestBrokerOutageHoldsTheLogBackAndNotTheStop(t *testing.T) {
	withRig(t, changes, func(r *rig) {
		r.holding = true
		const size = 500 << 10
		for i := range 2 * maxHeldBytes / size {
			r.write(update(i, 1, strings.Repeat("x", size), 1))
		}
		taken := len(r.held)
		if taken > maxHeldBytes/size+1 {
			t.Errorf("%d messages are in flight", taken)
		}
		r.held[0](nil)
		r.held[1](nil)
		if r.pass(0); len(r.held) == taken {
			t.Error("acknowledgements made no room")
		}
		began := time.Now()
		r.stop()
		if err := <-r.result; err != nil || time.Since(began) > drainTime+watchInterval {
			t.Errorf("stopped after %v with %v", time.Since(began), err)
		}
		r.wantCommitted(2)
	})
}

func TestUntilIdleWaitsForTheBrokerAndNotForAWindow(t *testing.T) {
	withRig(t, Capture{Content: "change", Net: time.Hour}, func(r *rig) {
		r.holding, r.UntilIdle = true, time.Second
		r.write(update(1, 1, "a", 1))
		if r.pass(time.Minute); len(r.result) > 0 {
			t.Fatal("it ended with a message in flight")
		}
		r.held[0](nil)
		if r.pass(time.Second); len(r.result) == 0 {
			t.Error("it did not end")
		}
	})
}

func TestLate(t *testing.T) {
	withRig(t, changes, func(r *rig) {
		r.write(update(1, 1, "a", 20), update(1, 2, "b", 10), update(1, 1, "c", 20), deleteAll(2, 50))
		if r.calls = nil; r.Stats.Late.Load() != 0 {
			t.Error("a change in order was late")
		}
		r.write(update(1, 1, "d", 19), update(2, 1, "e", 49))
		r.want("late=true", "late=true")
	})
}

func TestSelection(t *testing.T) {
	for name, c := range map[string]struct {
		Capture
		want []string
	}{
		"operations": {Capture{Operations: []string{"delete"}}, []string{"op=delete ", "op=delete_partition"}},
		"projection": {Capture{ExcludeColumns: []string{"v"}}, []string{"op=delete ", "op=delete_partition"}},
		"filter":     {Capture{Filter: "p == 1 && v == 'b'"}, []string{`"v":"b"`, "op=delete "}},
	} {
		t.Run(name, func(t *testing.T) {
			c.Content = "change"
			withRig(t, c.Capture, func(r *rig) {
				r.write(update(1, 1, "a", 1), update(1, 1, "b", 2), deleteRow(1, 1, 3), deleteAll(2, 4))
				r.want(c.want...)
				r.wantCommitted(4)
			})
		})
	}
}

func TestSectionsOfOneTable(t *testing.T) {
	withRig(t, changes, func(r *rig) {
		mapped := settingsFor(Capture{Mapping: "key.id=p*10+c, value.text=v, header.row=c"}).Discovered
		r.Named = []Named{
			{Topic: "log", Keyspace: "shop", Table: "items", Capture: r.Discovered},
			{Topic: "rows", Keyspace: "shop", Table: "items", Capture: mapped},
		}
		r.holds(stored(1, 2, "a", 1))
		r.write(update(1, 2, "a", 1), appendToList(5, 5, 1))
		r.want(`log {"p":1,"c":2} {"op"`, `rows {"id":12} {"text":"a"}..row=2`)
		r.pass(settleTime)
		r.want(`log {"p":5`) // the mapping does not read the list
	})
}

func TestOversize(t *testing.T) {
	small, long := Capture{Content: "change", MaxMessageBytes: 300}, update(1, 2, strings.Repeat("x", 300), 1)
	withRig(t, small, func(r *rig) {
		r.write(update(1, 1, "a", 1), long, update(1, 3, "b", 1))
		r.wantFailure(`key {"p":1,"c":2} cannot be published to items: its message takes`)
		r.want(`"v":"a"`)
		r.wantCommitted(1)
	})
	withRig(t, small, func(r *rig) {
		r.DeadLetterTopic = "dead"
		r.write(long)
		r.want(`dead {"p":1,"c":2} {"error":..cqlflow-format=1..maxMessageBytes is 300 cqlflow-topic=items op=update`)
		r.wantCommitted(1)
	})
	small.Truncate = true
	withRig(t, small, func(r *rig) {
		r.write(long)
		// All but the topic, and the blanks and signs that the rig adds, is the message.
		if size := len(r.calls[0][0]) - len("items  ") - 2*5; size != small.MaxMessageBytes {
			t.Errorf("the message takes %d bytes", size)
		}
		r.want(`xxx"}}..truncated=v`)
	})
}
