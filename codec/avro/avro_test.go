package avro

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	oracle "github.com/twmb/avro"

	"cqlflow/codec"
	"cqlflow/codec/json"
)

type object = map[string]any

var whole = codec.Selection{Whole: true}

func fields(names ...string) codec.Selection { return codec.Selection{Fields: names} }

// record spells a record named R from names and types in turn.
func record(namesAndTypes ...string) string {
	var list []string
	for i := 0; i < len(namesAndTypes); i += 2 {
		list = append(list, fmt.Sprintf(`{"name":%q,"type":%s}`, namesAndTypes[i], namesAndTypes[i+1]))
	}
	return `{"type":"record","name":"R","fields":[` + strings.Join(list, ",") + `]}`
}

func named(name, record string) string { return strings.Replace(record, `"R"`, `"`+name+`"`, 1) }

func logicalType(base, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, base, name)
}

func array(items string) string { return `{"type":"array","items":` + items + `}` }

func mustParse(t testing.TB, definition string, references ...string) codec.Schema {
	t.Helper()
	s, err := Parse(definition, references...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func encode(t testing.TB, definition string, value any) []byte {
	t.Helper()
	data, err := oracle.MustParse(definition).Encode(value)
	if err != nil {
		t.Fatal(err)
	}
	return append([]byte{}, data...)
}

func longs(numbers ...int64) (data []byte) {
	for _, n := range numbers {
		data = binary.AppendVarint(data, n)
	}
	return data
}

// outcome gives the selected values as JSON, or else the error.
func outcome(s codec.Schema, selection codec.Selection, data []byte) string {
	decoded, err := s.NewReader(selection).Read(data)
	if err != nil {
		return err.Error()
	}
	if decoded.Null {
		return "a null payload"
	}
	var parts []string
	if selection.Whole {
		parts = append(parts, show(&decoded.Whole))
	}
	for i := range decoded.Fields {
		parts = append(parts, show(&decoded.Fields[i]))
	}
	return strings.Join(parts, " ")
}

func show(v *codec.Value) string {
	if v.Kind == codec.Absent {
		return "absent"
	}
	text, err := json.Append(nil, v)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func TestLogicalTypes(t *testing.T) {
	at := time.Date(1969, 12, 31, 23, 59, 58, 123456789, time.UTC)
	id, _ := hex.DecodeString("123e4567e89b12d3a456426614174000")
	connect := func(base, name string) string {
		return fmt.Sprintf(`{"type":%q,"connect.name":"org.apache.kafka.connect.data.%s","connect.parameters":{"scale":"2"}}`, base, name)
	}
	tests := []struct {
		schema string
		value  any
		kind   codec.Kind
		want   string
	}{
		{`{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}`, big.NewRat(-3, 2), codec.Number, `-1.50`},
		{`{"type":"fixed","name":"F","size":16,"logicalType":"decimal","precision":38}`, big.NewRat(-7, 1), codec.Number, `-7`},
		{logicalType("bytes", "big-decimal"), big.NewRat(314, 100), codec.Number, `3.14`},
		{logicalType("string", "uuid"), "123e4567-e89b-12d3-a456-426614174000", codec.String, `"123e4567-e89b-12d3-a456-426614174000"`},
		{`{"type":"fixed","name":"F","size":16,"logicalType":"uuid"}`, [16]byte(id), codec.String, `"123e4567-e89b-12d3-a456-426614174000"`},
		{logicalType("int", "date"), int32(-1), codec.Date, `"1969-12-31"`},
		{logicalType("int", "time-millis"), 3723004 * time.Millisecond, codec.Time, `"01:02:03.004"`},
		{logicalType("long", "time-micros"), time.Microsecond, codec.Time, `"00:00:00.000001"`},
		{logicalType("long", "timestamp-millis"), at, codec.Instant, `"1969-12-31T23:59:58.123Z"`},
		{logicalType("long", "timestamp-micros"), at, codec.Instant, `"1969-12-31T23:59:58.123456Z"`},
		{logicalType("long", "timestamp-nanos"), at, codec.Instant, `"1969-12-31T23:59:58.123456789Z"`},
		{logicalType("long", "local-timestamp-millis"), at, codec.LocalDateTime, `"1969-12-31T23:59:58.123"`},
		{logicalType("long", "local-timestamp-micros"), at, codec.LocalDateTime, `"1969-12-31T23:59:58.123456"`},
		{logicalType("long", "local-timestamp-nanos"), at, codec.LocalDateTime, `"1969-12-31T23:59:58.123456789"`},
		{`{"type":"fixed","name":"F","size":12,"logicalType":"duration"}`, oracle.Duration{Months: 1, Days: 2, Milliseconds: 3}, codec.Duration, `"1mo2d3ms"`},
		{logicalType("bytes", "cql_varint"), []byte{1, 0, 0, 0, 0, 0, 0, 0, 0}, codec.Number, `18446744073709551616`},
		{named("cql_decimal", record("bigint", `"bytes"`, "scale", `"int"`)), object{"bigint": []byte{15}, "scale": -2}, codec.Number, `15E+2`},
		{
			named(`D","logicalType":"cql_duration`, record("months", `"int"`, "days", `"int"`, "nanoseconds", `"long"`)),
			object{"months": -1, "days": -2, "nanoseconds": -3}, codec.Duration, `"-1mo2d3ns"`,
		},
		{named("ks.Tuple_1f", record("index_1", `["null","int"]`, "index_0", `"string"`)), object{"index_0": "a", "index_1": nil}, codec.List, `["a",null]`},
		{named(`T","logicalType":"cql_tuple`, record("_1", `"int"`, "_2", `"int"`)), object{"_1": 5, "_2": 6}, codec.List, `[5,6]`},
		{named("Tuple_x", record("index_0", `"int"`, "index_2", `"int"`)), object{"index_0": 1, "index_2": 2}, codec.Object, `{"index_0":1,"index_2":2}`},
		{connect("bytes", "Decimal"), []byte{0, 150}, codec.Number, `1.50`},
		{connect("int", "Date"), 1, codec.Date, `"1970-01-02"`},
		{connect("int", "Time"), 1, codec.Time, `"00:00:00.001"`},
		{connect("long", "Timestamp"), 1, codec.Instant, `"1970-01-01T00:00:00.001Z"`},
		{
			array(named("io.confluent.connect.avro.MapEntry", record("key", `"int"`, "value", `"string"`))),
			[]any{object{"key": -1, "value": "a"}}, codec.Object, `{"-1":"a"}`,
		},
		{
			array(named(`E","connect.internal.type":"MapEntry`, record("key", logicalType("int", "date"), "value", `"int"`))),
			[]any{object{"key": 0, "value": 1}}, codec.Object, `{"1970-01-01":1}`,
		},
		{array(named("E", record("key", `"int"`, "value", `"int"`))), []any{object{"key": 0, "value": 1}}, codec.List, `[{"key":0,"value":1}]`},
	}
	for _, tc := range tests {
		bare := encode(t, tc.schema, tc.value)
		decoded, err := mustParse(t, tc.schema).NewReader(whole).Read(bare)
		if err != nil || decoded.Whole.Kind != tc.kind || show(&decoded.Whole) != tc.want {
			t.Errorf("%s: got %s, want %v %s", tc.schema, outcome(mustParse(t, tc.schema), whole, bare), tc.kind, tc.want)
		}
		nested := mustParse(t, record("f", array(`["null",`+tc.schema+`]`)))
		if got := outcome(nested, fields("f"), append(append(longs(1, 1), bare...), 0)); got != "["+tc.want+"]" {
			t.Errorf("%s in a union in an array: got %s", tc.schema, got)
		}
	}
}

func TestSchemasThatOnlyLenientParsersTake(t *testing.T) {
	tests := []struct {
		name, schema string
		references   []string
		data         []byte
		want         string
	}{
		{"wrong default", record("a", `"int","default":null`, "b", `["null","int"],"default":NaN`), nil, longs(1, 0), `{"a":1,"b":null}`},
		{"odd names", named("a.Outer$In-ner", record("my-field", `"int"`)), nil, longs(1), `{"my-field":1}`},
		{"byte order mark", "\uFEFF\"int\"\r\n", nil, longs(1), `1`},
		{"wrapped type", `{"type":{"type":"int","logicalType":"date"}}`, nil, longs(0), `"1970-01-01"`},
		{"scale above precision", `{"type":"bytes","logicalType":"decimal","precision":1,"scale":2}`, nil, []byte{2, 1}, `"AQ=="`},
		{"no precision", logicalType("bytes", "decimal"), nil, []byte{2, 1}, `"AQ=="`},
		{"fixed too small", `{"type":"fixed","name":"F","size":1,"logicalType":"decimal","precision":3}`, nil, []byte{1}, `"AQ=="`},
		{"wrong base", logicalType("int", "timestamp-millis"), nil, longs(1), `1`},
		{"unknown logical type", logicalType("long", "furlongs"), nil, longs(1), `1`},
		{"other cql_decimal", named("cql_decimal", record("bigint", `"int"`, "scale", `"int"`)), nil, longs(1, 2), `{"bigint":1,"scale":2}`},
		{
			"references", named("b.Top", record("x", `"a.Mid"`, "y", `"Leaf"`)),
			[]string{named("Leaf", record("n", `"int"`)), named(`Mid","namespace":"a`, record("leaf", `"Leaf"`, "next", `["null","Mid"]`))},
			longs(1, 1, 2, 0, 3), `{"x":{"leaf":{"n":1},"next":{"leaf":{"n":2},"next":null}},"y":{"n":3}}`,
		},
	}
	for _, tc := range tests {
		if got := outcome(mustParse(t, tc.schema, tc.references...), whole, tc.data); got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestInvalidSchemas(t *testing.T) {
	for schema, want := range map[string]string{
		``:                                      "malformed JSON",
		`7`:                                     "7 is not a type",
		`{}`:                                    "a type is missing",
		`[["int"]]`:                             "another union",
		`{"type":"record","fields":[]}`:         "has no name",
		`{"type":"record","name":"R"}`:          "no list of fields",
		`{"type":"enum","name":"E"}`:            "no list of symbols",
		`{"type":"fixed","name":"F","size":-1}`: "needs a size",
		record("a", `"Nope"`):                   `field a: type "Nope" is not defined`,
		record("a", `"int"`, "a", `"int"`):      "repeated field name",
		strings.Repeat(`{"type":`, 100000):      "nested too deeply",
	} {
		if _, err := Parse(schema); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", schema, err, want)
		}
	}
}

func TestSelection(t *testing.T) {
	pair := record("a", `"int"`, "b", `"string"`)
	text := append(longs(7), `{"a":1}`...)
	tests := []struct {
		name, schema string
		selection    codec.Selection
		data         []byte
		want         string
	}{
		{"fields in any order", pair, fields("b", "new", "a"), longs(1, 0), `"" absent 1`},
		{"whole and fields", pair, codec.Selection{Whole: true, Fields: []string{"a", "new"}}, longs(1, 0), `{"a":1,"b":""} 1 absent`},
		{"bad text is not selected", pair, fields("a"), []byte{2, 2, 0xff}, `1`},
		{"null branch", `["null",` + pair + `]`, fields("a"), longs(0), `a null payload`},
		{"record branch", `["null",` + pair + `]`, fields("a"), longs(1, 5, 0), `5`},
		{"string", `"string"`, codec.Selection{Whole: true, Fields: []string{"a"}}, text, `"{\"a\":1}" 1`},
		{"string's members", `"string"`, codec.Selection{Whole: true, Members: true}, text, `{"a":1}`},
		{"map", `{"type":"map","values":"int"}`, fields("k", "x"), []byte{2, 2, 'k', 6, 0}, `3 absent`},
		{"number", `"int"`, fields("a"), longs(1), "reading Avro: the payload is an integer, which has no fields; map it whole"},
		{"tuple", named("Tuple_1", record("index_0", `"int"`)), codec.Selection{Whole: true, Fields: []string{"index_0"}}, longs(4), `[4] 4`},
		{"several blocks", array(`"int"`), whole, longs(1, 7, -2, 2, 8, 9, 0), `[7,8,9]`},
		{"sized block skipped", record("a", array(`"int"`), "b", `"int"`), fields("b"), longs(-2, 2, 8, 9, 0, 5), `5`},
	}
	for _, tc := range tests {
		if got := outcome(mustParse(t, tc.schema), tc.selection, tc.data); got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestBadPayloads(t *testing.T) {
	doubling := `"null"`
	for i := range 60 {
		previous := fmt.Sprintf(`"N%d"`, i-1)
		if i == 0 {
			previous = doubling
		}
		doubling = named(fmt.Sprint("N", i), record("x", doubling, "y", previous))
	}
	tests := []struct {
		typ     string
		data    []byte
		want    string
		skipped bool // also an error when the field is not selected
	}{
		{`"long"`, []byte{}, "field f: the payload ends too soon", true},
		{`"long"`, []byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x7f"), "field f: an integer is longer", true},
		{`"long"`, longs(1, 2), "1 of its 2 bytes are left over", true},
		{`"int"`, longs(1 << 31), "field f: 2147483648 is out of range", false},
		{`"boolean"`, []byte{2}, "field f: the byte 2 is not a boolean", false},
		{`"string"`, longs(math.MaxInt64), "field f: the payload ends too soon", true},
		{`"bytes"`, longs(-1), "field f: the length -1 is negative", true},
		{array(named("In", record("s", `"string"`))), []byte{4, 0, 2, 0xff, 0}, "field f[1].s: the text is not valid UTF-8", false},
		{`{"type":"map","values":["null"]}`, []byte{2, 2, 'k', 2, 0}, "union index 1 is out of range", true},
		{`{"type":"enum","name":"E","symbols":["A"]}`, longs(-1), "field f: enum index -1", true},
		{array(`"null"`), longs(1<<60, 0), "field f: the payload holds more than 1048576 values", true},
		{array(`"null"`), longs(math.MinInt64, 0, 0), "more than 1048576 values", true},
		{array(`"int"`), longs(1000, 1, 0), "ends too soon", true},
		{array(`"int"`), longs(-1, 2, 1, 0, 0), "a block claims 2 bytes and holds 1", false},
		{array(`"int"`), longs(-1, -1, 1, 0), "block size -1 is negative", true},
		{`"R"`, []byte{}, "nested more than 100 deep", true},
		{`["null","R"]`, []byte(strings.Repeat("\x02", 100) + "\x00"), "nested more than 100 deep", true},
		{doubling, []byte{}, "more than 1048576 values", false},
		{logicalType("int", "time-millis"), longs(86400000), "not a time of day", false},
		{logicalType("bytes", "big-decimal"), longs(4, 1, 1, 1<<14)[:5], "ends too soon", false},
	}
	for _, tc := range tests {
		s := mustParse(t, record("f", tc.typ))
		for _, selection := range []codec.Selection{whole, fields("f"), fields("other")} {
			got := outcome(s, selection, tc.data)
			if !tc.skipped && len(selection.Fields) > 0 && selection.Fields[0] == "other" {
				if got != "absent" {
					t.Errorf("%.60s skipped: got %s", tc.typ, got)
				}
			} else if !strings.Contains(got, tc.want) {
				t.Errorf("%.60s %+v: got %.200s, want %q", tc.typ, selection, got, tc.want)
			}
		}
	}
}

func TestJSONUnderASchema(t *testing.T) {
	micros := logicalType("long", "timestamp-micros")
	tests := []struct{ typ, value, want string }{
		{micros, `1700000000123456`, `"2023-11-14T22:13:20.123456Z"`},
		{micros, `1700000000.123456000`, `"2023-11-14T22:13:20.123456Z"`},
		{array(micros), `[0.0,5E-9,1.20E-7,-2.250000000]`,
			`["1970-01-01T00:00:00Z","1970-01-01T00:00:00.000000005Z","1970-01-01T00:00:00.000000120Z","1969-12-31T23:59:58.250Z"]`},
		{array(micros), `[1.5,"noon",null,[1]]`, `[1.5,"noon",null,[1]]`},
		{`["null",` + logicalType("int", "date") + `]`, `[2024,2,29]`, `"2024-02-29"`},
		{`{"type":"map","values":` + logicalType("int", "date") + `}`, `{"k":19782}`, `{"k":"2024-02-29"}`},
		{logicalType("int", "time-millis"), `[1,2]`, `"01:02:00"`},
		{`["int",` + logicalType("long", "time-micros") + `]`, `5`, `5`},
	}
	for _, tc := range tests {
		s, err := ParseForJSON(record("f", tc.typ))
		if err != nil {
			t.Fatal(err)
		}
		want := `{"f":` + tc.want + `} ` + tc.want
		if got := outcome(s, codec.Selection{Whole: true, Fields: []string{"f"}}, []byte(`{"f":`+tc.value+`}`)); got != want {
			t.Errorf("%s: got %s, want %s", tc.value, got, want)
		}
	}
	s, _ := ParseForJSON(record("f", logicalType("int", "date")))
	if got, want := outcome(s, whole, []byte(`{"f":[2023,2,29]}`)), "field f: [2023 2 29] is not a date"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
