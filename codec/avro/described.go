package avro

import (
	"bytes"
	"slices"

	"cqlflow/codec"
	"cqlflow/codec/json"
	"cqlflow/codec/primitive"
)

// ParseForJSON reads an Avro schema that describes plain JSON payloads, as Pulsar's JSON schemas do.
// The schema supplies the field names, and says which values are times and enums.
func ParseForJSON(definition string) (codec.Schema, error) {
	root, err := parseAll(definition, nil)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(root.fields))
	for i, f := range root.fields {
		names[i] = string(f.name)
	}
	if !refinable(root, map[*node]bool{}) {
		return json.Typed(names), nil
	}
	return &describedSchema{json.Typed(names), root}, nil
}

// refinable reports whether a time or an enum can occur in n.
func refinable(n *node, seen map[*node]bool) bool {
	if n == nil || seen[n] {
		return false
	}
	seen[n] = true
	return n.kind == kindEnum || n.temporal() || refinable(n.element, seen) ||
		slices.ContainsFunc(n.branches, func(b *node) bool { return refinable(b, seen) }) ||
		slices.ContainsFunc(n.fields, func(f field) bool { return refinable(f.typ, seen) })
}

func (n *node) temporal() bool {
	k := n.logical.result
	return k == codec.Instant || k == codec.LocalDateTime || k == codec.Date || k == codec.Time
}

type describedSchema struct {
	plain codec.Schema
	root  *node
}

func (s *describedSchema) NewReader(selection codec.Selection) codec.Reader {
	r := &describedReader{plain: s.plain.NewReader(selection), root: s.root}
	for _, name := range selection.Fields {
		r.positions = append(r.positions, s.root.fieldIndex(name))
	}
	return r
}

type describedReader struct {
	plain     codec.Reader
	root      *node
	positions []int // of each selected field in root, or -1
}

func (r *describedReader) Read(data []byte) (*codec.Decoded, error) {
	decoded, err := r.plain.Read(data)
	if err != nil || decoded.Null {
		return decoded, err
	}
	for i, at := range r.positions {
		if at < 0 {
			continue
		}
		f := r.root.fields[at]
		if err := refine(f.typ, &decoded.Fields[i]); err != nil {
			return nil, primitive.InField(f.name, err)
		}
	}
	if err := refine(r.root, &decoded.Whole); err != nil {
		return nil, err
	}
	return decoded, nil
}

// refine gives the JSON value v the meaning that n declares. Nothing makes a producer follow its
// schema, so a value of another shape is left as it is. Refining twice changes nothing.
func refine(n *node, v *codec.Value) error {
	switch {
	case n.kind == kindUnion:
		if only := n.onlyBranch(); only != nil {
			return refine(only, v)
		}
	case n.temporal():
		return refineTime(n, v)
	case n.kind == kindEnum && v.Kind == codec.String:
		if i := slices.IndexFunc(n.symbols, func(s []byte) bool { return bytes.Equal(s, v.Bytes) }); i >= 0 {
			v.Kind, v.Int, v.Untyped = codec.Enum, int64(i), false
		}
	case n.kind == kindRecord && v.Kind == codec.Object:
		return refineRecord(n, v.Items)
	case n.kind == kindArray && v.Kind == codec.List, n.kind == kindMap && v.Kind == codec.Object:
		for i := range v.Items {
			if err := refine(n.element, &v.Items[i]); err != nil {
				return primitive.InItem(i, err)
			}
		}
	}
	return nil
}

func refineRecord(n *node, members []codec.Value) error {
	for i := range members {
		name := members[i].Name
		at := slices.IndexFunc(n.fields, func(f field) bool { return bytes.Equal(f.name, name) })
		if at < 0 {
			continue
		}
		if err := refine(n.fields[at].typ, &members[i]); err != nil {
			return primitive.InField(name, err)
		}
	}
	return nil
}

// onlyBranch returns the one branch of a union that is not null. JSON does not say which of
// several was written, so then it returns nil.
func (n *node) onlyBranch() (only *node) {
	for _, branch := range n.branches {
		if branch.kind == kindNull {
			continue
		}
		if only != nil {
			return nil
		}
		only = branch
	}
	return only
}
