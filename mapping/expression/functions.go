package expression

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"cqlflow/codec"
	"cqlflow/codec/json"
)

func (p *Program) functions() map[string]function {
	functions := map[string]function{
		"abs":   {"n", 0, abs},
		"ceil":  {"n", 0, func(args ...any) (any, error) { return towards(args[0].(number), 1) }},
		"floor": {"n", 0, func(args ...any) (any, error) { return towards(args[0].(number), -1) }},
		"round": {"ni", 1, roundTo},
		"int":   {"u", 0, toInt},
		"float": {"u", 0, toNumber},
		"min":   {"", 0, p.extreme(-1)},
		"max":   {"", 0, p.extreme(1)},
		"sum":   {"a", 0, p.sum},
		"mean":  {"a", 0, p.mean},

		"string":      {"w", 0, p.toText},
		"len":         {"u", 0, length},
		"indexOf":     {"tt", 0, position(strings.Index)},
		"lastIndexOf": {"tt", 0, position(strings.LastIndex)},
		"join":        {"at", 1, p.join},
		"fromBase64":  {"t", 0, p.fromBase64},
		"toJSON":      {"w", 0, p.toJSON},
		"fromJSON":    {"t", 0, p.fromJSON},

		"date":     {"www", 2, p.date},
		"duration": {"t", 0, parseDuration},

		"concat": {"", 0, p.concat},
		"sort":   {"at", 1, p.sort},
		"uniq":   {"a", 0, p.uniq},
		"keys":   {"o", 0, eachMember(func(v *codec.Value) any { return string(v.Name) })},
		"values": {"o", 0, eachMember(wrap)},
	}
	for name, f := range stockFunctions {
		f.run = p.stock(name)
		functions[name] = f
	}
	return functions
}

var stockFunctions = map[string]function{
	"trim": {"tt", 1, nil}, "trimPrefix": {"tt", 0, nil}, "trimSuffix": {"tt", 0, nil},
	"upper": {"t", 0, nil}, "lower": {"t", 0, nil}, "hasPrefix": {"tt", 0, nil}, "hasSuffix": {"tt", 0, nil},
	"split": {"tti", 1, nil}, "splitAfter": {"tti", 1, nil}, "replace": {"ttti", 1, nil}, "repeat": {"ti", 0, nil},
	"toBase64": {"t", 0, nil}, "first": {"a", 0, nil}, "last": {"a", 0, nil}, "take": {"ai", 0, nil},
	"reverse": {"a", 0, nil},
}

func abs(args ...any) (any, error) {
	n := args[0].(number)
	return newNumber(new(big.Rat).Abs(n.value), n.scale)
}

func roundTo(args ...any) (any, error) {
	if len(args) == 1 {
		return round(args[0].(number), 0)
	}
	return round(args[0].(number), args[1].(int))
}

// toNumber is float(), which keeps every digit.
func toNumber(args ...any) (any, error) {
	switch x := args[0].(type) {
	case int, number:
		return x, nil
	case string:
		return parseNumber(strings.TrimSpace(x))
	}
	return nil, fmt.Errorf("%s is not a number", describe(args[0]))
}

func toInt(args ...any) (any, error) {
	x, err := toNumber(args...)
	n, ok := x.(number)
	if !ok {
		return x, err
	}
	if !n.value.IsInt() {
		return nil, fmt.Errorf("int() would drop the fraction of %s; use round(), floor() or ceil()", n)
	}
	return newNumber(n.value, 0)
}

// extreme returns min or max, of the arguments and of the items of those that are arrays.
func (p *Program) extreme(sign int) operation {
	return func(args ...any) (best any, err error) {
		if err := p.unwrapAll(args); err != nil {
			return nil, err
		}
		for _, arg := range args {
			items, ok := arg.([]any)
			if !ok {
				items = []any{arg}
			}
			if items, err = p.present(items); err != nil {
				return nil, err
			}
			for _, item := range items {
				if best == nil {
					best = item
				} else if order, err := p.order(item, best); err != nil {
					return nil, err
				} else if order == sign {
					best = item
				}
			}
		}
		return best, nil
	}
}

// present returns the items that are not nil, unwrapped.
func (p *Program) present(items []any) ([]any, error) {
	items = slices.DeleteFunc(slices.Clone(items), func(x any) bool { return x == nil })
	return items, p.unwrapAll(items)
}

