package integration

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	library "github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/codec"
	"cqlflow/functions"
	"cqlflow/mapping"
)

func pulsarAvro(fields string) library.Schema {
	return library.NewAvroSchema(`{"type":"record","name":"R","fields":[`+fields+`]}`, nil)
}

const pulsarFieldA = `{"name":"a","type":"int"}`

// pulsarSeparated is KeyValue<String, String> with the key in the message key.
func pulsarSeparated() library.Schema {
	schema := library.NewBytesSchema(map[string]string{
		"kv.encoding.type": "SEPARATED", "key.schema.type": "STRING", "value.schema.type": "STRING",
		"key.schema.name": "String", "value.schema.name": "String", "key.schema.properties": "{}", "value.schema.properties": "{}",
	})
	schema.Type, schema.Schema = library.KeyValue, strings.Repeat("\x00", 8)
	return schema
}

func (r *pulsarRig) fieldA(record functions.Record) int64 {
	r.Helper()
	if record.Value.Schema == nil || record.Unreadable != nil {
		r.Fatalf("%s has no schema: %v", record.Position(), record.Unreadable)
	}
	decoded, err := record.Value.Schema.NewReader(codec.Selection{Fields: []string{"a"}}).Read(record.Value.Data)
	r.must(err)
	return decoded.Fields[0].Int
}

func TestPulsarReadsEachMessageByItsWritersSchema(t *testing.T) {
	r := newPulsarRig(t)
	old := library.ProducerOptions{Schema: pulsarAvro(pulsarFieldA)}
	changed := library.ProducerOptions{Schema: pulsarAvro(`{"name":"b","type":"int","default":0},` + pulsarFieldA)}
	r.publish(old, 10, &library.ProducerMessage{Payload: []byte{2}})
	c := r.subscribe()
	r.publish(old, 0, &library.ProducerMessage{Payload: []byte{4}})
	records := r.receive(c, 2)
	r.publish(changed, 0, &library.ProducerMessage{Payload: []byte{0, 6}})
	r.publish(old, 10, &library.ProducerMessage{Payload: []byte{8}})
	r.publish(library.ProducerOptions{}, 10, &library.ProducerMessage{Payload: []byte("plain")})
	r.publish(library.ProducerOptions{}, 0, &library.ProducerMessage{Payload: []byte(`{"a":1}`)})
	records = append(records, r.receive(c, 4)...)
	for i, record := range records[:4] {
		if a := r.fieldA(record); a != int64(i+1) {
			t.Errorf("record %d has a=%d", i, a)
		}
	}
	if records[0].Value.Schema != records[3].Value.Schema {
		t.Error("one version gave two schemas")
	}
	for _, record := range records[4:] {
		if record.Value.Schema == records[2].Value.Schema {
			t.Errorf("%q was given the topic's schema", record.Value.Data)
		}
	}
}

func (r *pulsarRig) forward(p functions.Producer, reason string, records ...functions.Record) {
	r.Helper()
	results := make(chan error, len(records))
	for i := range records {
		p.Forward(r.Context(), &records[i], []mapping.Header{{Name: "cqlflow-error", Value: []byte(reason)}}, func(err error) { results <- err })
	}
	for range records {
		r.must(<-results)
	}
}

