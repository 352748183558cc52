package integration

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cqlflow/codec/commitlog"
	"cqlflow/functions/source"
	"cqlflow/integration/servers"
	"cqlflow/runtime/cassandra"
)

type rowsRig struct {
	*tailRig
	keyspace string
	rows     source.Rows
}

func newRowsRig(t *testing.T) *rowsRig {
	keyspace := "rows_" + strings.ToLower(rand.Text()[:8])
	r := newTailRig(t, servers.SharedCassandra(t), keyspace)
	cluster, err := cassandra.Connect(t.Context(), tailSettings(r.server), r.options.Log)
	r.must(err)
	t.Cleanup(cluster.Close)
	return &rowsRig{r, keyspace, cluster.Rows(r.node)}
}

func (r *rowsRig) run(statements ...string) {
	r.Helper()
	for _, statement := range statements {
		r.exec(strings.ReplaceAll(statement, "$", r.keyspace))
	}
}

// selected returns rows as CQL literals, each followed by its write time if it has one.
func (r *rowsRig) selected(s source.Selection) (lines []string) {
	r.Helper()
	r.must(r.rows.Read(r.Context(), s, func(row *source.StoredRow) bool {
		var cells []string
		for i, column := range s.Table.Columns {
			cell := r.literal(column.Type, row.Values[i])
			if row.WriteTimes[i] != source.NoWriteTime {
				cell += fmt.Sprint("@", row.WriteTimes[i])
			}
			cells = append(cells, cell)
		}
		lines = append(lines, strings.Join(cells, " "))
		return true
	}))
	return lines
}

func (r *rowsRig) wantSelected(s source.Selection, want ...string) {
	r.Helper()
	if got := r.selected(s); !slices.Equal(got, want) {
		r.Errorf("got %q, want %q", got, want)
	}
}

func rowsInts(values ...int) (encoded [][]byte) {
	for _, v := range values {
		encoded = append(encoded, binary.BigEndian.AppendUint32(nil, uint32(v)))
	}
	return encoded
}

func TestRowsAreReadAsStored(t *testing.T) {
	r := newRowsRig(t)
	r.run(`CREATE TABLE $.t (k frozen<tuple<int, int>>, j int, c int, e text, f frozen<list<int>>, s int static, t tuple<int, int>, z text,
			PRIMARY KEY ((k, j), c))`,
		"INSERT INTO $.t (k, j, c, e, f, s, t) VALUES ((1, 2), 0, 1, '', [1], 9, (null, null)) USING TIMESTAMP 5",
		"INSERT INTO $.t (k, j, c, z) VALUES ((1, 2), 0, 2, 'z') USING TIMESTAMP 6",
		"INSERT INTO $.t (k, j, s) VALUES ((1), 0, 8) USING TIMESTAMP 7")
	table := r.table(r.keyspace, "t")
	key := [][]byte{slices.Concat(rowsInts(4, 1, 4, 2)...), rowsInts(0)[0]}
	first := source.Selection{Table: table, Key: append(slices.Clone(key), rowsInts(1)...)}
	r.wantSelected(source.Selection{Table: table, Key: key},
		"(1, 2) 0 1 ''@5 [1]@5 9@5 (null, null)@5 null", "(1, 2) 0 2 null null 9@5 null 'z'@6")
	r.wantSelected(source.Selection{Table: table, Key: key, Static: true}, "(1, 2) 0 null null null 9@5 null null")
	r.wantSelected(source.Selection{Table: table, Key: append(slices.Clone(key), rowsInts(3)...)})
	short := r.selected(source.Selection{Table: table, Key: [][]byte{key[0][:8], key[1]}})
	if len(short) != 1 || !strings.Contains(short[0], "8@7") {
		t.Errorf("the partition of a short tuple: %q", short)
	}

	r.run("ALTER TABLE $.t RENAME c TO d", "ALTER TABLE $.t DROP e")
	r.wantSelected(first, "(1, 2) 0 1 null [1]@5 9@5 (null, null)@5 null")
	r.run("DROP TABLE $.t")
	r.wantSelected(first)
}

