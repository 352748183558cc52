package cql

import (
	"bytes"
	stdjson "encoding/json"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cqlflow/codec"
	"cqlflow/codec/json"
	"cqlflow/internal/allocation"
)

// fuzzedColumns has every type. Beside each is a value that it takes.
var fuzzedColumns = [][2]string{
	{"ascii", `"a\n"`}, {"text", `{"a":[1.0,"é"]}`}, {"blob", `"0xcafe"`}, {"boolean", `"yes"`}, {"inet", `"::ffff:1.2.3.4"`},
	{"tinyint", "-128"}, {"smallint", "2e3"}, {"int", `"1,000"`}, {"bigint", `"2024-02-29T10:00Z"`}, {"counter", "73.0"},
	{"varint", "-1.5e30"}, {"decimal", "0.10e-40"}, {"float", `"0x1.8p1f"`}, {"double", "4.9E-324"},
	{"timestamp", `"2024-02-29 10:00:00.5 Europe/Paris"`}, {"date", `"+10000-01-01"`}, {"time", `"23:59:59.999999999"`},
	{"duration", `"-1y2mo3w4d5h6m7s8ms9us10ns"`}, {"duration", `"P0001-02-03T04:05:06"`},
	{"uuid", `"123e4567-e89b-42d3-a456-426614174000"`}, {"timeuuid", `"123e4567-e89b-12d3-a456-426614174000"`},
	{"list<frozen<list<int>>>", "[[1],[2,3]]"}, {"set<decimal>", "[1.0,1,-2e5]"}, {"set<frozen<tuple<double, text>>>", `[["NaN",null],[0,""]]`},
	{"map<frozen<map<int, text>>, blob>", `{"1:'a'":"AQ=="}`}, {"map<timestamp, varint>", `{"0":1,"1970-01-01":2}`},
	{"vector<float, 2>", "[1,0.5]"}, {"vector<varint, 2>", "[1,1e30]"}, {"frozen<point>", `{"x":1,"a b":["c"]}`},
}

func fuzzedTypes() (types []*Type) {
	point := &Type{Kind: UDT, Name: "point", FieldNames: []string{"x", "a b"}, Elems: []*Type{typeOf("int"), typeOf("frozen<set<text>>")}}
	for _, column := range fuzzedColumns {
		types = append(types, builtIn(ParseType(column[0], func(string) (*Type, error) { return point, nil })))
	}
	return types
}

// FuzzEncode checks that whatever is accepted becomes a well-formed value, which keeps a number
// exactly and comes back from its own JSON.
func FuzzEncode(f *testing.F) {
	types := fuzzedTypes()
	var encoders, exact []Encoder
	for i, typ := range types {
		encoders, exact = append(encoders, builtIn(NewEncoder(typ, DefaultFormats()))), append(exact, NewExactEncoder(typ))
		for _, seed := range []string{fuzzedColumns[i][1], strings.Trim(fuzzedColumns[i][1], `"`), "1e999999999"} {
			f.Add(uint8(i), []byte(seed))
		}
	}
	f.Fuzz(func(t *testing.T, choice uint8, text []byte) {
		i := int(choice) % len(types)
		values := []codec.Value{{Kind: codec.String, Bytes: text}, {Kind: codec.Raw, Bytes: text}, {Kind: codec.Bytes, Bytes: text}}
		if parsed, err := json.Parse(text); err == nil {
			values = append(values, parsed)
		}
		for _, v := range values {
			var data []byte
			var null bool
			var err error
			allocation.AtMost(t, len(text)<<14, func() { data, null, err = encoders[i]([]byte{}, &v) })
			if err != nil || null {
				if len(data) > 0 {
					t.Fatalf("%s left %x behind: %v", types[i], data, err)
				}
				continue
			}
			if v.Kind == codec.Number {
				checkNumberKept(t, types[i], string(v.Bytes), data)
			}
			if again, err := throughJSON(t, types[i], exact[i], data); !isPastDigits(err) && (err != nil || !bytes.Equal(again, data)) {
				t.Fatalf("the %s %x came back as %x, %v", types[i], data, again, err)
			}
		}
	})
}

// isPastDigits is for a number near the limit, which another spelling takes past it.
func isPastDigits(err error) bool {
	return err != nil && strings.Contains(err.Error(), "more than 10000 digits")
}

func throughJSON(t *testing.T, typ *Type, encode Encoder, data []byte) ([]byte, error) {
	text, err := AppendJSON(nil, typ, data)
	if err != nil {
		return nil, err
	}
	if !stdjson.Valid(text) {
		t.Fatalf("the %s %x gave %s", typ, data, text)
	}
	v, err := json.Parse(text)
	if err != nil {
		return nil, err
	}
	again, _, err := encode([]byte{}, &v)
	return again, err
}

