package integration

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/codec"
)

func TestKafkaBatchPastTheLimitStopsTheSink(t *testing.T) {
	inModes(t, []mode{onKafka}, func(t *testing.T, j *job) {
		const count = codec.MaxBatchBytes>>20 + 1
		topic := j.simple("id int PRIMARY KEY, v blob", "id=key, v=value")
		j.send(topic, msg("1", "a"))
		j.drain()
		producer, err := kgo.NewClient(kgo.SeedBrokers(j.broker.(*kafkaBroker).address), kgo.ProducerBatchCompression(kgo.ZstdCompression()),
			kgo.ProducerBatchMaxBytes(2*codec.MaxBatchBytes), kgo.BrokerMaxWriteBytes(3*codec.MaxBatchBytes), kgo.ManualFlushing())
		check(t, err)
		defer producer.Close()
		value, sent := make([]byte, 1<<20), kgo.AbortingFirstErrPromise(producer)
		for range count {
			producer.Produce(t.Context(), &kgo.Record{Topic: topic, Key: []byte("2"), Value: value}, sent.Promise())
		}
		check(t, producer.Flush(t.Context()))
		check(t, sent.Err())

		wantAll(t, cqlflow(t, 1, "run", j.file()), topic+"/0@1 decompresses to more than the limit of 256 MiB", "offset from 1 to 258")
		j.wantRows(t, "id FROM $ks.t", `{"id": 1}`)
		if left := j.unacknowledged(); left != count {
			t.Errorf("%d records are not committed, want the batch's %d", left, count)
		}
	})
}
