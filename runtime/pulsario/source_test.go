package pulsario

import (
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"cqlflow/functions"
	"cqlflow/runtime/pulsario/pipe"
)

const (
	failureKind = 4
	captured    = `"configs": {"cdc": {"directory": "/raw", "stateDirectory": "/state"}, "topic": {"out": {"shop": {"orders": {}}}}}`
)

func TestSourceSettings(t *testing.T) {
	for submitted, want := range map[string]string{
		`"parallelism": 1, "producerConfig": {"batchBuilder": ""}, ` + captured: "",

		`"topicName": "out", ` + captured:                                       "source.json: warning: topicName: is not published to",
		`"parallelism": 2, ` + captured:                                         "source.json: parallelism: must be 1",
		`"processingGuarantees": "ATMOST_ONCE", ` + captured:                    "source.json: processingGuarantees: cannot be",
		`"producerConfig": {"cryptoConfig": {"failureAction": 1}}, ` + captured: "source.json: producerConfig.cryptoConfig",
		`"configs": {` + table + `}`:                                            "source.json: cdc: is required of a source",
	} {
		_, problems := loadSource(&greeting{submitted: fmt.Appendf(nil, `{"name": "orders", %s}`, submitted)}, nil)
		if want == "" && len(problems) > 0 || want != "" && (len(problems) != 1 || !strings.HasPrefix(problems[0].String(), want)) {
			t.Errorf("%s: got %v, want %q", submitted, problems, want)
		}
	}
	if s, problems := loadSink(&greeting{submitted: []byte("{" + captured + "}")}, nil); s != nil || !problems.Fatal() {
		t.Errorf("a sink took a source's file, with the problems %v", problems)
	}
}

// A receiptShim lists no topics, and leaves each Publish for the test to answer.
type receiptShim struct {
	*fakeShim
	publishes chan int32
	refuses   bool // producers, for their schema
}

func startPublisher(t *testing.T) (*publisher, *receiptShim) {
	childIn, out := io.Pipe()
	in, childOut := io.Pipe()
	s := &receiptShim{fakeShim: &fakeShim{out: out}, publishes: make(chan int32, 9)}
	go s.serve(in)
	conn, _, err := pipe.Accept(childIn, childOut)
	check(t, err)
	go func() { _ = conn.Serve(nil) }()
	p := newPublisher(&host{Conn: conn, log: slog.New(slog.DiscardHandler)})
	t.Cleanup(func() {
		p.Close(t.Context())
		out.Close()
		in.Close()
	})
	return p, s
}

func (s *receiptShim) serve(in io.Reader) {
	s.send(pipe.Hello, pipe.Version)
	for header := make([]byte, 9); ; {
		if _, err := io.ReadFull(in, header); err != nil {
			return
		}
		_, _ = io.CopyN(io.Discard, in, int64(binary.BigEndian.Uint32(header)))
		switch kind, call := pipe.Kind(header[4]), int32(binary.BigEndian.Uint32(header[5:])); {
		case kind == pipe.Publish:
			s.publishes <- call
		case s.refuses:
			s.fail(call, "IncompatibleSchemaException")
		default:
			s.send(answerKind, call, pipe.Body{}.Int32(0))
		}
	}
}

func (s *receiptShim) fail(call int32, class string) {
	s.send(failureKind, call, pipe.Body{}.Flag(false).Text(class).Text("no"))
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}

func TestDoneFollowsTheLastReceipt(t *testing.T) {
	for want, last := range map[string]func(*receiptShim){
		"<nil>":                     func(s *receiptShim) { s.send(answerKind, <-s.publishes) },
		"lower cdc.maxMessageBytes": func(s *receiptShim) { s.fail(<-s.publishes, "InvalidMessageException") },
		pipe.ErrClosed.Error():      func(s *receiptShim) { s.out.Close() },
	} {
		synctest.Test(t, func(t *testing.T) {
			p, shim := startPublisher(t)
			topic, err := p.Topic(t.Context(), functions.TopicSpec{Name: "out", Create: true})
			check(t, err)
			done, messages := make(chan error, 2), []functions.Outgoing{{Topic: topic}, {Topic: topic}}
			check(t, p.Publish(t.Context(), messages, func(err error) { done <- err }))
			shim.send(answerKind, <-shim.publishes)
			if synctest.Wait(); len(done) > 0 {
				t.Fatal("done came before the second receipt")
			}
			last(shim)
			wantError(t, <-done, want)
			wantError(t, p.Publish(t.Context(), nil, func(error) {}), want)
		})
	}
}

func TestNothingFollowsARefusedSchema(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, shim := startPublisher(t)
		topic, err := p.Topic(t.Context(), functions.TopicSpec{Name: "out", Create: true})
		check(t, err)
		publish := func(avro *functions.AvroSchemas) error {
			return p.Publish(t.Context(), []functions.Outgoing{{Topic: topic, Avro: avro}}, func(error) {})
		}
		first := &functions.AvroSchemas{Value: "first"}
		check(t, publish(first))
		shim.send(answerKind, <-shim.publishes)
		shim.refuses = true
		wantError(t, publish(&functions.AvroSchemas{Value: "second"}), "schema compatibility strategy")
		wantError(t, publish(first), "schema compatibility strategy")
		if synctest.Wait(); len(shim.publishes) > 0 {
			t.Error("a message was sent")
		}
	})
}

func TestTopicsThatMustExist(t *testing.T) {
	p, _ := startPublisher(t)
	_, err := p.Topic(t.Context(), functions.TopicSpec{Name: "out"})
	wantError(t, err, "set cdc.createTopics to true")
	_, err = p.Topic(t.Context(), functions.TopicSpec{Name: "out", Create: true, Partitions: 4})
	wantError(t, err, "create-partitioned-topic --partitions 4 persistent://public/default/out")
}
