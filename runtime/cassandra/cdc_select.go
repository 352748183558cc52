package cassandra

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/gocql/gocql"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
	"cqlflow/functions/source"
)

// A dialect says of which columns a server gives write times.
type dialect int32

const (
	anyColumn     dialect = iota // 5.0
	singleCells                  // 4.1 and later releases of 4.0
	noCollections                // not even frozen ones
)

func (d dialect) writeTime(t *cql.Type) string {
	switch {
	case t.MultiCell() && d == anyColumn:
		return "maxwritetime"
	case t.MultiCell(), t.Kind == cql.Counter, d == noCollections && (t.Kind == cql.List || t.Kind == cql.Set || t.Kind == cql.Map):
		return ""
	}
	return "writetime"
}

// A readPlan matches a definition from the log with the table as it is now.
type readPlan struct {
	table      *commitlog.Table
	names      []string // beside table.Columns, quoted; empty for a column that is gone
	descending []bool   // likewise
	clauses    sync.Map // of *selectClause by clauseKind
}

// newReadPlan returns nil if the table is gone.
func newReadPlan(table *commitlog.Table, now []commitlog.ColumnRow) *readPlan {
	p := &readPlan{table: table, names: make([]string, len(table.Columns)), descending: make([]bool, len(table.Columns))}
	inRole := map[cql.Role]int{}
	for i, column := range table.Columns {
		isKey := column.Role == cql.PartitionKey || column.Role == cql.Clustering
		at := slices.IndexFunc(now, func(c commitlog.ColumnRow) bool {
			return roles[c.Kind] == column.Role && (isKey && c.Position == inRole[column.Role] || !isKey && c.Name == column.Name)
		})
		switch inRole[column.Role]++; {
		case at >= 0 && now[at].Type != "empty": // the hidden column of a compact table
			p.names[i], p.descending[i] = cql.QuoteName(now[at].Name), now[at].Order == "desc"
		case isKey:
			return nil
		}
	}
	return p
}

// A selector is one column of a result.
type selector struct {
	column      int
	isWriteTime bool
}

// A selectClause is a statement up to its conditions, and what each column of its result is.
type selectClause struct {
	text      string
	selectors []selector
}

type clauseKind struct {
	static  bool
	dialect dialect
}

func (p *readPlan) selectClause(static bool, d dialect) *selectClause {
	clause, known := p.clauses.Load(clauseKind{static, d})
	if !known {
		clause, _ = p.clauses.LoadOrStore(clauseKind{static, d}, p.spellClause(static, d))
	}
	return clause.(*selectClause)
}

func (p *readPlan) spellClause(static bool, d dialect) *selectClause {
	var terms []string
	var selectors []selector
	for i, column := range p.table.Columns {
		if p.names[i] == "" || static && (column.Role == cql.Clustering || column.Role == cql.Regular) {
			continue
		}
		terms, selectors = append(terms, p.names[i]), append(selectors, selector{i, false})
		if function := d.writeTime(column.Type); function != "" && (column.Role == cql.Regular || column.Role == cql.Static) {
			terms, selectors = append(terms, function+"("+p.names[i]+")"), append(selectors, selector{i, true})
		}
	}
	return &selectClause{p.selectFrom(terms) + " WHERE ", selectors}
}

func (p *readPlan) selectFrom(terms []string) string {
	// The id keeps the driver from using what it learnt of an earlier table of this name.
	return fmt.Sprintf("SELECT /*%s*/ %s FROM %s", p.table.ID, strings.Join(terms, ", "), p.table)
}

// A slice is the rows with some leading key values and, in the next column, a value between two bounds
// that each have at most one value.
type slice struct {
	equal      [][]byte
	start, end commitlog.Bound
}

