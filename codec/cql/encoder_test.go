package cql

import (
	"cmp"
	"encoding/hex"
	"math"
	"strings"
	"testing"
	"time"

	"cqlflow/codec"
	"cqlflow/codec/json"
	"cqlflow/codec/locale"
	"cqlflow/codec/temporal"
)

// doc is a JSON value; the other constructors make typed ones.
func doc(text string) codec.Value { return builtIn(json.Parse([]byte(text))) }

func of(kind codec.Kind, text string) codec.Value {
	return codec.Value{Kind: kind, Bytes: []byte(text)}
}
func str(text string) codec.Value                { return of(codec.String, text) }
func count(kind codec.Kind, n int64) codec.Value { return codec.Value{Kind: kind, Int: n} }
func long(n int64) codec.Value                   { return count(codec.Int, n) }
func single(f float32) codec.Value               { return codec.NewFloat(codec.Float32, float64(f)) }
func double(f float64) codec.Value               { return codec.NewFloat(codec.Float64, f) }
func array(items ...codec.Value) codec.Value     { return codec.Value{Kind: codec.List, Items: items} }

func record(names string, items ...codec.Value) codec.Value {
	for i, name := range strings.Fields(names) {
		items[i].Name = []byte(name)
	}
	return codec.Value{Kind: codec.Object, Items: items}
}

func moment(kind codec.Kind, text string) codec.Value {
	t := builtIn(time.Parse(time.RFC3339Nano, text))
	return codec.Value{Kind: kind, Int: t.Unix(), Nanos: int32(t.Nanosecond())}
}

func typeOf(text string) *Type {
	return builtIn(ParseType(text, func(name string) (*Type, error) {
		switch name {
		case "addr":
			return &Type{Kind: UDT, Name: name, FieldNames: []string{"street", "Zip"}, Elems: []*Type{{Kind: Text}, {Kind: Int}}}, nil
		case "visit":
			return &Type{Kind: UDT, Name: name, FieldNames: []string{"day", "tags"}, Elems: []*Type{{Kind: Date}, typeOf("set<int>")}}, nil
		}
		return nil, nil
	}))
}

type settings struct {
	locale, zone, timestamp, date string
	unit                          time.Duration
}

func (s settings) formats() *Formats {
	f := DefaultFormats()
	f.Locale = builtIn(locale.Parse(cmp.Or(s.locale, "en_US")))
	f.Zone = builtIn(temporal.ParseZone(cmp.Or(s.zone, "UTC")))
	f.Unit = cmp.Or(s.unit, f.Unit)
	f.Timestamp = builtIn(temporal.ParseFormat(cmp.Or(s.timestamp, "CQL_TIMESTAMP"), f.Locale, f.Zone, f.Unit))
	f.Date = builtIn(temporal.ParseFormat(cmp.Or(s.date, "ISO_LOCAL_DATE"), f.Locale, f.Zone, f.Unit))
	return f
}

// A conversion wants a CQL literal, or after "!" a part of the error.
type conversion struct {
	in        codec.Value
	typ, want string
}

func (s settings) check(t *testing.T, cases []conversion) {
	t.Helper()
	for i, c := range cases {
		typ := typeOf(c.typ)
		encode := builtIn(NewEncoder(typ, s.formats()))
		for range 2 { // the second time with used scratch space
			out, null, err := encode([]byte("kept"), &c.in)
			got := "null"
			switch {
			case !strings.HasPrefix(string(out), "kept") || (null || err != nil) && len(out) != 4:
				got = "changed dst to " + string(out)
			case err != nil:
				got = "!" + err.Error()
			case !null:
				got = string(builtIn(AppendLiteral(nil, typ, out[4:])))
			}
			part, wantsError := strings.CutPrefix(c.want, "!")
			if got != c.want && (!wantsError || err == nil || !strings.Contains(got, part)) {
				t.Errorf("%+v case %d: %s into %s gave %s, want %s", s, i, describe(&c.in), c.typ, got, c.want)
				break
			}
		}
	}
}

