package avro

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/valyala/fastjson"

	"cqlflow/codec"
	"cqlflow/codec/primitive"
)

// A logical type gives a meaning to a base type. The zero value gives none.
type logical struct {
	// convert replaces a value of the base type with what it means.
	convert func(a *primitive.Arena, v *codec.Value) error
	// result is the kind that convert gives.
	result codec.Kind
}

// logicalOf finds the logical type that the attributes v give n. One that does not suit its base
// type is ignored, as the specification asks.
func logicalOf(n *node, v *fastjson.Value) logical {
	name := attribute(v, "logicalType")
	switch n.kind {
	case kindRecord:
		return recordLogical(n, name)
	case kindArray:
		return arrayLogical(n, v)
	}
	if name == "decimal" && validDecimal(n, v) {
		scale, _ := wholeNumber(v.Get("scale"))
		return decimal(scale)
	}
	if l, ok := scalarLogicals[scalarType{name, n.kind, n.width}]; ok {
		return l
	}
	if name = attribute(v, "connect.name"); name == "org.apache.kafka.connect.data.Decimal" && n.kind == kindBytes {
		if scale, ok := wholeNumber(v.Get("connect.parameters", "scale")); ok {
			return decimal(scale)
		}
	}
	if name == "" {
		name = attribute(v, "java-class")
	}
	return scalarLogicals[scalarType{name, n.kind, n.width}]
}

type scalarType struct {
	name  string // of the logical type, the Kafka Connect type or the Java class
	base  kind
	width int
}

var scalarLogicals = map[scalarType]logical{
	{"date", kindInt, varies}:                    {date, codec.Date},
	{"time-millis", kindInt, varies}:             timeOfDay(time.Millisecond),
	{"time-micros", kindLong, varies}:            timeOfDay(time.Microsecond),
	{"timestamp-millis", kindLong, varies}:       timestamp(codec.Instant, time.Millisecond),
	{"timestamp-micros", kindLong, varies}:       timestamp(codec.Instant, time.Microsecond),
	{"timestamp-nanos", kindLong, varies}:        timestamp(codec.Instant, time.Nanosecond),
	{"local-timestamp-millis", kindLong, varies}: timestamp(codec.LocalDateTime, time.Millisecond),
	{"local-timestamp-micros", kindLong, varies}: timestamp(codec.LocalDateTime, time.Microsecond),
	{"local-timestamp-nanos", kindLong, varies}:  timestamp(codec.LocalDateTime, time.Nanosecond),
	{"uuid", kindFixed, 16}:                      {uuid, codec.String}, // on a string it is text already
	{"duration", kindFixed, 12}:                  {duration, codec.Duration},
	{"big-decimal", kindBytes, varies}:           {bigDecimal, codec.Number},
	{"cql_varint", kindBytes, varies}:            decimal(0),

	{"org.apache.kafka.connect.data.Date", kindInt, varies}:       {date, codec.Date},
	{"org.apache.kafka.connect.data.Time", kindInt, varies}:       timeOfDay(time.Millisecond),
	{"org.apache.kafka.connect.data.Timestamp", kindLong, varies}: timestamp(codec.Instant, time.Millisecond),

	{"java.math.BigDecimal", kindString, varies}: {numberText, codec.Number},
	{"java.math.BigInteger", kindString, varies}: {numberText, codec.Number},
}

// wholeNumber reads an integer attribute, which may be quoted or missing.
func wholeNumber(v *fastjson.Value) (int64, bool) {
	if v == nil {
		return 0, false
	}
	n, err := v.Int64()
	if v.Type() == fastjson.TypeString {
		n, err = strconv.ParseInt(attribute(v), 10, 64)
	}
	return n, err == nil
}

func validDecimal(n *node, v *fastjson.Value) bool {
	precision, _ := wholeNumber(v.Get("precision"))
	scale, ok := wholeNumber(v.Get("scale"))
	if precision <= 0 || scale < 0 || scale > precision || !ok && v.Exists("scale") {
		return false
	}
	if n.kind == kindFixed {
		return float64(precision) <= (8*float64(n.width)-1)*math.Log10(2)
	}
	return n.kind == kindBytes
}

func decimal(scale int64) logical {
	return logical{func(a *primitive.Arena, v *codec.Value) (err error) {
		*v, err = a.Decimal(v.Bytes, scale)
		return err
	}, codec.Number}
}

// bigDecimal unpacks bytes that hold an encoded `bytes` (the unscaled number) and `int` (the scale).
func bigDecimal(a *primitive.Arena, v *codec.Value) error {
	inner := cursor{v.Bytes}
	unscaled, err := inner.bytes()
	if err != nil {
		return err
	}
	scale, err := inner.int()
	if err != nil {
		return err
	}
	if len(inner.data) > 0 {
		return errors.New("bytes follow the scale of the big-decimal")
	}
	*v, err = a.Decimal(unscaled, scale)
	return err
}

func numberText(_ *primitive.Arena, v *codec.Value) error {
	primitive.MarkNumber(v)
	return nil
}

func date(_ *primitive.Arena, v *codec.Value) error {
	v.Kind = codec.Date
	return nil
}

func timeOfDay(unit time.Duration) logical {
	return logical{func(_ *primitive.Arena, v *codec.Value) (err error) {
		*v, err = primitive.SinceMidnight(v.Int, unit)
		return err
	}, codec.Time}
}

func timestamp(result codec.Kind, unit time.Duration) logical {
	return logical{func(_ *primitive.Arena, v *codec.Value) error {
		*v = primitive.SinceEpoch(result, v.Int, unit)
		return nil
	}, result}
}

func uuid(a *primitive.Arena, v *codec.Value) error {
	text := hex.AppendEncode(a.Buffer(36), v.Bytes[:4])
	for _, group := range [...][]byte{v.Bytes[4:6], v.Bytes[6:8], v.Bytes[8:10], v.Bytes[10:]} {
		text = hex.AppendEncode(append(text, '-'), group)
	}
	*v = codec.Value{Kind: codec.String, Bytes: text}
	return nil
}

// duration unpacks months, days and milliseconds, each unsigned and little-endian.
func duration(_ *primitive.Arena, v *codec.Value) error {
	months, days := binary.LittleEndian.Uint32(v.Bytes), binary.LittleEndian.Uint32(v.Bytes[4:])
	millis := time.Duration(binary.LittleEndian.Uint32(v.Bytes[8:])) * time.Millisecond
	if max(months, days) > math.MaxInt32 {
		return fmt.Errorf("a duration of %d months and %d days is out of range", months, days)
	}
	*v = codec.Value{Kind: codec.Duration, Months: int32(months), Days: int32(days), Int: int64(millis)}
	return nil
}
