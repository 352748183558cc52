package integration

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/gocql/gocql"

	"cqlflow/codec/cql"
	"cqlflow/codec/json"
	"cqlflow/integration/servers"
)

// codecSamples has some values of each type, out of order. Each is JSON that both the encoder and
// Cassandra's own INSERT JSON read.
var codecSamples = []struct{ typ, values string }{
	{"ascii", `"b", "", "B", "ab", "a"`},
	{"text", `"\uff5e", "🚀", "it's", "é", "z", "", "` + strings.Repeat("long", 50) + `"`},
	{"blob", `"0x80", "0x7f", "0x", "0x7f00", "0xff"`},
	{"boolean", `true, false`},
	{"tinyint", `1, -128, 127, -1, 0`},
	{"smallint", `256, -32768, 255, -1`},
	{"int", `128, -1, 2147483647, -2147483648, 0`},
	{"bigint", `128, -1, 9223372036854775807, -9223372036854775808`},
	{"varint", `128, -129, 0, 127, -128, 18446744073709551616, -18446744073709551617, -1`},
	{"decimal", `"10", "9.99", "-0.001", "1E+30", "-2E+3", "0.00", "-1999.5", "1E-40", "123456789012345678901234567890.5"`},
	{"float", `"NaN", "0.0", "-0.0", "-1.5", "-Infinity", "1.4E-45", "-2", "Infinity", "0.1"`},
	{"double", `"NaN", "0.0", "-0.0", "-1.5", "-Infinity", "4.9E-324", "-2", "1.0E10"`},
	{"timestamp", `"2021-06-15T08:30:45.123Z", "1969-12-31T23:59:59.999Z", 3000000000, 300000000000000, "1500-01-01T00:00:00Z"`},
	{"date", `"2024-02-29", "1969-12-31", "1970-01-01", "0001-01-01"`},
	{"time", `"23:59:59.999999999", "00:00:00", "00:00:00.000000128"`},
	{"inet", `"200.0.0.1", "::1", "10.0.0.1", "a00:1::", "ff02::1"`},
	{"uuid", `"ffffffff-0000-1000-8000-000000000000", "00000000-0001-1000-8000-000000000000",
		"80000000-0000-4000-8000-000000000000", "70000000-0000-4000-8000-000000000000", "00000000-0000-5000-8000-000000000000",
		"70000000-0000-4000-7f00-000000000000", "00000000-0001-1000-8080-000000000000", "00000000-0000-f000-8000-000000000000"`},
	{"timeuuid", `"00000000-0000-1001-8000-000000000000", "ffffffff-0000-1000-8000-000000000000",
		"00000000-0001-1000-8000-000000000000", "00000000-0001-1000-8080-000000000000", "00000000-0001-1000-7f00-000000000000",
		"00000000-0001-1000-8000-0000000000ff"`},
	{"duration", `"1y2mo3d4h5m6s7ms8us9ns", "-2w", "0s", "9223372036854775807ns"`},
	{"frozen<list<int>>", `[1, 2], [1], [], [-1, 5, 5]`},
	{"frozen<set<text>>", `["b", "a"], ["aa"], [], ["a"]`},
	{"frozen<map<int, int>>", `{"1": 2}, {"1": -2}, {"2": 0, "-1": 0}, {}`},
	{"frozen<tuple<int, text>>", `[1, "b"], [1, ""], [1, null], [null, "z"], [-1, "z"]`},
	{"frozen<visit>", `{"n": 1, "tags": [2, -1]}, {"n": 1, "tags": [0]}, {"n": null, "tags": [9]}, {"n": -1, "tags": null}`},
	{"vector<float, 2>", `[1, 2], [-1, 0], [-2, 0], [1, -2]`},
	{"vector<text, 2>", `["b", "a"], ["aa", "a"], ["b", "B"]`},
}

// codecColumn is a column with the JSON that is written to it.
type codecColumn struct{ name, typ, input string }

// codecColumns puts each sample in a vector and a list, and in a set and a map inside a tuple,
// where Cassandra stores the bytes that it is sent.
func codecColumns(t *testing.T) []codecColumn {
	var columns []codecColumn
	add := func(typ, input string) {
		columns = append(columns, codecColumn{fmt.Sprintf("c%d", len(columns)), typ, input})
	}
	for _, s := range codecSamples {
		list, err := json.Parse([]byte("[" + s.values + "]"))
		if err != nil {
			t.Fatal(err)
		}
		add("frozen<list<"+s.typ+">>", "["+s.values+"]")
		add(fmt.Sprintf("vector<%s, %d>", s.typ, len(list.Items)), "["+s.values+"]")
		if s.typ != "duration" { // which has no order
			add("tuple<set<"+s.typ+">>", "[["+s.values+", "+s.values+"]]")
		}
	}
	add("vector<text, 2>", `["a", ""]`)
	add("tuple<map<bigint, set<text>>>", `[{"10": ["b", "a"], "-1": [], "2": ["c"]}]`)
	return columns
}

// codecBytes passes a value to and from the driver untouched.
type codecBytes []byte

