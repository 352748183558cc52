package integration

import (
	"strings"
	"testing"
	"time"

	library "github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/functions"
)

// A topic that is made again has neither its subscriptions nor its schemas' versions.
func TestPulsarDeadLettersOutliveTheirTopic(t *testing.T) {
	r := newPulsarRig(t)
	r.cfg.DeadLetterTopic = r.topic + "-dlq"
	r.publish(library.ProducerOptions{Schema: pulsarAvro(pulsarFieldA)}, 10, &library.ProducerMessage{Payload: []byte{14}})
	original, client := r.receive(r.subscribe(), 1), r.connect()
	producer, err := client.NewProducer(t.Context(), r.cfg.DeadLetterTopic)
	r.must(err)
	defer producer.Close()
	r.forward(producer, "before", original...)
	r.admin("DELETE", r.cfg.DeadLetterTopic+"?force=true", "")
	r.forward(producer, "after", original...)

	if _, listed := r.admin("GET", r.cfg.DeadLetterTopic+"/subscriptions", ""); !strings.Contains(string(listed), "sink-dlq") {
		t.Errorf("nothing keeps the dead letter: the subscriptions are %s", listed)
	}
	if letter := r.receive(r.opened(client.OpenDeadLetters(t.Context(), true)), 1)[0]; letter.Unreadable != nil || letter.Value.Schema == nil {
		t.Errorf("the dead letter has the schema %v, and %v", letter.Value.Schema, letter.Unreadable)
	}
}

func TestPublishNamesItsSchemaAfreshOnARemadePulsarTopic(t *testing.T) {
	r := publishOnPulsar(t)
	p := r.open()
	message := publishText(r.topic(p, 1, nil), "\x02k", "\x02")
	message.Avro = publishSchemas("int")
	r.must(r.send(p, message))
	message.Value, message.Avro = []byte{2, 4}, publishSchemas("int")
	message.Avro.Value = strings.Replace(message.Avro.Value, "}]", `},{"name":"added","type":"int","default":0}]`, 1)
	r.must(r.send(p, message))
	r.pulsar.admin("DELETE", r.name+"?force=true", "")
	r.must(r.send(p, message))
	if record := r.pulsar.receive(r.pulsar.subscribe(), 1)[0]; record.Unreadable != nil {
		t.Error(record.Unreadable)
	}
}

func TestExchangeDoesNotWaitForWhatARemadeKafkaTopicLacks(t *testing.T) {
	r := newExchangeRig(publishOnKafka(t), 1)
	r.prepare()
	r.emit(0, 10)
	x := r.join()
	last := r.receive(x, 10)[9]
	name := r.spec.Topic.Name
	_, err := r.kafka.admin.DeleteTopic(r.context(), name)
	r.must(err)
	r.kafka.create(name, 1, nil)
	r.kafka.produce(kafkaNumbered(name, 0, 2)...)
	last.Assignment.End() // as a merger does when it is asked to, and its consumer if it does not answer
	r.earlier(x, &last, time.Time{})
	r.wantValues("the new topic", exchangeValues(r.receive(x, 2)), pulsarNumbers(0, 2))
}

func TestPublishWaitsOutAPulsarBacklogQuota(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"producer_request_hold", "producer_exception"} {
		t.Run(policy, func(t *testing.T) {
			r := publishOnPulsar(t)
			p := r.open("pulsar.operationTimeoutMs=2000")
			topic := r.topic(p, 1, nil)
			r.must(r.send(p, publishText(topic, "0", strings.Repeat("x", 10_000))))
			r.pulsar.admin("POST", r.name+"/backlogQuota", `{"limitSize":1000,"limitTime":-1,"policy":"`+policy+`"}`)
			r.until("the quota holds", func() bool {
				producer, err := r.pulsar.plain.CreateProducer(library.ProducerOptions{Topic: r.name})
				if err == nil {
					producer.Close()
				}
				return err != nil
			})
			r.pulsar.admin("PUT", r.name+"/unload", "")
			var messages []functions.Outgoing
			for _, key := range pulsarNumbers(1, 50) {
				messages = append(messages, publishText(topic, key, "x"))
			}
			outcome := make(chan error, 1)
			r.must(p.Publish(r.context(), messages, func(err error) { outcome <- err }))
			r.until("the refusal is logged", func() bool { return strings.Contains(r.logged(), "QuotaExceeded") })
			r.pulsar.admin("DELETE", r.name+"/backlogQuota", "")
			r.must(<-outcome)
			for i, m := range r.readFirst(50) {
				if m.key != pulsarNumbers(i, i+1)[0] {
					t.Fatalf("message %d is %s", i, m.key)
				}
			}
		})
	}
}
