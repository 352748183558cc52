package protobuf

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/dynamicpb"

	"cqlflow/codec"
	"cqlflow/codec/json"
)

const proto3 = `syntax = "proto3"; `

var whole = codec.Selection{Whole: true}

func fields(names ...string) codec.Selection { return codec.Selection{Fields: names} }

func mustCompile(t testing.TB, source string, imports map[string]string) *File {
	t.Helper()
	f, err := Compile(source, imports)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func first(t testing.TB, f *File) codec.Schema {
	t.Helper()
	s, err := f.Message(nil)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// encode has Google's library encode the file's first message from its text form. Pieces separated
// by | are encoded apart and joined, which merges them.
func encode(t testing.TB, f *File, text string) []byte {
	t.Helper()
	data := []byte{}
	for piece := range strings.SplitSeq(text, "|") {
		m := dynamicpb.NewMessage(f.descriptor.Messages().Get(0))
		err := prototext.UnmarshalOptions{AllowPartial: true}.Unmarshal([]byte(piece), m)
		if err == nil {
			data, err = proto.MarshalOptions{AllowPartial: true}.MarshalAppend(data, m)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return data
}

// outcome gives the selected values as JSON, or else the error.
func outcome(s codec.Schema, selection codec.Selection, data []byte) string {
	decoded, err := s.NewReader(selection).Read(data)
	if err != nil {
		return err.Error()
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

func TestFields(t *testing.T) {
	const header = proto3 + `import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
		import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto"; import "google/type/date.proto";
		import "google/type/timeofday.proto"; import "google/type/decimal.proto"; import "confluent/type/decimal.proto";
		import "confluent/meta.proto";`
	const enum = `enum E { option allow_alias = true; A = 0; B = 5; ALSO_B = 5; } E f = 1`
	tests := []struct {
		declaration, text string
		kind              codec.Kind // Absent for an error
		want              string
	}{
		{`int32 f = 1 [(confluent.field_meta) = { params: [{key: "a", value: "b"}] }, (undefined) = 1]`, ``, codec.Int, `0`},
		{`optional int32 f = 1`, ``, codec.Null, `null`},
		{`optional string f = 1`, `f: ""`, codec.String, `""`},
		{`uint64 f = 536870911`, `f: 18446744073709551615`, codec.Number, `18446744073709551615`},
		{`repeated int32 f = 1`, ``, codec.List, `[]`},
		{`map<bool, M> f = 1`, `f { key: true }`, codec.Object, `{"true":{"f":{}}}`},
		{`map<sint32, string> f = 1`, `f { key: -1 value: "old" } | f { key: -1 value: "new" }`, codec.Object, `{"-1":"new"}`},
		{`oneof o { int32 f = 1; string g = 2; }`, `f: 1 | g: "x"`, codec.Null, `null`},
		{enum, `f: 5`, codec.Enum, `"B"`},
		{enum, `f: -7`, codec.Enum, `"-7"`},
		{`google.protobuf.Timestamp f = 1`, `f { seconds: -1 } | f { nanos: 5000000 }`, codec.Instant, `"1969-12-31T23:59:59.005Z"`},
		{`google.protobuf.Timestamp f = 1`, ``, codec.Null, `null`},
		{`google.protobuf.Timestamp f = 1`, `f { nanos: -1 }`, codec.Absent, `field f: -1 nanoseconds`},
		{`google.protobuf.Duration f = 1`, `f { seconds: -61 nanos: -1 }`, codec.Duration, `"-1m1s1ns"`},
		{`google.protobuf.Duration f = 1`, `f { seconds: 9223372036 nanos: 999999999 }`, codec.Absent, `out of range`},
		{`google.protobuf.Duration f = 1`, `f { seconds: 1 nanos: -1 }`, codec.Absent, `is not a duration`},
		{`google.protobuf.Int32Value f = 1`, `f {}`, codec.Int, `0`},
		{`repeated google.protobuf.StringValue f = 1`, `f { value: "a" } f {}`, codec.List, `["a",""]`},
		{
			`google.protobuf.Struct f = 1`,
			`f { fields { key: "a" value { list_value { values { number_value: 3 } values { null_value: NULL_VALUE } values { bool_value: false } } } } }`,
			codec.Object, `{"a":[3,null,false]}`,
		},
		{`google.type.Date f = 1`, `f { year: 1969 month: 12 day: 31 }`, codec.Date, `"1969-12-31"`},
		{`google.type.Date f = 1`, `f { year: 2023 month: 2 day: 29 }`, codec.Absent, `2023-02-29 is not a full, valid date`},
		{`google.type.TimeOfDay f = 1`, `f { hours: 1 minutes: 2 seconds: 3 nanos: 4 }`, codec.Time, `"01:02:03.000000004"`},
		{`google.type.TimeOfDay f = 1`, `f { hours: 24 }`, codec.Absent, `not a time of day`},
		{`google.type.Decimal f = 1`, `f { value: "1.50" }`, codec.Number, `1.50`},
		{`confluent.type.Decimal f = 1`, `f { value: "\xff\x6a" scale: 2 }`, codec.Number, `-1.50`},
	}
	for _, tc := range tests {
		f := mustCompile(t, header+`message M { `+tc.declaration+`; }`, nil)
		data := encode(t, f, tc.text)
		decoded, err := first(t, f).NewReader(fields("f", "new")).Read(data)
		if tc.kind == codec.Absent {
			if err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("%s: got error %v, want %q", tc.text, err, tc.want)
			}
		} else if err != nil || decoded.Fields[0].Kind != tc.kind || show(&decoded.Fields[0]) != tc.want || decoded.Fields[1].Kind != codec.Absent {
			t.Errorf("%s with %s: got %s, want %v %s", tc.declaration, tc.text, outcome(first(t, f), fields("f", "new"), data), tc.kind, tc.want)
		}
	}
}

func TestSources(t *testing.T) {
	const leaf = proto3 + `package lib; message Leaf { map<string, int32> m = 1; }`
	generated := protodesc.ToFileDescriptorProto(mustCompile(t, leaf, nil).descriptor)
	for _, f := range generated.GetMessageType()[0].GetNestedType()[0].GetField() {
		f.JsonName = nil // as in the descriptors that generated code carries
	}
	binary, err := proto.Marshal(generated)
	if err != nil {
		t.Fatal(err)
	}
	encoded := base64.StdEncoding.EncodeToString(binary)
	const importing = proto3 + `import "lib.proto"; message M { lib.Leaf leaf = 1; }`
	tests := []struct{ name, source, imported, text, want string }{
		{"text import", importing, leaf, `leaf {}`, `{"leaf":{"m":{}}}`},
		{"base64 import", importing, encoded, `leaf {}`, `{"leaf":{"m":{}}}`},
		{"base64", encoded + "\n", "", `m { key: "a" value: 1 }`, `{"m":{"a":1}}`},
		{"byte order mark", "\uFEFF" + proto3 + "\r\nmessage M { int32 a = 1; }", "", ``, `{"a":0}`},
		{
			"spelt-out map entry",
			proto3 + `message M { repeated .M.MEntry m = 1; message MEntry { option map_entry = true; string key = 1; int32 value = 2; } }`,
			"", `m { key: "a" value: 1 }`, `{"m":{"a":1}}`,
		},
		{
			"proto2", `message M { optional int32 a = 1 [default = 7]; repeated group G = 2 { required int32 b = 3; } }`,
			"", `G { b: 1 }`, `{"a":null,"g":[{"b":1}]}`,
		},
		{"required", `message M { required int32 a = 1; }`, "", ``, `reading Protobuf: field a: it is required, and the payload lacks it`},
		{
			"edition", `edition = "2023"; message M { int32 a = 1; int32 b = 2 [features.field_presence = IMPLICIT]; }`,
			"", ``, `{"a":null,"b":0}`,
		},
		{
			"own type with a well-known name", proto3 + `package google.type; message Date { string iso = 1; }`,
			"", `iso: "x"`, `{"iso":"x"}`,
		},
	}
	for _, tc := range tests {
		f := mustCompile(t, tc.source, map[string]string{"lib.proto": tc.imported})
		if got := outcome(first(t, f), whole, encode(t, f, tc.text)); got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestEveryBuiltInFileCompiles(t *testing.T) {
	source := proto3
	for path := range builtIn {
		source += fmt.Sprintf("import %q;", path)
	}
	if got := mustCompile(t, source, nil).descriptor.Imports().Len(); got != len(builtIn) {
		t.Errorf("%d imports, want %d", got, len(builtIn))
	}
}

func TestInvalidSources(t *testing.T) {
	for source, want := range map[string]string{
		``:                                   "it is empty",
		`message M {`:                        "<schema>:1:12",
		proto3 + `import "gone.proto";`:      `import "gone.proto": it is not built in`,
		proto3 + `message M { Nope n = 1; }`: "unknown type Nope",
		`option (a) = ` + strings.Repeat("{a", 1e6):                     "nested more than 100 deep",
		proto3 + `message M { int32 a = 1; int32 b = 1; }`:              "repeated field number 1",
		proto3 + `message M { message E { option map_entry = true; } }`: "needs a key numbered 1",
	} {
		if _, err := Compile(source, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", source, err, want)
		}
	}
}

func TestMessageIndexes(t *testing.T) {
	f := mustCompile(t, proto3+`message A { int32 a = 1; } message B { map<string, int32> b = 1; message C { int32 c = 1; } }`, nil)
	for _, tc := range []struct {
		indexes []int
		want    string
	}{
		{nil, `{"a":0}`}, {[]int{0}, `{"a":0}`}, {[]int{1}, `{"b":{}}`},
		{[]int{1, 0}, `{"c":0}`}, // as Java counts
		{[]int{1, 1}, `{"c":0}`}, // counting the map's entry
		{[]int{2}, ""}, {[]int{-1}, ""}, {[]int{0, 0}, ""},
	} {
		s, err := f.Message(tc.indexes)
		if (err != nil) != (tc.want == "") || err == nil && outcome(s, whole, []byte{}) != tc.want {
			t.Errorf("%v: error %v, want %s", tc.indexes, err, tc.want)
		}
		if again, _ := f.Message(tc.indexes); again != s {
			t.Errorf("%v gave two schemas", tc.indexes)
		}
	}
}

func TestAmbiguousMessageIndexes(t *testing.T) {
	f := mustCompile(t, proto3+`message Outer {
		map<string, int32> m = 1;
		message A { string a = 1; int32 x = 3; repeated int32 list = 4; }
		message B { int32 b = 1; int32 y = 3; }
	}`, nil)
	s, err := f.Message([]int{0, 1}) // B to Java, and A to Python
	if again, _ := f.Message([]int{0, 1}); err != nil || again != s {
		t.Fatalf("error %v, or two schemas", err)
	}
	for data, want := range map[string]string{
		"\x08\x07":     `{"b":7,"y":0}`,
		"\x0a\x01z":    `{"a":"z","x":0,"list":[]}`,
		"\x22\x01\x07": `{"a":"","x":0,"list":[7]}`,
		"\x18\x07":     `{"b":0,"y":7}`, // fits both
		"\x28\x07":     `{"b":0,"y":0}`, // fits neither
	} {
		if got := outcome(s, whole, []byte(data)); got != want {
			t.Errorf("%q gave %s, want %s", data, got, want)
		}
	}
}

func TestWireForms(t *testing.T) {
	s := first(t, mustCompile(t, proto3+`message M { repeated int32 n = 1; string s = 2; M next = 3; repeated float x = 4; }`, nil))
	var deep []byte
	for range codec.MaxDepth {
		deep = protowire.AppendBytes([]byte{0x1a}, deep)
	}
	many := protowire.AppendBytes([]byte{0x0a}, make([]byte, codec.MaxItems+1))
	tests := []struct{ name, field, data, want string }{
		{"packed and not", "n", "\x08\x01\x0a\x02\x02\x03\x08\x04", `[1,2,3,4]`},
		{"unknown fields and groups", "n", "\x28\x01\x33\x08\x07\x34\x08\x01", `[1]`},
		{"bad text is not selected", "n", "\x12\x01\xff", `[]`},
		{"bad text", "next", "\x1a\x03\x12\x01\xff", "field next.s: the text is not valid UTF-8"},
		{"cut short", "n", "\x12\x05a", "field s: the payload ends too soon"},
		{"cut varint", "n", "\x0a\x02\x01\x80", "field n[1]: the payload ends too soon"},
		{"cut float", "x", "\x22\x05\x00\x00\x00\x00\x00", "field x[1]: the payload ends too soon"},
		{"huge length", "s", "\x12\xff\xff\xff\xff\xff\xff\xff\xff\x7f", "ends too soon"},
		{"wrong wire type", "s", "\x10\x01", "field s: wire type 0 is not that of string"},
		{"field zero", "s", "\x00\x00", "not Protobuf"},
		{"stray end of group", "s", "\x2c", "field #5: the bytes are not Protobuf"},
		{"deep messages", "next", string(deep), "nested more than 100 deep"},
		{"deep groups", "s", strings.Repeat("\x33", 1000), "nested more than 100 deep"},
		{"too many", "n", string(many), "more than 1048576 values"},
	}
	for _, tc := range tests {
		if got := outcome(s, fields(tc.field), []byte(tc.data)); !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %.200s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestTopLevelStructHasItsKeysAsFields(t *testing.T) {
	f := mustCompile(t, proto3+`import "google/protobuf/struct.proto"; message M { google.protobuf.Struct s = 1; }`, nil)
	s := planner{}.message(f.descriptor.Messages().Get(0).Fields().Get(0).Message())
	data := encode(t, f, `s { fields { key: "a" value { string_value: "x" } } }`)[2:]
	if got, want := outcome(s, fields("a", "fields"), data), `"x" absent`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOutline(t *testing.T) {
	const definition = `{"namespace":"shop","fields":[{"name":"n","type":"int","default":-7},{"name":"u","type":"int","default":-1},
		{"name":"x","type":"float","default":0.1},{"name":"s","type":"string","default":"hi"},{"name":"b","type":"boolean","default":true},
		{"name":"at","type":["null","com.google.protobuf.Timestamp"]},{"name":"own","type":["null",{"name":"Timestamp"}]}]}`
	var entries []string
	for i, f := range []string{"n SINT32", "u UINT32", "x FLOAT", "s STRING", "b BOOL", "at MESSAGE", "own MESSAGE"} {
		name, typ, _ := strings.Cut(f, " ")
		entries = append(entries, fmt.Sprintf(`{"number":%d,"name":%q,"type":%q,"label":"LABEL_OPTIONAL"}`, i+1, name, typ))
	}
	s, err := FromOutline(definition, "["+strings.Join(entries, ",")+"]")
	if err != nil {
		t.Fatal(err)
	}
	for data, want := range map[string]string{
		"":                         `-7 4294967295 0.1 "hi" true null`,
		"\x08\x03\x32\x02\x08\x01": `-2 4294967295 0.1 "hi" true "1970-01-01T00:00:01Z"`,
	} {
		if got := outcome(s, fields("n", "u", "x", "s", "b", "at"), []byte(data)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := outcome(s, fields("own"), []byte{}); !strings.Contains(got, "field own:") || !strings.Contains(got, "PROTOBUF_NATIVE") {
		t.Errorf("got %s", got)
	}
}
