package mapping

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"cqlflow/codec"
	"cqlflow/codec/avro"
	"cqlflow/codec/cql"
	"cqlflow/codec/json"
	"cqlflow/codec/protobuf"
	"cqlflow/internal/allocation"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func jsonField(text string) codec.Payload { return codec.Payload{Data: []byte(`{"v":` + text + `}`)} }

func avroField(typ string, data ...[]byte) codec.Payload {
	schema := must(avro.Parse(`{"type":"record","name":"R","fields":[{"name":"v","type":` + typ + `}]}`))
	return codec.Payload{Schema: schema, Data: slices.Concat(data...)}
}

func avroLongs(numbers ...int64) (data []byte) {
	for _, n := range numbers {
		data = binary.AppendVarint(data, n)
	}
	return data
}

func protobufField(field string, data []byte) codec.Payload {
	file := must(protobuf.Compile(`syntax = "proto3"; message M { `+field+` v = 1; }`, nil))
	return codec.Payload{Schema: must(file.Message(nil)), Data: data}
}

// applyWithin maps a value to a column, allocating at most so many MiB in all.
func applyWithin(t *testing.T, mebibytes int, typ, source string, value codec.Payload) (err error) {
	t.Helper()
	table := must(cql.ParseSchema("CREATE TABLE a.b (k int PRIMARY KEY, v " + typ + ")"))[0]
	allocation.AtMost(t, mebibytes<<20, func() {
		plan, problems := Compile(testSpec("k=1, v="+source), table, nil)
		if err = fmt.Errorf("%v", problems); plan != nil {
			err = plan.Apply(&Message{Key: codec.Payload{Data: []byte("1")}, Value: value}, &Row{})
		}
	})
	return err
}

func wantLimit(t *testing.T, err error, limit string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), limit) || len(err.Error()) > 2000 {
		t.Errorf("got %.500v, want a short error with %q", err, limit)
	}
}

func TestHugeNumbersAreRefusedForNothing(t *testing.T) {
	for _, number := range []string{"1e999999999", "-1e-999999999", "1e10001", "1e99999999999999999999", strings.Repeat("9", 10_001)} {
		t.Run(fmt.Sprintf("%.24s", number), func(t *testing.T) {
			for _, typ := range []string{"varint", "decimal", "bigint", "double", "timestamp"} {
				wantLimit(t, applyWithin(t, 2, typ, "value.v", jsonField(number)), "more than 10000 digits")
				wantLimit(t, applyWithin(t, 2, "list<"+typ+">", "value.v", jsonField("["+number+"]")), "more than 10000 digits")
				wantLimit(t, applyWithin(t, 2, typ, "value.v + 1", jsonField(number)), "more than 10000 digits")
				wantLimit(t, applyWithin(t, 2, typ, "float(value.v)", jsonField(`"`+number+`"`)), "more than 10000 digits")
			}
			wantLimit(t, applyWithin(t, 2, "varint", "value", codec.Payload{Data: []byte(number)}), "more than 10000 digits")
			wantLimit(t, applyWithin(t, 2, "timestamp", "value.v", jsonField(`"`+number+`"`)), `"`+number[:7])
		})
	}
	wantLimit(t, applyWithin(t, 2, "varint", "1e999999999 + 1", jsonField("1")), "exponent of at most 10000")
	wantLimit(t, applyWithin(t, 2, "varint", "value.v ** 999999999", jsonField("10")), "more than 10000 digits")
	wantLimit(t, applyWithin(t, 2, "decimal", "round(value.v, 999999999)", jsonField("1")), "more than 10000 digits")
	wantLimit(t, applyWithin(t, 2, "decimal", "value.v", avroField(avroDecimal, avroLongs(1, 1, 999999999))), "limit of 10000")
	for _, number := range []string{"1e10000", strings.Repeat("9", 10_000)} {
		if err := applyWithin(t, 2, "varint", "value.v", jsonField(number)); err != nil {
			t.Errorf("a number at the limit: %v", err)
		}
	}
}

const avroDecimal = `{"type":"record","name":"cql_decimal","fields":[{"name":"bigint","type":"bytes"},{"name":"scale","type":"int"}]}`

