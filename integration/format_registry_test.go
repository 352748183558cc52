package integration

import (
	"slices"
	"strings"
	"testing"

	python "cqlflow/integration/pyclient"
	"cqlflow/integration/servers"
)

// A confluent sends with Confluent's serializers, through a stand-in registry that demands mutual TLS and a password.
type confluent struct{ registry python.Registry }

// withRegistry starts a registry, and points the job at it.
func withRegistry(t *testing.T, j *job) confluent {
	registry, _ := pythonClientRegistry(t)
	j.set("schema.registry.url", registry.URL).
		set("schema.registry.basic.auth.user.info", registry.Username+":"+registry.Password).
		set("schema.registry.ssl.truststore.location", registry.CAFile).
		set("schema.registry.ssl.keystore.location", servers.SharedPKI(t).Client.KeyAndCertFile)
	return confluent{registry}
}

// values sends text keys. It takes its messages as key, value, key, value.
func (c confluent) values(schema python.Schema, keysAndValues ...any) batch {
	return c.pairs(python.Schema{}, schema, keysAndValues...)
}

func (c confluent) pairs(key, value python.Schema, keysAndValues ...any) batch {
	var messages []python.Message
	for pair := range slices.Chunk(keysAndValues, 2) {
		messages = append(messages, python.Message{Key: pair[0], Value: pair[1]})
	}
	return func(t testing.TB, topic string) {
		python.Producer{Brokers: servers.SharedKafka(t).Address, Topic: topic, Registry: c.registry, Key: key, Value: value}.Send(t, messages...)
	}
}

func TestRegistryFormats(t *testing.T) {
	j := newJob(t, onKafka, servers.SharedCassandra(t))
	c := withRegistry(t, j)
	runFormats(t, j, slices.Concat(c.schemaChanges(), c.references(), c.nestedMessages(), c.oddMessages()))
}

func (c confluent) schemaChanges() []formatCase {
	change := func(name string, before, after python.Schema) formatCase {
		return formatCase{
			scenario: evolving(name),
			early:    []batch{c.values(before, "1", oldRecord)},
			late:     []batch{c.values(after, "2", newRecord, "4", nil), c.values(before, "3", oldRecord)},
		}
	}
	return []formatCase{
		change("avro_change", python.Avro(oldAvro), python.Avro(newAvro)),
		change("protobuf_change", python.Protobuf("shop.R", oldProto, nil), python.Protobuf("shop.R", newProto, nil)),
		change("json_change",
			python.JSONSchema(`{"title": "R", "type": "object", "properties": {"a": {"type": "string"}}}`),
			python.JSONSchema(`{"title": "R", "type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "integer"}}}`)),
	}
}

// references has schemas that refer to one that refers to another.
func (c confluent) references() []formatCase {
	avro := python.Avro(`{"type": "record", "name": "Order", "fields": [{"name": "leg", "type": "Leg"},
		{"name": "price", "type": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}]},
		{"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}}]}`,
		python.Reference{Name: "Leg", Definition: `{"type": "record", "name": "Leg", "fields": [{"name": "to", "type": "Place"}]}`,
			References: []python.Reference{{Name: "Place", Definition: placeAvro}}})
	json := python.JSONSchema(`{"title": "Order", "type": "object",
		"properties": {"leg": {"$ref": "leg.json"}, "price": {"type": "string"}, "at": {"type": "string"}}}`,
		python.Reference{Name: "leg.json", Definition: `{"type": "object", "properties": {"to": {"$ref": "place.json"}}}`,
			References: []python.Reference{{Name: "place.json", Definition: `{"type": "object", "required": ["city", "zip"]}`}}})
	order := func(name string) scenario {
		return scenario{
			name: name, types: []string{placeType}, columns: "id int PRIMARY KEY, at timestamp, place frozen<place>, price decimal",
			mapping: "id=key.zip, at=value.at, place=value.leg.to, price=value.price",
			want:    []string{`{"id": 50667, "at": "2024-02-29 12:30:45.123Z", "place": ` + place + `, "price": 12.50}`},
		}
	}
	const leg = `"leg": {"to": ` + place + `}`
	return []formatCase{{
		scenario: order("avro"),
		early:    []batch{c.pairs(python.Avro(placeAvro), avro, place, `{`+leg+`, "price": {"$decimal": "12.50"}, "at": 1709209845123456}`)},
	}, {
		scenario: order("json"),
		early:    []batch{c.pairs(python.Protobuf("geo.Place", placeProto, nil), json, place, `{`+leg+`, "price": "12.50", "at": "2024-02-29T12:30:45.123Z"}`)},
	}, {
		scenario: protoOrders("protobuf"),
		early:    []batch{c.values(python.Protobuf("shop.Order", orderProto, orderImports), "1", protoOrder)},
	}}
}

