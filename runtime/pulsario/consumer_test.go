package pulsario

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"cqlflow/functions"
	"cqlflow/runtime/config"
	"cqlflow/runtime/pulsar/delivery"
	"cqlflow/runtime/pulsario/pipe"
)

const (
	answerKind = 3
	topicName  = "persistent://public/default/in"
)

func frame(kind pipe.Kind, number int32, body pipe.Body) []byte {
	return append(append(pipe.Body{}.Int32(int32(len(body))), byte(kind)).Int32(number), body...)
}

// entry spells some of the messages of one of ledger 1's entries, which have no schema.
func entry(number int64, batchSize int32, indexes ...int32) pipe.Body {
	b := pipe.Body{}.Int64(1).Int64(number).Int32(batchSize).Bytes(nil).Text("").Text("producer").Int64(1).Int32(int32(len(indexes)))
	for _, index := range indexes {
		b = b.Int32(index).Flag(false).Text("key").Bytes(nil).Int64(0).Map(map[string]string{"a": "b"}).Text("{}")
	}
	return b
}

// A fakeShim has one partition, whose last entry is 1:5 and whose entry 1:1 is acknowledged. It injects
// what a real JVM cannot be made to do at a chosen moment.
type fakeShim struct {
	t        *testing.T
	consumer functions.Consumer
	out      *io.PipeWriter
	feeds    chan int32
	acks     chan string
	pauses   chan time.Duration
}

func startFakeShim(t *testing.T) *fakeShim {
	childIn, out := io.Pipe()
	in, childOut := io.Pipe()
	s := &fakeShim{t: t, out: out, feeds: make(chan int32, 9), acks: make(chan string, 9), pauses: make(chan time.Duration, 1)}
	go s.serve(in)
	conn, _, err := pipe.Accept(childIn, childOut)
	check(t, err)
	h := &host{Conn: conn, log: slog.New(slog.DiscardHandler)}
	go func() { _ = conn.Serve(func(f *pipe.Frame) error { return h.handle(f, nil) }) }()
	settings := &sinkSettings{Config: &config.Config{
		Inputs: []string{"in"}, Pulsar: &config.Pulsar{SubscriptionType: "Failover", NackDelay: time.Hour},
	}}
	s.consumer, err = (&broker{h, settings}).Subscribe(t.Context())
	check(t, err)
	t.Cleanup(func() {
		check(t, s.consumer.Close(context.Background()))
		out.Close()
		in.Close()
	})
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *fakeShim) send(kind pipe.Kind, number int32, parts ...pipe.Body) {
	_, _ = s.out.Write(frame(kind, number, slices.Concat(parts...)))
}

func (s *fakeShim) serve(in io.Reader) {
	s.send(pipe.Hello, pipe.Version)
	for header := make([]byte, 9); ; {
		if _, err := io.ReadFull(in, header); err != nil {
			return
		}
		body := make([]byte, binary.BigEndian.Uint32(header))
		_, _ = io.ReadFull(in, body)
		var answer pipe.Body
		var delay time.Duration
		switch pipe.Kind(header[4]) {
		case pipe.Partitions:
			answer = answer.Int32(1).Text(topicName)
		case pipe.Subscribe:
			s.feeds <- int32(binary.BigEndian.Uint32(body))
		case pipe.Probe:
			answer = answer.Int64(1).Int64(5).Int64(1).Int64(1)
			select {
			case delay = <-s.pauses:
			default:
			}
		case pipe.Acks:
			s.acks <- fmt.Sprintf("entry %d cumulative %d remaining %x", binary.BigEndian.Uint64(body[12:]), body[20], body[29:])
		}
		if call := int32(binary.BigEndian.Uint32(header[5:])); call != 0 {
			time.AfterFunc(delay, func() { s.send(answerKind, call, answer) })
		}
	}
}

// deliver makes a feed the active one, and sends entries once it has opened.
func (s *fakeShim) deliver(feed int32, entries ...pipe.Body) []functions.Record {
	s.send(pipe.Active, feed)
	time.Sleep(time.Second)
	s.send(pipe.Entries, feed, entries...)
	records, err := s.consumer.Receive(s.t.Context())
	check(s.t, err)
	return records
}

