package reverse

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"cqlflow/codec"
	"cqlflow/codec/change"
	"cqlflow/codec/cql"
	"cqlflow/codec/json"
	"cqlflow/mapping/expression"
)

var (
	textType      = &cql.Type{Kind: cql.Text}
	timestampType = &cql.Type{Kind: cql.Timestamp}
)

// A Shape makes a mapped key or value from the plan's row.
type Shape struct {
	whole *field // or else the rest

	record *change.Record
	typed  []field // the record's fields. In Avro, where types are fixed, a computed one is text
	table  []byte  // the record's last field, with keyIncludesTable
	// computed are the members that follow the record's in JSON.
	computed []field

	values  [][]byte
	scratch []byte
}

// Schema returns the Avro schema, or "" for JSON.
func (s *Shape) Schema() string {
	if s.record == nil {
		return ""
	}
	return s.record.Schema()
}

// Fit appends the key or value. Past limit bytes it cuts text and blob columns, as change.Record does.
func (s *Shape) Fit(dst []byte, limit int) (out []byte, cut []string, err error) {
	if s.whole != nil {
		out, null, err := s.whole.appendText(dst)
		if null { // which must not pass for a deleted row
			return append(dst, "null"...), nil, err
		}
		return out, nil, err
	}
	if err := s.gather(); err != nil {
		return dst, nil, err
	}
	if len(s.computed) == 0 {
		return s.record.Fit(dst, s.values, limit)
	}
	members := s.scratch
	if out, cut, err = s.record.Fit(dst, s.values, limit-len(members)); err != nil {
		return dst, nil, err
	}
	if len(s.values) == 0 {
		members = members[1:]
	}
	return append(append(out[:len(out)-1], members...), '}'), cut, nil
}

// gather fills values, and in JSON leaves the computed members in scratch, each after a comma.
func (s *Shape) gather() (err error) {
	s.values, s.scratch = s.values[:0], slices.Grow(s.scratch[:0], 1) // so that empty text is not nil
	for i := range s.typed {
		f := &s.typed[i]
		if f.column >= 0 {
			s.values = append(s.values, f.in.data(f.column))
			continue
		}
		out, null, err := f.appendText(s.scratch)
		switch {
		case err != nil:
			return err
		case null:
			s.values = append(s.values, nil)
		default:
			s.values, s.scratch = append(s.values, out[len(s.scratch):]), out
		}
	}
	if s.table != nil {
		s.values = append(s.values, s.table)
	}
	for i := range s.computed {
		f := &s.computed[i]
		s.scratch = append(cql.AppendJSONName(append(s.scratch, ','), f.name), ':')
		if s.scratch, err = f.appendJSON(s.scratch); err != nil {
			return err
		}
	}
	return nil
}

// A field is one entry of the mapping. With neither column nor program it is null.
type field struct {
	name, label string
	in          *input
	column      int // or -1
	program     *expression.Program
}

func (f *field) appendJSON(dst []byte) (out []byte, err error) {
	switch {
	case f.column >= 0:
		out, err = cql.AppendJSON(dst, f.in.table.Columns[f.column].Type, f.in.data(f.column))
	case f.program == nil:
		return append(dst, "null"...), nil
	default:
		var v *codec.Value
		v, err = f.program.Value()
		if _, missing := errors.AsType[*expression.MissingError](err); missing {
			v, err = null, nil
		}
		if err == nil {
			spelt := respell(*v)
			out, err = json.Append(dst, &spelt)
		}
	}
	if err != nil {
		return dst, fmt.Errorf("mapping: %s: %w", expression.Clip(f.label), err)
	}
	return out, nil
}

// appendText is appendJSON, except that a string is its content.
func (f *field) appendText(dst []byte) (out []byte, null bool, err error) {
	if out, err = f.appendJSON(dst); err != nil {
		return dst, false, err
	}
	text := out[len(dst):]
	if text[0] != '"' {
		return out, string(text) == "null", nil
	}
	v, err := json.Parse(text)
	return append(out[:len(dst)], v.Bytes...), false, err
}

// respell gives a result's blobs and timestamps the JSON form that columns have.
func respell(v codec.Value) codec.Value {
	switch v.Kind {
	case codec.Bytes:
		v.Kind, v.Bytes = codec.String, hex.AppendEncode([]byte("0x"), v.Bytes)
	case codec.Instant:
		millis := binary.BigEndian.AppendUint64(nil, uint64(v.Int*1000+int64(v.Nanos/1e6)))
		if quoted, err := cql.AppendJSON(nil, timestampType, millis); err == nil && quoted[0] == '"' {
			v.Kind, v.Bytes = codec.String, quoted[1:len(quoted)-1]
		}
	case codec.List, codec.Object:
		v.Items = slices.Clone(v.Items)
		for i, item := range v.Items {
			v.Items[i] = respell(item)
		}
	}
	return v
}
