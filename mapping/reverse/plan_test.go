package reverse

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"cqlflow/codec/cql"
	"cqlflow/codec/json"
)

const schema = `CREATE TYPE shop.place (city text, zip int);
CREATE TABLE shop.orders (id int PRIMARY KEY, price decimal, qty int, value text, "a b" text, raw blob, at timestamp, home frozen<place>, gone int);`

const order = `{"id":7,"price":9.99,"qty":3,"value":"say \"hi\"","a b":"","raw":"0x01ff","at":"2024-06-10T06:13:20Z","home":{"city":"Oslo","zip":150}}`

// compile returns the plan loaded with order, and its problems as text.
func compile(t *testing.T, spec Spec, keyOnly bool) (*Plan, string) {
	t.Helper()
	tables, err := cql.ParseSchema(schema)
	if err != nil {
		t.Fatal(err)
	}
	spec.Name, spec.Formats = "shop.orders", cql.DefaultFormats()
	plan, problems := Compile(spec, tables[0])
	if plan == nil {
		return nil, fmt.Sprint(problems)
	}
	object, _ := json.Parse([]byte(order))
	var row [][]byte
	var known []bool
	for i, column := range tables[0].Columns {
		var data []byte
		if v := object.Member(column.Name); v != nil {
			encode, _ := cql.NewEncoder(column.Type, spec.Formats)
			if data, _, err = encode([]byte{}, v); err != nil {
				t.Fatal(err)
			}
		}
		row, known = append(row, data), append(known, i == 0 || !keyOnly)
	}
	plan.Load(row, known)
	return plan, fmt.Sprint(problems)
}

func show(t *testing.T, plan *Plan) string {
	t.Helper()
	var parts []string
	for _, shape := range []*Shape{plan.Key, plan.Value} {
		if shape == nil {
			parts = append(parts, "-")
			continue
		}
		out, _, err := shape.Fit([]byte("x"), math.MaxInt32)
		if err != nil {
			t.Fatal(err)
		}
		parts = append(parts, string(out[1:]))
	}
	headers, _, err := plan.AppendHeaders(nil, []byte("x"))
	if err != nil {
		t.Fatal(err)
	}
	for _, h := range headers {
		parts = append(parts, h.Name+":"+string(h.Value))
	}
	return strings.Join(parts, " ")
}

func TestMapping(t *testing.T) {
	for mapping, want := range map[string]string{
		`key.id=id, value.sum=price*qty, header.n=qty`:    `{"id":7} {"sum":29.97} n:3`,
		`value.q=qty, value.kind='web', value.v=value`:    `- {"q":3,"v":"say \"hi\"","kind":"web"}`,
		`key=id, value=value`:                             `7 say "hi"`,
		`value=home`:                                      `- {"city":"Oslo","zip":150}`,
		`value=gone`:                                      `- null`,
		`value."x.y"=home.city, value.z="a b"`:            `- {"z":"","x.y":"Oslo"}`,
		`value.n=len($env['a b']), value.u=upper(value)`:  `- {"n":0,"u":"SAY \"HI\""}`,
		`value.r=[raw], value.t=at + duration('1h')`:      `- {"r":["0x01ff"],"t":"2024-06-10T07:13:20.000Z"}`,
		`value.g=gone ?? -1, header.g=gone, header.v=raw`: `- {"g":-1} v:0x01ff`,
		`value.n=gone * 2, value.dropped=nowhere`:         `- {"n":null,"dropped":null}`,
	} {
		plan, problems := compile(t, Spec{Mapping: mapping}, false)
		if plan == nil {
			t.Errorf("%s: %s", mapping, problems)
		} else if got := show(t, plan); got != want {
			t.Errorf("%s\n got %s\nwant %s", mapping, got, want)
		}
	}
}

func TestDeletedRowKeepsItsKeyAndKeyHeaders(t *testing.T) {
	plan, _ := compile(t, Spec{Mapping: `key.k=id + 1, header.id=id, header.q=qty, header.sum=qty * 2`, KeyIncludesTable: true}, true)
	if got, want := show(t, plan), `{"__table":"shop.orders","k":8} - id:7`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAvroHasComputedFieldsAsText(t *testing.T) {
	plan, _ := compile(t, Spec{Mapping: `value.q=qty, value.sum=price*qty, value.none=gone + 1`, Avro: true}, false)
	if got, want := show(t, plan), "- \x02\x06\x02\x0a29.97\x00"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if schema := plan.Value.Schema(); !strings.Contains(schema, `"sum","type":["null","string"]`) {
		t.Errorf("schema %s", schema)
	}
}

func TestFitCutsColumnsAndSparesComputedFields(t *testing.T) {
	plan, _ := compile(t, Spec{Mapping: `value.v=value, value.kind='constant'`}, false)
	const want = `{"v":"say","kind":"constant"}`
	if out, cut, err := plan.Value.Fit(nil, len(want)); string(out) != want || fmt.Sprint(cut) != "[v]" {
		t.Errorf("got %s, cut %v, error %v", out, cut, err)
	}
}

func TestFilter(t *testing.T) {
	for _, c := range []struct {
		filter        string
		keyOnly, want bool
	}{
		{"qty > 2 && home.city == 'Oslo'", false, true},
		{"qty > 3", false, false},
		{"gone > 3", false, false},
		{"gone == nil && value startsWith 'say'", false, true},
		{"let qty = 1; qty == 1", false, true},
		{"id == 7 && qty > 3", true, true},
		{"id == 8 && qty > 3", true, false},
	} {
		plan, problems := compile(t, Spec{Filter: c.filter}, c.keyOnly)
		if plan == nil {
			t.Errorf("%s: %s", c.filter, problems)
		} else if got, err := plan.Passes(); got != c.want || err != nil {
			t.Errorf("%+v: got %t, %v", c, got, err)
		}
	}
}

func TestProblems(t *testing.T) {
	for want, spec := range map[string]Spec{
		"did you mean qty? true":          {Filter: "qtty > 1"},
		`no column "unheard" false`:       {Mapping: "key.id=unheard"},
		"a deleted row has only its":      {Mapping: "key.q=qty + 1"},
		"id is no part of a message":      {Mapping: "id=key.id"},
		"value.a is mapped twice":         {Mapping: "value.a=id, value.a=qty"},
		"whole value or its fields":       {Mapping: "value=id, value.a=qty"},
		"an Avro key is a record":         {Mapping: "key=id", Avro: true},
		"sets the header op itself":       {Mapping: "header.op=id"},
		"line 1, column 14":               {Mapping: "value.a=qty +"},
		"expected key.FIELD, value.FIELD": {Mapping: "value.a=qty,"},
		`compare with "=="`:               {Filter: "qty = 1"},
	} {
		if _, problems := compile(t, spec, false); !strings.Contains(problems, want) {
			t.Errorf("%+v: got %s, want %s", spec, problems, want)
		}
	}
}
