package pulsarschema

import (
	"encoding/binary"
	"encoding/hex"
	stdjson "encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cqlflow/codec"
	"cqlflow/codec/json"
)

func mustParse(t testing.TB, info Info) *Layout {
	t.Helper()
	l, err := Parse(info)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func typed(t testing.TB, name, definition string, properties map[string]string) Info {
	t.Helper()
	number, ok := TypeByName(name)
	if !ok {
		t.Fatalf("no type is named %s", name)
	}
	return Info{Name: "orders", Type: number, Data: []byte(definition), Properties: properties}
}

func pair(key, value []byte) (data []byte) {
	for _, half := range [][]byte{key, value} {
		size := int32(len(half))
		if half == nil {
			size = -1
		}
		data = append(binary.BigEndian.AppendUint32(data, uint32(size)), half...)
	}
	return data
}

// outcome gives the named fields of a payload, or else the whole of it, as JSON; or the error.
func outcome(p codec.Payload, fields ...string) string {
	switch {
	case p.Data == nil:
		return "nil"
	case p.Schema == nil:
		return "raw:" + string(p.Data)
	}
	decoded, err := p.Schema.NewReader(codec.Selection{Whole: len(fields) == 0, Fields: fields}).Read(p.Data)
	if err != nil {
		return err.Error()
	}
	v := decoded.Whole
	if len(fields) > 0 {
		v = codec.Value{Kind: codec.List, Items: decoded.Fields}
	}
	text, err := json.Append(nil, &v)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func valueOutcome(t *testing.T, info Info, hexPayload string, fields ...string) string {
	t.Helper()
	payload, err := hex.AppendDecode([]byte{}, []byte(hexPayload))
	if err != nil {
		t.Fatal(err)
	}
	_, v, err := mustParse(t, info).Split(nil, payload)
	if err != nil {
		t.Fatal(err)
	}
	return outcome(v, fields...)
}

// The fixtures are the SchemaInfo and the encode() output of Pulsar's Java client 4.0.8.
func TestJavaClientSchemas(t *testing.T) {
	var fixtures map[string]struct {
		Type, Definition, Payload string
		Properties                map[string]string
	}
	data, err := os.ReadFile("testdata/java.json")
	if err == nil {
		err = stdjson.Unmarshal(data, &fixtures)
	}
	if err != nil {
		t.Fatal(err)
	}
	const pojoFields = "i s c b at d t ldt u dec bi m ins"
	const pojo = `[1,"x","GREEN","AQI=","2023-11-14T22:13:20.123456Z","2024-02-29","01:02:03.004","2024-02-29T01:02:03",` +
		`"00000000-0000-0001-0000-000000000002",1.50,10,{"1":"a"},[{"d":"2024-02-29"}]]`
	tests := []struct{ fixture, fields, want string }{
		{"avro", pojoFields, pojo},
		{"json", pojoFields, pojo},
		{"protobuf", "name oneofs edition", `["n",["o"],""]`},
		{"protobuf", "name syntax", "field syntax: a PROTOBUF schema does not give"},
		{"protobuf", "", "produce with PROTOBUF_NATIVE"},
		{"protobuf map", "", `{"reason":"","domain":"","metadata":{"a":"b"}}`},
		{"protobuf duration", "", `{"retry_delay":null}`},
		{"native", "", `{"retry_delay":"3s"}`},
	}
	for _, tc := range tests {
		f := fixtures[tc.fixture]
		got := valueOutcome(t, typed(t, f.Type, f.Definition, f.Properties), f.Payload, strings.Fields(tc.fields)...)
		if !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %s, want %s", tc.fixture, got, tc.want)
		}
	}
}

func TestSimpleTypes(t *testing.T) {
	tests := []struct {
		name          string
		number        int32
		payload, want string
	}{
		{"BYTES", 0, "61", "raw:a"},
		{"NONE", 0, "", "raw:"},
		{"STRING", 1, "c3a9", `"é"`},
		{"BOOLEAN", 5, "01", "true"},
		{"INT8", 6, "fe", "-2"},
		{"INT16", 7, "fffe", "-2"},
		{"INT32", 8, "00000100", "256"},
		{"INT64", 9, "0000000000000100", "256"},
		{"FLOAT", 10, "3fc00000", "1.5"},
		{"DOUBLE", 11, "3ff8000000000000", "1.5"},
		{"DATE", 12, "0000018bcfe5687b", `"2023-11-14T22:13:20.123Z"`},
		{"TIME", 13, "000000000038cefc", `"1970-01-01T01:02:03.004Z"`},
		{"TIMESTAMP", 14, "ffffffffffffffff", `"1969-12-31T23:59:59.999Z"`},
		{"INSTANT", 16, "000000006553f10000000005", `"2023-11-14T22:13:20.000000005Z"`},
		{"LOCAL_DATE", 17, "0000000000004d46", `"2024-02-29"`},
		{"LOCAL_TIME", 18, "00000362d417ae04", `"01:02:03.000000004"`},
		{"local_date_time", 19, "0000000000004d4600000362d417ae04", `"2024-02-29T01:02:03.000000004"`},
	}
	for _, tc := range tests {
		info := typed(t, tc.name, "", nil)
		if got := valueOutcome(t, info, tc.payload); got != tc.want || info.Type != tc.number {
			t.Errorf("%s: got type %d and %s, want %d and %s", tc.name, info.Type, got, tc.number, tc.want)
		}
	}
}

func TestCharsets(t *testing.T) {
	for _, tc := range []struct{ charset, payload, want string }{
		{"UTF-8", "c3a9", `"é"`},
		{"ISO-8859-1", "e9", `"é"`},
		{"ISO-8859-1", "", `""`},
		{"UTF-16", "feff00e9", `"é"`},
		{"UTF-16", "fefffffd", "\"\uFFFD\""},
		{"UTF-16", "feffd8000041", "the payload is not valid UTF-16 text"},
		{"US-ASCII", "e9", "the payload is not valid US-ASCII text"},
		{"Shift_JIS", "82a0", `"あ"`},
	} {
		if got := valueOutcome(t, typed(t, "STRING", "", map[string]string{"__charset": tc.charset}), tc.payload); got != tc.want {
			t.Errorf("%s %s: got %s, want %s", tc.charset, tc.payload, got, tc.want)
		}
	}
}

func TestLegacyJSONDefinition(t *testing.T) {
	info := typed(t, "JSON", `{"type":"object","properties":{"a":{"type":"integer"},"b":{"type":"string"}}}`, nil)
	if got := valueOutcome(t, info, hex.EncodeToString([]byte(`{"a":1}`)), "a", "b"); got != "[1,null]" {
		t.Errorf("got %s", got)
	}
}

func keyValue(t testing.TB, encoding string) *Layout {
	return mustParse(t, typed(t, "KEY_VALUE", string(pair([]byte{}, []byte(`"int"`))), map[string]string{
		"kv.encoding.type": encoding, "key.schema.type": "STRING", "key.schema.properties": `{"__charset":"ISO-8859-1"}`,
		"value.schema.type": "AVRO", "value.schema.properties": "{}",
	}))
}

func TestSplit(t *testing.T) {
	inline, separated := keyValue(t, ""), keyValue(t, "SEPARATED")
	e, one := []byte{0xe9}, []byte{2}
	tests := []struct {
		name         string
		layout       *Layout
		key, payload []byte
		want         string
	}{
		{"no schema", nil, []byte("k"), []byte("v"), `"k" raw:v`},
		{"no schema, nulls", nil, nil, nil, `nil nil`},
		{"ordinary key", mustParse(t, typed(t, "INT8", "", nil)), []byte("k"), one, `"k" 2`},
		{"inline", inline, []byte("routing"), pair(e, one), `"é" 1`},
		{"inline null key", inline, []byte("routing"), pair(nil, one), `nil 1`},
		{"inline null value", inline, nil, pair([]byte{}, nil), `"" nil`},
		{"inline null payload", inline, []byte("routing"), nil, `nil nil`},
		{"inline empty payload", inline, nil, []byte{}, "its key: the payload ends too soon"},
		{"inline cut", inline, nil, pair(e, one)[:9], "its value: the payload ends too soon"},
		{"inline negative", inline, nil, []byte{0xff, 0xff, 0xff, 0xfe}, "the length -2 is negative"},
		{"inline left over", inline, nil, append(pair(e, one), 0, 0), "2 bytes are left over"},
		{"inline bytes", mustParse(t, typed(t, "KEY_VALUE", "", nil)), nil, pair([]byte("k"), []byte("v")), `raw:k raw:v`},
		{"separated", separated, e, one, `"é" 1`},
		{"separated tombstone", separated, e, nil, `"é" nil`},
		{"separated null key", separated, nil, one, `nil 1`},
	}
	for _, tc := range tests {
		k, v, err := tc.layout.Split(tc.key, tc.payload)
		if got := outcome(k) + " " + outcome(v); err == nil && got != tc.want || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %s, %v; want %s", tc.name, got, err, tc.want)
		}
		if tc.layout.Separated() != (tc.layout == separated) {
			t.Errorf("%s: Separated is %v", tc.name, tc.layout.Separated())
		}
	}
}

