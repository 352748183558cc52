package change

import (
	"fmt"
	"slices"

	"cqlflow/codec/cql"
)

// A Record encodes named, typed values as a JSON object or an Avro record. It is safe for
// concurrent use.
type Record struct {
	fields []cql.Column
	labels [][]byte    // each field's name in JSON, with its colon
	avro   *avroValues // nil for JSON
	schema string
}

// NewRecord plans a key or a value. Name is the table's published keyspace.table. In Avro, any
// field may be null unless its Role is PartitionKey.
func NewRecord(name string, fields []cql.Column, avro bool) (*Record, error) {
	if avro {
		return newRecord(name, fields, &avroValues{})
	}
	return newRecord(name, fields, nil)
}

func newRecord(name string, fields []cql.Column, avro *avroValues) (*Record, error) {
	r := &Record{fields: fields, avro: avro}
	for i, field := range fields {
		if slices.ContainsFunc(fields[:i], func(c cql.Column) bool { return c.Name == field.Name }) {
			return nil, fmt.Errorf("%s would have two fields named %s", name, field.Name)
		}
		r.labels = append(r.labels, jsonLabel(field.Name))
	}
	if avro != nil {
		r.schema = recordSchema(name, fields, avro.nanos)
	}
	return r, nil
}

// Schema returns the Avro schema, or "" for JSON.
func (r *Record) Schema() string { return r.schema }

// Append appends a record of values, one for each field. After an error the result is dst.
func (r *Record) Append(dst []byte, values [][]byte) ([]byte, error) {
	if len(values) != len(r.fields) {
		return dst, fmt.Errorf("got %d values for %d columns", len(values), len(r.fields))
	}
	out, err := r.appendFields(dst, values)
	if err != nil {
		return dst, err
	}
	return out, nil
}

func (r *Record) appendFields(dst []byte, values [][]byte) (_ []byte, err error) {
	if r.avro == nil {
		dst = append(dst, '{')
	}
	for i, data := range values {
		field := &r.fields[i]
		if r.avro == nil {
			dst, err = cql.AppendJSON(append(separate(dst), r.labels[i]...), field.Type, data)
		} else {
			dst, err = r.avro.appendField(dst, field, data)
		}
		if err != nil {
			return nil, inColumn(field, err)
		}
	}
	if r.avro == nil {
		dst = append(dst, '}')
	} else if len(values) == 0 {
		dst = append(dst, avroNull) // for the placeholder
	}
	return dst, nil
}

func inColumn(column *cql.Column, err error) error {
	return fmt.Errorf("column %s (%s): %w", cql.QuoteName(column.Name), column.Type, err)
}
