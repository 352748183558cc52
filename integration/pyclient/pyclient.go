// Package pyclient produces to Kafka with Confluent's own Python serializers, so that format tests do not rest on our
// reading of the registry's wire format. One interpreter, installed and started on first use, serves every call.
//
//	registry := srfake.New()
//	defer registry.Close()
//	orders := pyclient.Producer{
//		Brokers: broker.Address, Topic: "orders",
//		Registry: pyclient.Registry{URL: registry.URL()}, Value: pyclient.Avro(definition),
//	}
//	orders.Send(t, pyclient.Message{Key: "o1", Value: `{"id": 1, "note": "rush"}`})
//
// Schemas are registered as TOPIC-key and TOPIC-value, and references under their names. To change a topic's
// schema, send with another Producer.
package pyclient

import (
	"context"
	"crypto/sha256"
	_ "embed" // for the script
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cqlflow/integration/internal/coprocess"
	"cqlflow/integration/servers"
)

// A Producer says how to send. Brokers is the host:port of a plain-text listener.
type Producer struct {
	Brokers, Topic string
	Registry       Registry
	Key, Value     Schema
}

// Registry says how to reach a schema registry. All but URL are optional; the files are PEM.
type Registry struct {
	URL                       string
	Username, Password        string
	CAFile, CertFile, KeyFile string
}

// A Message is one to send. Its Key and Value are each nil for null, a string in the text form that the schema's
// constructor describes, a []byte to send as it is whatever the schema, or anything else for its JSON text.
type Message struct {
	Key, Value any
	Headers    map[string]string
	// Timestamp is the time of sending if zero.
	Timestamp time.Time
}

// MarshalJSON gives the form that the script reads.
func (m Message) MarshalJSON() ([]byte, error) {
	key, keyErr := coprocess.NewDatum(m.Key)
	value, valueErr := coprocess.NewDatum(m.Value)
	if err := errors.Join(keyErr, valueErr); err != nil {
		return nil, err
	}
	fields := map[string]any{"Key": key, "Value": value, "Headers": m.Headers}
	if !m.Timestamp.IsZero() {
		fields["Millis"] = m.Timestamp.UnixMilli()
	}
	return json.Marshal(fields)
}

// Send sends the messages in order, and returns their offsets once the broker has them all.
func (p Producer) Send(t testing.TB, messages ...Message) (offsets []int64) {
	t.Helper()
	program.Call(t, map[string]any{"Producer": p, "Messages": messages}, &offsets)
	return offsets
}

var (
	//go:embed produce.py
	script string
	//go:embed requirements.txt
	requirements string
)

var program = coprocess.Program{Command: func(ctx context.Context) (*exec.Cmd, error) {
	venv, err := install(ctx)
	if err != nil {
		return nil, err
	}
	return exec.CommandContext(ctx, interpreter(venv), "-I", "-c", script), nil
}}

func interpreter(venv string) string { return filepath.Join(venv, "bin", "python") }

// install returns a virtual environment with the requirements, one for each version of Python.
func install(ctx context.Context) (string, error) {
	version, err := servers.Run(exec.CommandContext(ctx, "python3", "-VV"))
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256([]byte(version + requirements))
	return servers.Cached(ctx, fmt.Sprintf("pyclient-%x", digest[:4]), func(venv string) error {
		fmt.Fprintln(os.Stderr, "Fetching Confluent's Python client with pip (first use only)")
		if _, err := servers.Run(exec.CommandContext(ctx, "python3", "-m", "venv", venv)); err != nil {
			return err
		}
		pip := []string{"-m", "pip", "install", "--quiet", "--no-compile"}
		_, err := servers.Run(exec.CommandContext(ctx, interpreter(venv), append(pip, strings.Fields(requirements)...)...))
		return err
	})
}
