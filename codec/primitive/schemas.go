// Package primitive decodes single values: payloads that are one fixed-width, big-endian number or
// time, and the decimals, times and storage that the binary formats have in common.
package primitive

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"cqlflow/codec"
)

// The schemas of Pulsar's primitive types. Kafka's number serializers write the same bytes.
var (
	Bool    codec.Schema = &fixed{"a boolean", 1, boolean}
	Int8    codec.Schema = &fixed{"an 8-bit integer", 1, integer}
	Int16   codec.Schema = &fixed{"a 16-bit integer", 2, integer}
	Int32   codec.Schema = &fixed{"a 32-bit integer", 4, integer}
	Int64   codec.Schema = &fixed{"a 64-bit integer", 8, integer}
	Float32 codec.Schema = &fixed{"a float", 4, float}
	Float64 codec.Schema = &fixed{"a double", 8, double}

	// EpochMillis is an instant in milliseconds since 1970.
	EpochMillis codec.Schema = &fixed{"a timestamp", 8, epochMillis}
	// Instant is 64 bits of seconds since 1970, then 32 of nanoseconds.
	Instant codec.Schema = &fixed{"an instant", 12, instant}
	// LocalDate is days since 1970.
	LocalDate codec.Schema = &fixed{"a date", 8, localDate}
	// LocalTime is nanoseconds since midnight.
	LocalTime codec.Schema = &fixed{"a time of day", 8, localTime}
	// LocalDateTime is a LocalDate, then a LocalTime.
	LocalDateTime codec.Schema = &fixed{"a local date and time", 16, localDateTime}
)

type fixed struct {
	name   string
	width  int
	decode func(data []byte) (codec.Value, error)
}

func (s *fixed) NewReader(selection codec.Selection) codec.Reader {
	return &reader{schema: s, selection: selection}
}

type reader struct {
	schema    *fixed
	selection codec.Selection
	decoded   codec.Decoded
}

func (r *reader) Read(data []byte) (*codec.Decoded, error) {
	s := r.schema
	if len(data) != s.width {
		return nil, fmt.Errorf("the schema says %s, of length %d, but the payload has length %d", s.name, s.width, len(data))
	}
	if len(r.selection.Fields) > 0 {
		return nil, NoFields(s.name)
	}
	v, err := s.decode(data)
	if err != nil {
		return nil, err
	}
	if r.selection.Whole {
		r.decoded.Whole = v
	}
	return &r.decoded, nil
}

// signed reads one to eight bytes of big-endian two's complement.
func signed(data []byte) int64 {
	n := int64(int8(data[0]))
	for _, b := range data[1:] {
		n = n<<8 | int64(b)
	}
	return n
}

func boolean(data []byte) (codec.Value, error) {
	return codec.Value{Kind: codec.Bool, Int: int64(min(data[0], 1))}, nil
}

func integer(data []byte) (codec.Value, error) {
	return codec.Value{Kind: codec.Int, Int: signed(data)}, nil
}

func float(data []byte) (codec.Value, error) {
	return codec.NewFloat(codec.Float32, float64(math.Float32frombits(binary.BigEndian.Uint32(data)))), nil
}

func double(data []byte) (codec.Value, error) {
	return codec.NewFloat(codec.Float64, math.Float64frombits(binary.BigEndian.Uint64(data))), nil
}

func epochMillis(data []byte) (codec.Value, error) {
	return SinceEpoch(codec.Instant, signed(data), time.Millisecond), nil
}

func instant(data []byte) (codec.Value, error) {
	return NewInstant(signed(data[:8]), signed(data[8:]))
}

func localDate(data []byte) (codec.Value, error) {
	return codec.Value{Kind: codec.Date, Int: signed(data)}, nil
}

func localTime(data []byte) (codec.Value, error) {
	return SinceMidnight(signed(data), time.Nanosecond)
}

func localDateTime(data []byte) (codec.Value, error) {
	const maxDays = math.MaxInt64/SecondsPerDay - 1
	days := signed(data[:8])
	if days > maxDays || days < -maxDays {
		return codec.Value{}, fmt.Errorf("%d days since 1970 is out of range", days)
	}
	clock, err := localTime(data[8:])
	if err != nil {
		return codec.Value{}, err
	}
	v := SinceEpoch(codec.LocalDateTime, clock.Int, time.Nanosecond)
	v.Int += days * SecondsPerDay
	return v, nil
}