func TestTinyDecimalsStaySmall(t *testing.T) {
	const count = 10_000
	value := avroField(`{"type":"array","items":`+avroDecimal+`}`, avroLongs(count), slices.Repeat(avroLongs(1, 1, 10_000), count), avroLongs(0))
	if err := applyWithin(t, 16, "list<decimal>", "value.v", value); err != nil {
		t.Error(err)
	}
}

// The bounds count all that is allocated, and a buffer that grows to a size allocates five times that.
func TestMessagesPastALimitAreRefused(t *testing.T) {
	const (
		entries = `{"type":"array","items":{"type":"record","name":"org.apache.avro.reflect.Pair","fields":[` +
			`{"name":"key","type":"R"},{"name":"value","type":"null"}]}}`
		tooCostly = "more than 4000000 steps"
	)
	long, text := strings.Repeat("x", 1<<16), jsonField(`"`+strings.Repeat("x", 1<<16)+`"`)
	var nestedProtobuf []byte
	for range 200 {
		nestedProtobuf = append(binary.AppendUvarint([]byte{1<<3 | 2}, uint64(len(nestedProtobuf))), nestedProtobuf...)
	}
	keysInKeys := codec.Payload{Schema: json.Envelope, Data: []byte(`{"schema":` + strings.Repeat(`{"type":"map","values":{"type":"int8"},"keys":`, 40) +
		`{"type":"string"}` + strings.Repeat("}", 40) + `,"payload":` + strings.Repeat("[[", 40) + `"a"` + strings.Repeat(",1]]", 40) + "}")}
	for name, c := range map[string]struct {
		typ, source string
		value       codec.Payload
		limit       string
		mebibytes   int
	}{
		"deep JSON":           {"text", "value.v", jsonField(strings.Repeat("[", 1<<20)), "more than 100 levels", 2},
		"deep JSON, unmapped": {"text", "value.w", jsonField(strings.Repeat(`{"a":`, 1<<20)), "more than 100 levels", 2},
		"deep text":           {"list<int>", "value", codec.Payload{Data: []byte(strings.Repeat("[", 1<<20))}, "more than 100 levels", 2},
		"deep Avro":           {"text", "value.v", avroField(`["null","R"]`, slices.Repeat(avroLongs(1), 1<<20)), "more than 100 deep", 2},
		"deep Protobuf":       {"text", "value.v", protobufField("M", nestedProtobuf), "more than 100 deep", 2},
		"many Avro nulls":     {"text", "value.v", avroField(`{"type":"array","items":"null"}`, avroLongs(1<<40)), "more than 1048576 values", 2},
		"many Protobuf values": {"list<int>", "value.v", protobufField("repeated int32", append([]byte{1<<3 | 2, 0x80, 0x80, 0x80, 1}, make([]byte, 1<<21)...)),
			"more than 1048576 values", 2},
		"a shared symbol": {"text", "value.v", avroField(`{"type":"array","items":{"type":"enum","name":"E","symbols":["`+long+`"]}}`,
			avroLongs(1<<16), make([]byte, 1<<16+1)), "past 64 MiB", 512},
		"Avro keys in keys":    {"text", "value.v", avroField(entries, slices.Repeat(avroLongs(1), 30), make([]byte, 31)), "more than 1048576 values", 256},
		"Connect keys in keys": {"text", "value", keysInKeys, "more than 1048576 values", 256},
		"a long range":         {"list<int>", "1..value.v", jsonField("999999999999"), tooCostly, 2},
		"repeat":               {"text", "repeat(value.v, 999999)", text, tooCostly, 2},
		"replace":              {"text", "replace(value.v, 'x', value.v)", text, tooCostly, 2},
		"join":                 {"text", "join(split(value.v, ''), value.v)", text, tooCostly, 16},
		"a shared name":        {"int", "len(map(1..99999, toJSON(value.v)))", jsonField(`{"` + long + `":1}`), tooCostly, 256},
		"a long expression":    {"text", "'" + long + "'", text, "longer than 16384 bytes", 4},
		"a deep expression":    {"int", strings.Repeat("-(", 3000) + "1" + strings.Repeat(")", 3000), text, "more than 2000 parts", 8},
		"a long mapping":       {"text", "value.v" + strings.Repeat(", v=key", 1<<16), text, "longer than 262144 bytes", 2},
	} {
		t.Run(name, func(t *testing.T) { wantLimit(t, applyWithin(t, c.mebibytes, c.typ, c.source, c.value), c.limit) })
	}
}