func TestEncodedBytes(t *testing.T) {
	for _, c := range []conversion{
		{doc(`-2`), "tinyint", "fe"},
		{doc(`258`), "smallint", "0102"},
		{doc(`-2`), "int", "fffffffe"},
		{doc(`1`), "counter", "0000000000000001"},
		{doc(`0`), "varint", "00"},
		{doc(`128`), "varint", "0080"},
		{doc(`-128`), "varint", "80"},
		{doc(`-129`), "varint", "ff7f"},
		{doc(`9223372036854775808`), "varint", "008000000000000000"},
		{doc(`-2361183241434822606848`), "varint", "800000000000000000"},
		{doc(`1.50`), "decimal", "000000020096"},
		{doc(`2e3`), "decimal", "fffffffd02"},
		{doc(`1.5`), "float", "3fc00000"},
		{str("NaN"), "float", "7fc00000"},
		{double(math.NaN()), "double", "7ff8000000000000"},
		{doc(`"1969-12-31"`), "date", "7fffffff"},
		{doc(`"00:00:01"`), "time", "000000003b9aca00"},
		{doc(`"1970-01-01T00:00:01Z"`), "timestamp", "00000000000003e8"},
		{doc(`"-1mo2d64ns"`), "duration", "01037f"},
		{doc(`"64ns"`), "duration", "00008080"},
		{doc(`"9223372036854775807ns"`), "duration", "0000fffffffffffffffffe"},
		{doc(`{"a":1}`), "map<text, tinyint>", "00000001" + "0000000161" + "0000000101"},
		{doc(`[null,""]`), "tuple<int, text>", "ffffffff" + "00000000"},
		{doc(`[1,2]`), "vector<int, 2>", "00000001" + "00000002"},
		{doc(`[1,2]`), "vector<smallint, 2>", "020001" + "020002"},
	} {
		out, _, err := builtIn(NewEncoder(typeOf(c.typ), DefaultFormats()))(nil, &c.in)
		if got := hex.EncodeToString(out); got != c.want || err != nil {
			t.Errorf("%s into %s gave %s, %v; want %s", describe(&c.in), c.typ, got, err, c.want)
		}
	}
}

func TestNullsAndContainersForEveryScalar(t *testing.T) {
	for kind := ASCII; kind < List; kind++ {
		typ, empty, container := kind.String(), "null", "!expected"
		switch kind {
		case Text, ASCII:
			empty, container = "''", "'[]'"
		case Blob:
			empty = "0x"
		case UUID, TimeUUID:
			container = "!is neither a UUID"
		}
		settings{}.check(t, []conversion{
			{doc(`null`), typ, "null"}, {codec.Value{}, typ, "null"},
			{doc(`""`), typ, empty}, {of(codec.Raw, ""), typ, empty}, {doc(`[]`), typ, container},
		})
	}
}

func TestCustomTypesAreRefused(t *testing.T) {
	_, err := NewEncoder(typeOf("list<'PointType'>"), DefaultFormats())
	if err == nil || err.Error() != "cqlflow cannot write the type 'PointType'" {
		t.Errorf("got %v", err)
	}
}

var enum = codec.Value{Kind: codec.Enum, Bytes: []byte("YES"), Int: 300}

func TestTextAndBytes(t *testing.T) {
	settings{}.check(t, []conversion{
		{doc(`100.0`), "text", "'100.0'"},
		{doc(`{"b":1.50,"a":["it's"]}`), "text", `'{"b":1.50,"a":["it''s"]}'`},
		{double(42), "text", "'42.0'"},
		{double(1e10), "text", "'1.0E10'"},
		{single(0.1), "text", "'0.1'"},
		{count(codec.Bool, 1), "ascii", "'true'"},
		{enum, "text", "'YES'"},
		{moment(codec.Instant, "2021-06-15T08:30:45.12Z"), "text", "'2021-06-15T08:30:45.120Z'"},
		{count(codec.Date, 19782), "text", "'2024-02-29'"},
		{codec.Value{Kind: codec.Duration, Months: 14}, "text", "'1y2mo'"},
		{of(codec.Bytes, "a"), "text", "!need a blob column"},
		{of(codec.Raw, "\xff"), "text", "!fits only a blob"},
		{str("\xff"), "text", "!not valid UTF-8"},
		{doc(`["é"]`), "ascii", "!not ASCII"},
		{of(codec.Raw, "12"), "int", "12"},

		{of(codec.Raw, "\xff0x"), "blob", "0xff3078"},
		{of(codec.Raw, "0xab"), "blob", "0x30786162"},
		{str("0x"), "blob", "0x"},
		{str("0xabc"), "blob", "!neither Base64"},
		{str("0xa"), "blob", "!neither Base64"},
		{str("0xZz"), "blob", "0xd31673"},
		{str("YQ="), "blob", "!neither Base64"},
		{long(1234), "blob", "!not an integer"},
		{enum, "blob", "!not an enum"},

		{str("[::1]"), "inet", "'::1'"},
		{of(codec.Bytes, "\x0a\x00\x00\x01"), "inet", "'10.0.0.1'"},
		{of(codec.Bytes, "abc"), "inet", "!has 3 bytes"},
		{str("localhost"), "inet", "!not looked up"},
		{str("fe80::1%eth0"), "inet", "!not an IPv4"},
		{doc(`1234`), "inet", "!not an IPv4"},
	})
}

