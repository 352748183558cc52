package protobuf

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"cqlflow/codec"
	"cqlflow/codec/primitive"
)

// A message is the plan for decoding one message type, and its codec.Schema. It decodes to an Object
// with a member for each field. Plans may form cycles.
type message struct {
	fields []field
	low    []int // position in fields of each number below lowNumbers, or -1
	high   map[protowire.Number]int
	full   *message // the plan of which this is a projection, if it is one
	// convert replaces the Object with what a well-known type means. It is nil for other types.
	convert conversion
	// keyed marks google.protobuf.Struct, whose fields to a mapping are its keys.
	keyed bool
}

const lowNumbers = 256

type field struct {
	name     []byte
	number   protowire.Number
	kind     protoreflect.Kind
	repeated bool
	isMap    bool // repeated, and message holds the key and the value
	required bool
	message  *message
	symbols  map[int64][]byte // of an enum; nil for google.protobuf.NullValue
	// unset is the value when the payload has none. Absent stands for a message with nothing set.
	unset codec.Value
	oneof protoreflect.Name // of the oneof that holds it, if any
	// ignored marks a field that is not selected, but that unsets a selected one in its oneof.
	ignored bool
	// unreadable says why the schema is not enough to decode this field.
	unreadable error
}

func (m *message) setFields(fields []field) {
	m.fields = fields
	for i, f := range fields {
		if f.number >= lowNumbers {
			if m.high == nil {
				m.high = map[protowire.Number]int{}
			}
			m.high[f.number] = i
			continue
		}
		for len(m.low) <= int(f.number) {
			m.low = append(m.low, -1)
		}
		m.low[f.number] = i
	}
}

// position returns the index in m.fields of a field number, or -1.
func (m *message) position(number protowire.Number) int {
	if int(number) < len(m.low) {
		return m.low[number]
	}
	if i, ok := m.high[number]; ok {
		return i
	}
	return -1
}

// project returns a plan that decodes only the named fields.
func (m *message) project(names []string) *message {
	selected := func(f field) bool { return slices.Contains(names, string(f.name)) }
	var fields []field
	for _, f := range m.fields {
		f.ignored = !selected(f)
		isRival := func(other field) bool { return other.oneof == f.oneof && selected(other) }
		if !f.ignored || f.oneof != "" && slices.ContainsFunc(m.fields, isRival) {
			fields = append(fields, f)
		}
	}
	projected := &message{full: m}
	projected.setFields(fields)
	return projected
}

// A planner makes each message type's plan once.
type planner map[protoreflect.FullName]*message

func (p planner) message(descriptor protoreflect.MessageDescriptor) *message {
	if m := p[descriptor.FullName()]; m != nil {
		return m
	}
	m := &message{convert: wellKnown(descriptor)}
	m.keyed = m.convert != nil && descriptor.FullName() == "google.protobuf.Struct"
	p[descriptor.FullName()] = m
	fields := make([]field, descriptor.Fields().Len())
	for i := range fields {
		fields[i] = p.field(descriptor.Fields().Get(i))
	}
	if descriptor.IsMapEntry() {
		fields = entryFields(fields)
	}
	m.setFields(fields)
	return m
}

func (p planner) field(descriptor protoreflect.FieldDescriptor) field {
	f := field{
		name:     []byte(descriptor.Name()),
		number:   descriptor.Number(),
		kind:     descriptor.Kind(),
		repeated: descriptor.Cardinality() == protoreflect.Repeated,
		isMap:    descriptor.IsMap(),
		required: descriptor.Cardinality() == protoreflect.Required,
	}
	if oneof := descriptor.ContainingOneof(); oneof != nil && oneof.Fields().Len() > 1 {
		f.oneof = oneof.Name()
	}
	if descriptor.Message() != nil {
		f.message = p.message(descriptor.Message())
	}
	if enum := descriptor.Enum(); enum != nil && enum.FullName() != "google.protobuf.NullValue" {
		f.symbols = map[int64][]byte{}
		for i := enum.Values().Len() - 1; i >= 0; i-- { // backwards, so that the first alias wins
			value := enum.Values().Get(i)
			f.symbols[int64(value.Number())] = []byte(value.Name())
		}
	}
	f.unset = f.zero()
	if descriptor.HasPresence() {
		f.unset = codec.Value{Kind: codec.Null}
	}
	return f
}

// entryFields adapts the fields of a map entry: the key comes first, and neither is ever null.
func entryFields(fields []field) []field {
	if fields[0].number != 1 {
		slices.Reverse(fields)
	}
	for i := range fields {
		fields[i].unset, fields[i].required, fields[i].oneof = fields[i].zero(), false, ""
	}
	return fields
}

// zero returns the value of a field that cannot tell being unset from being zero.
func (f *field) zero() codec.Value {
	switch {
	case f.isMap:
		return codec.Value{Kind: codec.Object}
	case f.repeated:
		return codec.Value{Kind: codec.List}
	case f.message != nil:
		return codec.Value{}
	case f.kind == protoreflect.StringKind:
		return codec.Value{Kind: codec.String, Bytes: []byte{}}
	case f.kind == protoreflect.BytesKind:
		return codec.Value{Kind: codec.Bytes, Bytes: []byte{}}
	}
	return f.numeric(new(primitive.Arena), 0)
}
