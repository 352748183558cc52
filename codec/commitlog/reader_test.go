package commitlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"testing/iotest"
)

var modes = []Mode{Durable, Early, Immediate}

func expect(t *testing.T, r *Reader, state State, want string, payloads ...int) {
	t.Helper()
	entries, err := drain(r, state)
	same := slices.EqualFunc(entries, payloads, func(e Entry, n int) bool { return bytes.Equal(e.Data, payload(n)) })
	if !same || outcome(r, err) != want {
		t.Fatalf("mode %d, %+v: got %d entries and %v, want %v and %s", r.mode, state, len(entries), err, payloads, want)
	}
}

func TestEachModeReadsAsFarAsItTrusts(t *testing.T) {
	f := newMappedFile(4096)
	f.add(payload(1))
	f.mark()
	synced := f.marker
	f.add(payload(2))
	f.mark()
	f.add(payload(3))
	for i, mode := range modes {
		r := NewReader(f, testSegment, mode, 0)
		expect(t, r, f.state(synced, false), "pending", []int{1, 2, 3}[:i+1]...)
		f.reads, f.bytesRead = 0, 0
		expect(t, r, f.state(synced, false), "pending")
		if f.reads > min(i, 1) || f.bytesRead > 16 {
			t.Errorf("mode %d: an idle poll made %d reads of %d bytes", mode, f.reads, f.bytesRead)
		}
		// The node is killed, and will ignore the unmarked entry.
		expect(t, NewReader(f, testSegment, mode, 0), f.state(synced, true), "end", 1, 2)
		expect(t, NewReader(f, testSegment, mode, int64(f.end)), f.state(synced, true), "end")
	}
}

func TestImmediateNeverLooksPastAGap(t *testing.T) {
	f := newMappedFile(4096)
	r, live := NewReader(f, testSegment, Immediate, 0), f.state(0, false)
	slow := f.reserve(len(frame(payload(1))))
	f.add(payload(2))
	expect(t, r, live, "pending")
	copy(slow, frame(payload(1))[:12])
	expect(t, r, live, "pending")
	copy(slow, frame(payload(1)))
	expect(t, r, live, "pending", 1, 2)

	place, content := f.closeSection()
	f.add(payload(3))
	expect(t, r, live, "pending")
	copy(place, content)
	expect(t, r, live, "pending", 3)
}

func TestAHalfCopiedMarkerIsNotBelieved(t *testing.T) {
	f := newMappedFile(4096)
	r := NewReader(f, testSegment, Early, 0)
	expect(t, r, f.state(0, false), "pending")
	f.add(payload(1))
	f.add(payload(244)) // so that the low byte of next points between the two
	place, content := f.closeSection()
	copy(place[3:], content[3:])
	f.afterRead = func() { copy(place, content) }
	expect(t, r, f.state(0, false), "pending", 1, 244)
}

