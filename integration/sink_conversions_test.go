package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// A conversion is one line of testdata/conversions.jsonl.
type conversion struct {
	ID    string
	Input json.RawMessage
	Type  string `json:"cql_type"`
	UDT   json.RawMessage
	Codec map[string]string
	Want  json.RawMessage
	Error bool

	column string
}

// Each case is a field of a JSON message, and is read back as the server prints it. A case that must
// fail leaves no row, and a dead letter that names the field and the column.
func TestConversions(t *testing.T) {
	inModes(t, everyMode, func(t *testing.T, j *job) {
		cases := readConversions(t)
		createConversionTable(j, cases)
		byCodec := map[string][]*conversion{}
		for _, c := range cases {
			byCodec[fmt.Sprint(c.Codec)] = append(byCodec[fmt.Sprint(c.Codec)], c)
		}
		for _, group := range byCodec {
			sendConversions(j, group)
		}
		deadLetters := j.withDeadLetters()
		j.drain()

		reasons := map[string]string{}
		for _, letter := range j.readAll(t, deadLetters) {
			reasons[letter.key] = letter.headers["cqlflow-error"]
		}
		for _, c := range cases {
			rows := j.rows(fmt.Sprintf("%s AS v FROM $ks.t WHERE id = '%s'", c.column, c.ID))
			if c.Error {
				if len(rows) > 0 || !strings.Contains(reasons[c.ID], "value."+c.column+" -> "+j.name+".t."+c.column) {
					t.Errorf("%s: %s into %s gave %v and the dead letter %q, want an error", c.ID, c.Input, c.Type, rows, reasons[c.ID])
				}
			} else if want := `{"v":` + string(c.Want) + `}`; len(rows) != 1 || canonicalJSON(t, rows[0]) != canonicalJSON(t, want) {
				t.Errorf("%s: %s into %s gave %v %s, want %s", c.ID, c.Input, c.Type, rows, reasons[c.ID], c.Want)
			}
		}
	})
}

func readConversions(t *testing.T) (cases []*conversion) {
	text, err := os.ReadFile("testdata/conversions.jsonl")
	check(t, err)
	for line := range bytes.Lines(text) {
		c := new(conversion)
		check(t, json.Unmarshal(line, c))
		cases = append(cases, c)
	}
	if len(cases) != 260 {
		t.Fatalf("read %d cases, want 260", len(cases))
	}
	return cases
}

// createConversionTable makes one column for each type.
func createConversionTable(j *job, cases []*conversion) {
	columns, definition := map[string]string{}, "id text PRIMARY KEY, seen boolean"
	for _, c := range cases {
		if columns[c.Type] == "" {
			columns[c.Type] = fmt.Sprint("c", len(columns))
			definition += ", " + columns[c.Type] + " " + c.Type
			if c.UDT != nil {
				name := regexp.MustCompile(`frozen<(\w+)>`).FindStringSubmatch(c.Type)[1]
				fields := strings.NewReplacer(`"`, "", ":", " ", "{", "(", "}", ")").Replace(string(c.UDT))
				j.exec("CREATE TYPE IF NOT EXISTS $ks." + name + " " + fields)
			}
		}
		c.column = columns[c.Type]
	}
	j.exec("CREATE TABLE $ks.t (" + definition + ")")
}

// sendConversions gives cases with one codec a topic.
func sendConversions(j *job, group []*conversion) {
	topic := j.topic(group[0].ID, 0)
	entries := map[string]bool{}
	var messages []message
	for _, c := range group {
		entries[c.column+"=value."+c.column] = true
		messages = append(messages, msg(c.ID, fmt.Sprintf(`{"seen": true, %q: %s}`, c.column, c.Input)))
	}
	mapping := "id=key, seen=value.seen"
	for entry := range maps.Keys(entries) {
		mapping += ", " + entry
	}
	j.section(topic, "t", mapping, "missingFields", "unset")
	for key, value := range group[0].Codec {
		j.set("topic."+topic+".codec."+key, value)
	}
	j.send(topic, messages...)
}

// canonicalJSON keeps the order of members, and spells each number by its exact value.
func canonicalJSON(t testing.TB, text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var tokens []string
	for {
		token, err := decoder.Token()
		if err != nil {
			return strings.Join(tokens, " ")
		}
		switch token := token.(type) {
		case json.Number:
			exact, ok := new(big.Rat).SetString(string(token))
			if !ok {
				t.Fatalf("%s is no number", token)
			}
			tokens = append(tokens, exact.RatString())
		case string:
			tokens = append(tokens, strconv.Quote(token))
		default:
			tokens = append(tokens, fmt.Sprint(token))
		}
	}
}
