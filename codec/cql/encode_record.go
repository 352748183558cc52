package cql

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cqlflow/codec"
)

// appendTuple takes an array, or a record whose fields are index_0, index_1, ... or _0, _1, ...
func (e *composite) appendTuple(dst []byte, v *codec.Value) ([]byte, error) {
	if v.Kind != codec.Object || v.Untyped {
		return e.appendByPosition(dst, v)
	}
	if len(v.Items) != len(e.elems) {
		return nil, fmt.Errorf("expected a record of length %d, not %d", len(e.elems), len(v.Items))
	}
	for i := range e.elems {
		member := v.Member("index_" + strconv.Itoa(i))
		if member == nil {
			member = v.Member("_" + strconv.Itoa(i))
		}
		if member == nil {
			return nil, fmt.Errorf("the record has no field index_%d or _%d, which a tuple needs", i, i)
		}
		var err error
		if dst, err = e.appendMember(dst, i, member); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// appendUDT takes an object with exactly the type's fields, or an array of their values.
func (e *composite) appendUDT(dst []byte, v *codec.Value) ([]byte, error) {
	if v.Kind == codec.List {
		return e.appendByPosition(dst, v)
	}
	if v.Kind != codec.Object {
		return nil, mismatch(v, "an object or an array")
	}
	names := e.spelling(v)
	for i := range v.Items {
		name := v.Items[i].Name
		known := slices.ContainsFunc(names, func(field string) bool { return field == string(name) })
		if !known && (!e.exact || v.Items[i].Kind != codec.Null) {
			return nil, fmt.Errorf("type %s has no field %s; its fields are %s",
				QuoteName(e.t.Name), excerpt(name), strings.Join(e.t.FieldNames, ", "))
		}
	}
	for i, name := range e.t.FieldNames {
		member := v.Member(names[i])
		if member == nil && e.exact {
			member = &nullValue
		} else if member == nil {
			return nil, fmt.Errorf("field %s is missing; send null for a field that has no value", QuoteName(name))
		}
		var err error
		if dst, err = e.appendMember(dst, i, member); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

var nullValue = codec.Value{Kind: codec.Null}

// avroNames returns names as the source spells them in Avro, or nil if that is as they are.
func avroNames(names []string) []string {
	escaped := make([]string, len(names))
	for i, name := range names {
		escaped[i] = codec.AvroName(name)
	}
	if slices.Equal(escaped, names) {
		return nil
	}
	return escaped
}

// spelling returns the UDT's field names as the object v spells them.
func (e *composite) spelling(v *codec.Value) []string {
	if v.Untyped {
		return e.t.FieldNames
	}
	for _, name := range e.avroNames {
		if !slices.Contains(e.t.FieldNames, name) && v.Member(name) != nil {
			return e.avroNames
		}
	}
	return e.t.FieldNames
}

func (e *composite) appendByPosition(dst []byte, v *codec.Value) ([]byte, error) {
	err := checkArray(v, len(e.elems))
	for i := 0; i < len(e.elems) && err == nil; i++ {
		dst, err = e.appendMember(dst, i, &v.Items[i])
	}
	return dst, err
}

func (e *composite) appendMember(dst []byte, i int, v *codec.Value) ([]byte, error) {
	dst, _, err := appendCell(dst, e.elems[i], v)
	switch {
	case err == nil:
		return dst, nil
	case e.t.Kind == UDT:
		return nil, fmt.Errorf("field %s: %w", QuoteName(e.t.FieldNames[i]), err)
	default:
		return nil, fmt.Errorf("element %d: %w", i+1, err)
	}
}
