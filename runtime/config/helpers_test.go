package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

const (
	// table is the least that a file needs. Tests put it last, so that their own lines count from 1.
	table     = "\ntopic.t.ks.tb.mapping: id=key\n"
	withKafka = "\nkafka.bootstrap.servers: k:9092"
	canary    = "Canary7x"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func writeFile(t *testing.T, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, data, 0o600))
	return path
}

// clean loads YAML that must have no problems.
func clean(t *testing.T, text string, o Options) *Config {
	t.Helper()
	c, problems := Parse("f.yaml", []byte(text), o)
	if len(problems) > 0 {
		t.Fatalf("unexpected problems: %q", problems)
	}
	return c
}

// wantProblems checks that the problems are as many as the patterns, that each starts as its
// pattern does, where "…" skips text, and that none shows the canary.
func wantProblems(t *testing.T, problems Problems, patterns ...string) {
	t.Helper()
	ok := len(problems) == len(patterns) && !strings.Contains(strings.ToLower(fmt.Sprint(problems)), strings.ToLower(canary))
	for i := 0; ok && i < len(patterns); i++ {
		parts := strings.Split(patterns[i], "…")
		var rest string
		rest, ok = strings.CutPrefix(strings.TrimPrefix(problems[i].String(), "f.yaml:"), parts[0])
		for _, part := range parts[1:] {
			if ok {
				_, rest, ok = strings.Cut(rest, part)
			}
		}
	}
	if !ok {
		t.Errorf("got  %q\nwant %q", problems, patterns)
	}
}