func TestPulsarDeadLetters(t *testing.T) {
	r := newPulsarRig(t)
	r.cfg.DeadLetterTopic = r.topic + "-dlq"
	r.cfg.Inputs = []string{r.topic + "-kv", r.topic + "-avro", r.topic}
	eventTime := time.UnixMilli(1700000000123)
	r.publish(library.ProducerOptions{Topic: r.cfg.Inputs[0], Schema: pulsarSeparated()}, 10, &library.ProducerMessage{
		Key: "a2V5", OrderingKey: "order", Payload: []byte("value"), EventTime: eventTime,
		Properties: map[string]string{"kept": "yes", "cqlflow-error": "old"},
	})
	r.publish(library.ProducerOptions{Topic: r.cfg.Inputs[1], Schema: pulsarAvro(pulsarFieldA)}, 10, &library.ProducerMessage{Payload: []byte{14}})
	r.publish(library.ProducerOptions{EnableChunking: true, ChunkMaxMessageSize: 1 << 20}, 0, &library.ProducerMessage{Key: "null"},
		&library.ProducerMessage{Payload: []byte{}}, &library.ProducerMessage{Payload: bytes.Repeat([]byte("x"), 6<<20)})
	originals := r.receive(r.subscribe(), 5)
	slices.SortStableFunc(originals, func(a, b functions.Record) int { return strings.Compare(b.Topic, a.Topic) })

	client := r.connect()
	r.awaitCaughtUp(r.opened(client.OpenDeadLetters(t.Context(), true)))
	if _, listed := r.admin("GET", "", ""); bytes.Contains(listed, []byte(r.cfg.DeadLetterTopic)) {
		t.Error("looking for dead letters made their topic")
	}
	producer, err := client.NewProducer(t.Context(), r.cfg.DeadLetterTopic)
	r.must(err)
	defer producer.Close()
	r.forward(producer, "new", originals[:2]...)
	r.admin("PUT", r.cfg.DeadLetterTopic+"/unload", "")
	r.forward(producer, "new", originals[2:]...)

	stored, _ := r.admin("GET", r.cfg.DeadLetterTopic+"/subscription/sink-dlq/position/1", "")
	for name, want := range map[string]string{
		"X-Pulsar-partition-key": "a2V5", "X-Pulsar-partition-key-b64-encoded": "true",
		"X-Pulsar-Base64-ordering-key": "b3JkZXI=", "X-Pulsar-Base64-schema-version": "AAAAAAAAAAA=",
	} {
		if got := stored.Get(name); got != want {
			t.Errorf("the broker has %s: %q, want %q", name, got, want)
		}
	}
	if all := fmt.Sprint(stored); strings.Contains(all, "flags") || !strings.Contains(all, "kept") {
		t.Errorf("the broker has the wrong properties: %s", all)
	}

	peek := r.opened(client.OpenDeadLetters(t.Context(), true))
	pulsarAck(peek, r.receive(peek, 5)...)
	r.close(peek)

	replay := r.opened(client.OpenDeadLetters(t.Context(), false))
	letters := r.receive(replay, 5)
	for i, got := range letters {
		want := originals[i]
		if !bytes.Equal(got.Value.Data, want.Value.Data) || (got.Value.Data == nil) != (want.Value.Data == nil) ||
			!bytes.Equal(got.Key.Data, want.Key.Data) || got.EventTime != want.EventTime || !got.MayRepeat ||
			fmt.Sprintf("%T", got.Value.Schema) != fmt.Sprintf("%T", want.Value.Schema) || got.Unreadable != nil {
			t.Errorf("letter %d has key %q and value %.20q under %T: %v", i, got.Key.Data, got.Value.Data, got.Value.Schema, got.Unreadable)
		}
	}
	if got := fmt.Sprintf("%s %s %s", letters[0].Key.Data, letters[0].Headers, letters[1].Headers); got != "key [{cqlflow-error new} {kept yes}] [{cqlflow-error new}]" {
		t.Errorf("key and headers are %s", got)
	}
	if a := r.fieldA(letters[1]); a != 7 {
		t.Errorf("the letter whose schema the topic refused has a=%d", a)
	}

	second, err := client.NewProducer(t.Context(), r.cfg.DeadLetterTopic)
	r.must(err)
	defer second.Close()
	r.forward(second, "still", letters[1])
	replay.Nack(&letters[0])
	pulsarAck(replay, letters...)
	r.awaitCaughtUp(replay)
	r.expectNothing(replay)
	r.close(replay)
	if left := r.expect(r.opened(client.OpenDeadLetters(t.Context(), true)), "value", "\x0e"); r.fieldA(left[1]) != 7 {
		t.Error("a letter lost its schema on its second failure")
	}
}

func TestPulsarWhereSchemasAreEnforced(t *testing.T) {
	r := newPulsarRig(t)
	namespace := "public/" + r.topic
	r.admin("PUT", "/namespaces/"+namespace, "{}")
	r.admin("POST", "/namespaces/"+namespace+"/schemaValidationEnforced", "true")
	r.cfg.Inputs, r.cfg.DeadLetterTopic = []string{namespace + "/in"}, namespace+"/dlq"
	r.publish(library.ProducerOptions{Topic: r.cfg.Inputs[0], Schema: pulsarAvro(pulsarFieldA)}, 10, &library.ProducerMessage{Payload: []byte{2}})
	records := r.receive(r.subscribe(), 1)
	client := r.connect()
	for range 2 { // the first gives the topic a schema
		producer, err := client.NewProducer(t.Context(), r.cfg.DeadLetterTopic)
		r.must(err)
		r.forward(producer, "bad", records...)
		producer.Close()
	}
	for _, letter := range r.receive(r.opened(client.OpenDeadLetters(t.Context(), true)), 2) {
		if a := r.fieldA(letter); a != 1 {
			t.Errorf("a=%d", a)
		}
	}
}
