package protobuf

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"cqlflow/codec"
)

// everything declares each type as a plain, optional, repeated, oneof and map field.
func everything() string {
	var source strings.Builder
	types := strings.Fields("int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 bool string bytes float double E M")
	for i, typ := range types {
		n, key := 20*i, types[i%12]
		fmt.Fprintf(&source, "%[1]s a%[2]d = %[2]d; optional %[1]s b%[3]d = %[3]d; repeated %[1]s c%[4]d = %[4]d; map<%[5]s, %[1]s> d%[6]d = %[6]d;\n",
			typ, n+1, n+2, n+3, key, n+4)
		fmt.Fprintf(&source, "oneof o%[2]d { %[1]s e%[2]d = %[2]d; M f%[3]d = %[3]d; }\n", typ, n+5, n+6)
	}
	return proto3 + "message M {" + source.String() + "} enum E { ZERO = 0; TWO = 2; }"
}

func fill(r *rand.Rand, m protoreflect.Message, depth int) {
	all := m.Descriptor().Fields()
	for range 12 * depth {
		f := all.Get(r.IntN(all.Len()))
		switch {
		case f.IsMap():
			entries := m.Mutable(f).Map()
			entries.Set(draw(r, f.MapKey(), protoreflect.Value{}, 0).MapKey(), draw(r, f.MapValue(), entries.NewValue(), depth))
		case f.IsList():
			list := m.Mutable(f).List()
			list.Append(draw(r, f, list.NewElement(), depth))
		default:
			m.Set(f, draw(r, f, m.NewField(f), depth))
		}
	}
}

func draw(r *rand.Rand, f protoreflect.FieldDescriptor, blank protoreflect.Value, depth int) protoreflect.Value {
	n := int64(r.Uint64()) >> (r.IntN(5) * 16)
	if f.Message() != nil {
		fill(r, blank.Message(), depth-1)
		return blank
	}
	var v any
	switch f.Default().Interface().(type) {
	case nil: // a repeated field has no default
		return draw(r, f.ContainingMessage().Fields().ByNumber(f.Number()-2), blank, depth)
	case bool:
		v = n%2 == 0
	case int32:
		v = int32(n)
	case uint32:
		v = uint32(n)
	case uint64:
		v = uint64(n)
	case float32:
		v = float32(n%999) + 0.25
	case float64:
		v = float64(n%999) + 0.5
	case string:
		v = strings.Repeat("é", r.IntN(3))
	case []byte:
		v = []byte{byte(n), 0xff}
	case protoreflect.EnumNumber:
		v = protoreflect.EnumNumber(n % 3)
	default:
		v = n
	}
	return protoreflect.ValueOf(v)
}

// expectField spells, as JSON, what Google's library read for a field.
func expectField(m protoreflect.Message, f protoreflect.FieldDescriptor) string {
	var parts []string
	switch v := m.Get(f); {
	case f.IsMap():
		v.Map().Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
			parts = append(parts, strconv.Quote(key.String())+":"+expectValue(f.MapValue(), value))
			return true
		})
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	case f.IsList():
		for i := range v.List().Len() {
			parts = append(parts, expectValue(f, v.List().Get(i)))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case f.HasPresence() && !m.Has(f):
		return "null"
	default:
		return expectValue(f, v)
	}
}

