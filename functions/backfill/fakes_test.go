package backfill

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cqlflow/codec/change"
	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
	"cqlflow/functions"
	"cqlflow/functions/source"
)

func newTable(id byte) *commitlog.Table {
	number := &cql.Type{Kind: cql.Bigint}
	return &commitlog.Table{ID: commitlog.TableID{id}, Table: &cql.Table{Keyspace: "ks", Name: fmt.Sprint("t", id), Columns: []cql.Column{
		{Name: "p", Type: number, Role: cql.PartitionKey}, {Name: "c", Type: number, Role: cql.Clustering},
		{Name: "s", Type: number, Role: cql.Static}, {Name: "v", Type: &cql.Type{Kind: cql.Blob}, Role: cql.Regular},
	}}}
}

func number(n int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// A world is a cluster, a catalog and a state directory, all of whose tables have the same rows.
type world struct {
	t       *testing.T
	options Options
	table   *commitlog.Table

	mu       sync.Mutex
	captured []Captured
	rows     []Row
	ring     Ring
	outage   error
	queries  []Query
	saved    []byte
	requests []Request
	unread   error // of a request beside those
	logged   strings.Builder
}

// newWorld has one node, and partitions of so many rows each.
func newWorld(t *testing.T, partitions, rows int) *world {
	w := &world{t: t, table: newTable(1), ring: Ring{Nodes: 1, Local: Ranges{WholeRing}, Own: Ranges{WholeRing}}, saved: []byte("{}")}
	w.captured = []Captured{{Table: w.table}}
	w.options = Options{Catalog: w, Database: w, Store: w, Logger: slog.New(slog.NewTextHandler(w, nil)), Settings: &source.Settings{
		Include: []*regexp.Regexp{regexp.MustCompile(".*")}, Discovered: source.Capture{Content: "change", Backfill: true},
		Retry: functions.Retry{InitialInterval: time.Second, MaxInterval: time.Second, MaxRetries: -1},
	}}
	for p := range partitions {
		for c := range rows {
			w.rows = append(w.rows, Row{int64(uint64(p+1) * 0x9e3779b97f4a7c15), number(p),
				[]change.Stored{{Data: number(p)}, {Data: number(c)}, {}, {Data: []byte("value")}}})
		}
	}
	slices.SortStableFunc(w.rows, func(a, b Row) int { return cmp.Compare(a.Token, b.Token) })
	return w
}

func (w *world) with(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) Write(text []byte) (n int, err error) {
	w.with(func() { n, err = w.logged.Write(text) })
	return n, err
}

func (w *world) timesLogged(text string) (n int) {
	w.with(func() { n = strings.Count(w.logged.String(), text) })
	return n
}

func (w *world) Captured() (captured []Captured) {
	w.with(func() { captured = w.captured })
	return captured
}

func (w *world) Ring(context.Context, string) (ring Ring, err error) {
	w.with(func() { ring, err = w.ring, w.outage })
	return ring, err
}

func (w *world) Scan(_ context.Context, q Query) (*Page, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queries = append(w.queries, q); w.outage != nil {
		return nil, w.outage
	}
	page, from := new(Page), 0
	if q.From != nil {
		from = int(binary.BigEndian.Uint64(q.From))
	}
	for i := from; i < len(w.rows) && page.Next == nil; i++ {
		if row := w.rows[i]; row.Token > q.Range.After && row.Token <= q.Range.Last {
			if page.Rows = append(page.Rows, row); len(page.Rows) == q.Rows {
				page.Next = number(i + 1)
			}
		}
	}
	return page, nil
}

func (w *world) Load() (state State, err error) {
	w.with(func() { err = json.Unmarshal(w.saved, &state) })
	return state, err
}

func (w *world) Save(state State) (err error) {
	w.with(func() { w.saved, err = json.Marshal(state) })
	return err
}

func (w *world) Requests() (requests []Request, err error) {
	w.with(func() { requests, err = slices.Clone(w.requests), w.unread })
	return requests, err
}

func (w *world) Remove(r Request) error {
	w.with(func() { w.requests = slices.DeleteFunc(w.requests, func(other Request) bool { return other == r }) })
	return nil
}

func (w *world) ask(r Request) { w.with(func() { w.requests = append(w.requests, r) }) }

// A run is a source that follows a Log.
type run struct {
	*Log
	t *testing.T
	// seen counts the changes for each key.
	seen    map[string]int
	total   int
	stalled bool // the broker acknowledges nothing
	last    source.Position
}

func (w *world) start() *run {
	l, err := Open(w.t.Context(), w.options)
	if err != nil {
		w.t.Fatal(err)
	}
	r := &run{Log: l, t: w.t, seen: map[string]int{}}
	w.t.Cleanup(r.stop)
	return r
}

func (r *run) stop() {
	if err := r.Close(); err != nil {
		r.t.Error(err)
	}
}

// follow takes entries for a time, or until it has so many changes in all. Deadlines keep interrupting Next.
func (r *run) follow(long time.Duration, most int) *run {
	r.t.Helper()
	for end := time.Now().Add(long); time.Now().Before(end) && r.total < most; {
		ctx, cancel := context.WithTimeout(r.t.Context(), 30*time.Millisecond)
		entry, err := r.Next(ctx)
		if timedOut := ctx.Err() != nil; err != nil && !timedOut {
			r.t.Fatal(err)
		}
		if cancel(); err != nil {
			continue
		}
		for _, c := range entry.Changes {
			r.seen[fmt.Sprint(c.Table.Name, c.Events[0].Key)]++
			r.total++
		}
		if r.last = entry.Position; !r.stalled {
			r.Commit(r.last)
		}
	}
	return r
}

const all = 1 << 30

// want follows the log for a while, and requires it to have ended with so many keys, each once.
func (r *run) want(keys int) *run {
	r.t.Helper()
	if r.follow(8*time.Second, all); len(r.seen) != keys || r.total != keys || !r.CaughtUp() {
		r.t.Fatalf("got %d changes of %d keys, want %d; progress %v", r.total, len(r.seen), keys, r.Progress())
	}
	return r
}

func (r *run) forget() *run {
	r.seen, r.total = map[string]int{}, 0
	return r
}
