package delivery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"cqlflow/codec/pulsarschema"
	"cqlflow/functions"
)

// A rig plays the broker for one partition, whose entries are all in ledger 1.
type rig struct {
	*Inbox
	p *Partition
}

func newRig(o Options, fetch FetchSchema) *rig {
	o.Log = slog.New(slog.DiscardHandler)
	r := &rig{Inbox: NewInbox(o)}
	r.p = r.Add(Topic{Short: "t"}, fetch)
	r.p.Begin()
	return r
}

func opened(o Options) *rig {
	r := newRig(o, nil)
	r.open(-1)
	return r
}

func (r *rig) open(acknowledged int64) { openAt(r.p, acknowledged) }

func openAt(p *Partition, acknowledged int64) {
	p.Open(Cursor{Asked: time.Now(), Last: Position{1, 5}, Acknowledged: Position{1, acknowledged}}, functions.NewLease(time.Now().Add(time.Hour)))
}

func batch(entry int64, size int, payload []byte) []Message {
	messages := make([]Message, size)
	for i := range messages {
		messages[i] = Message{Position: Position{1, entry}, Index: int32(i), BatchSize: int32(size), Payload: payload, SchemaVersion: []byte{}}
	}
	if size == 1 {
		messages[0].Index = -1
	}
	return messages
}

func (r *rig) add(size int, entries ...int64) {
	for _, entry := range entries {
		r.p.Add(batch(entry, size, nil))
	}
}

func (r *rig) atHand() []functions.Record {
	records, _, _ := r.take(time.Now())
	return records
}

func (r *rig) expect(t *testing.T, want string) []functions.Record {
	t.Helper()
	records := r.atHand()
	var ids []string
	for _, record := range records {
		ids = append(ids, strings.TrimPrefix(record.ID.String(), "1:"))
	}
	if got := strings.Join(ids, " "); got != want {
		t.Fatalf("delivered %q, want %q", got, want)
	}
	return records
}

// ack acknowledges a record, and checks what is sent: "..3" is cumulative, and "3[2]" leaves bits open.
func (r *rig) ack(t *testing.T, record functions.Record, want string) {
	t.Helper()
	r.Ack(record.Assignment, record.Receipt)
	var sent []string
	for _, ack := range r.p.Acks() {
		text := fmt.Sprint(ack.Entry)
		if ack.Cumulative {
			text = ".." + text
		}
		if ack.Remaining != nil {
			text += fmt.Sprint(ack.Remaining)
		}
		sent = append(sent, text)
	}
	if got := strings.Join(sent, " "); got != want {
		t.Fatalf("sent %q, want %q", got, want)
	}
}

func TestAcksAreCumulativeUntilAGap(t *testing.T) {
	r := opened(Options{Ordered: true})
	r.add(2, 0, 1, 2, 4, 5, 6)
	records := r.atHand()
	if len(r.p.ledger.spans) != 2 || !records[9].MayRepeat || records[10].MayRepeat {
		t.Errorf("spans %v; MayRepeat %v, %v", r.p.ledger.spans, records[9].MayRepeat, records[10].MayRepeat)
	}
	r.ack(t, records[0], "")
	r.ack(t, records[4], "..1")
	r.ack(t, records[9], "..2 4 5")
	r.p.Raise(Cursor{Asked: time.Now(), Acknowledged: Position{1, 5}})
	r.ack(t, records[11], "..6")
}

func TestNackedRecordsAloneComeAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := opened(Options{Ordered: true, NackDelay: time.Minute})
		r.add(3, 0, 1, 2)
		records := r.atHand()
		r.Nack(&records[3])
		r.Nack(&records[5])
		r.ack(t, records[8], "..0 1[5] 2")
		r.expect(t, "")
		time.Sleep(time.Minute)
		again := r.expect(t, "1:0 1:2")
		r.ack(t, again[0], "1[4]")
		r.ack(t, again[1], "..1")
		if r.nackedBytes != 0 || r.p.ledger.unacked != 0 {
			t.Errorf("%d bytes and %d entries are left", r.nackedBytes, r.p.ledger.unacked)
		}
	})
	cumulative := opened(Options{RefuseNacks: true})
	cumulative.add(1, 0)
	if cumulative.Nack(&cumulative.atHand()[0]) {
		t.Error("Nack did not refuse")
	}
}

func TestSiblingsAreLeftOutUnlessAnOlderRecordRepeats(t *testing.T) {
	for want, entries := range map[string][]int64{"1:1 2:0 2:1": {1, 2}, "0:0 0:1 1:0 1:1": {0, 1}} {
		r := opened(Options{Ordered: true})
		r.add(2, 0, 1)
		records := r.atHand()
		r.Nack(&records[3])
		r.ack(t, records[3], "..0 1[2]")
		r.p.Begin()
		r.open(entries[0] - 1)
		r.add(2, entries...)
		r.expect(t, want)
	}
}

