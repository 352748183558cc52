package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gocql/gocql"

	"cqlflow/functions/source"
)

// The server fails a page that meets over 100,000 tombstones, however often it is asked for.
func TestRowsAreReadAmongManyTombstones(t *testing.T) {
	const rows = 200
	r := newRowsRig(t)
	r.run("CREATE TABLE $.t (k int, c int, s set<int>, v int, PRIMARY KEY (k, c))")
	removed := strings.Join(pulsarNumbers(0, 600), ",")
	for c := range rows {
		r.must(r.db.Query(fmt.Sprintf("UPDATE %s.t SET v = 1, s = s - {%s} WHERE k = 1 AND c = ?", r.keyspace, removed), c).Exec())
	}
	err := r.db.Query("SELECT * FROM " + r.keyspace + ".t WHERE k = 1").Exec()
	if !errors.As(err, new(*gocql.RequestErrReadFailure)) {
		t.Fatalf("one page of them all gave %v", err)
	}
	if got := r.selected(source.Selection{Table: r.table(r.keyspace, "t"), Key: rowsInts(1)}); len(got) != rows {
		t.Errorf("got %d rows, want %d", len(got), rows)
	}
}
