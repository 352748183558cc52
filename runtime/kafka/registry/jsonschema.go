package registry

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"
)

// declaredFields lists the top-level properties of a JSON Schema, including those that it takes
// from elsewhere through $ref, allOf, anyOf and oneOf.
func declaredFields(definition string, references map[string]string) ([]string, error) {
	w := fieldWalk{documents: map[string]any{}, followed: map[string]bool{}, fields: map[string]bool{}}
	texts := map[string]string{"": definition}
	maps.Copy(texts, references)
	for name, text := range texts {
		var document any
		if err := json.Unmarshal([]byte(text), &document); err != nil {
			return nil, fmt.Errorf("the JSON Schema is not JSON: %w", err)
		}
		w.documents[name] = document
	}
	w.visit("", w.documents[""])
	return slices.Sorted(maps.Keys(w.fields)), nil
}

type fieldWalk struct {
	documents map[string]any // by reference name; the root has none
	followed  map[string]bool
	fields    map[string]bool
}

func (w *fieldWalk) visit(document string, node any) {
	object, _ := node.(map[string]any)
	properties, _ := object["properties"].(map[string]any)
	for name := range properties {
		w.fields[name] = true
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		branches, _ := object[keyword].([]any)
		for _, branch := range branches {
			w.visit(document, branch)
		}
	}
	if ref, ok := object["$ref"].(string); ok {
		w.follow(document, ref)
	}
}

// follow passes over a $ref that leads nowhere. Its fields are still read where they are present.
func (w *fieldWalk) follow(document, ref string) {
	target, pointer, _ := strings.Cut(ref, "#")
	if target != "" {
		var found bool
		if document, found = w.find(target); !found {
			return
		}
	}
	if w.followed[document+"#"+pointer] {
		return
	}
	w.followed[document+"#"+pointer] = true
	if unescaped, err := url.PathUnescape(pointer); err == nil {
		pointer = unescaped
	}
	node := w.documents[document]
	for _, step := range strings.Split(pointer, "/")[1:] {
		object, _ := node.(map[string]any)
		node = object[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)]
	}
	w.visit(document, node)
}

// find allows for a $ref that is relative where the reference's name is absolute, or the reverse.
func (w *fieldWalk) find(target string) (string, bool) {
	if _, ok := w.documents[target]; ok {
		return target, true
	}
	for _, name := range slices.Sorted(maps.Keys(w.documents)) {
		if path.Base(name) == path.Base(target) {
			return name, true
		}
	}
	return "", false
}
