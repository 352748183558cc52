package change

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"cqlflow/codec/cql"
)

// The branches of a ["null", T] union, and the end of an array or map, as Avro writes them.
const (
	avroNull    = 0
	avroPresent = 2
	avroEnd     = 0
)

var (
	errAvroEmpty = errors.New("a key or element is null or has no bytes, which Avro cannot carry; use format: json")
	errNotUTF8   = errors.New("the text is not valid UTF-8")
)

// avroValues writes values in Avro's binary encoding, under the schemas that avroSchemas gives them.
type avroValues struct {
	nanos bool // a time is in nanoseconds, else in microseconds
}

// avroNullFor reports whether data has no Avro form but null. Cassandra lets a value of any type have
// no bytes, and its drivers read that as null too.
func avroNullFor(t *cql.Type, data []byte) bool { return data == nil || t.IsVoid(data) }

func (a *avroValues) appendField(dst []byte, field *cql.Column, data []byte) ([]byte, error) {
	switch {
	case field.Role == cql.PartitionKey:
		return a.appendValue(dst, field.Type, data)
	case field.Role == cql.Clustering && data != nil: // a null in its place would mean the whole partition
		return a.appendValue(append(dst, avroPresent), field.Type, data)
	default:
		return a.appendNullable(dst, field.Type, data)
	}
}

func (a *avroValues) appendNullable(dst []byte, t *cql.Type, data []byte) ([]byte, error) {
	if avroNullFor(t, data) {
		return append(dst, avroNull), nil
	}
	return a.appendValue(append(dst, avroPresent), t, data)
}

func (a *avroValues) appendValue(dst []byte, t *cql.Type, data []byte) ([]byte, error) {
	if avroNullFor(t, data) {
		return nil, errAvroEmpty
	}
	switch t.Kind {
	case cql.Text, cql.ASCII:
		if !utf8.Valid(data) {
			return nil, errNotUTF8
		}
		return appendAvroBytes(dst, data), nil
	case cql.Blob, cql.Custom, cql.Varint:
		return appendAvroBytes(dst, data), nil
	case cql.UUID, cql.TimeUUID, cql.Inet:
		return appendAvroText(dst, t, data)
	case cql.List, cql.Set, cql.Vector, cql.Map, cql.Tuple, cql.UDT:
		return a.appendComposite(dst, t, data)
	}
	if err := t.CheckScalar(data); err != nil {
		return nil, err
	}
	return a.appendNumeric(dst, t.Kind, data), nil
}

func (a *avroValues) appendNumeric(dst []byte, kind cql.Kind, data []byte) []byte {
	switch kind {
	case cql.Boolean:
		return append(dst, min(data[0], 1))
	case cql.Float:
		return binary.LittleEndian.AppendUint32(dst, binary.BigEndian.Uint32(data))
	case cql.Double:
		return binary.LittleEndian.AppendUint64(dst, binary.BigEndian.Uint64(data))
	case cql.Decimal:
		return binary.AppendVarint(appendAvroBytes(dst, data[4:]), cql.Integer(data[:4]))
	case cql.Duration:
		months, days, nanos, _ := cql.SplitDuration(data)
		return binary.AppendVarint(binary.AppendVarint(binary.AppendVarint(dst, int64(months)), int64(days)), nanos)
	case cql.Date:
		return binary.AppendVarint(dst, int64(binary.BigEndian.Uint32(data))+math.MinInt32)
	case cql.Time:
		if !a.nanos {
			return binary.AppendVarint(dst, time.Duration(cql.Integer(data)).Microseconds())
		}
	}
	return binary.AppendVarint(dst, cql.Integer(data))
}

func (a *avroValues) appendComposite(dst []byte, t *cql.Type, data []byte) (_ []byte, err error) {
	parts := cql.NewParts(t, data)
	record := t.Kind == cql.Tuple || t.Kind == cql.UDT
	if !record && parts.Count > 0 {
		dst = binary.AppendVarint(dst, int64(parts.Count/len(t.Elems)))
	}
	for parts.Next() {
		switch {
		case record:
			dst, err = a.appendNullable(dst, parts.Type, parts.Data)
		case parts.IsKey():
			dst, err = appendAvroText(dst, parts.Type, parts.Data)
		default:
			dst, err = a.appendValue(dst, parts.Type, parts.Data)
		}
		if err != nil {
			return nil, err
		}
	}
	if !record {
		dst = append(dst, avroEnd)
	}
	return dst, parts.Err()
}

func appendAvroBytes[T string | []byte](dst []byte, data T) []byte {
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}

// appendAvroText appends a value's text as a string.
func appendAvroText(dst []byte, t *cql.Type, data []byte) ([]byte, error) {
	out, err := cql.AppendText(dst, t, data)
	if err != nil {
		return nil, err
	}
	var length [binary.MaxVarintLen64]byte
	return slices.Insert(out, len(dst), binary.AppendVarint(length[:0], int64(len(out)-len(dst)))...), nil
}
