package sink

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"cqlflow/codec"
	"cqlflow/codec/cql"
	"cqlflow/functions"
	"cqlflow/mapping"
)

const (
	testSchema = `
		CREATE TABLE ks.lists (id int PRIMARY KEY, n int, l list<int>);
		CREATE TABLE ks.notes (id int PRIMARY KEY, n int, note text);
		CREATE TABLE ks.wide (id int, c int, note text, PRIMARY KEY (id, c));
		CREATE TABLE ks.counts (id int PRIMARY KEY, n counter);`
	someTime = 1_700_000_000_000
)

var testMappings = map[string]string{
	"lists":  "id=key, n=value.n, l=value.l",
	"notes":  "id=key, n=value.n, note=value.note",
	"wide":   "id=key, c=value.n, note=value.note",
	"counts": "id=key, n=value.n",
}

func target(table string) Target {
	return Target{Key: "topic.in.ks." + table, Consistency: "LOCAL_ONE", Spec: mapping.Spec{
		Keyspace: "ks", Table: table, Mapping: testMappings[table], TTL: -1, TTLUnit: time.Second, TimestampUnit: time.Microsecond,
		NullToUnset: true, DeletesEnabled: true, Formats: cql.DefaultFormats(),
	}}
}

func testSettings(tables ...string) Settings {
	s := Settings{
		Topics: map[string][]Target{}, MaxConcurrentRequests: 8, MaxBatchStatements: 32, MaxBufferedBytes: 16 << 20, MaxErrorRate: 1,
		Retry: functions.Retry{InitialInterval: 100 * time.Millisecond, MaxInterval: time.Second, MaxRetries: -1},
	}
	for _, table := range tables {
		s.Topics["in"] = append(s.Topics["in"], target(table))
	}
	return s
}

// message returns one for the row id, without an event time. An empty value is null.
func message(id int, value string) mapping.Message {
	m := mapping.Message{Topic: "in", Key: codec.Payload{Data: fmt.Append(nil, id)}}
	if value != "" {
		m.Value.Data = []byte(value)
	}
	return m
}

// update returns a message that fits every table.
func update(id, n int) mapping.Message { return noted(id, n, "ok") }

func noted(id, n int, note string) mapping.Message {
	return message(id, fmt.Sprintf(`{"n": %d, "l": [%[1]d, 0], "note": %q}`, n, note))
}

func at(millis int64, m mapping.Message) mapping.Message {
	m.EventTime = millis
	return m
}

// updates returns one message for each of the rows from 0.
func updates(count, n int) (messages []mapping.Message) {
	for id := range count {
		messages = append(messages, update(id, n))
	}
	return messages
}

// A rig is a sink's world. Time in it is simulated, and a test fails if it leaves a goroutine behind.
type rig struct {
	*testing.T
	Settings
	db          *fakeCassandra
	broker      *fakeBroker
	deadLetters *fakeTopic // nil for none
	replaying   bool       // the broker holds dead letters
	untilIdle   time.Duration

	logMu sync.Mutex
	log   strings.Builder
}

// simulate runs a test in which the topic "in", of one partition, goes to the tables named in a list.
func simulate(t *testing.T, tables string, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		test(&rig{T: t, Settings: testSettings(strings.Fields(tables)...), db: newFakeCassandra(0), broker: newFakeBroker(t, 0, 1)})
	})
}

func (r *rig) target() *Target { return &r.Topics["in"][0] }

func (r *rig) Write(line []byte) (int, error) {
	r.logMu.Lock()
	defer r.logMu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged(text string) int {
	r.logMu.Lock()
	defer r.logMu.Unlock()
	return strings.Count(r.log.String(), text)
}

// A process is one run of the sink. Once killed, nothing that it does reaches the rig.
type process struct {
	Stats
	*fakeCassandra
	functions.Consumer
	rig    *rig
	cancel context.CancelFunc
	killed atomic.Bool
	exited chan struct{}
	err    error
}

func (r *rig) start() *process {
	r.Helper()
	log := slog.New(slog.NewTextHandler(r, nil))
	catalog, problems, err := NewCatalog(r.Context(), r.db, &r.Settings, log)
	for _, p := range problems {
		if !p.Warning {
			r.Fatal(p)
		}
	}
	r.must(err)
	ctx, cancel := context.WithCancel(r.Context())
	p := &process{fakeCassandra: r.db, Consumer: r.broker, rig: r, cancel: cancel, exited: make(chan struct{})}
	options := Options{Settings: r.Settings, Catalog: catalog, Database: p, Consumer: p, UntilIdle: r.untilIdle, Stats: &p.Stats, Log: log}
	if r.deadLetters != nil {
		options.DeadLetters = r.deadLetters
	}
	if r.replaying {
		options.Consumer = RestoreDeadLetters(p)
	}
	r.broker.assign()
	go func() {
		defer close(p.exited)
		p.err = Run(ctx, options)
	}()
	r.Cleanup(func() { <-p.exited })
	return p
}

func (p *process) Execute(ctx context.Context, r *Request) error {
	if p.killed.Load() {
		<-ctx.Done()
		return ctx.Err()
	}
	return p.fakeCassandra.Execute(ctx, r)
}

// wait returns the sink's error once it has ended, and frees its partitions.
func (p *process) wait() error {
	p.rig.Helper()
	select {
	case <-p.exited:
	case <-time.After(10 * time.Minute):
		p.rig.Fatal("the sink did not end")
	}
	p.rig.broker.lapse()
	time.Sleep(2 * maxLatency)
	return p.err
}

func (p *process) stop() {
	p.rig.Helper()
	p.cancel()
	p.rig.must(p.wait())
}

// kill lets the requests that are on their way arrive, and nothing else.
func (p *process) kill() {
	p.killed.Store(true)
	p.rig.broker.lapse()
	time.Sleep(2 * maxLatency)
	p.cancel()
	<-p.exited
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	began := time.Now()
	for !done() {
		if time.Since(began) > 10*time.Minute {
			r.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(time.Millisecond + time.Since(began)/50)
	}
}

func (r *rig) awaitAcknowledged() {
	r.Helper()
	r.await("every acknowledgement", func() bool { return r.broker.backlog() == 0 })
}

// drain publishes messages, and runs a sink until all are acknowledged.
func (r *rig) drain(messages ...mapping.Message) *Stats {
	r.Helper()
	r.broker.publish(messages...)
	p := r.start()
	r.awaitAcknowledged()
	p.stop()
	return &p.Stats
}

func (r *rig) wantRows(table string, want map[rowKey]string) {
	r.Helper()
	got := r.db.read(table)
	keys := maps.Clone(got)
	maps.Copy(keys, want)
	for key := range keys {
		if got[key] != want[key] {
			r.Fatalf("%s has %d rows, want %d; row %v is %s, want %s", table, len(got), len(want), key, cmp.Or(got[key], "absent"), cmp.Or(want[key], "absent"))
		}
	}
}

// wantRow requires the row with id 1 to be the only one.
func (r *rig) wantRow(table, want string) {
	r.Helper()
	r.wantRows(table, map[rowKey]string{{id: 1}: want})
}

func (r *rig) wantError(err error, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			r.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func want[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
