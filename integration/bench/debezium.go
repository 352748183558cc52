package main

import (
	"context"
	"slices"

	"cqlflow/integration/servers"
)

const debezium = "Debezium"

// debeziumSettings give JSON without schemas. Unlike its defaults, they follow the segment that is being written, poll
// often, save offsets every second and not after each event, and send large batches.
var debeziumSettings = []string{
	"key.converter=org.apache.kafka.connect.json.JsonConverter",
	"key.converter.schemas.enable=false",
	"value.converter=org.apache.kafka.connect.json.JsonConverter",
	"value.converter.schemas.enable=false",
	"commit.log.real.time.processing.enabled=true",
	"commit.log.marked.complete.poll.interval.ms=50",
	"poll.interval.ms=10",
	"offset.flush.interval.ms=1000",
	"max.offset.flush.size=10000",
	"kafka.producer.batch.size=262144",
	"snapshot.mode=never",
}

// debeziumProgram publishes to Kafka, its only broker. The properties win over debeziumSettings.
func debeziumProgram(kafka sourceBroker, properties ...string) sourceProgram {
	return sourceProgram{debezium, kafka, func(ctx context.Context, s *sourceRun, node int) (*process, error) {
		cmd, err := servers.DebeziumCommand(ctx, s.homes[node], s.replicas[node], kafka.address(),
			slices.Concat(debeziumSettings, []string{"topic.prefix=" + s.prefix}, properties)...)
		if err != nil {
			return nil, err
		}
		return s.lab.start(debezium, cmd)
	}}
}

// debeziumTarget wants cqlflow to do some times better than Debezium on both brokers, whose workloads are a label and
// the broker's name. On Pulsar that is by what Debezium did on Kafka.
func debeziumTarget(r *result, label string, m metric, times float64) {
	const across = debezium + ", to Kafka"
	r.timesBetter(label+onKafka, m, debezium, times)
	for _, workload := range []string{label + onPulsar, label + inBatches} {
		if measured := r.find(label+onKafka, debezium); measured != nil && r.find(workload, ours) != nil {
			copied := r.row(workload, across)
			copied.Samples, copied.Failure = measured.Samples, measured.Failure
		}
		r.timesBetter(workload, m, across, times)
	}
}
