package protobuf

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"cqlflow/codec"
	"cqlflow/codec/primitive"
)

var errMalformed = errors.New("the bytes are not Protobuf, or were written with another schema")

// wireError explains a negative length from protowire.
func wireError(code int) error {
	if errors.Is(protowire.ParseError(code), io.ErrUnexpectedEOF) {
		return primitive.ErrTruncated
	}
	return errMalformed
}

// An occurrence is one appearance of a field on the wire.
type occurrence struct {
	number protowire.Number
	typ    protowire.Type
	bits   uint64 // of a number
	data   []byte // of a length-delimited field or a group
}

// readTag starts o from the front of data, and returns what follows.
func (o *occurrence) readTag(data []byte) ([]byte, error) {
	var n int
	if o.number, o.typ, n = protowire.ConsumeTag(data); n < 0 {
		return nil, wireError(n)
	}
	if !o.number.IsValid() {
		return nil, errMalformed
	}
	return data[n:], nil
}

// readContent completes o from the front of data, and returns what follows.
func (o *occurrence) readContent(data []byte, depth int) ([]byte, error) {
	var n int
	switch o.typ {
	case protowire.VarintType:
		o.bits, n = protowire.ConsumeVarint(data)
	case protowire.Fixed32Type:
		var bits uint32
		bits, n = protowire.ConsumeFixed32(data)
		o.bits = uint64(bits)
	case protowire.Fixed64Type:
		o.bits, n = protowire.ConsumeFixed64(data)
	case protowire.BytesType:
		o.data, n = protowire.ConsumeBytes(data)
	case protowire.StartGroupType:
		return o.readGroup(data, depth)
	default:
		return nil, errMalformed
	}
	if n < 0 {
		return nil, wireError(n)
	}
	return data[n:], nil
}

func (o *occurrence) readGroup(data []byte, depth int) ([]byte, error) {
	if depth >= codec.MaxDepth {
		return nil, primitive.ErrTooDeep
	}
	for rest := data; ; {
		var inner occurrence
		next, err := inner.readTag(rest)
		if err != nil {
			return nil, err
		}
		if inner.typ == protowire.EndGroupType && inner.number == o.number {
			o.data = data[:len(data)-len(rest)]
			return next, nil
		}
		if rest, err = inner.readContent(next, depth+1); err != nil {
			return nil, err
		}
	}
}

var wireTypes = [...]protowire.Type{ // the kinds left out are varints
	protoreflect.FloatKind: protowire.Fixed32Type, protoreflect.Fixed32Kind: protowire.Fixed32Type,
	protoreflect.Sfixed32Kind: protowire.Fixed32Type,
	protoreflect.DoubleKind:   protowire.Fixed64Type, protoreflect.Fixed64Kind: protowire.Fixed64Type,
	protoreflect.Sfixed64Kind: protowire.Fixed64Type,
	protoreflect.StringKind:   protowire.BytesType, protoreflect.BytesKind: protowire.BytesType,
	protoreflect.MessageKind: protowire.BytesType, protoreflect.GroupKind: protowire.StartGroupType,
	protoreflect.Sint64Kind: protowire.VarintType,
}

// checkType refuses an occurrence that cannot be of this field. Protobuf's own parsers pass over it
// and leave the default, which here would be written to a table as if it had been sent.
func (f *field) checkType(typ protowire.Type) error {
	if typ != wireTypes[f.kind] {
		return fmt.Errorf("wire type %d is not that of %v: the payload was written with another schema", typ, f.kind)
	}
	return nil
}

// packedCount returns how many numbers of this wire type begin in data.
func packedCount(typ protowire.Type, data []byte) int {
	switch typ {
	case protowire.Fixed32Type:
		return (len(data) + 3) / 4
	case protowire.Fixed64Type:
		return (len(data) + 7) / 8
	}
	count := 0
	for i, b := range data {
		if b < 0x80 || i == len(data)-1 {
			count++
		}
	}
	return count
}

// numeric interprets the bits of a varint or fixed-width field.
func (f *field) numeric(a *primitive.Arena, bits uint64) codec.Value {
	n := int64(bits)
	switch f.kind {
	case protoreflect.BoolKind:
		return codec.Value{Kind: codec.Bool, Int: int64(min(bits, 1))}
	case protoreflect.FloatKind:
		return codec.NewFloat(codec.Float32, float64(math.Float32frombits(uint32(bits))))
	case protoreflect.DoubleKind:
		return codec.NewFloat(codec.Float64, math.Float64frombits(bits))
	case protoreflect.EnumKind:
		return f.enum(a, int64(int32(bits)))
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		n = int64(int32(bits))
	case protoreflect.Uint32Kind:
		n = int64(uint32(bits))
	case protoreflect.Sint32Kind:
		n = protowire.DecodeZigZag(bits & math.MaxUint32)
	case protoreflect.Sint64Kind:
		n = protowire.DecodeZigZag(bits)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		if n < 0 {
			return codec.Value{Kind: codec.Number, Bytes: strconv.AppendUint(a.Buffer(integerLength), bits, 10)}
		}
	}
	return codec.Value{Kind: codec.Int, Int: n}
}

// integerLength is the most characters in a 64-bit integer.
const integerLength = 20

// enum names a number that the schema lacks by its digits, as Protobuf's JSON form does.
func (f *field) enum(a *primitive.Arena, number int64) codec.Value {
	if f.symbols == nil {
		return codec.Value{Kind: codec.Null}
	}
	name, ok := f.symbols[number]
	if !ok {
		name = strconv.AppendInt(a.Buffer(integerLength), number, 10)
	}
	return codec.Value{Kind: codec.Enum, Int: number, Bytes: name}
}
