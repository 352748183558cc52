package expression

import (
	"errors"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"cqlflow/codec"
	"cqlflow/codec/temporal"
)

// The machine holds nil, bool, int, number, string, blob, time.Time, time.Duration, []any and datum.
type (
	blob string
	// A datum is a value as the message gave it. It is unwrapped only to compute with, so that one
	// merely chosen by ?? or ?: converts to its column just as a plain field does. Objects stay so.
	datum struct{ v *codec.Value }
)

const secondsPerDay = 24 * 60 * 60

func wrap(v *codec.Value) any {
	if v.Kind == codec.Null || v.Kind == codec.Absent {
		return nil
	}
	return datum{v}
}

func asObject(x any) (*codec.Value, bool) {
	d, ok := x.(datum)
	return d.v, ok && d.v.Kind == codec.Object
}

// unwrap turns a datum into what operations compute with, and charges for its size.
func (p *Program) unwrap(x any) (any, error) {
	if d, ok := x.(datum); ok {
		var err error
		if x, err = p.native(d.v); err != nil {
			return nil, err
		}
	}
	steps := 1
	switch x := x.(type) {
	case string:
		steps += len(x) / bytesPerStep
	case blob:
		steps += len(x) / bytesPerStep
	case []any:
		steps += len(x)
	case datum:
		steps += len(x.v.Items)
	case number:
		steps += x.cost()
	}
	return x, p.spend(steps)
}

func (p *Program) unwrapAll(xs []any) (err error) {
	for i := range xs {
		if xs[i], err = p.unwrap(xs[i]); err != nil {
			return err
		}
	}
	return nil
}

func (p *Program) native(v *codec.Value) (any, error) {
	switch v.Kind {
	case codec.Bool:
		return v.Int != 0, nil
	case codec.Int, codec.Number, codec.Float32, codec.Float64:
		return numberOf(v)
	case codec.String, codec.Raw, codec.Enum:
		return string(v.Bytes), nil
	case codec.Bytes:
		return blob(v.Bytes), nil
	case codec.Instant:
		return time.Unix(v.Int, int64(v.Nanos)), nil
	case codec.LocalDateTime:
		return temporal.InZone(time.Unix(v.Int, int64(v.Nanos)).UTC(), p.formats.Zone), nil
	case codec.Date:
		return temporal.InZone(time.Unix(v.Int*secondsPerDay, 0).UTC(), p.formats.Zone), nil
	case codec.Time:
		return temporal.InZone(time.Unix(0, v.Int).UTC(), p.formats.Zone), nil
	case codec.Duration:
		if v.Months != 0 || v.Days != 0 {
			return nil, errors.New("a duration with months or days has no fixed length to compute with")
		}
		return time.Duration(v.Int), nil
	case codec.List:
		items := make([]any, len(v.Items))
		for i := range items {
			items[i] = wrap(&v.Items[i])
		}
		return items, nil
	}
	return datum{v}, nil
}

// toValue converts a result for the column's encoder.
func (p *Program) toValue(x any, depth int) (codec.Value, error) {
	switch x := x.(type) {
	case datum:
		return *x.v, p.weigh(x.v, depth)
	case bool:
		if x {
			return codec.Value{Kind: codec.Bool, Int: 1}, nil
		}
		return codec.Value{Kind: codec.Bool}, nil
	case int:
		return codec.Value{Kind: codec.Int, Int: int64(x)}, nil
	case number:
		text, err := x.text()
		return codec.Value{Kind: codec.Number, Bytes: []byte(text)}, errors.Join(err, p.spend(x.cost()))
	case string:
		if !utf8.ValidString(x) {
			return codec.Value{}, errors.New("the result is not valid UTF-8")
		}
		return codec.Value{Kind: codec.String, Bytes: []byte(x)}, p.spend(len(x) / bytesPerStep)
	case blob:
		return codec.Value{Kind: codec.Bytes, Bytes: []byte(x)}, p.spend(len(x) / bytesPerStep)
	case time.Time:
		return codec.Value{Kind: codec.Instant, Int: x.Unix(), Nanos: int32(x.Nanosecond())}, nil
	case time.Duration:
		return codec.Value{Kind: codec.Duration, Int: int64(x)}, nil
	case []any:
		return p.toList(x, depth)
	}
	return codec.Value{Kind: codec.Null}, nil
}

// stepsPerItem charges for the memory of a codec.Value.
const stepsPerItem = 8

var errTooDeep = fmt.Errorf("the result is nested more than %d levels deep", codec.MaxDepth)

func (p *Program) toList(items []any, depth int) (list codec.Value, err error) {
	if depth > codec.MaxDepth {
		return list, errTooDeep
	}
	if err := p.spend(len(items) * stepsPerItem); err != nil {
		return list, err
	}
	list = codec.Value{Kind: codec.List, Items: make([]codec.Value, len(items))}
	for i, item := range items {
		if list.Items[i], err = p.toValue(item, depth+1); err != nil {
			return list, err
		}
		list.Items[i].Name = nil
	}
	return list, nil
}

// weigh charges for all of v. Copies share their items, so a few of them can stand for a huge tree.
func (p *Program) weigh(v *codec.Value, depth int) error {
	if depth > codec.MaxDepth {
		return errTooDeep
	}
	for i := range v.Items {
		if err := p.weigh(&v.Items[i], depth+1); err != nil {
			return err
		}
	}
	return p.spend(1 + (len(v.Bytes)+len(v.Name))/bytesPerStep)
}

// newObject builds {name: value, ...} from names and values in turn.
func (p *Program) newObject(args ...any) (any, error) {
	object := &codec.Value{Kind: codec.Object}
	for i := 0; i < len(args); i += 2 {
		name, err := p.unwrap(args[i])
		if err != nil {
			return nil, err
		}
		text, ok := name.(string)
		if !ok {
			return nil, fmt.Errorf("a member's name must be text, not %s", describe(name))
		}
		member, err := p.toValue(args[i+1], 1)
		if err != nil {
			return nil, err
		}
		member.Name = []byte(text)
		object.Items = append(object.Items, member)
	}
	return datum{object}, p.spend(len(object.Items) * stepsPerItem)
}

// describe names an unwrapped value in an error.
func describe(x any) string {
	switch x := x.(type) {
	case nil:
		return "nil"
	case bool, int:
		return fmt.Sprint(x)
	case number:
		return x.String()
	case string:
		return strconv.Quote(Clip(x))
	case blob:
		return codec.Bytes.String()
	case time.Time:
		return codec.Instant.String()
	case time.Duration:
		return codec.Duration.String()
	case []any:
		return codec.List.String()
	}
	return codec.Object.String()
}

// Clip shortens text to what an error message may quote.
func Clip(text string) string {
	const limit = 60
	if end := byteOffset(text, limit); end < len(text) {
		return text[:end] + "..."
	}
	return text
}
