package cql

import (
	"encoding/binary"
	"sync"

	"cqlflow/codec"
	"cqlflow/codec/number"
)

var exactFormats = sync.OnceValue(DefaultFormats)

// NewExactEncoder plans the way back from a value as the source wrote it, in JSON or Avro, to the
// bytes that the table held. It differs from NewEncoder in that empty text is a void value, a number
// for a time is nanoseconds, an IPv4 address inside an IPv6 one stays there, a Custom type is bytes,
// and a field that a UDT's value lacks is null, as it is in one written before ALTER TYPE.
func NewExactEncoder(t *Type) Encoder {
	f := exactFormats()
	encode, _ := converter{Formats: f, notation: number.NewNotation(f.Locale), exact: true}.plan(t) // it takes every type
	return encode
}

func (c *converter) appendExactTime(dst []byte, v *codec.Value) ([]byte, error) {
	if v.Kind != codec.Int && v.Kind != codec.Number {
		return c.appendTime(dst, v)
	}
	nanos, err := c.wholeNumber(v, 64)
	return binary.BigEndian.AppendUint64(dst, uint64(nanos)), err
}

func (c *converter) appendExactInet(dst []byte, v *codec.Value) ([]byte, error) {
	address, err := c.address(v)
	if err != nil {
		return nil, err
	}
	return address.AppendBinary(dst)
}
