package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"cqlflow/integration/servers"
	"cqlflow/runtime/cdclog"
)

// TestCDCLog has a node of its own, since the tailer deletes what it has read.
func TestCDCLog(t *testing.T) {
	server := servers.PrivateCassandra(t, servers.Options{QuickStart: true, Heap: "512m",
		Config: []string{"commitlog_sync_period_in_ms: 1000", "commitlog_segment_size_in_mb: 1", "cdc_total_space_in_mb: 64"}})
	for _, test := range []struct {
		name string
		run  func(*tailRig)
	}{
		{"settings", tailReadsSettings},
		{"running", func(r *tailRig) { tailFollowsSchemaChanges(r, "running", false) }},
		{"stopped", func(r *tailRig) { tailFollowsSchemaChanges(r, "stopped", true) }},
		{"unkept", tailMissesNothingOfUnkeptSegments},
		{"modes", tailCrossesSegments},
		{"killed", tailSurvivesKill},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newTailRig(t, server, test.name)
			r.options.FailoverPolicy = "NONE"
			r.open()
			r.options.FailoverPolicy = "BACKLOG"
			test.run(r)
		})
	}
}

func tailReadsSettings(r *tailRig) {
	info, err := r.node.Describe(r.Context())
	r.must(err)
	var hostID string
	r.must(r.db.Query("SELECT host_id FROM system.local").Scan(&hostID))
	if info.HostID != hostID || info.TotalSpace != 64<<20 || info.SegmentSize != 1<<20 || info.SyncPeriod != time.Second ||
		info.CDCDisabled || info.DropsSegments {
		r.Errorf("got %+v", info)
	}
	r.close()
	r.options.Directory = filepath.Join(r.TempDir(), "logs")
	r.must(os.Symlink(filepath.Join(r.server.Dir, "data", "commitlog"), r.options.Directory))
	if _, err := cdclog.Open(r.Context(), r.options); err == nil || !strings.Contains(err.Error(), "the node's commit log directory") {
		r.Errorf("got %v", err)
	}
}

func tailFollowsSchemaChanges(r *tailRig, keyspace string, stopped bool) {
	steps := []struct {
		statements string
		want       []string
	}{
		{"CREATE TYPE $.point (x int); CREATE TABLE $.t (k int PRIMARY KEY, a text, p frozen<point>) WITH cdc = true; INSERT INTO $.t (k, a) VALUES (1, 'a')",
			[]string{"create t", "t 1 a='a'"}},
		{"ALTER TABLE $.t ADD b int; INSERT INTO $.t (k, b) VALUES (2, 2)", []string{"alter t", "t 2 b=2"}},
		{"ALTER TABLE $.t ADD c int; ALTER TABLE $.t DROP c; INSERT INTO $.t (k, b) VALUES (3, 3)", []string{"alter t", "alter t", "t 3 b=3"}},
		{"ALTER TABLE $.t RENAME k TO id; INSERT INTO $.t (id, b) VALUES (4, 4)", []string{"alter t", "t 4 b=4"}},
		{"ALTER TYPE $.point ADD y int; INSERT INTO $.t (id, p) VALUES (5, {x: 1, y: 2})", []string{"alter t", "t 5 p={x: 1, y: 2}"}},
		{"CREATE TABLE $.plain (k int PRIMARY KEY, v int); " +
			"BEGIN BATCH INSERT INTO $.plain (k, v) VALUES (6, 0) INSERT INTO $.t (id, b) VALUES (6, 6) APPLY BATCH", []string{"t 6 b=6"}},
		{"TRUNCATE $.t; INSERT INTO $.t (id, b) VALUES (7, 7)", []string{"truncate t", "t 7 b=7"}},
		{"DROP TABLE $.t; CREATE TABLE $.t (k text PRIMARY KEY, b float) WITH cdc = true; INSERT INTO $.t (k, b) VALUES ('k', 1.5)",
			[]string{"drop t", "create t", "t 'k' b=1.5"}},
		{"ALTER TABLE $.t WITH cdc = false; INSERT INTO $.t (k, b) VALUES ('unseen', 0); " +
			"CREATE TABLE $.late (k int PRIMARY KEY); ALTER TABLE $.late WITH cdc = true; INSERT INTO $.late (k) VALUES (8)",
			[]string{"alter t", "create late", "late 8"}},
	}
	if stopped {
		r.close()
	}
	var all []string
	for _, step := range steps {
		r.exec(strings.Split(strings.ReplaceAll(step.statements, "$", keyspace), "; ")...)
		if all = append(all, step.want...); !stopped {
			r.want(step.want...)
		}
	}
	if stopped {
		r.open()
		r.want(all...)
	}
}