func (p *Program) sum(args ...any) (total any, err error) {
	items, err := p.present(args[0].([]any))
	total = 0
	for i := 0; i < len(items) && err == nil; i++ {
		if total, err = p.calculate("+", total, items[i]); err == nil {
			total, err = p.unwrap(total) // to charge for its size
		}
	}
	return total, err
}

func (p *Program) mean(args ...any) (any, error) {
	items, err := p.present(args[0].([]any))
	if err != nil || len(items) == 0 {
		return nil, err
	}
	total, err := p.sum(items)
	if err != nil {
		return nil, err
	}
	return p.calculate("/", total, len(items))
}

// toText is string().
func (p *Program) toText(args ...any) (any, error) {
	x, err := p.unwrap(args[0])
	if err != nil {
		return nil, err
	}
	switch x := x.(type) {
	case string:
		return x, nil
	case blob:
		return string(x), nil
	case number:
		return x.text()
	case time.Duration:
		return x.String(), nil
	case time.Time:
		return x.In(p.formats.Zone).Format(timeLayout(args[0])), nil
	}
	return p.toJSON(x)
}

func timeLayout(x any) string {
	d, wrapped := x.(datum)
	switch {
	case wrapped && d.v.Kind == codec.Date:
		return time.DateOnly
	case wrapped && d.v.Kind == codec.Time:
		return "15:04:05.999999999"
	}
	return time.RFC3339Nano
}

func length(args ...any) (any, error) {
	switch x := args[0].(type) {
	case string:
		return utf8.RuneCountInString(x), nil
	case blob:
		return len(x), nil
	case []any:
		return len(x), nil
	case datum:
		return len(x.v.Items), nil
	}
	return nil, fmt.Errorf("%s has no length", describe(args[0]))
}

// position counts in characters, as len and slices do.
func position(index func(text, part string) int) operation {
	return func(args ...any) (any, error) {
		text := args[0].(string)
		at := index(text, args[1].(string))
		if at < 0 {
			return -1, nil
		}
		return utf8.RuneCountInString(text[:at]), nil
	}
}

func (p *Program) join(args ...any) (any, error) {
	items, err := p.present(args[0].([]any))
	for i := 0; i < len(items) && err == nil; i++ {
		items[i], err = p.toText(items[i])
	}
	if err != nil {
		return nil, err
	}
	args[0] = items
	return p.stock("join")(args...)
}

// fromBase64 gives bytes to a blob column, and text to any other.
func (p *Program) fromBase64(args ...any) (any, error) {
	out, err := p.stock("fromBase64")(args...)
	if err != nil {
		return nil, err
	}
	return datum{&codec.Value{Kind: codec.Raw, Bytes: []byte(out.(string))}}, nil
}

func (p *Program) toJSON(args ...any) (any, error) {
	v, err := p.toValue(args[0], 0)
	if err != nil {
		return nil, err
	}
	text, err := json.Append(nil, &v)
	return string(text), err
}

func (p *Program) fromJSON(args ...any) (any, error) {
	v, err := json.Parse([]byte(args[0].(string)))
	if err != nil {
		return nil, err
	}
	return wrap(&v), p.weigh(&v, 0)
}

func (p *Program) concat(args ...any) (any, error) {
	all := []any{}
	for i := range args {
		if args[i] == nil {
			continue
		}
		if err := p.convertArguments("concat", "a", args[i:i+1]); err != nil {
			return nil, err
		}
		all = append(all, args[i].([]any)...)
	}
	return all, nil
}

func (p *Program) sort(args ...any) (any, error) {
	if len(args) == 2 && args[1] != "asc" && args[1] != "desc" {
		return nil, fmt.Errorf("sort() takes the order 'asc' or 'desc', not %s", describe(args[1]))
	}
	items := slices.Clone(args[0].([]any))
	err := p.unwrapAll(items)
	slices.SortStableFunc(items, func(a, b any) (order int) {
		if err == nil {
			order, err = p.order(a, b)
		}
		return order
	})
	if len(args) == 2 && args[1] == "desc" {
		slices.Reverse(items)
	}
	return items, err
}

func (p *Program) uniq(args ...any) (any, error) {
	distinct := []any{}
	for _, item := range args[0].([]any) {
		seen, err := p.holds(distinct, item)
		if err != nil {
			return nil, err
		}
		if !seen {
			distinct = append(distinct, item)
		}
	}
	return distinct, nil
}

func eachMember(part func(*codec.Value) any) operation {
	return func(args ...any) (any, error) {
		members := args[0].(datum).v.Items
		items := make([]any, len(members))
		for i := range members {
			items[i] = part(&members[i])
		}
		return items, nil
	}
}
