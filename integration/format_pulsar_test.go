package integration

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	java "cqlflow/integration/javaclient"
	"cqlflow/integration/servers"
)

// fromJava takes its messages as key, value, key, value.
func fromJava(schema java.Schema, keysAndValues ...any) batch {
	var messages []java.Message
	for pair := range slices.Chunk(keysAndValues, 2) {
		messages = append(messages, java.Message{Key: pair[0], Value: pair[1]})
	}
	return fromJavaProducer(java.Producer{Schema: schema}, messages...)
}

func fromJavaProducer(producer java.Producer, messages ...java.Message) batch {
	return func(t testing.TB, topic string) {
		producer.ServiceURL, producer.Topic = servers.SharedPulsar(t).ServiceURL, topic
		producer.Send(t, messages...)
	}
}

func TestPulsarFormats(t *testing.T) {
	inModes(t, everyMode[1:], func(t *testing.T, j *job) {
		verifyPrimitives, verifyLogicalTypes := sendPrimitives(j), sendLogicalTypes(j)
		runFormats(t, j, slices.Concat(pulsarSchemaChanges(), pulsarRecords(), pulsarPairs(), pulsarOddMessages()))
		t.Run("primitives", verifyPrimitives)
		t.Run("logical types", verifyLogicalTypes)
	})
}

// sendPrimitives gives each schema a topic, and a column of one table.
func sendPrimitives(j *job) (verify func(*testing.T)) {
	const instant = `"2024-02-29 12:30:45.123Z"`
	primitives := []struct {
		name                string
		schema              java.Schema
		text, cqlType, want string
	}{
		{"bytes", java.Bytes, "é", "blob", `"0xc3a9"`},
		{"string", java.String, "é", "text", `"é"`},
		{"utf16", java.StringIn("UTF-16"), "é", "text", `"é"`},
		{"latin1", java.StringIn("ISO-8859-1"), "é", "text", `"é"`},
		{"bool", java.Bool, "true", "boolean", "true"},
		{"int8", java.Int8, "-128", "tinyint", "-128"},
		{"int16", java.Int16, "-32768", "smallint", "-32768"},
		{"int32", java.Int32, "-2147483648", "int", "-2147483648"},
		{"int64", java.Int64, "9223372036854775807", "bigint", "9223372036854775807"},
		{"float", java.Float, "0.1", "float", "0.1"},
		{"double", java.Double, "0.30000000000000004", "double", "0.30000000000000004"},
		{"date", java.Date, "2024-02-29T12:30:45.123Z", "timestamp", instant},
		{"time", java.Time, "1970-01-01T12:30:45.123Z", "time", `"12:30:45.123000000"`},
		{"timestamp", java.Timestamp, "2024-02-29T12:30:45.123Z", "timestamp", instant},
		{"instant", java.Instant, "2024-02-29T12:30:45.123999999Z", "timestamp", instant},
		{"localdate", java.LocalDate, "1969-12-31", "date", `"1969-12-31"`},
		{"localtime", java.LocalTime, "12:30:45.123456789", "time", `"12:30:45.123456789"`},
		{"localdatetime", java.LocalDateTime, "2024-02-29T12:30:45.123456789", "timestamp", instant},
	}
	columns := "id text PRIMARY KEY"
	for _, p := range primitives {
		columns += fmt.Sprintf(", c_%s %s", p.name, p.cqlType)
		topic := j.topic(p.name, 0)
		j.section(topic, "primitives", "id=key, c_"+p.name+"=value")
		fromJava(p.schema, p.name, p.text)(j.t, topic)
	}
	j.exec("CREATE TABLE $ks.primitives (" + columns + ")")
	return func(t *testing.T) {
		for _, p := range primitives {
			j.wantRows(t, fmt.Sprintf("c_%s AS v FROM $ks.primitives WHERE id = '%[1]s'", p.name), `{"v": `+p.want+"}")
		}
	}
}

