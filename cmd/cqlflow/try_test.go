package main

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func try(t *testing.T, samples string, more ...string) result {
	return cqlflow(t, samples, append([]string{"try", ordersFile, "--schema", ordersSchema}, more...)...)
}

func TestTryTheExampleAsPeopleSaveIt(t *testing.T) {
	samples, schema, want := read(t, "../../configs/orders.jsonl"), read(t, ordersSchema), read(t, "testdata/orders.txt")
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf(text))
			if err != nil {
				t.Fatal(err)
			}
			return encoded
		}
	}
	for name, saved := range map[string]func(string) string{
		"as it is":           func(text string) string { return text },
		"no last newline":    strings.TrimSpace,
		"blank lines at end": func(text string) string { return text + "\n \t\n" },
		"BOM and CRLF":       func(text string) string { return "\uFEFF" + crlf(text) },
		"CR":                 func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
		"tabs":               strings.NewReplacer(`":`, "\":\t", "    ", "\t").Replace,
		"other letter case":  strings.NewReplacer(`"topic"`, `"Topic"`, `"value"`, `"VALUE"`, "CREATE TABLE", "create table").Replace,
		"UTF-16LE":           utf16(unicode.LittleEndian),
		"UTF-16BE":           utf16(unicode.BigEndian),
	} {
		t.Run(name, func(t *testing.T) {
			cqlflow(t, saved(samples), "try", ordersFile, "--schema", save(t, "orders.cql", saved(schema))).want(t, 0, want, "")
		})
	}
}

func TestTrySaysWhatIsWrongAndGoesOn(t *testing.T) {
	const next = `line 3: DELETE FROM shop.orders USING TIMESTAMP ? WHERE id = ?
  [timestamp] = 5000
  id          = '7'
`
	for line, reason := range map[string]string{
		`null`:                            "does not begin with {",
		`[{"key": "7"}]`:                  "begins an array",
		`// orders`:                       "is a comment",
		"{\x00}\x00":                      "not UTF-8",
		`{"key": "7",`:                    "does not end on this line",
		`{"key": "7"} {"key": "8"}`:       "there is more after the object",
		`{"key": "7",}`:                   "remove the comma",
		`{"key": '7'}`:                    "invalid character",
		`{"key": "7", "total": 1}`:        `unknown field "total"`,
		`{"key": "7", "eventTime": "9"}`:  "eventTime cannot be this string",
		"{\"key\": \"K\xf6ln\"}":          "not UTF-8",
		`{"topic": "other", "key": "7"}`:  `topic "other" has no section`,
		`{"key": "7", "value": {"a": 1}}`: "value.customer -> shop.orders.customer (text)",
	} {
		r := try(t, "\n"+line+"\n"+`{"key": 7, "eventTime": 5}`)
		first, rest, _ := strings.Cut(r.stdout, "\n")
		if r.stdout = rest; !strings.HasPrefix(first, "line 2: error: ") || !strings.Contains(first, reason) {
			t.Errorf("%s gave %q, want %q", line, first, reason)
		}
		r.want(t, exitFailure, next, "1 of 2 messages cannot be written")
	}
}

func TestTryWithNoMessages(t *testing.T) { try(t, "").want(t, 0, "", "no messages") }

func TestTryShowsHeadersFiltersAndControlCharacters(t *testing.T) {
	const table = "topic.orders.shop.orders."
	try(t, `{"topic": "persistent://public/default/orders", "key": "a\u001b[2J\nline 9: b\tc\u202e", "value": "{\"customer\": null}", "headers": {"s": "new"}}
{"key": "2", "value": {"customer": "Mei"}, "headers": {"s": "test"}}`,
		"--set", table+"mapping=id=key, customer=value.customer, status=header.s", "--set", table+"filter=header.s != 'test'",
	).want(t, 0, `line 1: INSERT INTO shop.orders (id, customer, status) VALUES (?, ?, ?) USING TIMESTAMP ?
  id          = 'a\x1b[2J\nline 9: b\tc\u202e'
  customer    = (unset)
  status      = 'new'
  [timestamp] = (the clock)
line 2: nothing is written to shop.orders
`, "")
}

func TestTryShowsEachStatementOfAMirror(t *testing.T) {
	schema := save(t, "orders.cql", "CREATE TABLE shop.orders (id int PRIMARY KEY, tags set<text>)")
	cqlflow(t, `{"value": {"op": "insert", "ts": 5, "key": {"id": 1}, "add": {"tags": ["new"]}}}`,
		"try", ordersFile, "--schema", schema, "--set", "topic.orders.shop.orders.mapping=mirror",
	).want(t, 0, `line 1: INSERT INTO shop.orders (id, tags) VALUES (?, ?) USING TIMESTAMP ? AND TTL ?
  id          = 1
  tags        = (unset)
  [timestamp] = 5
  [ttl]       = 0
line 1: UPDATE shop.orders USING TIMESTAMP ? AND TTL ? SET tags = tags + ?, tags = tags - ? WHERE id = ?
  [timestamp]   = 5
  [ttl]         = 0
  tags (add)    = {'new'}
  tags (remove) = (unset)
  id            = 1
`, "")
}

func TestTryRefusesASchemaFileThatIsNone(t *testing.T) {
	for text, reason := range map[string]string{
		"U\x00S\x00E\x00":            "unmarked wide encoding",
		strings.Repeat(" ", 8<<20+1): "limit of 8 MiB",
	} {
		cqlflow(t, "", "try", ordersFile, "--schema", save(t, "orders.cql", text)).want(t, exitUsage, "", reason)
	}
}