// The node's stores happen a few bytes at a time, out of order, and also between the Reader's reads.
func TestFollowingALiveFile(t *testing.T) {
	for seed := range uint64(150) {
		random, mode := rand.New(rand.NewPCG(seed, 0)), modes[seed%3]
		f := newMappedFile(1 << 15)
		var want, got [][]byte
		var steps []func()
		synced := 0
		for range 20 {
			var stores []func()
			for range random.IntN(4) {
				data := payload(random.IntN(200))
				if random.IntN(4) == 0 {
					data = frame(data) // a blob that looks like an entry
				}
				want = append(want, data)
				place, framed := f.reserve(len(frame(data))), frame(data)
				for at := 0; at < len(framed); at += 37 {
					stores = append(stores, func() { copy(place[at:], framed[at:min(at+37, len(framed))]) })
				}
			}
			random.Shuffle(len(stores), reflect.Swapper(stores))
			place, content := f.closeSection()
			steps = append(steps, stores...)
			steps = append(steps, func() { copy(place, content[:4]) }, func() { copy(place, content) })
			if end := f.marker; random.IntN(4) == 0 {
				steps = append(steps, func() { synced = end })
			}
		}
		f.afterRead = func() {
			for n := random.IntN(6); n > 0 && len(steps) > 0; n-- {
				steps[0]()
				steps = steps[1:]
			}
		}
		for r := NewReader(f, testSegment, mode, 0); ; f.afterRead() {
			e, err := r.Next(f.state(synced, len(steps) == 0))
			if errors.Is(err, io.EOF) && r.Torn() == nil {
				break
			}
			if err == nil {
				got = append(got, slices.Clone(e.Data))
			} else if !errors.Is(err, ErrPending) {
				t.Fatalf("seed %d: %v, torn %v", seed, err, r.Torn())
			}
			if random.IntN(30) == 0 {
				r = NewReader(f, testSegment, mode, r.Position())
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %d entries, want %d others", seed, len(got), len(want))
		}
	}
}

// shortFile returns a real segment of a few sections, without its tail of zeros, and its entries.
func shortFile(f *fixture) (segmentFile, []Entry) {
	file := f.files[1]
	r := file.reader(Early, 0)
	entries, _ := drain(r, file.state)
	file.data = file.data[:r.section.marker]
	file.state.Size = r.section.marker
	return file, entries
}

func isPrefix(got, all []Entry) bool {
	return len(got) == 0 || (len(got) <= len(all) && reflect.DeepEqual(got, all[:len(got)]))
}

// places returns offsets to try: all near the start and the end of a file, and some between.
func places(size int) (offsets []int) {
	for at := range size {
		if at < 200 || at > size-60 || at%23 == 0 {
			offsets = append(offsets, at)
		}
	}
	return offsets
}

func TestAGrowingFileIsReadAsItComes(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		file, want := shortFile(f)
		for _, mode := range []Mode{Early, Immediate} {
			r := file.reader(mode, 0)
			var got []Entry
			for size := range file.state.Size + 1 {
				entries, err := drain(r, State{Size: size})
				if got = append(got, entries...); !errors.Is(err, ErrPending) {
					t.Fatalf("at %d bytes: %v", size, err)
				}
			}
			if len(want) == 0 || !reflect.DeepEqual(got, want) {
				t.Errorf("mode %d: got %d entries, want %d", mode, len(got), len(want))
			}
		}
	})
}

func TestTruncationIsDamageOnlyBeforeTheSyncedOffset(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		file, all := shortFile(f)
		for _, size := range places(len(file.data)) {
			cut := file
			cut.data = file.data[:size] // with the old Size, as if it shrank while being read
			r := cut.reader(modes[size%3], 0)
			got, err := drain(r, file.state)
			if !isPrefix(got, all) || outcome(r, err) != "damage" {
				t.Fatalf("%d bytes: %d entries and %v", size, len(got), err)
			}
			if r.at == 0 {
				continue // the header
			}
			state := State{Size: int64(size), Synced: min(r.Position(), r.section.start), Final: true}
			r = cut.reader(modes[size%3], 0)
			if again, err := drain(r, state); len(again) != len(got) || !errors.Is(err, io.EOF) {
				t.Fatalf("%d bytes, %+v: %d entries and %v", size, state, len(again), err)
			}
		}
	})
}

func TestAChangedByteIsNeverMisread(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		file, all := shortFile(f)
		for _, at := range places(len(file.data)) {
			file.data[at] ^= 0x10
			r := file.reader(modes[at%3], 0)
			got, err := drain(r, file.state)
			file.data[at] ^= 0x10
			var damage *DamageError
			switch {
			case !isPrefix(got, all):
				t.Fatalf("byte %d: other entries were read", at)
			case len(got) == len(all): // the byte did not matter
			case !errors.As(err, &damage) || damage.Offset > all[len(got)].Offset:
				t.Fatalf("byte %d: %d of %d entries and %v", at, len(got), len(all), err)
			}
		}
	})
}

