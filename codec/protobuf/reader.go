package protobuf

import (
	"fmt"
	"slices"

	"cqlflow/codec"
	"cqlflow/codec/primitive"
)

type reader struct {
	decoder
	message    *message
	selection  codec.Selection
	positions  []int // in message.fields of each selected field, or -1
	unreadable error // of a selected field
	decoded    codec.Decoded
}

func (m *message) NewReader(selection codec.Selection) codec.Reader {
	if !selection.Whole && !m.keyed {
		m = m.project(selection.Fields)
	}
	r := &reader{message: m, selection: selection}
	r.decoded.Fields = make([]codec.Value, len(selection.Fields))
	for _, name := range selection.Fields {
		r.positions = append(r.positions, slices.IndexFunc(m.fields, func(f field) bool { return string(f.name) == name }))
	}
	for _, f := range m.fields {
		if f.unreadable != nil {
			r.unreadable = primitive.InField(f.name, f.unreadable)
			break
		}
	}
	return r
}

func (r *reader) Read(data []byte) (*codec.Decoded, error) {
	if err := r.read(data); err != nil {
		return nil, fmt.Errorf("reading Protobuf: %w", err)
	}
	return &r.decoded, nil
}

func (r *reader) read(data []byte) error {
	if r.unreadable != nil {
		return r.unreadable
	}
	r.arena.Reset()
	m, whole := r.message, &r.decoded.Whole
	*whole = codec.Value{}
	if err := r.merge(m, whole, data, 0); err != nil {
		return err
	}
	members := whole.Items
	err := r.finish(m, whole, 0)
	if err == nil {
		err = r.pick(members)
	}
	r.decoded.Null = whole.Kind == codec.Null
	if !r.selection.Whole {
		*whole = codec.Value{}
	}
	return err
}

// pick fills in the selected fields. A well-known type keeps its own, whatever the whole became.
func (r *reader) pick(members []codec.Value) error {
	if r.message.keyed {
		return primitive.Pick(r.decoded.Fields, &r.decoded.Whole, r.selection.Fields)
	}
	for i, at := range r.positions {
		r.decoded.Fields[i] = codec.Value{}
		if at >= 0 {
			r.decoded.Fields[i] = members[at]
			r.decoded.Fields[i].Name = nil
		}
	}
	return nil
}
