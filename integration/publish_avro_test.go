package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"cqlflow/codec/change"
	"cqlflow/codec/cql"
	jsoncodec "cqlflow/codec/json"
	"cqlflow/functions"
	"cqlflow/integration/javaclient"
	"cqlflow/integration/pyclient"
	"cqlflow/integration/servers"
)

const (
	publishUUID     = `"3b241101-e2bb-4255-8caf-4136c566a962"`
	publishTimeUUID = `"d2177dd0-eaa2-11de-a572-001b779c76e3"`
)

// publishTypes has a value of each type as JSON for the sink, and what each client should make of its Avro. Java's
// is in Avro's JSON encoding, without the names of union branches.
var publishTypes = []struct{ typ, input, java, python string }{
	{"ascii", `"a"`, `"a"`, `"a"`},
	{"text", `"é😀"`, `"é😀"`, `"é😀"`},
	{"inet", `"10.0.0.1"`, `"10.0.0.1"`, `"10.0.0.1"`},
	{"blob", `"0x00ff"`, `"\u0000ÿ"`, `"0x00ff"`},
	{"boolean", `true`, `true`, `true`},
	{"tinyint", `-128`, `-128`, `-128`},
	{"smallint", `32767`, `32767`, `32767`},
	{"int", `-2147483648`, `-2147483648`, `-2147483648`},
	{"bigint", `9223372036854775807`, `9223372036854775807`, `9223372036854775807`},
	{"varint", `-129`, `"ÿ\u007f"`, `"0xff7f"`},
	{"decimal", `9.99`, `{"bigint":"\u0003ç","scale":2}`, `{"bigint":"0x03e7","scale":2}`},
	{"float", `1.5`, `1.5`, `1.5`},
	{"double", `-0.1`, `-0.1`, `-0.1`},
	{"timestamp", `"2024-06-10T06:13:20.001Z"`, `1718000000001`, `"2024-06-10 06:13:20.001000+00:00"`},
	{"date", `"1969-12-31"`, `-1`, `"1969-12-31"`},
	{"time", `"00:00:01.000002"`, `1000002`, `"00:00:01.000002"`},
	{"duration", `"1mo2d3ns"`, `{"months":1,"days":2,"nanoseconds":3}`, `{"months":1,"days":2,"nanoseconds":3}`},
	{"uuid", publishUUID, publishUUID, publishUUID},
	{"timeuuid", publishTimeUUID, publishTimeUUID, publishTimeUUID},
	{"list<int>", `[2,1]`, `[2,1]`, `[2,1]`},
	{"set<text>", `["a","b"]`, `["a","b"]`, `["a","b"]`},
	{"map<int,text>", `{"1":"x"}`, `{"1":"x"}`, `{"1":"x"}`},
	{"tuple<int,text>", `[1,null]`, `{"_0":1,"_1":null}`, `{"_0":1,"_1":null}`},
	{"frozen<place>", `{"city":"Oslo","zip":null}`, `{"city":"Oslo","zip":null}`, `{"city":"Oslo","zip":null}`},
	{"vector<float,2>", `[0.5,1.5]`, `[0.5,1.5]`, `[0.5,1.5]`},
}

