package expression

import (
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"cqlflow/codec"
)

var roots = []string{"key", "value", "header", "meta"}

// referenceOf recognises a root followed by constant names, and reports a ?. among them.
func referenceOf(node ast.Node) (reference Reference, optional, ok bool) {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return Reference{Root: n.Value}, false, slices.Contains(roots, n.Value)
	case *ast.ChainNode:
		return referenceOf(n.Node)
	case *ast.MemberNode:
		name, constant := n.Property.(*ast.StringNode)
		if !constant || name.Value == "" {
			return Reference{}, false, false
		}
		reference, optional, ok = referenceOf(n.Node)
		if reference.Path != "" {
			reference.Path += "."
		}
		reference.Path += name.Value
		return reference, optional || n.Optional, ok
	}
	return Reference{}, false, false
}

// columnOf recognises the name of a column, in an expression over a row.
func (r *rewriter) columnOf(node ast.Node) (string, bool) {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return n.Value, r.options.Columns && !slices.Contains(r.variables, n.Value)
	case *ast.MemberNode:
		owner, named := n.Node.(*ast.IdentifierNode)
		if name, constant := n.Property.(*ast.StringNode); named && constant && owner.Value == "$env" {
			return name.Value, r.options.Columns
		}
	}
	return "", false
}

// operand rewrites n, guarding all that it reads if guard is set. With members, a whole key or
// value is read as an object.
func (r *rewriter) operand(n ast.Node, guard, members bool) ast.Node {
	outer := r.guarded
	defer func() { r.guarded = outer }()
	r.guarded = outer || guard
	if _, whole := n.(*ast.IdentifierNode); whole {
		return r.access(n, members)
	}
	return r.rewrite(n)
}

// access rewrites a name, or a member of something.
func (r *rewriter) access(node ast.Node, members bool) ast.Node {
	if name, ok := r.columnOf(node); ok {
		return r.read(node, Reference{Root: name}, r.guarded)
	}
	if reference, optional, ok := referenceOf(node); ok && !r.options.Columns {
		reference.Members = members
		return r.read(node, reference, optional || r.guarded)
	}
	switch n := node.(type) {
	case *ast.ChainNode:
		return r.operand(n.Node, true, false)
	case *ast.MemberNode:
		return r.callNative(r.program.member(r.guarded), r.operand(n.Node, false, true), r.rewrite(n.Property))
	}
	name := node.(*ast.IdentifierNode)
	if slices.Contains(r.variables, name.Value) {
		return name
	}
	if at := byteOffset(r.text, name.Location().From); at > 0 && r.text[at-1] == '-' {
		return r.fail(node, `unknown name %s; a field with a hyphen is written "value.a-b" as a whole source, `+
			`or value['a-b'] in an expression`, name.Value)
	}
	return r.fail(node, "unknown name %s; an expression reads key, value, header and meta, and text goes in single quotes",
		name.Value)
}

func (r *rewriter) read(node ast.Node, reference Reference, guarded bool) ast.Node {
	lookup, err := r.options.Bind(reference)
	if err != nil {
		return r.fail(node, "%v", err)
	}
	p := r.program
	absent, unknown := &MissingError{Name: reference.String()}, &MissingError{Name: reference.String(), Unknown: true}
	return r.call(func(...any) (any, error) {
		v, err := lookup()
		switch {
		case err != nil:
			return nil, err
		case v == Unknown:
			return nil, p.missing(unknown, guarded)
		case v.Kind == codec.Absent:
			return nil, p.missing(absent, guarded)
		}
		return wrap(v), nil
	})
}

// member returns the operation x[key]. Any member of nil is nil.
func (p *Program) member(guarded bool) operation {
	return func(args ...any) (any, error) {
		if args[0] == nil || args[1] == nil {
			return nil, nil
		}
		name, named := args[1].(string)
		index, indexed := args[1].(int)
		if object, ok := asObject(args[0]); ok && named {
			if v := object.Member(name); v != nil {
				return wrap(v), nil
			}
			return nil, p.missing(&MissingError{Name: "the member " + describe(name)}, guarded)
		}
		if items, ok := args[0].([]any); ok && indexed {
			if -len(items) <= index && index < len(items) {
				return items[(index+len(items))%len(items)], nil
			}
			return nil, p.missing(&MissingError{Name: fmt.Sprintf("item %d", index)}, guarded)
		}
		return nil, fmt.Errorf("%s has no member %s", describe(args[0]), describe(args[1]))
	}
}

// slice is x[from:to], on the items of an array or the characters of text.
func slice(args ...any) (any, error) {
	switch x := args[0].(type) {
	case nil:
		return nil, nil
	case []any:
		return cut(x, args[1], args[2])
	case string:
		runes, err := cut([]rune(x), args[1], args[2])
		return string(runes), err
	}
	return nil, fmt.Errorf("%s cannot be sliced", describe(args[0]))
}

func cut[T any](items []T, from, to any) ([]T, error) {
	ends := [2]int{0, len(items)}
	for i, end := range [2]any{from, to} {
		if end == nil {
			continue
		}
		at, ok := end.(int)
		if !ok {
			return nil, fmt.Errorf("a slice needs whole numbers, not %s", describe(end))
		}
		if at < 0 {
			at += len(items)
		}
		ends[i] = max(0, min(at, len(items)))
	}
	return items[min(ends[0], ends[1]):ends[1]], nil
}
