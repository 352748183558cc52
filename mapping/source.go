package mapping

import (
	"errors"
	"fmt"
	"strings"

	"cqlflow/codec"
	"cqlflow/codec/cql"
	"cqlflow/mapping/expression"
)

// origin is the set of things that a source reads. It is empty for a constant.
type origin uint8

const (
	fromKey origin = 1 << iota
	fromValue
	fromHeader
	fromMeta
	fromClock

	fromMessage = fromKey | fromValue | fromHeader
)

var origins = map[string]origin{"key": fromKey, "value": fromValue, "header": fromHeader, "meta": fromMeta}

// A source is the right side of an entry, ready to read.
type source struct {
	text      string // for errors
	origin    origin
	plain     bool
	keyFields []fieldName // that it reads
	read      expression.Lookup
	// missing is what an expression last found missing.
	missing string
}

const sourceForms = "key, value, key.FIELD, value.FIELD, header.NAME, now(), " + metaForms +
	", or an expression, where text goes in single quotes"

func (in *input) plainSource(text string) (*source, error) {
	if text == "now()" {
		return &source{text: text, origin: fromClock, plain: true, read: timeUUIDs()}, nil
	}
	root, path, dotted := strings.Cut(text, ".")
	from, known := origins[root]
	if known && (path != "" || !dotted && from&(fromKey|fromValue) != 0) {
		read, err := in.lookup(expression.Reference{Root: root, Path: path})
		if err != nil {
			return nil, fmt.Errorf("%s is not a source: %w", expression.Clip(text), err)
		}
		s := &source{text: text, plain: true, read: read}
		s.note(root, path)
		return s, nil
	}
	return nil, fmt.Errorf("%q is not a source; use %s", expression.Clip(text), sourceForms)
}

func (in *input) expressionSource(text string, formats *cql.Formats) (*source, error) {
	s := &source{text: abridge(text)}
	program, err := expression.Compile(text, expression.Options{
		Formats: formats,
		Bind: func(r expression.Reference) (expression.Lookup, error) {
			s.note(r.Root, r.Path)
			return in.lookup(r)
		},
	})
	if err != nil {
		return nil, err
	}
	s.read = func() (*codec.Value, error) {
		v, err := program.Value()
		if missing, ok := errors.AsType[*expression.MissingError](err); ok {
			if missing.Unknown {
				return skipped, nil
			}
			s.missing = missing.Name
			return absent, nil
		}
		if err == nil && v.Kind == codec.Null && (program.SawMissing() || s.origin&fromMessage == 0) {
			return defaulted, nil
		}
		return v, err
	}
	return s, nil
}

// note records a part of the message that the source reads.
func (s *source) note(root, path string) {
	if s.origin |= origins[root]; root == "key" {
		s.keyFields = append(s.keyFields, newFieldName(path, true))
	}
}

// lack says what the message lacked when the source gave absent.
func (s *source) lack() string {
	switch {
	case s.missing != "":
		return s.missing + " is missing"
	case s.origin == fromHeader:
		return "the header is missing"
	}
	return "the field is missing"
}

// timeUUIDs returns now(). It gives text, which uuid, timeuuid and text columns all take.
func timeUUIDs() expression.Lookup {
	v, of := &codec.Value{Kind: codec.String}, &cql.Type{Kind: cql.TimeUUID}
	var id [16]byte
	return func() (_ *codec.Value, err error) {
		id = cql.NewTimeUUID()
		v.Bytes, err = cql.AppendLiteral(v.Bytes[:0], of, id[:])
		return v, err
	}
}
