package integration

import (
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/klauspost/compress/zstd"

	"cqlflow/codec"
)

func TestPulsarMessagePastTheLimitIsABadRecord(t *testing.T) {
	inModes(t, []mode{onPulsar}, func(t *testing.T, j *job) {
		topic := j.simple("id int PRIMARY KEY, v blob", "id=key, v=value")
		deadLetters := j.withDeadLetters()
		j.send(topic, msg("1", "a"))
		producer, err := j.broker.(*pulsarBroker).client.CreateProducer(pulsar.ProducerOptions{
			Topic: topic, DisableBatching: true, CompressionType: pulsar.ZSTD, CompressionLevel: pulsar.Faster,
		})
		check(t, err)
		defer producer.Close()
		_, err = producer.Send(t.Context(), &pulsar.ProducerMessage{Key: "2", Payload: make([]byte, codec.MaxBatchBytes+1)})
		check(t, err)
		j.send(topic, msg("3", "c"))
		j.drain()

		j.wantRows(t, "id FROM $ks.t WHERE id IN (1, 2, 3)", `{"id": 1}`, `{"id": 3}`)
		letters := j.readAll(t, deadLetters)
		if len(letters) != 1 || letters[0].key != "2" {
			t.Fatalf("%d dead letters, want that of key 2", len(letters))
		}
		wantAll(t, letters[0].headers["cqlflow-error"], "over the limit of 256 MiB", "ZSTD")
		wantAll(t, letters[0].headers["cqlflow-unread"], "over the limit of 256 MiB")
		var frame zstd.Header
		if check(t, frame.Decode(letters[0].value)); frame.FrameContentSize != codec.MaxBatchBytes+1 {
			t.Errorf("the dead letter holds a frame of %d bytes", frame.FrameContentSize)
		}
	})
}
