package cql

import (
	"cmp"
	"fmt"
	"slices"

	"cqlflow/codec"
)

var errTypeParts = fmt.Errorf("the user-defined types have more than %d parts, counting each use", codec.MaxItems)

// spellOut counts the parts of t against the file's limit. Types that each use the one before twice
// are short to write, but double the work of whatever walks them.
func (p *schemaParser) spellOut(t *Type, depth int) error {
	if p.parts++; p.parts > codec.MaxItems {
		return errTypeParts
	}
	if depth > codec.MaxDepth {
		return errTypeDepth
	}
	for _, elem := range t.Elems {
		if err := p.spellOut(elem, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// typedName reads the name and type of a column or field in a keyspace.
func (p *schemaParser) typedName(keyspace string) (string, *Type, error) {
	name, err := p.name()
	if err != nil {
		return "", nil, err
	}
	t, err := typeParser{cursor: p.cursor, udt: func(udt string) (*Type, error) {
		if t := cmp.Or(p.types[qualified{keyspace, udt}], p.types[qualified{"", udt}]); t != nil {
			return t, p.spellOut(t, 0)
		}
		return nil, fmt.Errorf("unknown type %s; if it is user-defined, put its CREATE TYPE first", QuoteName(udt))
	}}.parse(0)
	return name, t, err
}

func (p *schemaParser) createType() error {
	start := p.at
	name, conditional, err := p.target("if", "not", "exists")
	if err != nil {
		return err
	}
	udt := &Type{Kind: UDT, Name: name.name}
	if err := p.definitions(func() error { return p.addField(name.keyspace, []*Type{udt}, false) }); err != nil {
		return err
	}
	if p.types[name] == nil {
		p.types[name] = udt
	} else if !conditional {
		return p.blame(start, "type %s is defined twice", udt)
	}
	return nil
}

// addField reads a field and adds it to each copy of one UDT.
func (p *schemaParser) addField(keyspace string, copies []*Type, ifNotExists bool) error {
	start := p.at
	name, t, err := p.typedName(keyspace)
	udt := copies[0]
	switch exists := slices.Contains(udt.FieldNames, name); {
	case err != nil || exists && ifNotExists:
		return err
	case exists:
		return p.blame(start, "type %s already has a field %s", QuoteName(udt.Name), QuoteName(name))
	case len(copiesOf(udt.Name, t)) > 0:
		return p.blame(start, "type %s cannot hold itself", QuoteName(udt.Name))
	}
	for _, udt := range copies {
		if err := p.spellOut(t, 0); err != nil {
			return err
		}
		field := t
		if udt.Frozen {
			field = t.frozen()
		}
		udt.FieldNames, udt.Elems = append(slices.Clip(udt.FieldNames), name), append(slices.Clip(udt.Elems), field)
	}
	return nil
}

func (p *schemaParser) alterType() error {
	start := p.at
	name, conditional, err := p.target("if", "exists")
	switch {
	case err != nil || p.types[name] == nil && conditional:
		return err
	case p.types[name] == nil:
		return p.blame(start, "type %s is altered, but no CREATE TYPE for it comes first", QuoteName(name.name))
	}
	seeing := p.typesSeeing(name)
	copies := copiesOf(name.name, seeing...)
	switch {
	case p.accept("add"):
		err := p.addField(name.keyspace, copies, p.accept("if", "not", "exists"))
		for i := 0; i < len(seeing) && err == nil; i++ { // whatever holds the type has grown with it
			if len(copiesOf(name.name, seeing[i])) > 0 {
				err = p.spellOut(seeing[i], 0)
			}
		}
		return err
	case p.accept("rename"):
		has := func(field string) bool { return slices.Contains(p.types[name].FieldNames, field) }
		return p.renames(has, func(from, to string) {
			for _, udt := range copies {
				if at := slices.Index(udt.FieldNames, from); at >= 0 {
					udt.FieldNames[at] = to
				}
			}
		})
	default:
		return p.unexpected("ADD or RENAME")
	}
}

// typesSeeing returns the UDTs and the column types in which a UDT's name means that UDT.
func (p *schemaParser) typesSeeing(udt qualified) []*Type {
	sees := func(keyspace string) bool {
		return keyspace == udt.keyspace || udt.keyspace == "" && p.types[qualified{keyspace, udt.name}] == nil
	}
	var types []*Type
	for name, t := range p.types {
		if sees(name.keyspace) {
			types = append(types, t)
		}
	}
	for _, table := range p.tables {
		for i := 0; sees(table.Keyspace) && i < len(table.Columns); i++ {
			types = append(types, table.Columns[i].Type)
		}
	}
	return types
}

// copiesOf finds a UDT at any depth in some types. Each frozen use of a UDT is a copy of it.
func copiesOf(name string, types ...*Type) []*Type {
	var copies []*Type
	seen := map[*Type]bool{}
	for i := 0; i < len(types); i++ {
		if t := types[i]; !seen[t] {
			seen[t] = true
			types = append(types, t.Elems...)
			if t.Kind == UDT && t.Name == name {
				copies = append(copies, t)
			}
		}
	}
	return copies
}
