package mapping

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cqlflow/codec"
	"cqlflow/codec/change"
	"cqlflow/codec/cql"
	"cqlflow/mapping/expression"
)

// Some messages of a `content: row` topic are not about one row, and their keys have null for each
// clustering column. Only a message with the source's headers is looked at for that.

// op returns what the source says that the message is. Other producers have op headers too, but no version.
func (in *input) op() (op change.Op, ok bool) {
	if _, ok = in.findHeader(change.VersionHeader); !ok {
		return op, false
	}
	name, _ := in.findHeader(change.OpHeader)
	return change.ParseOp(name)
}

// fromSource reports a message whose nulls are those of a row in a table.
func (in *input) fromSource() bool {
	_, ok := in.op()
	return ok
}

func (in *input) deletesMany() bool {
	if in.message.Value.Data != nil {
		return false
	}
	op, ok := in.op()
	return ok && (op == change.DeleteRange || op == change.DeletePartition)
}

// conditionLookup makes the clustering columns of a delete of many rows unknown to a condition, as
// the fields of its value are.
func (in *input) conditionLookup(r expression.Reference) (expression.Lookup, error) {
	read, err := in.lookup(r)
	if err != nil || r.Root != "key" {
		return read, err
	}
	return func() (*codec.Value, error) {
		v, err := read()
		if err == nil && v.Kind == codec.Null && in.deletesMany() {
			return skipped, nil
		}
		return v, err
	}, nil
}

func isNullValue(v codec.Value) bool { return v.Kind == codec.Null }

// takesAsStatics reports a message about a partition's static columns, unless the plan has no statement for those.
func (p *Plan) takesAsStatics() bool {
	if op, ok := p.in.op(); !ok || op.Deletes() || p.custom || p.write.Counter && p.writesStatics {
		return false
	}
	key, err := p.keyObject()
	return err == nil && key.Kind == codec.Object && slices.ContainsFunc(key.Items, isNullValue)
}

// refuseDeleteOfMany is for a plan that takes a null value for a write. It returns nil if deletes are to be passed over.
func (p *Plan) refuseDeleteOfMany() error {
	if !p.deletesEnabled {
		return nil
	}
	op, _ := p.in.op()
	return fmt.Errorf("the %s cannot be applied to %s: a null value deletes only if every column is mapped, "+
		"and none outside the primary key has a value; map the others, or set deleteWhen: value == nil", op, p.table)
}

// buildStatics builds the insert of a partition's static columns, or returns nil if none is to be written.
func (p *Plan) buildStatics() (*Statement, error) {
	gone, omitted, writes := p.in.value.isNull(), p.row.omitted[:0], false
	for slot, b := range p.bindings {
		switch p.row.spans[slot] = (span{}); {
		case b.Role == cql.Static && gone && b.from.origin&fromValue != 0 && p.deletesEnabled:
			p.row.put(slot, nil)
		case b.Role == cql.Static || b.Role == cql.PartitionKey && p.writesStatics:
			if err := p.fill(slot); err != nil {
				return nil, err
			}
		case b.Role == cql.Regular && b.from.plain && b.from.origin == fromValue:
			if v, err := b.from.read(); err == nil && v.Kind != codec.Null && v.Kind != codec.Absent {
				return nil, b.blame(errors.New("the message is about a partition's static columns and names no row; make this column static too"))
			}
		}
		unset := p.row.spans[slot].state == unsetCell
		if unset && (b.Role != cql.Static || b.Type.Kind == cql.Tuple) {
			omitted = append(omitted, slot)
		}
		writes = writes || !unset && b.Role == cql.Static
	}
	if p.row.omitted = omitted; !writes {
		return nil, nil
	}
	return p.variant(omitted), p.fillTTL()
}

// applyDeleteOfMany is apply for the delete of a range or a partition.
func (p *Plan) applyDeleteOfMany(row *Row) error {
	op, _ := p.in.op()
	e, err := p.readDeleteOfMany(op)
	if err == nil {
		err = p.buildWideDelete(e)
	}
	if err != nil {
		return fmt.Errorf("the %s cannot be applied to %s: %w", op, p.table, err)
	}
	if len(p.row.statements) == 0 {
		return nil
	}
	if err := p.fillTime(row, true); err != nil {
		return err
	}
	p.row.setTime(row.OwnTime)
	p.finishAll(row)
	p.event, row.PrimaryKey, row.DeletesMany = e, row.PartitionKey, true
	return nil
}

