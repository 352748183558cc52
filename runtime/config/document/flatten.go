package document

import (
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"
)

// A flattener walks a tree, following aliases, within limits that a cycle or a bomb of them hits.
type flattener struct {
	entries      []Entry
	nodes, bytes int
}

func flatten(root *yaml.Node) ([]Entry, *Error) {
	if root == nil {
		return nil, nil
	}
	if root.Kind != yaml.MappingNode {
		return nil, &Error{root.Line, "expected keys and values, as in `contactPoints: 127.0.0.1` (with a space after the colon)"}
	}
	var f flattener
	if err := f.members("", root, map[string]bool{}, 0); err != nil {
		return nil, err
	}
	return f.entries, nil
}

// visit counts a node and returns what it stands for.
func (f *flattener) visit(n *yaml.Node, depth int) (*yaml.Node, *Error) {
	line := n.Line
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	f.nodes++
	f.bytes += len(n.Value)
	switch {
	case depth > maxDepth:
		return nil, &Error{line, fmt.Sprintf("keys are nested more than %d deep, or an anchor contains itself", maxDepth)}
	case f.nodes > maxNodes || f.bytes > 4*MaxBytes:
		return nil, &Error{line, fmt.Sprintf("the file expands to more than %d keys and values, or 4 MiB", maxNodes)}
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" && n.Kind == yaml.ScalarNode && (n.Value == "" || !strings.HasPrefix(n.Tag, "!!")):
		return nil, &Error{line, "a value that starts with ! is a YAML tag; put it in quotes"}
	case n.Anchor != "" && isNull(n) && n.Value == "":
		return nil, &Error{line, "a value that starts with & is a YAML anchor; put it in quotes"}
	}
	return n, nil
}

// members adds a map's own keys, then those it merges. Keys that are taken already are left out.
func (f *flattener) members(parent string, m *yaml.Node, taken map[string]bool, depth int) *Error {
	var merged []*yaml.Node
	lines := map[string]int{}
	for i := 0; i+1 < len(m.Content); i += 2 {
		key, err := f.visit(m.Content[i], depth)
		if err != nil {
			return err
		}
		e := Entry{Key: strings.TrimSpace(key.Value), Parent: parent, Line: m.Content[i].Line, Repeats: lines[key.Value]}
		if parent != "" {
			e.Key = parent + "." + e.Key
		}
		switch {
		case key.Kind != yaml.ScalarNode:
			return &Error{e.Line, "a key must be text; put quotes round a value that starts with {"}
		case len(e.Key) > maxKeyLength:
			return keyTooLong(e.Line)
		case key.Tag == "!!merge":
			merged = append(merged, m.Content[i+1])
		case e.Repeats > 0:
			f.entries = append(f.entries, e)
		case !taken[key.Value]:
			taken[key.Value], lines[key.Value] = true, e.Line
			if err := f.value(e, m.Content[i+1], depth); err != nil {
				return err
			}
		}
	}
	return f.merge(parent, merged, taken, depth+1)
}

func (f *flattener) merge(parent string, sources []*yaml.Node, taken map[string]bool, depth int) *Error {
	for _, source := range sources {
		n, err := f.visit(source, depth)
		switch {
		case err != nil:
		case n.Kind == yaml.MappingNode:
			err = f.members(parent, n, taken, depth)
		case n.Kind == yaml.SequenceNode:
			err = f.merge(parent, n.Content, taken, depth+1)
		default:
			err = &Error{source.Line, "<< merges a map, or a list of maps"}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *flattener) value(e Entry, n *yaml.Node, depth int) *Error {
	n, err := f.visit(n, depth)
	switch {
	case err != nil:
		return err
	case n.Kind == yaml.MappingNode:
		e.Shape = Heading
		f.entries = append(f.entries, e)
		return f.members(e.Key, n, map[string]bool{}, depth+1)
	case n.Kind == yaml.SequenceNode:
		if e.Shape, e.Text, err = f.list(n, depth); err != nil {
			return err
		}
	case isNull(n):
		e.Shape = Heading
	default:
		e.Text = n.Value
	}
	f.entries = append(f.entries, e)
	return nil
}

func (f *flattener) list(n *yaml.Node, depth int) (Shape, string, *Error) {
	var items []string
	for _, item := range n.Content {
		item, err := f.visit(item, depth)
		switch {
		case err != nil:
			return 0, "", err
		case item.Kind != yaml.ScalarNode:
			return Complex, "", nil
		case !isNull(item):
			items = append(items, item.Value)
		}
	}
	return List, strings.Join(items, ", "), nil
}

func keyTooLong(line int) *Error {
	return &Error{line, fmt.Sprintf("a key is longer than %d characters", maxKeyLength)}
}
