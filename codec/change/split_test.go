package change

import (
	"crypto/sha256"
	"encoding/hex"
	"math"
	"strings"
	"testing"

	"cqlflow/codec/commitlog"
)

var a, b, empty = []byte("a"), []byte("b"), []byte{}

// These are the rows that only repair or an unusual batch logs. Everyday ones are in testdata.
func TestSplittingOfMergedRows(t *testing.T) {
	for name, c := range map[string]struct {
		row  commitlog.Row
		want []string
	}{
		"another write time": {
			commitlog.Row{Liveness: inserted(5), Cells: cells(cell("v", 7, nil, a), cell("w", 3, nil, number(1)))},
			[]string{"{update,ts:3,set:{w:1}}", "{insert,ts:5}", "{update,ts:7,set:{v:a}}"},
		},
		"another TTL": {
			commitlog.Row{Liveness: inserted(5), Cells: cells(expiring(cell("v", 5, nil, a), 60), cell("w", 5, nil, number(1)))},
			[]string{"{insert,ts:5,set:{w:1}}", "{update,ts:5,ttl:60,expiresAt:1060,set:{v:a}}"},
		},
		"a null joins a write with a TTL": {
			commitlog.Row{Cells: cells(cell("v", 5, nil, nil), expiring(cell("w", 5, nil, number(1)), 60))},
			[]string{"{update,ts:5,ttl:60,expiresAt:1060,set:{v:null,w:1}}"},
		},
		"a tombstone that kept its TTL": {
			commitlog.Row{Cells: cells(expiring(cell("e", 5, number(1), nil), 9), expiring(cell("e", 5, number(2), nil), 8))},
			[]string{"{update,ts:5,remove:{e:[1,2]}}"},
		},
		"removed liveness": {
			commitlog.Row{Liveness: commitlog.Liveness{Timestamp: 5, Present: true, Expiry: commitlog.Expiry{TTL: math.MaxInt32}}},
			nil,
		},
		"a deletion among writes": {
			commitlog.Row{
				Deletion: deletion(5), Liveness: inserted(5), Cleared: cleared("e", 5),
				Cells: cells(cell("v", 6, nil, a), cell("w", 5, nil, number(1))),
			},
			[]string{"{delete,ts:5}", "{update,ts:6,set:{v:a}}"},
		},
		"a transaction that deletes and inserts": {
			commitlog.Row{Deletion: deletion(4), Liveness: inserted(5), Cleared: cleared("l", 4), Cells: cells(cell("l", 5, a, b), cell("l", 5, b, a))},
			[]string{"{delete,ts:4}", "{insert,ts:5,set:{l:[b,a]}}"},
		},
		"a collection deleted and added to": {
			commitlog.Row{Cleared: cleared("e", 5), Cells: cells(cell("e", 5, number(1), empty), cell("e", 9, number(2), empty))},
			[]string{"{update,ts:6,set:{e:null}}", "{update,ts:9,add:{e:[2]}}"},
		},
		"an assignment goes before amendments of its time": {
			commitlog.Row{
				Liveness: inserted(5), Cleared: cleared("e", 4),
				Cells: cells(cell("e", 5, number(1), nil), expiring(cell("e", 5, number(2), empty), 60), cell("e", 5, number(3), empty)),
			},
			[]string{"{insert,ts:5,set:{e:[3]}}", "{update,ts:5,ttl:60,expiresAt:1060,add:{e:[2]},remove:{e:[1]}}"},
		},
		"fields of a UDT": {
			commitlog.Row{Cells: cells(cell("u", 5, []byte{0, 0}, nil), cell("u", 5, []byte{0, 1}, number(2)))},
			[]string{"{update,ts:5,add:{u:{y:2}},remove:{u:[x]}}"},
		},
		"a list changed in part": {
			commitlog.Row{Cells: cells(cell("l", 5, a, nil), cell("l", 5, b, a))},
			[]string{"{update,ts:5} read l"},
		},
		"values with no bytes": {
			commitlog.Row{Cells: cells(cell("m", 5, empty, empty), cell("w", 5, nil, empty))},
			[]string{"{update,ts:5,set:{w:},add:{m:{:}}}"},
		},
		"the last microsecond": {
			commitlog.Row{Cleared: cleared("e", math.MaxInt64)},
			[]string{"{update,ts:9223372036854775807,set:{e:null}}"},
		},
	} {
		got := terse(describe(must(new(Splitter).Split(updateOf(c.row)))...))
		if want := strings.Join(c.want, "\n"); got != want {
			t.Errorf("%s:\n%s\nwant\n%s", name, got, want)
		}
	}
}

func TestCellForAnUnknownFieldNamesItsColumn(t *testing.T) {
	for _, path := range [][]byte{{0, 2}, {0}} {
		_, err := new(Splitter).Split(updateOf(commitlog.Row{Cells: cells(cell("u", 5, path, a))}))
		if err == nil || !strings.HasPrefix(err.Error(), "column u (point): ") {
			t.Errorf("path %x gave %v", path, err)
		}
	}
}