// cutSlices cuts a range into slices, in storage order. CQL can compare several columns at once, but does so
// by value, which differs from storage order where columns are sorted both ways.
func cutSlices(equal [][]byte, start, end commitlog.Bound) (cut []slice) {
	within := func(b commitlog.Bound) [][]byte { return append(slices.Clip(equal), b.Values[0]) }
	rest := func(b commitlog.Bound) commitlog.Bound {
		return commitlog.Bound{Values: b.Values[1:], Inclusive: b.Inclusive}
	}
	if len(start.Values) > 0 && len(end.Values) > 0 && bytes.Equal(start.Values[0], end.Values[0]) {
		if len(start.Values) == 1 && !start.Inclusive || len(end.Values) == 1 && !end.Inclusive {
			return nil
		}
		return cutSlices(within(start), rest(start), rest(end))
	}
	middle := slice{equal, start, end}
	var last []slice
	if len(start.Values) > 1 {
		cut, middle.start = cutSlices(within(start), rest(start), commitlog.Bound{}), commitlog.Bound{Values: start.Values[:1]}
	}
	if len(end.Values) > 1 {
		last, middle.end = cutSlices(within(end), commitlog.Bound{}, rest(end)), commitlog.Bound{Values: end.Values[:1]}
	}
	return append(append(cut, middle), last...)
}

// conditions spells a slice, and returns the values for its markers.
func (p *readPlan) conditions(s slice) (string, []any) {
	var terms []string
	var args []any
	add := func(column int, operator string, value []byte) {
		terms = append(terms, p.names[column]+" "+operator+" "+bindKey(&args, p.table.Columns[column].Type, value))
	}
	for i, value := range s.equal {
		add(i, "=", value)
	}
	for i, bound := range []commitlog.Bound{s.start, s.end} {
		if len(bound.Values) == 0 {
			continue
		}
		operator := "<"
		if isStart := i == 0; isStart != p.descending[len(s.equal)] {
			operator = ">"
		}
		if bound.Inclusive {
			operator += "="
		}
		add(len(s.equal), operator, bound.Values[0])
	}
	return strings.Join(terms, " AND "), args
}

// bindKey adds a value to args and returns its marker. The driver cannot bind a tuple, so that is spelt out,
// with no more members than the value has: a short tuple is another key than one filled with nulls.
func bindKey(args *[]any, t *cql.Type, value []byte) string {
	if t.Kind != cql.Tuple {
		*args = append(*args, rawValue(value))
		return "?"
	}
	if value == nil {
		return "null"
	}
	var members []string
	for _, memberType := range t.Elems {
		if len(value) < 4 {
			break
		}
		var member []byte
		length := int(int32(binary.BigEndian.Uint32(value)))
		if value = value[4:]; length >= 0 && length <= len(value) {
			member, value = value[:length], value[length:]
		}
		members = append(members, bindKey(args, memberType, member))
	}
	return "(" + strings.Join(members, ", ") + ")"
}

// A rawValue passes CQL bytes through the driver, either way. Nil is null.
type rawValue []byte

func (v rawValue) MarshalCQL(gocql.TypeInfo) ([]byte, error) { return v, nil }

func (v *rawValue) UnmarshalCQL(_ gocql.TypeInfo, data []byte) error {
	*v = data
	return nil
}

// storedRow takes one row of a result. Its values point into the response, which the driver does not use again.
func (p *readPlan) storedRow(selectors []selector, values []rawValue) *source.StoredRow {
	count := len(p.table.Columns)
	row := &source.StoredRow{Values: make([][]byte, count), WriteTimes: slices.Repeat([]int64{source.NoWriteTime}, count)}
	for i, s := range selectors {
		if !s.isWriteTime {
			row.Values[s.column] = slices.Clip(values[i])
		} else if len(values[i]) == 8 {
			row.WriteTimes[s.column] = int64(binary.BigEndian.Uint64(values[i]))
		}
	}
	return row
}

// partitionKey joins key values as Cassandra hashes them.
func partitionKey(values [][]byte) (key []byte) {
	if len(values) == 1 {
		return values[0]
	}
	for _, value := range values {
		key = append(append(binary.BigEndian.AppendUint16(key, uint16(len(value))), value...), 0)
	}
	return key
}
