package integration

import (
	"bytes"
	"crypto/rand"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"cqlflow/functions"
	"cqlflow/mapping"
	"cqlflow/runtime/config"
)

func (r *kafkaRig) newProducer() functions.Producer {
	r.t.Helper()
	producer, err := r.connect().NewProducer(r.context(), r.cfg.DeadLetterTopic)
	r.must(err)
	r.t.Cleanup(producer.Close)
	return producer
}

func (r *kafkaRig) forward(producer functions.Producer, record functions.Record, headers ...mapping.Header) error {
	done := make(chan error, 1)
	producer.Forward(r.context(), &record, headers, func(err error) { done <- err })
	return <-done
}

func (r *kafkaRig) firstDeadLetter() *kgo.Record {
	r.t.Helper()
	fetches := r.newPlain(kgo.ConsumeTopics(r.cfg.DeadLetterTopic)).PollRecords(r.context(), 1)
	r.must(fetches.Err())
	return fetches.Records()[0]
}

func TestKafkaDeadLetterIsAFaithfulCopy(t *testing.T) {
	r := sharedKafkaRig(t)
	registry := srfake.New()
	t.Cleanup(registry.Close)
	registry.SeedSchema(r.name+"-value", 1, 7, sr.Schema{Schema: `"bytes"`})
	r.cfg.Kafka.Value = config.Converter{Format: "registry", Registry: &config.Registry{URLs: []string{registry.URL()}}}
	r.cfg.DeadLetterTopic = r.name + "-dlq"
	r.create(r.name, 1, map[string]*string{"max.message.bytes": new("6000000")})
	body := make([]byte, 5_000_000)
	_, _ = rand.Read(body)
	original := &kgo.Record{
		Topic: r.name, Key: []byte("k"), Value: append([]byte{0, 0, 0, 0, 7}, body...), Timestamp: time.UnixMilli(1234),
		Headers: []kgo.RecordHeader{{Key: "null"}, {Key: "cqlflow-error", Value: []byte("old")}},
	}
	r.produce(original)
	r.must(r.forward(r.newProducer(), r.receive(r.subscribe(), 1)[0], mapping.Header{Name: "cqlflow-error", Value: []byte("new")}))

	stored := r.firstDeadLetter()
	headers := []kgo.RecordHeader{{Key: "null"}, {Key: "cqlflow-error", Value: []byte("new")}, {Key: "cqlflow-event-time", Value: []byte("1234")}}
	if string(stored.Key) != "k" || !bytes.Equal(stored.Value, original.Value) || stored.Timestamp.UnixMilli() != 1234 || !reflect.DeepEqual(stored.Headers, headers) {
		t.Errorf("stored key %q, %d bytes, time %v, headers %q", stored.Key, len(stored.Value), stored.Timestamp, stored.Headers)
	}
	described, err := r.admin.DescribeTopicConfigs(r.context(), r.cfg.DeadLetterTopic)
	r.must(err)
	for _, setting := range described[0].Configs {
		if setting.Key == "retention.ms" && setting.MaybeValue() != "-1" {
			t.Errorf("retention.ms is %s", setting.MaybeValue())
		}
	}
	letter := r.receive(r.closeLater(r.connect().OpenDeadLetters(r.context(), true)), 1)[0]
	if !bytes.Equal(letter.Value.Data, body) || letter.Unreadable != nil || !letter.MayRepeat {
		t.Errorf("read back %d bytes, %v, MayRepeat %v", len(letter.Value.Data), letter.Unreadable, letter.MayRepeat)
	}
}

func TestKafkaDeadLettersInAnExistingTopic(t *testing.T) {
	for name, settings := range map[string]map[string]*string{
		"retention":       {"retention.ms": new("3600000"), "max.message.bytes": new("2000")},
		"timestamp limit": {"retention.ms": new("-1"), "message.timestamp.before.max.ms": new("3600000"), "max.message.bytes": new("2000")},
	} {
		t.Run(name, func(t *testing.T) {
			r := sharedKafkaRig(t)
			r.cfg.DeadLetterTopic = r.name + "-dlq"
			r.create(r.name, 1, nil)
			r.create(r.cfg.DeadLetterTopic, 1, settings)
			r.produce(&kgo.Record{Topic: r.name, Timestamp: time.UnixMilli(1234)}, &kgo.Record{Topic: r.name, Value: make([]byte, 3000)})
			records, producer := r.receive(r.subscribe(), 2), r.newProducer()
			r.must(r.forward(producer, records[0]))
			r.wantError(r.forward(producer, records[1]), "raise its max.message.bytes")
			if stored := r.firstDeadLetter(); time.Since(stored.Timestamp) > time.Hour || stored.Value != nil {
				t.Errorf("stored %+v", stored)
			}
			if letter := r.receive(r.closeLater(r.connect().OpenDeadLetters(r.context(), true)), 1)[0]; letter.EventTime != 1234 {
				t.Errorf("the event time is %d", letter.EventTime)
			}
		})
	}
}

func TestKafkaReplayRemembersAndEnds(t *testing.T) {
	r := sharedKafkaRig(t)
	r.cfg.DeadLetterTopic = r.name + "-dlq"
	client := r.connect()
	open := func(peek bool) functions.Consumer { return r.closeLater(client.OpenDeadLetters(r.context(), peek)) }
	r.wantCaughtUp(open(false)) // of a missing topic
	producer := r.newProducer()
	r.produce(kafkaNumbered(r.cfg.DeadLetterTopic, 0, 5)...)

	peek := open(true)
	kafkaAck(peek, r.receive(peek, 5)[4])
	r.must(peek.Close(r.context()))

	replay := open(false)
	if replay.CaughtUp(r.context()) {
		t.Error("caught up before reading")
	}
	letters := r.receive(replay, 5)
	r.must(r.forward(producer, letters[1])) // it still fails
	r.wantCaughtUp(replay)
	kafkaAck(replay, letters[3])
	r.must(replay.Close(r.context()))
	if got := r.committed(r.name+"-dlq", r.cfg.DeadLetterTopic); got != 4 {
		t.Errorf("committed %d", got)
	}

	replay = open(false)
	letters = r.receive(replay, 2)
	if string(letters[0].Value.Data) != "4" || string(letters[1].Value.Data) != "1" {
		t.Errorf("the second replay read %q and %q", letters[0].Value.Data, letters[1].Value.Data)
	}
	kafkaAck(replay, letters[1])
	r.must(replay.Close(r.context()))
	r.wantCaughtUp(open(false))
}
