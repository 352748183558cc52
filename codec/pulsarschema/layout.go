package pulsarschema

import (
	"cmp"
	"encoding/binary"
	stdjson "encoding/json"
	"fmt"
	"strings"

	"cqlflow/codec"
	"cqlflow/codec/json"
	"cqlflow/codec/primitive"
)

// A Layout says where the messages of one schema keep their key and value, and how each is encoded.
// A nil Layout stands for no schema. It is safe for concurrent use.
type Layout struct {
	key, value codec.Schema
	inline     bool
	separated  bool
}

// Parse reads a schema. Each call makes new codec.Schemas, so keep the Layout of a version.
func Parse(info Info) (*Layout, error) {
	l := &Layout{key: json.Text}
	var err error
	if info.Type == typeKeyValue {
		err = l.parseKeyValue(info)
	} else {
		l.value, err = schemaOf(info)
	}
	if err != nil {
		return nil, fmt.Errorf("schema %.60q: %w", info.Name, err)
	}
	return l, nil
}

func (l *Layout) parseKeyValue(info Info) error {
	encoding := cmp.Or(info.Properties["kv.encoding.type"], "INLINE")
	l.inline, l.separated = strings.EqualFold(encoding, "INLINE"), strings.EqualFold(encoding, "SEPARATED")
	if !l.inline && !l.separated {
		return fmt.Errorf("kv.encoding.type is %.60q, not INLINE or SEPARATED", encoding)
	}
	var key, value []byte
	var err error
	if len(info.Data) > 0 { // two primitives need no definition
		if key, value, err = cutPair(info.Data); err != nil {
			return fmt.Errorf("invalid KeyValue definition: %w", err)
		}
	}
	if l.key, err = halfSchema("key", key, info.Properties); err != nil {
		return err
	}
	l.value, err = halfSchema("value", value, info.Properties)
	return err
}

// halfSchema returns the schema of the "key" or the "value" of a KeyValue.
func halfSchema(half string, definition []byte, properties map[string]string) (codec.Schema, error) {
	info := Info{Data: definition}
	name := cmp.Or(properties[half+".schema.type"], "BYTES")
	var ok bool
	if info.Type, ok = TypeByName(name); !ok {
		return nil, fmt.Errorf("%s.schema.type %.60q is not supported", half, name)
	}
	if text := properties[half+".schema.properties"]; text != "" {
		if err := stdjson.Unmarshal([]byte(text), &info.Properties); err != nil {
			return nil, fmt.Errorf("%s.schema.properties is not a JSON object of strings: %w", half, err)
		}
	}
	schema, err := schemaOf(info)
	if err != nil {
		return nil, fmt.Errorf("its %s: %w", half, err)
	}
	return schema, nil
}

// Separated reports whether the message key is the base64 of an encoded key.
func (l *Layout) Separated() bool { return l != nil && l.separated }

// Split returns the key and the value of a message, which share its bytes. Key is the message key
// with any base64 undone. Nil is null, for the key as for the payload.
func (l *Layout) Split(key, payload []byte) (k, v codec.Payload, err error) {
	if l == nil {
		return codec.Payload{Data: key, Schema: json.Text}, codec.Payload{Data: payload}, nil
	}
	switch {
	case l.inline && payload == nil:
		key = nil // it would have been in the payload
	case l.inline:
		if key, payload, err = cutPair(payload); err != nil {
			return k, v, fmt.Errorf("reading an inline KeyValue: %w", err)
		}
	}
	return codec.Payload{Data: key, Schema: l.key}, codec.Payload{Data: payload, Schema: l.value}, nil
}

// cutPair undoes the inline framing: a key and a value, each after its big-endian 32-bit length.
func cutPair(data []byte) (key, value []byte, err error) {
	if key, data, err = cutHalf(data); err != nil {
		return nil, nil, fmt.Errorf("its key: %w", err)
	}
	if value, data, err = cutHalf(data); err != nil {
		return nil, nil, fmt.Errorf("its value: %w", err)
	}
	if len(data) > 0 {
		return nil, nil, fmt.Errorf("%d bytes are left over after its value", len(data))
	}
	return key, value, nil
}

func cutHalf(data []byte) (half, rest []byte, err error) {
	const null = -1
	if len(data) < 4 {
		return nil, nil, primitive.ErrTruncated
	}
	size, rest := int(int32(binary.BigEndian.Uint32(data))), data[4:]
	switch {
	case size == null:
		return nil, rest, nil
	case size < 0:
		return nil, nil, fmt.Errorf("the length %d is negative", size)
	case size > len(rest):
		return nil, nil, primitive.ErrTruncated
	}
	return rest[:size:size], rest[size:], nil
}
