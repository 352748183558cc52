package mapping

import (
	"fmt"
	"slices"
	"strings"

	"cqlflow/codec/cql"
	"cqlflow/codec/spelling"
)

// Compile makes the plan that writes to table as spec says. query describes spec.Query, and is nil
// if there is none. The problems include those of Check, and the plan is nil unless all are warnings.
func Compile(spec Spec, table *cql.Table, query *Prepared) (*Plan, []Problem) {
	d := newDraft(spec)
	p := &Plan{
		in: d.in, table: table, filter: d.filter, deleteWhen: d.deleteWhen,
		auto: d.auto, custom: d.Query != "", insertOnly: d.InsertOnly, nullToUnset: d.NullToUnset,
		missingIsUnset: d.MissingFields == "unset" || d.MissingFields == "" && d.auto, guards: map[bool]*Statement{},
	}
	switch {
	case d.mirror:
		d.planMirror(p)
	case p.custom:
		d.planQuery(p, query)
		p.slots = len(p.bindings)
	default:
		d.planColumns(p)
	}
	if d.failed() {
		return nil, d.problems
	}
	if reason := p.write.Unrepeatable; reason != "" {
		setting := "mapping"
		if p.custom {
			setting = "query"
		}
		d.warn(setting, "this write cannot be repeated safely, because %s: it is not retried after a timeout, "+
			"and a record that is delivered again is applied again", reason)
	}
	return p, d.problems
}

func (d *draft) planColumns(p *Plan) {
	if d.auto {
		d.feedByName(p.table)
	}
	d.bindColumns(p)
	counter := p.table.HasCounter()
	if counter {
		d.checkCounter(p)
		p.nullToUnset = true // a counter cannot be raised by null
	}
	p.times = d.newTimes(p.table.String())
	if d.failed() {
		return
	}
	for _, c := range p.table.PrimaryKey() {
		p.key = append(p.key, slices.IndexFunc(p.bindings, func(b *binding) bool { return b.Name == c.Name }))
	}
	p.partitionKeyLength = len(p.table.PartitionKey())
	p.writesStatics = slices.ContainsFunc(p.bindings, func(b *binding) bool { return b.Role == cql.Static })
	p.planSlots()
	p.keyObject, p.deletesEnabled = d.in.key.object(absent), d.DeletesEnabled
	p.keepsSourceNulls = d.auto && !d.NullToUnsetGiven && !counter
	d.planDeletes(p)
	if counter {
		p.write = p.counterUpdate()
	} else {
		p.write = p.insert(nil)
	}
}

func (d *draft) bindColumns(p *Plan) {
	names := make([]string, len(p.table.Columns))
	for i, c := range p.table.Columns {
		names[i] = c.Name
	}
	mapped := map[string]bool{}
	for _, f := range d.feeds {
		if f.isSpecial() {
			continue
		}
		c := p.table.Column(f.column)
		if c == nil {
			d.fail("mapping", "%s has no column %s%s", p.table, f.column, suggest(f.column, names))
			continue
		}
		mapped[c.Name] = true
		p.bindings = append(p.bindings, d.bind(*c, p.table.String()+"."+cql.QuoteName(c.Name), f.from))
		if isKey(*c) && f.from != nil && f.from.origin == fromClock {
			d.warn("mapping", "now() feeds the key column %s, so a record that is delivered again makes a second row", c.Name)
		}
	}
	var unmapped []string
	for _, c := range p.table.PrimaryKey() {
		if !mapped[c.Name] {
			unmapped = append(unmapped, c.Name)
		}
	}
	if len(unmapped) > 0 && !d.partial {
		d.fail("mapping", "the whole primary key of %s must be mapped; add %s", p.table, strings.Join(unmapped, ", "))
	}
}

func isKey(c cql.Column) bool { return c.Role == cql.PartitionKey || c.Role == cql.Clustering }

// bind joins a source to a column or variable, which errors call target.
func (d *draft) bind(c cql.Column, target string, from *source) *binding {
	b := &binding{Column: c, from: from}
	if reason := unwritable(c.Type); reason != "" {
		d.fail("mapping", "%s cannot be written: %s", target, reason)
		return b
	}
	var err error
	if b.encode, err = cql.NewEncoder(c.Type, d.Formats); err != nil {
		d.fail("mapping", "%s cannot be written: %v", target, err)
		return b
	}
	if from == nil {
		return b
	}
	b.route = fmt.Sprintf("%s -> %s (%s)", from.text, target, c.Type)
	if from.origin&^fromClock == 0 { // what fails now would fail for every message
		if _, _, err := b.convert(nil, true); err != nil {
			d.fail("mapping", "%s: %v", b.route, err)
		}
	}
	return b
}

// unwritable says why a type cannot be written, if so.
func unwritable(t *cql.Type) string {
	for _, elem := range t.Elems {
		if reason := unwritable(elem); reason != "" {
			return reason
		}
	}
	if t.Kind != cql.Custom {
		return ""
	}
	switch name := strings.Trim(t.Name[strings.LastIndexByte(t.Name, '.')+1:], "'"); name {
	case "PointType", "LineStringType", "PolygonType":
		return name + " is a DSE geometry type, which cqlflow does not support"
	case "DateRangeType":
		return name + " is DSE's date range type, which cqlflow does not support"
	}
	return t.Name + " is a custom type, which cqlflow does not support"
}

func (d *draft) checkCounter(p *Plan) {
	if d.TTL >= 0 {
		d.fail("ttl", "%s is a counter table, and counters take no TTL", p.table)
	}
	if d.special(ttlColumn) != nil {
		d.fail("mapping", "%s is a counter table, and counters take no TTL; remove __ttl", p.table)
	}
	if d.special(timestampColumn) != nil {
		d.fail("mapping", "%s is a counter table, and counters take no write time; remove __timestamp", p.table)
	}
	if d.InsertOnly {
		d.fail("insertOnly", "%s is a counter table, and counters cannot be inserted", p.table)
	}
	if !d.partial && !slices.ContainsFunc(p.bindings, func(b *binding) bool { return !isKey(b.Column) }) {
		d.fail("mapping", "%s is a counter table, so at least one counter must be mapped", p.table)
	}
}

// suggest returns the end of a sentence that offers the candidate most like name, if one is near.
func suggest(name string, candidates []string) string {
	switch nearest := spelling.Nearest(name, candidates); {
	case nearest == "":
		return ""
	case strings.EqualFold(nearest, name):
		return "; names are case-sensitive here, so write " + nearest
	default:
		return "; did you mean " + nearest + "?"
	}
}