func pulsarSchemaChanges() []formatCase {
	change := func(name string, before, after java.Schema) formatCase {
		return formatCase{
			scenario: evolving(name),
			early:    []batch{fromJava(before, "1", oldRecord)},
			late:     []batch{fromJava(after, "2", newRecord, "4", nil), fromJava(before, "3", oldRecord)},
		}
	}
	before, after := java.Avro(oldAvro), java.Avro(newAvro)
	return []formatCase{
		change("avro_change", before, after),
		change("json_change", java.JSON(oldAvro), java.JSON(newAvro)),
		change("protobuf_change", java.Protobuf("shop.R", oldProto, nil), java.Protobuf("shop.R", newProto, nil)),
		change("native_change", java.ProtobufNative("shop.R", oldProto, nil), java.ProtobufNative("shop.R", newProto, nil)),
		change("inline_change", java.Inline(java.Int32, before), java.Inline(java.Int32, after)),
		change("separated_change", java.Separated(java.Int32, before), java.Separated(java.Int32, after)),
	}
}

func pulsarRecords() []formatCase {
	const definition = `{"type": "record", "name": "Order", "fields": [
		{"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}},
		{"name": "unmapped", "type": {"type": "array", "items": ["null", "string", {"type": "map", "values": "double"}]}},
		{"name": "hash", "type": {"type": "fixed", "name": "Hash", "size": 2}},
		{"name": "ratio", "type": "float"},
		{"name": "place", "type": ` + placeAvro + `},
		{"name": "stops", "type": {"type": "array", "items": "Place"}},
		{"name": "pair", "type": {"type": "record", "name": "Pair", "fields": [{"name": "index_0", "type": "int"}, {"name": "index_1", "type": "string"}]}}]}`
	order := func(name string) scenario {
		return scenario{
			name: name, types: []string{placeType},
			columns: "id int PRIMARY KEY, state text, ordinal int, hash blob, ratio double, place frozen<place>, stops list<frozen<place>>, pair tuple<int, text>",
			mapping: "id=key, state=value.state, ordinal=value.state, hash=value.hash, ratio=value.ratio, place=value.place, stops=value.stops, pair=value.pair",
			query:   "state, ordinal, hash, ratio, place, stops, pair FROM $t",
			want:    []string{`{"state": "PAID", "ordinal": 1, "hash": "0xcafe", "ratio": 0.1, "place": ` + place + `, "stops": [` + place + `], "pair": [1, "x"]}`},
		}
	}
	const common = `"state": "PAID", "ratio": 0.1, "place": ` + place + `, "stops": [` + place + `], "pair": {"index_0": 1, "index_1": "x"}`
	return []formatCase{{
		scenario: order("avro"),
		early:    []batch{fromJava(java.Avro(definition), "1", `{`+common+`, "hash": "\u00ca\u00fe", "unmapped": [null, {"map": {"k": 1.5}}]}`)},
	}, {
		scenario: order("json"),
		early:    []batch{fromJava(java.JSON(definition), "1", `{`+common+`, "hash": "yv4=", "unmapped": [null, {"k": 1.5}]}`)},
	}, {
		scenario: scenario{
			name: "protobuf", columns: "id int PRIMARY KEY, at timestamp, big varint, raw blob, sizes list<bigint>, zero int",
			mapping: "id=key, at=value.at, big=value.big, raw=value.raw, sizes=value.sizes, zero=value.zero",
			want:    []string{`{"id": 1, "at": "2024-02-29 12:30:45.123Z", "big": 18446744073709551615, "raw": "0xcafe", "sizes": [-1, 2], "zero": 0}`},
		},
		early: []batch{fromJava(java.Protobuf("shop.Order", orderProto, orderImports), "1", protoOrder)},
	}, {
		// The older kind of schema has no numbers for an enum's names, so reading one would be a guess.
		scenario: scenario{
			name: "protobuf_enum", columns: "id int PRIMARY KEY, state text", mapping: "id=key, state=value.state",
			dead: map[string]string{"1": "produce with PROTOBUF_NATIVE"},
		},
		early: []batch{fromJava(java.Protobuf("shop.Order", orderProto, orderImports), "1", protoOrder)},
	}, {
		scenario: protoOrders("native"),
		early:    []batch{fromJava(java.ProtobufNative("shop.Order", orderProto, orderImports), "1", protoOrder)},
	}, {
		scenario: scenario{
			name: "whole_record", types: []string{placeType}, columns: "id int PRIMARY KEY, place frozen<place>, t text", mapping: "id=key, place=value, t=value",
			want: []string{`{"id": 1, "place": ` + place + `, "t": "{\"city\":\"Köln\",\"zip\":50667}"}`},
		},
		early: []batch{fromJava(java.Avro(placeAvro), "1", place)},
	}, {
		scenario: scenario{name: "counted", columns: "id text PRIMARY KEY, n counter", mapping: "id=value.a, n=value.b", want: []string{`{"id": "new", "n": 14}`}},
		early:    []batch{fromJava(java.Avro(newAvro), nil, newRecord, nil, newRecord)},
	}, {
		scenario: scenario{
			name: "json_in_string", columns: "id int PRIMARY KEY, a text, b int", mapping: "id=key.id, a=value.a, b=value.b",
			want: []string{`{"id": 1, "a": "new", "b": 7}`},
		},
		early: []batch{fromJava(java.String, `{"id": 1}`, newRecord)},
	}}
}

