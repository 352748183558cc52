// Package pulsarschema turns the schemas that a Pulsar broker keeps into decoders, and splits
// messages into the key and the value that a mapping sees.
package pulsarschema

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cqlflow/codec"
	"cqlflow/codec/avro"
	"cqlflow/codec/json"
	"cqlflow/codec/primitive"
	"cqlflow/codec/protobuf"
)

// Info is one version of a topic's schema, as the binary protocol carries it.
type Info struct {
	Name       string
	Type       int32 // the protocol's number, which the Go client's constants do not all follow
	Data       []byte
	Properties map[string]string
}

const typeKeyValue = 15

// types is indexed by the protocol's number. The names are those of Java and the REST API.
var types = [...]struct {
	name   string
	schema func(Info) (codec.Schema, error)
}{
	0:            {"NONE", always(nil)},
	1:            {"STRING", stringSchema},
	2:            {"JSON", jsonSchema},
	3:            {"PROTOBUF", protobufSchema},
	4:            {"AVRO", avroSchema},
	5:            {"BOOLEAN", always(primitive.Bool)},
	6:            {"INT8", always(primitive.Int8)},
	7:            {"INT16", always(primitive.Int16)},
	8:            {"INT32", always(primitive.Int32)},
	9:            {"INT64", always(primitive.Int64)},
	10:           {"FLOAT", always(primitive.Float32)},
	11:           {"DOUBLE", always(primitive.Float64)},
	12:           {"DATE", always(primitive.EpochMillis)},
	13:           {"TIME", always(primitive.EpochMillis)}, // java.sql.Time is an instant, not a time of day
	14:           {"TIMESTAMP", always(primitive.EpochMillis)},
	typeKeyValue: {"KEY_VALUE", nestedKeyValue},
	16:           {"INSTANT", always(primitive.Instant)},
	17:           {"LOCAL_DATE", always(primitive.LocalDate)},
	18:           {"LOCAL_TIME", always(primitive.LocalTime)},
	19:           {"LOCAL_DATE_TIME", always(primitive.LocalDateTime)},
	20:           {"PROTOBUF_NATIVE", nativeSchema},
}

// TypeByName returns the Info.Type of a type as Java and the REST API name it, such as KEY_VALUE.
func TypeByName(name string) (int32, bool) {
	if strings.EqualFold(name, "BYTES") { // Java numbers it -1, and sends it as no schema
		return 0, true
	}
	for number, t := range types {
		if strings.EqualFold(t.name, name) {
			return int32(number), true
		}
	}
	return 0, false
}

// schemaOf returns the schema of anything but a KeyValue. It is nil for plain bytes.
func schemaOf(info Info) (codec.Schema, error) {
	if info.Type < 0 || int(info.Type) >= len(types) {
		return nil, fmt.Errorf("schema type %d is not supported", info.Type)
	}
	return types[info.Type].schema(info)
}

func always(schema codec.Schema) func(Info) (codec.Schema, error) {
	return func(Info) (codec.Schema, error) { return schema, nil }
}

func nestedKeyValue(Info) (codec.Schema, error) {
	return nil, errors.New("a KeyValue inside a KeyValue is not supported")
}

func avroSchema(info Info) (codec.Schema, error) { return avro.Parse(string(info.Data)) }

func jsonSchema(info Info) (codec.Schema, error) {
	// Before Pulsar 2.1 the definition was a JSON Schema, and brokers still accept one.
	var legacy struct {
		Type       string
		Properties map[string]stdjson.RawMessage
	}
	if stdjson.Unmarshal(info.Data, &legacy) == nil && legacy.Type == "object" {
		return json.Typed(slices.Sorted(maps.Keys(legacy.Properties))), nil
	}
	return avro.ParseForJSON(string(info.Data))
}

func protobufSchema(info Info) (codec.Schema, error) {
	return protobuf.FromOutline(string(info.Data), info.Properties["__PARSING_INFO__"])
}

func nativeSchema(info Info) (codec.Schema, error) {
	var native struct {
		FileDescriptorSet      []byte
		RootFileDescriptorName string
		RootMessageTypeName    string
	}
	if err := stdjson.Unmarshal(info.Data, &native); err != nil {
		return nil, fmt.Errorf("invalid PROTOBUF_NATIVE definition: %w", err)
	}
	return protobuf.FromDescriptorSet(native.FileDescriptorSet, native.RootFileDescriptorName, native.RootMessageTypeName)
}
