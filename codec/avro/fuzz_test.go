package avro

import (
	"math/rand/v2"
	"testing"

	oracle "github.com/twmb/avro"
)

// FuzzAgainstAnotherDecoder checks that reading, skipping and another library find the same end of a
// value of a random type, by the field that follows it.
func FuzzAgainstAnotherDecoder(f *testing.F) {
	type subject struct {
		definition string
		oracle     *oracle.Schema
	}
	var subjects []subject
	for seed := range uint8(40) {
		g := generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
		typ, draw := g.typ(3)
		definition := record("first", typ, "last", `"int"`)
		other, err := oracle.Parse(definition)
		if err != nil {
			f.Fatal(err)
		}
		value, _ := draw()
		f.Add(seed, encode(f, definition, object{"first": value, "last": 42}))
		subjects = append(subjects, subject{definition, other})
	}
	f.Fuzz(func(t *testing.T, choice uint8, data []byte) {
		s := subjects[int(choice)%len(subjects)]
		schema := mustParse(t, s.definition)
		read, err := schema.NewReader(fields("first", "last")).Read(data)
		if err != nil {
			return
		}
		want := read.Fields[1].Int
		if skipped, err := schema.NewReader(fields("last")).Read(data); err != nil || skipped.Fields[0].Int != want {
			t.Fatalf("reading found %d, and skipping %+v, %v", want, skipped, err)
		}
		var decoded object
		if _, err := s.oracle.Decode(data, &decoded); err == nil && decoded["last"] != int32(want) {
			t.Fatalf("got %d, and the other library %v", want, decoded["last"])
		}
	})
}
