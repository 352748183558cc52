package json

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"cqlflow/codec"
	"cqlflow/codec/primitive"
)

var (
	errRequired    = errors.New("it is null or missing, but has no default and is not optional")
	errTooManyKept = fmt.Errorf("with its defaults and nulls it holds more than %d values", codec.MaxItems)
)

// convert turns v, as parsed, into the value of type t that it stands for. Like JsonConverter, it
// gives the default for an explicit null too. Unlike it, it never truncates or coerces.
func (p *parser) convert(t *connectType, v *codec.Value) error {
	v.Untyped = false
	if v.Kind == codec.Absent || v.Kind == codec.Null {
		return p.convertNull(t, v)
	}
	switch {
	case t.kind == connectBoolean && v.Kind == codec.Bool, t.kind == connectString && v.Kind == codec.String:
		return nil
	case t.kind == connectFloat || t.kind == connectDouble:
		return convertFloat(t, v)
	case t.kind == connectBytes && v.Kind == codec.String:
		return p.convertBytes(v)
	case t.kind == connectDecimal && v.Kind == codec.String:
		return p.convertDecimal(t.scale, v)
	case t.kind == connectDecimal && v.Kind == codec.Number:
		return nil
	case t.kind == connectArray && v.Kind == codec.List:
		return p.convertItems(t.items, v.Items)
	case t.kind == connectMap && v.Kind == codec.Object:
		return p.convertItems(t.items, v.Items)
	case t.kind == connectMap && v.Kind == codec.List:
		return p.convertPairs(t, v)
	case t.kind == connectStruct && v.Kind == codec.Object:
		return p.convertStruct(t, v)
	case v.Kind == codec.Number:
		return convertInteger(t, v)
	}
	return mismatch(t, v)
}

func mismatch(t *connectType, v *codec.Value) error {
	if v.Kind == codec.Number {
		return fmt.Errorf("%s is not a valid %s", excerpt(v.Bytes), t.typeName)
	}
	return fmt.Errorf("expected %s, found %s", t.typeName, v.Kind)
}

func (p *parser) convertNull(t *connectType, v *codec.Value) error {
	name := v.Name
	switch {
	case t.fallback.Kind != codec.Absent:
		*v = t.fallback
	case t.optional:
		*v = codec.Value{Kind: codec.Null}
	default:
		return errRequired
	}
	v.Name = name
	return p.countFilled(v)
}

// countFilled charges for a value that the message did not spell out. A small message could
// otherwise multiply a large default into an enormous row.
func (p *parser) countFilled(v *codec.Value) error {
	if err := p.countMade(len(v.Name) + len(v.Bytes)); err != nil {
		return err
	}
	for i := range v.Items {
		if err := p.countFilled(&v.Items[i]); err != nil {
			return err
		}
	}
	return nil
}

// countMade charges for one value with so many bytes of text.
func (p *parser) countMade(size int) error {
	if p.count += 1 + size/primitive.BytesPerValue; p.count > codec.MaxItems {
		return errTooManyKept
	}
	return nil
}

var integerBits = [connectTimestamp + 1]int{
	connectInt8: 8, connectInt16: 16, connectInt32: 32, connectInt64: 64,
	connectDate: 32, connectTime: 32, connectTimestamp: 64,
}

func convertInteger(t *connectType, v *codec.Value) error {
	const millisPerDay = secondsPerDay * 1000
	bits := integerBits[t.kind]
	n, err := strconv.ParseInt(string(v.Bytes), 10, bits)
	if bits == 0 || err != nil || t.kind == connectTime && (n < 0 || n >= millisPerDay) {
		return mismatch(t, v)
	}
	*v = codec.Value{Kind: codec.Int, Int: n, Name: v.Name}
	switch t.kind {
	case connectDate:
		v.Kind = codec.Date
	case connectTime:
		v.Kind, v.Int = codec.Time, n*int64(time.Millisecond)
	case connectTimestamp:
		instant := time.UnixMilli(n)
		v.Kind, v.Int, v.Nanos = codec.Instant, instant.Unix(), int32(instant.Nanosecond())
	}
	return nil
}

