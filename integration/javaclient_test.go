package integration

import (
	"crypto/rand"
	"encoding/hex"
	"reflect"
	"strings"
	"testing"
	"time"

	"cqlflow/integration/javaclient"
	"cqlflow/integration/servers"
)

// These tests check the Java client's wrapper, on which the format tests rely.

const javaClientRecord = `{"type": "record", "name": "R", "fields": [
	{"name": "id", "type": "int"}, {"name": "note", "type": ["null", "string"], "default": null}]}`

// javaClientEcho sends messages to a new topic and reads them back.
func javaClientEcho(t *testing.T, p javaclient.Producer, messages ...javaclient.Message) []javaclient.Received {
	t.Helper()
	p.ServiceURL, p.Topic = servers.SharedPulsar(t).ServiceURL, "javaclient-"+rand.Text()
	p.Send(t, messages...)
	return javaclient.Consume(t, p.ServiceURL, p.Topic, len(messages))
}

func javaClientText(text *string) any {
	if text == nil {
		return nil
	}
	return *text
}

func TestJavaClientEncodesEachSchema(t *testing.T) {
	t.Parallel()
	native := javaclient.ProtobufNative("shop.Order",
		`syntax = "proto3"; package shop; import "line.proto"; message Order { Line line = 2; }`,
		map[string]string{"line.proto": `syntax = "proto3"; package shop; message Line { int32 qty = 1; }`})
	for _, c := range []struct {
		kind          string
		schema        javaclient.Schema
		text, payload string
	}{
		{"STRING", javaclient.String, "é", "c3a9"},
		{"BOOLEAN", javaclient.Bool, "true", "01"},
		{"INT8", javaclient.Int8, "-2", "fe"},
		{"INT16", javaclient.Int16, "258", "0102"},
		{"INT32", javaclient.Int32, "258", "00000102"},
		{"INT64", javaclient.Int64, "258", "0000000000000102"},
		{"FLOAT", javaclient.Float, "1.5", "3fc00000"},
		{"DOUBLE", javaclient.Double, "1.5", "3ff8000000000000"},
		{"DATE", javaclient.Date, "1970-01-01T00:00:00.258Z", "0000000000000102"},
		{"TIME", javaclient.Time, "1970-01-01T00:00:00.258Z", "0000000000000102"},
		{"TIMESTAMP", javaclient.Timestamp, "1970-01-01T00:00:00.258Z", "0000000000000102"},
		{"INSTANT", javaclient.Instant, "1970-01-01T00:00:01.000000002Z", "000000000000000100000002"},
		{"LOCAL_DATE", javaclient.LocalDate, "1970-01-03", "0000000000000002"},
		{"LOCAL_TIME", javaclient.LocalTime, "00:00:00.000000002", "0000000000000002"},
		{"LOCAL_DATE_TIME", javaclient.LocalDateTime, "1970-01-02T00:00:00.000000002", "00000000000000010000000000000002"},
		{"JSON", javaclient.JSON(javaClientRecord), `{"id":1}`, "7b226964223a317d"},
		{"AVRO", javaclient.Avro(javaClientRecord), `{"id":1,"note":{"string":"a"}}`, "02020261"},
		{"PROTOBUF_NATIVE", native, `{"line":{"qty":3}}`, "12020803"},
	} {
		t.Run(c.kind, func(t *testing.T) {
			got := javaClientEcho(t, javaclient.Producer{Schema: c.schema}, javaclient.Message{Value: c.text})[0]
			if payload := hex.EncodeToString(got.Payload); payload != c.payload || got.Schema == nil || got.Schema.Type != c.kind {
				t.Errorf("payload %s under %+v, want %s", payload, got.Schema, c.payload)
			}
			if text := javaClientText(got.Value); text != c.text {
				t.Errorf("read %v (%s), want %s", text, got.DecodeError, c.text)
			}
		})
	}
}

