// Package javaclient produces and consumes with Pulsar's own Java client, so that format tests do not rest on our
// reading of the wire formats. One JVM, started on first use, serves every call.
//
//	orders := javaclient.Producer{ServiceURL: broker.ServiceURL, Topic: "orders", Schema: javaclient.Avro(definition)}
//	orders.Send(t, javaclient.Message{Key: "o1", Value: `{"id": 1, "note": {"string": "rush"}}`})
//
// To change a topic's schema, send with another Producer.
package javaclient

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"cqlflow/integration/internal/coprocess"
	"cqlflow/integration/servers"
)

// A Producer says how to send. The zero options are the Java client's defaults: batches, uncompressed.
type Producer struct {
	ServiceURL, Topic string
	Schema            Schema
	Unbatched         bool
	// ChunkSize, if set, splits larger messages into chunks of that many bytes, and turns batching off.
	ChunkSize int
	// Compression is LZ4, ZLIB, ZSTD or SNAPPY.
	Compression string
}

// A Message is one to send. Its Key and Value are each nil for none, a string in the text form that the schema's
// constructor describes, a []byte to send as it is whatever the schema, or anything else for its JSON text.
type Message struct {
	// Key is the key part under a KeyValue schema. Otherwise it is the message key, set by keyBytes if a []byte.
	Key any
	// Value is the value part under a KeyValue schema. Otherwise nil makes a tombstone.
	Value any
	// NullPair sends null in place of the pair, under a KeyValue schema. Key is then the message key.
	NullPair   bool
	Properties map[string]string
	// EventTime is sent in milliseconds, unless it is zero.
	EventTime time.Time
}

// MarshalJSON gives the form that the Java program reads.
func (m Message) MarshalJSON() ([]byte, error) {
	key, keyErr := coprocess.NewDatum(m.Key)
	value, valueErr := coprocess.NewDatum(m.Value)
	if err := errors.Join(keyErr, valueErr); err != nil {
		return nil, err
	}
	fields := map[string]any{"Key": key, "Value": value, "NullPair": m.NullPair, "Properties": m.Properties}
	if !m.EventTime.IsZero() {
		fields["EventMillis"] = m.EventTime.UnixMilli()
	}
	return json.Marshal(fields)
}

// Send sends the messages in order, and returns their ids once the broker has them all.
func (p Producer) Send(t testing.TB, messages ...Message) (ids []string) {
	t.Helper()
	program.Call(t, map[string]any{"Action": "produce", "Producer": p, "Messages": messages}, &ids)
	return ids
}

// Received is a message as a Java consumer with AUTO_CONSUME sees it.
type Received struct {
	// Key and Value are in the text form of their schema, with bytes as UTF-8, and nil for null. Under a KeyValue
	// schema they are its two parts. AUTO_CONSUME leaves PROTOBUF undecoded, and takes every String for UTF-8.
	Key, Value *string
	// DecodeError says why Java could not read the value, if so.
	DecodeError string
	// Payload is the undecoded value, and KeyIsBase64 the flag that marks a binary message key.
	Payload     []byte
	KeyIsBase64 bool
	// Schema is the one that the message was written with, or nil if it carries no schema version.
	Schema      *SchemaInfo
	Properties  map[string]string
	EventMillis int64
}

// SchemaInfo is a schema as the broker stores it.
type SchemaInfo struct {
	// Type is the Java name, such as AVRO or KEY_VALUE.
	Type       string
	Data       []byte
	Properties map[string]string
}

// Consume returns a topic's first count messages, and fails the test if one takes over a minute to come. It
// acknowledges nothing and leaves no subscription.
func Consume(t testing.TB, serviceURL, topic string, count int) (messages []Received) {
	t.Helper()
	program.Call(t, map[string]any{"Action": "consume", "ServiceURL": serviceURL, "Topic": topic, "Count": count}, &messages)
	return messages
}

//go:embed java/*.java
var sources embed.FS

var program = coprocess.Program{Command: func(ctx context.Context) (*exec.Cmd, error) {
	jars, err := servers.PulsarClasspath(ctx)
	if err != nil {
		return nil, err
	}
	classes, err := compile(ctx, jars)
	if err != nil {
		return nil, err
	}
	return servers.JavaTool(ctx, "-Duser.timezone=UTC", "--add-opens=java.base/sun.net=ALL-UNNAMED",
		"-cp", classes+string(os.PathListSeparator)+jars, "Main"), nil
}}

// compile returns the directory of the classes, which is cached under a digest of what they are made from.
func compile(ctx context.Context, jars string) (string, error) {
	names, err := fs.Glob(sources, "java/*.java")
	if err != nil {
		return "", err
	}
	digest := sha256.New()
	digest.Write([]byte(filepath.Base(filepath.Dir(jars))))
	for _, name := range names {
		text, err := sources.ReadFile(name)
		if err != nil {
			return "", err
		}
		digest.Write(text)
	}
	return servers.Cached(ctx, fmt.Sprintf("javaclient-%x", digest.Sum(nil)[:4]), func(dir string) error {
		if err := os.CopyFS(dir, sources); err != nil {
			return err
		}
		flags := []string{"-Xlint:all", "-Werror", "-proc:none", "--release", "17", "-cp", jars, "-d", "."}
		cmd := exec.CommandContext(ctx, "javac", append(flags, names...)...)
		cmd.Dir = dir
		_, err := servers.Run(cmd)
		return err
	})
}
