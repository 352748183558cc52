package commitlog

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func undeleted[R schemaRow](rows []R) []R {
	return slices.DeleteFunc(slices.Clone(rows), func(r R) bool { return r.stamp().Deleted })
}

func schemaText(s *Schema) string {
	return string(must(json.Marshal([]any{undeleted(s.Tables), undeleted(s.Columns), undeleted(s.Dropped), undeleted(s.Types)})))
}

func TestSchemaLearntFromTheLogEqualsTheNodes(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		learnt := f.learnt(t).keyspaces
		if got, want := schemaText(learnt[fixtureKeyspace]), schemaText(&f.schema); got != want {
			t.Errorf("the log gives\n%s\nbut the node has\n%s", got, want)
		}
		if s := learnt["fleeting"]; s.DroppedAt == 0 || s.Timestamp != s.DroppedAt || len(s.Tables)+len(s.Columns) > 0 {
			t.Errorf("a dropped keyspace is left as %+v", s)
		}
		var backwards, restored Schema
		for _, entry := range slices.Backward(slices.Concat(f.entries, f.entries)) {
			if SchemaKeyspace(entry) == fixtureKeyspace {
				backwards.Merge(must(NewDecoder(nil).SchemaChange(entry)))
			}
		}
		if err := json.Unmarshal(must(json.Marshal(backwards)), &restored); err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(&restored, learnt[fixtureKeyspace]) {
			t.Error("merging each change twice, backwards and through JSON, gives another schema")
		}
	})
}

// This is what a reader that was stopped throughout has to go on.
func TestTheLogAloneDecodesItself(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		all, soFar := f.learnt(t), newCatalog()
		var seen []string
		for _, entry := range f.entries {
			soFar.learn(t, entry)
			if _, first := Peek(entry); strings.HasPrefix(all.lookup(first).Keyspace, "system") {
				continue
			}
			for _, u := range must(NewDecoder(soFar.lookup).Decode(entry)) {
				key := u.Table.PrimaryKey()
				last := key[len(key)-1]
				seen = append(seen, u.Table.String()+" "+last.Name+" "+last.Type.String())
			}
		}
		for _, want := range []string{"fixture.evolving c int", "fixture.evolving renamed int",
			"fixture.reborn k int", "fixture.reborn k text", "fleeting.t k int"} {
			if !slices.Contains(seen, want) {
				t.Errorf("no update was decoded as %s", want)
			}
		}
	})
}

// A starting node logs the definitions of its own tables, which must agree with the built-in ones.
func TestBuiltInTablesMatchTheNodes(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		learnt := f.learnt(t)
		if local := learnt.lookup(localTable.ID); local == nil || local.String() != "system.local" {
			t.Errorf("the id of system.local is that of %v", local)
		}
		for _, row := range learnt.keyspaces["system_schema"].Tables {
			actual, builtIn := learnt.lookup(row.ID), schemaTables[row.ID]
			if builtIn == nil || len(builtIn.clustering) != len(actual.clustering) {
				t.Fatalf("%s is missing, or has another key", actual)
			}
			for _, c := range actual.Columns {
				if b := builtIn.Column(c.Name); b == nil || b.Role != c.Role || width(b.Type) != width(c.Type) || c.Type.MultiCell() {
					t.Errorf("%s.%s (%s) is built in as %v", actual, c.Name, c.Type, b)
				}
			}
		}
	})
}

func TestTruncations(t *testing.T) {
	eachFixture(t, func(t *testing.T, f *fixture) {
		var found []Truncation
		for _, entry := range f.entries {
			if _, first := Peek(entry); MayTruncate(first) {
				found = append(found, must(NewDecoder(nil).Truncations(entry))...)
			}
		}
		all := f.learnt(t)
		found = slices.DeleteFunc(found, func(tr Truncation) bool { return all.lookup(tr.Table).Keyspace == "system" })
		d := NewDecoder(all.lookup)
		written := func(i int) int64 {
			return must(d.Decode(f.entriesOf("emptied")[i]))[0].Rows[0].Liveness.Timestamp / 1000
		}
		if len(found) != 1 || found[0].Table != f.id("emptied") {
			t.Fatalf("got %v, want only %s", found, f.id("emptied"))
		}
		if at := found[0].Time.UnixMilli(); at < written(0) || at > written(1) {
			t.Errorf("truncated at %d, between writes at %d and %d", at, written(0), written(1))
		}
	})
}

func TestIncompleteSchemasAreRefused(t *testing.T) {
	key := ColumnRow{Table: "t", Name: "k", Kind: "partition_key", Type: "int"}
	with := func(kind string, position int, typ string) []ColumnRow {
		return []ColumnRow{key, {Table: "t", Name: "c", Kind: kind, Position: position, Type: typ}}
	}
	loop := []TypeRow{{Name: "loop", FieldNames: []string{"next"}, FieldTypes: []string{"frozen<loop>"}}}
	for want, s := range map[string]Schema{
		"its partition key is not known": {},
		"do not make up its primary key": {Columns: with("clustering", 1, "int")},
		"unknown kind":                   {Columns: with("other", -1, "int")},
		"type point are not known":       {Columns: with("regular", -1, "point")},
		"type loop holds itself":         {Columns: with("regular", -1, "loop"), Types: loop},
	} {
		if _, err := s.Table(TableRow{Name: "t"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