func (b codecBytes) MarshalCQL(gocql.TypeInfo) ([]byte, error) { return b, nil }

func (b *codecBytes) UnmarshalCQL(_ gocql.TypeInfo, data []byte) error {
	*b = append(*b, data...)
	return nil
}

func codecExec(t *testing.T, session *gocql.Session, statement string, values ...any) {
	t.Helper()
	if err := session.Query(statement, values...).Exec(); err != nil {
		t.Fatalf("%.200s: %v", statement, err)
	}
}

func TestCQLCodecAgreesWithCassandra(t *testing.T) {
	cluster := gocql.NewCluster(servers.SharedCassandra(t).Address)
	cluster.Timeout, cluster.ConnectTimeout = time.Minute, time.Minute
	session, err := cluster.CreateSession()
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()

	keyspace, columns := fmt.Sprintf("cqlcodec_%d", time.Now().UnixNano()), codecColumns(t)
	var definitions string
	for _, c := range columns {
		// In a list, since the driver cannot bind a tuple column with one marker.
		definitions += fmt.Sprintf("%s frozen<list<%s>>, ", c.name, c.typ)
	}
	codecExec(t, session, "CREATE KEYSPACE "+keyspace+" WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
	defer codecExec(t, session, "DROP KEYSPACE "+keyspace)
	codecExec(t, session, "CREATE TYPE "+keyspace+".visit (n int, tags set<int>)")
	codecExec(t, session, "CREATE TABLE "+keyspace+".samples ("+definitions+`"Owner" text STATIC, source text, at int,
		PRIMARY KEY (source, at)) WITH CLUSTERING ORDER BY (at DESC) AND comment = 'a; b'`)

	table := codecDescribe(t, session, keyspace)
	t.Run("DESCRIBE", func(t *testing.T) { codecCheckSchema(t, session, table) })
	for _, c := range columns {
		t.Run(c.typ, func(t *testing.T) { codecCheckColumn(t, session, table, c) })
	}
}

func codecDescribe(t *testing.T, session *gocql.Session, keyspace string) *cql.Table {
	var schema, statement string
	rows := session.Query("DESCRIBE KEYSPACE " + keyspace).Iter()
	for rows.Scan(nil, nil, nil, &statement) {
		schema += statement + "\n"
	}
	if err := rows.Close(); err != nil {
		t.Fatal(err)
	}
	tables, err := cql.ParseSchema(schema)
	if err != nil || len(tables) != 1 {
		t.Fatalf("got %v, %v from\n%s", tables, err, schema)
	}
	return tables[0]
}

func codecCheckSchema(t *testing.T, session *gocql.Session, table *cql.Table) {
	roles := map[cql.Role]string{cql.Regular: "regular", cql.PartitionKey: "partition_key", cql.Clustering: "clustering", cql.Static: "static"}
	got, want := map[string]string{}, map[string]string{}
	for _, c := range table.Columns {
		got[c.Name] = roles[c.Role] + " " + c.Type.String()
	}
	var name, role, typ string
	rows := session.Query("SELECT column_name, kind, type FROM system_schema.columns WHERE keyspace_name = ?", table.Keyspace).Iter()
	for rows.Scan(&name, &role, &typ) {
		want[name] = role + " " + typ
	}
	if err := rows.Close(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v\nwant %v, %v", got, want, err)
	}
}

// codecCheckColumn has Cassandra read the input as JSON, our literal and our bytes, and wants it
// to store exactly the encoder's bytes each time.
func codecCheckColumn(t *testing.T, session *gocql.Session, table *cql.Table, c codecColumn) {
	typ, input := table.Column(c.name).Type, "["+c.input+"]"
	value, err := json.Parse([]byte(input))
	if err != nil {
		t.Fatal(err)
	}
	encode, err := cql.NewEncoder(typ, cql.DefaultFormats())
	if err != nil {
		t.Fatal(err)
	}
	encoded, _, err := encode(nil, &value)
	if err != nil {
		t.Fatal(err)
	}
	literal, err := cql.AppendLiteral(nil, typ, encoded)
	if err != nil {
		t.Fatal(err)
	}
	for source, write := range map[string]struct {
		term   string
		values []any
	}{
		"json":    {"fromJson(?)", []any{input}},
		"literal": {string(literal), nil},
		"bytes":   {"?", []any{codecBytes(encoded)}},
	} {
		where := fmt.Sprintf("WHERE source = '%s' AND at = 0", source)
		codecExec(t, session, fmt.Sprintf("UPDATE %s SET %s = %s %s", table, c.name, write.term, where), write.values...)
		var stored codecBytes
		if err := session.Query(fmt.Sprintf("SELECT %s FROM %s %s", c.name, table, where)).Scan(&stored); err != nil {
			t.Fatal(err)
		}
		if string(stored) != string(encoded) {
			shown, _ := cql.AppendLiteral(nil, typ, stored)
			t.Errorf("from %s Cassandra stored\n%s %x\nbut the encoder made\n%s %x", source, shown, stored, literal, encoded)
		}
	}
}