func TestAFlawIsJudgedByWhereItLies(t *testing.T) {
	for name, spoil := range map[string]func(section []byte){
		"marker's checksum":  func(s []byte) { s[7]++ },
		"marker going back":  func(s []byte) { copy(s, words(20)) },
		"marker cutting in":  func(s []byte) { s[3]-- },
		"entry's size":       func(s []byte) { s[8] = 0x7f },
		"entry's data":       func(s []byte) { s[20]++ },
		"entry's checksum":   func(s []byte) { s[len(s)-1]++ },
		"entry never stored": func(s []byte) { clear(s[8:]) },
		"entry too small":    func(s []byte) { copy(s[8:], frame([]byte("tiny"))) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newMappedFile(4096)
			f.add(payload(1))
			f.mark()
			start := f.marker
			f.add(payload(2))
			f.mark()
			spoil(f.data[start:f.marker])
			r := NewReader(f, testSegment, Early, 0)
			expect(t, r, f.state(start, false), "pending", 1)
			expect(t, r, f.state(start, true), "torn")
			expect(t, r, f.state(f.marker, false), "damage")
			expect(t, r, f.state(f.marker, true), "damage")
			f.add(payload(3))
			f.mark()
			expect(t, r, f.state(start, false), "damage")
			expect(t, r, f.state(0, true), "damage")
		})
	}
}

func TestAFlawInTheLastSection(t *testing.T) {
	f := newMappedFile(4 * blockSize)
	f.add(payload(1))
	flaw := f.end + 12
	f.add(payload(2))
	f.add(payload(3))
	f.mark()
	f.data[flaw]++
	for _, mode := range []Mode{Early, Immediate} {
		expect(t, NewReader(f, testSegment, mode, 0), f.state(0, true), "damage", 1)
		expect(t, NewReader(f, testSegment, mode, 0), f.state(0, false), "damage", 1)
		expect(t, NewReader(f, testSegment, mode, 0), State{Size: blockSize}, "pending", 1) // direct I/O, under way
	}
	r := NewReader(f, testSegment, Early, 0)
	must(r.Next(f.state(0, false)))
	f.data[flaw]-- // only the Reader's copy has it now
	expect(t, r, f.state(0, false), "pending", 2, 3)
}

func TestAZeroedMarkerIsNoEnd(t *testing.T) {
	f := newMappedFile(4 * windowSize)
	f.add(payload(1))
	f.mark()
	start := f.marker
	f.add(payload(2 * windowSize))
	f.mark()
	clear(f.data[start:f.marker])
	f.add(payload(3))
	expect(t, NewReader(f, testSegment, Early, 0), f.state(0, true), "end", 1)
	f.mark()
	expect(t, NewReader(f, testSegment, Early, 0), f.state(0, true), "damage", 1)
}

func TestACrashCompletedSegmentLosesNoMoreThanItsLastSection(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		file, all := shortFile(f)
		state := State{Size: file.state.Size, Final: true}
		var last int64 // in the file
		for r := file.reader(Early, 0); ; last = r.section.marker {
			if _, err := r.Next(state); err != nil {
				break
			}
		}
		for _, at := range places(int(last)) {
			file.data[at] ^= 0x10
			r := file.reader(modes[at%3], 0)
			got, err := drain(r, state)
			file.data[at] ^= 0x10
			if len(got) < len(all) && outcome(r, err) != "damage" {
				t.Fatalf("byte %d: %d of %d entries and %v", at, len(got), len(all), err)
			}
		}
	})
}

func TestResumingAtEveryEntry(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		file := f.files[0]
		all, _ := drain(file.reader(Early, 0), file.state)
		for i, e := range all[:len(all)-1] {
			state := State{Size: file.state.Size, Synced: file.state.Synced * int64(1-i%3/2)}
			if next, err := file.reader(modes[i%3], e.End).Next(state); err != nil || !reflect.DeepEqual(next, all[i+1]) {
				t.Fatalf("from %d: got the entry at %d and %v, want %d", e.End, next.Offset, err, all[i+1].Offset)
			}
		}
		r := file.reader(Early, all[5].End-1)
		expect(t, r, file.state, "damage")
		expect(t, r, file.state, "damage")
	})
}

