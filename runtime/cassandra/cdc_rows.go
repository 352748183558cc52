package cassandra

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gocql/gocql"

	"cqlflow/codec/commitlog"
	"cqlflow/functions/source"
)

const (
	// pageRows bounds what one read holds in memory.
	pageRows = 256
	// columnsLife is how long a table's columns are trusted, unless the server refuses them sooner.
	columnsLife = time.Second
)

// Rows reads rows back from the cluster. It implements source.Rows.
type Rows struct {
	cluster *Cluster
	local   *Node
	dialect atomic.Int32
	tables  sync.Map // commitlog.TableID -> *tableNow

	mu        sync.Mutex
	gathering map[groupKey]*group
}

// Rows returns a reader that takes definitions from the local node, as another may not yet know a new table.
func (c *Cluster) Rows(local *Node) *Rows {
	return &Rows{cluster: c, local: local, gathering: map[groupKey]*group{}}
}

type tableNow struct {
	mu      sync.Mutex
	columns []commitlog.ColumnRow
	readAt  time.Time
	plan    *readPlan
}

// Read visits a selection's rows, asking one of their replicas.
func (r *Rows) Read(ctx context.Context, s source.Selection, visit func(*source.StoredRow) bool) error {
	return r.withPlan(ctx, s.Table, func(plan *readPlan, d dialect) (visited bool, err error) {
		err = r.readAll(ctx, plan, s, d, func(row *source.StoredRow) bool {
			visited = true
			return visit(row)
		})
		return visited, err
	})
}

// withPlan calls read, unless the table is gone. While the server refuses and no row has been visited, it calls
// it again with a fresher plan, and then with an older dialect.
func (r *Rows) withPlan(ctx context.Context, table *commitlog.Table, read func(*readPlan, dialect) (visited bool, err error)) error {
	began := time.Now()
	trustedFrom := began.Add(-columnsLife)
	for d := dialect(r.dialect.Load()); ; {
		plan, err := r.plan(ctx, table, trustedFrom)
		if plan == nil {
			return err
		}
		visited, err := read(plan, d)
		invalid := hasCode(err, gocql.ErrCodeInvalid) || hasCode(err, gocql.ErrCodeSyntax)
		switch {
		case err == nil:
			if d > dialect(r.dialect.Load()) {
				r.dialect.Store(int32(d))
			}
			return nil
		case invalid && !visited && trustedFrom.Before(began):
			trustedFrom = began
		case invalid && (visited || missingSchema.MatchString(serverMessage(err))): // it is changing, or the coordinator lags
			return fmt.Errorf("reading %s: %w", table, err)
		case invalid && d < noCollections:
			d++
		case invalid, hasCode(err, gocql.ErrCodeUnauthorized):
			return &source.RefusedError{Err: fmt.Errorf("reading %s: %w", table, err)}
		default:
			return fmt.Errorf("reading %s: %w", table, err)
		}
	}
}

func serverMessage(err error) string {
	if request, answered := errors.AsType[gocql.RequestError](err); answered {
		return request.Message()
	}
	return ""
}

// plan returns nil if the table is gone. It looks at the table again if it last did before trustedFrom.
func (r *Rows) plan(ctx context.Context, table *commitlog.Table, trustedFrom time.Time) (*readPlan, error) {
	entry, found := r.tables.Load(table.ID)
	if !found {
		entry, _ = r.tables.LoadOrStore(table.ID, new(tableNow))
	}
	now := entry.(*tableNow)
	now.mu.Lock()
	defer now.mu.Unlock()
	isNews := now.plan == nil || now.plan.table != table
	if now.readAt.Before(trustedFrom) || isNews && len(now.columns) > 0 {
		readAt := time.Now()
		columns, err := r.columnsNow(ctx, table)
		switch {
		case err != nil && isNews:
			return nil, fmt.Errorf("reading the definition of %s: %w", table, err)
		case err != nil: // the other replicas can still be read
			now.readAt = time.Now()
			return now.plan, nil
		case isNews:
			_ = r.cluster.readReplication(ctx, table.Keyspace) // without it, any node serves
		}
		now.columns, now.readAt, now.plan = columns, readAt, newReadPlan(table, columns)
	}
	return now.plan, nil
}

