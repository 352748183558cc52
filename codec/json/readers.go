package json

import "cqlflow/codec"

// maxReaders bounds the schemas that a Readers remembers.
const maxReaders = 64

// Readers reads one selection from payloads of any schema, and takes those without one as Raw. It is
// not safe for concurrent use.
type Readers struct {
	Selection codec.Selection // not to be changed after the first Read

	schema   codec.Schema // of the last payload
	reader   codec.Reader // for schema
	bySchema map[codec.Schema]codec.Reader
}

var nullPayload = &codec.Decoded{Null: true}

// Read decodes a payload, which may be null. The result is valid until the next call.
func (r *Readers) Read(p codec.Payload) (*codec.Decoded, error) {
	if p.Data == nil {
		return nullPayload, nil
	}
	if p.Schema == nil {
		p.Schema = Raw
	}
	if p.Schema != r.schema {
		r.schema, r.reader = p.Schema, r.readerFor(p.Schema)
	}
	return r.reader.Read(p.Data)
}

func (r *Readers) readerFor(schema codec.Schema) codec.Reader {
	reader, ok := r.bySchema[schema]
	if !ok {
		if r.bySchema == nil || len(r.bySchema) == maxReaders {
			r.bySchema = map[codec.Schema]codec.Reader{}
		}
		reader = schema.NewReader(r.Selection)
		r.bySchema[schema] = reader
	}
	return reader
}
