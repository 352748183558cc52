package json

import "cqlflow/codec"

// Document is the schema of payloads that are one JSON value of any kind, as Kafka Connect's
// JsonConverter writes them with schemas.enable=false. The document `null` is a null payload.
var Document codec.Schema = &documentSchema{}

// The field gives the schema an address of its own, which a zero-size value may lack.
type documentSchema struct{ _ byte }

func (*documentSchema) NewReader(s codec.Selection) codec.Reader {
	return &documentReader{newSelector(s)}
}

type documentReader struct{ selector }

func (r *documentReader) Read(data []byte) (*codec.Decoded, error) {
	i := r.begin(data)
	if at(data, i) == 'n' {
		r.out.Null = true
		return r.result(r.document(i, nil))
	}
	return r.result(r.anyValue(i))
}
