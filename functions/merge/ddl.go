package merge

import (
	"slices"
	"time"

	"cqlflow/codec/relay"
)

const (
	// truncationSpread is how far apart the times may lie at which nodes carry out one TRUNCATE.
	truncationSpread = time.Minute
	keptTables       = 1024
)

// announcements remembers changes of schema. Unlike a write, one has no time that all nodes agree on, nor
// does it come within a window: a reader announces every table when it first starts.
type announcements map[string][]announcement // by table

type announcement struct {
	op, cql string
	times   map[string]int64 // by reader
}

// add reports whether a record is news. Each reader tells a table's story in order, so its record repeats
// the first announcement of the same kind that it has not made yet, after the last that it has.
func (all announcements) add(r *relay.Record) bool {
	table := r.Table.String()
	story, from := all[table], 0
	for i, a := range story {
		if at, made := a.times[r.Reader]; made {
			if a.op == r.Op && a.cql == r.CQL && at == r.Time { // a replay
				return false
			}
			from = i + 1
		}
	}
	for _, a := range story[from:] {
		if a.op == r.Op && a.cql == r.CQL && (r.Op != "truncate" || a.near(r.Time)) {
			a.times[r.Reader] = r.Time
			return false
		}
	}
	story = append(story, announcement{op: r.Op, cql: r.CQL, times: map[string]int64{r.Reader: r.Time}})
	const keptOfTable = 16
	if len(all) >= keptTables {
		clear(all)
	}
	all[table] = slices.Delete(story, 0, max(0, len(story)-keptOfTable))
	return true
}

func (a announcement) near(micros int64) bool {
	for _, at := range a.times {
		if max(at-micros, micros-at) <= truncationSpread.Microseconds() {
			return true
		}
	}
	return false
}
