package change

import (
	"encoding/binary"
	stdjson "encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	oracle "github.com/twmb/avro"

	"cqlflow/codec"
	"cqlflow/codec/avro"
	"cqlflow/codec/cql"
	"cqlflow/codec/json"
)

// A sampler draws types, and values in the one form that the sink writes them in.
type sampler struct {
	*rand.Rand
	udts int
}

func (s *sampler) typ(depth int, ordered bool) *cql.Type {
	if depth == 0 || s.IntN(2) == 0 {
		for {
			kind := cql.ASCII + cql.Kind(s.IntN(int(cql.Varint)))
			if !ordered || kind != cql.Duration {
				return &cql.Type{Kind: kind}
			}
		}
	}
	t := &cql.Type{Kind: cql.List + cql.Kind(s.IntN(6)), Frozen: true, Dimension: 2}
	t.Elems = []*cql.Type{s.typ(depth-1, ordered || t.Kind == cql.Set || t.Kind == cql.Map)}
	if t.Kind == cql.Map || t.Kind == cql.Tuple || t.Kind == cql.UDT {
		t.Elems = append(t.Elems, s.typ(depth-1, ordered))
	}
	if t.Kind == cql.UDT {
		s.udts++
		t.Name, t.FieldNames = fmt.Sprint("type", s.udts), []string{"one", "Two"}
	}
	return t
}

// integer favours the ends of the range, and small numbers.
func (s *sampler) integer(size int) []byte {
	n := []int64{math.MinInt64, math.MaxInt64, int64(s.Uint64()), int64(s.Uint64()) >> s.IntN(64)}[s.IntN(4)]
	return binary.BigEndian.AppendUint64(nil, uint64(n))[:size]
}

func (s *sampler) random(size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(s.Uint32())
	}
	return data
}

func (s *sampler) text(alphabet string) []byte {
	text, letters := []byte{}, []rune(alphabet)
	for range s.IntN(5) {
		text = append(text, string(letters[s.IntN(len(letters))])...)
	}
	return text
}

func (s *sampler) varint() []byte {
	n := new(big.Int).SetBytes(s.random(s.IntN(12)))
	if s.IntN(2) == 0 {
		n.Neg(n)
	}
	return bytesOf(&cql.Type{Kind: cql.Varint}, n.String())
}

func (s *sampler) float() float64 {
	special := []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.Float64frombits(0x7ff8 << 48), 0.1, 5e-324, 1e-45}
	if s.IntN(2) == 0 {
		return special[s.IntN(len(special))]
	}
	return math.Ldexp(s.NormFloat64(), s.IntN(2000)>>s.IntN(8)*(2*s.IntN(2)-1))
}

func (s *sampler) value(t *cql.Type, timeStep int64) []byte {
	switch t.Kind {
	case cql.ASCII:
		return s.text("a1 \"\\\n\x00,:[{'")
	case cql.Text:
		return s.text("a1 \"\\\n\x00,:]}'é😀\u2028")
	case cql.Blob:
		return s.random(s.IntN(4))
	case cql.Boolean:
		return []byte{byte(s.IntN(2))}
	case cql.Tinyint, cql.Smallint, cql.Int, cql.Date:
		return s.integer(map[cql.Kind]int{cql.Tinyint: 1, cql.Smallint: 2, cql.Int: 4, cql.Date: 4}[t.Kind])
	case cql.Bigint, cql.Counter, cql.Timestamp:
		return s.integer(8)
	case cql.Varint:
		return s.varint()
	case cql.Decimal:
		return append(binary.BigEndian.AppendUint32(nil, uint32(s.IntN(60)-10)), s.varint()...)
	case cql.Float:
		return binary.BigEndian.AppendUint32(nil, math.Float32bits(float32(s.float())))
	case cql.Double:
		return binary.BigEndian.AppendUint64(nil, math.Float64bits(s.float()))
	case cql.Time:
		return binary.BigEndian.AppendUint64(nil, uint64(s.Int64N(86400e9)/timeStep*timeStep))
	case cql.Duration:
		return bytesOf(t, fmt.Sprintf(`"%s%dmo%dd%dns"`, "-"[:s.IntN(2)], s.Int32()>>s.IntN(32), s.Int32()>>s.IntN(32), s.Int64()>>s.IntN(64)))
	case cql.Inet:
		return s.random(4 + 12*s.IntN(2))
	case cql.UUID, cql.TimeUUID:
		id := s.random(16)
		id[6] = 0x10 | id[6]&15
		return id
	default:
		return s.composite(t, timeStep)
	}
}