// readDeleteOfMany restates the delete in the columns of the plan's table, and fills the partition key.
func (p *Plan) readDeleteOfMany(op change.Op) (*change.Event, error) {
	key, err := p.keyObject()
	if err != nil {
		return nil, err
	}
	if key.Kind != codec.Object {
		return nil, errors.New("its key is not an object of the original's primary key")
	}
	prefix, err := p.fillKeyPrefix(key)
	if err != nil {
		return nil, err
	}
	e := &change.Event{Op: op, Table: p.table, Key: make([][]byte, len(p.key))}
	copy(e.Key, prefix[:p.partitionKeyLength])
	if within := prefix[p.partitionKeyLength:]; len(within) > 0 {
		e.Op, e.Start = change.DeleteRange, change.Bound{Values: slices.Clip(within), Inclusive: true}
		e.End = e.Start
	}
	if op == change.DeletePartition {
		return e, nil
	}
	header, _ := p.in.findHeader(change.RangeHeader)
	bounds, err := change.ParseRange(header)
	if err == nil {
		err = p.extendBound(&e.Start, &bounds, "start", key, len(prefix))
	}
	if err == nil {
		err = p.extendBound(&e.End, &bounds, "end", key, len(prefix))
	}
	return e, err
}

// fillKeyPrefix returns the values of the first columns of the primary key, which together must stand
// for the original's partition, and for nothing more or less.
func (p *Plan) fillKeyPrefix(key *codec.Value) (prefix [][]byte, err error) {
	var used []*codec.Value
	for i, slot := range p.key {
		b := p.bindings[slot]
		switch fields, fixed := b.from.fixedBy(key); {
		case fixed && i == len(prefix):
			if err := p.fill(slot); err != nil {
				return nil, err
			}
			prefix = append(prefix, p.row.spans[slot].cell(p.row.data).Data)
			// An expression may give several partitions one value.
			if len(fields) == 1 && b.from.copies(key, fields[0]) && !cutsInstant(b.Type, fields[0]) {
				used = append(used, fields[0])
			}
		case i < p.partitionKeyLength:
			return nil, fmt.Errorf("its rows may be in many partitions there, as %s does not come from the original's partition key", cql.QuoteName(b.Name))
		case fixed || b.from.origin&(fromKey|fromValue) == 0:
			return nil, fmt.Errorf("its rows lie among others there, as %s comes after %s in the primary key",
				cql.QuoteName(b.Name), cql.QuoteName(p.bindings[p.key[len(prefix)]].Name))
		}
	}
	for i := range key.Items {
		if v := &key.Items[i]; v.Kind != codec.Null && string(v.Name) != change.TableField.Name && !slices.Contains(used, v) {
			return nil, fmt.Errorf("it would delete other partitions' rows, as the primary key does not start with key.%s, unchanged", expression.Clip(string(v.Name)))
		}
	}
	return prefix, nil
}

// fixedBy reports whether s gives one value for all the rows of the partition that key names, and
// returns the fields that it reads.
func (s *source) fixedBy(key *codec.Value) (fields []*codec.Value, fixed bool) {
	if s.origin == 0 || s.text == "meta.topic" || s.text == "header."+change.TableHeader {
		return nil, true
	}
	for _, name := range s.keyFields {
		v, _ := name.in(key)
		if outer, _, nested := strings.Cut(name.name, "."); v == absent && nested {
			v, _ = newFieldName(outer, true).in(key)
		}
		if v == nil || v == absent || v.Kind == codec.Null {
			return nil, false
		}
		fields = append(fields, v)
	}
	return fields, len(fields) > 0 && s.origin&^(fromKey|fromValue) == 0
}

// extendBound adds one of the range's bounds to b. Its values are for the key's null fields, in order,
// which must be the columns of the primary key from next on.
func (p *Plan) extendBound(b *change.Bound, bounds *codec.Value, name string, key *codec.Value, next int) error {
	values, inclusive, err := change.ReadBound(bounds, name)
	if err != nil || len(values) == 0 {
		return err
	}
	b.Inclusive = inclusive
	for i := 0; i < len(key.Items) && len(values) > 0; i++ {
		field := &key.Items[i]
		if field.Kind != codec.Null {
			continue
		}
		if next == len(p.key) || !p.bindings[p.key[next]].from.copies(key, field) || cutsInstant(p.bindings[p.key[next]].Type, &values[0]) {
			return fmt.Errorf("its rows are not one range there, as key.%s is not the next column of the primary key", expression.Clip(string(field.Name)))
		}
		column := p.bindings[p.key[next]]
		data, isNull, err := column.encode([]byte{}, &values[0])
		if isNull {
			err = errors.New("a bound cannot be empty")
		}
		if err != nil {
			return column.blame(err)
		}
		b.Values, values, next = append(b.Values, data), values[1:], next+1
	}
	if len(values) > 0 {
		return fmt.Errorf("the range's %s has more values than the key has clustering columns", name)
	}
	return nil
}

// cutsInstant reports a timestamp of the source's of which a column keeps only the day or the time of day.
func cutsInstant(t *cql.Type, v *codec.Value) bool {
	instant := v.Kind == codec.Instant || v.Kind == codec.String && bytes.ContainsRune(v.Bytes, 'T')
	return instant && (t.Kind == cql.Date || t.Kind == cql.Time)
}

// copies reports whether s is just that field of the key.
func (s *source) copies(key, field *codec.Value) bool {
	if !s.plain || len(s.keyFields) != 1 {
		return false
	}
	v, _ := s.keyFields[0].in(key)
	return v == field
}
