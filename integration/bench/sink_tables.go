package main

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gocql/gocql"
	"golang.org/x/sync/errgroup"

	"cqlflow/integration/servers"
)

// A rowDigest covers every byte of a set of rows, in any order.
type rowDigest struct {
	rows int
	sum  uint64
}

var digestSeed = maphash.MakeSeed()

func (d *rowDigest) add(cells []rawCell) {
	var hash uint64
	for _, cell := range cells {
		hash = maphash.Comparable(digestSeed, [2]uint64{hash, maphash.Bytes(digestSeed, cell)})
	}
	d.merge(rowDigest{1, hash})
}

func (d *rowDigest) merge(other rowDigest) { d.rows, d.sum = d.rows+other.rows, d.sum+other.sum }

// A sinkKeyspace holds a section's tables.
type sinkKeyspace struct {
	l    *lab
	node *servers.Cassandra
	db   *gocql.Session
	name string
}

func newSinkKeyspace(ctx context.Context, l *lab) (*sinkKeyspace, error) {
	node, err := l.cassandra(ctx)
	if err != nil {
		return nil, err
	}
	return sinkKeyspaceOn(ctx, l, node, 1)
}

func sinkKeyspaceOn(ctx context.Context, l *lab, node *servers.Cassandra, replicas int) (k *sinkKeyspace, err error) {
	k = &sinkKeyspace{l: l, node: node}
	if k.db, err = l.connect(node); err != nil {
		return nil, err
	}
	k.name, err = l.keyspace(ctx, k.db, replicas)
	return k, err
}

// sinkTables take a dataset's records in turn.
type sinkTables struct {
	*sinkKeyspace
	names []string // with the keyspace
	data  *dataset
	// want is what they should hold.
	want rowDigest
}

func (k *sinkKeyspace) createTables(ctx context.Context, data *dataset, count int) (*sinkTables, error) {
	t := &sinkTables{sinkKeyspace: k, data: data}
	columns, _ := data.types()
	for range count {
		name := k.name + "." + k.l.unique("t")
		if err := k.db.Query(fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (id, ts))", name, columns)).WithContext(ctx).Exec(); err != nil {
			return nil, err
		}
		t.names = append(t.names, name)
	}
	return t, nil
}

func (t *sinkTables) truncate(ctx context.Context) error {
	t.want = rowDigest{}
	for _, name := range t.names {
		if err := t.db.Query("TRUNCATE " + name).WithContext(ctx).Exec(); err != nil {
			return err
		}
	}
	return nil
}

// awaitRow waits for the row of one record, while its writer lives.
func (t *sinkTables) awaitRow(ctx context.Context, writer *process, data *dataset, i int, interval time.Duration) error {
	id, ts := data.primaryKey(i)
	query := "SELECT id FROM " + t.names[i%len(t.names)] + " WHERE id = ? AND ts = ?"
	return await(ctx, fmt.Sprint("the row of record ", i), interval, func() (bool, error) {
		rows := t.db.Query(query, id, ts).WithContext(ctx).Iter()
		found, err := rows.NumRows() > 0, rows.Close()
		if _, busy := errors.AsType[*gocql.RequestErrReadTimeout](err); busy {
			err = nil
		}
		return found, errors.Join(err, writer.alive())
	})
}

// awaitEnd returns when a backlog seems to be written, at little cost to the server until then. It looks for the last
// record, and after that for a sample of the others, since a sink may write in any order.
func (t *sinkTables) awaitEnd(ctx context.Context, writer *process, b *backlog) error {
	last := b.first + b.count - 1
	if err := t.awaitRow(ctx, writer, b.data, last, 25*time.Millisecond); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, back := range probeDistances(b.count, len(t.names)) {
		group.Go(func() error { return t.awaitRow(ctx, writer, b.data, last-back, 25*time.Millisecond) })
	}
	return group.Wait()
}

// probeDistances counts back from a backlog's end: the last record of each table, then others ever further apart.
func probeDistances(count, tables int) (distances []int) {
	for back := 1; back < count; back++ {
		distances = append(distances, back)
		if back >= tables {
			back += back / 16
		}
	}
	return distances
}

// verify reads every row, and compares them with what was sent.
func (t *sinkTables) verify(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	var mu sync.Mutex
	var got rowDigest
	for _, name := range t.names {
		for _, half := range []string{"< 0", ">= 0"} {
			group.Go(func() error {
				part, err := t.scan(ctx, fmt.Sprintf("SELECT %s FROM %s WHERE token(id) %s", strings.Join(t.data.columns(), ", "), name, half))
				mu.Lock()
				defer mu.Unlock()
				got.merge(part)
				return err
			})
		}
	}
	switch err := group.Wait(); {
	case err != nil:
		return fmt.Errorf("reading the rows back: %w", err)
	case got.rows < t.want.rows:
		return fmt.Errorf("%w: %d of %d", errRowsMissing, t.want.rows-got.rows, t.want.rows)
	case got != t.want:
		return fmt.Errorf("the %d rows differ from the %d records sent", got.rows, t.want.rows)
	}
	return nil
}

var errRowsMissing = errors.New("rows are missing")

func (t *sinkTables) scan(ctx context.Context, query string) (digest rowDigest, err error) {
	const pageBytes = 500_000
	cells := cqlCells(t.data.values(0))
	rows := t.db.Query(query).PageSize(1 + pageBytes/len(slices.Concat(cells...))).WithContext(ctx).Iter()
	targets := make([]any, len(cells))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Scan(targets...) {
		digest.add(cells)
	}
	return digest, rows.Close()
}
