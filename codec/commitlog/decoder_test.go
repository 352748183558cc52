package commitlog

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"cqlflow/codec/cql"
)

func unhex(text string) []byte { return must(hex.DecodeString(strings.Join(strings.Fields(text), ""))) }

// describe spells all of an update but its local times, with ints as numbers and other values quoted.
func describe(u Update) string {
	var out []string
	add := func(format string, args ...any) { out = append(out, fmt.Sprintf(format, args...)) }
	if u.Deletion.Deleted {
		add("partition deleted@%d", u.Deletion.Timestamp)
	}
	for _, r := range u.Ranges {
		brackets := map[bool]string{true: "[]", false: "()"}
		add("range %c%s..%s%c@%d", brackets[r.Start.Inclusive][0], spell(r.Start.Values...), spell(r.End.Values...),
			brackets[r.End.Inclusive][1], r.Deletion.Timestamp)
	}
	if u.Static != nil {
		add("static%s", describeRow(u.Table, *u.Static))
	}
	for _, row := range u.Rows {
		add("row %s%s", spell(row.Clustering...), describeRow(u.Table, row))
	}
	return strings.Join(out, "; ")
}

func describeRow(table *Table, row Row) (text string) {
	stamp := func(timestamp int64, e Expiry) string {
		return strings.TrimSuffix(fmt.Sprintf("@%d/%d", timestamp, e.TTL), "/0")
	}
	if row.Liveness.Present {
		text += " live" + stamp(row.Liveness.Timestamp, row.Liveness.Expiry)
	}
	if row.Deletion.Deleted {
		text += fmt.Sprintf(" deleted@%d", row.Deletion.Timestamp)
	}
	for _, c := range row.Cleared {
		text += fmt.Sprintf(" %s cleared@%d", table.Columns[c.Column].Name, c.Timestamp)
	}
	for _, c := range row.Cells {
		text += " " + table.Columns[c.Column].Name
		if c.Path != nil {
			text += "[" + spell(c.Path) + "]"
		}
		if c.Tombstone {
			text += " deleted"
		}
		if c.Value != nil {
			text += "=" + spell(c.Value)
		}
		text += stamp(c.Timestamp, c.Expiry)
	}
	return text
}

func spell(values ...[]byte) string {
	var parts []string
	for _, value := range values {
		switch c := (cursor{data: value}); {
		case value == nil:
			parts = append(parts, "null")
		case len(value) == 4:
			parts = append(parts, fmt.Sprint(int32(c.u32())))
		case len(value) == 2:
			parts = append(parts, fmt.Sprint(c.u16()))
		default:
			parts = append(parts, "'"+string(value)+"'")
		}
	}
	return strings.Join(parts, ",")
}

func TestStatementsDecodeToWhatTheyMean(t *testing.T) {
	want := []string{
		"row 1,1 live@1 v='a'@1",
		"row 1,2 v='b'@2",
		"row 1,3 live@-3 v deleted@-3",
		"static s='s'@4/86400; row 2,1 live@4/86400 v=''@4/86400",
		"row 2,2 v='c'@5/90000",
		"row 3,1 e cleared@6 m cleared@6 u cleared@6 e['x']=''@7 e['y']=''@7 m['a']=1@7 u[0]=1@7",
		"row 3,1 e['x'] deleted@8 m['b']=2@8 u[1]=2@8",
		"row 3,1 m cleared@8 e['z']=''@9",
		"row 1,1 e cleared@10 v deleted@10",
		"row 1,2 deleted@11",
		"range [4..4]@12",
		"range (5..]@13",
		"range (5,8..5,2]@14",
		"range [10..20)@15; range [20..30]@16; range (30..40]@15; row 25,1 live@17",
		"partition deleted@0; static ss[1]=''@18; row 0,0 deleted@18 v='d'@19",
	}
	eachFixture(t, func(t *testing.T, f *fixture) {
		d := NewDecoder(f.live(t).lookup)
		for i, entry := range f.entriesOf("kinds")[:len(want)] {
			updates := must(d.Decode(entry))
			if got := describe(updates[0]); len(updates) != 1 || spell(updates[0].KeyValues...) != "1" || got != want[i] {
				t.Errorf("statement %d:\n got %s\nwant %s", i, got, want[i])
			}
		}
	})
}