func TestNumbers(t *testing.T) {
	settings{}.check(t, []conversion{
		{long(3000000000), "int", "!3000000000 is out of range"},
		{long(5), "counter", "5"},
		{doc(`true`), "counter", "1"},
		{count(codec.Bool, 1), "counter", "!not a boolean"},
		{count(codec.Bool, 1), "decimal", "1"},
		{double(73), "int", "73"},
		{double(73.5), "int", "!73.5 is not a whole number"},
		{double(math.Inf(1)), "varint", "!not a finite number"},
		{enum, "smallint", "300"},
		{enum, "varint", "300"},
		{enum, "tinyint", "!out of range"},
		{enum, "boolean", "true"},
		{double(1), "boolean", "true"},
		{double(0.5), "boolean", "!not a boolean"},
		{str("1.0"), "boolean", "!not a boolean"},
		{single(0.1), "double", "0.1"},
		{double(0.1), "float", "0.1"},
		{double(math.Pi), "float", "!would be rounded"},
		{long(16777217), "float", "!would be rounded"},
		{single(float32(math.Inf(-1))), "double", "-Infinity"},
		{doc(`-0.0`), "double", "-0.0"},
		{doc(`19.990`), "decimal", "19.990"},
		{doc(`0.00`), "decimal", "0.00"},
		{double(42), "decimal", "42.0"},
		{doc(`1e-30`), "decimal", "1E-30"},
		{str("1e999999999"), "varint", "!more than 10000 digits"},
		{str(strings.Repeat("9", 10001)), "decimal", `!9"... has more than 10000 digits`},
		{str("1,5"), "int", `!"1,5" is not a number in locale en_US`},
		{of(codec.Bytes, "\x01"), "varint", "!expected a number, not bytes"},
	})
	settings{locale: "de_DE", timestamp: "dd.MM.yyyy[ HH:mm]", unit: time.Minute}.check(t, []conversion{
		{doc(`1.500`), "decimal", "1.500"},
		{of(codec.Number, "3.140"), "double", "3.14"},
		{doc(`"1.500"`), "decimal", "1500"},
		{doc(`"1.5"`), "double", "!in locale de_DE"},
		{str("01.01.1970 02:00"), "int", "120"},
	})
}

