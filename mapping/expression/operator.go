package expression

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"

	"cqlflow/codec"
)

// truth reads a condition, in which nil is false.
func truth(args ...any) (any, error) {
	switch args[0].(type) {
	case nil:
		return false, nil
	case bool:
		return args[0], nil
	}
	return nil, fmt.Errorf("%s is neither true nor false", describe(args[0]))
}

// arithmetic returns one of + - * / % **, which give nil if either side is nil.
func (p *Program) arithmetic(operator string) operation {
	return func(args ...any) (any, error) { return p.calculate(operator, args[0], args[1]) }
}

func (p *Program) calculate(operator string, a, b any) (any, error) {
	if a == nil || b == nil {
		return nil, nil
	}
	if x, y, ok := both[int](a, b); ok {
		if result, fits := computeInts(operator, x, y); fits {
			return result, nil
		}
	}
	if x, y, ok := numbers(a, b); ok {
		return compute(operator, x, y)
	}
	if x, y, ok := both[string](a, b); ok && operator == "+" {
		return x + y, nil
	}
	if result, ok, err := p.calculateTimes(operator, a, b); ok {
		return result, err
	}
	return nil, fmt.Errorf("cannot compute %s %s %s; convert with int(), float(), string() or date()",
		describe(a), operator, describe(b))
}

func both[T any](a, b any) (x, y T, ok bool) {
	x, first := a.(T)
	y, second := b.(T)
	return x, y, first && second
}

func numbers(a, b any) (x, y number, ok bool) {
	if x, ok = asNumber(a); ok {
		y, ok = asNumber(b)
	}
	return x, y, ok
}

// comparison returns one of == != < <= > >=. Nothing is less or greater than nil.
func (p *Program) comparison(operator string) operation {
	if operator == "==" || operator == "!=" {
		return func(args ...any) (any, error) {
			same, err := p.equal(args[0], args[1])
			return same == (operator == "=="), err
		}
	}
	less, orEqual := operator[0] == '<', len(operator) == 2
	return func(args ...any) (any, error) {
		if args[0] == nil || args[1] == nil {
			return false, nil
		}
		order, err := p.order(args[0], args[1])
		return order == 0 && orEqual || order != 0 && (order < 0) == less, err
	}
}

func (p *Program) order(a, b any) (int, error) {
	if x, y, ok := both[int](a, b); ok {
		return cmp.Compare(x, y), nil
	}
	if x, y, ok := both[string](a, b); ok {
		return cmp.Compare(x, y), nil
	}
	if x, y, ok := numbers(a, b); ok {
		return x.value.Cmp(y.value), nil
	}
	if x, y, ok := both[time.Duration](a, b); ok {
		return cmp.Compare(x, y), nil
	}
	if !isTime(a) && !isTime(b) {
		return 0, fmt.Errorf("cannot compare %s with %s; convert with int(), float() or string()", describe(a), describe(b))
	}
	x, err := p.instant(a)
	if err != nil {
		return 0, err
	}
	y, err := p.instant(b)
	return x.Compare(y), err
}

// equal compares unwrapped values. Those of different kinds differ.
func (p *Program) equal(a, b any) (bool, error) {
	if a == nil || b == nil {
		return a == nil && b == nil, nil
	}
	if x, y, ok := both[int](a, b); ok {
		return x == y, nil
	}
	if x, y, ok := numbers(a, b); ok {
		return x.value.Cmp(y.value) == 0, nil
	}
	if isTime(a) || isTime(b) {
		order, err := p.order(a, b)
		return order == 0, err
	}
	if x, y, ok := both[[]any](a, b); ok {
		return p.equalItems(x, y)
	}
	if x, y, ok := both[datum](a, b); ok {
		return p.equalMembers(x.v, y.v)
	}
	return a == b, nil
}

func (p *Program) equalWrapped(a, b any) (bool, error) {
	pair := [2]any{a, b}
	if err := p.unwrapAll(pair[:]); err != nil {
		return false, err
	}
	return p.equal(pair[0], pair[1])
}

func (p *Program) equalItems(a, b []any) (bool, error) {
	if len(a) != len(b) {
		return false, nil
	}
	for i := range a {
		if same, err := p.equalWrapped(a[i], b[i]); !same || err != nil {
			return false, err
		}
	}
	return true, nil
}

func (p *Program) equalMembers(a, b *codec.Value) (bool, error) {
	if len(a.Items) != len(b.Items) {
		return false, nil
	}
	if err := p.spend(len(a.Items) * len(b.Items)); err != nil {
		return false, err
	}
	for i := range a.Items {
		other := b.Member(string(a.Items[i].Name))
		if other == nil {
			return false, nil
		}
		if same, err := p.equalWrapped(wrap(&a.Items[i]), wrap(other)); !same || err != nil {
			return false, err
		}
	}
	return true, nil
}

// in looks for an item of an array, or a member's name.
func (p *Program) in(args ...any) (any, error) {
	switch within := args[1].(type) {
	case nil:
		return false, nil
	case []any:
		return p.holds(within, args[0])
	case datum:
		name, ok := args[0].(string)
		return ok && within.v.Member(name) != nil, nil
	}
	return nil, fmt.Errorf("in needs an array or an object, not %s", describe(args[1]))
}

func (p *Program) holds(items []any, x any) (bool, error) {
	for _, item := range items {
		if same, err := p.equalWrapped(x, item); same || err != nil {
			return same, err
		}
	}
	return false, nil
}

// span is from..to.
func (p *Program) span(args ...any) (any, error) {
	from, to, ok := both[int](args[0], args[1])
	if !ok {
		return nil, fmt.Errorf("a range needs whole numbers, not %s and %s", describe(args[0]), describe(args[1]))
	}
	if to < from {
		return []any{}, nil
	}
	count := int(min(uint64(to-from), maxSteps)) + 1
	if err := p.spend(count * 2); err != nil {
		return nil, err
	}
	items := make([]any, count)
	for i := range items {
		items[i] = from + i
	}
	return items, nil
}

var textTests = map[string]func(text, part string) bool{
	"contains": strings.Contains, "startsWith": strings.HasPrefix, "endsWith": strings.HasSuffix,
}

func textTest(operator string) operation { return testText(operator, textTests[operator]) }

// testText makes an operator of test, which is false if either side is nil.
func testText(operator string, test func(text, part string) bool) operation {
	return func(args ...any) (any, error) {
		if args[0] == nil || args[1] == nil {
			return false, nil
		}
		text, part, ok := both[string](args[0], args[1])
		if !ok {
			return nil, fmt.Errorf("%s needs text on both sides, not %s and %s", operator, describe(args[0]), describe(args[1]))
		}
		return test(text, part), nil
	}
}

func (r *rewriter) matches(n *ast.BinaryNode) ast.Node {
	literal, ok := n.Right.(*ast.StringNode)
	if !ok {
		return r.fail(n.Right, "the pattern of matches must be written in quotes")
	}
	pattern, err := regexp.Compile(literal.Value)
	if err != nil {
		return r.fail(literal, "%v", err)
	}
	test := func(text, _ string) bool { return pattern.MatchString(text) }
	return r.callNative(testText("matches", test), r.rewrite(n.Left), literal)
}