// columnsNow asks the rest of the cluster if the local node is down or lacks the table, as a merger's may.
func (r *Rows) columnsNow(ctx context.Context, table *commitlog.Table) ([]commitlog.ColumnRow, error) {
	if columns, _ := schemaReader(r.local.read).columnsNow(ctx, table); columns != nil {
		return columns, nil
	}
	return schemaReader(func(ctx context.Context, query string, args, columns []any, each func()) error {
		return r.cluster.use(ctx, func(session *session) error {
			rows := session.Query(query, args...).WithContext(ctx).Consistency(gocql.One).Iter()
			for rows.Scan(columns...) {
				each()
			}
			return rows.Close()
		})
	}).columnsNow(ctx, table)
}

func (r *Rows) readAll(ctx context.Context, plan *readPlan, s source.Selection, d dialect, visit func(*source.StoredRow) bool) error {
	replicas := r.cluster.Replicas(s.Table.Keyspace, partitionKey(s.Key[:len(s.Table.PartitionKey())]))
	ctx = routed(ctx, replicas)
	clause := plan.selectClause(s.Static, d)
	if row, answered := r.readInGroup(ctx, plan, clause, replicas, s); answered {
		if row != nil {
			visit(row)
		}
		return nil
	}
	size, oneRow := pageRows, s.Static || len(s.Key) == len(s.Table.PrimaryKey())
	for _, part := range cutSlices(s.Key, s.Start, s.End) {
		conditions, args := plan.conditions(part)
		if s.Static {
			conditions += " LIMIT 1"
		}
		for state, more := []byte(nil), true; more; {
			rows, next, err := r.readPage(ctx, plan, clause, conditions, args, size, state)
			if size > 1 && !oneRow && mayBeTooMuch(err) {
				size = max(1, size/4)
				continue
			} else if err != nil {
				return err
			}
			for _, row := range rows {
				if !visit(row) {
					return nil
				}
			}
			state, more = next, len(next) > 0
		}
	}
	return nil
}

// mayBeTooMuch reports a failure that a smaller page could escape, as one with too many tombstones can.
func mayBeTooMuch(err error) bool {
	return hasCode(err, gocql.ErrCodeReadFailure) || hasCode(err, gocql.ErrCodeReadTimeout) || errors.Is(err, gocql.ErrFrameTooBig)
}

// readPage reads up to size rows, or with 0 all, and returns the state for the next page.
func (r *Rows) readPage(ctx context.Context, plan *readPlan, clause *selectClause, conditions string, args []any, size int, state []byte) (
	rows []*source.StoredRow, next []byte, err error,
) {
	err = r.cluster.use(ctx, func(session *session) (err error) {
		query := session.Query(clause.text+conditions, args...).WithContext(ctx).Consistency(gocql.LocalQuorum)
		next, err = scanPage(query.PageSize(size).PageState(state), func(values []rawValue) {
			rows = append(rows, plan.storedRow(clause.selectors, values))
		})
		return err
	})
	return rows, next, err
}

// scanPage gives each row's values as the server sent them, and returns the state for the next page.
//
// The driver takes a tuple apart, after which null looks like a tuple of nulls. So it is told that each column
// is a blob, in metadata that belongs to this page alone, and given spare places for the members it counts.
func scanPage(query *gocql.Query, each func([]rawValue)) ([]byte, error) {
	page := query.NoSkipMetadata().Iter()
	columns := page.Columns()
	values := make([]rawValue, len(columns))
	places, spare := make([]any, len(columns)), 0
	for i := range columns {
		if tuple, ok := columns[i].TypeInfo.(gocql.TupleTypeInfo); ok {
			columns[i].TypeInfo, spare = gocql.NewNativeType(protocolVersion, gocql.TypeBlob, ""), spare+len(tuple.Elems)-1
		}
		places[i] = &values[i]
	}
	places = append(places, make([]any, spare)...)
	for page.Scan(places...) {
		each(values)
	}
	return page.PageState(), page.Close()
}
