package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/gocql/gocql"
	"golang.org/x/sync/errgroup"

	"cqlflow/integration/servers"
)

// A sourceShape is a kind of table. Each begins with the columns id and note, by which its messages are checked.
type sourceShape struct {
	tables, noteBytes int
	// more are the other columns, as "name type", and values gives a row's.
	more   []string
	values func(id int, random *rand.Rand) []any
	// perRequest rows share an unlogged batch. They are of different partitions, so each is a log entry of its own.
	perRequest int
}

// sourceEvents has 200 bytes of values in a row.
var sourceEvents = sourceShape{
	tables: 1, noteBytes: 145, perRequest: 10,
	more: []string{"account uuid", "kind text", "amount double", "active boolean", "created timestamp", "sent_us bigint"},
	values: func(id int, random *rand.Rand) []any {
		var account gocql.UUID
		for i := range account {
			account[i] = byte(random.Uint32())
		}
		kind := []string{"create", "change", "cancel", "refund"}[random.IntN(4)]
		return []any{account, kind, float64(random.IntN(1_000_000)) / 100, id%2 == 0, time.Unix(1_700_000_000+int64(id), 0), time.Now().UnixMicro()}
	},
}

// sourceWide has a number of columns in all: ints, doubles and short texts in turn.
func sourceWide(columns int) sourceShape {
	shape := sourceShape{tables: 1, noteBytes: 32, perRequest: 1}
	for i := range columns - 2 {
		shape.more = append(shape.more, fmt.Sprintf("c%03d %s", i, []string{"int", "double", "text"}[i%3]))
	}
	shape.values = func(_ int, random *rand.Rand) (values []any) {
		for i := range shape.more {
			n := random.IntN(1_000_000)
			values = append(values, []any{n, float64(n) / 100, fmt.Sprint("text ", n)}[i%3])
		}
		return values
	}
	return shape
}

// sourceNote gives letters that follow from an id.
func sourceNote(id, length int) []byte {
	random, note := rand.New(rand.NewPCG(uint64(id), 0)), make([]byte, length)
	for i := range note {
		note[i] = 'a' + byte(random.IntN(26))
	}
	return note
}

func (s sourceShape) row(id int) []any {
	return append([]any{int64(id), string(sourceNote(id, s.noteBytes))}, s.values(id, rand.New(rand.NewPCG(uint64(id), 1)))...)
}

func (s sourceShape) columnNames() []string {
	names := []string{"id", "note"}
	for _, column := range s.more {
		names = append(names, strings.Fields(column)[0])
	}
	return names
}

// sourceTables are tables of one shape, with a replica on each node. Row n is in table n modulo their number.
type sourceTables struct {
	*lab
	replicas []*servers.Cassandra
	db       *gocql.Session
	shape    sourceShape
	space    string
	tables   []string
}

// newSourceTables also empties cdc_raw. Nothing is compacted, as that would take CPU from a later measurement.
func (l *lab) newSourceTables(ctx context.Context, replicas []*servers.Cassandra, shape sourceShape, cdc bool) (*sourceTables, error) {
	db, err := l.connect(replicas[0])
	if err != nil {
		return nil, err
	}
	t := &sourceTables{lab: l, replicas: replicas, db: db, shape: shape}
	if t.space, err = l.keyspace(ctx, db, len(replicas)); err != nil {
		return nil, err
	}
	for i := range shape.tables {
		t.tables = append(t.tables, fmt.Sprintf("%s.t%d", t.space, i))
		err := t.exec(ctx, fmt.Sprintf("CREATE TABLE %s (id bigint PRIMARY KEY, note text, %s) WITH cdc = %t "+
			"AND compaction = {'class': 'SizeTieredCompactionStrategy', 'enabled': false}", t.tables[i], strings.Join(shape.more, ", "), cdc))
		if err != nil {
			return nil, err
		}
	}
	return t, t.discardLog(ctx)
}

func (t *sourceTables) exec(ctx context.Context, statement string) error {
	return t.db.Query(statement).WithContext(ctx).Exec()
}

// insert writes the rows from first up to end in one request. It is never retried, as that could log a row twice.
func (t *sourceTables) insert(ctx context.Context, first, end int) error {
	names := t.shape.columnNames()
	rest := fmt.Sprintf(" (%s) VALUES (?%s)", strings.Join(names, ", "), strings.Repeat(", ?", len(names)-1))
	batch := t.db.NewBatch(gocql.UnloggedBatch).WithContext(ctx)
	batch.SetConsistency(gocql.All)
	for id := first; id < end; id++ {
		batch.Query("INSERT INTO "+t.tables[id%len(t.tables)]+rest, t.shape.row(id)...)
	}
	return t.db.ExecuteBatch(batch)
}

// fill writes the rows from first up to end, flat out.
func (t *sourceTables) fill(ctx context.Context, first, end int) error {
	writers, writing := errgroup.WithContext(ctx)
	writers.SetLimit(16)
	for id := first; id < end && writing.Err() == nil; id += t.shape.perRequest {
		writers.Go(func() error { return t.insert(writing, id, min(id+t.shape.perRequest, end)) })
	}
	if err := writers.Wait(); err != nil {
		return fmt.Errorf("writing rows: %w", err)
	}
	return ctx.Err()
}
