package change

import (
	"errors"
	"fmt"
	"slices"

	"cqlflow/codec"
	"cqlflow/codec/cql"
	"cqlflow/codec/json"
)

// readMembers reads set, add, remove and nulled.
func (d *Decoder) readMembers(v *codec.Value) error {
	e := &d.event
	for m, cells := range [...]*[]Cell{setMember: &e.Set, addMember: &e.Add, removeMember: &e.Remove} {
		if object := v.Member(memberNames[m]); !isNull(object) {
			if err := d.readCells(cells, member(m), object); err != nil {
				return fmt.Errorf("%s: %w", memberNames[m], err)
			}
		}
	}
	nulled := v.Member("nulled")
	if isNull(nulled) {
		return nil
	}
	if nulled.Kind != codec.List {
		return fmt.Errorf("nulled is %s, not an array", nulled.Kind)
	}
	for i := range nulled.Items {
		name := nulled.Items[i].Bytes
		column, ok := d.byName[string(name)]
		if !ok && d.IgnoresUnknown {
			continue
		} else if !ok || column < d.keySize {
			return fmt.Errorf("nulled: %w", d.lacks(name))
		}
		e.Set = putCell(e.Set, Cell{Column: column})
	}
	return nil
}

func (d *Decoder) readCells(cells *[]Cell, m member, object *codec.Value) error {
	if object.Kind != codec.Object {
		return fmt.Errorf("expected an object, not %s", object.Kind)
	}
	for i := range object.Items {
		v := &object.Items[i]
		if v.Kind == codec.Null && (m != setMember || !object.Untyped) { // Avro's way to leave a column out
			continue
		}
		column := d.find(object, v)
		if column < 0 && d.IgnoresUnknown {
			continue
		} else if column < d.keySize {
			return d.lacks(v.Name)
		}
		encoder := d.encoders[column]
		if m != setMember && d.removers[column] == nil {
			return inColumn(&d.table.Columns[column], errors.New("only a set, map or UDT that is not frozen is changed in part"))
		} else if m == removeMember {
			encoder = d.removers[column]
		}
		data, err := d.encode(encoder, column, v)
		if err != nil {
			return err
		}
		*cells = putCell(*cells, Cell{column, data})
	}
	return nil
}

// putCell lets the last of two cells for one column stand.
func putCell(cells []Cell, cell Cell) []Cell {
	if _, repeated := findCell(cells, cell.Column); repeated {
		cells = slices.DeleteFunc(cells, func(c Cell) bool { return c.Column == cell.Column })
	}
	return insertCell(cells, cell)
}

func (d *Decoder) lacks(name []byte) error {
	return fmt.Errorf("%s has no column %.80q outside its primary key; add it with ALTER TABLE, "+
		"or leave it out at the source with excludeColumns", d.table, name)
}

// readRow passes over a null for a column that the table lacks, as it says nothing about the table.
func (d *Decoder) readRow(object *codec.Value) error {
	if object.Kind != codec.Object {
		return fmt.Errorf("the value is %s, not an object of a row's columns", object.Kind)
	}
	e := &d.event
	static := e.Static()
	for i := range object.Items {
		v := &object.Items[i]
		column := d.find(object, v)
		switch {
		case column < d.keySize && v.Kind == codec.Null, column < 0 && d.IgnoresUnknown:
			continue
		case column < d.keySize:
			return d.lacks(v.Name)
		case static && d.table.Columns[column].Role != cql.Static:
			continue
		}
		data, err := d.encode(d.encoders[column], column, v)
		if err != nil {
			return err
		}
		e.Set = putCell(e.Set, Cell{column, data})
	}
	return nil
}

// ParseRange parses the value of a range header, for ReadBound.
func ParseRange(header []byte) (codec.Value, error) {
	if header == nil {
		return codec.Value{}, errors.New("a delete_range needs the range header")
	}
	parsed, err := json.Parse(header)
	if err != nil {
		return parsed, fmt.Errorf("cannot read the range header: %w", err)
	}
	return parsed, nil
}

// ReadBound returns the values of a range's "start" or "end", of which an open end has none.
func ReadBound(bounds *codec.Value, name string) (values []codec.Value, inclusive bool, err error) {
	if isNull(bounds) || bounds.Member("start") == nil && bounds.Member("end") == nil {
		return nil, false, errors.New("a delete_range needs a range, with a start and an end")
	}
	bound := bounds.Member(name)
	if isNull(bound) {
		return nil, false, nil
	}
	list, flag := bound.Member("values"), bound.Member("inclusive")
	if list == nil || list.Kind != codec.List || flag == nil || flag.Kind != codec.Bool {
		return nil, false, fmt.Errorf(`the range's %s is neither null nor like {"values":[1],"inclusive":true}`, name)
	}
	values = list.Items
	for len(values) > 0 && values[len(values)-1].Kind == codec.Null { // as Avro pads them
		values = values[:len(values)-1]
	}
	if len(values) == 0 || slices.ContainsFunc(values, func(v codec.Value) bool { return v.Kind == codec.Null }) {
		return nil, false, fmt.Errorf("the range's %s lacks a value", name)
	}
	return values, flag.Int != 0, nil
}

func (d *Decoder) readRange(bounds *codec.Value) error {
	if err := d.readBound(&d.event.Start, bounds, "start"); err != nil {
		return err
	}
	return d.readBound(&d.event.End, bounds, "end")
}

func (d *Decoder) readBound(b *Bound, bounds *codec.Value, name string) error {
	values, inclusive, err := ReadBound(bounds, name)
	if err != nil {
		return err
	}
	if len(values) > len(d.clustering) {
		return fmt.Errorf("the range's %s has %d values, and %s has %d clustering columns", name, len(values), d.table, len(d.clustering))
	}
	b.Inclusive = inclusive
	for i := range values {
		column := d.keySize - len(d.clustering) + i
		data, err := d.encode(d.encoders[column], column, &values[i])
		if err != nil {
			return fmt.Errorf("the range's %s: %w", name, err)
		}
		b.Values = append(b.Values, data)
	}
	return nil
}
