package change

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cqlflow/codec/commitlog"
)

// A store is one partition of orders. Its keys are row/column/path/, so that whatever a deletion
// covers has the deletion's key as a prefix. A row's liveness is its column "*".
type store struct {
	cells     map[string]stored
	deletions map[string]int64
	// byArrival makes it a consumer that knows nothing of write times.
	byArrival bool
}

type stored struct {
	value  string
	ts     int64
	expiry int64
}

func newStore(byArrival bool) *store {
	return &store{map[string]stored{}, map[string]int64{}, byArrival}
}

func (s *store) write(key string, c stored) {
	old, ok := s.cells[key]
	if s.byArrival || !ok || cmp.Or(cmp.Compare(c.ts, old.ts), cmp.Compare(c.expiry, old.expiry), cmp.Compare(c.value, old.value)) > 0 {
		s.cells[key] = c
	}
}

func (s *store) delete(prefix string, ts int64) {
	if s.byArrival {
		maps.DeleteFunc(s.cells, func(key string, _ stored) bool { return strings.HasPrefix(key, prefix) })
	} else {
		s.deletions[prefix] = max(s.deletions[prefix], ts)
	}
}

func (s *store) live(withTimes bool) map[string]stored {
	live := maps.Clone(s.cells)
	for key, c := range live {
		if !withTimes {
			live[key] = stored{value: c.value, expiry: c.expiry}
		}
		for prefix, ts := range s.deletions {
			if strings.HasPrefix(key, prefix) && c.ts <= ts {
				delete(live, key)
			}
		}
	}
	return live
}

// log applies an update as the node that logged it did.
func (s *store) log(u *commitlog.Update) {
	if u.Deletion.Deleted {
		s.delete("", u.Deletion.Timestamp)
	}
	for _, r := range u.Ranges {
		s.delete(fmt.Sprintf("%d/", r.Start.Values[0][3]), r.Deletion.Timestamp)
	}
	for _, row := range u.Rows {
		prefix := fmt.Sprintf("%d/", row.Clustering[0][3])
		if row.Deletion.Deleted {
			s.delete(prefix, row.Deletion.Timestamp)
		}
		if row.Liveness.Present {
			s.write(prefix+"*/", stored{"", row.Liveness.Timestamp, int64(row.Liveness.ExpiresAt)})
		}
		for _, c := range row.Cleared {
			s.delete(prefix+orders.Columns[c.Column].Name+"/", c.Timestamp)
		}
		for _, c := range row.Cells {
			s.logCell(prefix, c)
		}
	}
}

func (s *store) logCell(prefix string, c commitlog.Cell) {
	name := orders.Columns[c.Column].Name
	key, value := prefix+name+"/", string(c.Value)
	switch name {
	case "e":
		key += fmt.Sprintf("%d/", c.Path[3])
	case "m":
		key += string(c.Path) + "/"
	case "u":
		key += string("xy"[c.Path[1]]) + "/"
	}
	if len(c.Value) == 4 {
		value = fmt.Sprint(c.Value[3])
	}
	if c.Tombstone {
		s.delete(key, c.Timestamp)
	} else {
		s.write(key, stored{value, c.Timestamp, int64(c.ExpiresAt)})
	}
}

type message struct {
	Op, Table        string
	TS, ExpiresAt    int64
	Key              map[string]any
	Set, Add, Remove map[string]any
	Range            struct{ Start struct{ Values []int } }
}

// apply applies an event's message as the CQL statement that it stands for.
func (s *store) apply(e *Event) {
	var m message
	must(0, json.Unmarshal([]byte(describe(*e)), &m))
	row := fmt.Sprint(m.Key["c"], "/")
	switch m.Op {
	case "delete_partition":
		s.delete("", m.TS)
	case "delete_range":
		s.delete(fmt.Sprint(m.Range.Start.Values[0], "/"), m.TS)
	case "delete":
		s.delete(row, m.TS)
	case "insert":
		s.write(row+"*/", stored{"", m.TS, m.ExpiresAt})
	}
	for name, value := range m.Set {
		if orders.Column(name).Type.MultiCell() {
			s.delete(row+name+"/", m.TS-1)
		} else if value == nil {
			s.delete(row+name+"/", m.TS)
		}
		s.put(row+name+"/", value, &m)
	}
	for name, value := range m.Add {
		s.put(row+name+"/", value, &m)
	}
	for name, paths := range m.Remove {
		for _, path := range paths.([]any) {
			s.delete(fmt.Sprintf("%s%s/%v/", row, name, path), m.TS)
		}
	}
}

func (s *store) put(key string, value any, m *message) {
	switch value := value.(type) {
	case nil:
	case []any:
		for _, element := range value {
			s.put(fmt.Sprintf("%s%v/", key, element), "", m)
		}
	case map[string]any:
		for path, element := range value {
			s.put(key+path+"/", element, m)
		}
	default:
		s.write(key, stored{fmt.Sprint(value), m.TS, m.ExpiresAt})
	}
}

