package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"cqlflow/codec"
	"cqlflow/codec/json"
	"cqlflow/codec/primitive"
	"cqlflow/functions"
	"cqlflow/runtime/config"
)

// keyDecoder has a registry in which the keys of topic "orders" are Avro strings, with id 1.
func keyDecoder(t *testing.T, format string) (*decoder, *srfake.Registry) {
	fake := srfake.New()
	t.Cleanup(fake.Close)
	fake.SeedSchema("orders-key", 1, 1, sr.Schema{Schema: `"string"`})
	cfg := &config.Config{Kafka: &config.Kafka{
		Key:   config.Converter{Format: format, Registry: &config.Registry{URLs: []string{fake.URL()}}},
		Value: config.Converter{Format: "bytes"},
	}}
	cfg.Sink.Retry = functions.Retry{InitialInterval: time.Millisecond, MaxInterval: time.Millisecond, MaxRetries: -1}
	d, err := newDecoder(cfg, slog.New(slog.DiscardHandler), false)
	if err != nil {
		t.Fatal(err)
	}
	return d, fake
}

func keyed(topic, key string) *functions.Record {
	r := new(functions.Record)
	r.Topic, r.Key.Data = topic, []byte(key)
	return r
}

func TestDecode(t *testing.T) {
	const eightBytes = "\x00\x00\x00\x00\x01\x04k1" // also the integer 17066801
	for _, c := range []struct {
		format, topic, key, data string
		schema                   codec.Schema // nil for the registry's
		unreadable               string
	}{
		{format: "int64", key: eightBytes, data: eightBytes, schema: primitive.Int64},
		{format: "string", key: "a", data: "a", schema: json.Text},
		{format: "auto", key: "plain text", data: "plain text", schema: json.Detect},
		{format: "auto", key: "\x00\x00\x00\x07", data: "\x00\x00\x00\x07", schema: json.Detect},
		{format: "auto", key: "\x00\x00\x00\x00\x01\x02k", data: "\x02k"},
		{format: "auto", topic: "orders", key: eightBytes, data: "\x04k1"},
		{format: "auto", topic: "counts", key: eightBytes, unreadable: "64-bit integer or a schema registry frame; set key.converter"},
		{format: "auto", key: "\x00\x00\x00\x00\x00\x00\x00\x07", unreadable: "no schema 0; set key.converter"},
		{format: "registry", topic: "counts", key: eightBytes, data: "\x04k1"},
		{format: "registry", key: "plain text", unreadable: "key: it was not written by a schema registry serializer"},
	} {
		d, _ := keyDecoder(t, c.format)
		r := keyed(c.topic, c.key)
		err := d.decode(t.Context(), r)
		right := strings.Contains(fmt.Sprint(r.Unreadable), c.unreadable)
		if c.unreadable == "" {
			fromRegistry := r.Key.Schema != nil && r.Key.Schema != json.Detect
			right = r.Unreadable == nil && string(r.Key.Data) == c.data && (r.Key.Schema == c.schema || c.schema == nil && fromRegistry)
		}
		if err != nil || !right {
			t.Errorf("%s %q: got %+v, %v, %v", c.format, c.key, r.Key, r.Unreadable, err)
		}
	}
}

func TestNullNeedsNoFrame(t *testing.T) {
	d, _ := keyDecoder(t, "registry")
	var r functions.Record
	if err := d.decode(t.Context(), &r); err != nil || r.Unreadable != nil || r.Key.Data != nil {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestDecodeWaitsForTheRegistry(t *testing.T) {
	d, fake := keyDecoder(t, "registry")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var requests atomic.Int32
	fake.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		if requests.Add(1) == 5 {
			cancel()
		}
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	r := keyed("orders", "\x00\x00\x00\x00\x01\x02k")
	if err := d.decode(ctx, r); !errors.Is(err, context.Canceled) || r.Unreadable != nil {
		t.Errorf("got %v, %v", err, r.Unreadable)
	}
}
