package cassandra

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"time"

	"cqlflow/codec/cql"
	"cqlflow/functions/source"
)

const (
	// groupRows is under the 20 keys that Astra allows in one IN.
	groupRows = 16
	// gatherTime is how long a read waits for others to join it.
	gatherTime = 500 * time.Microsecond
)

// A group is reads of single rows that share a request, with IN on the last column of the primary key. A request
// costs both ends several times what a row does.
type group struct {
	lasts [][]byte // each row's value in that column
	full  chan struct{}
	done  chan struct{}

	answered bool
	rows     []*source.StoredRow
}

// A groupKey is what the reads of a group have in common.
type groupKey struct {
	clause   *selectClause
	replicas any
	leading  string // the values of the other key columns
}

// readInGroup returns a row, or nil if there is none. It leaves unanswered a read that finds no company, and each
// of a group that fails, so that one row's trouble does not become another's.
func (r *Rows) readInGroup(ctx context.Context, plan *readPlan, clause *selectClause, replicas any, s source.Selection) (_ *source.StoredRow, answered bool) {
	last := len(s.Key) - 1
	if s.Static || len(s.Key) < len(s.Table.PrimaryKey()) || len(s.Key[last]) == 0 || !hasOneSpelling(s.Table.Columns[last].Type) {
		return nil, false
	}
	key := groupKey{clause, replicas, string(listOf(s.Key[:last]))}
	g, leads := r.join(key, s.Key[last])
	if leads {
		r.gather(key, g)
		if len(g.lasts) > 1 {
			conditions, args := plan.conditions(slice{equal: s.Key[:last]})
			if last > 0 {
				conditions += " AND "
			}
			conditions += plan.names[last] + " IN ?"
			// With paging, the server would read the partitions one after another.
			rows, _, err := r.readPage(ctx, plan, clause, conditions, append(args, rawValue(listOf(g.lasts))), 0, nil)
			g.rows, g.answered = rows, err == nil
		}
		close(g.done)
	}
	<-g.done
	if i := slices.IndexFunc(g.rows, func(row *source.StoredRow) bool { return bytes.Equal(row.Values[last], s.Key[last]) }); i >= 0 {
		return g.rows[i], g.answered
	}
	return nil, g.answered
}

// hasOneSpelling reports whether equal keys have equal bytes, by which a group's rows are told apart. The decimals
// 1.0 and 1.00 do not.
func hasOneSpelling(t *cql.Type) bool {
	switch t.Kind {
	case cql.ASCII, cql.Text, cql.Blob, cql.Tinyint, cql.Smallint, cql.Int, cql.Bigint, cql.UUID, cql.TimeUUID, cql.Timestamp, cql.Date, cql.Time:
		return true
	default:
		return false
	}
}

// join adds a row to the group that is gathering. Whoever begins a group leads it.
func (r *Rows) join(key groupKey, last []byte) (g *group, leads bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g = r.gathering[key]; g == nil {
		g, leads = &group{full: make(chan struct{}), done: make(chan struct{})}, true
		r.gathering[key] = g
	}
	if g.lasts = append(g.lasts, last); len(g.lasts) == groupRows {
		delete(r.gathering, key)
		close(g.full)
	}
	return g, leads
}

// gather returns once a group takes no more rows.
func (r *Rows) gather(key groupKey, g *group) {
	select {
	case <-g.full:
	case <-time.After(gatherTime):
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.gathering[key] == g {
		delete(r.gathering, key)
	}
}

// listOf returns the CQL bytes of a list.
func listOf(values [][]byte) []byte {
	list := binary.BigEndian.AppendUint32(nil, uint32(len(values)))
	for _, value := range values {
		list = append(binary.BigEndian.AppendUint32(list, uint32(len(value))), value...)
	}
	return list
}
