package avro

import (
	"encoding/binary"
	"fmt"
	"math"

	"cqlflow/codec"
	"cqlflow/codec/primitive"
)

// A decoder builds or skips the values of one payload. Depth counts the containers around a value.
type decoder struct {
	cursor
	arena primitive.Arena
}

// value decodes one value of type n into v, which is Absent and has no Name yet.
func (d *decoder) value(n *node, v *codec.Value, depth int) error {
	if n.kind == kindUnion {
		i, err := d.index(len(n.branches), "union")
		if err != nil {
			return err
		}
		n = n.branches[i]
	}
	if err := d.base(n, v, depth); err != nil || n.logical.convert == nil {
		return err
	}
	return n.logical.convert(&d.arena, v)
}

// base is value without unions and logical types.
func (d *decoder) base(n *node, v *codec.Value, depth int) (err error) {
	switch n.kind {
	case kindNull:
		v.Kind = codec.Null
	case kindInt:
		v.Kind = codec.Int
		v.Int, err = d.int()
	case kindLong:
		v.Kind = codec.Int
		v.Int, err = d.long()
	case kindString:
		v.Kind = codec.String
		v.Bytes, err = d.text()
	case kindBytes:
		v.Kind = codec.Bytes
		v.Bytes, err = d.bytes()
	case kindEnum:
		return d.enum(n, v)
	case kindRecord:
		return d.record(n, v, depth)
	case kindArray, kindMap:
		return d.collection(n, v, depth)
	default:
		return d.fixedWidth(n, v)
	}
	return err
}

func (d *decoder) fixedWidth(n *node, v *codec.Value) error {
	data, err := d.take(int64(n.width))
	if err != nil {
		return err
	}
	switch n.kind {
	case kindBoolean:
		if data[0] > 1 {
			return fmt.Errorf("the byte %d is not a boolean", data[0])
		}
		v.Kind, v.Int = codec.Bool, int64(data[0])
	case kindFloat:
		*v = codec.NewFloat(codec.Float32, float64(math.Float32frombits(binary.LittleEndian.Uint32(data))))
	case kindDouble:
		*v = codec.NewFloat(codec.Float64, math.Float64frombits(binary.LittleEndian.Uint64(data)))
	default:
		v.Kind, v.Bytes = codec.Bytes, data
	}
	return nil
}

func (d *decoder) enum(n *node, v *codec.Value) error {
	i, err := d.index(len(n.symbols), "enum")
	if err != nil {
		return err
	}
	v.Kind, v.Int, v.Bytes = codec.Enum, int64(i), n.symbols[i]
	return nil
}

func (d *decoder) record(n *node, v *codec.Value, depth int) (err error) {
	if depth >= codec.MaxDepth {
		return primitive.ErrTooDeep
	}
	v.Kind = codec.Object
	if v.Items, err = d.arena.Grow(nil, int64(len(n.fields))); err != nil {
		return err
	}
	for i, f := range n.fields {
		if err := d.value(f.typ, &v.Items[i], depth+1); err != nil {
			return primitive.InField(f.name, err)
		}
		v.Items[i].Name = f.name
	}
	return nil
}

func (d *decoder) collection(n *node, v *codec.Value, depth int) error {
	if depth >= codec.MaxDepth {
		return primitive.ErrTooDeep
	}
	v.Kind = codec.List
	if n.kind == kindMap {
		v.Kind = codec.Object
	}
	for {
		b, err := d.block(n)
		if err != nil || b.count == 0 {
			return err
		}
		first, before := len(v.Items), len(d.data)
		if v.Items, err = d.arena.Grow(v.Items, b.count); err != nil {
			return err
		}
		for i := first; i < len(v.Items); i++ {
			if err := d.item(n, v.Items, i, depth+1); err != nil {
				return err
			}
		}
		if used := int64(before - len(d.data)); b.size != varies && b.size != used {
			return fmt.Errorf("a block claims %d bytes and holds %d", b.size, used)
		}
	}
}

// item decodes items[i] of the array or map n.
func (d *decoder) item(n *node, items []codec.Value, i, depth int) error {
	if n.kind == kindArray {
		if err := d.value(n.element, &items[i], depth); err != nil {
			return primitive.InItem(i, err)
		}
		return nil
	}
	key, err := d.text()
	if err != nil {
		return primitive.InItem(i, err)
	}
	if err := d.value(n.element, &items[i], depth); err != nil {
		return primitive.InEntry(key, err)
	}
	items[i].Name = key
	return nil
}