func TestInlineRoundTrip(t *testing.T) {
	l := keyValue(t, "INLINE")
	half := rapid.OneOf(rapid.Just([]byte(nil)), rapid.SliceOf(rapid.Byte()))
	rapid.Check(t, func(t *rapid.T) {
		key, value := half.Draw(t, "key"), half.Draw(t, "value")
		if k, v, err := l.Split(nil, pair(key, value)); err != nil || !reflect.DeepEqual(k.Data, key) || !reflect.DeepEqual(v.Data, value) {
			t.Fatalf("got %#v, %#v, %v", k.Data, v.Data, err)
		}
	})
}

func TestInvalidSchemas(t *testing.T) {
	for want, info := range map[string]Info{
		"schema type 21 is not supported":      {Type: 21},
		"schema type -3 is not supported":      {Type: -3},
		`schema "orders": invalid Avro schema`: typed(t, "AVRO", "{", nil),
		`character set "Klingon"`:              typed(t, "STRING", "", map[string]string{"__charset": "Klingon"}),
		"no usable field numbers":              typed(t, "PROTOBUF", "{}", nil),
		"invalid Protobuf descriptor set":      typed(t, "PROTOBUF_NATIVE", "{}", nil),
		"invalid KeyValue definition":          typed(t, "KEY_VALUE", "{}", nil),
		"not INLINE or SEPARATED":              typed(t, "KEY_VALUE", "", map[string]string{"kv.encoding.type": "BOTH"}),
		`key.schema.type "AUTO"`:               typed(t, "KEY_VALUE", "", map[string]string{"key.schema.type": "AUTO"}),
		"its value: a KeyValue inside":         typed(t, "KEY_VALUE", "", map[string]string{"value.schema.type": "KEY_VALUE"}),
	} {
		if _, err := Parse(info); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(int32(typeKeyValue), pair([]byte{}, []byte(`"int"`)), "AVRO", pair([]byte("k"), []byte{2}))
	f.Add(int32(3), []byte(`{"fields":[{"name":"a","type":"int","default":1}]}`), `[{"number":1,"name":"a","type":"INT32"}]`, []byte{8, 1})
	f.Add(int32(1), []byte{}, "UTF-16", []byte{0, 'a'})
	f.Fuzz(func(t *testing.T, number int32, definition []byte, property string, payload []byte) {
		properties := map[string]string{"value.schema.type": property, "__PARSING_INFO__": property, "__charset": property}
		l, err := Parse(Info{Type: number, Data: definition, Properties: properties})
		if err != nil {
			return
		}
		if _, v, err := l.Split(nil, payload); err == nil && outcome(v) == "" {
			t.Error("no value and no error")
		}
	})
}

func BenchmarkSplitInline(b *testing.B) {
	l, payload := keyValue(b, "INLINE"), pair([]byte("key"), make([]byte, 200))
	b.ReportAllocs()
	for b.Loop() {
		if _, _, err := l.Split(nil, payload); err != nil {
			b.Fatal(err)
		}
	}
}
