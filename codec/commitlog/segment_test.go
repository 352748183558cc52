package commitlog

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestFileNames(t *testing.T) {
	want := Segment{7, 1718000000123}
	for name, wantIndex := range map[string]bool{"CommitLog-7-1718000000123.log": false, "CommitLog-7-1718000000123_cdc.idx": true} {
		got, isIndex, ok := ParseFileName(name)
		if back := map[bool]string{false: got.String(), true: got.IndexName()}[isIndex]; !ok || got != want || isIndex != wantIndex || back != name {
			t.Errorf("%s gave %v, %v, %v", name, got, isIndex, ok)
		}
	}
	for _, name := range []string{"", "CommitLog-7.log", "CommitLog-7-1.log.tmp", "CommitLog-7--1.log", "CommitLog-7-01.log",
		"x/CommitLog-7-1.log", "CommitLog-7-99999999999999999999.log"} {
		if _, _, ok := ParseFileName(name); ok {
			t.Errorf("%q was accepted", name)
		}
	}
}

func TestIndexes(t *testing.T) {
	for text, want := range map[string]Index{
		"120": {120, false}, "120\n": {120, false}, "120\nCOMPLETED": {120, true}, "120\r\nCOMPLETED\r\n": {120, true},
		"": {}, "\x00\x00": {}, "-1": {}, "120\nCOMP": {}, "\nCOMPLETED": {}, "99999999999": {},
	} {
		if got, ok := ParseIndex([]byte(text)); got != want || ok != (want != Index{}) {
			t.Errorf("%q gave %v, %v", text, got, ok)
		}
	}
}

func TestObserve(t *testing.T) {
	for index, want := range map[Index]State{
		{50, false}:   {1000, 100, false},
		{200, false}:  {1000, 200, false},
		{1000, false}: {1000, 1000, false},
		{200, true}:   {1000, 200, true},
		{1000, true}:  {1000, 100, true}, // written after a crash
	} {
		got := State{Synced: 100}
		if got.Observe(index, 1000); got != want {
			t.Errorf("%v gave %v, want %v", index, got, want)
		}
	}
}

func TestUnsupportedSegmentsAreRefusedByName(t *testing.T) {
	for _, c := range []struct {
		version    int
		parameters string
		feature    Feature
		says       string
	}{
		{6, "{}", UnknownVersion, "3.11 or older"},
		{9, "{}", UnknownVersion, "newer than 5.0"},
		{680, "{}", DSEFormat, "DSE"},
		{7, `{"encCipher":"AES/CBC/PKCS5Padding"}`, Encryption, "encrypted"},
		{8, `{"encIV":"00","compressionClass":"LZ4Compressor"}`, Encryption, "encrypted"},
		{7, `{"encKeyAlias":"a"}`, Encryption, "encrypted"},
		{7, `{"compressionClass":"com.example.LZ4Compressor"}`, UnknownCompressor, "com.example.LZ4Compressor"},
	} {
		s := Segment{c.version, 1}
		data := header(s, c.parameters)
		_, err := NewReader(bytes.NewReader(data), s, Early, 0).Next(State{Size: int64(len(data))})
		var refused *UnsupportedError
		if !errors.As(err, &refused) || refused.Feature != c.feature || !strings.Contains(err.Error(), c.says) {
			t.Errorf("version %d with %s: %v", c.version, c.parameters, err)
		}
	}
}

// outcome names the error that ended a Reader's entries.
func outcome(r *Reader, err error) string {
	var damage *DamageError
	switch {
	case errors.Is(err, ErrPending):
		return "pending"
	case errors.Is(err, io.EOF) && r.Torn() != nil:
		return "torn"
	case errors.Is(err, io.EOF):
		return "end"
	case errors.As(err, &damage) && damage.Segment == r.segment:
		return "damage"
	}
	return err.Error()
}

func TestHeaders(t *testing.T) {
	good := header(testSegment, "{}")
	for _, c := range []struct {
		name                string
		data                []byte
		live, final, synced string
	}{
		{"only a header", good, "pending", "end", "damage"},
		{"empty", nil, "pending", "end", "damage"},
		{"zeros", make([]byte, 100), "pending", "torn", "damage"},
		{"cut short", good[:17], "pending", "damage", "damage"},
		{"wrong checksum", append(slices.Clone(good[:19]), 0), "pending", "damage", "damage"},
		{"another id", header(Segment{7, 1}, "{}"), "damage", "damage", "damage"},
		{"another version", header(Segment{8, testSegment.ID}, "{}"), "damage", "damage", "damage"},
		{"not JSON", header(testSegment, "{"), "damage", "damage", "damage"},
	} {
		size := int64(len(c.data))
		for state, want := range map[State]string{{size, 0, false}: c.live, {size, 0, true}: c.final, {size, 50, false}: c.synced} {
			r := NewReader(bytes.NewReader(c.data), testSegment, Early, 0)
			if _, err := r.Next(state); outcome(r, err) != want {
				t.Errorf("%s, %+v: got %v, want %s", c.name, state, err, want)
			}
		}
	}
}