// nestedMessages sends messages that are declared after a map. Python counts the map's hidden entry message in the
// index that it writes, while Java counts the messages that the registered text shows.
func (c confluent) nestedMessages() []formatCase {
	const source = `syntax = "proto3"; package shop;
		message Outer { map<string, int32> stock = 1; message First { string a = 1; } message Second { sint32 b = 1; string a = 2; } }`
	s := evolving("nested_beside_map")
	return []formatCase{{scenario: s, early: []batch{
		c.values(python.Protobuf("shop.Outer.First", source, nil), "1", oldRecord, "3", oldRecord),
		c.values(python.Protobuf("shop.Outer.Second", source, nil), "2", newRecord, "4", nil),
	}}}
}

func (c confluent) oddMessages() []formatCase {
	return []formatCase{{
		scenario: scenario{
			name: "primitive", columns: "id bigint PRIMARY KEY, a text", mapping: "id=key, a=value", want: []string{`{"id": 1000000, "a": "é"}`},
		},
		early: []batch{c.pairs(python.Avro(`{"type": "long"}`), python.Avro(`{"type": "string"}`), "1000000", `"é"`)},
	}, {
		scenario: scenario{
			name: "unknown_schema", columns: "id text PRIMARY KEY, a text", mapping: "id=key, a=value.a",
			want: []string{`{"id": "good", "a": "old"}`}, dead: map[string]string{"bad": "no schema 9999"},
		},
		early: []batch{c.values(python.Avro(oldAvro), "bad", []byte("\x00\x00\x00\x27\x0f\x06old"), "good", oldRecord)},
	}}
}

func TestRegistryOutage(t *testing.T) {
	j := newJob(t, onKafka, servers.SharedCassandra(t))
	c := withRegistry(t, j)
	proxy := servers.NewProxy(t, strings.TrimPrefix(c.registry.URL, "https://"))
	topic, deadLetters := j.simple("id int PRIMARY KEY, a text", "id=key, a=value.a"), j.withDeadLetters()
	sink := j.set("schema.registry.url", "https://"+proxy.Address).set("ignoreErrors", "All").run()
	c.values(python.Avro(oldAvro), "1", oldRecord)(t, topic)
	j.awaitAcknowledged(sink)

	proxy.Refuse()
	c.values(python.Avro(newAvro), "2", newRecord)(t, topic)
	c.values(python.Avro(oldAvro), "3", oldRecord)(t, topic)
	eventually(t, "three attempts at the registry", func() bool { return strings.Count(sink.output(), "schema registry is unavailable") >= 3 })
	if left := j.unacknowledged(); left != 2 {
		t.Errorf("%d records are unacknowledged, want the 2 that were sent in the outage", left)
	}

	proxy.Pass()
	j.awaitAcknowledged(sink)
	sink.stop()
	j.wantRows(t, "* FROM $ks.t", `{"id": 1, "a": "old"}`, `{"id": 2, "a": "new"}`, `{"id": 3, "a": "old"}`)
	if letters := j.readAll(t, deadLetters); len(letters) != 0 {
		t.Errorf("the outage made %d dead letters", len(letters))
	}
}

func TestRegistryLogin(t *testing.T) {
	j, pki := newLoginJob(t, onKafka, servers.SharedCassandra(t)), servers.SharedPKI(t)
	withRegistry(t, j)
	const login, trust, identity = "schema.registry.basic.auth.user.info", "schema.registry.ssl.truststore.location", "schema.registry.ssl.keystore.location"
	tryLogins(t, j, []loginCase{
		{name: "right"},
		{"wrong password", keys{login: "app:" + canary}, []string{"schema registry", "wrong user name or password"}},
		{"no password", keys{login: nil}, []string{"schema registry", "requires a user name and password"}},
		{"wrong CA", keys{trust: pki.UntrustedCAFile}, []string{"schema registry", "not signed by a trusted CA"}},
		{"unlisted cipher suite", keys{"schema.registry.ssl.cipher.suites": "TLS_AES_256_GCM_SHA384"}, []string{"schema.registry.ssl.cipher.suites does not list"}},
		{"no client certificate", keys{identity: nil}, []string{"schema registry", "client certificate"}},
	})
}
