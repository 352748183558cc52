package cql

import (
	"time"

	"cqlflow/codec"
	"cqlflow/codec/primitive"
)

// A Decoder turns CQL bytes into values, for expressions. The zero value is ready to use. It is not
// safe for concurrent use.
type Decoder struct {
	arena   primitive.Arena
	scratch []byte
}

// Reset makes the values decoded so far invalid, and reuses their memory. Call it for each row.
func (d *Decoder) Reset() { d.arena.Reset() }

// Decode returns the value that an Encoder of type t turns back into data. It may point into data.
// Nil data and void values are Null. UUIDs and addresses are Strings, maps and UDTs are Objects, and
// the other types that hold values are Lists.
func (d *Decoder) Decode(t *Type, data []byte) (codec.Value, error) {
	if data == nil || t.IsVoid(data) {
		return codec.Value{Kind: codec.Null}, nil
	}
	if err := t.CheckScalar(data); err != nil {
		return codec.Value{}, err
	}
	switch t.Kind {
	case List, Set, Map, Vector, Tuple, UDT:
		return d.composite(t, data)
	case Text, ASCII, UUID, TimeUUID, Inet:
		text, err := d.text(t, data)
		return codec.Value{Kind: codec.String, Bytes: text}, err
	case Varint:
		if len(data) > 8 {
			return d.arena.Decimal(data, 0)
		}
	case Decimal:
		return d.arena.Decimal(data[lengthSize:], Integer(data[:lengthSize]))
	case Time:
		return primitive.SinceMidnight(Integer(data), time.Nanosecond)
	}
	return decodePlain(t.Kind, data), nil
}

func decodePlain(kind Kind, data []byte) codec.Value {
	switch kind {
	case Blob, Custom:
		return codec.Value{Kind: codec.Bytes, Bytes: data}
	case Boolean:
		return codec.Value{Kind: codec.Bool, Int: int64(min(data[0], 1))}
	case Float:
		return codec.NewFloat(codec.Float32, floatOf(data))
	case Double:
		return codec.NewFloat(codec.Float64, floatOf(data))
	case Timestamp:
		return primitive.SinceEpoch(codec.Instant, Integer(data), time.Millisecond)
	case Date:
		return codec.Value{Kind: codec.Date, Int: daysOf(data)}
	case Duration:
		months, days, nanos, _ := SplitDuration(data)
		return codec.Value{Kind: codec.Duration, Months: months, Days: days, Int: nanos}
	default:
		return codec.Value{Kind: codec.Int, Int: Integer(data)}
	}
}

func (d *Decoder) text(t *Type, data []byte) (text []byte, err error) {
	d.scratch, err = AppendText(d.scratch[:0], t, data)
	return append(d.arena.Buffer(len(d.scratch)), d.scratch...), err
}

func (d *Decoder) composite(t *Type, data []byte) (codec.Value, error) {
	parts, partsPerItem := NewParts(t, data), 1
	v := codec.Value{Kind: codec.List}
	switch t.Kind {
	case Map:
		v.Kind, partsPerItem = codec.Object, 2
	case UDT:
		v.Kind = codec.Object
	}
	var name []byte
	var err error
	v.Items, err = d.arena.Grow(nil, int64(parts.Count/partsPerItem))
	for err == nil && parts.Next() {
		if parts.IsKey() {
			name, err = d.text(parts.Type, parts.Data)
			continue
		}
		if t.Kind == UDT {
			field := t.FieldNames[parts.Index]
			name = append(d.arena.Buffer(len(field)), field...)
		}
		item := &v.Items[parts.Index/partsPerItem]
		*item, err = d.Decode(parts.Type, parts.Data)
		item.Name = name
	}
	if err != nil {
		return codec.Value{}, err
	}
	return v, parts.Err()
}
