package cdclog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"cqlflow/codec/commitlog"
	"cqlflow/functions"
	"cqlflow/functions/source"
)

var orders = testTable{"shop", "orders", 1, 10, true, []string{"v"}}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fakeNode struct {
	mu       sync.Mutex
	info     NodeInfo
	snapshot Snapshot
	down     bool
}

func (n *fakeNode) change(edit func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit()
}

func (n *fakeNode) has(tables ...testTable) {
	n.change(func() { n.snapshot.Keyspaces, n.info.SchemaVersion = schemasOf(tables...), fmt.Sprint(tables) })
}

func (n *fakeNode) Describe(context.Context) (NodeInfo, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.down {
		return NodeInfo{}, errors.New("connection refused")
	}
	return n.info, nil
}

func (n *fakeNode) Schema(ctx context.Context) (snapshot Snapshot, err error) {
	info, err := n.Describe(ctx)
	n.change(func() { snapshot = n.snapshot })
	snapshot.HostID, snapshot.Version = info.HostID, info.SchemaVersion
	return snapshot, err
}

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (w *transcript) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.Write(p)
}

func (w *transcript) count(text string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Count(w.text.String(), text)
}

// A rig is a fake node's directories and a Log on them, in fake time. It captures the keyspace shop.
type rig struct {
	*testing.T
	Options
	commitLog string
	node      *fakeNode
	logged    transcript
	log       *Log
	last      source.Position
	tables    []*commitlog.Table // of the updates read
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		root := t.TempDir()
		r := &rig{T: t, commitLog: filepath.Join(root, "commitlog"), node: &fakeNode{info: NodeInfo{HostID: "one"}}}
		r.Options = Options{Directory: filepath.Join(root, "cdc_raw"), StateDirectory: filepath.Join(root, "state"), Node: r.node,
			Wants:     func(keyspace, _ string) bool { return keyspace == "shop" },
			Discovers: func(keyspace string) bool { return keyspace == "shop" || keyspace == "" },
			Retry:     functions.Retry{InitialInterval: time.Second, MaxInterval: time.Second, MaxRetries: -1},
			Log:       slog.New(slog.NewTextHandler(&r.logged, nil))}
		check(t, errors.Join(os.Mkdir(r.Directory, 0o700), os.Mkdir(r.commitLog, 0o700)))
		r.node.has(orders)
		defer r.close()
		test(r)
	})
}

func (r *rig) segment(id int64) *liveSegment {
	return newLiveSegment(r.T, r.Directory, r.commitLog, id, "{}")
}

func (r *rig) open() {
	r.Helper()
	r.close()
	var err error
	r.log, err = Open(r.Context(), r.Options)
	check(r.T, err)
}

// begin has a first run, which takes the DDL of the tables there are, and returns its segment.
func (r *rig) begin() *liveSegment {
	r.Helper()
	s := r.segment(10)
	r.open()
	r.want("create orders")
	r.commit()
	return s
}

func (r *rig) close() {
	if r.log != nil {
		check(r.T, r.log.Close())
		r.log = nil
	}
}

// read returns the DDL and the keys that come within a span. It gives Next short deadlines, as a caller with
// timers of its own does.
func (r *rig) read(span time.Duration) (lines []string, err error) {
	promised := false
	for end := time.Now().Add(span); time.Now().Before(end); {
		ctx, cancel := context.WithTimeout(r.Context(), 70*time.Millisecond)
		began := time.Now()
		entry, err := r.log.Next(ctx)
		if promised && time.Since(began) > 0 {
			r.Errorf("Next waited %v after an entry that said More", time.Since(began))
		}
		promised = err == nil && entry.More
		if cancel(); errors.Is(err, context.DeadlineExceeded) {
			continue
		} else if err != nil {
			return lines, err
		}
		for _, ddl := range entry.DDL {
			lines = append(lines, ddl.Op+" "+ddl.Table.Name)
		}
		for _, u := range entry.Updates {
			lines, r.tables = append(lines, string(u.Key)), append(r.tables, u.Table)
		}
		r.last = entry.Position
	}
	return lines, nil
}

func (r *rig) want(lines ...string) {
	r.Helper()
	r.wantWithin(time.Second, lines...)
}

func (r *rig) wantWithin(span time.Duration, lines ...string) {
	r.Helper()
	if got, err := r.read(span); err != nil || !slices.Equal(got, lines) {
		r.Fatalf("got %q, %v; want %q", got, err, lines)
	}
}

// wantDamage expects some lines and then an error that lasts.
func (r *rig) wantDamage(text string, lines ...string) *DamageError {
	r.Helper()
	got, err := r.read(time.Second)
	damage, ok := errors.AsType[*DamageError](err)
	if !ok || !strings.Contains(err.Error(), text) || !slices.Equal(got, lines) {
		r.Fatalf("got %q, %v; want %q and damage about %q", got, err, lines, text)
	}
	if _, again := r.log.Next(r.Context()); !errors.Is(again, err) {
		r.Fatalf("the next call gave %v", again)
	}
	return damage
}

func (r *rig) commit() {
	r.log.Commit(r.last)
	time.Sleep(time.Second)
	synctest.Wait()
}

// wantFiles checks which segments have a log or an index in cdc_raw.
func (r *rig) wantFiles(ids ...int64) {
	r.Helper()
	segments, err := listSegments(r.Directory)
	check(r.T, err)
	var got []int64
	for _, s := range segments {
		got = append(got, s.ID)
	}
	if !slices.Equal(got, ids) {
		r.Fatalf("cdc_raw holds %v, want %v", got, ids)
	}
}

func (r *rig) wantLogged(text string, times int) {
	r.Helper()
	if got := r.logged.count(text); got != times {
		r.Errorf("%q was logged %d times, want %d", text, got, times)
	}
}
