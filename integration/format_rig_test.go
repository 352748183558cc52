package integration

import "testing"

// A formatCase is a scenario whose messages come from a client that is not ours.
type formatCase struct {
	scenario
	// early is sent before the sink starts, and late once it has written all of that.
	early, late []batch
}

// A batch sends some messages under one schema.
type batch func(t testing.TB, topic string)

// runFormats runs all of the cases in one sink.
func runFormats(t *testing.T, j *job, cases []formatCase) {
	send := func(c *formatCase, batches []batch) {
		for _, b := range batches {
			b(t, j.name+"-"+c.name)
		}
	}
	for _, c := range cases {
		c.setUp(j)
		send(&c, c.early)
	}
	deadLetters := j.withDeadLetters()
	sink := j.set("maxErrorRate", 1).run()
	j.awaitAcknowledged(sink)
	for _, c := range cases {
		send(&c, c.late)
	}
	j.awaitAcknowledged(sink)
	sink.stop()

	letters := j.readAll(t, deadLetters)
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { c.verify(t, j, letters) })
	}
}

// evolving is for a topic whose schema gains the field b. Record 1 has the old schema, 2 the new one, and 3 the
// old one again, from a producer that has not been upgraded. Record 4 is deleted.
func evolving(name string) scenario {
	return scenario{
		name: name, columns: "id int PRIMARY KEY, a text, b int", mapping: "id=key, a=value.a, b=value.b",
		settings: []any{"missingFields", "unset"},
		before:   []string{"INSERT INTO $t (id, a) VALUES (4, 'doomed') USING TIMESTAMP 1"},
		want:     []string{`{"id": 1, "a": "old", "b": null}`, `{"id": 2, "a": "new", "b": 7}`, `{"id": 3, "a": "old", "b": null}`},
	}
}

// The two versions of evolving's schema. In Avro the new field comes first, so that reading a message with the
// other version goes wrong.
const (
	oldAvro = `{"type": "record", "name": "R", "fields": [{"name": "a", "type": "string"}]}`
	newAvro = `{"type": "record", "name": "R", "fields": [{"name": "b", "type": "int", "default": 0}, {"name": "a", "type": "string"}]}`

	oldProto = `syntax = "proto3"; package shop; message R { string a = 1; }`
	newProto = `syntax = "proto3"; package shop; message R { string a = 1; sint32 b = 2; }`

	oldRecord = `{"a": "old"}`
	newRecord = `{"b": 7, "a": "new"}`
)

const (
	placeType  = "CREATE TYPE IF NOT EXISTS $ks.place (city text, zip int)"
	placeAvro  = `{"type": "record", "name": "Place", "fields": [{"name": "city", "type": "string"}, {"name": "zip", "type": "int"}]}`
	placeProto = `syntax = "proto3"; package geo; message Place { string city = 1; int32 zip = 2; }`
	place      = `{"city": "Köln", "zip": 50667}`

	orderProto = `syntax = "proto3"; package shop;
		import "place.proto"; import "google/protobuf/timestamp.proto";
		message Unused { bool flag = 1; }
		message Order {
			enum State { NEW = 0; PAID = 1; }
			State state = 1; geo.Place place = 2; repeated sint64 sizes = 3; map<string, int32> stock = 4;
			uint64 big = 5; bytes raw = 6; google.protobuf.Timestamp at = 7; int32 zero = 8; fixed32 unmapped = 9;
		}`
	protoOrder = `{"state": "PAID", "place": ` + place + `, "sizes": [-1, 2], "stock": {"x": 3}, "big": "18446744073709551615",
		"raw": "yv4=", "at": "2024-02-29T12:30:45.123Z", "unmapped": 9}`
)

var orderImports = map[string]string{"place.proto": placeProto}

// protoOrders is for protoOrder under the key 1.
func protoOrders(name string) scenario {
	return scenario{
		name: name, types: []string{placeType},
		columns: "id int PRIMARY KEY, state text, ordinal int, place frozen<place>, sizes list<bigint>, stock map<text, int>, big varint, raw blob, at timestamp, zero int",
		mapping: "id=key, state=value.state, ordinal=value.state, place=value.place, sizes=value.sizes, stock=value.stock, big=value.big, raw=value.raw, at=value.at, zero=value.zero",
		query:   "state, ordinal, place, sizes, stock, big, raw, at, zero FROM $t",
		want: []string{`{"state": "PAID", "ordinal": 1, "place": ` + place + `, "sizes": [-1, 2], "stock": {"x": 3}, ` +
			`"big": 18446744073709551615, "raw": "0xcafe", "at": "2024-02-29 12:30:45.123Z", "zero": 0}`},
	}
}