func TestLocalTimesAreWhenTheWorkloadRan(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		started, past2038 := f.files[0].ID/1000, false // an id starts from the clock
		check := func(applies bool, time uint32, ttl int32) {
			if late := int64(time) - int64(ttl) - started; applies && (late < 0 || late > 3600) {
				t.Errorf("local time %d with TTL %d is %d s after the node started", time, ttl, late)
			}
			past2038 = past2038 || time > math.MaxInt32
		}
		d := NewDecoder(f.learnt(t).lookup)
		for _, entry := range f.entriesOf("kinds") {
			u := must(d.Decode(entry))[0]
			check(u.Deletion.Deleted, u.Deletion.LocalTime, 0)
			for _, row := range u.Rows {
				check(row.Deletion.Deleted, row.Deletion.LocalTime, 0)
				check(row.Liveness.TTL != 0, row.Liveness.ExpiresAt, row.Liveness.TTL)
				for _, c := range row.Cells {
					check(c.TTL != 0, c.ExpiresAt, c.TTL)
				}
			}
		}
		if version := f.files[0].Version; past2038 != (version == 8) {
			t.Errorf("version %d has a time past 2038: %v", version, past2038)
		}
	})
}

// A definition that has not caught up with an ALTER must fail in a way that asks for a newer one.
func TestStaleDefinitionsAreNoticed(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		first := newCatalog()
		for i := 0; first.lookup(f.id("evolving")) == nil; i++ {
			first.learn(t, f.entries[i])
		}
		var got []string
		for _, entry := range f.entriesOf("evolving") {
			var column *UnknownColumnError
			var field *UnknownFieldError
			switch _, err := NewDecoder(first.lookup).Decode(entry); {
			case errors.As(err, &column):
				got = append(got, "column "+column.Column)
			case errors.As(err, &field):
				got = append(got, "field of "+field.Type.Name+" in "+field.Column)
			case err != nil:
				t.Error(err)
			}
		}
		want := []string{"column added", "field of part in whole", "field of part in many", "field of part in loose"}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestDroppedColumnsAreLeftOut(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		d, entries := NewDecoder(f.live(t).lookup), f.entriesOf("evolving")
		u := must(d.Decode(entries[0]))[0]
		if text := describe(u); u.Static != nil || len(u.Rows[0].Cells) != 2 || strings.Contains(text, "again") {
			t.Errorf("want only the cells of whole and loose, got %s", text)
		}
		if u = must(d.Decode(entries[1]))[0]; describe(u) != "" {
			t.Errorf("an update of only a dropped column gave %s", describe(u))
		}
	})
}

func TestUpdatesBeforeAnUnknownTableAreKept(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		all := f.learnt(t)
		i := slices.IndexFunc(f.entries, func(entry []byte) bool {
			count, first := Peek(entry)
			return count == 3 && all.lookup(first).Keyspace == fixtureKeyspace
		})
		whole := must(NewDecoder(all.lookup).Decode(f.entries[i]))
		for n, u := range whole {
			delete(all.tables, u.Table.ID)
			got, err := NewDecoder(all.lookup).Decode(f.entries[i])
			all.tables[u.Table.ID] = u.Table
			var unknown *UnknownTableError
			if !errors.As(err, &unknown) || *unknown != (UnknownTableError{u.Table.ID, 2 - n}) || len(got) != n {
				t.Fatalf("without %s: %d updates and %v", u.Table, len(got), err)
			}
			if n > 0 && describe(got[n-1]) != describe(whole[n-1]) {
				t.Errorf("got %s, want %s", describe(got[n-1]), describe(whole[n-1]))
			}
		}
	})
}

func TestEntriesMustBeConsumedExactly(t *testing.T) {
	f := loadFixture(t, "5.0-plain")
	all := f.learnt(t)
	d := NewDecoder(all.lookup)
	for _, entry := range f.entries {
		if _, first := Peek(entry); all.lookup(first).Keyspace != fixtureKeyspace {
			continue
		}
		var leftover *LeftoverError
		if _, err := d.Decode(append(slices.Clip(entry), 1)); !errors.As(err, &leftover) || leftover.Bytes != 1 {
			t.Fatalf("with a byte more: %v", err)
		}
		for n := range entry {
			var malformed *MalformedError
			if updates, err := d.Decode(entry[:n]); !errors.As(err, &malformed) || updates != nil {
				t.Fatalf("with %d bytes of %d: %v", n, len(entry), err)
			}
		}
	}
}

