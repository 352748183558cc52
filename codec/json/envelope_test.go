package json

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"cqlflow/codec"
)

func envelope(schema, payload string) string {
	return `{"schema":` + schema + `,"payload":` + payload + `}`
}

func logical(base, name string) string {
	return `{"type":"` + base + `","name":"org.apache.kafka.connect.data.` + name + `"}`
}

func decimal(scale int) string {
	return fmt.Sprintf(`{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"%d"}}`, scale)
}

const record = `{"type":"struct","fields":[{"field":"a","type":"int8"},{"field":"b","type":"string","default":"none"},` +
	`{"field":"c","type":"bytes","optional":true}]}`

func TestEnvelopeTypes(t *testing.T) {
	r := Envelope.NewReader(codec.Selection{Whole: true})
	for _, c := range []struct {
		schema, payload, want string
		kind                  codec.Kind
	}{
		{`{"type":"boolean"}`, `true`, `true`, codec.Bool},
		{`{"type":"int8"}`, `-128`, `-128`, codec.Int},
		{`{"type":"int64"}`, `9223372036854775807`, `9223372036854775807`, codec.Int},
		{`{"type":"float"}`, `0.1`, `0.1`, codec.Float32},
		{`{"type":"double"}`, `1e10`, `1.0E10`, codec.Float64},
		{`{"type":"double"}`, `"NaN"`, `"NaN"`, codec.Float64},
		{`{"type":"bytes"}`, `"AP8="`, `"AP8="`, codec.Bytes},
		{decimal(2), `"MDk="`, `123.45`, codec.Number},
		{decimal(3), `"+w=="`, `-0.005`, codec.Number},
		{decimal(-2), `"BQ=="`, `5E+2`, codec.Number},
		{decimal(90), `"BQ=="`, `5E-90`, codec.Number},
		{decimal(0), `"/wAAAAAAAAAA"`, `-18446744073709551616`, codec.Number},
		{decimal(2), `1.50`, `1.50`, codec.Number},
		{logical("int32", "Date"), `19782`, `"2024-02-29"`, codec.Date},
		{logical("int32", "Time"), `25509250`, `"07:05:09.250"`, codec.Time},
		{logical("int64", "Timestamp"), `-1500`, `"1969-12-31T23:59:58.500Z"`, codec.Instant},
		{`{"type":"array","items":` + logical("int32", "Date") + `}`, `[0]`, `["1970-01-01"]`, codec.List},
		{`{"type":"map","keys":{"type":"string"},"values":{"type":"double"}}`, `{"k":1}`, `{"k":1.0}`, codec.Object},
		{`{"type":"map","keys":{"type":"int32"},"values":{"type":"double"}}`, `[[7,1],[8,2]]`, `{"7":1.0,"8":2.0}`, codec.Object},
		{record, `{"z":0,"c":"AA==","a":1}`, `{"a":1,"b":"none","c":"AA=="}`, codec.Object},
		{record, `{"a":2,"b":null}`, `{"a":2,"b":"none","c":null}`, codec.Object},

		{schema: `{"type":"int8"}`, payload: `128`, want: `!"128" is not a valid int8`},
		{schema: `{"type":"int32"}`, payload: `1.5`, want: "!not a valid int32"},
		{schema: `{"type":"int32"}`, payload: `"1"`, want: "!expected int32, found text"},
		{schema: `{"type":"string"}`, payload: `1`, want: "!not a valid string"},
		{schema: `{"type":"float"}`, payload: `1e39`, want: "!not a valid float"},
		{schema: `{"type":"double"}`, payload: `"1"`, want: "!found text"},
		{schema: `{"type":"double"}`, payload: `true`, want: "!found a boolean"},
		{schema: `{"type":"bytes"}`, payload: `"*"`, want: "!not Base64"},
		{schema: decimal(2), payload: `""`, want: "!has no bytes"},
		{schema: logical("int32", "Time"), payload: `86400000`, want: "!not a valid"},
		{schema: record, payload: `{}`, want: `!field "a": it is null or missing`},
		{schema: `{"type":"map","keys":{"type":"int32"},"values":{"type":"int32"}}`, payload: `[[1]]`, want: "!map entry 0"},
		{schema: `{"type":"array"}`, payload: `[]`, want: "!invalid Kafka Connect schema"},
		{schema: logical("bytes", "Decimal"), payload: `1`, want: "!scale"},
		{schema: `{"type":"struct","fields":[{"field":"a","type":"int"}]}`, payload: `{}`, want: `!field "a": unknown type "int"`},
		{schema: `{"type":"array","items":{"type":"string","default":"` + strings.Repeat("x", 1<<16) + `"}}`,
			payload: "[" + strings.Repeat("null,", 1000) + "null]", want: "!more than 1048576 values"},
	} {
		input := envelope(c.schema, c.payload)
		for range 2 { // the second time, the schema is remembered
			var whole codec.Value
			d, err := r.Read([]byte(input))
			if err == nil {
				whole = d.Whole
			}
			check(t, input, render(t, &whole), err, c.want)
			if whole.Kind != c.kind || whole.Untyped {
				t.Errorf("%.200s: got %s (untyped: %t), want %s", input, whole.Kind, whole.Untyped, c.kind)
			}
		}
	}
}

