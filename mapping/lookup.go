package mapping

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"cqlflow/codec"
	"cqlflow/mapping/expression"
)

// What a lookup gives when there is no value. They are told apart by address.
var (
	absent  = &codec.Value{}     // the message lacks it
	skipped = expression.Unknown // it is a field of a tombstone
	null    = &codec.Value{Kind: codec.Null}
	// defaulted is a null that stands for something the message lacks. It never causes a delete.
	defaulted = &codec.Value{Kind: codec.Null}
)

const metaForms = "meta.topic, meta.partition, meta.offset, meta.position, meta.eventTime and meta.publishTime"

// lookup returns the reader of one part of the message.
func (in *input) lookup(r expression.Reference) (expression.Lookup, error) {
	switch {
	case r.Root == "meta":
		return in.meta(r.Path)
	case r.Root == "header" && r.Path == "":
		return in.headers(), nil
	case r.Root == "header":
		return in.header(r.Path), nil
	case strings.Count(r.Path, ".") > codec.MaxDepth:
		return nil, fmt.Errorf("a path may have at most %d dots", codec.MaxDepth)
	}
	s, ofNull := &in.value, skipped
	if r.Root == "key" {
		s, ofNull = &in.key, absent
	}
	switch {
	case r.Members:
		return s.object(ofNull), nil
	case r.Path == "" || r.Path == "__self":
		s.whole.Selection.Whole = true
		return s.entire(&s.whole, null), nil
	}
	return s.pathOrEscaped(r.Path, ofNull), nil
}

// pathOrEscaped falls back on the path as the source would spell its names in Avro.
func (s *side) pathOrEscaped(path string, ofNull *codec.Value) expression.Lookup {
	names := strings.Split(path, ".")
	for i, name := range names {
		names[i] = codec.AvroName(name)
	}
	literal := s.path(path, ofNull)
	if strings.Join(names, ".") == path {
		return literal
	}
	escaped := s.path(strings.Join(names, "."), ofNull)
	return func() (*codec.Value, error) {
		if v, err := literal(); v != absent || err != nil {
			return v, err
		}
		return escaped()
	}
}

// object reads the whole side, as an Object if it is text that holds one.
func (s *side) object(ofNull *codec.Value) expression.Lookup {
	s.members.Selection = codec.Selection{Whole: true, Members: true}
	return s.entire(&s.members, ofNull)
}

func (s *side) entire(v *view, ofNull *codec.Value) expression.Lookup {
	return func() (*codec.Value, error) {
		decoded, err := s.read(v)
		if err != nil || decoded.Null {
			return ofNull, err
		}
		return &decoded.Whole, nil
	}
}

// path reads a dotted path. At each level the longest literal name wins.
func (s *side) path(path string, ofNull *codec.Value) expression.Lookup {
	type start struct {
		field int
		rest  string // empty, or a dot and more
	}
	var starts []start
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		starts = append(starts, start{s.selectField(path[:end]), path[end:]})
	}
	return func() (*codec.Value, error) {
		decoded, err := s.read(&s.fields)
		if err != nil || decoded.Null {
			return ofNull, err
		}
		for _, start := range starts {
			if v := &decoded.Fields[start.field]; v.Kind != codec.Absent {
				return descend(v, start.rest), nil
			}
		}
		return absent, nil
	}
}

// descend follows rest from v. Whatever is inside a null is null.
func descend(v *codec.Value, rest string) *codec.Value {
	for rest != "" && v.Kind != codec.Null {
		end := len(rest)
		member := v.Member(rest[1:])
		for member == nil {
			if end = strings.LastIndexByte(rest[:end], '.'); end == 0 {
				return absent
			}
			member = v.Member(rest[1:end])
		}
		v, rest = member, rest[end:]
	}
	return v
}

// findHeader returns the value of the last header of a name.
func (in *input) findHeader(name string) (value []byte, ok bool) {
	for _, h := range slices.Backward(in.message.Headers) {
		if h.Name == name {
			return h.Value, true
		}
	}
	return nil, false
}

func (in *input) header(name string) expression.Lookup {
	var v codec.Value
	return func() (_ *codec.Value, err error) {
		value, ok := in.findHeader(name)
		if !ok {
			return absent, nil
		}
		v, err = headerValue(&Header{name, value})
		return &v, err
	}
}

// headers reads them all as one object, in which one that is not text is bytes.
func (in *input) headers() expression.Lookup {
	object := codec.Value{Kind: codec.Object}
	return func() (*codec.Value, error) {
		object.Items = make([]codec.Value, len(in.message.Headers))
		for i, h := range in.message.Headers {
			v, err := headerValue(&h)
			if err != nil {
				v = codec.Value{Kind: codec.Bytes, Bytes: h.Value}
			}
			v.Name = []byte(h.Name)
			object.Items[i] = v
		}
		return &object, nil
	}
}

func headerValue(h *Header) (codec.Value, error) {
	if h.Value == nil {
		return *null, nil
	}
	if !utf8.Valid(h.Value) {
		return codec.Value{}, fmt.Errorf("the header %q is not UTF-8 text", expression.Clip(h.Name))
	}
	return codec.Value{Kind: codec.String, Bytes: h.Value}, nil
}

func (in *input) meta(name string) (expression.Lookup, error) {
	m, v := &in.message, &codec.Value{Kind: codec.Int}
	instant := func(millis int64) *codec.Value {
		if millis == 0 {
			return defaulted
		}
		t := time.UnixMilli(millis)
		v.Kind, v.Int, v.Nanos = codec.Instant, t.Unix(), int32(t.Nanosecond())
		return v
	}
	switch name {
	case "topic":
		v.Kind = codec.String
		return func() (*codec.Value, error) { v.Bytes = append(v.Bytes[:0], m.Topic...); return v, nil }, nil
	case "partition":
		return func() (*codec.Value, error) { v.Int = int64(m.Partition); return v, nil }, nil
	case "offset":
		return func() (*codec.Value, error) {
			if v.Int = m.ID.Offset(); v.Int < 0 {
				return nil, errNoOffset
			}
			return v, nil
		}, nil
	case "position":
		v.Kind = codec.String
		return func() (*codec.Value, error) { v.Bytes = append(v.Bytes[:0], m.Position()...); return v, nil }, nil
	case "eventTime":
		return func() (*codec.Value, error) { return instant(m.EventTime), nil }, nil
	case "publishTime":
		return func() (*codec.Value, error) { return instant(m.PublishTime), nil }, nil
	}
	return nil, fmt.Errorf("meta has only %s", metaForms)
}
