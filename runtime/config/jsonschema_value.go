package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// description says what a key does, or why it does nothing.
func (k *key) description() string {
	leads := map[effect]string{inert: "No effect: ", hostOnly: "No effect standalone: ", accepted: "Ignored. ", refused: "Refused: "}
	return leads[k.effect] + k.doc
}

// valueSchema describes a key's value. Any may be empty, or be text that holds a ${reference}.
func (k *key) valueSchema() object {
	schema := object{"description": k.description()}
	types := []string{"string", "number", "boolean", "null"}
	var texts []string // patterns, if not any text will do
	switch k.kind {
	case kindBool:
		types, texts = []string{"boolean", "string", "null"}, inAnyCase(slices.Collect(maps.Keys(booleans)))
	case kindInt:
		types, texts = []string{"integer", "string", "null"}, append(inAnyCase(slices.Collect(maps.Keys(k.synonyms))), `[+-]?\d+(\.0*)?`)
		schema["minimum"] = k.min
	case kindSize, kindDuration, kindShare:
		types, texts = []string{"string", "number", "null"}, []string{`["']?[\d.].*`}
	case kindChoice:
		texts = inAnyCase(slices.AppendSeq(slices.Clone(k.choices), maps.Keys(k.synonyms)))
	case kindList, kindPatterns, kindMapping:
		schema["items"], types = object{"type": types}, append([]string{"array"}, types...)
	}
	if schema["type"] = types; texts != nil {
		schema["pattern"] = `^(` + strings.Join(texts, "|") + `)?$|\$\{`
	}
	if k.choices != nil {
		schema["examples"] = k.choices // which editors offer
		schema["description"] = k.description() + ". One of " + strings.Join(k.choices, ", ")
	}
	if k.def != "" && k.effect == applied {
		if schema["default"] = k.def; k.kind == kindBool || k.kind == kindInt || k.kind == kindShare {
			schema["default"] = k.defaultValue()
		}
	}
	return schema
}

// inAnyCase gives a pattern for each word. JSON Schema's patterns take no flags.
func inAnyCase(words []string) (patterns []string) {
	for _, word := range slices.Sorted(slices.Values(words)) {
		var pattern strings.Builder
		for _, r := range word {
			if unicode.IsLetter(r) {
				pattern.WriteString("[" + string(unicode.ToUpper(r)) + string(unicode.ToLower(r)) + "]")
			} else {
				pattern.WriteString(regexp.QuoteMeta(string(r)))
			}
		}
		patterns = append(patterns, pattern.String())
	}
	return patterns
}