// Dropping a table ends a segment, and the node discards it if it holds no changes.
func tailMissesNothingOfUnkeptSegments(r *tailRig) {
	endSegment := func() { r.exec("CREATE TABLE unkept.x (k int PRIMARY KEY)", "DROP TABLE unkept.x") }
	r.exec("CREATE TABLE unkept.t (k int PRIMARY KEY) WITH cdc = true", "INSERT INTO unkept.t (k) VALUES (1)")
	r.want("create t", "t 1")
	endSegment()
	r.close()
	r.exec("ALTER TABLE unkept.t ADD v int", "CREATE TABLE unkept.lost (k int PRIMARY KEY) WITH cdc = true")
	endSegment()
	r.exec("INSERT INTO unkept.t (k, v) VALUES (2, 2)")
	r.open()
	got := r.read(3)
	if slices.Sort(got); !slices.Equal(got, []string{"alter t", "create lost", "t 2 v=2"}) {
		r.Fatalf("got %q", got)
	}

	r.close()
	endSegment()
	r.exec("CREATE TABLE unkept.brief (k int PRIMARY KEY) WITH cdc = true")
	endSegment()
	r.exec("INSERT INTO unkept.brief (k) VALUES (3)", "DROP TABLE unkept.brief")
	r.open()
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	var err error
	for err == nil {
		_, err = r.log.Next(ctx)
	}
	if _, isDamage := errors.AsType[*cdclog.DamageError](err); !isDamage {
		r.Fatalf("a write whose table left no definition gave %v", err)
	}
}

func tailCrossesSegments(r *tailRig) {
	r.exec("CREATE TABLE modes.t (k int PRIMARY KEY, v text) WITH cdc = true")
	r.want("create t")
	const rows = 50
	filler := strings.Repeat("x", 50_000)
	for round, mode := range []string{"early", "durable", "immediate"} {
		r.close()
		r.options.Read = mode
		r.open()
		written := make(chan error, 1)
		go func() {
			var err error
			for k := round * rows; k < (round+1)*rows && err == nil; k++ {
				err = r.db.Query("INSERT INTO modes.t (k, v) VALUES (?, ?)", k, filler).Exec()
			}
			written <- err
		}()
		for i, line := range r.read(rows) {
			if line != fmt.Sprintf("t %d v='%s'", round*rows+i, filler) {
				r.Fatalf("%s: change %d is %.20s", mode, i, line)
			}
		}
		r.must(<-written)
	}
	r.awaitDrained()
}

// awaitDrained reads on, expecting no change, until no finished segment is left.
func (r *tailRig) awaitDrained() {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); ; {
		ctx, cancel := context.WithTimeout(r.Context(), 200*time.Millisecond)
		entry, err := r.log.Next(ctx)
		if cancel(); err == nil && len(entry.Updates) == 0 {
			r.log.Commit(entry.Position)
			continue
		} else if !errors.Is(err, context.DeadlineExceeded) {
			r.Fatalf("got %+v, %v", entry, err)
		}
		left := r.finishedFiles()
		if len(left) == 0 {
			return
		}
		if time.Now().After(deadline) {
			r.Fatalf("still there: %v", left)
		}
	}
}

func (r *tailRig) finishedFiles() (names []string) {
	paths, err := filepath.Glob(filepath.Join(r.options.Directory, "*"))
	r.must(err)
	for _, path := range paths {
		if strings.HasSuffix(path, ".idx") {
			if text, _ := os.ReadFile(path); strings.Contains(string(text), "COMPLETED") {
				names = append(names, path)
			}
		} else if info, err := os.Stat(path); err == nil && info.Sys().(*syscall.Stat_t).Nlink == 1 {
			names = append(names, path)
		}
	}
	return names
}

// The node replays, and links again, the segments that were deleted before it flushed them.
func tailSurvivesKill(r *tailRig) {
	r.exec("CREATE TABLE killed.t (k int PRIMARY KEY, v text) WITH cdc = true")
	filler := strings.Repeat("x", 400_000)
	for k := range 4 {
		r.must(r.db.Query("INSERT INTO killed.t (k, v) VALUES (?, ?)", k, filler).Exec())
	}
	r.read(5)
	r.awaitDrained()
	r.exec("ALTER TABLE killed.t ADD w int", "INSERT INTO killed.t (k, w) VALUES (4, 4)")
	time.Sleep(time.Second) // until the write is under a marker
	r.must(r.server.Kill())
	r.want("alter t", "t 4 w=4")

	r.must(r.server.Start(r.Context()))
	r.connect()
	r.exec("INSERT INTO killed.t (k, w) VALUES (5, 5)")
	r.want("t 5 w=5")
	r.awaitDrained()
	if _, err := r.node.Describe(r.Context()); err != nil {
		_, err = r.node.Describe(r.Context()) // the first may have found the old connection dead
		r.must(err)
	}
}
