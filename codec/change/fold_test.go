package change

import (
	"testing"

	"cqlflow/codec/commitlog"
)

func TestFold(t *testing.T) {
	write := func(c ...commitlog.Cell) commitlog.Row { return commitlog.Row{Cells: c} }
	v5 := write(cell("v", 5, nil, a))
	list := commitlog.Row{Cleared: cleared("l", 4), Cells: cells(cell("l", 5, a, a))}
	for name, c := range map[string]struct {
		older, newer commitlog.Row
		want         string // empty where they do not fold
	}{
		"insert, update":            {commitlog.Row{Liveness: inserted(4)}, v5, "{insert,ts:5,set:{v:a}}"},
		"insert, delete":            {commitlog.Row{Liveness: inserted(4)}, commitlog.Row{Deletion: deletion(4)}, "{delete,ts:4}"},
		"write, earlier delete":     {v5, commitlog.Row{Deletion: deletion(4)}, ""},
		"delete, write":             {commitlog.Row{Deletion: deletion(4)}, v5, ""},
		"delete, covered write":     {commitlog.Row{Deletion: deletion(5)}, v5, "{delete,ts:5}"},
		"a repeat":                  {v5, v5, "{update,ts:5,set:{v:a}}"},
		"out of order":              {v5, write(cell("v", 4, nil, b)), ""},
		"a tie in one column":       {v5, write(cell("v", 5, nil, b)), ""},
		"a tie in two columns":      {v5, write(cell("w", 5, nil, nil)), "{update,ts:5,set:{v:a,w:null}}"},
		"two expiries":              {v5, write(expiring(cell("w", 6, nil, number(1)), 9)), ""},
		"one expiry left":           {v5, write(expiring(cell("v", 6, nil, b), 9)), "{update,ts:6,ttl:9,expiresAt:1009,set:{v:b}}"},
		"a null has no expiry":      {write(expiring(cell("v", 5, nil, b), 9)), write(cell("w", 6, nil, nil)), "{update,ts:6,ttl:9,expiresAt:1009,set:{v:b,w:null}}"},
		"elements stay in order":    {write(cell("e", 5, number(2), empty)), write(cell("e", 6, []byte{255, 255, 255, 255}, empty)), "{update,ts:6,add:{e:[-1,2]}}"},
		"add, remove":               {write(cell("m", 5, a, a)), write(cell("m", 6, a, nil)), "{update,ts:6,remove:{m:[a]}}"},
		"assign, append":            {list, write(cell("l", 6, b, b)), "{update,ts:6} read l"},
		"append, assign":            {write(cell("l", 4, b, b)), list, "{update,ts:5,set:{l:[a]}}"},
		"an element with no bytes":  {write(cell("e", 5, empty, empty)), write(cell("e", 6, number(1), empty)), ""},
		"an element that is broken": {write(cell("e", 5, a, empty)), write(cell("e", 6, number(1), empty)), ""},
	} {
		var got string
		if e, ok := Fold(eventOf(c.older), eventOf(c.newer)); ok {
			got = terse(describe(*e))
		}
		if got != c.want {
			t.Errorf("%s gave %q, want %q", name, got, c.want)
		}
	}
}

func TestFoldKeepsToOneRow(t *testing.T) {
	events := must(new(Splitter).Split(updateOf(commitlog.Row{Liveness: inserted(4)}, commitlog.Row{Liveness: inserted(5)})))
	if e, ok := Fold(&events[0], &events[1]); ok {
		t.Errorf("two rows became %s", describe(*e))
	}
}

func TestFoldMatchesElementsByValue(t *testing.T) {
	table := tableOf("CREATE TABLE t (k int PRIMARY KEY, e set<decimal>);")
	set, key := table.Columns[1].Type, [][]byte{number(1)}
	older := &Event{Op: Update, Table: table, ID: ID{1}, Time: 1, Key: key, Set: []Cell{{1, bytesOf(set, "[1.0,2]")}}}
	newer := &Event{Op: Update, Table: table, ID: ID{2}, Time: 2, Key: key, Remove: []Cell{{1, bytesOf(set, "[1.00]")}}}
	e, ok := Fold(older, newer)
	if !ok || terse(describe(*e)) != "{update,ts:2,key:{k:1},set:{e:[2]}}" || e.ID == older.ID || e.ID == newer.ID {
		t.Errorf("got %+v", e)
	}
}
