// Segments remakes the fixtures of codec/commitlog. It runs a workload on real nodes, and saves their
// commit logs beside what they then answer to SELECT.
//
//	JAVA11_HOME=... go run ./integration/segments [fixture ...]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"

	"cqlflow/integration/servers"
)

// A fixture is one start of a node, which fixes the release, the log's version and the compressor.
type fixture struct {
	release    string
	compressor string
	version8   bool
}

var fixtures = map[string]fixture{
	"4.0-snappy":  {release: servers.Cassandra40, compressor: "SnappyCompressor"},
	"4.1-lz4":     {release: servers.Cassandra41, compressor: "LZ4Compressor"},
	"4.1-deflate": {release: servers.Cassandra41, compressor: "org.apache.cassandra.io.compress.DeflateCompressor"},
	"5.0-plain":   {release: servers.Cassandra50},
	"5.0-v8-zstd": {release: servers.Cassandra50, compressor: "ZstdCompressor", version8: true},
}

func main() {
	out := flag.String("out", filepath.Join("codec", "commitlog", "testdata"), "the directory that holds the fixtures")
	flag.Parse()
	if err := run(*out, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(out string, names []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if _, err := os.Stat(out); err != nil {
		return fmt.Errorf("%w; run from the repository's root, or give -out", err)
	}
	all := slices.Sorted(maps.Keys(fixtures))
	if len(names) == 0 {
		names = all
	}
	for _, name := range names {
		f, ok := fixtures[name]
		if !ok {
			return fmt.Errorf("there is no fixture %q; the choices are %v", name, all)
		}
		fmt.Println("Making", name)
		if err := f.make(ctx, filepath.Join(out, name)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func (f fixture) make(ctx context.Context, dir string) (err error) {
	node, err := servers.StartCassandra(ctx, servers.Options{Version: f.release, Config: f.config(), QuickStart: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	answers, err := f.exercise(ctx, node.Address)
	if err != nil {
		return err
	}
	if err := node.Stop(); err != nil { // which completes the last segment
		return err
	}
	return save(dir, node.CDCDirectory(), answers)
}

func (f fixture) config() []string {
	lines := []string{
		"commitlog_segment_size_in_mb: 2",
		"commitlog_sync_period_in_ms: 500", // for many sections
		"enable_materialized_views: true",
	}
	for _, kind := range []string{"", "read_", "range_", "write_", "counter_write_", "truncate_"} {
		lines = append(lines, kind+"request_timeout_in_ms: 120000") // for busy machines
	}
	if f.compressor != "" {
		lines = append(lines, fmt.Sprintf("commitlog_compression: [{class_name: %s}]", f.compressor))
	}
	if f.version8 {
		lines = append(lines, "storage_compatibility_mode: NONE")
	}
	return lines
}