func (s *fakeShim) wantNoAck() {
	s.t.Helper()
	if time.Sleep(time.Second); len(s.acks) > 0 {
		s.t.Errorf("acknowledged %s", <-s.acks)
	}
}

func TestRecordsAndAcknowledgements(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := startFakeShim(t)
		records := s.deliver(<-s.feeds, entry(1, 1, -1), entry(2, 1, 0), entry(6, 3, 0, 1, 2))
		var got []string
		for _, r := range records {
			got = append(got, fmt.Sprint(r.ID, " ", r.MayRepeat))
		}
		if want := []string{"1:2 true", "1:6:0 false", "1:6:1 false", "1:6:2 false"}; !slices.Equal(got, want) {
			t.Fatalf("records %q, want %q", got, want)
		}
		s.consumer.Ack(records[0].Assignment, records[0].Receipt)
		if got, want := <-s.acks, "entry 2 cumulative 1 remaining "; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		s.consumer.Nack(&records[2])
		s.consumer.Ack(records[3].Assignment, records[3].Receipt)
		if got, want := <-s.acks, "entry 6 cumulative 0 remaining 0200000000000000"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestWhatEndsAnAssignment(t *testing.T) {
	for name, c := range map[string]struct {
		disturb      func(s *fakeShim, feed int32)
		resubscribes bool
	}{
		"a handover":        {func(s *fakeShim, feed int32) { s.send(pipe.Standby, feed) }, false},
		"a lost connection": {func(s *fakeShim, feed int32) { s.send(pipe.Lost, feed) }, true},
		"a split batch":     {func(s *fakeShim, feed int32) { s.send(pipe.Entries, feed, entry(2, 3, 2)) }, true},
		"a paused JVM": {func(s *fakeShim, _ int32) {
			s.pauses <- delivery.LeaseTime
			time.Sleep(delivery.LeaseTime + delivery.HeartbeatTime)
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := startFakeShim(t)
				feed := <-s.feeds
				old := s.deliver(feed, entry(2, 3, 0, 1))[1]
				c.disturb(s, feed)
				synctest.Wait()
				if old.Assignment.Held(time.Now()) {
					t.Error("the assignment is still held")
				}
				s.consumer.Ack(old.Assignment, old.Receipt)
				s.wantNoAck()
				if c.resubscribes {
					feed = <-s.feeds
				}
				again := s.deliver(feed, entry(2, 3, 0, 1, 2))
				if len(again) != 3 || !again[0].Assignment.Since.After(old.Assignment.Since) {
					t.Errorf("%d records, want 3 under a later assignment", len(again))
				}
			})
		})
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(frame(pipe.Entries, 1, slices.Concat(entry(1, 1, -1), entry(2, 3, 0, 2))))
	f.Add(frame(pipe.Entries, 1, entry(2, 3, 64)))
	f.Add(frame(pipe.Entries, 1, entry(2, 3)))
	f.Add(frame(pipe.Feed, 1, pipe.Body{}.Flag(true).Text("s").Int32(4).Text("{}").Map(map[string]string{"a": "b"}).Int32(1).Text("t")))
	f.Add(frame(answerKind+1, 1, pipe.Body{}.Flag(true).Text("Exception").Bytes(nil)))
	f.Fuzz(func(t *testing.T, data []byte) {
		conn, _, err := pipe.Accept(bytes.NewReader(append(frame(pipe.Hello, pipe.Version, nil), data...)), io.Discard)
		check(t, err)
		_ = conn.Serve(func(f *pipe.Frame) error {
			if f.Kind != pipe.Entries {
				f.Body.Schema()
				f.Body.Texts()
			}
			for f.Body.More() {
				messages, err := readEntry(&f.Body)
				if err != nil {
					return err
				}
				if m := messages[len(messages)-1]; m.Index < -1 || m.Index >= m.BatchSize || len(messages) > len(data) {
					t.Errorf("%d messages, the last at %d of %d", len(messages), m.Index, m.BatchSize)
				}
			}
			return nil
		})
	})
}
