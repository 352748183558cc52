package expression

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/conf"
)

// An operation is what a rewritten node calls with the values of its operands.
type operation func(args ...any) (any, error)

// A rewriter copies a parsed tree into one that computes only through operations.
type rewriter struct {
	program *Program
	options Options
	config  *conf.Config
	text    string

	variables []string // of the enclosing lets
	guarded   bool     // a missing field is nil here
	nodes     int
	err       *SyntaxError
}

func (r *rewriter) fail(at ast.Node, format string, args ...any) ast.Node {
	if r.err == nil {
		r.err = &SyntaxError{Offset: byteOffset(r.text, at.Location().From), Message: fmt.Sprintf(format, args...)}
	}
	return &ast.NilNode{}
}

// call returns a node that applies f to operands that are already rewritten.
func (r *rewriter) call(f operation, operands ...ast.Node) ast.Node {
	name := strconv.Itoa(len(r.config.Functions))
	r.config.Functions[name] = &builtin.Function{Name: name, Func: f}
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: operands}
}

// callNative is call for an f that takes its arguments unwrapped.
func (r *rewriter) callNative(f operation, operands ...ast.Node) ast.Node {
	p := r.program
	return r.call(func(args ...any) (any, error) {
		if err := p.unwrapAll(args); err != nil {
			return nil, err
		}
		return f(args...)
	}, operands...)
}

func (r *rewriter) rewriteAll(nodes []ast.Node) []ast.Node {
	out := make([]ast.Node, len(nodes))
	for i, n := range nodes {
		out[i] = r.rewrite(n)
	}
	return out
}

func (r *rewriter) rewrite(node ast.Node) ast.Node {
	// The parser shares the middle of a < b < c, so a copy can outgrow the limit that it checked.
	if r.nodes++; r.nodes > maxNodes {
		return r.fail(node, "the expression has more than %d parts", maxNodes)
	}
	switch n := node.(type) {
	case *ast.NilNode, *ast.BoolNode, *ast.StringNode, *ast.IntegerNode:
		return n
	case *ast.FloatNode:
		return r.decimal(n)
	case *ast.BytesNode:
		return &ast.ConstantNode{Value: blob(n.Value)}
	case *ast.IdentifierNode, *ast.MemberNode, *ast.ChainNode:
		return r.access(n, false)
	case *ast.PointerNode:
		if n.Name != "" && n.Name != "index" && n.Name != "acc" {
			return r.fail(n, "#%s is unknown; write #.%[1]s for a field of the item", n.Name)
		}
		return n
	case *ast.SliceNode:
		return r.callNative(slice, r.operand(n.Node, n.Optional, false), r.bound(n.From), r.bound(n.To))
	case *ast.UnaryNode:
		return r.unary(n)
	case *ast.BinaryNode:
		return r.binary(n)
	case *ast.ConditionalNode:
		return &ast.ConditionalNode{Cond: r.condition(n.Cond), Exp1: r.rewrite(n.Exp1), Exp2: r.rewrite(n.Exp2)}
	case *ast.VariableDeclaratorNode:
		return r.let(n)
	case *ast.ArrayNode:
		return &ast.ArrayNode{Nodes: r.rewriteAll(n.Nodes)}
	case *ast.MapNode:
		return r.object(n)
	case *ast.BuiltinNode:
		return r.function(n, n.Name, n.Arguments)
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
			return r.function(n, callee.Value, n.Arguments)
		}
		return r.fail(n, "values have no methods; call a function, as in upper(value.name)")
	}
	return r.fail(node, `";" may only follow a let`)
}

// decimal reads a literal again from the text, because the parser has rounded it to a float64.
func (r *rewriter) decimal(n *ast.FloatNode) ast.Node {
	text := r.text[byteOffset(r.text, n.Location().From):byteOffset(r.text, n.Location().To)]
	value, err := parseNumber(strings.ReplaceAll(text, "_", ""))
	if err != nil {
		return r.fail(n, "%v", err)
	}
	return &ast.ConstantNode{Value: value}
}

