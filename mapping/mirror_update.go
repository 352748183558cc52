package mapping

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"cqlflow/codec/change"
	"cqlflow/codec/cql"
)

// A clause is one assignment of an UPDATE. Its text lacks the marker at the end.
type clause struct {
	text     string
	variable cql.Column
	slot     int
}

// A clauseGroup is the clauses of one UPDATE, in which those that an event does not need are unset.
type clauseGroup struct {
	clauses []clause
	// Cassandra refuses clustering columns where all that is set is static, so there are two forms.
	ofRow, ofStatics *Statement
}

func (p *Plan) planClauses() {
	m, assignments, edits := p.mirror, &clauseGroup{}, &clauseGroup{}
	m.groups, m.edits = []*clauseGroup{assignments, edits}, make([]int, len(p.bindings))
	add := func(g *clauseGroup, c clause) {
		if c.variable.Type.Kind == cql.Tuple {
			g = &clauseGroup{}
			m.groups = append(m.groups, g)
		}
		g.clauses = append(g.clauses, c)
	}
	for slot := len(p.key); slot < len(p.bindings); slot++ {
		c := p.bindings[slot].Column
		name := cql.QuoteName(c.Name)
		edit := func(text, label string, t *cql.Type) {
			add(edits, clause{text, cql.Column{Name: label, Type: t, Role: c.Role}, p.slots})
			p.slots++
		}
		add(assignments, clause{name + " = ", c, slot})
		switch m.edits[slot] = p.slots; {
		case !c.Type.MultiCell() || c.Type.Kind == cql.List:
		case c.Type.Kind == cql.UDT:
			for i, field := range c.Type.FieldNames {
				edit(name+"."+cql.QuoteName(field)+" = ", c.Name+"."+field, c.Type.Elems[i])
			}
		default:
			edit(name+" = "+name+" + ", c.Name+" (add)", c.Type)
			edit(name+" = "+name+" - ", c.Name+" (remove)", &cql.Type{Kind: cql.Set, Elems: c.Type.Elems[:1]})
		}
	}
}

// updateOf returns the statement for the group's clauses that have a value, or nil if none has.
func (p *Plan) updateOf(g *clauseGroup) *Statement {
	var form **Statement
	for _, c := range g.clauses {
		if p.row.spans[c.slot].state == unsetCell {
			continue
		}
		if form = &g.ofStatics; c.variable.Role != cql.Static {
			form = &g.ofRow
			break
		}
	}
	if form == nil {
		return nil
	}
	if *form == nil {
		*form = p.newUpdate(g, form == &g.ofStatics)
	}
	return *form
}

func (p *Plan) newUpdate(g *clauseGroup, static bool) *Statement {
	s, keyLength := &Statement{}, len(p.key)
	s.CQL = fmt.Sprintf("UPDATE %s USING %s AND TTL %s SET ", p.table, s.timestampOption(), s.variable(boundTTL, ttlSlot))
	var texts []string
	for _, c := range g.clauses {
		if !static || c.variable.Role == cql.Static {
			texts = append(texts, c.text+s.variable(c.variable, c.slot))
		}
	}
	if static {
		keyLength = p.partitionKeyLength
	}
	s.CQL += strings.Join(texts, ", ") + p.where(s, keyLength)
	if g == p.mirror.groups[0] {
		s.guard = p.listGuard(static)
	}
	return s
}

// putEdits fills the slots of what an event adds and removes. What has expired is removed.
func (p *Plan) putEdits(e *change.Event, expired bool) error {
	for _, cell := range e.Add {
		switch t, slot := p.bindings[cell.Column].Type, p.mirror.edits[cell.Column]; {
		case t.Kind == cql.UDT:
			for fields := cql.NewParts(t, cell.Data); fields.Next(); {
				if fields.Data != nil && expired {
					p.row.put(slot+fields.Index, nil)
				} else if fields.Data != nil {
					p.row.put(slot+fields.Index, fields.Data)
				}
			}
		case expired:
			p.putRemoval(slot+1, t, cell.Data)
		default:
			p.row.put(slot, cell.Data)
		}
	}
	for _, cell := range e.Remove {
		b, slot := p.bindings[cell.Column], p.mirror.edits[cell.Column]
		if b.Type.Kind != cql.UDT {
			p.putRemoval(slot+1, anyList, cell.Data)
			continue
		}
		for names := cql.NewParts(anyList, cell.Data); names.Next(); {
			field := slices.Index(b.Type.FieldNames, string(names.Data))
			if field < 0 {
				return fmt.Errorf("mirror to %s: remove: column %s: type %s has no field %.80q; add it with ALTER TYPE",
					p.table, cql.QuoteName(b.Name), cql.QuoteName(b.Type.Name), names.Data)
			}
			p.row.put(slot+field, nil)
		}
	}
	return nil
}

var anyList = &cql.Type{Kind: cql.List, Elems: []*cql.Type{{Kind: cql.Blob}}}

// putRemoval adds a collection's elements, or a map's keys, to the set that a slot holds.
func (p *Plan) putRemoval(slot int, t *cql.Type, data []byte) {
	set := p.row.spans[slot].cell(p.row.data).Data
	if set == nil {
		set = []byte{0, 0, 0, 0}
	}
	set = append(p.mirror.scratch[:0], set...)
	count := binary.BigEndian.Uint32(set)
	for parts := cql.NewParts(t, data); parts.Next(); {
		if t.Kind != cql.Map || parts.IsKey() {
			set = append(binary.BigEndian.AppendUint32(set, uint32(len(parts.Data))), parts.Data...)
			count++
		}
	}
	binary.BigEndian.PutUint32(set, count)
	if p.row.put(slot, set); cap(set) <= maxIdleScratch {
		p.mirror.scratch = set
	}
}
