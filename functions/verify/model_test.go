package verify

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"cqlflow/functions/source"
	"cqlflow/mapping"
)

const modelTable = `(p int, c int, d int, s int STATIC, v int, m map<int, int>, e set<int>, u place, PRIMARY KEY (p, c, d))
	WITH CLUSTERING ORDER BY (c DESC, d ASC)`

type object = map[string]any

// A model applies changes one after another, and knows nothing of write times.
type model struct {
	*rand.Rand
	rows    map[[3]int]*modelRow
	statics map[int]any
	events  []object
}

type modelRow struct {
	inserted bool
	v        any
	parts    map[string]object // of m, e and u, by key, element or field
}

func (m *model) small() int { return m.IntN(4) - 1 }

func (m *model) maybe() any {
	if m.IntN(3) == 0 {
		return nil
	}
	return m.IntN(100)
}

func (m *model) step() {
	key := [3]int{m.IntN(2), m.small(), m.small()}
	event := object{"table": "k.t", "ts": len(m.events) - 20, "key": object{"p": key[0], "c": nil, "d": nil}}
	m.events = append(m.events, event)
	switch kind := m.IntN(30); {
	case kind == 0:
		event["op"] = "delete_partition"
		maps.DeleteFunc(m.rows, func(k [3]int, _ *modelRow) bool { return k[0] == key[0] })
		delete(m.statics, key[0])
	case kind < 5:
		m.deleteRange(key[0], event)
	case kind < 7:
		m.statics[key[0]] = m.maybe()
		event["op"], event["set"] = "update", object{"s": m.statics[key[0]]}
	case kind < 9:
		event["op"], event["key"] = "delete", object{"p": key[0], "c": key[1], "d": key[2]}
		delete(m.rows, key)
	default:
		event["key"] = object{"p": key[0], "c": key[1], "d": key[2]}
		if m.rows[key] == nil {
			m.rows[key] = &modelRow{parts: map[string]object{"m": {}, "e": {}, "u": {}}}
		}
		m.write(m.rows[key], event, kind < 13)
	}
}

func (m *model) deleteRange(p int, event object) {
	start, end := []int{m.small(), m.small()}[:m.IntN(3)], []int{m.small(), m.small()}[:m.IntN(3)]
	order := func(k [3]int, bound []int) int { // c is descending
		stored := slices.Clone(bound)
		stored[0] = -stored[0]
		return slices.Compare([]int{-k[1], k[2]}[:len(bound)], stored)
	}
	if len(start) > 0 && len(end) > 0 && order([3]int{p, start[0], start[len(start)-1]}, end[:min(len(start), len(end))]) > 0 {
		start, end = end, start
	}
	withStart, withEnd := m.IntN(2) == 0, m.IntN(2) == 0
	bound := func(values []int, inclusive bool) any {
		if len(values) == 0 {
			return nil
		}
		return object{"values": values, "inclusive": inclusive}
	}
	event["op"], event["range"] = "delete_range", object{"start": bound(start, withStart), "end": bound(end, withEnd)}
	maps.DeleteFunc(m.rows, func(k [3]int, _ *modelRow) bool {
		return k[0] == p && (len(start) == 0 || order(k, start) > 0 || withStart && order(k, start) == 0) &&
			(len(end) == 0 || order(k, end) < 0 || withEnd && order(k, end) == 0)
	})
}

func (m *model) write(row *modelRow, event object, insert bool) {
	column := []string{"m", "e", "u"}[m.IntN(3)]
	path, value := fmt.Sprint(m.small()), any(m.IntN(100))
	if column == "u" {
		if path = "zip"; m.IntN(2) == 0 {
			path, value = "city", fmt.Sprint(value)
		}
	}
	event["op"] = "update"
	switch kind := m.IntN(8); {
	case insert:
		event["op"], row.inserted = "insert", true
		fallthrough
	case kind < 2:
		row.v = m.maybe()
		event["set"] = object{"v": row.v}
	case kind == 2:
		row.parts[column] = object{}
		event["set"] = object{column: nil}
	case kind == 3:
		row.parts[column] = object{path: value}
		event["set"] = object{column: spellParts(column, row.parts[column])}
	case kind < 6:
		row.parts[column][path] = value
		event["add"] = object{column: spellParts(column, object{path: value})}
	default:
		delete(row.parts[column], path)
		if event["remove"] = (object{column: []any{json.Number(path)}}); column == "u" {
			event["remove"] = object{column: []any{path}}
		}
	}
}

func spellParts(column string, parts object) any {
	if column != "e" {
		return maps.Clone(parts)
	}
	var elements []json.Number
	for path := range parts {
		elements = append(elements, json.Number(path))
	}
	return elements
}

// table returns what SELECT would, and how many of those are rows and not static columns alone.
func (m *model) table() (rows []object, count int) {
	for p := range 2 {
		first := len(rows)
		for _, key := range slices.SortedFunc(maps.Keys(m.rows), func(a, b [3]int) int { return slices.Compare(a[:], b[:]) }) {
			row := m.rows[key]
			stored, alive := object{"p": p, "c": key[1], "d": key[2], "s": m.statics[p], "v": row.v}, row.inserted || row.v != nil
			for column, parts := range row.parts {
				if len(parts) > 0 {
					stored[column], alive = spellParts(column, parts), true
				}
			}
			if alive && key[0] == p {
				rows, count = append(rows, stored), count+1
			}
		}
		if len(rows) == first && m.statics[p] != nil {
			rows = append(rows, object{"p": p, "s": m.statics[p]})
		}
	}
	return rows, count
}

func asJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func TestShuffledAndRepeatedChangesFoldToTheModel(t *testing.T) {
	for seed := range uint64(60) {
		m := &model{Rand: rand.New(rand.NewPCG(seed, 0)), rows: map[[3]int]*modelRow{}, statics: map[int]any{}}
		for range 150 {
			m.step()
		}
		r := newRig(t, modelTable)
		for _, i := range m.Perm(2 * len(m.events)) {
			r.send(message{value: asJSON(m.events[i/2]), partition: m.Int32N(3)})
		}
		rows, count := m.table()
		compare := func(want int64, parts ...string) {
			t.Helper()
			r.rows = nil
			for _, row := range rows {
				r.rows = append(r.rows, r.row(asJSON(row)))
			}
			report, differences := r.asSource(source.Capture{Content: "change"})
			if seed%2 == 0 {
				report, differences = r.asSink(mapping.Spec{Mapping: "mirror"})
			}
			if wantReport(t, report, differences, want, parts...); t.Failed() {
				t.Fatalf("with seed %d", seed)
			}
		}
		compare(0, fmt.Sprintf(": %d equal, 0 missing, 0 extra, 0 different, 0 not judged", count))
		if count < 2 || rows[0]["c"] == nil || rows[0]["p"] != rows[1]["p"] {
			continue
		}
		rows[1]["v"] = 100
		rows = append(rows[1:], object{"p": 2, "c": 0, "d": 0})
		compare(3, fmt.Sprintf(": %d equal, 1 missing, 1 extra, 1 different, 0 not judged", count-2), "v is 100 in the table")
	}
}