func (r *rewriter) bound(n ast.Node) ast.Node {
	if n == nil {
		return &ast.NilNode{}
	}
	return r.rewrite(n)
}

func (r *rewriter) let(n *ast.VariableDeclaratorNode) ast.Node {
	if slices.Contains(roots, n.Name) {
		return r.fail(n, "%s cannot be the name of a variable", n.Name)
	}
	value := r.rewrite(n.Value)
	r.variables = append(r.variables, n.Name)
	body := r.rewrite(n.Expr)
	r.variables = r.variables[:len(r.variables)-1]
	return &ast.VariableDeclaratorNode{Name: n.Name, Value: value, Expr: body}
}

func (r *rewriter) object(n *ast.MapNode) ast.Node {
	var operands []ast.Node
	for _, node := range n.Pairs {
		pair := node.(*ast.PairNode)
		operands = append(operands, r.rewrite(pair.Key), r.rewrite(pair.Value))
	}
	return r.call(r.program.newObject, operands...)
}

// condition rewrites n to yield a Go bool, which the machine's jumps need.
func (r *rewriter) condition(n ast.Node) ast.Node {
	return r.callNative(truth, r.rewrite(n))
}

// clauses rewrites a whole condition, marking each operand of its outermost && for Possible.
func (r *rewriter) clauses(node ast.Node) ast.Node {
	if n, ok := node.(*ast.BinaryNode); ok && (n.Operator == "&&" || n.Operator == "and") {
		return &ast.BinaryNode{Operator: "&&", Left: r.clauses(n.Left), Right: r.clauses(n.Right)}
	}
	switch node.(type) {
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.ArrayNode, *ast.MapNode:
		return r.fail(node, "a condition must be true or false, as in value.kind == 'order'")
	}
	p := r.program
	return r.call(func(args ...any) (any, error) {
		excused := p.lenient && p.sawUnknown
		p.sawUnknown = false
		return excused || args[0] == true, nil
	}, r.condition(node))
}

func (r *rewriter) unary(n *ast.UnaryNode) ast.Node {
	if n.Operator == "!" || n.Operator == "not" {
		return &ast.UnaryNode{Operator: "!", Node: r.condition(n.Node)}
	}
	return r.callNative(r.program.arithmetic(n.Operator), &ast.IntegerNode{}, r.rewrite(n.Node))
}

func (r *rewriter) binary(n *ast.BinaryNode) ast.Node {
	p := r.program
	var f operation
	switch n.Operator {
	case "&&", "and", "||", "or":
		return &ast.BinaryNode{Operator: n.Operator, Left: r.condition(n.Left), Right: r.condition(n.Right)}
	case "??":
		return &ast.BinaryNode{Operator: "??", Left: r.operand(n.Left, true, false), Right: r.rewrite(n.Right)}
	case "in":
		return r.callNative(p.in, r.rewrite(n.Left), r.operand(n.Right, false, true))
	case "matches":
		return r.matches(n)
	case "==", "!=", "<", "<=", ">", ">=":
		if isHeader(n.Left) && isNumber(n.Right) || isNumber(n.Left) && isHeader(n.Right) {
			return r.fail(n, "a header is text; quote the number, or convert the header with int()")
		}
		f = p.comparison(n.Operator)
	case "contains", "startsWith", "endsWith":
		f = textTest(n.Operator)
	case "..":
		f = p.span
	default:
		f = p.arithmetic(n.Operator)
	}
	return r.callNative(f, r.rewrite(n.Left), r.rewrite(n.Right))
}

func isHeader(n ast.Node) bool {
	reference, _, ok := referenceOf(n)
	return ok && reference.Root == "header"
}

func isNumber(n ast.Node) bool {
	switch n.(type) {
	case *ast.IntegerNode, *ast.FloatNode:
		return true
	}
	return false
}
