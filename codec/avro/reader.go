package avro

import (
	"fmt"
	"slices"

	"cqlflow/codec"
	"cqlflow/codec/json"
	"cqlflow/codec/primitive"
)

type binarySchema struct{ root *node }

// A plan decodes the selected part of a payload, once any top-level union has been resolved.
type plan func() (*codec.Decoded, error)

type reader struct {
	decoder
	union   bool
	plans   []plan // one for each branch of a union, or else one
	decoded codec.Decoded
}

func (s *binarySchema) NewReader(selection codec.Selection) codec.Reader {
	r := &reader{union: s.root.kind == kindUnion}
	r.decoded.Fields = make([]codec.Value, len(selection.Fields))
	for _, n := range s.root.alternatives() {
		r.plans = append(r.plans, r.plan(n, selection))
	}
	return r
}

func (r *reader) Read(data []byte) (decoded *codec.Decoded, err error) {
	r.data = data
	r.arena.Reset()
	r.decoded.Whole = codec.Value{}
	clear(r.decoded.Fields)

	branch := 0
	if r.union {
		branch, err = r.index(len(r.plans), "union")
	}
	if err == nil {
		decoded, err = r.plans[branch]()
	}
	if err == nil && len(r.data) > 0 {
		err = fmt.Errorf("%d of its %d bytes are left over: it may have been written with another schema", len(r.data), len(data))
	}
	if err != nil {
		return nil, fmt.Errorf("reading Avro: %w", err)
	}
	return decoded, nil
}

func (r *reader) plan(n *node, selection codec.Selection) plan {
	switch {
	case n.kind == kindNull:
		null := &codec.Decoded{Null: true, Fields: r.decoded.Fields}
		return func() (*codec.Decoded, error) { return null, nil }
	case n.kind == kindString && n.logical.convert == nil:
		return r.planText(selection)
	case n.kind == kindRecord && !selection.Whole:
		return r.planFields(n, selection.Fields)
	}
	return func() (*codec.Decoded, error) { return &r.decoded, r.readAll(n, selection) }
}

// planText reads a string, which has fields if it holds a JSON object.
func (r *reader) planText(selection codec.Selection) plan {
	inner := json.Text.NewReader(selection)
	return func() (*codec.Decoded, error) {
		text, err := r.text()
		if err != nil {
			return nil, err
		}
		return inner.Read(text)
	}
}

// planFields builds the selected fields of a record and skips the others.
func (r *reader) planFields(n *node, selected []string) plan {
	targets := make([]*codec.Value, len(n.fields))
	for i, f := range n.fields {
		if at := slices.Index(selected, string(f.name)); at >= 0 {
			targets[i] = &r.decoded.Fields[at]
		}
	}
	return func() (_ *codec.Decoded, err error) {
		for i, f := range n.fields {
			if targets[i] == nil {
				err = r.skip(f.typ, 1)
			} else {
				err = r.value(f.typ, targets[i], 1)
			}
			if err != nil {
				return nil, primitive.InField(f.name, err)
			}
		}
		return &r.decoded, nil
	}
}

// readAll builds the whole payload and takes the selected fields from it. A record keeps its fields
// even when a logical type makes something else of the whole.
func (r *reader) readAll(n *node, selection codec.Selection) error {
	whole := &r.decoded.Whole
	if err := r.base(n, whole, 0); err != nil {
		return err
	}
	members := *whole
	if n.logical.convert != nil {
		if err := n.logical.convert(&r.arena, whole); err != nil {
			return err
		}
	}
	if n.kind != kindRecord {
		members = *whole
	}
	if !selection.Whole {
		*whole = codec.Value{}
	}
	return primitive.Pick(r.decoded.Fields, &members, selection.Fields)
}
