package query

import (
	"fmt"
	"strings"
	"testing"

	"cqlflow/codec/cql"
)

func testTable(t *testing.T) *cql.Table {
	tables, err := cql.ParseSchema(`CREATE TYPE k.point (x int, y text);
		CREATE TABLE k.t (a int, b text, id timeuuid, l list<int>, f frozen<list<int>>, s set<int>, m map<text, int>,
			p point, pair tuple<int, text>, values int, PRIMARY KEY ((a, b), id))`)
	if err != nil {
		t.Fatal(err)
	}
	return tables[0]
}

func TestVariables(t *testing.T) {
	for text, want := range map[string]string{
		`insert into k.t (b, a, values) values (:B, :"A", ?) using ttl ? and timestamp ?;`: "b text, A int, values int, [ttl] int, [timestamp] bigint, [1 0]",
		"INSERT INTO k.t JSON ? DEFAULT UNSET":                                             "[json] text, []",
		"UPDATE k.t SET l[?] = ?, m[?] = ?, p.y = ? WHERE a = ? AND b = 'x?' AND id IN ?":  "idx(l) int, value(l) int, key(m) text, value(m) int, p.y text, a int, in(id) frozen<list<timeuuid>>, []",
		"UPDATE k.t SET m -= ?, l = ? + l, values = ? WHERE a = ? AND b = ? IF s != ?":     "m set<text>, l list<int>, values int, a int, b text, s set<int>, [3 4]",
		"UPDATE k.t SET s = s + {1}, p = {y: :y}, pair = (1, :z)":                          "y text, z text, []",
		"UPDATE k.t SET s = s + {:x}":                                                      "a collection literal cannot hold variables; bind one whole collection to s",
		"BEGIN BATCH USING TIMESTAMP :t DELETE FROM k.t WHERE a = :a AND b = :b AND id >= :i; INSERT INTO k.t (l) VALUES (fromJson(:j)) IF NOT EXISTS APPLY BATCH": "t bigint, a int, b text, i timeuuid, j text, [1 2]",
		"UPDATE k.t SET nope = ?":                    "k.t has no column nope",
		"UPDATE k.other SET a = ?":                   "the query writes to k.other, not k.t, so only a server can describe it",
		"INSERT INTO k.t (id) VALUES (myfunc(:x))":   "only a server can tell the type of variable 1 (x) of the query",
		"TRUNCATE k.t":                               "a query must be an INSERT, UPDATE, DELETE or BATCH",
		"DELETE FROM k.t WHERE a=1; DELETE FROM k.t": "a query is one statement; put several between BEGIN BATCH and APPLY BATCH",
	} {
		if got := describe(text, testTable(t)); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func describe(text string, table *cql.Table) string {
	q, err := Parse(text)
	if err != nil {
		return err.Error()
	}
	variables, key, err := q.Variables(table)
	if err != nil {
		return err.Error()
	}
	var out strings.Builder
	for _, v := range variables {
		fmt.Fprintf(&out, "%s %s, ", v.Name, v.Type)
	}
	return out.String() + fmt.Sprint(key)
}

func TestEffects(t *testing.T) {
	for _, c := range []struct{ text, variable, want string }{
		{"UPDATE k.t SET l = l + ?", "list<int>", "appends to the list l"},
		{"UPDATE k.t SET values = 1, L += [1]", "", "appends to the list l"},
		{"UPDATE k.t SET l = [1, 2] + l", "", "prepends to the list l"},
		{"DELETE s, l[0] FROM k.t", "", "by index"},
		{"INSERT INTO k.t (a, l) VALUES (1, ?) USING TIMESTAMP 5", "list<int>", "doubles"},
		{"INSERT INTO k.t JSON ? USING TIMESTAMP 5", "text", "doubles"},
		{"BEGIN BATCH USING TIMESTAMP 5 UPDATE k.t SET l = [1]; APPLY BATCH", "", "doubles"},
		{"INSERT INTO k.t (id) VALUES (now())", "", "a new row"},
		{"UPDATE k.other SET n = n + ?", "counter", "counter n"},
		{"UPDATE k.other SET n = n - 1", "", "counter n"},
		{"UPDATE k.other SET x = x + ?", "list<int>", "appends to the list x"},
		{"DELETE x[?] FROM k.other", "int", "by index"},

		{"INSERT INTO k.t (a, l) VALUES (1, ?) USING TTL 5", "list<int>", ""},
		{"UPDATE k.t USING TIMESTAMP 5 SET f = [1], s = {1}, l[0] = 1", "", ""},
		{"UPDATE k.t SET s = s + ?, m = m + {'l = l + 1': 1}, l = l - [1] -- l = l + [1]", "set<int>", ""},
		{"DELETE m['a'], l FROM k.t", "", ""},
		{"UPDATE k.other SET x = x + ?, y = y + {1}", "map<int, int>", ""},
	} {
		q, err := Parse(c.text)
		if err != nil {
			t.Fatal(err)
		}
		var variables []cql.Column
		if c.variable != "" {
			of, err := cql.ParseType(c.variable, nil)
			if err != nil {
				t.Fatal(err)
			}
			variables = []cql.Column{{Type: of}}
		}
		got := q.Effects(testTable(t), variables)
		if !strings.Contains(got.Unrepeatable, c.want) || (got.Unrepeatable == "") != (c.want == "") ||
			got.Counter != strings.HasPrefix(c.want, "counter") {
			t.Errorf("%s: %+v, want %q", c.text, got, c.want)
		}
	}
}
