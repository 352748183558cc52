package json

import "cqlflow/codec"

// implied, as the Int of a Null member, marks a declared field that the payload left out. It is
// there for a UDT, which needs every field, and Append leaves it out again.
const implied = 1

// Typed returns the schema of JSON objects with these declared fields. A declared field that a
// payload lacks is Null, because writers commonly omit nulls. Top-level scalars are typed values,
// and numbers stay exact. With no declared fields, a payload may be any JSON value.
func Typed(fields []string) codec.Schema {
	t := &typedSchema{declared: newNameIndex(fields)}
	for _, name := range fields {
		t.nulls = append(t.nulls, codec.Value{Kind: codec.Null, Int: implied, Name: []byte(name)})
	}
	return t
}

type typedSchema struct {
	declared nameIndex
	nulls    []codec.Value // what stands in for each declared field
}

func (t *typedSchema) NewReader(s codec.Selection) codec.Reader {
	r := &typedReader{selector: newSelector(s), schema: t, present: make([]bool, len(t.nulls))}
	for _, name := range s.Fields {
		r.declared = append(r.declared, t.declared.find([]byte(name)) >= 0)
	}
	return r
}

type typedReader struct {
	selector
	schema   *typedSchema
	declared []bool // for each selected field
	present  []bool // for each declared field
}

func (r *typedReader) Read(data []byte) (*codec.Decoded, error) {
	i := r.begin(data)
	if len(r.schema.nulls) > 0 && at(data, i) != '{' {
		return nil, r.notAnObject(i)
	}
	if err := r.anyValue(i); err != nil {
		return nil, err
	}
	for n := range r.out.Fields {
		field := &r.out.Fields[n]
		if field.Kind == codec.Absent && r.declared[n] {
			field.Kind = codec.Null
		}
		markTyped(field)
	}
	markTyped(&r.out.Whole)
	if r.out.Whole.Kind == codec.Object {
		r.completeRecord(&r.out.Whole)
	}
	return &r.out, nil
}

// markTyped leaves an array, and the scalars inside an object, to convert as JSON does.
func markTyped(v *codec.Value) {
	v.Untyped = v.Kind == codec.List
	markRecords(v)
}

// markRecords lets an object, and those that are its members, fill a tuple as a record does.
func markRecords(v *codec.Value) {
	if v.Kind == codec.Object {
		v.Untyped = false
		for i := range v.Items {
			markRecords(&v.Items[i])
		}
	}
}

// completeRecord types the members of record and adds the declared fields that it lacks.
func (r *typedReader) completeRecord(record *codec.Value) {
	clear(r.present)
	for i := range record.Items {
		member := &record.Items[i]
		markTyped(member)
		if n := r.schema.declared.find(member.Name); n >= 0 {
			r.present[n] = true
		}
	}
	r.pending = append(r.pending, record.Items...)
	for n, present := range r.present {
		if !present {
			r.pending = append(r.pending, r.schema.nulls[n])
		}
	}
	record.Items = r.collect(0)
}