func (s *sampler) composite(t *cql.Type, timeStep int64) (data []byte) {
	switch t.Kind {
	case cql.Vector: // only the sink knows which elements have a length
		items := make([]codec.Value, t.Dimension)
		for i := range items {
			items[i] = must(new(cql.Decoder).Decode(t.Elems[0], s.value(t.Elems[0], timeStep)))
		}
		return sinkBytes(t, &codec.Value{Kind: codec.List, Items: items})
	case cql.Tuple, cql.UDT:
		for _, elem := range t.Elems {
			data = cql.AppendPart(data, [][]byte{nil, s.value(elem, timeStep)}[min(s.IntN(4), 1)])
		}
		return data
	}
	elements := make([]element, s.IntN(4))
	for i := range elements {
		elements[i] = element{path: s.value(t.Elems[0], timeStep), data: s.value(t.Elems[len(t.Elems)-1], timeStep)}
	}
	if order := elementOrder(t); t.Kind != cql.List {
		slices.SortFunc(elements, order)
		elements = slices.CompactFunc(elements, func(a, b element) bool { return order(a, b) == 0 })
	}
	return appendElements(nil, t, elements)
}

var formats = cql.DefaultFormats()

// sinkBytes returns the error's text in place of bytes, so that it shows in a failure.
func sinkBytes(t *cql.Type, v *codec.Value) []byte {
	data, null, err := must(cql.NewEncoder(t, formats))([]byte{}, v)
	switch {
	case err != nil:
		return []byte(err.Error())
	case null:
		return nil
	}
	return data
}

func eachSample(t *testing.T, timeStep int64, convert func(*cql.Type, []byte) *codec.Value) {
	for seed := range uint64(3000) {
		s := sampler{Rand: rand.New(rand.NewPCG(seed, 0))}
		typ := s.typ(3, false)
		want := s.value(typ, timeStep)
		if got := sinkBytes(typ, convert(typ, want)); !SameValue(got, want) {
			t.Fatalf("seed %d: the %s %s\nwent in as %q\nand out as %q", seed, typ, must(cql.AppendJSON(nil, typ, want)), want, got)
		}
	}
}

func readField(schema codec.Schema, data []byte) *codec.Value {
	return &must(schema.NewReader(codec.Selection{Fields: []string{"v"}}).Read(data)).Fields[0]
}

func TestJSONGoesBackThroughTheSink(t *testing.T) {
	eachSample(t, 1, func(typ *cql.Type, data []byte) *codec.Value {
		record := must(NewRecord("a.b", []cql.Column{{Name: "v", Type: typ}}, false))
		return readField(json.Raw, must(record.Append(nil, [][]byte{data})))
	})
}

func TestAvroGoesBackThroughTheSink(t *testing.T) {
	eachSample(t, 1000, func(typ *cql.Type, data []byte) *codec.Value {
		record := must(NewRecord("a.b", []cql.Column{{Name: "v", Type: typ}}, true))
		message := must(record.Append(nil, [][]byte{data}))
		var decoded any
		if rest, err := must(oracle.Parse(record.Schema())).Decode(message, &decoded); err != nil || len(rest) > 0 {
			t.Fatalf("%s: %x leaves %x: %v", record.Schema(), message, rest, err)
		}
		return readField(must(avro.Parse(record.Schema())), message)
	})
}

func TestDecodedValuesEncodeAsTheyWere(t *testing.T) {
	var decoder cql.Decoder
	eachSample(t, 1, func(typ *cql.Type, data []byte) *codec.Value {
		decoder.Reset()
		value := must(decoder.Decode(typ, data))
		return &value
	})
}

func FuzzValues(f *testing.F) {
	for seed := range uint64(60) {
		s := sampler{Rand: rand.New(rand.NewPCG(seed, 0))}
		data := s.value(s.typ(3, false), 1)
		f.Add(seed, data)
		f.Add(seed, data[:len(data)/2])
	}
	f.Fuzz(func(t *testing.T, seed uint64, data []byte) {
		s := sampler{Rand: rand.New(rand.NewPCG(seed, 0))}
		fields := []cql.Column{{Name: "v", Type: s.typ(3, false)}}
		_, _ = new(cql.Decoder).Decode(fields[0].Type, data) // it need only return
		for _, asAvro := range []bool{false, true} {
			record := must(NewRecord("a.b", fields, asAvro))
			message, err := record.Append(nil, [][]byte{data})
			if err != nil {
				if !strings.HasPrefix(err.Error(), "column v (") {
					t.Fatalf("the error names no column: %v", err)
				}
				continue
			}
			if asAvro {
				_, err = must(avro.Parse(record.Schema())).NewReader(codec.Selection{Fields: []string{"none"}}).Read(message)
			} else if !stdjson.Valid(message) {
				t.Fatalf("%x gave %s", data, message)
			}
			if short, _, fitErr := record.Fit(nil, [][]byte{data}, len(message)-1); err != nil || len(short) >= len(message) {
				t.Fatalf("%x gave %x, then %x: %v, %v", data, message, short, err, fitErr)
			}
		}
	})
}
