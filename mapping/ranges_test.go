package mapping

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cqlflow/codec"
	"cqlflow/codec/cql"
)

type testBound struct {
	values    []int
	inclusive bool
}

func (b testBound) String() string {
	if len(b.values) == 0 {
		return "null"
	}
	return fmt.Sprintf(`{"values":%s,"inclusive":%t}`, strings.ReplaceAll(fmt.Sprint(b.values), " ", ","), b.inclusive)
}

// admits reports whether a row is on the inner side of the bound. Side is 1 for a start and -1 for an end.
func (b testBound) admits(row, directions []int, side int) bool {
	for i, value := range b.values {
		if order := cmp.Compare(row[i], value) * directions[i]; order != 0 {
			return order == side
		}
	}
	return b.inclusive || len(b.values) == 0
}

// deletes evaluates the relations of a rendered DELETE on the columns c0, c1 and c2.
func deletes(statement string, row []int) bool {
	return !slices.ContainsFunc(strings.Split(statement, " AND c")[1:], func(relation string) bool {
		words := strings.Fields(relation)
		value, _ := strconv.Atoi(words[2])
		return !strings.Contains(words[1], "<=>"[cmp.Compare(row[words[0][0]-'0'], value)+1:][:1])
	})
}

func TestRangeDeletesCoverJustTheirRows(t *testing.T) {
	random, refused := rand.New(rand.NewPCG(1, 1)), 0
	draw := func() testBound {
		return testBound{[]int{random.IntN(3), random.IntN(3), random.IntN(3)}[:random.IntN(4)], random.IntN(2) == 0}
	}
	const rounds = 500
	for orders := range 8 {
		directions, names := make([]int, 3), make([]any, 3)
		for i := range directions {
			directions[i], names[i] = 1-2*(orders>>i&1), []string{"ASC", "DESC"}[orders>>i&1]
		}
		tables, err := cql.ParseSchema(fmt.Sprintf("CREATE TABLE a.b (k int, c0 int, c1 int, c2 int, PRIMARY KEY (k, c0, c1, c2)) "+
			"WITH CLUSTERING ORDER BY (c0 %s, c1 %s, c2 %s)", names...))
		if err != nil {
			t.Fatal(err)
		}
		plan := mustCompile(t, testSpec("mirror"), tables[0])
		for range rounds {
			start, end, write := draw(), draw(), Row{}
			value := fmt.Appendf(nil, `{"op":"delete_range","ts":1,"key":{"k":1},"range":{"start":%s,"end":%s}}`, start, end)
			if err := plan.Apply(&Message{Value: codec.Payload{Data: value}}, &write); err != nil {
				refused++ // which is right only for a range that holds no row
			}
			if len(start.values)+len(end.values) == 0 {
				continue // whose bound has no bytes; a real server judges that
			}
			statements := strings.Split(renderRow(t, &write), "; ")
			for n := range 5 * 5 * 5 {
				row := []int{n/25 - 1, n/5%5 - 1, n%5 - 1}
				got := write.Statement != nil && slices.ContainsFunc(statements, func(s string) bool { return deletes(s, row) })
				if want := start.admits(row, directions, 1) && end.admits(row, directions, -1); got != want {
					t.Fatalf("%v %s: row %v is deleted: %t, by %q", names, value, row, got, statements)
				}
			}
		}
	}
	if refused == 0 || refused > 8*rounds/2 {
		t.Errorf("%d ranges were refused", refused)
	}
}

func TestAnAvroTimestampIsCutByADateOrTimeColumn(t *testing.T) {
	for kind, want := range map[cql.Kind]bool{cql.Date: true, cql.Time: true, cql.Timestamp: false} {
		if got := cutsInstant(&cql.Type{Kind: kind}, &codec.Value{Kind: codec.Instant}); got != want {
			t.Errorf("%v: %t", kind, got)
		}
	}
}
