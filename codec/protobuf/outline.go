package protobuf

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/valyala/fastjson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	_ "google.golang.org/protobuf/types/known/durationpb" // these four fill protoregistry.GlobalFiles
	_ "google.golang.org/protobuf/types/known/structpb"
	_ "google.golang.org/protobuf/types/known/timestamppb"
	_ "google.golang.org/protobuf/types/known/wrapperspb"

	"cqlflow/codec"
	"cqlflow/codec/primitive"
)

var errNeedsNative = errors.New("a PROTOBUF schema does not give the numbers inside nested messages, enums " +
	"and most maps; produce with PROTOBUF_NATIVE, or leave this field out of the mapping")

// An outlined field is one entry of Pulsar's __PARSING_INFO__.
type outlined struct {
	Number protowire.Number
	Name   string
	Type   string // such as SINT32
	Label  string // such as LABEL_REPEATED
}

// FromOutline returns the schema of Pulsar's PROTOBUF type, which is an Avro rendering of the message
// and a list of the numbers and types of its top-level fields. A field that these do not pin down is
// an error once it is selected. Presence is not recorded either, so an unset scalar has its default.
func FromOutline(avroDefinition, parsingInfo string) (codec.Schema, error) {
	var outline []outlined
	if err := json.Unmarshal([]byte(parsingInfo), &outline); err != nil {
		return nil, fmt.Errorf("the PROTOBUF schema has no usable field numbers in __PARSING_INFO__; produce with PROTOBUF_NATIVE: %w", err)
	}
	record, err := fastjson.Parse(avroDefinition)
	if err != nil {
		return nil, fmt.Errorf("the PROTOBUF schema is not JSON: %.120s", err.Error())
	}
	rendered := map[string]*fastjson.Value{}
	for _, f := range record.GetArray("fields") {
		rendered[text(f, "name")] = f
	}
	fields, used := make([]field, len(outline)), map[protowire.Number]bool{}
	for i, o := range outline {
		kind := protoreflect.Kind(descriptorpb.FieldDescriptorProto_Type_value["TYPE_"+o.Type])
		if !kind.IsValid() || !o.Number.IsValid() || used[o.Number] {
			return nil, fmt.Errorf("field %.60q of the PROTOBUF schema has an invalid type or number", o.Name)
		}
		used[o.Number] = true
		fields[i] = field{
			name: []byte(o.Name), number: o.Number, kind: kind,
			repeated: o.Label == "LABEL_REPEATED", required: o.Label == "LABEL_REQUIRED",
		}
		fields[i].completeFrom(rendered[o.Name], text(record, "namespace"))
	}
	m := &message{}
	m.setFields(fields)
	return m, nil
}

func text(v *fastjson.Value, path ...string) string { return string(v.GetStringBytes(path...)) }

// completeFrom adds what the field's Avro rendering, which may be nil, tells about it.
func (f *field) completeFrom(rendered *fastjson.Value, namespace string) {
	switch f.kind {
	case protoreflect.EnumKind, protoreflect.GroupKind:
		f.unreadable = errNeedsNative
	case protoreflect.MessageKind:
		f.completeMessage(rendered, namespace)
	default:
		f.unset = f.zero()
		if v := rendered.Get("default"); v != nil && !f.repeated {
			f.setDefault(v)
		}
	}
}

func (f *field) completeMessage(rendered *fastjson.Value, namespace string) {
	f.unset = codec.Value{Kind: codec.Null}
	typ := rendered.Get("type", "1") // of ["null", T]
	if f.repeated {
		typ = rendered.Get("type", "items")
	}
	if f.message = renderedWellKnown(typ, namespace); f.message == nil && f.repeated {
		f.message = renderedEntry(typ, string(f.name))
		f.isMap = f.message != nil
	}
	if f.message == nil {
		f.unreadable = errNeedsNative
	}
	if f.repeated {
		f.unset = f.zero()
	}
}

// renderedWellKnown returns the plan of the well-known type that an Avro type defines or names, or nil.
func renderedWellKnown(typ *fastjson.Value, namespace string) *message {
	name := cmp.Or(text(typ), text(typ, "name"))
	if strings.HasPrefix(text(typ, "logicalType"), "timestamp-") {
		name = "com.google.protobuf.Timestamp"
	}
	if !strings.Contains(name, ".") {
		name = cmp.Or(text(typ, "namespace"), namespace) + "." + name
	}
	name, inJava := strings.CutPrefix(name, "com.")
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	descriptor, ok := found.(protoreflect.MessageDescriptor)
	if !inJava || !ok || wellKnown(descriptor) == nil {
		return nil
	}
	return planner{}.message(descriptor)
}

// certainKinds are the Avro types that render only one Protobuf type. An int renders five.
var certainKinds = map[string]protoreflect.Kind{
	"string": protoreflect.StringKind, "bytes": protoreflect.BytesKind, "boolean": protoreflect.BoolKind,
	"float": protoreflect.FloatKind, "double": protoreflect.DoubleKind,
}

// renderedEntry returns the plan of a map's entries, if the Avro type is the record that the compiler
// makes for the map field of this name and both its types are certain. Otherwise it returns nil.
func renderedEntry(typ *fastjson.Value, fieldName string) *message {
	parts := typ.GetArray("fields")
	if len(parts) != 2 || !strings.EqualFold(text(typ, "name"), strings.ReplaceAll(fieldName, "_", "")+"Entry") {
		return nil
	}
	var fields []field
	for i, name := range []string{"key", "value"} {
		kind, ok := certainKinds[cmp.Or(text(parts[i], "type"), text(parts[i], "type", "type"))]
		if !ok || text(parts[i], "name") != name || i == 0 && !isKeyKind(kind) {
			return nil
		}
		fields = append(fields, field{name: []byte(name), number: protowire.Number(i + 1), kind: kind})
	}
	entry := &message{}
	entry.setFields(entryFields(fields))
	return entry
}

// setDefault applies a default that a proto2 field declares.
func (f *field) setDefault(v *fastjson.Value) {
	switch f.unset.Kind {
	case codec.Bool:
		if v.GetBool() {
			f.unset.Int = 1
		}
	case codec.Int:
		n := v.GetInt64()
		if f.kind == protoreflect.Sint32Kind || f.kind == protoreflect.Sint64Kind {
			f.unset.Int = n
		} else { // Java holds unsigned types in signed ones
			f.unset = f.numeric(new(primitive.Arena), uint64(n))
		}
	case codec.Float32, codec.Float64:
		bits := 64
		if f.unset.Kind == codec.Float32 {
			bits = 32
		}
		if n, err := strconv.ParseFloat(cmp.Or(text(v), v.String()), bits); err == nil {
			f.unset = codec.NewFloat(f.unset.Kind, n)
		}
	case codec.String:
		f.unset.Bytes = []byte(text(v))
	default: // bytes, whose default is not rendered faithfully
		if text(v) != "" {
			f.unreadable = errNeedsNative
		}
	}
}
