package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	ordersFile   = "../../configs/orders.yaml"
	ordersSchema = "../../configs/orders.cql"
)

type result struct {
	code           int
	stdout, stderr string
}

func cqlflow(t *testing.T, stdin string, args ...string) result {
	var stdout, stderr strings.Builder
	root := newRoot()
	root.SetArgs(append([]string{}, args...)) // nil would mean the test's own
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	return result{execute(t.Context(), root), stdout.String(), stderr.String()}
}

func (r result) want(t *testing.T, code int, stdout, inStderr string) {
	t.Helper()
	if r.code != code || r.stdout != stdout || !strings.Contains(r.stderr, inStderr) || inStderr == "" && r.stderr != "" {
		t.Errorf("got exit code %d, standard error %q and\n%s\nwant %d, %q and\n%s", r.code, r.stderr, r.stdout, code, inStderr, stdout)
	}
}

func save(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestVersion(t *testing.T) { cqlflow(t, "", "--version").want(t, 0, "cqlflow version dev\n", "") }

func TestHelp(t *testing.T) {
	for _, args := range [][]string{{}, {"--help"}, {"help", "run"}, {"dlq", "replay", "-h"}} {
		if r := cqlflow(t, "", args...); r.code != 0 || !strings.Contains(r.stdout, "Usage:") {
			t.Errorf("%v gave %+v", args, r)
		}
	}
}

func TestBadUsage(t *testing.T) {
	try := func(more ...string) []string { return append([]string{"try", ordersFile, "--schema"}, more...) }
	for message, args := range map[string][]string{
		`unknown command "rnu"`:                {"rnu"},
		"Run 'cqlflow run --help'":             {"run"},
		"unknown flag: --fast":                 {"run", ordersFile, "--fast"},
		`invalid argument "5"`:                 {"run", ordersFile, "--until-idle", "5"},
		"--until-idle takes a positive time":   {"run", ordersFile, "--until-idle", "0s"},
		"second.yaml":                          {"run", "first.yaml", "second.yaml"},
		"broken.yaml:2":                        {"run", save(t, "broken.yaml", "name: a\n\tinputs: b\n")},
		"say what to do":                       {"dlq"},
		`unknown command "lsit"`:               {"dlq", "lsit", ordersFile},
		"Run 'cqlflow dlq list --help'":        {"dlq", "list"},
		"dlq list is for sinks":                {"dlq", "list", save(t, "source.yaml", "cdc: {role: merger, include: a}\ndeadLetterTopic: dead\n"), "--set", "port=none"},
		"Run 'cqlflow health --help'":          {"health", "now"},
		"accepts 1 arg(s), received 2":         {"try", ordersFile, ordersSchema},
		"none.cql":                             try("none.cql"),
		"empty.cql has no CREATE TABLE":        try(save(t, "empty.cql", "")),
		"bad.cql: line 2":                      try(save(t, "bad.cql", "\nCRATE TABLE t (id int PRIMARY KEY);")),
		"has no table shop.orders; it has [t]": try(save(t, "other.cql", "CREATE TABLE t (id int PRIMARY KEY);")),
		"key=value":                            try(ordersSchema, "--set", "verbose"),
		"did you mean total?":                  try(ordersSchema, "--set", "topic.orders.shop.orders.mapping=id=key, totl=value.total"),
	} {
		t.Run(message, func(t *testing.T) { cqlflow(t, "", args...).want(t, exitUsage, "", message) })
	}
}