func TestJavaClientSendsKeysAndNulls(t *testing.T) {
	t.Parallel()
	const order = `{"id":1,"note":null}`
	avro := javaclient.Avro(javaClientRecord)
	for name, producer := range map[string]javaclient.Producer{
		"plain":     {Schema: avro, Unbatched: true},
		"inline":    {Schema: javaclient.Inline(javaclient.Int32, avro), Compression: "LZ4"},
		"separated": {Schema: javaclient.Separated(javaclient.Int32, avro)},
	} {
		t.Run(name, func(t *testing.T) {
			sent := []javaclient.Message{{Key: "7", Value: order}, {Key: "8"}, {Value: order}}
			for i, got := range javaClientEcho(t, producer, sent...) {
				if key, value := javaClientText(got.Key), javaClientText(got.Value); key != sent[i].Key || value != sent[i].Value || got.DecodeError != "" {
					t.Errorf("read %v = %v (%s), want %+v", key, value, got.DecodeError, sent[i])
				}
			}
		})
	}
}

func TestJavaClientSendsUnusualPayloads(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		schema      javaclient.Schema
		message     javaclient.Message
		payload     string
		undecodable bool
	}{
		"charset":   {javaclient.StringIn("ISO-8859-1"), javaclient.Message{Value: "é"}, "e9", false},
		"malformed": {javaclient.Avro(javaClientRecord), javaclient.Message{Value: []byte{0xff}}, "ff", true},
		"null part": {javaclient.Inline(javaclient.Int8, javaclient.Int8), javaclient.Message{Key: 1}, "0000000101ffffffff", false},
		"null pair": {javaclient.Inline(javaclient.Int8, javaclient.Int8), javaclient.Message{Key: "k", NullPair: true}, "", false},
	} {
		t.Run(name, func(t *testing.T) {
			got := javaClientEcho(t, javaclient.Producer{Schema: c.schema}, c.message)[0]
			if payload := hex.EncodeToString(got.Payload); payload != c.payload || (got.DecodeError != "") != c.undecodable {
				t.Errorf("payload %s with the error %q, want %s", payload, got.DecodeError, c.payload)
			}
		})
	}
}

func TestJavaClientSendsChunksAndMetadata(t *testing.T) {
	t.Parallel()
	sent := javaclient.Message{Key: []byte("k"), Value: strings.Repeat("x", 5000),
		Properties: map[string]string{"region": "eu"}, EventTime: time.UnixMilli(1234)}
	producer := javaclient.Producer{ServiceURL: servers.SharedPulsar(t).ServiceURL, Topic: "javaclient-" + rand.Text(), ChunkSize: 1000}
	if ids := producer.Send(t, sent); !strings.Contains(ids[0], ";") {
		t.Errorf("id %s is not a range of chunks", ids[0])
	}
	got := javaclient.Consume(t, producer.ServiceURL, producer.Topic, 1)[0]
	if javaClientText(got.Value) != sent.Value || !got.KeyIsBase64 || got.Properties["region"] != "eu" || got.EventMillis != 1234 {
		t.Errorf("read %d bytes, base64 key %t, properties %v, event time %d", len(got.Payload), got.KeyIsBase64, got.Properties, got.EventMillis)
	}
}

func TestJavaClientDescribesProtobufAsAGeneratedClassDoes(t *testing.T) {
	t.Parallel()
	message := javaclient.Message{Value: `{"tags": ["a", 1.5, null]}`}
	source := `syntax = "proto3"; import "google/protobuf/struct.proto";`
	generated := javaClientEcho(t, javaclient.Producer{Schema: javaclient.ProtobufClass("com.google.protobuf.Struct")}, message)[0]
	dynamic := javaClientEcho(t, javaclient.Producer{Schema: javaclient.Protobuf("google.protobuf.Struct", source, nil)}, message)[0]
	if !reflect.DeepEqual(generated.Schema, dynamic.Schema) || !reflect.DeepEqual(generated.Payload, dynamic.Payload) {
		t.Errorf("a class gives %x under %s\nbut a descriptor gives %x under %s", generated.Payload, generated.Schema, dynamic.Payload, dynamic.Schema)
	}
}