func convertFloat(t *connectType, v *codec.Value) error {
	kind, bits := codec.Float64, 64
	if t.kind == connectFloat {
		kind, bits = codec.Float32, 32
	}
	f, err := strconv.ParseFloat(string(v.Bytes), bits)
	// JSON has no NaN or infinities, so Connect writes those as strings.
	if err != nil || v.Kind == codec.String && !math.IsNaN(f) && !math.IsInf(f, 0) {
		return mismatch(t, v)
	}
	name := v.Name
	*v = codec.NewFloat(kind, f)
	v.Name = name
	return nil
}

func (p *parser) convertBytes(v *codec.Value) (err error) {
	mark := len(p.text)
	if p.text, err = base64.StdEncoding.AppendDecode(p.text, v.Bytes); err != nil {
		return fmt.Errorf("%s is not Base64", excerpt(v.Bytes))
	}
	v.Kind, v.Bytes = codec.Bytes, p.textSince(mark)
	return nil
}

// convertDecimal reads the Base64 of a big-endian two's complement unscaled value.
func (p *parser) convertDecimal(scale int, v *codec.Value) error {
	if err := p.convertBytes(v); err != nil {
		return err
	}
	p.decimals.Reset()
	number, err := p.decimals.Decimal(v.Bytes, int64(scale))
	if err != nil {
		return err
	}
	mark := len(p.text)
	p.text = append(p.text, number.Bytes...)
	v.Kind, v.Bytes = codec.Number, p.textSince(mark)
	return nil
}

func (p *parser) convertItems(t *connectType, items []codec.Value) error {
	for i := range items {
		if err := p.convert(t, &items[i]); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return nil
}

// convertPairs turns [[key, value], ...], the form of a map whose keys are not strings, into an
// Object named by the text of the keys.
func (p *parser) convertPairs(t *connectType, v *codec.Value) error {
	for i := range v.Items {
		if err := p.convertPair(t, &v.Items[i]); err != nil {
			return fmt.Errorf("map entry %d: %w", i, err)
		}
	}
	v.Kind = codec.Object
	return nil
}

func (p *parser) convertPair(t *connectType, pair *codec.Value) (err error) {
	if pair.Kind != codec.List || len(pair.Items) != 2 {
		return errors.New("expected an array of a key and a value")
	}
	key, value := &pair.Items[0], &pair.Items[1]
	if err := p.convert(t.keys, key); err != nil {
		return err
	}
	if err := p.convert(t.items, value); err != nil {
		return err
	}
	mark := len(p.text)
	switch key.Kind {
	case codec.Null:
		return errors.New("the key is null")
	case codec.List, codec.Object:
		if p.text, err = Append(p.text, key); err == nil { // each map around a key doubles its escapes
			err = p.countMade(len(p.text) - mark)
		}
	default:
		p.text, err = appendScalar(p.text, key)
	}
	*pair = *value
	pair.Name = p.textSince(mark)
	return err
}

// convertStruct gives v exactly the fields of t, in their declared order.
func (p *parser) convertStruct(t *connectType, v *codec.Value) error {
	mark := len(p.pending)
	for _, field := range t.fields {
		p.pending = append(p.pending, codec.Value{Name: field.fieldName})
	}
	for i := range v.Items {
		if n := t.fieldIndex.find(v.Items[i].Name); n >= 0 {
			p.pending[mark+n] = v.Items[i]
		}
	}
	v.Items = p.collect(mark)
	for i, field := range t.fields {
		if err := p.convert(field, &v.Items[i]); err != nil {
			return fmt.Errorf("field %s: %w", excerpt(field.fieldName), err)
		}
	}
	return nil
}
