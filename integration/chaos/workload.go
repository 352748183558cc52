package chaos

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
)

const (
	longestLife = 6   // records for one row
	openLives   = 150 // rows that are being written at one time
	mostKept    = 12  // added columns that are never dropped
)

// A record is one message for a sink.
type record struct {
	id         string // unique, and sent as a header
	key, value []byte // a nil value deletes the row
}

// A life is the few records that one row ever gets. Each write fills a column of its own and a row of the journal, so
// no later record covers for its loss, and overwrites other columns, which shows a change of order. A life has at most
// one delete, so that one is not covered for either.
type life struct {
	owner        string
	id           int
	step, length int
	hadDelete    bool
}

// A workload makes up records, and tells a model what each means.
type workload struct {
	name           string
	rng            *rand.Rand
	model          *model
	lives, records int
	open           [openLives]*life
}

func newWorkload(name string, seed, stream uint64) *workload {
	return &workload{name: name, rng: rand.New(rand.NewPCG(seed, stream)), model: newModel()}
}

// burst returns the next one to three records of some row. They are sent with one time.
func (w *workload) burst(s shape) (records []record) {
	slot := &w.open[w.rng.IntN(openLives)]
	if *slot == nil || (*slot).step == (*slot).length {
		w.lives++
		*slot = &life{owner: fmt.Sprint(w.name, "-", w.lives/4), id: w.lives % 4, length: 1 + w.rng.IntN(longestLife)}
	}
	l := *slot
	for range min(1+w.rng.IntN(3), l.length-l.step) {
		switch chance := w.rng.IntN(100); {
		case chance < 2:
			records = append(records, w.bad(l))
		case chance < 25 && l.step > 0 && !l.hadDelete:
			records = append(records, w.delete(l))
		default:
			records = append(records, w.write(l, s))
		}
	}
	return records
}

func (w *workload) newRecord(owner string, id int) record {
	w.records++
	return record{id: fmt.Sprint(w.name, "#", w.records), key: encode(row{"owner": owner, "id": id})}
}

func (w *workload) write(l *life, s shape) record {
	r := w.newRecord(l.owner, l.id)
	n := w.records
	values := row{"step": l.step, "n": n, fmt.Sprint("seen", l.step): n}
	for _, optional := range []struct {
		column string
		value  any
	}{
		{"tags", []string{fmt.Sprint("a", n), fmt.Sprint("b", n)}},
		{"attrs", row{fmt.Sprint("k", n%5): n, "z": l.step}},
		{"items", []int{n + 1, n}},
		{"place", row{"city": fmt.Sprint("city ", n)}},
	} {
		switch w.rng.IntN(8) {
		case 0, 1, 2:
			values[optional.column] = optional.value
		case 3:
			values[optional.column] = nil
		}
	}
	for _, column := range slices.Concat(s.kept, s.added) {
		values[column] = n
	}
	r.value = encode(values)
	w.model.write(l.owner, l.id, values)
	l.step++
	return r
}

func (w *workload) delete(l *life) record {
	w.model.delete(l.owner, l.id)
	l.step, l.hadDelete = l.step+1, true
	return w.newRecord(l.owner, l.id)
}

// bad returns a record that neither table can take: it does not convert, does not parse, or is refused by the server.
func (w *workload) bad(l *life) (r record) {
	switch w.rng.IntN(3) {
	case 0:
		r = w.newRecord(l.owner, l.id)
		r.value = encode(row{"step": 3_000_000_000, "n": -1})
	case 1:
		r = w.newRecord(l.owner, l.id)
		r.value = []byte(`{"step": 1, "n": -1`)
	default:
		r = w.newRecord("", l.id)
		r.value = encode(row{"step": 1, "n": -1})
	}
	w.model.reject(r)
	return r
}

// probe returns the only record of a new partition.
func (w *workload) probe(owner string) record { return w.write(&life{owner: owner}, shape{}) }

// A shape is what schema changes have made of the table.
type shape struct {
	// Every second new column is kept, so that its values are judged. The others are added, and later dropped.
	kept, added, dropped []string
}

// A schemaChange is statements that may be repeated, and the shape that they lead to.
type schemaChange struct {
	statements []string
	after      shape
	written    row // by the statements themselves, if any
}

// nextChange alters the copy before the original, as a mirror requires, and drops nothing from the copy.
func nextChange(rng *rand.Rand, s shape, serial int) schemaChange {
	switch choice := rng.IntN(8); {
	case choice < 5 && len(s.added) > 0 && (choice < 2 || len(s.added) == 3):
		column := s.added[0]
		s.added, s.dropped = s.added[1:], append(slices.Clone(s.dropped), column)
		// Cassandra 5.0 fails to read a row in which a dropped column has a later time than the drop, so that is in 2100.
		return schemaChange{[]string{"ALTER TABLE $ks.rows DROP IF EXISTS " + column + " USING TIMESTAMP 4102444800000000"}, s, nil}
	case choice < 5:
		column := fmt.Sprint("added", serial)
		if len(s.kept) < mostKept && len(s.kept) <= len(s.added)+len(s.dropped) {
			s.kept = append(slices.Clone(s.kept), column)
		} else {
			s.added = append(slices.Clone(s.added), column)
		}
		add := " ADD IF NOT EXISTS " + column + " int"
		return schemaChange{[]string{"ALTER TABLE $ks.rows_copy" + add, "ALTER TABLE $ks.rows" + add}, s, nil}
	case choice < 7: // a record must have exactly a type's fields, so none in flight may use a type that changes
		field := fmt.Sprint("field", serial)
		return schemaChange{[]string{
			"ALTER TYPE $ks.growing ADD IF NOT EXISTS " + field + " int",
			fmt.Sprintf("UPDATE $ks.rows SET n = %d, grown.%s = 1 WHERE owner = 'altered' AND id = %[1]d", serial, field),
		}, s, row{"owner": "altered", "id": serial, "n": serial, "grown": row{field: 1}}}
	default: // a drop also ends the node's segment
		return schemaChange{[]string{"CREATE TABLE IF NOT EXISTS $ks.scrap (id int PRIMARY KEY)", "DROP TABLE IF EXISTS $ks.scrap"}, s, nil}
	}
}

func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // only plain values come here
	}
	return text
}