func TestTimes(t *testing.T) {
	late := moment(codec.Instant, "2024-02-29T23:00:00.0019Z")
	wall := moment(codec.LocalDateTime, "2024-02-29T23:00:00Z")
	settings{zone: "Asia/Tokyo", unit: time.Second}.check(t, []conversion{
		{late, "timestamp", "'2024-02-29T23:00:00.001Z'"},
		{late, "date", "'2024-03-01'"},
		{late, "time", "'08:00:00.0019'"},
		{late, "bigint", "1709247600"},
		{wall, "timestamp", "'2024-02-29T14:00:00.000Z'"},
		{wall, "date", "'2024-02-29'"},
		{wall, "time", "'23:00:00'"},
		{moment(codec.LocalDateTime, "1969-12-31T23:00:00Z"), "date", "'1969-12-31'"},
		{moment(codec.Instant, "1969-12-31T23:59:59.9999Z"), "timestamp", "'1969-12-31T23:59:59.999Z'"},
		{count(codec.Date, 19782), "timestamp", "'2024-02-28T15:00:00.000Z'"},
		{count(codec.Date, 19782), "int", "19782"},
		{count(codec.Date, math.MinInt32), "date", "0"},
		{count(codec.Date, 1<<31), "date", "!out of range"},
		{count(codec.Date, 1), "time", "!expected a time of day"},
		{count(codec.Time, 1), "time", "'00:00:00.000000001'"},
		{count(codec.Time, nanosPerDay), "time", "!not between"},
		{count(codec.Time, 1), "bigint", "!expected a number"},
		{count(codec.Instant, math.MaxInt64), "timestamp", "!out of range"},
		{count(codec.Instant, maxSeconds), "timestamp", "!out of range"},
		{long(60), "timestamp", "'1970-01-01T00:01:00.000Z'"},
		{doc(`60`), "timestamp", "'1970-01-01T00:01:00.000Z'"},
		{doc(`"60"`), "timestamp", "'1970-01-01T00:01:00.000Z'"},
		{doc(`6e1`), "timestamp", "'1970-01-01T00:01:00.000Z'"},
		{double(60.5), "timestamp", "!not a whole number"},
		{long(math.MaxInt64), "timestamp", "!9223372036854775807"},
	})
	settings{timestamp: "yyyyMMddHHmm", date: "BASIC_ISO_DATE"}.check(t, []conversion{
		{doc(`202402290100`), "timestamp", "'2024-02-29T01:00:00.000Z'"},
		{doc(`202402290100.0`), "timestamp", "'2024-02-29T01:00:00.000Z'"},
		{doc(`202402300100`), "timestamp", "!202402300100"},
		{long(202402290100), "timestamp", "'1976-05-31T14:51:30.100Z'"},
		{long(20240229), "date", "!expected a date, not an integer"},
		{array(long(20240229)), "list<date>", "['2024-02-29']"},
		{record("day tags", long(20240229), array()), "visit", "!field day: expected a date"},
		{array(record("day tags", long(20240229), array())), "list<frozen<visit>>", "[{day: '2024-02-29', tags: {}}]"},
	})
}

func TestDurations(t *testing.T) {
	settings{}.check(t, []conversion{
		{str("1Y2Mo1w1d5µs"), "duration", "1y2mo8d5us"},
		{str("-PT90M"), "duration", "-1h30m"},
		{str("0s"), "duration", "0s"},
		{str("2147483647d"), "duration", "2147483647d"},
		{str("-2147483648mo2147483648d9223372036854775808ns"), "duration", "-178956970y8mo2147483648d2562047h47m16s854ms775us808ns"},
		{str("-2147483649d"), "duration", "!out of range"},
		{str("1w2147483641d"), "duration", "!out of range"},
		{str("178956971y"), "duration", "!out of range"},
		{str("2562048h"), "duration", "!out of range"},
		{str("1h1h"), "duration", "!not a duration"},
		{str("1h 1m"), "duration", "!not a duration"},
		{str("PT"), "duration", "!not a duration"},
		{str("-"), "duration", "!not a duration"},
		{codec.Value{Kind: codec.Duration, Days: -1, Int: -1}, "duration", "-1d1ns"},
		{codec.Value{Kind: codec.Duration, Days: -1, Int: 1}, "duration", "!mixes positive and negative"},
	})
}

