package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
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
	values string
	// These are by column, for those that have one. An expiry is in seconds since 1970.
	writeTimes, expiries map[string]int64
}

var multiCellType = regexp.MustCompile(`^(list|set|map)<`)

// columns returns the names of the primary key, and of the other columns that are one cell.
func (s storedTable) columns(t testing.TB) (key, simple []string) {
	var types []string
	var name, kind, cqlType string
	iter := s.db.Query("SELECT type_name FROM system_schema.types WHERE keyspace_name = ?", s.keyspace).Consistency(gocql.One).Iter()
	for iter.Scan(&name) {
		types = append(types, name, quotedName(name))
	}
	check(t, iter.Close())
	iter = s.db.Query("SELECT column_name, kind, type FROM system_schema.columns WHERE keyspace_name = ? AND table_name = ?",
		s.keyspace, s.name).Consistency(gocql.One).Iter()
	for iter.Scan(&name, &kind, &cqlType) {
		switch {
		case kind == "partition_key" || kind == "clustering":
			key = append(key, name)
		case !multiCellType.MatchString(cqlType) && !slices.Contains(types, cqlType) && cqlType != "counter":
			simple = append(simple, name)
		}
	}
	check(t, iter.Close())
	return key, simple
}

func quotedName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// each visits the rows of a selection. field gives the JSON of one of its columns.
func (s storedTable) each(t testing.TB, selection string, visit func(text string, field func(name string) string)) {
	// Small pages keep now() near the moment that the server counted each TTL from.
	iter := s.db.Query("SELECT JSON " + selection + " FROM " + s.String()).NoSkipMetadata().PageSize(200).Iter()
	for text := ""; iter.Scan(&text); {
		var fields jsonObject
		check(t, json.Unmarshal([]byte(text), &fields))
		visit(text, func(name string) string {
			value := cmp.Or(string(fields[name]), string(fields[`"`+name+`"`])) // as a name with capitals is spelt
			if value == "" {
				t.Fatalf("no %s in %s", name, text)
			}
			return value
		})
	}
	check(t, iter.Close())
}

// read returns the rows by their keys, at the session's consistency.
func (s storedTable) read(t testing.TB) map[string]storedRow {
	key, simple := s.columns(t)
	selectors := []string{"toUnixTimestamp(now()) AS read_at"}
	for _, name := range key {
		selectors = append(selectors, quotedName(name))
	}
	for i, name := range simple {
		selectors = append(selectors, fmt.Sprintf("writetime(%s) AS time_%d, ttl(%[1]s) AS ttl_%[2]d", quotedName(name), i))
	}
	idOf := func(field func(string) string) (id string) {
		for _, name := range key {
			id += name + "=" + field(name) + " "
		}
		return id
	}
	rows := map[string]storedRow{}
	s.each(t, "*", func(text string, field func(string) string) {
		rows[idOf(field)] = storedRow{values: text, writeTimes: map[string]int64{}, expiries: map[string]int64{}}
	})
	s.each(t, strings.Join(selectors, ", "), func(_ string, field func(string) string) {
		number := func(name string) (n int64, ok bool) {
			n, err := strconv.ParseInt(field(name), 10, 64)
			return n, err == nil
		}
		row, seen := rows[idOf(field)]
		now, _ := number("read_at")
		for i, name := range simple {
			if at, ok := number(fmt.Sprint("time_", i)); ok && seen {
				row.writeTimes[name] = at
			}
			if left, ok := number(fmt.Sprint("ttl_", i)); ok && seen {
				row.expiries[name] = now/1000 + left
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
		case times && !maps.Equal(got.writeTimes, want.writeTimes):
			differences = append(differences, fmt.Sprint(id, "has the write times\n   ", got.writeTimes, "\nnot ", want.writeTimes))
		case times && !maps.EqualFunc(got.expiries, want.expiries, near):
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
