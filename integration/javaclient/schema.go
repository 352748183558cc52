package javaclient

import (
	"encoding/json"

	"cqlflow/integration/internal/protoset"
)

// A Schema is one of the variables below, or comes from a constructor. The zero value is Bytes.
type Schema struct {
	kind       string
	definition string
	imports    map[string]string
	name       string // of a charset, message, class or KeyValue encoding
	key, value *Schema
}

// The primitive schemas. The text form is the text itself, the number, true or false, or as noted.
var (
	Bytes  = Schema{} // no schema
	String = Schema{kind: "STRING"}
	Bool   = Schema{kind: "BOOLEAN"}
	Int8   = Schema{kind: "INT8"}
	Int16  = Schema{kind: "INT16"}
	Int32  = Schema{kind: "INT32"}
	Int64  = Schema{kind: "INT64"}
	Float  = Schema{kind: "FLOAT"}
	Double = Schema{kind: "DOUBLE"}

	Date          = Schema{kind: "DATE"}            // 2024-02-29T12:30:45.123Z
	Time          = Schema{kind: "TIME"}            // 1970-01-01T12:30:45.123Z
	Timestamp     = Schema{kind: "TIMESTAMP"}       // 2024-02-29T12:30:45.123Z
	Instant       = Schema{kind: "INSTANT"}         // 2024-02-29T12:30:45.123456789Z
	LocalDate     = Schema{kind: "LOCAL_DATE"}      // 2024-02-29
	LocalTime     = Schema{kind: "LOCAL_TIME"}      // 12:30:45.123456789
	LocalDateTime = Schema{kind: "LOCAL_DATE_TIME"} // 2024-02-29T12:30:45.123456789
)

// StringIn is String in a Java charset, such as UTF-16 or ISO-8859-1.
func StringIn(charset string) Schema { return Schema{kind: "STRING", name: charset} }

// JSON takes an Avro record definition, as Pulsar does. The text form is any JSON, which Java does not check
// against the definition.
func JSON(definition string) Schema { return Schema{kind: "JSON", definition: definition} }

// Avro takes a record definition. The text form is Avro's JSON encoding: every field is present, a union is null or
// {"branch": value}, bytes and fixed are strings of \u0000 to \u00ff, and a logical type is its underlying type.
func Avro(definition string) Schema { return Schema{kind: "AVRO", definition: definition} }

// ProtobufNative takes a message's full name, the text of its .proto file, and the files that it imports by name
// (google/protobuf/*.proto are built in). The text form is Protobuf's JSON mapping.
func ProtobufNative(message, source string, imports map[string]string) Schema {
	return Schema{kind: "PROTOBUF_NATIVE", name: message, definition: source, imports: imports}
}

// Protobuf is as ProtobufNative, for the older type that describes the message with an Avro schema.
func Protobuf(message, source string, imports map[string]string) Schema {
	return Schema{kind: "PROTOBUF", name: message, definition: source, imports: imports}
}

// ProtobufClass is Schema.PROTOBUF of a generated class in Pulsar's jars, such as com.google.protobuf.Api.
func ProtobufClass(class string) Schema { return Schema{kind: "PROTOBUF_CLASS", name: class} }

// Inline is a KeyValue schema with both parts in the payload.
func Inline(key, value Schema) Schema {
	return Schema{kind: "KEY_VALUE", name: "INLINE", key: &key, value: &value}
}

// Separated is a KeyValue schema with the key part in the message key.
func Separated(key, value Schema) Schema {
	return Schema{kind: "KEY_VALUE", name: "SEPARATED", key: &key, value: &value}
}

// MarshalJSON gives the form that the Java program reads.
func (s Schema) MarshalJSON() ([]byte, error) {
	fields := map[string]any{"Kind": s.kind, "Definition": s.definition, "Name": s.name, "Key": s.key, "Value": s.value}
	if s.kind == "PROTOBUF" || s.kind == "PROTOBUF_NATIVE" {
		descriptors, err := protoset.Compile(s.definition, s.imports)
		if err != nil {
			return nil, err
		}
		fields["Descriptors"] = descriptors
	}
	return json.Marshal(fields)
}