// checkNumberKept compares a value with what the standard library makes of its text.
func checkNumberKept(t *testing.T, typ *Type, text string, data []byte) {
	var got *big.Rat
	switch typ.Kind {
	case Tinyint, Smallint, Int, Bigint, Counter, Varint:
		got = new(big.Rat).SetInt(bigSigned(data))
	case Decimal:
		got, _ = new(big.Rat).SetString(bigSigned(data[4:]).String() + "e" + strconv.FormatInt(-Integer(data[:4]), 10))
	case Float, Double:
		if want, err := strconv.ParseFloat(text, 8*len(data)); err != nil || floatOf(data) != want {
			t.Fatalf("%s became the %s %v", text, typ, floatOf(data))
		}
		return
	default:
		return
	}
	if want, _ := new(big.Rat).SetString(text); got.Cmp(want) != 0 {
		t.Fatalf("%s became the %s %s", text, typ, got.RatString())
	}
}

// FuzzDecode checks that the ways out agree on which bytes are damaged, and that one trip through
// JSON settles a value's form.
func FuzzDecode(f *testing.F) {
	types := fuzzedTypes()
	var exact []Encoder
	for i, typ := range types {
		v := doc(fuzzedColumns[i][1])
		data, _, err := builtIn(NewEncoder(typ, DefaultFormats()))(nil, &v)
		f.Add(uint8(i), builtIn(data, err))
		exact = append(exact, NewExactEncoder(typ))
	}
	f.Fuzz(func(t *testing.T, choice uint8, data []byte) {
		i := int(choice) % len(types)
		var decodeErr, jsonErr error
		allocation.AtMost(t, len(data)<<10, func() {
			_, _ = AppendLiteral(nil, types[i], data)
			_, decodeErr = new(Decoder).Decode(types[i], data)
			_, jsonErr = AppendJSON(nil, types[i], data)
		})
		if decodeErr == nil && jsonErr != nil {
			t.Fatalf("the %s %x decodes, but has no JSON: %v", types[i], data, jsonErr)
		}
		settled, err := throughJSON(t, types[i], exact[i], data)
		if err != nil {
			return
		}
		if again, err := throughJSON(t, types[i], exact[i], settled); err != nil || !bytes.Equal(again, settled) {
			t.Fatalf("the %s %x became %x, and then %x, %v", types[i], data, settled, again, err)
		}
	})
}

var startsWithLine = regexp.MustCompile(`^line [1-9]\d*: `)

// FuzzSchema checks that an error has its line, and that a table is one that could exist.
func FuzzSchema(f *testing.F) {
	f.Add(`USE shop; CREATE TYPE IF NOT EXISTS a (s text, t set<text>,); /* c */ CREATE TYPE b (a frozen<a>, v vector<a, 2>);
		CREATE TABLE "T" (z text MASKED WITH f(1, (int) null), k int, c 'ReversedType(UTF8Type)', s b STATIC, m map<int, frozen<list<shop.b>>>,
		PRIMARY KEY ((k, z), c)) WITH CLUSTERING ORDER BY (c DESC) AND comment = $$;$$; -- d
		ALTER TYPE a ADD IF NOT EXISTS n tuple<int, uuid>; ALTER TYPE a RENAME s TO r AND t TO s;`)
	f.Add(`CREATE TABLE k.t (a int PRIMARY KEY, b 'UserType(k,75,61:MapType(Int32Type,VectorType(FloatType,2)))');
		ALTER TABLE k.t ADD (c counter, d empty); ALTER TABLE k.t DROP IF EXISTS c, e; ALTER TABLE k.t RENAME a TO e;
		DROP TABLE IF EXISTS u; DROP TYPE v; DROP KEYSPACE j;`)
	f.Fuzz(func(t *testing.T, text string) {
		var tables []*Table
		var err error
		allocation.AtMost(t, 256<<20, func() { tables, err = ParseSchema(text) })
		if err != nil && !startsWithLine.MatchString(err.Error()) {
			t.Fatalf("the error has no line: %v", err)
		}
		for _, table := range tables {
			if len(table.PartitionKey()) == 0 {
				t.Fatalf("%s has no partition key", table)
			}
			for i, column := range table.Columns {
				if isKey := column.Role == PartitionKey || column.Role == Clustering; isKey != (i < len(table.PrimaryKey())) || columnIndex(table, column.Name) != i {
					t.Fatalf("column %s is repeated or out of place in %s", column.Name, outline(tables))
				}
				checkSpelling(t, column.Type)
			}
		}
	})
}

// checkSpelling reads a type back from its name, unless it holds one that only the file defines.
func checkSpelling(t *testing.T, typ *Type) {
	var named func(*Type) bool
	named = func(t *Type) bool { return t.Kind == UDT || t.Kind == Custom || slices.ContainsFunc(t.Elems, named) }
	if named(typ) {
		return
	}
	if again, err := ParseType(typ.String(), nil); err != nil && !strings.Contains(err.Error(), "nested") || err == nil && again.String() != typ.String() {
		t.Fatalf("%s came back as %v, %v", typ, again, err)
	}
}
