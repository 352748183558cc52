package pyclient

import (
	"context"
	_ "embed" // for the script
	"os/exec"
	"testing"

	"cqlflow/integration/internal/coprocess"
)

// Received is a message as Confluent's Avro deserializer reads it. Key and Value are JSON, or nil for null. Bytes are
// in hex after 0x, and times and UUIDs are as Python prints them.
type Received struct{ Key, Value *string }

// ConsumeAvro returns the first count messages of a topic's first partition.
func ConsumeAvro(t testing.TB, brokers, registryURL, topic string, count int) (messages []Received) {
	t.Helper()
	consumer.Call(t, map[string]any{"Brokers": brokers, "RegistryURL": registryURL, "Topic": topic, "Count": count}, &messages)
	return messages
}

//go:embed consume.py
var consumerScript string

var consumer = coprocess.Program{Command: func(ctx context.Context) (*exec.Cmd, error) {
	venv, err := install(ctx)
	if err != nil {
		return nil, err
	}
	return exec.CommandContext(ctx, interpreter(venv), "-I", "-c", consumerScript), nil
}}
