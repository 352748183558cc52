package pyclient

import (
	"encoding/json"
	"maps"

	"cqlflow/integration/internal/protoset"
)

// A Schema comes from a constructor. The zero value is no schema: text is sent as UTF-8.
type Schema struct {
	kind, definition string
	references       []Reference
	message          string
	imports          map[string]string
}

// A Reference is a schema that another one names: an Avro type's full name, or the target of a JSON Schema's $ref.
type Reference struct {
	Name, Definition string
	References       []Reference
}

// Avro takes a definition. The text form is plain JSON, with unions unwrapped and dates and times as their
// underlying numbers. Three objects say what JSON cannot:
//
//	{"$hex": "cafe"}              bytes or fixed
//	{"$decimal": "12.50"}         a decimal
//	{"$union": ["long", 7]}       a union's branch, where the first that fits is not the one meant
func Avro(definition string, references ...Reference) Schema {
	return Schema{kind: "AVRO", definition: definition, references: references}
}

// JSONSchema takes a definition. The text form is JSON that is valid under it; fractions pass through a float64.
func JSONSchema(definition string, references ...Reference) Schema {
	return Schema{kind: "JSON", definition: definition, references: references}
}

// Protobuf takes a message's full name, the text of its .proto file, and the files that it imports by name, which
// become references (google/protobuf/*.proto are built in). The text form is Protobuf's JSON mapping.
func Protobuf(message, source string, imports map[string]string) Schema {
	return Schema{kind: "PROTOBUF", message: message, definition: source, imports: imports}
}

// MarshalJSON gives the form that the script reads.
func (s Schema) MarshalJSON() ([]byte, error) {
	if s.kind != "PROTOBUF" {
		return json.Marshal(map[string]any{"Kind": s.kind, "Definition": s.definition, "References": s.references})
	}
	descriptors, err := protoset.Compile(s.definition, s.imports)
	if err != nil {
		return nil, err
	}
	sources := map[string]string{protoset.Root: s.definition}
	maps.Copy(sources, s.imports)
	return json.Marshal(map[string]any{"Kind": s.kind, "Message": s.message, "Descriptors": descriptors, "Sources": sources})
}