func TestEnvelopeFields(t *testing.T) {
	envelopes := [][2]string{
		{envelope(record, `{"a":1,"c":"not selected"}`), `1 "none"`},
		{`{ "payload": {"a":2,"b":"x"}, "schema": ` + record + ` }`, `2 "x"`},
		{envelope(`{"type":"struct","fields":[]}`, `{"a":1}`), `absent absent`},
		{envelope(`null`, `{"a":1.0}`), `1.0 absent`},
		{envelope(record, `null`), "null payload"},
		{envelope(`null`, `null`), "null payload"},
		{envelope(record, `{"a":300}`), `!field "a"`},
		{envelope(record, `[]`), "!expected struct"},
		{envelope(`{"type":"string"}`, `"x"`), "!payload is text"},
		{envelope(record, `{"a":`), "!invalid JSON"},
	}
	checkReader(t, Envelope, fieldsAB, envelopes)
	checkReader(t, Detect, fieldsAB, envelopes)

	others := []string{
		`{"a":1}`, `{"schema":null,"payload":{},"a":1}`, `{"payload":{"schema":0}}`, `{"schema":"v2","payload":{"a":1}}`,
		`{"schema":{"type":"record"},"payload":{"a":1}}`, `{"schema":null}`, `[]`, ``,
	}
	selection := codec.Selection{Whole: true, Members: true}
	for _, input := range others {
		checkReader(t, Envelope, fieldsAB, [][2]string{{input, "!schemas.enable"}})
		want, err := read(t, Raw.NewReader(selection), input)
		if err != nil {
			t.Fatal(err)
		}
		checkReader(t, Detect, selection, [][2]string{{input, want}})
	}
}

func TestDamagedEnvelopesLeaveNoTrace(t *testing.T) {
	const alphabet = `{}[]",:n0a `
	seed := envelope(`{"type":"map","keys":`+decimal(1)+`,"values":`+record+`}`, `[["BQ==",{"a":1,"c":"AA=="}]]`)
	selection := codec.Selection{Whole: true, Fields: []string{"0.5"}}
	reused := Envelope.NewReader(selection)
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		text := []byte(seed)
		text[random.IntN(len(text))] = alphabet[random.IntN(len(alphabet))]
		want, err := read(t, Envelope.NewReader(selection), string(text))
		if err != nil {
			want = "!" + err.Error()
		}
		got, err := read(t, reused, string(text))
		check(t, string(text), got, err, want)
	}
}

func TestRememberedDefaultOutlivesItsMessage(t *testing.T) {
	r := Envelope.NewReader(fieldsAB)
	input := envelope(record, `{"a":1}`)
	first := []byte(input)
	if _, err := r.Read(first); err != nil {
		t.Fatal(err)
	}
	clear(first)
	got, err := read(t, r, input)
	check(t, input, got, err, `1 "none"`)
}
