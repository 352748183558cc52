package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"
)

const schemaPath = "../../configs/schema.json"

func TestJSONSchemaIsCurrent(t *testing.T) {
	want := must(JSONSchema())
	if *update {
		check(t, os.WriteFile(schemaPath, want, 0o644))
	} else if !bytes.Equal(must(os.ReadFile(schemaPath)), want) {
		t.Errorf("%s differs from the table of keys; run: go test ./runtime/config -run JSONSchemaIsCurrent -update", schemaPath)
	}
}

// validator returns a function that holds a YAML or JSON text against the schema.
func validator(t *testing.T) func(text []byte) error {
	compiler := jsonschema.NewCompiler()
	check(t, compiler.AddResource("urn:cqlflow", must(jsonschema.UnmarshalJSON(bytes.NewReader(must(JSONSchema()))))))
	schema := must(compiler.Compile("urn:cqlflow"))
	return func(text []byte) error {
		var file any
		check(t, yaml.Unmarshal(text, &file))
		return schema.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(must(json.Marshal(file))))))
	}
}

func TestJSONSchema(t *testing.T) {
	validate := validator(t)
	examples := append(must(filepath.Glob("../../configs/*.yaml")), "../../configs/connect.json")
	if len(examples) < 6 {
		t.Fatalf("the examples are only %v", examples)
	}
	for _, path := range examples {
		if err := validate(must(os.ReadFile(path))); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	for text, valid := range map[string]bool{
		"configs: {port: '${PORT}', compression: LZ4, verbose: 'no', retry: {maxRetries: unlimited}}": true,
		"{x-common: {a: 1}, topic: {filter: {shop: {content: {mapping: auto}}}}}":                     true,
		"topic.a.b.shop.orders: {}":                                  true,
		"cdc: {topicConfig.cleanup.policy: compact, rename: {a: b}}": true,

		"configs: {contactPoint: a}":                     false,
		"kafka: {bootstrap.server: a}":                   false,
		"cdc.directry: /a":                               false,
		"topic: {a: {shop: {orders: {maping: id=key}}}}": false,
		"topic.a.shop.orders.maping: id=key":             false,
		"topic.a.shop.orders: {maping: id=key}":          false,
		"topic.a.shop.orders.ttl: soon":                  false,
		"topic: {a: {codec.unit: WEEKS}}":                false,
		"port: 0":                                        false,
		"compression: zip":                               false,
		"verbose: 2":                                     false,
		"name: [a]":                                      false,
		"auth.gssapi.keyTab: a":                          false,
	} {
		if err := validate([]byte(text)); (err == nil) != valid {
			t.Errorf("%s: valid is %t, but got %v", text, valid, err)
		}
	}
}

func TestJSONSchemaTakesEveryKeySplitAtAnyDot(t *testing.T) {
	validate := validator(t)
	fill := strings.NewReplacer("<topic>", "a.b", "<keyspace>", "ks", "<table>", "tb", ".*", ".any.thing")
	for _, s := range index().spellings {
		if s.effect == refused || section(s.written) == "config" { // which, nested, is Kafka Connect's wrapper
			continue
		}
		name, value := fill.Replace(s.written), cmp.Or(s.def, "${X}")
		var nested any = value
		for rest := name; rest != ""; rest = parentOf(rest) {
			nested = object{strings.TrimPrefix(rest[len(parentOf(rest)):], "."): nested}
		}
		files := []any{nested, object{name: value}}
		for parent := parentOf(name); parent != ""; parent = parentOf(parent) {
			files = append(files, object{"configs": object{parent: object{name[len(parent)+1:]: value}}})
		}
		for _, file := range files {
			if err := validate(must(json.Marshal(file))); err != nil {
				t.Fatalf("%v: %v", file, err)
			}
		}
	}
}
