package mapping

import (
	"fmt"
	"slices"
	"strings"

	"cqlflow/codec/cql"
)

// A slot says what fills a variable: the index of a binding, or one of these.
const (
	unsetSlot = -1 - iota
	timeSlot
	ttlSlot
)

// maxVariants bounds the inserts that a plan remembers, of the 2^n for n tuple columns.
const maxVariants = 1024

// These are named as the server names them.
var (
	boundTime = cql.Column{Name: "[timestamp]", Type: &cql.Type{Kind: cql.Bigint}}
	boundTTL  = cql.Column{Name: "[ttl]", Type: &cql.Type{Kind: cql.Int}}
)

// variable adds a variable, and returns its marker.
func (s *Statement) variable(c cql.Column, slot int) string {
	s.Variables, s.slots = append(s.Variables, c), append(s.slots, slot)
	return "?"
}

func (s *Statement) timestampOption() string {
	s.Timed, s.timeVariable = true, len(s.Variables)
	return "TIMESTAMP " + s.variable(boundTime, timeSlot)
}

// where restricts s to the first columns of the primary key.
func (p *Plan) where(s *Statement, columns int) string {
	var relations []string
	for _, slot := range p.key[:columns] {
		c := p.bindings[slot].Column
		relations = append(relations, cql.QuoteName(c.Name)+" = "+s.variable(c, slot))
	}
	return " WHERE " + strings.Join(relations, " AND ")
}

// insert builds the insert of all bindings but those omitted.
func (p *Plan) insert(omitted []int) *Statement {
	s := &Statement{Conditional: p.insertOnly, Alone: p.insertOnly}
	var names, markers, options []string
	for slot, b := range p.bindings {
		if !slices.Contains(omitted, slot) {
			names, markers = append(names, cql.QuoteName(b.Name)), append(markers, s.variable(b.Column, slot))
		}
	}
	s.CQL = fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", p.table, strings.Join(names, ", "), strings.Join(markers, ", "))
	if p.insertOnly {
		s.CQL += " IF NOT EXISTS"
	} else {
		options = append(options, s.timestampOption())
	}
	if p.times.ttl != nil || p.mirror != nil {
		options = append(options, "TTL "+s.variable(boundTTL, ttlSlot))
	} else if p.times.fixedTTL >= 0 {
		options = append(options, fmt.Sprint("TTL ", p.times.fixedTTL))
	}
	if len(options) > 0 {
		s.CQL += " USING " + strings.Join(options, " AND ")
	}
	if !p.insertOnly {
		s.guard = p.listGuard(slices.Contains(omitted, p.key[len(p.key)-1]))
	}
	return s
}

// variant returns the insert without the unset tuples, which the driver cannot send, or of static columns alone.
func (p *Plan) variant(omitted []int) *Statement {
	p.variantKey = p.variantKey[:0]
	for _, slot := range omitted {
		p.variantKey = append(p.variantKey, byte(slot>>8), byte(slot))
	}
	s, ok := p.variants[string(p.variantKey)]
	if !ok {
		if p.variants == nil || len(p.variants) == maxVariants {
			p.variants = map[string]*Statement{}
		}
		s = p.insert(omitted)
		p.variants[string(p.variantKey)] = s
	}
	return s
}

// update builds `SET c = c <operator> ?` for the chosen columns, or is nil if there are none.
func (p *Plan) update(operator string, timed bool, chosen func(*binding) bool) *Statement {
	s := &Statement{CQL: "UPDATE " + p.table.String()}
	if timed {
		s.CQL += " USING " + s.timestampOption()
	}
	var assignments []string
	keyLength := p.partitionKeyLength // Cassandra refuses clustering columns where all that is set is static
	for slot, b := range p.bindings {
		if isKey(b.Column) || !chosen(b) {
			continue
		}
		name := cql.QuoteName(b.Name)
		assignments = append(assignments, fmt.Sprintf("%s = %s %s %s", name, name, operator, s.variable(b.Column, slot)))
		if b.Role != cql.Static {
			keyLength = len(p.key)
		}
	}
	if len(assignments) == 0 {
		return nil
	}
	s.CQL += " SET " + strings.Join(assignments, ", ")
	s.CQL += p.where(s, keyLength)
	return s
}

func (p *Plan) counterUpdate() *Statement {
	s := p.update("+", false, func(*binding) bool { return true })
	s.Counter, s.Unrepeatable = true, "it adds to counters"
	return s
}

// listGuard returns the statement that takes a row's items out of its lists, or nil without lists.
func (p *Plan) listGuard(onlyStatic bool) *Statement {
	guard, made := p.guards[onlyStatic]
	if !made {
		guard = p.update("-", true, func(b *binding) bool { return isList(b.Type) && (!onlyStatic || b.Role == cql.Static) })
		p.guards[onlyStatic] = guard
	}
	return guard
}

func isList(t *cql.Type) bool { return t.Kind == cql.List && t.MultiCell() }

func (p *Plan) rowDelete() *Statement { return p.deleteFrom(len(p.key)) }

// deleteFrom builds the delete of all that has the first columns of the primary key.
func (p *Plan) deleteFrom(columns int) *Statement {
	s := &Statement{CQL: "DELETE FROM " + p.table.String(), Delete: true, Counter: p.table.HasCounter()}
	if !s.Counter {
		s.CQL += " USING " + s.timestampOption()
	}
	s.CQL += p.where(s, columns)
	return s
}
