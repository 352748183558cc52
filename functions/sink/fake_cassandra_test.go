package sink

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"cqlflow/codec/cql"
	"cqlflow/mapping"
)

const (
	// maxLatency is the longest that the fake takes over a request.
	maxLatency  = 10 * time.Millisecond
	replicaSets = 3
	// refusedNote is the value of the column note that the fake refuses.
	refusedNote = "refuse me"
)

// A mishap is what befalls a request.
type mishap struct {
	applied int           // how many of its statements take effect all the same
	after   time.Duration // how long after the answer they do
	err     error
}

func failure(outcome Outcome, text string) error { return &Failure{outcome, errors.New(text)} }

var (
	lostReply   = mishap{applied: 1 << 30, err: failure(Uncertain, "timed out")}
	lostRequest = mishap{err: failure(Uncertain, "timed out")}
	unavailable = mishap{err: failure(NotApplied, "too few replicas")}
)

// A fakeCassandra holds tables of the keyspace ks, whose keys are the int columns id and c. It applies
// requests in random order, and settles conflicts as Cassandra does.
type fakeCassandra struct {
	mu      sync.Mutex
	random  *rand.Rand
	tables  []*cql.Table
	version int
	rows    map[string]map[rowKey]*storedRow // by table

	down        bool
	noListReads bool
	befall      func(*sentRequest) mishap // nil lets every request succeed

	requests           []*sentRequest
	inFlight, mostBusy int
}

type rowKey struct{ id, c int32 }

// A sentRequest is a copy of a Request.
type sentRequest struct {
	statements  []sentStatement
	consistency string
	replicas    any
	at          time.Time
}

type sentStatement struct {
	*mapping.Statement
	table string
	key   rowKey
	time  int64
	cells map[string][]byte // without the key and what is unset
}

func (s *sentStatement) isGuard() bool { return strings.Contains(s.CQL, " - ?") }

func newFakeCassandra(seed uint64) *fakeCassandra {
	db := &fakeCassandra{random: rand.New(rand.NewPCG(seed, 1)), rows: map[string]map[rowKey]*storedRow{}}
	db.alter(testSchema)
	return db
}

func (db *fakeCassandra) with(change func()) {
	db.mu.Lock()
	defer db.mu.Unlock()
	change()
}

// alter replaces every definition, and keeps the rows.
func (db *fakeCassandra) alter(schema string) {
	tables, err := cql.ParseSchema(schema)
	if err != nil {
		panic(err)
	}
	db.with(func() { db.tables, db.version = tables, db.version+1 })
}

func (db *fakeCassandra) setDown(down bool) { db.with(func() { db.down = down }) }

// script gives the next requests these fates.
func (db *fakeCassandra) script(mishaps ...mishap) {
	db.with(func() {
		db.befall = func(*sentRequest) (next mishap) {
			if len(mishaps) > 0 {
				next, mishaps = mishaps[0], mishaps[1:]
			}
			return next
		}
	})
}

func (db *fakeCassandra) Version(context.Context) (string, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.down {
		return "", unavailable.err
	}
	return fmt.Sprint(db.version), nil
}

func (db *fakeCassandra) Table(_ context.Context, _, name string) (*cql.Table, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.table(name)
}

func (db *fakeCassandra) table(name string) (*cql.Table, error) {
	if i := slices.IndexFunc(db.tables, func(t *cql.Table) bool { return t.Name == name }); i >= 0 {
		return db.tables[i], nil
	}
	return nil, failure(Stale, "no table "+name)
}

func (*fakeCassandra) Prepare(_ context.Context, table *cql.Table, statement string) (*mapping.Prepared, error) {
	prepared, err := mapping.DescribeQuery(statement, table)
	if err != nil {
		return nil, &Failure{Refused, err}
	}
	return prepared, nil
}

func (*fakeCassandra) Replicas(_ string, partitionKey []byte) any {
	return crc32.ChecksumIEEE(partitionKey) % replicaSets
}

func (db *fakeCassandra) IsEmpty(_ context.Context, table *cql.Table, _ string) bool {
	return len(db.read(table.Name)) == 0
}

