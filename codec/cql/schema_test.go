package cql

import (
	"fmt"
	"strings"
	"testing"
)

func outline(tables []*Table) string {
	var b strings.Builder
	for _, table := range tables {
		fmt.Fprintf(&b, "%s:", table)
		for _, c := range table.Columns {
			fmt.Fprintf(&b, " %s%s %s;", [...]string{Regular: "", PartitionKey: "P ", Clustering: "C ", Static: "S "}[c.Role], c.Name, c.Type)
		}
		b.WriteByte('\n')
	}
	return b.String()
}

func TestParseSchema(t *testing.T) {
	tables, err := ParseSchema("\uFEFF" + strings.ReplaceAll(`
		create table loose (id int primary key, n counter)  -- no semicolon
		CREATE TYPE IF NOT EXISTS shop.addr (street text, tags set<text>,);
		CREATE KEYSPACE shop WITH replication = {'class': 'SimpleStrategy'}; USE Shop;
		CREATE FUNCTION f(a int) CALLED ON NULL INPUT RETURNS int LANGUAGE java AS $$ return a; CREATE TABLE x $$;
		/* CREATE TABLE hidden (a int PRIMARY KEY); */
		CREATE TABLE IF NOT EXISTS "Orders" (
			z text MASKED WITH system.mask_inner(1, (int) null), at timestamp, b int, a int,
			owner text STATIC MASKED WITH DEFAULT, homes list<frozen<addr>>, old int,
			PRIMARY KEY ((a, b), at)
		) WITH CLUSTERING ORDER BY (at DESC) AND comment = 'a; b';
		CREATE TABLE IF NOT EXISTS "Orders" (other int PRIMARY KEY);
		CREATE INDEX ON "Orders" (z); GRANT CREATE ON ALL KEYSPACES TO app;
		CREATE MATERIALIZED VIEW v AS SELECT * FROM "Orders" PRIMARY KEY (z, a, b, at);
		ALTER TABLE "Orders" ADD (c blob, d vector<float, 2>);
		ALTER TABLE "Orders" ADD IF NOT EXISTS c int, e inet;
		ALTER TABLE "Orders" DROP old USING TIMESTAMP 1; ALTER TABLE "Orders" RENAME at TO placed;
		ALTER TABLE "Orders" WITH cdc = true; ALTER TABLE IF EXISTS absent ADD a int;
		ALTER TYPE addr ADD floors list<int>; ALTER TYPE addr RENAME street TO road;
		CREATE TABLE gone (a int PRIMARY KEY); DROP TABLE gone;
		CREATE TABLE tmp.t (a int PRIMARY KEY); DROP KEYSPACE IF EXISTS tmp;`, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	want := "loose: P id int; n counter;\n" + `shop."Orders": P a int; P b int; C placed timestamp; c blob; d vector<float, 2>;` +
		" e inet; homes list<frozen<addr>>; S owner text; z text;\n"
	if got := outline(tables); got != want {
		t.Fatalf("got\n%swant\n%s", got, want)
	}
	orders := tables[1]
	addr := orders.Column("homes").Type.Elems[0]
	if got := fmt.Sprint(addr.FieldNames, addr.Elems); got != "[road tags floors] [text frozen<set<text>> frozen<list<int>>]" {
		t.Errorf("addr is %s", got)
	}
	if len(orders.PartitionKey()) != 2 || len(orders.PrimaryKey()) != 3 || orders.HasCounter() || !tables[0].HasCounter() {
		t.Errorf("wrong keys or counters in %v", tables)
	}
}

func TestSchemaErrorsHaveLines(t *testing.T) {
	for text, want := range map[string]string{
		"\nCRATE TABLE t (a int PRIMARY KEY);":                                    `line 2: expected a CQL statement, not "CRATE"`,
		"CREATE TABLE t (\na int PRIMARY KEY\nb int);":                            `line 3: expected "," or ")", not "b"`,
		"CREATE TABLE t (\na addr\n, b int PRIMARY KEY);":                         "line 2: unknown type addr",
		"CREATE TABLE t (\na int);":                                               "line 1: table t has no PRIMARY KEY",
		"CREATE TABLE t (a int,\nPRIMARY KEY (b));":                               "line 2: the PRIMARY KEY names b",
		"CREATE TABLE t (a int, PRIMARY KEY (a,\na));":                            "line 2: column a is static, or is already",
		"CREATE TABLE t (a int PRIMARY KEY,\nPRIMARY KEY (a));":                   "line 2: table t has more than one",
		"CREATE TABLE t (a int PRIMARY KEY,\nA text);":                            "line 2: table t already has a column a",
		"CREATE TABLE t (a int PRIMARY KEY,\nb":                                   "line 2: expected a type, but nothing follows",
		"CREATE TABLE t (a int PRIMARY KEY);\nCREATE TABLE T (a int PRIMARY KEY)": "line 2: table t is defined twice",
		"CREATE TABLE t (a int PRIMARY KEY);\nALTER TABLE t DROP a":               "line 2: table t has no column a outside",
		"CREATE TABLE t (a int PRIMARY KEY, b int);\nALTER TABLE t RENAME a TO b": "line 2: a cannot be renamed to b",
		"CREATE TYPE u (a int, b int);\nALTER TYPE u RENAME a TO b":               "line 2: a cannot be renamed to b",
		"ALTER TABLE t ADD a int":                                                 "line 1: table t is altered, but",
		"CREATE TYPE u (a int);\nALTER TYPE u ADD b frozen<u>":                    "line 2: type u cannot hold itself",
	} {
		if _, err := ParseSchema(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}
