package commitlog

import (
	"slices"
	"testing"
)

// repeated returns a function that reads and decodes one more entry of an endless log of the given ones.
func repeated(t testing.TB, f *fixture, entries [][]byte) func() {
	file := newMappedFile(8 << 20)
	for i := 0; file.end < 7<<20; i++ {
		if file.add(entries[i%len(entries)]); i%1000 == 0 {
			file.mark()
		}
	}
	file.mark()
	d, r, state := NewDecoder(f.learnt(t).lookup), NewReader(file, testSegment, Early, 0), file.state(0, false)
	return func() {
		e, err := r.Next(state)
		if err != nil {
			r = NewReader(file, testSegment, Early, 0)
			e = must(r.Next(state))
		}
		must(d.Decode(e.Data))
	}
}

func TestSteadyReadingDoesNotAllocate(t *testing.T) {
	f := loadFixture(t, "5.0-plain")
	next := repeated(t, f, slices.Concat(f.entriesOf("kinds"), f.entriesOf("nested"), f.entriesOf("keyed"), f.entriesOf("wide")))
	allocations := testing.AllocsPerRun(1, func() {
		for range 3000 {
			next()
		}
	})
	if allocations > 0 {
		t.Errorf("3000 entries made %v allocations", allocations)
	}
}

func BenchmarkReadAndDecode(b *testing.B) {
	f := loadFixture(b, "5.0-plain")
	for name, entries := range map[string][][]byte{"small": f.entriesOf("kinds"), "19 columns": f.entriesOf("scalars")[:1]} {
		next := repeated(b, f, entries)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				next()
			}
		})
	}
}
