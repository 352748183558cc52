package change

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"cqlflow/codec"
	"cqlflow/codec/cql"
)

// An avroType is a type that is more than a name. Wherever a type goes there may also be a string,
// for a primitive or a record already defined, or a slice, for a union.
type avroType struct {
	Type        string      `json:"type"`
	Name        string      `json:"name,omitempty"` // in full, with its namespace
	LogicalType string      `json:"logicalType,omitempty"`
	Items       any         `json:"items,omitempty"`
	Values      any         `json:"values,omitempty"`
	Fields      []avroField `json:"fields,omitzero"`
}

type avroField struct {
	Name    string          `json:"name"`
	Type    any             `json:"type"`
	Default json.RawMessage `json:"default,omitempty"`
}

func avroRecord(name string, fields []avroField) avroType {
	return avroType{Type: "record", Name: name, Fields: append([]avroField{}, fields...)}
}

func nullable(name string, t any) avroField {
	return avroField{Name: name, Type: []any{"null", t}, Default: []byte("null")}
}

func marshalSchema(t avroType) string {
	text, _ := json.Marshal(t) // it holds only what always marshals
	return string(text)
}

func recordSchema(name string, fields []cql.Column, nanos bool) string {
	s := newAvroSchemas(name, nanos)
	if len(fields) == 0 {
		// A record without fields has no bytes, and Pulsar's compaction takes those for a tombstone.
		return marshalSchema(avroRecord(s.root, []avroField{nullable("__empty", "boolean")}))
	}
	return marshalSchema(avroRecord(s.root, s.fields(fields)))
}

// avroSchemas builds one schema. Types must be asked for in the order in which they will be
// written, since a record is defined once, where it first appears.
type avroSchemas struct {
	root, namespace string
	nanos           bool
	defined         map[string]string // each record's full name, and the CQL type that it stands for
}

func newAvroSchemas(name string, nanos bool) *avroSchemas {
	s := &avroSchemas{nanos: nanos}
	if keyspace, table, ok := strings.Cut(name, "."); ok {
		s.namespace, name = codec.AvroName(keyspace)+".", table
	} else {
		s.namespace = codec.AvroName(name) + "."
	}
	s.root = s.fullName(name)
	s.defined = map[string]string{s.root: ""}
	return s
}

func (s *avroSchemas) fields(columns []cql.Column) []avroField {
	fields := make([]avroField, len(columns))
	for i, column := range columns {
		fields[i] = avroField{Name: codec.AvroName(column.Name), Type: s.of(column.Type)}
		if column.Role != cql.PartitionKey {
			fields[i] = nullable(fields[i].Name, fields[i].Type)
		}
	}
	return fields
}

var avroScalars = map[cql.Kind]any{
	cql.Text: "string", cql.ASCII: "string", cql.Inet: "string", cql.Blob: "bytes", cql.Custom: "bytes",
	cql.Tinyint: "int", cql.Smallint: "int", cql.Int: "int", cql.Bigint: "long", cql.Counter: "long",
	cql.Boolean: "boolean", cql.Float: "float", cql.Double: "double",
	cql.Timestamp: avroType{Type: "long", LogicalType: "timestamp-millis"},
	cql.Date:      avroType{Type: "int", LogicalType: "date"},
	cql.Time:      avroType{Type: "long", LogicalType: "time-micros"},
	cql.UUID:      avroType{Type: "string", LogicalType: "uuid"},
	cql.TimeUUID:  avroType{Type: "string", LogicalType: "uuid"},
	cql.Varint:    avroType{Type: "bytes", LogicalType: "cql_varint"},
}

var avroLogicalRecords = map[cql.Kind][]avroField{
	cql.Decimal:  {{Name: "bigint", Type: "bytes"}, {Name: "scale", Type: "int"}},
	cql.Duration: {{Name: "months", Type: "int"}, {Name: "days", Type: "int"}, {Name: "nanoseconds", Type: "long"}},
}

func (s *avroSchemas) of(t *cql.Type) any {
	switch t.Kind {
	case cql.List, cql.Set, cql.Vector:
		return avroType{Type: "array", Items: s.of(t.Elems[0])}
	case cql.Map:
		return avroType{Type: "map", Values: s.of(t.Elems[1])}
	case cql.Decimal, cql.Duration, cql.Tuple, cql.UDT:
		return s.record(t)
	case cql.Time:
		if s.nanos {
			return "long"
		}
	}
	return avroScalars[t.Kind]
}

func (s *avroSchemas) record(t *cql.Type) any {
	name, meaning := recordName(t)
	full := s.fullName(name)
	for other, taken := s.defined[full]; taken; other, taken = s.defined[full] {
		if other == meaning {
			return full
		}
		full += "_" // as when a UDT is named after its table
	}
	s.defined[full] = meaning
	if fields, ok := avroLogicalRecords[t.Kind]; ok {
		return avroType{Type: "record", Name: full, LogicalType: name, Fields: fields}
	}
	members := make([]cql.Column, len(t.Elems))
	for i, elem := range t.Elems {
		if members[i] = (cql.Column{Name: "_" + strconv.Itoa(i), Type: elem}); t.Kind == cql.UDT {
			members[i].Name = t.FieldNames[i]
		}
	}
	return avroRecord(full, s.fields(members))
}

// recordName returns a name that ALTER TYPE does not change, and what tells t from others of that name.
func recordName(t *cql.Type) (name, meaning string) {
	switch t.Kind {
	case cql.UDT:
		return t.Name, "type " + t.Name
	case cql.Tuple:
		var hash uint32 // Java's String.hashCode
		for _, unit := range utf16.Encode([]rune(t.String())) {
			hash = 31*hash + uint32(unit)
		}
		return fmt.Sprintf("Tuple_%x", hash), t.String()
	default:
		return "cql_" + t.Kind.String(), t.Kind.String()
	}
}

// avroPrimitives may not name a record in any namespace.
var avroPrimitives = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}

func (s *avroSchemas) fullName(name string) string {
	if slices.Contains(avroPrimitives, name) {
		return s.namespace + codec.AvroEscape(rune(name[0])) + name[1:]
	}
	return s.namespace + codec.AvroName(name)
}