func TestAnEntryIsAcknowledgedExactlyWhenAllOfItIsWritten(t *testing.T) {
	large := make([]byte, maxNackedBytes/2)
	rapid.Check(t, func(t *rapid.T) {
		r := opened(Options{Ordered: rapid.Bool().Draw(t, "ordered")})
		var unwritten []int // by entry
		var received []functions.Record
		acked := map[int64]bool{}
		flush := func() {
			for _, ack := range r.p.Acks() {
				for entry := range ack.Entry + 1 {
					if ack.Remaining == nil && (ack.Cumulative || entry == ack.Entry) {
						acked[entry] = true
					}
				}
			}
			for entry, left := range unwritten {
				if acked[int64(entry)] != (left == 0) {
					t.Fatalf("entry %d has %d unwritten records; acknowledged: %v", entry, left, acked[int64(entry)])
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"arrive": func(t *rapid.T) {
				size := rapid.IntRange(1, 3).Draw(t, "size")
				r.add(size, int64(len(unwritten)))
				unwritten = append(unwritten, size)
			},
			"receive": func(*rapid.T) { received = append(received, r.atHand()...) },
			"settle": func(t *rapid.T) {
				if len(received) == 0 {
					t.Skip()
				}
				record := &received[0]
				received = received[1:]
				switch rapid.IntRange(0, 9).Draw(t, "outcome") {
				case 0:
					record.Original.(*Message).Payload = large // to run out of room for nacked records
					fallthrough
				case 1, 2:
					r.Nack(record)
				default:
					unwritten[record.ID.Entry]--
				}
				r.Ack(record.Assignment, record.Receipt)
			},
			"flush": func(*rapid.T) { flush() },
		})
		flush()
	})
}

func TestHandover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(Options{Ordered: true, Fenced: true}, nil)
		r.add(1, 0, 1, 2)
		r.open(-1)
		r.p.Confirm(time.Now())
		r.expect(t, "") // the last reader may still be at work
		time.Sleep(handoverTime)
		r.open(0)
		r.p.Confirm(time.Now())
		records := r.expect(t, "1 2")

		time.Sleep(handoverTime)
		r.add(1, 3)
		r.expect(t, "")
		r.ack(t, records[0], "")
		if !r.p.Needs().Proof {
			t.Error("the partition asks for no proof")
		}
		r.p.Confirm(time.Now())
		r.ack(t, records[0], "..1")

		r.p.End()
		r.add(1, 4)
		r.p.Begin()
		time.Sleep(handoverTime)
		r.open(1)
		r.p.Confirm(time.Now())
		r.add(1, 2)
		r.expect(t, "2")
		r.ack(t, records[1], "")
	})
}

func TestAnUnannouncedRewindEndsTheAssignment(t *testing.T) {
	r := opened(Options{Ordered: true})
	r.add(1, 0, 1)
	first := r.atHand()[0].Assignment
	r.add(1, 2, 0, 1)
	r.open(-1)
	if r.expect(t, "0 1"); first.Held(time.Now()) {
		t.Error("the first assignment is still held")
	}
}

func TestPrefetchIsBoundedInBytesAndFair(t *testing.T) {
	for _, c := range []struct{ partitions, batch, bytes int }{{1, 1, 100}, {1, 500, 200}, {4, 1, 100 << 10}, {100, 1, 1 << 20}} {
		synctest.Test(t, func(t *testing.T) {
			r := opened(Options{})
			for i := 1; i < c.partitions; i++ {
				p := r.Add(Topic{Partition: int32(i)}, nil)
				p.Begin()
				openAt(p, -1)
			}
			payload, served := make([]byte, c.bytes), map[int32]bool{}
			for range 300 {
				for _, p := range r.partitions {
					time.Sleep(time.Millisecond)
					if n, _ := p.Permits(time.Now()); n > 0 {
						for range p.permits { // a broker may spend each permit on a whole batch
							p.Add(batch(p.arrivals, c.batch, payload))
						}
					}
				}
				if r.queuedBytes > prefetchBytes*5/4 {
					t.Fatalf("%+v: %d bytes are queued", c, r.queuedBytes)
				}
				for _, record := range r.atHand() {
					served[record.Partition] = true
				}
			}
			if len(served) != c.partitions {
				t.Errorf("%+v: only %d partitions were served", c, len(served))
			}
		})
	}
}

func TestReceiveWaitsOutASchemaOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := true
		retry := functions.Retry{InitialInterval: time.Second, MaxInterval: time.Second, MaxRetries: -1}
		r := newRig(Options{Retry: retry}, func(_ context.Context, version []byte) (*pulsarschema.Info, error) {
			switch {
			case down:
				return nil, errors.New("down")
			case version[0] == 1:
				return &pulsarschema.Info{Type: typeString}, nil
			}
			return nil, nil
		})
		r.open(-1)
		for entry := range 2 {
			messages := batch(int64(entry), 1, []byte("text"))
			messages[0].SchemaVersion = []byte{byte(entry + 1)}
			r.p.Add(messages)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 10500*time.Millisecond)
		defer cancel()
		if records, err := r.Receive(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %d records, %v", len(records), err)
		}
		down = false
		if records, err := r.Receive(t.Context()); err != nil || records[0].Unreadable != nil || records[0].Value.Schema == nil {
			t.Fatalf("got %+v, %v", records, err)
		}
		records, err := r.Receive(t.Context())
		if err != nil || records[0].Unreadable == nil {
			t.Fatalf("a message whose schema is gone gave %+v, %v", records, err)
		}
		if carried := r.definitions.fromProperty([]byte(records[0].Original.(*Message).Schema.Property())); carried.err == nil {
			t.Error("its dead letter would be read without a schema")
		}
	})
}

func BenchmarkReceiveAndAck(b *testing.B) {
	r := opened(Options{Ordered: true})
	payload := make([]byte, 230)
	b.ReportAllocs()
	for entry := int64(0); b.Loop(); entry++ {
		r.p.Add(batch(entry, 100, payload))
		last := r.atHand()[99]
		r.Ack(last.Assignment, last.Receipt)
		r.p.Acks()
	}
}
