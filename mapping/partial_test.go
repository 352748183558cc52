package mapping

import (
	"testing"

	"cqlflow/codec/cql"
)

func TestAMissingFieldOfAUDT(t *testing.T) {
	table := must(cql.ParseSchema(`CREATE TYPE a.p (x int, y int); CREATE TABLE a.b (k frozen<p> PRIMARY KEY, v list<frozen<p>>)`))[0]
	const key, filled = `"k":{"x":1,"y":2}`, "... ({x: 1, y: 2}, [{x: 3, y: null}]) ..."
	for _, c := range []struct{ mapping, missingFields, value, want string }{
		{"auto", "", key + `,"v":[{"x":3}]`, filled},
		{"k=value.k, v=value.v", "unset", key + `,"v":[{"x":3}]`, filled},
		{"k=value.k, v=value.v", "", key + `,"v":[{"x":3}]`, "... field y is missing; ... missingFields: unset"},
		{"auto", "error", key + `,"v":[{"x":3}]`, "... field y is missing..."},
		{"auto", "", key + `,"v":[{"x":3,"z":4}]`, `... has no field "z"...`},
		{"auto", "", `"k":{"x":1}`, "... field y is missing..."},
	} {
		spec := testSpec(c.mapping)
		spec.MissingFields = c.missingFields
		var row Row
		var got string
		if err := mustCompile(t, spec, table).Apply(parseMessage(t, "value={"+c.value+"}"), &row); err != nil {
			got = err.Error()
		} else {
			got = renderRow(t, &row)
		}
		if !matches(c.want, got) {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}