// compressedFile makes a segment of one section, which claims to hold size bytes, and an empty one.
func compressedFile(class string, size int, content []byte) segmentFile {
	data := header(testSegment, fmt.Sprintf(`{"compressionClass":%q,"compressionParameters":null}`, class))
	data = slices.Concat(data, marker(len(data), len(data)+12+len(content)), words(uint32(size)), content)
	data = slices.Concat(data, marker(len(data), len(data)+12), words(0))
	return segmentFile{testSegment, data, State{Size: int64(len(data)), Final: true}}
}

func TestNoopCompressor(t *testing.T) {
	content := slices.Concat(frame(payload(1)), frame(payload(2)))
	file := compressedFile("NoopCompressor", len(content), content)
	r := file.reader(Early, 0)
	expect(t, r, file.state, "end", 1, 2)
	if want := file.state.Size - 2*lengthSize; r.Position() != want {
		t.Errorf("the logical end is %d, want %d", r.Position(), want)
	}
}

func TestAFalseLengthTakesNoMemory(t *testing.T) {
	for class := range compressors {
		for _, size := range []int{100 << 20, maxSection + 1} {
			file := compressedFile(class, size, payload(1))
			r := file.reader(Early, 0)
			r.state = file.state
			_, err := r.advance() // as Next would free the memory
			if outcome(r, err) != "damage" || cap(r.expanded) > 0 {
				t.Errorf("%s claiming %d: %v, with %d bytes taken", class, size, err, cap(r.expanded))
			}
		}
	}
}

func TestMemoryIsBoundedByTheLargestEntry(t *testing.T) {
	f := newMappedFile(4 << 20)
	for i := range 10_000 {
		f.add(payload(i % 256))
	}
	f.add(payload(1 << 20))
	f.mark()
	r, state := NewReader(f, testSegment, Early, 0), f.state(0, false)
	for range 10_000 {
		must(r.Next(state))
	}
	if cap(r.window.data) > windowSize || f.reads > 20 {
		t.Errorf("small entries took %d bytes and %d reads", cap(r.window.data), f.reads)
	}
	expect(t, r, state, "pending", 1<<20)
	if cap(r.window.data) > windowSize {
		t.Errorf("an idle Reader holds %d bytes", cap(r.window.data))
	}
}

type failingFile struct{ error }

func (f failingFile) ReadAt([]byte, int64) (int, error) { return 0, f.error }

func TestAFailedReadIsNeitherDamageNorAnEnd(t *testing.T) {
	f := newMappedFile(4096)
	f.add(payload(1))
	f.mark()
	r := NewReader(f, testSegment, Durable, 0)
	expect(t, r, f.state(0, false), "pending")
	r.file = failingFile{iotest.ErrTimeout}
	if _, err := r.Next(f.state(0, true)); !errors.Is(err, iotest.ErrTimeout) {
		t.Fatal(err)
	}
	r.file = f
	expect(t, r, f.state(0, true), "end", 1)
}

func FuzzReader(fuzz *testing.F) {
	for _, name := range fixtureNames {
		file, _ := shortFile(loadFixture(fuzz, name))
		fuzz.Add(file.data, file.Version, file.ID, uint16(file.state.Synced), uint16(0), uint8(len(name)))
	}
	fuzz.Fuzz(func(t *testing.T, data []byte, version int, id int64, synced, from uint16, choice uint8) {
		r := NewReader(bytes.NewReader(data), Segment{version, id}, modes[choice%3], int64(from))
		entries, _ := drain(r, State{int64(len(data)), int64(synced), choice&4 != 0})
		last := int64(from)
		for _, e := range entries {
			if e.Offset < last || e.End-e.Offset != int64(len(frame(e.Data))) {
				t.Fatalf("an entry of %d bytes spans %d to %d, after %d", len(e.Data), e.Offset, e.End, last)
			}
			last = e.End
		}
	})
}
