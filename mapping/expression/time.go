package expression

import (
	"errors"
	"fmt"
	"time"

	"github.com/expr-lang/expr/ast"
	"github.com/lestrrat-go/strftime"

	"cqlflow/codec/temporal"
)

func isTime(x any) bool {
	_, ok := x.(time.Time)
	return ok
}

// instant reads a time as a timestamp column would: a logical time, text in the topic's format, or
// a count of its unit. x may still be wrapped, which lets a JSON number be read by its digits.
func (p *Program) instant(x any) (time.Time, error) {
	d, wrapped := x.(datum)
	x, err := p.unwrap(x)
	if err != nil {
		return time.Time{}, err
	}
	if n, ok := x.(number); ok && n.value.IsInt() && n.value.Num().IsInt64() {
		x = int(n.value.Num().Int64())
	}
	switch x := x.(type) {
	case time.Time:
		return x, nil
	case string:
		return p.formats.Timestamp.Instant([]byte(x))
	case int:
		if wrapped && d.v.Untyped {
			return p.formats.Timestamp.Instant(fmt.Append(nil, x))
		}
		return temporal.FromUnits(int64(x), p.formats.Unit)
	}
	return time.Time{}, fmt.Errorf("%s is not a time", describe(x))
}

var errLongDuration = errors.New("a duration must be under 292 years")

// calculateTimes handles the operands that involve times and durations, and reports whether it did.
func (p *Program) calculateTimes(operator string, a, b any) (result any, ok bool, err error) {
	if operator != "+" && operator != "-" {
		return nil, false, nil
	}
	if x, y, ok := both[time.Time](a, b); ok && operator == "-" {
		if d := x.Sub(y); y.Add(d).Equal(x) {
			return d, true, nil
		}
		return nil, true, errLongDuration
	}
	if x, y, ok := both[time.Duration](a, b); ok {
		if d, fits := computeInts(operator, int(x), int(y)); fits {
			return time.Duration(d), true, nil
		}
		return nil, true, errLongDuration
	}
	if isTime(b) && operator == "+" {
		a, b = b, a
	}
	d, ok := b.(time.Duration)
	if !ok {
		return nil, false, nil
	}
	if operator == "-" {
		d = -d
	}
	t, err := p.instant(a)
	return t.Add(d), true, err
}

// date is date(x), or date(text, layout) and date(text, layout, zone) with a Go layout.
func (p *Program) date(args ...any) (any, error) {
	if len(args) == 1 {
		return p.instant(args[0])
	}
	if err := p.convertArguments("date", "ttt", args); err != nil {
		return nil, err
	}
	zone := p.formats.Zone
	if len(args) == 3 {
		var err error
		if zone, err = temporal.ParseZone(Clip(args[2].(string))); err != nil {
			return nil, err
		}
	}
	t, err := time.ParseInLocation(args[1].(string), args[0].(string), zone)
	if err != nil {
		return nil, fmt.Errorf("%s does not fit the layout %s", describe(args[0]), describe(args[1]))
	}
	return t, nil
}

func parseDuration(args ...any) (any, error) {
	d, err := time.ParseDuration(args[0].(string))
	if err != nil {
		return nil, fmt.Errorf("%s is not a duration such as 1h30m", describe(args[0]))
	}
	return d, nil
}

func (r *rewriter) strftime(at ast.Node, args []ast.Node) ast.Node {
	if len(args) != 2 {
		return r.fail(at, "strftime takes a time and a pattern, as in strftime(value.at, '%%Y-%%m-%%d')")
	}
	literal, ok := args[1].(*ast.StringNode)
	if !ok {
		return r.fail(args[1], "the pattern of strftime must be written in quotes")
	}
	pattern, err := strftime.New(literal.Value,
		strftime.WithMilliseconds('L'), strftime.WithMicroseconds('f'), strftime.WithUnixSeconds('s'))
	if err != nil {
		return r.fail(literal, "strftime cannot use the pattern %s: %v", describe(literal.Value), err)
	}
	p := r.program
	return r.call(func(args ...any) (any, error) {
		if args[0] == nil {
			return nil, nil
		}
		t, err := p.instant(args[0])
		if err != nil {
			return nil, err
		}
		return pattern.FormatString(t.In(p.formats.Zone)), nil
	}, r.rewrite(args[0]))
}