// pulsarPairs has keys that are records, as change data capture writes them.
func pulsarPairs() (cases []formatCase) {
	const gone = `{"city": "gone", "zip": 1}`
	for name, schema := range map[string]java.Schema{
		"inline":    java.Inline(java.Avro(placeAvro), java.JSON(newAvro)),
		"separated": java.Separated(java.Avro(placeAvro), java.Avro(newAvro)),
		"json_key":  java.Separated(java.JSON(placeAvro), java.ProtobufNative("shop.R", newProto, nil)),
	} {
		cases = append(cases, formatCase{
			scenario: scenario{
				name: name, columns: "city text, zip int, b int, PRIMARY KEY (city, zip)", mapping: "city=key.city, zip=key.zip, b=value.b",
				want: []string{`{"city": "Köln", "zip": 50667, "b": 7}`}, dead: map[string]string{"": "key"},
			},
			early: []batch{fromJava(schema, gone, newRecord, place, newRecord, nil, newRecord, gone, nil)},
		})
	}
	return cases
}

func pulsarOddMessages() []formatCase {
	// An undecodable payload must not be taken for a record of nulls, which would delete its row.
	undecodable := func(name string, schema java.Schema, payload, reason string) formatCase {
		return formatCase{
			scenario: scenario{
				name: name, columns: "id text PRIMARY KEY, a text", mapping: "id=key, a=value.a",
				want: []string{`{"id": "bad", "a": "old"}`, `{"id": "good", "a": "old"}`}, dead: map[string]string{"bad": reason},
			},
			early: []batch{fromJava(schema, "bad", oldRecord, "bad", []byte(payload), "good", oldRecord)},
		}
	}
	const optional = `{"type": "record", "name": "R", "fields": [{"name": "a", "type": ["null", "string"]}, {"name": "b", "type": ["null", "int"]}]}`
	large := strings.Repeat("0123456789", 500)
	return []formatCase{
		undecodable("bad_avro", java.Avro(oldAvro), "\x10cut", "Avro"),
		undecodable("bad_json", java.JSON(oldAvro), `{"a": `, "JSON"),
		undecodable("bad_protobuf", java.ProtobufNative("shop.R", oldProto, nil), "\x0a\x10cut", "Protobuf"),
		{
			scenario: scenario{
				name: "null_or_short", columns: "id text PRIMARY KEY, n int", mapping: "id=key, n=value",
				want: []string{`{"id": "short", "n": 1}`}, dead: map[string]string{"short": "length 2"},
			},
			early: []batch{fromJava(java.Int32, "short", 1, "short", []byte{1, 2}, "null", 1, "null", nil)},
		}, {
			scenario: scenario{
				name: "null_fields", columns: "id int PRIMARY KEY, a text, b int", mapping: "id=key, a=value.a, b=value.b",
				want: []string{`{"id": 1, "a": "kept", "b": 2}`},
			},
			early: []batch{fromJava(java.Avro(optional),
				"1", `{"a": {"string": "kept"}, "b": {"int": 1}}`, "1", `{"a": null, "b": {"int": 2}}`,
				"2", `{"a": {"string": "doomed"}, "b": null}`, "2", `{"a": null, "b": null}`)},
		}, {
			scenario: scenario{name: "chunked", columns: "id int PRIMARY KEY, a text", mapping: "id=key, a=value.a", want: []string{`{"id": 1, "a": "` + large + `"}`}},
			early: []batch{fromJavaProducer(java.Producer{Schema: java.Avro(oldAvro), ChunkSize: 1000},
				java.Message{Key: "1", Value: `{"a": "` + large + `"}`})},
		}, {
			scenario: scenario{
				name: "compressed", columns: "id text PRIMARY KEY, a text", mapping: "id=key, a=value.a", query: "count(a) AS n FROM $t", want: []string{`{"n": 4}`},
			},
			early: []batch{compressed("LZ4", large), compressed("ZLIB", large), compressed("ZSTD", large), compressed("SNAPPY", large)},
		},
	}
}

