package cdclog

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"cqlflow/codec/commitlog"
)

func TestAnIndexIsNeverSplicedFromTwoOfItsVersions(t *testing.T) {
	path := filepath.Join(t.TempDir(), "index")
	check(t, os.WriteFile(path, nil, 0o600))
	var node sync.WaitGroup
	defer node.Wait()
	done := make(chan struct{})
	node.Go(func() {
		defer close(done)
		for i := range 2000 {
			if err := os.WriteFile(path, []byte([]string{"8214", "14985"}[i%2]), 0o600); err != nil {
				t.Error(err)
			}
		}
	})
	for rewriting := true; rewriting; {
		select {
		case <-done:
			rewriting = false
		default:
		}
		text, err := readIndex(path)
		check(t, err)
		if index, _ := commitlog.ParseIndex(text); index.Offset > 14985 || !rewriting && index.Offset != 14985 {
			t.Fatalf("read %q", text)
		}
	}
}
