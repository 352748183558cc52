package change

import (
	"encoding/binary"

	"cqlflow/codec/cql"
)

// changeSchema returns the schema of what appendAvroChange writes. Every member is there whatever
// the columns, so that a change to them only adds or takes away fields that have a default.
func changeSchema(name string, key, kept []cql.Column) string {
	s := newAvroSchemas(name, true)
	var added, removed []cql.Column
	for _, column := range kept {
		if t := removedType(column.Type); t != nil {
			added, removed = append(added, column), append(removed, cql.Column{Name: column.Name, Type: t})
		}
	}
	part := func(name string, columns []cql.Column) avroType {
		return avroRecord(s.root+"."+name, s.fields(columns))
	}
	return marshalSchema(avroRecord(s.root, []avroField{
		{Name: "op", Type: "string"},
		{Name: "table", Type: "string"},
		{Name: "ts", Type: "long"},
		nullable("ttl", "int"),
		nullable("expiresAt", "long"),
		{Name: "key", Type: part("Key", key)},
		nullable("set", part("Set", kept)),
		nullable("add", part("Add", added)),
		nullable("remove", part("Remove", removed)),
		{Name: "nulled", Type: avroType{Type: "array", Items: "string"}, Default: []byte("[]")},
		nullable("range", s.rangeType(key)),
	}))
}

func (s *avroSchemas) rangeType(key []cql.Column) avroType {
	prefix := &cql.Type{Kind: cql.Tuple, Frozen: true}
	for _, column := range key {
		if column.Role == cql.Clustering {
			prefix.Elems = append(prefix.Elems, column.Type)
		}
	}
	bound := avroRecord(s.root+".Bound", []avroField{{Name: "values", Type: s.of(prefix)}, {Name: "inclusive", Type: "boolean"}})
	return avroRecord(s.root+".Range", []avroField{nullable("start", bound), nullable("end", bound.Name)})
}

func (c *Encoder) appendAvroChange(dst []byte, e *Event) (_ []byte, err error) {
	dst = binary.AppendVarint(appendAvroBytes(appendAvroBytes(dst, e.Op.String()), c.name), e.Time)
	if e.TTL == 0 {
		dst = append(dst, avroNull, avroNull)
	} else {
		dst = binary.AppendVarint(append(dst, avroPresent), int64(e.TTL))
		dst = binary.AppendVarint(append(dst, avroPresent), e.ExpiresAt)
	}
	if dst, err = c.eventKey.Append(dst, e.Key); err != nil {
		return nil, err
	}
	for m, cells := range e.members() {
		if dst, err = c.appendAvroCells(dst, member(m), cells); err != nil {
			return nil, err
		}
	}
	dst = c.appendNulled(dst, e.Set)
	if e.Op != DeleteRange {
		return append(dst, avroNull), nil
	}
	if dst, err = c.appendAvroBound(append(dst, avroPresent), e.Start); err != nil {
		return nil, err
	}
	return c.appendAvroBound(dst, e.End)
}

func (c *Encoder) appendAvroCells(dst []byte, m member, cells []Cell) (_ []byte, err error) {
	if !c.keepsAny(cells) {
		return append(dst, avroNull), nil
	}
	dst = append(dst, avroPresent)
	for _, i := range c.kept {
		if m != setMember && c.removed[i] == nil {
			continue
		}
		t := c.table.Columns[i].Type
		if m == removeMember {
			t = c.removed[i]
		}
		data, _ := findCell(cells, i)
		if dst, err = c.avro.appendNullable(dst, t, data); err != nil {
			return nil, inColumn(&c.table.Columns[i], err)
		}
	}
	return dst, nil
}

// appendNulled writes each name as a block of its own, which spares counting them first.
func (c *Encoder) appendNulled(dst []byte, set []Cell) []byte {
	for _, cell := range set {
		if column := &c.table.Columns[cell.Column]; c.keeps[cell.Column] && avroNullFor(column.Type, cell.Data) {
			dst = appendAvroBytes(binary.AppendVarint(dst, 1), column.Name)
		}
	}
	return append(dst, avroEnd)
}

func (c *Encoder) appendAvroBound(dst []byte, b Bound) (_ []byte, err error) {
	if len(b.Values) == 0 {
		return append(dst, avroNull), nil
	}
	dst = append(dst, avroPresent)
	for i := range c.clustering {
		if i >= len(b.Values) {
			dst = append(dst, avroNull)
		} else if dst, err = c.avro.appendField(dst, &c.clustering[i], b.Values[i]); err != nil {
			return nil, inColumn(&c.clustering[i], err)
		}
	}
	if b.Inclusive {
		return append(dst, 1), nil
	}
	return append(dst, 0), nil
}