// A writer makes updates whose times are within a few microseconds of each other.
type writer struct {
	*rand.Rand
	base, spread int64
	ttls         int // one write in so many has a TTL
}

func (w writer) time() int64 { return w.base + w.Int64N(w.spread) }

func (w writer) deletion() commitlog.Deletion {
	return commitlog.Deletion{Timestamp: w.time(), Deleted: w.IntN(6) == 0}
}

func (w writer) cell(column string, path, value []byte) commitlog.Cell {
	switch {
	case w.IntN(3) == 0:
		return cell(column, w.time(), path, nil)
	case w.IntN(w.ttls) == 0:
		return expiring(cell(column, w.time(), path, value), 1+w.Int32N(2))
	default:
		return cell(column, w.time(), path, value)
	}
}

func (w writer) row() commitlog.Row {
	row := commitlog.Row{Deletion: w.deletion()}
	if w.IntN(3) == 0 {
		row.Liveness = commitlog.Liveness{Timestamp: w.time(), Present: true, Expiry: w.cell("v", nil, a).Expiry}
	}
	letter := func() []byte { return []byte{'a' + byte(w.IntN(3))} }
	for _, column := range []string{"e", "m", "u"} {
		if w.IntN(5) == 0 {
			row.Cleared = append(row.Cleared, cleared(column, w.time()-1)...)
		}
	}
	row.Cells = slices.DeleteFunc(cells(
		w.cell("v", nil, letter()), w.cell("w", nil, number(w.IntN(3))),
		w.cell("e", number(1), empty), w.cell("e", number(2), empty), w.cell("e", number(3), empty),
		w.cell("m", a, letter()), w.cell("m", b, letter()),
		w.cell("u", []byte{0, 0}, number(w.IntN(3))), w.cell("u", []byte{0, 1}, number(w.IntN(3))),
	), func(commitlog.Cell) bool { return w.IntN(5) > 1 })
	return row
}

func (w writer) update() *commitlog.Update {
	u := updateOf(w.row(), w.row())
	u.Deletion = w.deletion()
	return u
}

func compareStores(t *testing.T, seed uint64, events []Event, got, want map[string]stored) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Fatalf("seed %d:\n%s\ngave %v\nwant %v", seed, describe(events...), got, want)
	}
}

func TestEventsAppliedAsCQLInAnyOrderMakeACopy(t *testing.T) {
	var s Splitter
	for seed := range uint64(500) {
		w := writer{rand.New(rand.NewPCG(seed, 0)), 10, 4, 3}
		original, mirror := newStore(false), newStore(false)
		var events []Event
		for range 3 {
			u := w.update()
			original.log(u)
			for _, e := range must(s.Split(u)) {
				events = append(events, *e.Clone())
			}
		}
		for _, i := range w.Perm(len(events)) {
			mirror.apply(&events[i])
		}
		compareStores(t, seed, events, mirror.live(true), original.live(true))
	}
}

func TestEventsOfAnUpdateApplyOneAfterAnother(t *testing.T) {
	var s Splitter
	for seed := range uint64(500) {
		w := writer{rand.New(rand.NewPCG(seed, 0)), 10, 3, 3}
		original, consumer := newStore(false), newStore(true)
		for ; w.base < 30; w.base += 10 {
			u, bound := w.update(), commitlog.Bound{Values: [][]byte{number(2)}, Inclusive: true}
			if d := w.deletion(); d.Deleted {
				u.Ranges = []commitlog.Range{{Start: bound, End: bound, Deletion: d}}
			}
			original.log(u)
			events := must(s.Split(u))
			for i := range events {
				consumer.apply(&events[i])
			}
			compareStores(t, seed, events, consumer.live(true), original.live(true))
		}
	}
}

func TestFoldedEventsHaveTheSameEffect(t *testing.T) {
	folded := 0
	for seed := range uint64(600) {
		w := writer{rand.New(rand.NewPCG(seed, 0)), 10, 1, 12}
		original, consumer := newStore(false), newStore(true)
		var events []Event
		for ; w.base < 60; w.base += 10 {
			u := updateOf(w.row())
			original.log(u)
			for _, e := range must(new(Splitter).Split(u)) {
				if events = append(events, e); len(events) == 1 {
					continue
				}
				if both, ok := Fold(&events[len(events)-2], &e); ok {
					events, folded = append(events[:len(events)-2], *both), folded+1
				}
			}
		}
		for i := range events {
			consumer.apply(&events[i])
		}
		compareStores(t, seed, events, consumer.live(false), original.live(false))
	}
	if folded < 1000 {
		t.Errorf("only %d events were folded", folded)
	}
}
