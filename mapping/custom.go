package mapping

import (
	"slices"

	"cqlflow/codec/cql"
	"cqlflow/mapping/query"
)

// The variables of a custom query that __ttl and __timestamp feed.
const (
	ttlVariable       = "message_internal_ttl"
	timestampVariable = "message_internal_timestamp"
)

// DescribeQuery stands in for a server's description of a query on table, as far as it can.
func DescribeQuery(text string, table *cql.Table) (*Prepared, error) {
	q, err := query.Parse(text)
	if err != nil {
		return nil, err
	}
	variables, partitionKey, err := q.Variables(table)
	if err != nil {
		return nil, err
	}
	return &Prepared{Variables: variables, PartitionKey: partitionKey}, nil
}

func (f *feed) variable() string {
	switch {
	case f.is(ttlColumn):
		return ttlVariable
	case f.is(timestampColumn):
		return timestampVariable
	}
	return f.column
}

func (d *draft) planQuery(p *Plan, prepared *Prepared) {
	if prepared == nil && !d.failed() {
		d.fail("query", "the query has not been prepared")
	}
	if prepared == nil || d.query == nil || d.auto {
		return
	}
	d.dropUnusedFeeds(prepared)
	p.times = d.newTimes("the query")
	s := &Statement{CQL: d.Query, Variables: prepared.Variables}
	for i := range prepared.Variables {
		s.slots = append(s.slots, d.bindVariable(p, prepared.Variables, i))
	}
	for _, i := range prepared.PartitionKey {
		if s.slots[i] < 0 {
			p.key = nil
			break
		}
		p.key = append(p.key, s.slots[i])
	}
	p.partitionKeyLength = len(p.key)
	effects := d.query.Effects(p.table, prepared.Variables)
	s.Counter, s.Unrepeatable = effects.Counter, effects.Unrepeatable
	s.Delete, s.Conditional, s.Alone = d.query.DeletesRows, d.query.Conditional, d.query.Conditional || d.query.Batch
	p.write = s
}

func (d *draft) dropUnusedFeeds(prepared *Prepared) {
	var names []string
	for _, v := range prepared.Variables {
		names = append(names, v.Name)
	}
	fed := map[string]bool{}
	d.feeds = slices.DeleteFunc(d.feeds, func(f feed) bool {
		name := f.variable()
		if fed[name] {
			d.fail("mapping", "%s is mapped more than once", name)
		}
		fed[name] = true
		unused := !slices.Contains(names, name)
		if unused {
			d.warn("mapping", "the entry %s is ignored, because the query has no variable %s%s", f.column, name, suggest(name, names))
		}
		return unused
	})
}

// bindVariable returns the slot that fills variables[i].
func (d *draft) bindVariable(p *Plan, variables []cql.Column, i int) int {
	v := cql.Column{Name: variables[i].Name, Type: variables[i].Type}
	// A name used twice is read once, so that now() is the same in both places.
	if slot := slices.IndexFunc(p.bindings, func(b *binding) bool {
		return b.Name == v.Name && b.Type.String() == v.Type.String()
	}); slot >= 0 {
		return slot
	}
	at := slices.IndexFunc(d.feeds, func(f feed) bool { return f.variable() == v.Name })
	switch {
	case at < 0:
		if !d.partial && !slices.ContainsFunc(variables[:i], func(c cql.Column) bool { return c.Name == v.Name }) {
			d.reportUnmapped(v)
		}
		return unsetSlot
	case d.feeds[at].is(ttlColumn):
		return d.timeSlot(v, cql.Int, ttlSlot)
	case d.feeds[at].is(timestampColumn):
		return d.timeSlot(v, cql.Bigint, timeSlot)
	}
	p.bindings = append(p.bindings, d.bind(v, ":"+v.Name, d.feeds[at].from))
	return len(p.bindings) - 1
}

func (d *draft) reportUnmapped(v cql.Column) {
	if v.Type.Kind == cql.Tuple {
		d.fail("mapping", "the query's variable %s must be mapped, because a tuple cannot be left unset", v.Name)
	} else {
		d.warn("mapping", "the query's variable %s is not mapped, and stays unset", v.Name)
	}
}

func (d *draft) timeSlot(v cql.Column, want cql.Kind, slot int) int {
	if v.Type.Kind != want {
		d.fail("query", ":%s must be used as %s, not %s", v.Name, want, v.Type)
	}
	return slot
}
