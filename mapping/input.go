package mapping

import (
	"bytes"
	"fmt"
	"slices"

	"cqlflow/codec"
	"cqlflow/codec/json"
)

// An input is the message being mapped, decoded no further than sources ask.
type input struct {
	message    Message
	key, value side
}

// A side is the key or the value. Its views are decoded apart, so that a payload without fields can
// still be looked at whole.
type side struct {
	payload *codec.Payload
	name    string

	fields, members, whole view
}

// A view decodes one selection, at most once for each message.
type view struct {
	json.Readers

	fresh   bool // decoded and err are of the current message
	decoded *codec.Decoded
	err     error
}

func newInput() *input {
	in := &input{}
	in.key = side{name: "key", payload: &in.message.Key}
	in.value = side{name: "value", payload: &in.message.Value}
	return in
}

func (in *input) set(m *Message) {
	in.message = *m
	for _, s := range [...]*side{&in.key, &in.value} {
		s.fields.fresh, s.members.fresh, s.whole.fresh = false, false, false
	}
}

// selectField returns where the fields view will hold a top-level field.
func (s *side) selectField(name string) int {
	selection := &s.fields.Selection
	if i := slices.Index(selection.Fields, name); i >= 0 {
		return i
	}
	selection.Fields = append(selection.Fields, name)
	return len(selection.Fields) - 1
}

func (s *side) read(v *view) (*codec.Decoded, error) {
	if !v.fresh {
		v.fresh = true
		if v.decoded, v.err = v.Read(*s.payload); v.err != nil {
			v.err = fmt.Errorf("cannot read the %s: %w", s.name, v.err)
		}
	}
	return v.decoded, v.err
}

// isNull reports a payload that is null, or that its schema says holds null.
func (s *side) isNull() bool {
	v := &s.whole // whose selection is empty if no source reads this side
	if len(s.fields.Selection.Fields) > 0 {
		v = &s.fields
	} else if s.members.Selection.Whole {
		v = &s.members
	}
	decoded, err := s.read(v)
	return err == nil && decoded.Null
}

// isBlank reports no bytes, or {}. Some schemas decode those to nothing but nulls.
func (s *side) isBlank() bool {
	data := s.payload.Data
	if len(data) == 0 {
		return data != nil
	}
	data = bytes.TrimLeft(bytes.TrimPrefix(data, []byte("\uFEFF")), blanks)
	return bytes.HasPrefix(data, []byte("{")) && bytes.HasPrefix(bytes.TrimLeft(data[1:], blanks), []byte("}"))
}
