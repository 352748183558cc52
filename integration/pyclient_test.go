package integration

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"cqlflow/integration/pyclient"
	"cqlflow/integration/servers"
)

// TestPythonClientSerializesWithReferences checks the Python client's wrapper, on which the format tests rely.
func TestPythonClientSerializesWithReferences(t *testing.T) {
	t.Parallel()
	broker := servers.SharedKafka(t)
	registry, reader := pythonClientRegistry(t)
	const (
		avro = `{"type":"record","name":"Order","fields":[{"name":"line","type":"Line"},{"name":"n","type":["int","long"]},` +
			`{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}}]}`
		avroLine  = `{"type":"record","name":"Line","fields":[{"name":"sku","type":"bytes"}]}`
		json      = `{"title":"Order","type":"object","properties":{"line":{"$ref":"line.json"}}}`
		jsonLine  = `{"type":"object","properties":{"qty":{"type":"integer"}}}`
		proto     = `syntax = "proto3"; import "line.proto"; message Other {} message Order { Line line = 2; }`
		protoLine = `syntax = "proto3"; message Line { int32 qty = 1; }`
	)
	for name, c := range map[string]struct {
		schema                pyclient.Schema
		text, body, reference string
	}{
		"avro": {pyclient.Avro(avro, pyclient.Reference{Name: "Line", Definition: avroLine}),
			`{"line": {"sku": {"$hex": "ff"}}, "n": {"$union": ["long", 1]}, "price": {"$decimal": "0.05"}}`, "\x02\xff\x02\x02\x02\x05", avroLine},
		"json": {pyclient.JSONSchema(json, pyclient.Reference{Name: "line.json", Definition: jsonLine}),
			`{"line": {"qty": 3}}`, `{"line":{"qty":3}}`, jsonLine},
		"protobuf": {pyclient.Protobuf("Order", proto, map[string]string{"line.proto": protoLine}),
			`{"line": {"qty": 3}}`, "\x02\x02\x12\x02\x08\x03", protoLine},
	} {
		t.Run(name, func(t *testing.T) {
			producer := pyclient.Producer{Brokers: broker.Address, Topic: "pyclient-" + rand.Text(), Registry: registry, Value: c.schema}
			sent := pyclient.Message{Key: "k", Value: c.text, Headers: map[string]string{"region": "eu"}, Timestamp: time.Now().Add(-time.Minute)}
			producer.Send(t, sent)

			got := pythonClientFirstRecord(t, broker.Address, producer.Topic)
			if string(got.Key) != "k" || string(got.Value[5:]) != c.body || len(got.Headers) != 1 || got.Timestamp.UnixMilli() != sent.Timestamp.UnixMilli() {
				t.Errorf("read %q = %q with %v at %s, want the body %q", got.Key, got.Value, got.Headers, got.Timestamp, c.body)
			}
			schema, err := reader.SchemaByID(t.Context(), int(binary.BigEndian.Uint32(got.Value[1:])))
			if err != nil || len(schema.References) != 1 {
				t.Fatalf("registered %+v, %v", schema, err)
			}
			reference, err := reader.SchemaByVersion(t.Context(), schema.References[0].Subject, schema.References[0].Version)
			if err != nil || reference.Schema.Schema != c.reference {
				t.Errorf("the reference is %+v, %v", reference, err)
			}
		})
	}
}

const pythonClientPassword = "registry-b85c20f3"

// pythonClientRegistry starts a registry that demands a client certificate and a password.
func pythonClientRegistry(t *testing.T) (pyclient.Registry, *sr.Client) {
	t.Helper()
	pki, registry := servers.SharedPKI(t), srfake.NewRegistry().Handler()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "app" || password != pythonClientPassword {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		registry.ServeHTTP(w, r)
	}))
	server.TLS = pki.ServerTLS(tls.RequireAndVerifyClientCert)
	server.StartTLS()
	t.Cleanup(server.Close)
	reader, err := sr.NewClient(sr.URLs(server.URL), sr.BasicAuth("app", pythonClientPassword), sr.DialTLSConfig(pki.ClientTLS()))
	if err != nil {
		t.Fatal(err)
	}
	return pyclient.Registry{URL: server.URL, Username: "app", Password: pythonClientPassword,
		CAFile: pki.CAFile, CertFile: pki.Client.CertFile, KeyFile: pki.Client.KeyFile}, reader
}

func pythonClientFirstRecord(t *testing.T, broker, topic string) *kgo.Record {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics(topic))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	fetches := client.PollRecords(ctx, 1)
	if fetches.NumRecords() == 0 {
		t.Fatalf("no record in %s: %v", topic, fetches.Err())
	}
	return fetches.Records()[0]
}
