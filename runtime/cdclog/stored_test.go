package cdclog

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"cqlflow/codec/commitlog"
	"cqlflow/functions/backfill"
)

// testdata/state-1 is a state directory that an earlier version wrote, so it must open for ever. It is
// never made again or edited. A new format adds a directory beside it.
const storedState = "testdata/state-1"

var (
	storedOrders = testTable{"shop", "orders", 1, 10, true, []string{"v"}}
	storedCarts  = testTable{"shop", "carts", 2, 11, true, []string{"w"}} // dropped, with changes still in the log
	storedPlaces = testTable{"geo", "places", 3, 12, false, nil}

	storedPositions = positions{HostID: "one", FirstStart: place{7, 20}, Segments: map[int64]record{
		8:  {Version: 7, Offset: passedOver, Finished: true},
		9:  {Version: 8, Offset: 100, Synced: 200, Indexed: true, Damaged: true, Finished: true},
		10: {Version: 7, Offset: 75, Synced: 75, Indexed: true},
	}}
	storedBackfills = backfill.State{
		storedOrders.tableID(): {
			Progress:  backfill.Progress{Table: "shop.orders", State: backfill.Running, Rows: 1200, Fraction: 0.25, Left: 90 * time.Second},
			Requested: true, Everything: true, Loose: 3, Owed: backfill.Ranges{backfill.WholeRing},
			Sent: backfill.Ranges{{After: backfill.WholeRing.After, Last: -1<<62 - 1}, {After: 5, Last: 6}},
		},
		storedCarts.tableID(): {Progress: backfill.Progress{Table: "shop.carts", State: backfill.Done, Rows: 7, Fraction: 1}},
	}
	storedRequests = []backfill.Request{{Table: storedOrders.tableID()}, {Table: storedCarts.tableID(), OwnShare: true}}
)

func storedSchemas() schemas {
	define := func(t testTable) *definition {
		s := schemasOf(t)[0]
		return rowsOf(s, s.Tables[0])
	}
	point := commitlog.TypeRow{Stamp: storedPlaces.stamp(), Name: "point", FieldNames: []string{"x", "y"}, FieldTypes: []string{"int", "double"}}
	places, view := define(storedPlaces), define(testTable{"geo", "near", 4, 13, false, nil})
	view.Tables[0].View, places.DroppedAt, places.Types = true, 5, []commitlog.TypeRow{point}
	places.Columns = append(places.Columns,
		commitlog.ColumnRow{Stamp: storedPlaces.stamp(), Table: "places", Name: "at", Kind: "clustering", Type: "frozen<point>", Order: "desc"},
		commitlog.ColumnRow{Stamp: commitlog.Stamp{Timestamp: 6, Deleted: true}, Table: "places", Name: "old"})
	places.Dropped = []commitlog.DroppedRow{{Stamp: storedPlaces.stamp(), Table: "places", Name: "old", Kind: "static", Type: "set<int>", DroppedMillis: 9}}
	return schemas{
		Tables: []*known{
			{Definition: define(storedOrders), Original: true, KeyNames: []string{"was"}},
			{Definition: define(storedCarts), GoneBy: 10, KeyNames: []string{"k"}},
			{Definition: places, KeyNames: []string{"k", "at"}},
			{Definition: view},
		},
		Types:     map[string][]commitlog.TypeRow{"geo": {point}},
		Announced: announced{storedOrders.tableID(): define(storedOrders), storedCarts.tableID(): define(storedCarts)},
	}
}

func copyStoredState(t *testing.T) string {
	directory := t.TempDir()
	check(t, os.CopyFS(directory, os.DirFS(storedState)))
	return directory
}

// readWholeState returns the meaning of each file.
func readWholeState(directory string) ([]any, error) {
	saved, history, stateErr := readState(&Options{StateDirectory: directory})
	progress, progressErr := Backfills(directory).Load()
	requests, requestsErr := Backfills(directory).Requests()
	id, idErr := TransactionalID(directory, "fresh")
	return []any{saved, history, progress, requests, id, WasMerged(directory)}, errors.Join(stateErr, progressErr, requestsErr, idErr)
}

func TestStoredStateKeepsItsMeaning(t *testing.T) {
	got, err := readWholeState(copyStoredState(t))
	check(t, err)
	for i, want := range []any{storedPositions, storedSchemas(), storedBackfills, storedRequests, "shop-4fjq2m7xw5ka", true} {
		if !reflect.DeepEqual(got[i], want) {
			t.Errorf("got  %+v\nwant %+v", got[i], want)
		}
	}
}

func TestStoredStateIsResumedFrom(t *testing.T) {
	withRig(t, func(r *rig) {
		r.StateDirectory = copyStoredState(r.T)
		r.node.has(storedOrders)
		r.segment(10).write(storedOrders.insert("sent")).write(storedCarts.insert("owed"), storedOrders.insert("owed too")).sync()
		r.open()
		r.want("owed", "owed too")
		if first := r.tables[1].FirstKeyNames; len(first) != 1 || first[0] != "was" {
			t.Errorf("the key was first called %q", first)
		}
	})
}

func TestNewerStateIsRefusedByName(t *testing.T) {
	files, err := os.ReadDir(storedState)
	check(t, err)
	for _, file := range files {
		directory, name := copyStoredState(t), strings.Replace(file.Name(), ".1.", ".99.", 1)
		data, err := os.ReadFile(filepath.Join(directory, file.Name()))
		check(t, err)
		check(t, os.WriteFile(filepath.Join(directory, name), bytes.Replace(data, []byte("state 1 "), []byte("state 99 "), 1), 0o600))
		_, err = readWholeState(directory)
		if name == mergedFile { // whose being there is its meaning
			if !WasMerged(directory) {
				t.Error("a newer marker was passed over")
			}
		} else if err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "newer cqlflow") {
			t.Errorf("a newer %s gave %v", name, err)
		}
	}
}

func TestTransactionalIDIsKept(t *testing.T) {
	directory := t.TempDir()
	for _, fresh := range []string{"first", "second"} {
		if id, err := TransactionalID(directory, fresh); id != "first" || err != nil {
			t.Errorf("got %q, %v", id, err)
		}
	}
}