// Consumers store IDs, so this spelling must never change.
func TestIDIsFixed(t *testing.T) {
	const spelt = "02 65 05 00000007 01" + // e: the element 7
		"02 76 00 02 61" + // v: no path, "a"
		"00 01000000000000000000000000000000" + // the table
		"07 757064617465 0000000000000005 0000003c 00000424" + // update, its time, TTL and expiry
		"05 00000001 05 00000001" // the key
	sum := sha256.Sum256(must(hex.DecodeString(strings.ReplaceAll(spelt, " ", ""))))
	e := eventOf(commitlog.Row{Cells: cells(expiring(cell("e", 5, number(7), empty), 60), expiring(cell("v", 5, nil, a), 60))})
	if got := string(e.ID.Append(nil)); got != hex.EncodeToString(sum[:16]) || got != e.ID.String() {
		t.Errorf("got %s, want %x", got, sum[:16])
	}
}

func TestIDsTellChangesApart(t *testing.T) {
	var updates []*commitlog.Update
	for _, row := range []commitlog.Row{
		{Liveness: inserted(5)}, {Liveness: inserted(6)}, {Deletion: deletion(5)}, {Cleared: cleared("e", 4)},
		{Cleared: cleared("l", 4)}, {Cleared: cleared("e", 4), Cells: cells(cell("e", 5, number(1), empty))},
		{Cells: cells(cell("e", 5, number(1), empty))}, {Cells: cells(cell("e", 5, number(1), nil))},
		{Cells: cells(cell("v", 5, nil, a))}, {Cells: cells(cell("v", 5, nil, empty))}, {Cells: cells(cell("v", 5, nil, nil))},
		{Cells: cells(expiring(cell("v", 5, nil, a), 1))}, {Liveness: inserted(5), Cells: cells(cell("v", 5, nil, a))},
		{Cells: cells(cell("l", 5, a, a))}, {Cells: cells(cell("l", 5, b, a))},
	} {
		updates = append(updates, updateOf(row), updateOf(commitlog.Row{}, row))
	}
	one := commitlog.Bound{Values: [][]byte{number(1)}}
	for _, r := range []commitlog.Range{{}, {Start: one}, {End: one}, {End: commitlog.Bound{Values: one.Values, Inclusive: true}}} {
		u := updateOf()
		r.Deletion = deletion(5)
		u.Ranges = append(u.Ranges, r)
		updates = append(updates, u)
	}
	otherTable := updateOf(commitlog.Row{Liveness: inserted(5)})
	otherTable.Table = commitlog.NewTable(commitlog.TableID{2}, orders.Table, nil)
	seen := map[ID]string{}
	for _, u := range append(updates, otherTable) {
		e := must(new(Splitter).Split(u))[0]
		if other, ok := seen[e.ID]; ok {
			t.Errorf("%s has the ID of %s", describe(e), other)
		}
		seen[e.ID] = describe(e)
	}
}

func TestIDSurvivesSchemaChangesAndMerging(t *testing.T) {
	write := commitlog.Row{Cells: cells(cell("u", 5, []byte{0, 1}, number(2)), cell("v", 5, nil, nil))}
	want := eventOf(write).ID

	u := updateOf(commitlog.Row{Cells: cells(write.Cells[0], write.Cells[1], cell("w", 9, nil, number(1)))})
	u.Rows[0].Cells[1].ExpiresAt = 77
	u.Table = commitlog.NewTable(orders.ID, tableOf(`CREATE TYPE point (x int, renamed int, z int);
		CREATE TABLE orders (k int, d int, added int, s text STATIC, v text, w int, l list<text>, e set<int>,
		m map<text, text>, u point, PRIMARY KEY (k, d));`), nil)
	for i := range u.Rows[0].Cells {
		u.Rows[0].Cells[i].Column++
	}
	if got := must(new(Splitter).Split(u))[0].ID; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCloneOutlivesItsSource(t *testing.T) {
	var s Splitter
	text := []byte("a")
	u := updateOf(commitlog.Row{Cells: cells(cell("e", 5, number(1), empty), cell("l", 5, a, a), cell("v", 5, nil, text), cell("w", 5, nil, empty))})
	clone := must(s.Split(u))[0].Clone()
	text[0], u.Key[3], u.KeyValues[0][3] = 'x', 9, 9
	must(s.Split(updateOf(commitlog.Row{Cells: cells(cell("e", 6, number(2), empty), cell("v", 6, nil, b))})))

	clone.Fill(index("l"), bytesOf(orders.Column("l").Type, `["z"]`))
	if got := terse(describe(*clone)); got != "{update,ts:5,set:{l:[z],v:a,w:},add:{e:[1]}}" || clone.PartitionKey[3] != 1 {
		t.Errorf("got %s in partition %x", got, clone.PartitionKey)
	}
}
