package protobuf

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"cqlflow/codec"
	"cqlflow/codec/primitive"
)

// A conversion replaces a finished message with what it means, and leaves its members as they are.
type conversion func(a *primitive.Arena, v *codec.Value) error

// wellKnownTypes lists each type with its shape, since a schema may bring a definition of its own.
var wellKnownTypes = map[protoreflect.FullName]struct {
	shape   string
	convert conversion
}{
	"google.protobuf.Timestamp":   {"int64 int32", timestamp},
	"google.protobuf.Duration":    {"int64 int32", duration},
	"google.protobuf.BoolValue":   {"bool", unwrap},
	"google.protobuf.BytesValue":  {"bytes", unwrap},
	"google.protobuf.DoubleValue": {"double", unwrap},
	"google.protobuf.FloatValue":  {"float", unwrap},
	"google.protobuf.Int32Value":  {"int32", unwrap},
	"google.protobuf.Int64Value":  {"int64", unwrap},
	"google.protobuf.StringValue": {"string", unwrap},
	"google.protobuf.UInt32Value": {"uint32", unwrap},
	"google.protobuf.UInt64Value": {"uint64", unwrap},
	"google.protobuf.Struct":      {"[]message", unwrapJSON},
	"google.protobuf.ListValue":   {"[]message", unwrapJSON},
	"google.protobuf.Value":       {"enum double string bool message message", jsonValue},
	"google.type.Date":            {"int32 int32 int32", date},
	"google.type.TimeOfDay":       {"int32 int32 int32 int32", timeOfDay},
	"google.type.Decimal":         {"string", textDecimal},
	"confluent.type.Decimal":      {"bytes uint32 int32", binaryDecimal},
}

// wellKnown returns the conversion of a well-known type, or nil.
func wellKnown(descriptor protoreflect.MessageDescriptor) conversion {
	known := wellKnownTypes[descriptor.FullName()]
	shape := make([]string, descriptor.Fields().Len())
	for i := range shape {
		f := descriptor.Fields().Get(i)
		if int(f.Number()) != i+1 {
			return nil
		}
		if shape[i] = f.Kind().String(); f.Cardinality() == protoreflect.Repeated {
			shape[i] = "[]" + shape[i]
		}
	}
	if strings.Join(shape, " ") != known.shape {
		return nil
	}
	return known.convert
}

func unwrap(_ *primitive.Arena, v *codec.Value) error {
	*v = v.Items[0]
	v.Name = nil
	return nil
}

func unwrapJSON(a *primitive.Arena, v *codec.Value) error {
	v.Items[0].Untyped = true
	return unwrap(a, v)
}

// jsonValue gives a google.protobuf.Value the form it would have as JSON text, where 3 is not 3.0.
func jsonValue(a *primitive.Arena, v *codec.Value) error {
	members := v.Items
	*v = codec.Value{Kind: codec.Null}
	for i := range members {
		if members[i].Kind != codec.Null {
			*v = members[i]
		}
	}
	v.Name, v.Untyped = nil, true
	if v.Kind != codec.Float64 {
		return nil
	}
	f := v.Float()
	if math.IsNaN(f) || math.IsInf(f, 0) {
		v.Untyped = false
		return nil
	}
	format := byte('f')
	if size := math.Abs(f); size >= 1e21 || size != 0 && size < 1e-6 {
		format = 'e'
	}
	const longest = 32
	*v = codec.Value{Kind: codec.Number, Untyped: true, Bytes: strconv.AppendFloat(a.Buffer(longest), f, format, -1, 64)}
	return nil
}

func timestamp(_ *primitive.Arena, v *codec.Value) (err error) {
	*v, err = primitive.NewInstant(v.Items[0].Int, v.Items[1].Int)
	return err
}

func duration(_ *primitive.Arena, v *codec.Value) error {
	const second = int64(time.Second)
	seconds, nanos := v.Items[0].Int, v.Items[1].Int
	if max(nanos, -nanos) >= second || seconds < 0 && nanos > 0 || seconds > 0 && nanos < 0 {
		return fmt.Errorf("%d seconds and %d nanoseconds is not a duration", seconds, nanos)
	}
	total := seconds*second + nanos
	if total/second != seconds {
		return fmt.Errorf("%d seconds is out of range for a duration, which holds 292 years of them", seconds)
	}
	*v = codec.Value{Kind: codec.Duration, Int: total}
	return nil
}

func date(_ *primitive.Arena, v *codec.Value) error {
	year, month, day := int(v.Items[0].Int), time.Month(v.Items[1].Int), int(v.Items[2].Int)
	t := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if year == 0 || t.Year() != year || t.Month() != month || t.Day() != day { // zero means "any"
		return fmt.Errorf("%04d-%02d-%02d is not a full, valid date", year, month, day)
	}
	*v = codec.Value{Kind: codec.Date, Int: t.Unix() / primitive.SecondsPerDay}
	return nil
}

func timeOfDay(_ *primitive.Arena, v *codec.Value) error {
	parts, total := v.Items, int64(0)
	for i, limit := range [...]int64{24, 60, 60, int64(time.Second)} {
		if parts[i].Int < 0 || parts[i].Int >= limit {
			return fmt.Errorf("%02d:%02d:%02d.%09d is not a time of day", parts[0].Int, parts[1].Int, parts[2].Int, parts[3].Int)
		}
		total = total*limit + parts[i].Int
	}
	*v = codec.Value{Kind: codec.Time, Int: total}
	return nil
}

func textDecimal(_ *primitive.Arena, v *codec.Value) error {
	*v = codec.Value{Kind: codec.String, Bytes: v.Items[0].Bytes}
	if len(v.Bytes) == 0 { // defined to mean zero
		v.Bytes = zeroText
	}
	primitive.MarkNumber(v)
	return nil
}

var zeroText, zeroBytes = []byte("0"), []byte{0}

func binaryDecimal(a *primitive.Arena, v *codec.Value) (err error) {
	unscaled := v.Items[0].Bytes
	if len(unscaled) == 0 {
		unscaled = zeroBytes
	}
	*v, err = a.Decimal(unscaled, v.Items[2].Int)
	return err
}