func compressed(codec, text string) batch {
	return fromJavaProducer(java.Producer{Schema: java.Avro(oldAvro), Compression: codec}, java.Message{Key: codec, Value: `{"a": "` + text + `"}`})
}

// A dead-letter topic takes the schema of its first letter. The broker refuses a second that has nothing in common
// with it, so that letter carries its schema in a property, for replay.
func TestPulsarDeadLettersKeepTheirSchemas(t *testing.T) {
	inputs := map[string]struct {
		id   string
		send batch
	}{
		"avro":      {"key", fromJava(java.Avro(newAvro), "plain", newRecord)},
		"separated": {"key.city", fromJava(java.Separated(java.Avro(placeAvro), java.Avro(newAvro)), place, newRecord)},
	}
	for _, order := range [][]string{{"avro", "separated"}, {"separated", "avro"}} {
		t.Run(order[0], func(t *testing.T) {
			inModes(t, everyMode[1:], func(t *testing.T, j *job) {
				j.exec("CREATE TABLE $ks.t (id text PRIMARY KEY, b int)")
				topics, deadLetters := []string{j.topic(order[0], 0), j.topic(order[1], 0)}, j.withDeadLetters()
				mapFrom := func(field string) {
					for i, name := range order {
						j.section(topics[i], "t", "id="+inputs[name].id+", b=value."+field)
					}
				}
				mapFrom("misspelt")
				sink := j.run()
				for i, name := range order {
					inputs[name].send(t, topics[i])
					j.awaitAcknowledged(sink)
				}
				sink.stop()

				url := servers.SharedPulsar(t).ServiceURL
				letters := java.Consume(t, url, deadLetters, 2)
				wantSameMessage(t, letters[0], java.Consume(t, url, topics[0], 1)[0])
				if second := java.Consume(t, url, topics[1], 1)[0]; !bytes.Equal(letters[1].Payload, second.Payload) {
					t.Errorf("the second letter holds %x, want %x", letters[1].Payload, second.Payload)
				}

				mapFrom("b")
				wantAll(t, cqlflow(t, 0, "dlq", "replay", j.set("pulsar.serviceUrl", url).file()), "2 written, 0 still failing")
				j.wantRows(t, "* FROM $ks.t", `{"id": "plain", "b": 7}`, `{"id": "Köln", "b": 7}`)
			})
		})
	}
}

func wantSameMessage(t *testing.T, got, want java.Received) {
	t.Helper()
	if got.DecodeError != "" || got.Value == nil || !reflect.DeepEqual([]*string{got.Key, got.Value}, []*string{want.Key, want.Value}) {
		t.Errorf("Java reads %v = %v (%s), want %v = %v",
			javaClientText(got.Key), javaClientText(got.Value), got.DecodeError, javaClientText(want.Key), javaClientText(want.Value))
	}
	if !bytes.Equal(got.Payload, want.Payload) || got.KeyIsBase64 != want.KeyIsBase64 {
		t.Errorf("payload %x with a binary key %t, want %x and %t", got.Payload, got.KeyIsBase64, want.Payload, want.KeyIsBase64)
	}
	if !reflect.DeepEqual(got.Schema, want.Schema) {
		t.Errorf("schema %+v, want %+v", got.Schema, want.Schema)
	}
}
