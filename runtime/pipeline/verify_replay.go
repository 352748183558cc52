package pipeline

import (
	"cqlflow/functions"
	"cqlflow/runtime/kafka"
	"cqlflow/runtime/pulsar"
)

// A replayer is a Client that reads the named topics from their start, or with no names the sink's inputs.
type replayer interface {
	NewReplay(topics ...string) (functions.Replay, error)
}

var _, _ replayer = (*kafka.Client)(nil), (*pulsar.Client)(nil)
