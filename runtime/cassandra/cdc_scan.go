package cassandra

import (
	"context"
	"fmt"
	"strings"

	"github.com/gocql/gocql"

	"cqlflow/codec/change"
	"cqlflow/codec/cql"
	"cqlflow/functions/backfill"
)

// Ring returns how a keyspace's tokens are shared out. With Scan it implements backfill.Database.
func (r *Rows) Ring(ctx context.Context, keyspace string) (backfill.Ring, error) {
	p, err := r.local.Placement(ctx, keyspace)
	if err != nil {
		return backfill.Ring{}, err
	}
	return backfill.Ring{Nodes: p.Nodes, Local: p.ranges(p.held), Own: p.FirstRanges(), Opaque: len(p.tokens) == 0}, nil
}

// Scan reads a page of a range of tokens, asking one of the replicas of its end.
func (r *Rows) Scan(ctx context.Context, q backfill.Query) (page *backfill.Page, err error) {
	err = r.withPlan(ctx, q.Table, func(plan *readPlan, d dialect) (bool, error) {
		statement, args, fields := plan.scanStatement(&q, d)
		partitionColumns, width := len(q.Table.PartitionKey()), len(q.Table.Columns)
		return false, r.cluster.use(ctx, func(session *session) (err error) {
			read := &backfill.Page{Rows: make([]backfill.Row, 0, q.Rows)}
			spare, key := make([]change.Stored, q.Rows*width), make([][]byte, partitionColumns)
			query := session.Query(statement, args...).WithContext(routed(ctx, r.cluster.holders(q.Table.Keyspace, q.Range.Last)))
			// The values point into the response, which the driver does not use again.
			read.Next, err = scanPage(query.Consistency(gocql.LocalQuorum).PageSize(q.Rows).PageState(q.From), func(values []rawValue) {
				if len(spare) == 0 {
					spare = make([]change.Stored, width)
				}
				row := backfill.Row{Columns: spare[:width]}
				for i, f := range fields {
					f.store(row.Columns, values[i])
				}
				for i := range key {
					key[i] = row.Columns[i].Data
				}
				row.PartitionKey = partitionKey(key)
				row.Token = murmur3Token(row.PartitionKey)
				read.Rows, spare = append(read.Rows, row), spare[width:]
			})
			if err == nil {
				page = read
			}
			return err
		})
	})
	return page, err
}

// holders returns the local replicas of a token, or nil if they are not known.
func (c *Cluster) holders(keyspace string, token int64) any {
	ring := c.current.Load().router.view.Load().ring
	if how, known := c.replication.Load(keyspace); ring != nil && known {
		if set := ring.replicas(how.(*replication), token); set != nil {
			return set
		}
	}
	return nil
}

// A field is one column of a scan's result: a table's column, or a function of it.
type field struct {
	column   int
	function string
}

func (f field) store(row []change.Stored, value []byte) {
	switch stored := &row[f.column]; f.function {
	case "":
		stored.Data = value
	case "ttl":
		stored.TTL = value
	default:
		stored.WriteTime = value
	}
}

func (p *readPlan) scanStatement(q *backfill.Query, d dialect) (statement string, args []any, fields []field) {
	var terms []string
	for i, column := range p.table.Columns {
		if p.names[i] == "" {
			continue
		}
		terms, fields = append(terms, p.names[i]), append(fields, field{i, ""})
		functions := []string{d.writeTime(column.Type)}
		if functions[0] == "" || column.Role == cql.PartitionKey || column.Role == cql.Clustering {
			continue
		}
		if !q.Whole {
			functions = []string{"writetime", "ttl"}
		}
		for _, function := range functions {
			terms, fields = append(terms, function+"("+p.names[i]+")"), append(fields, field{i, function})
		}
	}
	statement = p.selectFrom(terms)
	if q.Range == backfill.WholeRing { // which suits any partitioner
		return statement, nil, fields
	}
	key := strings.Join(p.names[:len(p.table.PartitionKey())], ", ")
	return fmt.Sprintf("%s WHERE token(%s) > ? AND token(%[2]s) <= ?", statement, key), []any{q.Range.After, q.Range.Last}, fields
}
