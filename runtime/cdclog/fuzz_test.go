package cdclog

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// FuzzStateFile checks that a file which is torn, or has bytes overwritten, gives what was saved or
// an error that names it. A CRC-32 notices any change of up to four bytes in a row.
func FuzzStateFile(f *testing.F) {
	path, saved := filepath.Join(f.TempDir(), positionsFile), positions{HostID: "host", Segments: map[int64]record{7: {}}}
	if err := writeStateFile(path, saved); err != nil {
		f.Fatal(err)
	}
	whole, err := os.ReadFile(path)
	if err != nil {
		f.Fatal(err)
	}
	for at := range uint8(len(whole)) {
		f.Add(at, []byte("2"), at%4 == 0)
	}
	f.Fuzz(func(t *testing.T, at uint8, patch []byte, torn bool) {
		data, from := slices.Clone(whole), min(int(at), len(whole))
		if torn {
			data = append(data[:from], make([]byte, len(patch))...) // a crash can leave zeros after the tear
		} else {
			copy(data[from:], patch[:min(len(patch), 4)])
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		var got positions
		switch err := readStateFile(path, &got); {
		case err == nil && !reflect.DeepEqual(got, saved):
			t.Fatalf("%q gave %+v", data, got)
		case err != nil && (bytes.Equal(data, whole) || !strings.Contains(err.Error(), path)):
			t.Fatalf("%q gave %v", data, err)
		}
	})
}
