package cassandra

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gocql/gocql"

	"cqlflow/codec/cql"
	"cqlflow/functions"
	"cqlflow/functions/verify"
)

const (
	// A scan sizes each page by the last, to hold about selectPageBytes. The server limits a page
	// only by rows, so maxSelectRows is all that bounds one where large rows follow small ones.
	selectPageBytes = 2 << 20
	valueOverhead   = 32
	firstSelectRows = 16
	maxSelectRows   = 1000
	// selectAttempts ends the wait for a page that may never come, as when it has too many tombstones.
	selectAttempts = 8
)

// Tables reads whole tables and single rows, by their definitions of now. It implements verify.Database.
type Tables struct {
	cluster *Cluster
	retry   functions.Retry
}

// Tables returns a reader that tries each request several times.
func (c *Cluster) Tables(retry functions.Retry) *Tables { return &Tables{c, retry} }

func (t *Tables) persist(ctx context.Context, table *cql.Table, attempt func() error) error {
	failures := 0
	err := t.retry.Do(ctx, attempt, func(err error) bool {
		failures++
		if failures == selectAttempts || hasCode(err, gocql.ErrCodeInvalid) || hasCode(err, gocql.ErrCodeUnauthorized) {
			return false
		}
		t.cluster.log.Warn("cannot read from Cassandra; will retry", "table", table.String(), "error", err)
		return true
	})
	if err != nil {
		return fmt.Errorf("reading %s: %w", table, err)
	}
	return nil
}

// DefaultTTL implements verify.Database.
func (t *Tables) DefaultTTL(ctx context.Context, table *cql.Table) (seconds int64, err error) {
	err = t.persist(ctx, table, func() error {
		return t.cluster.read(ctx, "SELECT default_time_to_live FROM system_schema.tables WHERE keyspace_name = ? AND table_name = ?",
			[]any{table.Keyspace, table.Name}, []any{&seconds}, func() {})
	})
	return seconds, err
}

// Select implements verify.Database. The coordinator walks the ring for it, a page at a time.
func (t *Tables) Select(ctx context.Context, s verify.Selection, visit func([][]byte) error) error {
	var columns []int
	for i := range s.Table.PrimaryKey() {
		columns = append(columns, i)
	}
	columns = append(columns, s.Columns...)
	statement, args := selectStatement(s, columns)
	if s.Key != nil {
		ctx = routed(ctx, t.cluster.Replicas(s.Table.Keyspace, partitionKey(s.Key[:len(s.Table.PartitionKey())])))
	}
	var page []rawValue
	var state []byte
	row, pageRows := make([][]byte, len(s.Table.Columns)), firstSelectRows
	for first := true; first || len(state) > 0; first = false {
		err := t.persist(ctx, s.Table, func() error {
			return t.cluster.use(ctx, func(session *session) error {
				clear(page)
				page = page[:0]
				query := session.Query(statement, args...).WithContext(ctx).Consistency(gocql.LocalQuorum).PageSize(pageRows).PageState(state)
				next, err := scanPage(query, func(values []rawValue) { page = append(page, values...) })
				if err != nil {
					pageRows = max(1, pageRows/4)
					return err
				}
				state = next
				return nil
			})
		})
		if err != nil {
			return err
		}
		size := 1
		for values := range slices.Chunk(page, len(columns)) {
			for i, column := range columns {
				row[column], size = values[i], size+len(values[i])+valueOverhead
			}
			if err := visit(row); err != nil {
				return err
			}
		}
		rows := len(page) / len(columns)
		pageRows = max(1, min(rows*selectPageBytes/size, 4*rows, maxSelectRows))
	}
	return nil
}

func selectStatement(s verify.Selection, columns []int) (statement string, args []any) {
	var names, conditions []string
	for _, i := range columns {
		names = append(names, cql.QuoteName(s.Table.Columns[i].Name))
	}
	for i, value := range s.Key {
		conditions = append(conditions, names[i]+" = "+bindKey(&args, s.Table.Columns[i].Type, value))
	}
	statement = fmt.Sprintf("SELECT %s FROM %s", strings.Join(names, ", "), s.Table)
	if s.Key != nil {
		statement += " WHERE " + strings.Join(conditions, " AND ") + " LIMIT 1"
	}
	return statement, args
}
