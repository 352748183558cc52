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

// debeziumAcross lets a workload on Pulsar be judged by what Debezium did on Kafka, and returns the contender's name.
func debeziumAcross(r *result, measuredOn, workload string) string {
	if workload == measuredOn {
		return debezium
	}
	const name = debezium + ", to Kafka"
	if measured := r.find(measuredOn, debezium); measured != nil && r.find(workload, ours) != nil {
		copied := r.row(workload, name)
		copied.Samples, copied.Failure = measured.Samples, measured.Failure
	}
	return name
}
