package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// JSONSchema describes a file for editors, in draft 7 and with patterns that RE2 takes too. A key may
// be nested or dotted at any of its dots. Which keys suit a sink or a source, and how deep a key under
// `topic` must be, is left to Load.
func JSONSchema() ([]byte, error) {
	g := &schemaWriter{definitions: object{}, names: map[string]string{}}
	root, sections := new(branch), map[string][]spelling{}
	for _, s := range index().spellings {
		// A name that ends in a placeholder is one of a family.
		name, family := strings.CutSuffix(strings.Replace(s.written+"$", ".<topic>$", ".*$", 1), ".*$")
		name = strings.TrimSuffix(name, "$")
		switch section, _, hasPlaceholder := strings.Cut(name, ".<"); {
		case s.effect == refused && s.def == "":
		case hasPlaceholder:
			sections[section] = append(sections[section], s)
		default:
			root.add(strings.Split(name, "."), s, family)
		}
	}
	keys := g.members(root, "")
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		g.addSection(keys, name, sections[name])
	}
	keys.properties["configs"], keys.properties["config"] = refTo("keys"), refTo("keys")
	keys.patterns[`^(x-|configs?\.)`] = true
	g.definitions["keys"] = keys.schema()
	return marshalSchema(object{
		"$schema": "http://json-schema.org/draft-07/schema#", "title": "A cqlflow sink or source",
		"allOf": []any{refTo("keys")}, "definitions": g.definitions,
	})
}

type object = map[string]any

func refTo(name string) object { return object{"$ref": "#/definitions/" + name} }

// A branch is one part of a dotted name. It may be a key, and have keys under it too.
type branch struct {
	key      *spelling
	family   bool
	children map[string]*branch
}

func (b *branch) add(parts []string, s spelling, family bool) {
	if len(parts) == 0 {
		b.key, b.family = &s, family
		return
	}
	if b.children == nil {
		b.children = map[string]*branch{}
	}
	if b.children[parts[0]] == nil {
		b.children[parts[0]] = new(branch)
	}
	b.children[parts[0]].add(parts[1:], s, family)
}

// members is what a map may hold.
type members struct {
	properties, patterns object
	also                 []any
}

func (m *members) schema() object {
	schema := object{"type": []string{"object", "null"}, "properties": m.properties, "additionalProperties": false}
	if len(m.patterns) > 0 {
		schema["patternProperties"] = m.patterns
	}
	if m.also != nil {
		schema["allOf"] = m.also
	}
	return schema
}

type schemaWriter struct {
	definitions object
	names       map[string]string // of the definitions, by their JSON
}

// define refers to a schema, under the name that it was first given. Many scopes have the same keys.
func (g *schemaWriter) define(name string, schema object) object {
	text, _ := json.Marshal(schema) // it holds only text, numbers, lists and maps
	if g.names[string(text)] == "" {
		g.names[string(text)], g.definitions[name] = name, schema
	}
	return refTo(g.names[string(text)])
}

// members gives every name under a branch, whose own name and a dot are path.
func (g *schemaWriter) members(b *branch, path string) *members {
	m := &members{properties: object{}, patterns: object{}}
	for _, part := range slices.Sorted(maps.Keys(b.children)) {
		child := b.children[part]
		if child.family {
			m.properties[part] = g.define(path+part, object{"description": child.key.description()})
			m.patterns["^"+regexp.QuoteMeta(part+".")] = true
			continue
		}
		inner := g.members(child, path+part+".")
		for name, schema := range inner.properties {
			m.properties[part+"."+name] = schema
		}
		for pattern := range inner.patterns {
			m.patterns["^"+regexp.QuoteMeta(part+".")+pattern[1:]] = true
		}
		schema := inner.schema()
		if child.children == nil {
			schema = child.key.valueSchema()
		} else if child.key != nil {
			schema = object{"anyOf": []any{child.key.valueSchema(), schema}}
		}
		m.properties[part] = g.define(path+part, schema)
	}
	return m
}

// addSection adds a section in which the user's own names, which may hold dots, lead to known ones.
// There a name whose last part is not a known key must hold a map.
func (g *schemaWriter) addSection(keys *members, name string, spellings []spelling) {
	properties, dotted := object{}, object{}
	for _, s := range spellings {
		rest, family := strings.CutSuffix(s.written, ".*")
		last := rest[strings.LastIndexByte(rest, '.')+1:]
		if family {
			properties[last], dotted[`(^|\.)`+last+`(\.|$)`] = true, true
			continue
		}
		// A topic or a table may be called as a key is.
		properties[last] = g.define(name+"..."+last, object{"anyOf": []any{s.valueSchema(), refTo(name)}})
		dotted[`\.`+last+`$`] = properties[last]
	}
	g.definitions[name] = object{
		"type": []string{"object", "null"}, "properties": properties, "patternProperties": dotted, "additionalProperties": refTo(name),
	}
	keys.properties[name], keys.patterns[`^`+name+`\.`] = refTo(name), true

	// The same rule for names that begin with the section's, without applying it to the others.
	inside := object{notStartingWith(name + "."): true}
	for pattern, schema := range dotted {
		inside["^"+name+`\..*`+pattern] = schema
	}
	keys.also = append(keys.also, object{"patternProperties": inside, "additionalProperties": refTo(name)})
}

// notStartingWith does the work of a look-ahead, which not every validator has.
func notStartingWith(prefix string) string {
	ways := []string{fmt.Sprintf(".{0,%d}$", len(prefix)-1)}
	for i, c := range prefix {
		ways = append(ways, fmt.Sprintf("%s[^%c]", strings.Repeat(".", i), c))
	}
	return "^(" + strings.Join(ways, "|") + ")"
}

var spreadReference = regexp.MustCompile(`\{\s+("\$ref": "[^"]*")\s+\}`)

func marshalSchema(schema object) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	err := encoder.Encode(schema)
	return spreadReference.ReplaceAll(text.Bytes(), []byte("{$1}")), err
}
