package avro

import (
	"cqlflow/codec"
	"cqlflow/codec/primitive"
)

// skip passes over one value of type n. It checks the structure, but not what the value means, so
// bad text or an impossible time in a field that nobody maps does not fail the record.
func (d *decoder) skip(n *node, depth int) (err error) {
	if n.width != varies {
		_, err = d.take(int64(n.width))
		return err
	}
	switch n.kind {
	case kindInt, kindLong:
		_, err = d.long()
	case kindString, kindBytes:
		_, err = d.bytes()
	case kindEnum:
		_, err = d.index(len(n.symbols), "enum")
	case kindUnion:
		var i int
		if i, err = d.index(len(n.branches), "union"); err == nil {
			return d.skip(n.branches[i], depth)
		}
	case kindRecord:
		return d.skipRecord(n, depth)
	default:
		return d.skipCollection(n, depth)
	}
	return err
}

func (d *decoder) skipRecord(n *node, depth int) error {
	if depth >= codec.MaxDepth {
		return primitive.ErrTooDeep
	}
	if err := d.arena.Count(int64(len(n.fields))); err != nil {
		return err
	}
	for _, f := range n.fields {
		if err := d.skip(f.typ, depth+1); err != nil {
			return primitive.InField(f.name, err)
		}
	}
	return nil
}

func (d *decoder) skipCollection(n *node, depth int) error {
	if depth >= codec.MaxDepth {
		return primitive.ErrTooDeep
	}
	for {
		b, err := d.block(n)
		if err != nil || b.count == 0 {
			return err
		}
		if err := d.arena.Count(b.count); err != nil {
			return err
		}
		if err := d.skipBlock(n, b, depth+1); err != nil {
			return err
		}
	}
}

func (d *decoder) skipBlock(n *node, b block, depth int) error {
	if b.size == varies && n.kind == kindArray && n.element.width != varies {
		b.size = b.count * int64(n.element.width)
	}
	if b.size != varies {
		_, err := d.take(b.size)
		return err
	}
	for range b.count {
		if n.kind == kindMap {
			if _, err := d.bytes(); err != nil {
				return err
			}
		}
		if err := d.skip(n.element, depth); err != nil {
			return err
		}
	}
	return nil
}
