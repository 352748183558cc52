package source

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"cqlflow/codec/change"
	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
	"cqlflow/functions"
)

func newTable(name, columns string) *commitlog.Table {
	tables, err := cql.ParseSchema("CREATE TABLE " + name + " (" + columns + ");")
	if err != nil {
		panic(err)
	}
	return commitlog.NewTable(commitlog.TableID{1}, tables[0], nil)
}

var items = newTable("shop.items", "p int, c int, l list<int>, s text STATIC, v text, PRIMARY KEY (p, c)")

// The indexes of items' other columns.
const (
	listColumn = iota + 2
	staticColumn
	textColumn
)

func number(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

func partition(p int) commitlog.Update {
	return commitlog.Update{Table: items, Key: number(p), KeyValues: [][]byte{number(p)}}
}

func inRow(p, c int, row commitlog.Row) commitlog.Update {
	u := partition(p)
	row.Clustering = [][]byte{number(c)}
	u.Rows = []commitlog.Row{row}
	return u
}

func update(p, c int, v string, time int64) commitlog.Update {
	return inRow(p, c, commitlog.Row{Cells: []commitlog.Cell{{Column: textColumn, Value: []byte(v), Timestamp: time}}})
}

func deleteRow(p, c int, time int64) commitlog.Update {
	return inRow(p, c, commitlog.Row{Deletion: commitlog.Deletion{Timestamp: time, Deleted: true}})
}

func deleteAll(p int, time int64) commitlog.Update {
	u := partition(p)
	u.Deletion = commitlog.Deletion{Timestamp: time, Deleted: true}
	return u
}

func appendToList(p, c int, time int64) commitlog.Update {
	return inRow(p, c, commitlog.Row{Cells: []commitlog.Cell{{Column: listColumn, Path: make([]byte, 16), Value: number(2), Timestamp: time}}})
}

func stored(p, c int, v string, time int64) *StoredRow {
	return &StoredRow{
		Values:     [][]byte{number(p), number(c), nil, nil, []byte(v)},
		WriteTimes: []int64{NoWriteTime, NoWriteTime, NoWriteTime, NoWriteTime, time},
	}
}

// A rig is the log, the database and the broker of a source, in a bubble with a fake clock.
type rig struct {
	t *testing.T
	Options
	entries   chan *Entry
	serial    uint64
	committed atomic.Uint64
	stop      context.CancelFunc
	result    chan error

	mu      sync.Mutex
	answer  func(Selection) ([]*StoredRow, error)
	calls   [][]string // the messages of each Publish
	holding bool       // acknowledgements wait in held
	held    []func(error)
}

func settingsFor(c Capture) Settings {
	if c.MaxMessageBytes == 0 {
		c.MaxMessageBytes = 1 << 20
	}
	c.Formats = cql.DefaultFormats()
	return Settings{
		Discovered: c, TopicTemplate: "%TABLE%",
		Retry: functions.Retry{InitialInterval: time.Second, MaxInterval: time.Second, MaxRetries: -1},
	}
}

// withRig runs a test against a source, which starts with the first write.
func withRig(t *testing.T, c Capture, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, entries: make(chan *Entry, 1000), result: make(chan error, 1)}
		r.Options = Options{Settings: settingsFor(c), Log: r, Rows: r, Publisher: r, Stats: new(Stats), Logger: slog.New(slog.DiscardHandler)}
		r.holds()
		test(r)
	})
}

// write logs each update as an entry, and lets the source do all that it can at once.
func (r *rig) write(updates ...commitlog.Update) {
	for _, u := range updates {
		r.log(Entry{Updates: []commitlog.Update{u}})
	}
}

func (r *rig) log(e Entry) {
	if r.stop == nil {
		var ctx context.Context
		ctx, r.stop = context.WithCancel(r.t.Context())
		go func() { r.result <- Run(ctx, r.Options); close(r.result) }()
		r.t.Cleanup(func() { <-r.result })
	}
	r.serial++
	e.Position.Serial = r.serial
	r.entries <- &e
	synctest.Wait()
}

func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) Next(ctx context.Context) (*Entry, error) {
	select {
	case e := <-r.entries:
		return e, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (r *rig) CaughtUp() bool { return len(r.entries) == 0 }

func (r *rig) Commit(p Position) {
	if before := r.committed.Swap(p.Serial); before >= p.Serial {
		r.t.Errorf("committed %d after %d", p.Serial, before)
	}
}

func (r *rig) answerWith(answer func(Selection) ([]*StoredRow, error)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

// holds makes these rows the table. A range is taken for its whole partition.
func (r *rig) holds(rows ...*StoredRow) {
	r.answerWith(func(s Selection) ([]*StoredRow, error) {
		return slices.DeleteFunc(slices.Clone(rows), func(row *StoredRow) bool {
			return !slices.EqualFunc(row.Values[:len(s.Key)], s.Key, change.SameValue)
		}), nil
	})
}

func (r *rig) Read(_ context.Context, s Selection, visit func(*StoredRow) bool) error {
	r.mu.Lock()
	answer := r.answer
	r.mu.Unlock()
	rows, err := answer(s)
	for _, row := range rows {
		if !visit(row) {
			break
		}
	}
	return err
}

func (r *rig) Topic(_ context.Context, spec functions.TopicSpec) (functions.Topic, error) {
	return spec.Name, nil
}

func (r *rig) Close(context.Context) {}

func (r *rig) Publish(_ context.Context, messages []functions.Outgoing, done func(error)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var call []string
	for _, m := range messages {
		text := fmt.Sprintf("%s %s %s", m.Topic, m.Key, m.Value)
		if m.Value == nil {
			text += "null"
		}
		for _, h := range m.Headers {
			text += fmt.Sprintf(" %s=%s", h.Name, h.Value)
		}
		call = append(call, text)
	}
	if r.calls = append(r.calls, call); r.holding {
		r.held = append(r.held, done)
	} else {
		done(nil)
	}
	return nil
}

// want requires the messages since it was last called. Each pattern has parts, between "..", that
// its message must hold.
func (r *rig) want(patterns ...string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	got := slices.Concat(r.calls...)
	r.calls = nil
	if !slices.EqualFunc(got, patterns, func(message, pattern string) bool {
		return !slices.ContainsFunc(strings.Split(pattern, ".."), func(part string) bool { return !strings.Contains(message, part) })
	}) {
		r.t.Errorf("published:\n%.2000s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(patterns, "\n"))
	}
}

func (r *rig) wantCommitted(serial uint64) {
	r.t.Helper()
	if got := r.committed.Load(); got != serial {
		r.t.Errorf("committed up to entry %d, want %d", got, serial)
	}
}

func (r *rig) wantFailure(part string) {
	r.t.Helper()
	if err := <-r.result; err == nil || !strings.Contains(err.Error(), part) {
		r.t.Errorf("Run returned %v, want %q", err, part)
	}
}
