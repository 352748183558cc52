package cassandra

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"cqlflow/codec/cql"
	"cqlflow/functions/sink"
	"cqlflow/mapping"
)

// statementTexts makes the text that the driver is given for a statement. It works round three things:
//
//   - The driver prepares only text whose very first word it knows, and would execute any other.
//   - It caches what it learnt of a text and cannot be made to forget, so after a change of types the
//     text must differ. Each generation ends its texts with another comment.
//   - It cannot bind a tuple to one marker, so a tuple's marker is spelt out as (?, ?) or null.
type statementTexts struct {
	current  atomic.Pointer[generation]
	prepared sync.Map // the statements that forPreparing has seen
}

type generation struct {
	number int
	texts  sync.Map // textKey -> string
}

// A textKey names a statement with its tuples in one shape, which lists what replaces each marker.
type textKey struct {
	statement *mapping.Statement
	shape     string
}

func (t *statementTexts) generation() *generation {
	if g := t.current.Load(); g != nil {
		return g
	}
	t.current.CompareAndSwap(nil, new(generation))
	return t.current.Load()
}

// forget makes the driver prepare every statement again, unless that was done since g began.
func (t *statementTexts) forget(g *generation) {
	t.current.CompareAndSwap(g, &generation{number: g.number + 1})
}

// forPreparing returns a text that the driver has no stale description of.
func (t *statementTexts) forPreparing(statement string) (string, error) {
	if _, seen := t.prepared.LoadOrStore(statement, true); seen {
		t.forget(t.generation())
	}
	return t.generation().dress(statement)
}

// dress puts a statement's first word first, followed by a space, and marks it with the generation.
func (g *generation) dress(statement string) (string, error) {
	tokens, err := cql.Tokenize(statement)
	if n := len(tokens); err == nil && n > 0 && tokens[n-1].Kind == cql.TokenSymbol && tokens[n-1].Text == ";" {
		tokens = tokens[:n-1]
	}
	if err == nil && len(tokens) < 2 {
		err = errors.New("it is not a whole statement")
	}
	if err != nil {
		return "", &sink.Failure{Outcome: sink.Refused, Err: err}
	}
	first, last := tokens[0], tokens[len(tokens)-1]
	// The driver knows a batch by its last word too, so the comment cannot go at the end.
	text := fmt.Sprintf("%s /*%d*/ %s", first.Text, g.number, statement[tokens[1].Start:last.End])
	switch verb := strings.ToUpper(first.Text); {
	case verb == "INSERT", verb == "UPDATE", verb == "DELETE", verb == "BEGIN" && strings.HasSuffix(strings.ToUpper(text), " BATCH"):
		return text, nil
	case verb == "BEGIN" && strings.EqualFold(last.Text, "BATCH"):
		return text[:len(text)-len("BATCH")] + " BATCH", nil
	}
	return "", &sink.Failure{Outcome: sink.Refused, Err: errors.New("it is not an INSERT, UPDATE, DELETE or BATCH")}
}

func (g *generation) text(statement *mapping.Statement, shape []byte) (string, error) {
	key := textKey{statement, string(shape)}
	if text, ok := g.texts.Load(key); ok {
		return text.(string), nil
	}
	spelt, err := spellTuples(statement, key.shape)
	if err != nil {
		return "", err
	}
	text, err := g.dress(spelt)
	if err == nil {
		g.texts.Store(key, text)
	}
	return text, err
}

// spellTuples replaces the markers of tuple variables by the parts of shape, which end with ";".
func spellTuples(statement *mapping.Statement, shape string) (string, error) {
	if shape == "" {
		return statement.CQL, nil
	}
	markers, err := cql.Markers(statement.CQL)
	if err == nil && len(markers) != len(statement.Variables) {
		err = fmt.Errorf("found %d markers for %d variables", len(markers), len(statement.Variables))
	}
	if err != nil {
		return "", &sink.Failure{Outcome: sink.Refused, Err: fmt.Errorf("cannot bind a tuple in this statement: %w", err)}
	}
	var spelt strings.Builder
	copied := 0
	for i, marker := range markers {
		if statement.Variables[i].Type.Kind == cql.Tuple {
			var part string
			part, shape, _ = strings.Cut(shape, ";")
			spelt.WriteString(statement.CQL[copied:marker.Start] + " " + part + " ")
			copied = marker.End
		}
	}
	return spelt.String() + statement.CQL[copied:], nil
}