// publishRow encodes a row of a table with every type, and with a further text column if added is set.
func publishRow(r *publishRig, topic functions.Topic, added bool) functions.Outgoing {
	definition, inputs := "id text, seq int, ", map[string]string{"id": `"ÿ"`, "seq": "-1", "later": `"new"`}
	for i, c := range publishTypes {
		definition += fmt.Sprintf("c%02d %s, ", i, c.typ)
		inputs[fmt.Sprintf("c%02d", i)] = c.input
	}
	if added {
		definition += "later text, "
	}
	tables, err := cql.ParseSchema("CREATE TYPE shop.place (city text, zip int); CREATE TABLE shop.every (" + definition + "PRIMARY KEY (id, seq));")
	r.must(err)
	var row [][]byte
	for _, column := range tables[0].Columns {
		encode, err := cql.NewEncoder(column.Type, cql.DefaultFormats())
		r.must(err)
		value, err := jsoncodec.Parse([]byte(inputs[column.Name]))
		r.must(err)
		data, _, err := encode(nil, &value)
		r.must(err)
		row = append(row, data)
	}
	encoder, err := change.NewEncoder(tables[0], change.Options{Name: "shop.every", Avro: true})
	r.must(err)
	m := functions.Outgoing{Topic: topic, PartitionKey: row[0], Avro: new(functions.AvroSchemas)}
	m.Avro.Key, m.Avro.Value = encoder.Schemas()
	m.Key, err = encoder.AppendKey(nil, row[:2])
	r.must(err)
	m.Value, err = encoder.AppendRow(nil, row)
	r.must(err)
	return m
}

func TestPublishedAvroIsReadByOtherClientsAcrossASchemaChange(t *testing.T) {
	publishOnBoth(t, func(r *publishRig) {
		p := r.open()
		topic := r.topic(p, 1, nil)
		before, after := publishRow(r, topic, false), publishRow(r, topic, true)
		tombstone := after
		tombstone.Value = nil
		r.must(r.send(p, before, after, tombstone, before))

		var got []pyclient.Received
		if r.kafka != nil {
			got = pyclient.ConsumeAvro(r.T, servers.SharedKafka(r.T).Address, r.registry.URL(), r.name, 4)
		} else {
			for _, m := range javaclient.Consume(r.T, r.pulsar.server.ServiceURL, r.name, 4) {
				if m.DecodeError != "" || !m.KeyIsBase64 || len(m.Properties) > 0 {
					r.Fatalf("Java read %+v", m)
				}
				got = append(got, pyclient.Received{Key: m.Key, Value: m.Value})
			}
		}
		row := map[string]any{}
		for i, c := range publishTypes {
			want := c.java
			if r.kafka != nil {
				want = c.python
			}
			row[fmt.Sprintf("c%02d", i)] = publishParse(r, &want)
		}
		longer := maps.Clone(row)
		longer["later"] = "new"
		for i, want := range []any{row, longer, nil, row} {
			if key := publishParse(r, got[i].Key); !reflect.DeepEqual(key, map[string]any{"id": "ÿ", "seq": json.Number("-1")}) {
				r.Errorf("message %d has the key %v", i, key)
			}
			if value := publishParse(r, got[i].Value); !reflect.DeepEqual(value, want) {
				r.Errorf("message %d:\ngot  %v\nwant %v", i, value, want)
			}
		}
	})
}

func publishParse(r *publishRig, text *string) (value any) {
	if text != nil {
		decoder := json.NewDecoder(strings.NewReader(*text))
		decoder.UseNumber()
		r.must(decoder.Decode(&value))
	}
	return publishWithoutBranches(value)
}

// publishWithoutBranches turns Avro's {"int": 1} into 1.
func publishWithoutBranches(value any) any {
	object, _ := value.(map[string]any)
	for name, member := range object {
		isBranch := strings.Contains(name, ".") || slices.Contains(strings.Fields("string bytes boolean int long float double array map"), name)
		if object[name] = publishWithoutBranches(member); isBranch && len(object) == 1 {
			return object[name]
		}
	}
	return value
}

func TestPublishedJSONIsTextToJava(t *testing.T) {
	r := publishOnPulsar(t)
	p := r.open()
	r.must(r.send(p, publishText(r.topic(p, 1, nil), `{"id":"é"}`, `{"n":1}`)))
	m := javaclient.Consume(t, r.pulsar.server.ServiceURL, r.name, 1)[0]
	if m.Schema == nil || m.Schema.Type != "STRING" || m.KeyIsBase64 || *m.Key != `{"id":"é"}` || *m.Value != `{"n":1}` {
		t.Errorf("Java read %+v", m)
	}
}
