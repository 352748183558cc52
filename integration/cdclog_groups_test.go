package integration

import (
	"fmt"
	"sync"
	"testing"

	"cqlflow/codec/commitlog"
	"cqlflow/functions/source"
)

// wantEach reads keys all at once, as a source with a backlog does. A key that is not in want has no row.
func (r *rowsRig) wantEach(table *commitlog.Table, keys [][][]byte, want map[int]string) {
	var reading sync.WaitGroup
	for i, key := range keys {
		reading.Go(func() {
			if row, exists := want[i]; exists {
				r.wantSelected(source.Selection{Table: table, Key: key}, row)
			} else {
				r.wantSelected(source.Selection{Table: table, Key: key})
			}
		})
	}
	reading.Wait()
}

func TestRowsThatShareARequestAreEachTheirOwn(t *testing.T) {
	r := newRowsRig(t)
	r.run("CREATE TABLE $.flat (k int PRIMARY KEY, v int)", "CREATE TABLE $.deep (k int, c int, s int static, v int, PRIMARY KEY (k, c))",
		"CREATE TABLE $.exact (k int, c decimal, PRIMARY KEY (k, c))",
		"INSERT INTO $.exact (k, c) VALUES (0, 1.0)", "INSERT INTO $.exact (k, c) VALUES (0, 2.0)")
	var flatKeys, deepKeys [][][]byte
	flatRows, deepRows, batch := map[int]string{}, map[int]string{}, "BEGIN UNLOGGED BATCH USING TIMESTAMP 5 "
	for i := range 80 {
		n := i % 60 // some are asked for twice
		flatKeys, deepKeys = append(flatKeys, rowsInts(n)), append(deepKeys, rowsInts(n%2, n/2))
		if n%3 > 0 {
			batch += fmt.Sprintf("INSERT INTO $.flat (k, v) VALUES (%d, %d) ", n, -n)
			batch += fmt.Sprintf("INSERT INTO $.deep (k, c, s, v) VALUES (%d, %d, 7, %d) ", n%2, n/2, -n)
			flatRows[i], deepRows[i] = fmt.Sprintf("%d %d@5", n, -n), fmt.Sprintf("%d %d 7@5 %d@5", n%2, n/2, -n)
		}
	}
	r.run(batch + "APPLY BATCH")
	r.wantEach(r.table(r.keyspace, "flat"), flatKeys, flatRows)

	whole := func(n byte) [][]byte { return append(rowsInts(0), []byte{0, 0, 0, 0, n}) }
	r.wantEach(r.table(r.keyspace, "exact"), [][][]byte{whole(1), whole(2), whole(3)}, map[int]string{0: "0 1.0", 1: "0 2.0"})

	// Reads that fail together are made singly, so only the server can tell that they were shared.
	deep := r.table(r.keyspace, "deep")
	for asked := len(deepKeys); ; asked += len(deepKeys) {
		r.wantEach(deep, deepKeys, deepRows)
		var made int
		r.must(r.db.Query("SELECT count FROM system_views.local_read_latency WHERE keyspace_name = ? AND table_name = 'deep'", r.keyspace).Scan(&made))
		if made > 0 && made < asked {
			break
		} else if asked > 100*len(deepKeys) {
			t.Fatalf("the server made %d reads for %d rows", made, asked)
		}
	}
	r.run("ALTER TABLE $.deep RENAME c TO d")
	r.wantEach(deep, deepKeys, deepRows)
}
