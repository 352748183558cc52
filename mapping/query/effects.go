package query

import (
	"fmt"
	"slices"

	"cqlflow/codec/cql"
)

// Effects is what running a query does, as far as the sink must know.
type Effects struct {
	Counter bool
	// Unrepeatable says why running the query twice differs from running it once, if it does.
	Unrepeatable string
}

// Effects judges the query from its variables, in marker order, and the configured table. The query
// may write other tables, whose columns are known only by what is put into them.
func (q *Query) Effects(table *cql.Table, variables []cql.Column) Effects {
	e := Effects{Counter: q.counterBatch}
	for _, s := range q.statements {
		known := s.keyspace == table.Keyspace && s.table == table.Name
		e.Counter = e.Counter || known && table.HasCounter()
		timed := slices.ContainsFunc(q.using, isTimestamp) || slices.ContainsFunc(s.parts, isTimestamp)
		for _, p := range s.parts {
			column := guessColumn(p, variables)
			if known {
				column = tableColumn(p, table, column)
			}
			e.Counter = e.Counter || column.Type.Kind == cql.Counter
			if e.Unrepeatable == "" {
				e.Unrepeatable = p.unrepeatable(column, timed, s.insert)
			}
		}
	}
	return e
}

func isTimestamp(p part) bool { return p.kind == timestamp }

// tableColumn returns the column that p writes; for a JSON row, the one that makes a repeat unsafe.
func tableColumn(p part, table *cql.Table, otherwise cql.Column) cql.Column {
	for _, c := range table.Columns {
		if c.Name == p.column || p.kind == jsonRow && c.Type.Kind == cql.List && c.Type.MultiCell() {
			return c
		}
	}
	return otherwise
}

// guessColumn assumes the worst of what the query leaves open: that the column is in the key, and
// that a list is not frozen.
func guessColumn(p part, variables []cql.Column) cql.Column {
	typeOf := func(term []token) *cql.Type {
		if i := markerOf(term); i >= 0 && i < len(variables) {
			return variables[i].Type
		}
		return nil
	}
	t, steps := &cql.Type{}, p.kind == added || p.kind == removed
	switch term := typeOf(p.term); {
	case p.kind == deleted && len(p.index) > 0:
		if index := typeOf(p.index); index != nil && index.Kind == cql.Int || p.index[0].Kind == cql.TokenNumber {
			t.Kind = cql.List
		}
	case len(p.term) == 0:
	case term != nil && steps && term.Kind == cql.Bigint:
		t.Kind = cql.Counter
	case term != nil:
		t = term
	case p.term[0].Is("[") || p.kind == prepended:
		t.Kind = cql.List
	case steps && !p.term[0].Is("{"):
		t.Kind = cql.Counter
	}
	return cql.Column{Name: p.column, Type: t, Role: cql.PartitionKey}
}

func (p part) unrepeatable(c cql.Column, timed, insert bool) string {
	name, list := cql.QuoteName(c.Name), c.Type.Kind == cql.List
	whole := p.kind == jsonRow || p.kind == assigned && p.index == nil
	inKey := (c.Role == cql.PartitionKey || c.Role == cql.Clustering) && (insert || p.kind == related)
	switch {
	case c.Type.Kind == cql.Counter && (p.kind == added || p.kind == removed):
		return "it changes the counter " + name
	case list && p.kind == added:
		return "it appends to the list " + name
	case list && p.kind == prepended:
		return "it prepends to the list " + name
	case list && p.kind == deleted && p.index != nil:
		return fmt.Sprintf("it deletes from the list %s by index", name)
	case list && whole && timed && c.Type.MultiCell():
		return fmt.Sprintf("it writes the list %s under its own timestamp, where a repeat doubles the items", name)
	case p.kind == added && callsGenerator(p.term):
		return fmt.Sprintf("it adds a value made by the server to %s", name)
	case inKey && callsGenerator(p.term):
		return fmt.Sprintf("the server makes a new %s each time, and so a new row", name)
	}
	return ""
}

func callsGenerator(term []token) bool {
	generators := []string{"now", "uuid", "currenttimeuuid", "current_timeuuid", "currenttimestamp", "current_timestamp"}
	for i := 1; i < len(term); i++ {
		if term[i].Is("(") && slices.ContainsFunc(generators, term[i-1].Is) {
			return true
		}
	}
	return false
}
