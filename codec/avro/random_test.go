package avro

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"cqlflow/codec"
	"cqlflow/internal/allocation"
)

// A sampler draws a value for the oracle to encode, and the JSON that it should decode to.
type sampler func() (value any, want string)

type generator struct {
	*rand.Rand
	names int
}

func (g *generator) name() string {
	g.names++
	return fmt.Sprint("N", g.names)
}

func (g *generator) scalar() (string, sampler) {
	switch g.IntN(7) {
	case 0:
		return `"boolean"`, func() (any, string) { b := g.IntN(2) == 0; return b, fmt.Sprint(b) }
	case 1:
		return `"int"`, func() (any, string) { n := int32(g.Uint32()) >> g.IntN(32); return n, fmt.Sprint(n) }
	case 2:
		return `"long"`, func() (any, string) { n := int64(g.Uint64()) >> g.IntN(64); return n, fmt.Sprint(n) }
	case 3:
		return `"float"`, func() (any, string) { f := float32(g.IntN(999)) + 0.25; return f, fmt.Sprint(f) }
	case 4:
		return `"double"`, func() (any, string) { f := -float64(g.IntN(999)) - 0.5; return f, fmt.Sprint(f) }
	case 5:
		return `{"type":"enum","name":"` + g.name() + `","symbols":["A","B","C"]}`,
			func() (any, string) { s := string(rune('A' + g.IntN(3))); return s, strconv.Quote(s) }
	}
	return `"string"`, func() (any, string) { s := strings.Repeat("é", g.IntN(70)); return s, strconv.Quote(s) }
}

func (g *generator) typ(depth int) (string, sampler) {
	if depth == 0 || g.IntN(3) == 0 {
		return g.scalar()
	}
	if g.IntN(4) == 0 {
		return g.record(depth)
	}
	inner, draw := g.typ(depth - 1)
	switch choice := g.IntN(3); {
	case choice == 0 && inner[0] != '[':
		return `[` + inner + `,"null"]`, func() (any, string) {
			if g.IntN(3) == 0 {
				return nil, "null"
			}
			return draw()
		}
	case choice == 1:
		return `{"type":"map","values":` + inner + `}`, func() (any, string) {
			v, want := draw()
			return object{"k": v}, `{"k":` + want + `}`
		}
	}
	return array(inner), func() (any, string) {
		values := make([]any, g.IntN(4))
		wants := make([]string, len(values))
		for i := range values {
			values[i], wants[i] = draw()
		}
		return values, "[" + strings.Join(wants, ",") + "]"
	}
}

func (g *generator) record(depth int) (string, sampler) {
	var parts []string
	draws := make([]sampler, 1+g.IntN(4))
	for i := range draws {
		var typ string
		typ, draws[i] = g.typ(depth - 1)
		parts = append(parts, fmt.Sprint("f", i), typ)
	}
	return named(g.name(), record(parts...)), func() (any, string) {
		value, wants := object{}, make([]string, len(draws))
		for i, draw := range draws {
			value[parts[2*i]], wants[i] = draw()
			wants[i] = strconv.Quote(parts[2*i]) + ":" + wants[i]
		}
		return value, "{" + strings.Join(wants, ",") + "}"
	}
}

func TestRandomSchemasAgreeWithAnotherEncoder(t *testing.T) {
	for seed := range uint64(300) {
		g := generator{Rand: rand.New(rand.NewPCG(seed, 0))}
		typ, draw := g.typ(4)
		definition := record("skipped", typ, "last", `"int"`)
		s := mustParse(t, definition)
		reading, skipping := s.NewReader(fields("skipped")), s.NewReader(fields("last"))
		for range 4 {
			value, want := draw()
			data := encode(t, definition, object{"skipped": value, "last": 42})
			if got, err := reading.Read(data); err != nil || show(&got.Fields[0]) != want {
				t.Fatalf("seed %d: got %s, want %s", seed, outcome(s, fields("skipped"), data), want)
			}
			if got, err := skipping.Read(data); err != nil || got.Fields[0].Int != 42 {
				t.Fatalf("seed %d: after skipping got %+v, %v", seed, got, err)
			}
			cut := data[:g.IntN(len(data))]
			_, readErr := reading.Read(cut)
			if _, skipErr := skipping.Read(cut); readErr == nil || skipErr == nil {
				t.Fatalf("seed %d: a cut payload gave %v and %v", seed, readErr, skipErr)
			}
		}
	}
}

var order = record(
	"id", logicalType("string", "uuid"), "qty", `"int"`, "at", logicalType("long", "timestamp-millis"),
	"total", `{"type":"bytes","logicalType":"decimal","precision":38,"scale":2}`, "note", `["null","string"]`,
	"lines", array(named("Line", record("sku", `"string"`, "price", `"double"`))), "tags", `{"type":"map","values":"string"}`)

func sampleOrder(t testing.TB) []byte {
	total, _ := new(big.Rat).SetString("123456789012345678901234.56")
	line := object{"sku": "A-1000", "price": 9.5}
	return encode(t, order, object{
		"id": "123e4567-e89b-12d3-a456-426614174000", "qty": 3, "at": time.UnixMilli(1700000000123), "total": total,
		"note": "leave it with a neighbour", "lines": []any{line, line, line}, "tags": object{"channel": "web"},
	})
}

func TestReadingDoesNotAllocate(t *testing.T) {
	r, data := mustParse(t, order).NewReader(whole), sampleOrder(t)
	allocations := testing.AllocsPerRun(100, func() {
		if _, err := r.Read(data); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations for each payload", allocations)
	}
}

func BenchmarkRead(b *testing.B) {
	for name, selection := range map[string]codec.Selection{"whole": whole, "three fields": fields("id", "qty", "at")} {
		b.Run(name, func(b *testing.B) {
			r, data := mustParse(b, order).NewReader(selection), sampleOrder(b)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := r.Read(data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func FuzzRead(f *testing.F) {
	f.Add(order, sampleOrder(f))
	f.Add(record("f", `["null","R"]`), longs(1, 0))
	f.Add(named("Tuple_1", record("_0", logicalType("bytes", "big-decimal"))), longs(3, 1, 1, 1))
	f.Add(record("f", logicalType("int", "date")), []byte(`{"f":[2024,2,29]}`))
	f.Fuzz(func(t *testing.T, definition string, data []byte) {
		for _, parse := range []func(string) (codec.Schema, error){ParseForJSON, func(d string) (codec.Schema, error) { return Parse(d) }} {
			s, err := parse(definition)
			if err != nil {
				return
			}
			const most = 512 << 20 // codec.MaxItems values, in slices that grow
			allocation.AtMost(t, most, func() { _, _ = s.NewReader(fields("f")).Read(data) })
			allocation.AtMost(t, most, func() {
				if got, err := s.NewReader(whole).Read(data); err == nil && !got.Null && got.Whole.Kind == codec.Absent {
					t.Error("no value and no error")
				}
			})
		}
	})
}
