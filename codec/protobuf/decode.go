package protobuf

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"cqlflow/codec"
	"cqlflow/codec/primitive"
)

var errRequired = errors.New("it is required, and the payload lacks it")

// A decoder builds the values of one payload in two passes, since a message may arrive in several
// pieces that merge: merge gathers what is on the wire, and finish makes values of it. Depth counts
// the messages around a value.
type decoder struct{ arena primitive.Arena }

// merge adds the fields in data to v, which is Absent or the result of an earlier merge.
func (d *decoder) merge(m *message, v *codec.Value, data []byte, depth int) (err error) {
	if depth >= codec.MaxDepth {
		return primitive.ErrTooDeep
	}
	if v.Kind == codec.Absent {
		v.Kind = codec.Object
		if v.Items, err = d.arena.Grow(nil, int64(len(m.fields))); err != nil {
			return err
		}
	}
	var o occurrence
	for len(data) > 0 {
		if data, err = o.readTag(data); err != nil {
			return err
		}
		data, err = o.readContent(data, depth+1)
		i := m.position(o.number)
		if err == nil && i >= 0 {
			err = d.store(m, v.Items, i, &o, depth+1)
		}
		if err != nil && i >= 0 {
			return primitive.InField(m.fields[i].name, err)
		} else if err != nil {
			return primitive.InField(m.label(o.number), err)
		}
	}
	return nil
}

// store puts an occurrence of m.fields[i] among the members gathered so far.
func (d *decoder) store(m *message, members []codec.Value, i int, o *occurrence, depth int) error {
	f, v := &m.fields[i], &members[i]
	if f.oneof != "" && v.Kind == codec.Absent {
		for rival := range m.fields {
			if m.fields[rival].oneof == f.oneof {
				members[rival] = codec.Value{}
			}
		}
	}
	switch {
	case f.ignored:
		return nil
	case !f.repeated:
		return d.single(f, v, o, depth)
	case o.typ == protowire.BytesType && f.message == nil && wireTypes[f.kind] != protowire.BytesType:
		return d.packed(f, v, o.data)
	}
	return d.item(f, v, o, depth)
}

func (d *decoder) single(f *field, v *codec.Value, o *occurrence, depth int) error {
	if err := f.checkType(o.typ); err != nil {
		return err
	}
	switch {
	case f.message != nil:
		return d.merge(f.message, v, o.data, depth)
	case f.kind == protoreflect.BytesKind:
		v.Kind, v.Bytes = codec.Bytes, slices.Clip(o.data)
	case f.kind != protoreflect.StringKind:
		*v = f.numeric(&d.arena, o.bits)
	case utf8.Valid(o.data):
		v.Kind, v.Bytes = codec.String, slices.Clip(o.data)
	default:
		return primitive.ErrNotUTF8
	}
	return nil
}

// item appends one occurrence to a list or a map. Items never merge, so it is finished at once.
func (d *decoder) item(f *field, list *codec.Value, o *occurrence, depth int) (err error) {
	list.Kind = f.unset.Kind
	i := len(list.Items)
	if list.Items, err = d.arena.Grow(list.Items, 1); err != nil {
		return err
	}
	v := &list.Items[i]
	if err = d.single(f, v, o, depth); err == nil && f.message != nil {
		err = d.finish(f.message, v, depth)
	}
	if err != nil {
		return primitive.InItem(i, err)
	}
	if f.isMap {
		name := d.keyText(&v.Items[0])
		*v = v.Items[1]
		v.Name = name
	}
	return nil
}

func (d *decoder) keyText(key *codec.Value) []byte {
	switch key.Kind {
	case codec.Bool:
		return strconv.AppendBool(d.arena.Buffer(len("false")), key.Int != 0)
	case codec.Int:
		return strconv.AppendInt(d.arena.Buffer(integerLength), key.Int, 10)
	default:
		return key.Bytes
	}
}

func (d *decoder) packed(f *field, list *codec.Value, data []byte) (err error) {
	o := occurrence{typ: wireTypes[f.kind]}
	list.Kind = codec.List
	first := len(list.Items)
	if list.Items, err = d.arena.Grow(list.Items, int64(packedCount(o.typ, data))); err != nil {
		return err
	}
	for i := first; i < len(list.Items); i++ {
		if data, err = o.readContent(data, 0); err != nil {
			return primitive.InItem(i, err)
		}
		list.Items[i] = f.numeric(&d.arena, o.bits)
	}
	return nil
}

// finish turns a merged message into its value.
func (d *decoder) finish(m *message, v *codec.Value, depth int) error {
	if err := d.finishFields(m, v.Items, depth); err != nil || m.convert == nil {
		return err
	}
	return m.convert(&d.arena, v)
}

func (d *decoder) finishFields(m *message, members []codec.Value, depth int) error {
	for i := range m.fields {
		f := &m.fields[i]
		if err := d.finishField(f, &members[i], depth+1); err != nil {
			return primitive.InField(f.name, err)
		}
		members[i].Name = f.name
	}
	return nil
}

func (d *decoder) finishField(f *field, v *codec.Value, depth int) error {
	if v.Kind == codec.Absent {
		if f.required {
			return errRequired
		}
		if *v = f.unset; v.Kind != codec.Absent {
			return nil
		}
		if err := d.merge(f.message, v, nil, depth); err != nil {
			return err
		}
	}
	switch {
	case f.isMap:
		v.Items = lastOfEachKey(v.Items)
	case f.message != nil && !f.repeated:
		return d.finish(f.message, v, depth)
	}
	return nil
}

// lastOfEachKey sorts a map's entries, whose order on the wire means nothing, and drops those that
// a later one replaces.
func lastOfEachKey(entries []codec.Value) []codec.Value {
	slices.Reverse(entries)
	slices.SortStableFunc(entries, func(a, b codec.Value) int { return bytes.Compare(a.Name, b.Name) })
	return slices.CompactFunc(entries, func(a, b codec.Value) bool { return bytes.Equal(a.Name, b.Name) })
}

// label names, for an error, a field that m does not decode.
func (m *message) label(number protowire.Number) []byte {
	if m.full != nil {
		if i := m.full.position(number); i >= 0 {
			return m.full.fields[i].name
		}
	}
	return fmt.Appendf(nil, "#%d", number)
}