func expectValue(f protoreflect.FieldDescriptor, value protoreflect.Value) string {
	switch v := value.Interface().(type) {
	case protoreflect.Message:
		var parts []string
		for all, i := v.Descriptor().Fields(), 0; i < all.Len(); i++ {
			parts = append(parts, fmt.Sprintf("%q:%s", all.Get(i).Name(), expectField(v, all.Get(i))))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case protoreflect.EnumNumber:
		if known := f.Enum().Values().ByNumber(v); known != nil {
			return strconv.Quote(string(known.Name()))
		}
		return strconv.Quote(fmt.Sprint(v))
	case string:
		return strconv.Quote(v)
	case []byte:
		return strconv.Quote(base64.StdEncoding.EncodeToString(v))
	case float32, float64:
		if value.Float() == 0 {
			return "0.0"
		}
	}
	return value.String()
}

func TestRandomMergedMessagesAgreeWithGoogleLibrary(t *testing.T) {
	file := mustCompile(t, everything(), nil)
	descriptor, s := file.descriptor.Messages().Get(0), first(t, file)
	all := s.NewReader(whole)
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		data, merged := []byte{}, dynamicpb.NewMessage(descriptor)
		for range 3 {
			piece := dynamicpb.NewMessage(descriptor)
			fill(r, piece, 2)
			data, _ = proto.MarshalOptions{Deterministic: true}.MarshalAppend(data, piece)
		}
		if err := proto.Unmarshal(data, merged); err != nil {
			t.Fatal(err)
		}
		decoded, err := all.Read(data)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for i := range descriptor.Fields().Len() {
			f := descriptor.Fields().Get(i)
			want, alone := expectField(merged, f), outcome(s, fields(string(f.Name())), data)
			if got := show(&decoded.Whole.Items[i]); got != want || alone != want {
				t.Fatalf("seed %d, field %s: got %s, and alone %s; want %s", seed, f.Name(), got, alone, want)
			}
		}
	}
}

const order = proto3 + `import "google/protobuf/timestamp.proto";
	message Order { string id = 1; int32 qty = 2; google.protobuf.Timestamp at = 3; repeated Line lines = 4;
		map<int32, string> tags = 5; repeated float embedding = 6; }
	message Line { string sku = 1; double price = 2; }`

const sampleOrder = `id: "123e4567-e89b-12d3-a456-426614174000" qty: 3 at { seconds: 1700000000 } embedding: [1, 2, 3, 4]
	lines { sku: "A-1000" price: 9.5 } lines { sku: "B-2000" price: 1 } tags { key: 2 value: "web" } tags { key: 1 value: "gift" }`

func TestReadingDoesNotAllocate(t *testing.T) {
	f := mustCompile(t, order, nil)
	r, data := first(t, f).NewReader(whole), encode(t, f, sampleOrder)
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
	f := mustCompile(b, order, nil)
	for name, selection := range map[string]codec.Selection{"whole": whole, "three fields": fields("id", "qty", "at")} {
		b.Run(name, func(b *testing.B) {
			r, data := first(b, f).NewReader(selection), encode(b, f, sampleOrder)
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
	file := mustCompile(f, order, nil)
	r := first(f, file).NewReader(whole)
	f.Add(encode(f, file, sampleOrder))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := r.Read(data); err != nil {
			return
		}
		lenient := proto.Unmarshal(data, dynamicpb.NewMessage(file.descriptor.Messages().Get(0)))
		if lenient != nil {
			t.Errorf("read what Google's library refuses: %v", lenient)
		}
	})
}

const varied = proto3 + `message M { map<int32, M> m = 1; oneof o { E e = 2; bytes b = 3; } optional string s = 4; enum E { A = 0; } }`

// readsOrFails checks that a schema, however odd, gives a value or an error.
func readsOrFails(t *testing.T, s codec.Schema, data []byte) {
	if got, err := s.NewReader(whole).Read(data); err == nil && got.Whole.Kind == codec.Absent {
		t.Error("no value and no error")
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(varied, []byte("\x0a\x00\x10\x01"))
	f.Add(`message M { repeated group G = 1 { required int32 a = 2; } }`, []byte("\x0b\x10\x01\x0c"))
	f.Fuzz(func(t *testing.T, source string, data []byte) {
		if file, err := Compile(source, nil); err == nil {
			if s, err := file.Message(nil); err == nil {
				readsOrFails(t, s, data)
			}
		}
	})
}

func TestDamagedDescriptorSetsNeverPanic(t *testing.T) {
	file := protodesc.ToFileDescriptorProto(mustCompile(t, varied, nil).descriptor)
	set, _ := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{file}})
	if _, err := FromDescriptorSet(set, file.GetName(), "M"); err != nil {
		t.Fatal(err)
	}
	for i := range set {
		for _, b := range []byte{0, 1, 2, 3, 9, 10, 11, 14, 0x78, 0x7a} {
			damaged := slices.Clone(set)
			damaged[i] = b
			if s, err := FromDescriptorSet(damaged, file.GetName(), "M"); err == nil {
				readsOrFails(t, s, []byte("\x0a\x00\x10\x01"))
			}
		}
	}
}
