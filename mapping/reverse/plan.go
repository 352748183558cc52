// Package reverse compiles a source's mapping and filter, against one version of a table, into a
// plan that turns rows into the parts of a message.
//
// A row has the CQL bytes of each of the table's columns, or nil for null.
package reverse

import (
	"fmt"
	"slices"

	"cqlflow/codec/cql"
	"cqlflow/mapping"
	"cqlflow/mapping/expression"
)

// A Spec is what the configuration says.
type Spec struct {
	Mapping, Filter  string // either may be empty
	Name             string // the published keyspace.table
	Avro             bool
	KeyIncludesTable bool
	Formats          *cql.Formats
}

// A Plan is not safe for concurrent use.
type Plan struct {
	// Key and Value are nil where the mapping leaves them as they are.
	Key, Value *Shape

	headers []field
	filter  *expression.Program
	in      *input
}

// Compile returns no plan if any problem is more than a warning. A column that the table lacks
// is a warning, and reads as null, since tables change under a running source. In a key it is not.
func Compile(spec Spec, table *cql.Table) (*Plan, []mapping.Problem) {
	c := compiler{Spec: spec, in: newInput(table)}
	p := &Plan{in: c.in}
	if spec.Filter != "" {
		c.setting, c.text = "filter", spec.Filter
		p.filter = c.program(spec.Filter, 0, false)
	}
	if spec.Mapping != "" {
		c.setting, c.text = "mapping", spec.Mapping
		c.compileMapping(p)
	}
	if c.failed() {
		return nil, c.problems
	}
	return p, c.problems
}

// Reads reports whether the mapping or the filter looks at the column with this index.
func (p *Plan) Reads(column int) bool { return p.in.used[column] }

// Load makes a row the one that the plan and its shapes look at. Known, unless it is nil, says
// which of its columns can be told: a change shows only some, and a deleted row only its key.
func (p *Plan) Load(row [][]byte, known []bool) {
	p.in.row, p.in.known = row, known
	p.in.decoder.Reset()
}

// Filters reports whether there is a filter.
func (p *Plan) Filters() bool { return p.filter != nil }

// Passes applies the filter. A clause of its outermost && holds if it reads a column that is not known.
func (p *Plan) Passes() (bool, error) {
	if p.filter == nil {
		return true, nil
	}
	passes, err := p.filter.Possible()
	if err != nil {
		return false, fmt.Errorf("filter: %w", err)
	}
	return passes, nil
}

// AppendHeaders appends the mapped headers that are not null, with their text appended to buf.
func (p *Plan) AppendHeaders(headers []mapping.Header, buf []byte) ([]mapping.Header, []byte, error) {
	for i := range p.headers {
		h := &p.headers[i]
		out, null, err := h.appendText(buf)
		if err != nil {
			return headers, buf, err
		}
		if !null {
			headers, buf = append(headers, mapping.Header{Name: h.name, Value: slices.Clip(out[len(buf):])}), out
		}
	}
	return headers, buf, nil
}