func TestHandMadeUpdates(t *testing.T) {
	text := &cql.Type{Kind: cql.Text}
	table := NewTable(TableID{}, &cql.Table{Keyspace: "ks", Name: "t", Columns: []cql.Column{
		{Name: "k", Type: text, Role: cql.PartitionKey}, {Name: "c", Type: text, Role: cql.Clustering}, {Name: "v", Type: text},
	}}, nil)
	const head = "00 000000 010176 " // flags, bases and the name v
	for _, c := range []struct{ name, update, want string }{
		{"no-op", "01", ""},
		{"null clustering", head + "24 02 00 08 0161 01", "row null live@1442880000000000 v='a'@1442880000000000"},
		{"empty clustering", head + "20 01 04 05 01", "row '' v=''@1442880000000005"},
		{"reversed", "02", "unknown flags"},
		{"huge count of names", "00 000000 ffffffffffffffffff", "ends too soon"},
		{"huge value", head + "20 01 00 00 ffffffffffffffffff 01", "ends too soon"},
		{"static among rows", head + "a0 01 01", "impossible flags"},
		{"row's timestamp without one", head + "20 01 0c 01", "impossible flags"},
		{"subset too wide", head + "00 01 02 01", "more columns than there are"},
		{"marker of a row's kind", head + "02 04 0000 0000 01", "unknown kind"},
		{"marker too long", head + "02 01 0002 05 0000 01", "too long or out of turn"},
		{"end without start", head + "02 06 0000 0000 01", "too long or out of turn"},
		{"two starts", head + "02 01 0000 0000 02 01 0000 0000 01", "too long or out of turn"},
		{"start without end", head + "02 01 0000 0000 01", "never ends"},
		{"ends that differ", head + "02 01 0000 0000 02 06 0000 0100 01", "different timestamps"},
	} {
		entry := slices.Concat([]byte{1}, table.ID[:], unhex("016b"+c.update))
		updates, err := NewDecoder(func(TableID) *Table { return table }).Decode(entry)
		if err == nil && describe(updates[0]) != c.want {
			t.Errorf("%s: got %q, want %q", c.name, describe(updates[0]), c.want)
		}
		if err != nil && (c.want == "" || !strings.HasSuffix(err.Error(), c.want)) {
			t.Errorf("%s: got %q, want %q", c.name, err, c.want)
		}
	}
}

func TestVints(t *testing.T) {
	for text, want := range map[string]uint64{
		"00": 0, "7f": 127, "8080": 128, "812c": 300, "c04000": 16384, "fe01000000000000": 1 << 48, "ffffffffffffffffff": math.MaxUint64,
	} {
		if c := (cursor{data: unhex(text)}); c.uv() != want || c.short || c.left() != 0 {
			t.Errorf("%s is not read as %d", text, want)
		}
	}
}

func FuzzDecode(fuzz *testing.F) {
	f := loadFixture(fuzz, "5.0-plain")
	d := NewDecoder(f.learnt(fuzz).lookup)
	seeded := map[TableID]int{}
	for _, entry := range slices.Backward(f.entries) {
		if _, first := Peek(entry); len(entry) < 2048 && seeded[first] < 60 {
			seeded[first]++
			fuzz.Add(entry)
		}
	}
	fuzz.Fuzz(func(t *testing.T, entry []byte) {
		if change, err := d.SchemaChange(entry); err == nil {
			for _, row := range change.Tables {
				_, _ = change.Table(row)
			}
		}
		_, _ = d.Truncations(entry)
		updates, err := d.Decode(entry)
		if count, first := Peek(entry); err == nil && (count != len(updates) || first != updates[0].Table.ID) {
			t.Errorf("Peek gave %d and %s for %d updates", count, first, len(updates))
		}
		for _, u := range updates {
			describe(u)
		}
	})
}
