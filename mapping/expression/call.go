package expression

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
)

// A function gives nil if any argument is nil, unless it is variadic.
type function struct {
	// parameters has a letter for each: t text, i whole number, n number, a array, o object,
	// u anything unwrapped, w anything as it is. It is empty for a variadic function.
	parameters string
	optional   int // how many of the last parameters may be left out
	run        operation
}

// predicates are expr's functions that run their second argument on each item, with whether that
// argument is a condition.
var predicates = map[string]bool{
	"all": true, "any": true, "none": true, "one": true, "count": true, "filter": true, "find": true,
	"findIndex": true, "findLast": true, "findLastIndex": true, "map": false, "reduce": false,
}

func (r *rewriter) function(at ast.Node, name string, args []ast.Node) ast.Node {
	if _, ok := predicates[name]; ok {
		return r.predicate(name, args)
	}
	functions := r.program.functions()
	f, known := functions[name]
	switch {
	case name == "strftime":
		return r.strftime(at, args)
	case name == "now":
		return r.fail(at, "now() makes a UUID and must be the whole source; meta.publishTime is a time to compute with")
	case name == "sum" && len(args) == 2:
		return r.call(r.program.checked(name, f), r.predicate("map", args))
	case name == "get" && len(args) == 2:
		return r.operand(&ast.MemberNode{Node: args[0], Property: args[1]}, true, false)
	case !known:
		names := slices.AppendSeq(slices.Collect(maps.Keys(functions)), maps.Keys(predicates))
		names = append(names, "get", "strftime")
		slices.Sort(names)
		return r.fail(at, "%s() is not available; the functions are %s", name, strings.Join(names, ", "))
	case len(args) < max(1, len(f.parameters)-f.optional):
		return r.fail(at, "%s() needs more arguments", name)
	case f.parameters != "" && len(args) > len(f.parameters):
		return r.fail(at, "%s() has too many arguments", name)
	}
	operands := make([]ast.Node, len(args))
	for i, arg := range args {
		operands[i] = r.operand(arg, false, f.parameters == "o")
	}
	return r.call(r.program.checked(name, f), operands...)
}

func (r *rewriter) predicate(name string, args []ast.Node) ast.Node {
	p := r.program
	var body ast.Node = &ast.PointerNode{}
	if len(args) > 1 {
		body = args[1].(*ast.PredicateNode).Node
	}
	if predicates[name] {
		body = r.condition(body)
	} else {
		body = r.rewrite(body)
	}
	items := r.call(p.checked(name, function{parameters: "a", run: first}), r.rewrite(args[0]))
	loop := &ast.BuiltinNode{Name: name, Arguments: []ast.Node{
		&ast.BinaryNode{Operator: "??", Left: items, Right: &ast.ArrayNode{}}, &ast.PredicateNode{Node: body},
	}}
	if len(args) > 2 {
		loop.Arguments = append(loop.Arguments, r.rewrite(args[2]))
	}
	if name != "map" && name != "filter" {
		return loop
	}
	// A null array stays null, since an empty one would be written and so clear the column.
	variable := &ast.IdentifierNode{Value: "#items"}
	loop.Arguments[0] = variable
	return &ast.VariableDeclaratorNode{Name: variable.Value, Value: items, Expr: &ast.ConditionalNode{
		Cond: &ast.BinaryNode{Operator: "==", Left: variable, Right: &ast.NilNode{}}, Exp1: &ast.NilNode{}, Exp2: loop,
	}}
}

func first(args ...any) (any, error) { return args[0], nil }

// checked returns f behind the checks of its parameters.
func (p *Program) checked(name string, f function) operation {
	if f.parameters == "" {
		return f.run
	}
	return func(args ...any) (any, error) {
		if slices.Contains(args, nil) {
			return nil, nil
		}
		if err := p.convertArguments(name, f.parameters, args); err != nil {
			return nil, err
		}
		return f.run(args...)
	}
}

func (p *Program) convertArguments(name, parameters string, args []any) error {
	for i := range args {
		if parameters[i] == 'w' {
			continue
		}
		x, err := p.unwrap(args[i])
		if err != nil {
			return err
		}
		ok, wanted := true, ""
		switch args[i] = x; parameters[i] {
		case 't':
			_, ok = x.(string)
			wanted = "text"
		case 'i':
			_, ok = x.(int)
			wanted = "a whole number"
		case 'n':
			args[i], ok = asNumber(x)
			wanted = "a number"
		case 'a':
			_, ok = x.([]any)
			wanted = "an array"
		case 'o':
			_, ok = asObject(x)
			wanted = "an object"
		}
		if !ok {
			return fmt.Errorf("%s() needs %s, not %s", name, wanted, describe(x))
		}
	}
	return nil
}

// stock returns one of expr's own functions, for those that compute no numbers.
func (p *Program) stock(name string) operation {
	f := builtin.Builtins[builtin.Index[name]]
	return func(args ...any) (out any, err error) {
		switch {
		case f.Fast != nil:
			out = f.Fast(args[0])
		case f.Safe != nil:
			out, _, err = f.Safe(uint(maxSteps-p.steps), args...)
		default:
			out, err = f.Func(args...)
		}
		if err != nil && err.Error() == "memory budget exceeded" { // which expr does not export
			err = errTooCostly
		}
		if err != nil {
			return nil, fmt.Errorf("%s(): %w", name, err)
		}
		if parts, ok := out.([]string); ok {
			items := make([]any, len(parts))
			for i, part := range parts {
				items[i] = part
			}
			out = items
		}
		if _, wrapped := out.(datum); wrapped {
			return out, nil
		}
		return p.unwrap(out) // to charge for its size
	}
}
