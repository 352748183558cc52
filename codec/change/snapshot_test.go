package change

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"cqlflow/codec/cql"
)

// storedRow has the key (1, 1). Each column is its name, its value as JSON, and for each cell a write time and
// a TTL, either of which is null if 0.
func storedRow(columns ...[]any) []Stored {
	row := make([]Stored, len(orders.Columns))
	row[0].Data, row[1].Data = number(1), number(1)
	for _, c := range columns {
		column, count := index(c[0].(string)), (len(c)-2)/2
		t, s := orders.Columns[column].Type, &row[column]
		if s.Data = bytesOf(t, c[1].(string)); t.MultiCell() && count > 0 {
			s.WriteTime, s.TTL = number(count), number(count)
		}
		for pair := range slices.Chunk(c[2:], 2) {
			var time, ttl []byte
			if pair[0] != 0 {
				time = binary.BigEndian.AppendUint64(nil, uint64(pair[0].(int)))
			}
			if pair[1] != 0 {
				ttl = number(pair[1].(int))
			}
			if t.MultiCell() {
				time, ttl = cql.AppendPart(s.WriteTime, time), cql.AppendPart(s.TTL, ttl)
			}
			s.WriteTime, s.TTL = time, ttl
		}
	}
	return row
}

func TestSnapshots(t *testing.T) {
	for name, c := range map[string]struct {
		row   []Stored
		whole bool
		want  string
	}{
		"no cells":  {row: storedRow([]any{"s", `"x"`, 5, 0}), want: "{snapshot,ts:0}"},
		"one write": {row: storedRow([]any{"v", `""`, 5, 0}, []any{"w", "2", 5, 0}), want: "{snapshot,ts:5,set:{v:,w:2}}"},
		"two times": {row: storedRow([]any{"v", `"a"`, 6, 0}, []any{"w", "2", 5, 0}), want: "{snapshot,ts:5,set:{w:2}}\n{snapshot,ts:6,set:{v:a}}"},
		"two TTLs": {row: storedRow([]any{"v", `"a"`, 5, 60}, []any{"w", "2", 5, 0}),
			want: "{snapshot,ts:5,set:{w:2}}\n{snapshot,ts:5,ttl:60,expiresAt:1060,set:{v:a}}"},
		"elements": {
			row: storedRow([]any{"e", "[1,2,3]", 5, 0, 6, 0, 5, 0}, []any{"m", `{"a":"x","b":"y"}`, 6, 0, 6, 9}, []any{"u", `{"x":null,"y":2}`, 0, 0, 5, 0}),
			want: "{snapshot,ts:5,add:{e:[1,3],u:{y:2}}}\n{snapshot,ts:6,add:{e:[2],m:{a:x}}}\n" +
				"{snapshot,ts:6,ttl:9,expiresAt:1009,add:{m:{b:y}}}",
		},
		"a list":            {row: storedRow([]any{"l", `["a","b"]`, 7, 9, 5, 20}), want: "{snapshot,ts:7,ttl:20,expiresAt:1020,set:{l:[a,b]}}"},
		"a list that lasts": {row: storedRow([]any{"l", `["a","b","c"]`, 5, 9, 5, 0, 6, 9}), want: "{snapshot,ts:6,set:{l:[a,b,c]}}"},
		"no times given":    {row: storedRow([]any{"v", `"a"`, 5, 0}, []any{"e", "[1,2]"}), want: "{snapshot,ts:0,set:{e:[1,2]}}\n{snapshot,ts:5,set:{v:a}}"},
		"whole": {row: storedRow([]any{"s", `"x"`, 4, 0}, []any{"v", `"a"`, 6, 0}, []any{"e", "[1,2]"}), whole: true,
			want: "{snapshot,ts:6,set:{e:[1,2],s:x,v:a}}"},
	} {
		s := Snapshotter{Table: orders, Whole: c.whole, Now: 1000}
		if got := terse(describe(must(s.Row(number(1), c.row))...)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestSnapshotOfStaticColumns(t *testing.T) {
	s := Snapshotter{Table: orders}
	events := must(s.Static(number(1), storedRow([]any{"s", `"x"`, 4, 0}, []any{"v", `"a"`, 6, 0})))
	if got, want := terse(describe(events...)), "{snapshot,ts:4,key:{k:1,c:null},set:{s:x}}"; got != want || !events[0].Static() {
		t.Errorf("got %s, want %s", got, want)
	}
	if events := must(s.Static(number(1), storedRow([]any{"v", `"a"`, 6, 0}))); len(events) > 0 {
		t.Errorf("null static columns gave %s", describe(events...))
	}
}

func TestASnapshotsIDOutlastsItsTTLRunningDown(t *testing.T) {
	id := func(now int64, column ...any) ID {
		return must((&Snapshotter{Table: orders, Now: now}).Row(number(1), storedRow(column)))[0].ID
	}
	first := id(1000, "v", `"a"`, 5, 60)
	if first != id(1011, "v", `"a"`, 5, 50) || first == id(1000, "v", `"b"`, 5, 60) || first == id(1000, "v", `"a"`, 6, 60) {
		t.Error("the ID does not follow the value and the write time alone")
	}
}

func TestASnapshotNeedsATimeForEachElement(t *testing.T) {
	if _, err := (&Snapshotter{Table: orders}).Row(number(1), storedRow([]any{"e", "[1,2]", 5, 0})); !errors.Is(err, errTimesUneven) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkSnapshot(b *testing.B) {
	s, row := Snapshotter{Table: orders}, storedRow([]any{"v", `"some text of an ordinary length"`, 5, 0}, []any{"w", "2", 5, 0})
	b.ReportAllocs()
	for b.Loop() {
		must(s.Row(row[0].Data, row))
	}
}
