package integration

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gocql/gocql"
)

// A storedTable is a table on some cluster.
type storedTable struct {
	db             *gocql.Session
	keyspace, name string
}

func (j *job) table(name string) storedTable { return storedTable{j.db, j.name, name} }

func (s storedTable) String() string { return s.keyspace + "." + s.name }

// storedRow is what the server itself prints of a row.
type storedRow struct {
	values, writeTimes string
	expiries           []int64 // in seconds since 1970, or 0 for none
}

var multiCellType = regexp.MustCompile(`^(list|set|map)<`)

// columns returns the quoted names of the primary key, and of the other columns that are one cell.
func (s storedTable) columns(t testing.TB) (key, simple []string) {
	var types []string
	var name, kind, cqlType string
	iter := s.db.Query("SELECT type_name FROM system_schema.types WHERE keyspace_name = ?", s.keyspace).Consistency(gocql.One).Iter()
	for iter.Scan(&name) {
		types = append(types, name, `"`+name+`"`)
	}
	check(t, iter.Close())
	iter = s.db.Query("SELECT column_name, kind, type FROM system_schema.columns WHERE keyspace_name = ? AND table_name = ?",
		s.keyspace, s.name).Consistency(gocql.One).Iter()
	for iter.Scan(&name, &kind, &cqlType) {
		switch quoted := `"` + strings.ReplaceAll(name, `"`, `""`) + `"`; {
		case kind == "partition_key" || kind == "clustering":
			key = append(key, quoted)
		case !multiCellType.MatchString(cqlType) && !slices.Contains(types, cqlType) && cqlType != "counter":
			simple = append(simple, quoted)
		}
	}
	check(t, iter.Close())
	return key, simple
}

// read returns the rows by their keys, at the session's consistency.
func (s storedTable) read(t testing.TB) map[string]storedRow {
	key, simple := s.columns(t)
	selectors := slices.Clone(key)
	for i, name := range simple {
		selectors = append(selectors, fmt.Sprintf(`writetime(%s) AS "@time %d", ttl(%[1]s) AS "@ttl %[2]d"`, name, i))
	}
	rows := map[string]storedRow{}
	each := func(selection string, visit func(text string, fields jsonObject, row *storedRow)) {
		// Small pages keep now() near the moment that the server counted each TTL from.
		iter := s.db.Query("SELECT JSON " + selection + " FROM " + s.String()).NoSkipMetadata().PageSize(200).Iter()
		for text := ""; iter.Scan(&text); {
			var fields jsonObject
			check(t, json.Unmarshal([]byte(text), &fields))
			var id string
			for _, name := range key {
				id += name + "=" + string(fields[name]) + string(fields[name[1:len(name)-1]]) + " " // quoted only where it must be
			}
			row := rows[id]
			visit(text, fields, &row)
			rows[id] = row
		}
		check(t, iter.Close())
	}
	each("*", func(text string, _ jsonObject, row *storedRow) { row.values = text })
	each(strings.Join(append(selectors, `toUnixTimestamp(now()) AS "@now"`), ", "), func(_ string, fields jsonObject, row *storedRow) {
		var now int64
		check(t, json.Unmarshal(fields[`"@now"`], &now))
		for i, name := range simple {
			var left int64
			check(t, json.Unmarshal(fields[fmt.Sprintf(`"@ttl %d"`, i)], &left))
			if left != 0 {
				left += now / 1000
			}
			row.expiries = append(row.expiries, left)
			if at := fields[fmt.Sprintf(`"@time %d"`, i)]; !isNull(at) {
				row.writeTimes += name + "=" + string(at) + " "
			}
		}
	})
	return rows
}

// tableDifferences lists the rows in which a copy differs from its original: in values, and with
// times also in the write times and, by over two seconds, the TTLs of simple columns.
func tableDifferences(t testing.TB, original, mirror storedTable, times bool) (differences []string) {
	t.Helper()
	wanted, found := original.read(t), mirror.read(t)
	near := func(a, b int64) bool { return max(a-b, b-a) <= 2 }
	for id, want := range wanted {
		switch got, ok := found[id]; {
		case !ok:
			differences = append(differences, fmt.Sprint(id, "is missing: ", want.values))
		case got.values != want.values:
			differences = append(differences, fmt.Sprint(id, "holds\n   ", got.values, "\nnot ", want.values))
		case times && got.writeTimes != want.writeTimes:
			differences = append(differences, fmt.Sprint(id, "has the write times\n   ", got.writeTimes, "\nnot ", want.writeTimes))
		case times && !slices.EqualFunc(got.expiries, want.expiries, near):
			differences = append(differences, fmt.Sprint(id, "expires at\n   ", got.expiries, "\nnot ", want.expiries))
		}
	}
	for id, got := range found {
		if _, ok := wanted[id]; !ok {
			differences = append(differences, fmt.Sprint(id, "is extra: ", got.values))
		}
	}
	slices.Sort(differences)
	return differences
}

// wantMirrored requires a copy to equal its original in values, write times and TTLs.
func wantMirrored(t testing.TB, original, mirror storedTable) {
	t.Helper()
	wantNoDifferences(t, mirror, tableDifferences(t, original, mirror, true))
}

func wantNoDifferences(t testing.TB, mirror storedTable, differences []string) {
	t.Helper()
	if len(differences) > 0 {
		t.Errorf("%s differs in %d rows:\n%.6000s", mirror, len(differences), strings.Join(differences, "\n"))
	}
}