func TestComposites(t *testing.T) {
	settings{}.check(t, []conversion{
		{str("1, 2"), "list<int>", "[1, 2]"},
		{of(codec.Raw, "['b', 'a']"), "set<text>", "{'a', 'b'}"},
		{str("a: 1"), "map<text, int>", "{'a': 1}"},
		{str("[NaN, 1]"), "vector<float, 2>", "[NaN, 1.0]"},
		{str("1,,'c'"), "tuple<int, int, text>", "(1, null, 'c')"},
		{str("Zip: 1, street: 'x'"), "addr", `{street: 'x', "Zip": 1}`},
		{str(" ['x', 1]"), "addr", `{street: 'x', "Zip": 1}`},
		{str("[1] x"), "list<int>", "!is not a list in JSON"},
		{doc(`"[1]"`), "list<int>", "!expected an array, not text"},
		{str(`["[1]"]`), "list<frozen<list<int>>>", "!element 1: expected an array"},
		{doc(`{"[2,1]": 0}`), "map<frozen<set<int>>, int>", "{{1, 2}: 0}"},
		{doc(`{"2":"a","1":"b","02":"c"}`), "map<int, text>", "{1: 'b', 2: 'c'}"},
		{doc(`[1.0, 1.00, -1e9, 1e-9, 0.0]`), "set<decimal>", "{-1E9, 0.0, 0.000000001, 1.0}"},
		{doc(`[256, -1, -257, 0, 127]`), "set<varint>", "{-257, -1, 0, 127, 256}"},
		{doc(`["NaN", 0.0, -0.0, -1, -2]`), "set<float>", "{-2.0, -1.0, -0.0, 0.0, NaN}"},
		{doc(`[[""], [null], ["a"]]`), "set<tuple<text>>", "{(null), (''), ('a')}"},
		{doc(`{"day":null,"tags":[2,-1,2]}`), "frozen<visit>", "{day: null, tags: {-1, 2}}"},
		{record("index_1 index_0", long(2), long(1)), "tuple<int, int>", "(1, 2)"},
		{record("_0", long(1)), "tuple<int>", "(1)"},
		{record("a", long(1)), "tuple<int>", "!no field index_0"},
		{record("_0 _1", long(1), long(2)), "tuple<int>", "!length 1, not 2"},
		{doc(`{"_0":1}`), "tuple<int>", "!expected an array"},

		{doc(`[1,"abc"]`), "list<int>", `!element 2: "abc" is not a number`},
		{doc(`[""]`), "set<int>", "!element 1: a collection or vector cannot hold null"},
		{doc(`[1,null]`), "vector<float, 2>", "!element 2: a collection or vector cannot hold null"},
		{doc(`[1,2,3]`), "vector<float, 2>", "!length 2, not 3"},
		{doc(`1`), "vector<float, 1>", "!expected an array"},
		{doc(`{"x":1}`), "map<int, int>", `!key 1: "x" is not a number`},
		{doc(`{"k":[["s",0.5]]}`), "map<text, frozen<list<addr>>>", `!value of "k": element 1: field "Zip": 0.5 is not a whole number`},
		{doc(`{"street":"s","zip":1}`), "addr", `!no field "zip"; its fields are street, Zip`},
		{doc(`{"street":"s","street":"t"}`), "addr", `!field "Zip" is missing`},
	})
}

func TestCollectionSizeIsLimited(t *testing.T) {
	big := codec.Value{Kind: codec.Bytes, Bytes: make([]byte, codec.MaxValueBytes/2)}
	v := array(big, big, big)
	_, _, err := builtIn(NewEncoder(typeOf("list<blob>"), DefaultFormats()))(nil, &v)
	if err == nil || err.Error() != "element 2: the value grows past 64 MiB" {
		t.Errorf("got %v", err)
	}
}

var hotPaths = []struct{ typ, input string }{
	{"int", `123456`}, {"bigint", `"1,234,567"`}, {"double", `1234.56`}, {"float", `0.12345679`}, {"decimal", `19.99`},
	{"boolean", `true`}, {"text", `"harbour light"`}, {"uuid", `"3f2b8c1e-7a4d-4e6f-9b0a-5c1d2e3f4a5b"`},
	{"timestamp", `"2021-06-15T08:30:45.123Z"`}, {"date", `"2021-06-15"`}, {"list<text>", `["c","a","b"]`},
	{"set<text>", `["c","a","b"]`}, {"map<text, int>", `{"b":1,"a":2}`}, {"addr", `{"street":"s","Zip":1}`},
	{"vector<float, 3>", `[0.5,-1.25,8]`},
}

func repeatable(tb testing.TB, typ, input string) func() {
	encode, v, dst := builtIn(NewEncoder(typeOf(typ), DefaultFormats())), doc(input), make([]byte, 0, 256)
	return func() {
		if _, _, err := encode(dst, &v); err != nil {
			tb.Fatal(err)
		}
	}
}

func TestHotPathsDoNotAllocate(t *testing.T) {
	for _, c := range hotPaths {
		if n := testing.AllocsPerRun(10, repeatable(t, c.typ, c.input)); n != 0 {
			t.Errorf("%s into %s made %v allocations", c.input, c.typ, n)
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	for _, c := range hotPaths {
		b.Run(c.typ, func(b *testing.B) {
			encode := repeatable(b, c.typ, c.input)
			b.ReportAllocs()
			for b.Loop() {
				encode()
			}
		})
	}
}
