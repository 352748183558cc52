package chaos

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
)

// A row has JSON's values, by column.
type row = map[string]any

// A table has rows by their keys.
type table map[string]row

// keyOf names a row by the values of its key columns.
func keyOf(r row, columns ...string) string {
	values := make([]any, len(columns))
	for i, column := range columns {
		values[i] = r[column]
	}
	return string(encode(values))
}

var (
	rowsKey    = []string{"owner", "id"}
	journalKey = []string{"owner", "id", "step"}
)

// A model is what records should come to, applied once each and in order. It shares no code with the program.
type model struct {
	rows, journal table
	bad           map[string]record
	deletes       int
}

func newModel() *model { return &model{rows: table{}, journal: table{}, bad: map[string]record{}} }

func (m *model) write(owner string, id int, values row) {
	r := row{"owner": owner, "id": id}
	key := keyOf(r, rowsKey...)
	maps.Copy(r, m.rows[key])
	maps.Copy(r, values)
	m.rows[key] = r
	entry := row{"owner": owner, "id": id, "step": values["step"], "n": values["n"]}
	m.journal[keyOf(entry, journalKey...)] = entry
}

func (m *model) delete(owner string, id int) {
	delete(m.rows, keyOf(row{"owner": owner, "id": id}, rowsKey...))
	m.deletes++
}

func (m *model) reject(r record) { m.bad[r.id] = r }

func (m *model) records() int { return len(m.journal) + m.deletes + len(m.bad) }

// include adds a model of other rows.
func (m *model) include(other *model) {
	maps.Copy(m.rows, other.rows)
	maps.Copy(m.journal, other.journal)
	maps.Copy(m.bad, other.bad)
	m.deletes += other.deletes
}

// differences lists the rows that are wrong. Those whose only fault is a list that holds its items more than once are
// listed apart.
func differences(want, got table, ignored []string) (wrong, doubled []string) {
	for key, wanted := range want {
		found, ok := got[key]
		if !ok {
			wrong = append(wrong, "missing: "+spell(wanted, ignored))
			continue
		}
		if is, should := spell(found, ignored), spell(wanted, ignored); is != should {
			text := fmt.Sprintf("holds %s\n  not %s", is, should)
			if spell(withoutRepeats(found), ignored) == should {
				doubled = append(doubled, text)
			} else {
				wrong = append(wrong, text)
			}
		}
	}
	for key, found := range got {
		if _, ok := want[key]; !ok {
			wrong = append(wrong, "extra: "+spell(found, ignored))
		}
	}
	slices.Sort(wrong)
	return wrong, doubled
}

func spell(r row, ignored []string) string {
	kept := withoutNulls(r)
	for _, column := range ignored {
		delete(kept, column)
	}
	return string(encode(kept))
}

func withoutNulls(r row) row {
	kept := row{}
	for name, value := range r {
		if inner, ok := value.(row); ok {
			kept[name] = withoutNulls(inner)
		} else if value != nil {
			kept[name] = value
		}
	}
	return kept
}

func withoutRepeats(r row) row {
	items, ok := r["items"].([]any)
	if !ok {
		return r
	}
	var once []any
	for _, item := range items {
		if !slices.Contains(once, item) {
			once = append(once, item)
		}
	}
	r = maps.Clone(r)
	r["items"] = once
	return r
}

// wrongLetters requires each bad record among the dead letters, once or more and with its own bytes, and nothing else.
func wrongLetters(bad map[string]record, letters []record) (wrong []string) {
	missing := maps.Clone(bad)
	for _, letter := range letters {
		delete(missing, letter.id)
		if sent, ok := bad[letter.id]; !ok {
			wrong = append(wrong, fmt.Sprintf("not a bad record: %s %s %s", letter.id, letter.key, letter.value))
		} else if !bytes.Equal(letter.key, sent.key) || !bytes.Equal(letter.value, sent.value) {
			wrong = append(wrong, fmt.Sprintf("altered: %s %s %s", letter.id, letter.key, letter.value))
		}
	}
	for _, r := range missing {
		wrong = append(wrong, fmt.Sprintf("missing: %s %s %s", r.id, r.key, r.value))
	}
	slices.Sort(wrong)
	return wrong
}
