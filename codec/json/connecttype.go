package json

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"cqlflow/codec"
)

type connectKind uint8

const (
	connectBoolean connectKind = iota
	connectInt8
	connectInt16
	connectInt32
	connectInt64
	connectFloat
	connectDouble
	connectString
	connectBytes
	connectArray
	connectMap
	connectStruct
	connectDecimal
	connectDate
	connectTime
	connectTimestamp
)

var connectKinds = map[string]connectKind{
	"boolean": connectBoolean, "int8": connectInt8, "int16": connectInt16, "int32": connectInt32,
	"int64": connectInt64, "float": connectFloat, "double": connectDouble, "string": connectString,
	"bytes": connectBytes, "array": connectArray, "map": connectMap, "struct": connectStruct,
}

var connectLogicalKinds = map[string]connectKind{
	"org.apache.kafka.connect.data.Decimal":   connectDecimal,
	"org.apache.kafka.connect.data.Date":      connectDate,
	"org.apache.kafka.connect.data.Time":      connectTime,
	"org.apache.kafka.connect.data.Timestamp": connectTimestamp,
}

// A connectType is a compiled Kafka Connect schema. It shares no memory with the message that it
// came from.
type connectType struct {
	kind     connectKind
	typeName string
	optional bool
	fallback codec.Value // the default, already converted, or Absent
	scale    int         // of a decimal

	keys, items *connectType // items is also the type of a map's values
	fields      []*connectType
	fieldIndex  *nameIndex
	fieldName   []byte // set on the fields of a struct
}

func stringMember(object *codec.Value, name string) string {
	if member := object.Member(name); member != nil && member.Kind == codec.String {
		return string(member.Bytes)
	}
	return ""
}

// compileConnectType keeps the defaults in store, which must never be reused.
func compileConnectType(definition *codec.Value, store *parser) (*connectType, error) {
	if definition == nil || definition.Kind != codec.Object {
		return nil, errors.New(`an array needs a schema in "items", a map in "keys" and "values", and a struct in each of "fields"`)
	}
	t := &connectType{typeName: stringMember(definition, "type")}
	var ok bool
	if t.kind, ok = connectKinds[t.typeName]; !ok {
		return nil, fmt.Errorf("unknown type %.20q", t.typeName)
	}
	name := stringMember(definition, "name")
	if logical, ok := connectLogicalKinds[name]; ok {
		t.kind, t.typeName = logical, name
	}
	if optional := definition.Member("optional"); optional != nil {
		t.optional = optional.Kind == codec.Bool && optional.Int == 1
	}
	if err := t.compileParts(definition, store); err != nil {
		return nil, err
	}
	if fallback := definition.Member("default"); fallback != nil && fallback.Kind != codec.Null {
		value := cloneValue(fallback)
		if err := store.convert(t, &value); err != nil {
			return nil, fmt.Errorf("default: %w", err)
		}
		t.fallback = value
	}
	return t, nil
}

func (t *connectType) compileParts(definition *codec.Value, store *parser) (err error) {
	switch t.kind {
	case connectArray:
		t.items, err = compileConnectType(definition.Member("items"), store)
	case connectMap:
		if t.keys, err = compileConnectType(definition.Member("keys"), store); err == nil {
			t.items, err = compileConnectType(definition.Member("values"), store)
		}
	case connectStruct:
		err = t.compileFields(definition.Member("fields"), store)
	case connectDecimal:
		t.scale, err = decimalScale(definition.Member("parameters"))
	}
	return err
}

func (t *connectType) compileFields(list *codec.Value, store *parser) error {
	if list == nil || list.Kind != codec.List {
		return errors.New(`a struct needs an array in "fields"`)
	}
	names := make([]string, len(list.Items))
	seen := make(map[string]bool, len(names))
	for i := range list.Items {
		name := stringMember(&list.Items[i], "field")
		if name == "" || seen[name] {
			return errors.New(`each of a struct's "fields" needs a name of its own in "field"`)
		}
		field, err := compileConnectType(&list.Items[i], store)
		if err != nil {
			return fmt.Errorf("field %s: %w", excerpt([]byte(name)), err)
		}
		names[i], seen[name], field.fieldName = name, true, []byte(name)
		t.fields = append(t.fields, field)
	}
	index := newNameIndex(names)
	t.fieldIndex = &index
	return nil
}

func decimalScale(parameters *codec.Value) (int, error) {
	if parameters != nil {
		if member := parameters.Member("scale"); member != nil {
			scale, err := strconv.Atoi(string(member.Bytes))
			if err == nil && scale >= -codec.MaxDigits && scale <= codec.MaxDigits {
				return scale, nil
			}
		}
	}
	return 0, fmt.Errorf(`a Decimal needs a whole number of at most %d as "scale" in "parameters"`, codec.MaxDigits)
}

func cloneValue(v *codec.Value) codec.Value {
	clone := *v
	clone.Bytes, clone.Name = bytes.Clone(v.Bytes), bytes.Clone(v.Name)
	clone.Items = make([]codec.Value, len(v.Items))
	for i := range v.Items {
		clone.Items[i] = cloneValue(&v.Items[i])
	}
	return clone
}
