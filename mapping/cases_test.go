package mapping

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"cqlflow/codec"
	"cqlflow/codec/cql"
	"cqlflow/codec/json"
	"cqlflow/codec/temporal"
)

// The files in testdata hold cases, separated by blank lines:
//
//	# what the case shows
//	orders: id=key, qty=value.qty       a table of schema.cql and its mapping
//	nullToUnset: false                  other settings
//	! mapping: ...                      each problem in order; ? for a warning
//	> key=7 | value={"qty":1} | h.x=y   a message; a key or value left out is null
//	INSERT INTO ...                     its row, `nothing`, or `error: ...`
//
// In what is expected, ... matches any text. The sink's write time shows as 0.
func TestCases(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
			lines := strings.Split(block, "\n")
			t.Run(filepath.Base(file)+"/"+lines[0][2:], func(t *testing.T) { runCase(t, lines[1:]) })
		}
	}
}

func runCase(t *testing.T, lines []string) {
	name, mapping, _ := strings.Cut(lines[0], ":")
	table := testTable(t, name)
	spec := testSpec(strings.ReplaceAll(strings.TrimSpace(mapping), `\n`, "\n"))
	var problems []string
	for lines = lines[1:]; len(lines) > 0 && lines[0][0] != '>'; lines = lines[1:] {
		if lines[0][0] == '!' || lines[0][0] == '?' {
			problems = append(problems, lines[0])
		} else {
			applySetting(t, &spec, lines[0])
		}
	}
	var prepared *Prepared
	if spec.Query != "" {
		prepared, _ = DescribeQuery(spec.Query, table) // Compile reports a query that does not parse
	}
	plan, found := Compile(spec, table, prepared)
	checkProblems(t, found, problems)
	if fatal := slices.ContainsFunc(found, func(p Problem) bool { return !p.Warning }); fatal != (plan == nil) || fatal && len(lines) > 0 {
		t.Fatalf("plan is %v with problems %v", plan, found)
	}
	var row Row
	for ; len(lines) > 0; lines = lines[2:] {
		err := plan.Apply(parseMessage(t, lines[0][1:]), &row)
		got := renderRow(t, &row)
		if err != nil {
			if row.Statement != nil {
				t.Errorf("%s: a row beside the error", lines[0])
			}
			got = "error: " + err.Error()
		}
		if !matches(lines[1], got) {
			t.Errorf("%s\n got %s\nwant %s", lines[0], got, lines[1])
		}
	}
}

func checkProblems(t *testing.T, found []Problem, want []string) {
	var got []string
	for _, p := range found {
		got = append(got, fmt.Sprintf("%s %s: %s", map[bool]string{false: "!", true: "?"}[p.Warning], p.Setting, p.Message))
	}
	if !slices.EqualFunc(want, got, matches) {
		t.Fatalf("problems:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func matches(pattern, text string) bool {
	head, rest, wild := strings.Cut(pattern, "...")
	text, ok := strings.CutPrefix(text, head)
	if !ok || !wild {
		return ok && text == ""
	}
	for i := range len(text) + 1 {
		if matches(rest, text[i:]) {
			return true
		}
	}
	return false
}

func testSpec(mapping string) Spec {
	return Spec{Mapping: mapping, TTL: -1, NullToUnset: true, DeletesEnabled: true}
}

func testTable(t testing.TB, name string) *cql.Table {
	text, err := os.ReadFile("testdata/schema.cql")
	if err != nil {
		t.Fatal(err)
	}
	tables, err := cql.ParseSchema(string(text))
	if err != nil {
		t.Fatal(err)
	}
	return tables[slices.IndexFunc(tables, func(table *cql.Table) bool { return table.Name == name })]
}

func applySetting(t *testing.T, spec *Spec, line string) {
	name, value, _ := strings.Cut(line, ": ")
	texts := map[string]*string{"query": &spec.Query, "filter": &spec.Filter, "deleteWhen": &spec.DeleteWhen,
		"missingFields": &spec.MissingFields, "keyPolicy": &spec.KeyPolicy}
	flags := map[string]*bool{"nullToUnset": &spec.NullToUnset, "deletesEnabled": &spec.DeletesEnabled, "insertOnly": &spec.InsertOnly}
	units := map[string]*time.Duration{"ttlTimeUnit": &spec.TTLUnit, "timestampTimeUnit": &spec.TimestampUnit}
	var err error
	switch {
	case texts[name] != nil:
		*texts[name] = value
	case flags[name] != nil:
		*flags[name], err = strconv.ParseBool(value)
		spec.NullToUnsetGiven = spec.NullToUnsetGiven || name == "nullToUnset"
	case units[name] != nil:
		*units[name], err = temporal.ParseUnit(value)
	case name == "ttl":
		spec.TTL, err = strconv.ParseInt(value, 10, 64)
	default:
		t.Fatalf("unknown setting in %q", line)
	}
	if err != nil {
		t.Fatal(err)
	}
}

var testSchemas = map[string]codec.Schema{"document": json.Document, "typed": json.Typed([]string{"qty", "note"})}

func parseMessage(t *testing.T, line string) *Message {
	m := &Message{Topic: "orders", Partition: 3, ID: MessageID{Ledger: -1, Entry: 1842}, PublishTime: 1709251199123}
	for part := range strings.SplitSeq(line, " | ") {
		name, value, present := strings.Cut(strings.TrimSpace(part), "=")
		switch header, isHeader := strings.CutPrefix(name, "h."); {
		case name == "key":
			m.Key.Data = []byte(value)
		case name == "value":
			m.Value.Data = []byte(value)
		case name == "schema":
			m.Value.Schema = testSchemas[value]
		case isHeader && present:
			m.Headers = append(m.Headers, Header{header, []byte(value)})
		case isHeader:
			m.Headers = append(m.Headers, Header{Name: header})
		default:
			t.Fatalf("unknown part %q of a message", part)
		}
	}
	return m
}

func renderRow(t *testing.T, row *Row) string {
	text := render(t, row.Bound)
	for _, more := range row.More {
		text += "; " + render(t, more)
	}
	return text
}

// render puts the cells in place of the statement's markers.
func render(t *testing.T, b Bound) string {
	if b.Statement == nil {
		return "nothing"
	}
	markers, err := cql.Markers(b.Statement.CQL)
	if err != nil || len(markers) != len(b.Cells) || len(markers) != len(b.Statement.Variables) {
		t.Fatalf("%s has %d cells: %v", b.Statement.CQL, len(b.Cells), err)
	}
	var out []byte
	at := 0
	for i, cell := range b.Cells {
		out, at = append(out, b.Statement.CQL[at:markers[i].Start]...), markers[i].End
		switch {
		case cell.Unset:
			out = append(out, "unset"...)
		case cell.Data == nil:
			out = append(out, "null"...)
		default:
			if out, err = cql.AppendLiteral(out, b.Statement.Variables[i].Type, cell.Data); err != nil {
				t.Fatal(err)
			}
		}
	}
	return string(out) + b.Statement.CQL[at:]
}