func (db *fakeCassandra) Execute(ctx context.Context, r *Request) error {
	sent := copyRequest(r)
	var latency time.Duration
	db.with(func() {
		db.requests = append(db.requests, sent)
		db.inFlight++
		db.mostBusy = max(db.mostBusy, db.inFlight)
		latency = 1 + time.Duration(db.random.Int64N(int64(maxLatency)))
	})
	select {
	case <-time.After(latency):
	case <-ctx.Done():
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.inFlight--
	if err := errors.Join(ctx.Err(), db.validate(sent)); err != nil {
		return err
	}
	var fate mishap
	if db.befall != nil {
		fate = db.befall(sent)
	}
	statements := sent.statements
	if fate.err != nil {
		statements = statements[:min(fate.applied, len(statements))]
	}
	if fate.after > 0 {
		time.AfterFunc(fate.after, func() { db.with(func() { db.apply(statements) }) })
	} else {
		db.apply(statements)
	}
	return fate.err
}

func (db *fakeCassandra) apply(statements []sentStatement) {
	// A batch's reads see none of its writes.
	for _, guards := range []bool{true, false} {
		for _, s := range statements {
			if s.isGuard() == guards {
				db.row(s.table, s.key).apply(&s)
			}
		}
	}
}

func copyRequest(r *Request) *sentRequest {
	sent := &sentRequest{consistency: r.Consistency, replicas: r.Replicas, at: time.Now()}
	for _, bound := range r.Statements {
		s := sentStatement{Statement: bound.Statement, time: r.Time, cells: map[string][]byte{}}
		_, rest, _ := strings.Cut(s.CQL, "ks.")
		s.table, _, _ = strings.Cut(rest, " ")
		for i, cell := range bound.Cells {
			switch name := s.Variables[i].Name; {
			case s.IsWriteTime(i):
				s.time = int64(binary.BigEndian.Uint64(cell.Data))
			case name == "id":
				s.key.id = int32(binary.BigEndian.Uint32(cell.Data))
			case name == "c":
				s.key.c = int32(binary.BigEndian.Uint32(cell.Data))
			case !cell.Unset:
				s.cells[name] = bytes.Clone(cell.Data)
			}
		}
		sent.statements = append(sent.statements, s)
	}
	return sent
}

func (db *fakeCassandra) validate(r *sentRequest) error {
	if db.down {
		return unavailable.err
	}
	for _, s := range r.statements {
		table, err := db.table(s.table)
		if err != nil {
			return err
		}
		for _, v := range s.Variables {
			if c := table.Column(v.Name); v.Name[0] != '[' && (c == nil || c.Type.Kind != v.Type.Kind) {
				return failure(Stale, "no such column "+v.Name)
			}
		}
		switch {
		case string(s.cells["note"]) == refusedNote:
			return failure(Refused, "the note is not allowed")
		case s.isGuard() && db.noListReads:
			return failure(NoListRead, "the guardrail forbids it")
		case s.isGuard() && r.consistency == "ANY":
			return failure(Refused, "ANY cannot read")
		}
	}
	return nil
}

func (db *fakeCassandra) row(table string, key rowKey) *storedRow {
	if db.rows[table] == nil {
		db.rows[table] = map[rowKey]*storedRow{}
	}
	if db.rows[table][key] == nil {
		db.rows[table][key] = newStoredRow()
	}
	return db.rows[table][key]
}

// read returns a table's live rows, each as "column=value ..." in order of name.
func (db *fakeCassandra) read(name string) map[rowKey]string {
	db.mu.Lock()
	defer db.mu.Unlock()
	rows := map[rowKey]string{}
	table, _ := db.table(name)
	for key, row := range db.rows[name] {
		if text := row.format(table); text != "" {
			rows[key] = text
		}
	}
	return rows
}

func (db *fakeCassandra) sent() (requests []*sentRequest) {
	db.with(func() { requests = slices.Clone(db.requests) })
	return requests
}

func (db *fakeCassandra) guardsSent() (count int) {
	for _, r := range db.sent() {
		for _, s := range r.statements {
			if s.isGuard() {
				count++
			}
		}
	}
	return count
}