func TestRowsHaveVectorsCountersAndCollections(t *testing.T) {
	r := newRowsRig(t)
	var release string
	r.must(r.db.Query("SELECT release_version FROM system.local").Scan(&release))
	vector, want := "vector<float, 2>", "1 {1, 2}@6 [1.5, 2.5]@5"
	if strings.HasPrefix(release, "4.") {
		vector, want = "list<float>", "1 {1, 2} [1.5, 2.5]"
	}
	r.run("CREATE TABLE $.t (k int PRIMARY KEY, s set<int>, v "+vector+")", "CREATE TABLE $.n (k int PRIMARY KEY, n counter)",
		"INSERT INTO $.t (k, s, v) VALUES (1, {1}, [1.5, 2.5]) USING TIMESTAMP 5", "UPDATE $.t USING TIMESTAMP 6 SET s = s + {2} WHERE k = 1",
		"UPDATE $.n SET n = n + 3 WHERE k = 1")
	r.wantSelected(source.Selection{Table: r.table(r.keyspace, "t"), Key: rowsInts(1)}, want)
	r.wantSelected(source.Selection{Table: r.table(r.keyspace, "n"), Key: rowsInts(1)}, "1 3")
}

func TestRowsOfARangeFollowStorageOrder(t *testing.T) {
	r := newRowsRig(t)
	r.run("CREATE TABLE $.t (k int, a int, b int, PRIMARY KEY (k, a, b)) WITH CLUSTERING ORDER BY (a DESC, b ASC)")
	const width = 100 // so that the partition has more than a page
	var stored [][2]int
	for a := 2; a >= 0; a-- {
		batch := "BEGIN UNLOGGED BATCH "
		for b := range width {
			stored, batch = append(stored, [2]int{a, b}), batch+fmt.Sprintf("INSERT INTO $.t (k, a, b) VALUES (1, %d, %d) ", a, b)
		}
		r.run(batch + "APPLY BATCH")
	}
	table := r.table(r.keyspace, "t")
	// admits reports whether a row is on the inner side of a bound; side is 1 for a start and -1 for an end.
	admits := func(row [2]int, bound []int, inclusive bool, side int) bool {
		for i, direction := range []int{-1, 1}[:len(bound)] {
			if row[i] != bound[i] {
				return (row[i]-bound[i])*direction*side > 0
			}
		}
		return inclusive || len(bound) == 0
	}
	starts, ends := [][]int{{}, {2}, {2, 50}, {1}, {1, 20}}, [][]int{{}, {0}, {0, 50}, {1}, {1, 70}}
	for i := range len(starts) * len(ends) * 4 {
		start, end, withStart, withEnd := starts[i%5], ends[i/5%5], i/25%2 == 0, i/50 == 0
		var want []string
		for _, row := range stored {
			if admits(row, start, withStart, 1) && admits(row, end, withEnd, -1) {
				want = append(want, fmt.Sprintf("1 %d %d", row[0], row[1]))
			}
		}
		got := r.selected(source.Selection{Table: table, Key: rowsInts(1),
			Start: commitlog.Bound{Values: rowsInts(start...), Inclusive: withStart}, End: commitlog.Bound{Values: rowsInts(end...), Inclusive: withEnd}})
		if !slices.Equal(got, want) {
			t.Errorf("from %v (%t) to %v (%t): got %d rows, want %d", start, withStart, end, withEnd, len(got), len(want))
		}
	}

	r.run("DROP TABLE $.t", "CREATE TABLE $.t (k int, a int, b int, PRIMARY KEY (k, a, b))", "INSERT INTO $.t (k, a, b) VALUES (1, 1, 1)")
	r.wantSelected(source.Selection{Table: r.table(r.keyspace, "t"), Key: rowsInts(1)}, "1 1 1")
	time.Sleep(time.Second) // for which a table's definition is trusted
	r.wantSelected(source.Selection{Table: table, Key: rowsInts(1)})
}
