package verify

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestSpillSortsStablyThroughSeveralLevels(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := &spill{directory: t.TempDir(), runBytes: 100, compare: bytes.Compare}
	defer s.close()
	var want [][2]string
	for range 2 { // it can be added to after it has been read
		for range 600 {
			record := [2]string{fmt.Sprint(random.IntN(50)), fmt.Sprint(len(want), strings.Repeat("x", random.IntN(40)))}
			if err := s.add(t.Context(), []byte(record[0]), []byte(record[1])); err != nil {
				t.Fatal(err)
			}
			want = append(want, record)
		}
		var got [][2]string
		err := merge(t.Context(), func(key, body []byte) error {
			got = append(got, [2]string{string(key), string(body)})
			return nil
		}, s)
		slices.SortStableFunc(want, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("%v\n got %v\nwant %v", err, got, want)
		}
	}
	if s.runs[0].level == 0 || len(s.runs) >= 2*fanIn {
		t.Errorf("%d runs are open, the first of level %d", len(s.runs), s.runs[0].level)
	}
}

func TestSpillSaysWhatToDoWithoutRoom(t *testing.T) {
	s := &spill{directory: filepath.Join(t.TempDir(), "gone"), runBytes: 100, compare: bytes.Compare}
	if err := s.add(t.Context(), []byte("a"), nil); err != nil {
		t.Fatal(err)
	}
	if err := s.release(t.Context()); err == nil || !strings.Contains(err.Error(), "--temp-dir") {
		t.Errorf("got %v", err)
	}
}
