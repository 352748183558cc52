package servers

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestCachedFillsOnceAndForgetsAFailure(t *testing.T) {
	t.Setenv("CQLFLOW_CACHE", t.TempDir())
	broken := errors.New("download broke")
	_, err := Cached(t.Context(), "jars", func(dir string) error {
		return errors.Join(writeFiles(dir, map[string]string{"half": ""}), broken)
	})
	if !errors.Is(err, broken) {
		t.Fatalf("got %v, want %v", err, broken)
	}

	var fills atomic.Int32
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			dir, err := Cached(t.Context(), "jars", func(dir string) error {
				fills.Add(1)
				return writeFiles(dir, map[string]string{"whole": ""})
			})
			if files, _ := os.ReadDir(dir); err != nil || len(files) != 1 || files[0].Name() != "whole" {
				t.Errorf("got %v, %v", files, err)
			}
		})
	}
	callers.Wait()
	if fills.Load() != 1 {
		t.Errorf("filled %d times", fills.Load())
	}
}

func TestAMissingToolIsNamed(t *testing.T) {
	path := t.TempDir()
	t.Setenv("PATH", path)
	t.Setenv("CQLFLOW_CACHE", t.TempDir())
	for _, tool := range []string{"java", "mvn"} {
		if _, err := StartKafka(t.Context(), Options{}); err == nil || !strings.Contains(err.Error(), tool+" is not on PATH") {
			t.Errorf("without %s: %v", tool, err)
		}
		check(t, os.WriteFile(filepath.Join(path, tool), nil, 0o755))
	}
}
