package protobuf

import (
	"google.golang.org/protobuf/encoding/protowire"

	"cqlflow/codec"
)

// ambiguous is the schema for message indexes that can mean two messages. Confluent's Java client
// counts the nested messages that the registered text shows. Clients that work from descriptors, such
// as Confluent's for Python, also count the entry message that is hidden behind each map.
//
// A payload is read as Java means it, unless only the other message has the fields that it holds.
type ambiguous struct{ shown, described *message }

func (a *ambiguous) NewReader(selection codec.Selection) codec.Reader {
	return &ambiguousReader{a, a.shown.NewReader(selection), a.described.NewReader(selection)}
}

type ambiguousReader struct {
	schema           *ambiguous
	shown, described codec.Reader
}

func (r *ambiguousReader) Read(data []byte) (*codec.Decoded, error) {
	if !r.schema.shown.declaresAll(data) && r.schema.described.declaresAll(data) {
		return r.described.Read(data)
	}
	return r.shown.Read(data)
}

// declaresAll reports whether m has each top-level field in data, with that wire type.
func (m *message) declaresAll(data []byte) bool {
	for len(data) > 0 {
		var o occurrence
		rest, err := o.readTag(data)
		if err != nil {
			return false
		}
		i := m.position(o.number)
		if data, err = o.readContent(rest, 1); err != nil || i < 0 {
			return false
		}
		if f := &m.fields[i]; o.typ != wireTypes[f.kind] && (!f.repeated || o.typ != protowire.BytesType) {
			return false
		}
	}
	return true
}
