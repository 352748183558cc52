package json

import (
	"bytes"
	"errors"
	"fmt"

	"cqlflow/codec"
)

// Envelope is the schema of Kafka Connect's {"schema": ..., "payload": ...} messages, which
// JsonConverter writes with schemas.enable=true. Detect reads each payload as Envelope if it is
// one, and otherwise as Raw.
var (
	Envelope codec.Schema = &envelopeSchema{}
	Detect   codec.Schema = &envelopeSchema{otherwise: Raw}
)

var errNoEnvelope = errors.New(`expected a Kafka Connect envelope, an object with exactly the members ` +
	`"schema" and "payload"; for plain JSON, set the converter's schemas.enable to false`)

// Every message repeats its schema, so a reader remembers the last few by their text.
const (
	keptSchemas    = 8
	keptSchemaSize = 256 << 10
)

type envelopeSchema struct{ otherwise codec.Schema }

func (e *envelopeSchema) NewReader(s codec.Selection) codec.Reader {
	r := &envelopeReader{selector: newSelector(s)}
	if e.otherwise != nil {
		r.otherwise = e.otherwise.NewReader(s)
	}
	return r
}

type envelopeReader struct {
	selector
	otherwise codec.Reader // for payloads that are not envelopes; nil refuses them
	known     [keptSchemas]knownSchema
	oldest    int // the entry of known to replace next

	// The members of the current envelope.
	schema  knownSchema
	payload codec.Value
}

type knownSchema struct {
	text string
	root *connectType // nil for a null schema
	err  error        // why a schema that looks like Connect's cannot be used
}

func (r *envelopeReader) Read(data []byte) (*codec.Decoded, error) {
	if r.otherwise != nil && !mayBeEnvelope(data) {
		if r.data != nil {
			r.forget()
		}
		return r.otherwise.Read(data)
	}
	if err := r.open(r.begin(data)); err != nil {
		if r.otherwise != nil {
			return r.otherwise.Read(data)
		}
		return nil, err
	}
	return r.result(r.selectPayload())
}

// forget lets go of the last envelope.
func (r *envelopeReader) forget() {
	r.begin(nil)
	r.schema, r.payload = knownSchema{}, codec.Value{}
}

// mayBeEnvelope rules out nearly all other payloads without parsing them.
func mayBeEnvelope(data []byte) bool {
	i := firstToken(data)
	if at(data, i) != '{' {
		return false
	}
	i = skipSpace(data, i+1)
	return hasPrefix(data, i, `"schema"`) && bytes.Contains(data, []byte(`"payload"`)) ||
		hasPrefix(data, i, `"payload"`) && bytes.Contains(data, []byte(`"schema"`))
}

// open sets r.schema and r.payload from the envelope at i.
func (r *envelopeReader) open(i int) error {
	if at(r.data, i) != '{' {
		return fmt.Errorf("%w (%w)", errNoEnvelope, r.notAnObject(i))
	}
	var hasSchema, hasPayload bool
	i, more := r.first(i+1, '}')
	for more {
		var name []byte
		switch name, i = r.name(i, true); {
		case i == failed:
		case string(name) == "schema":
			i, hasSchema = r.readSchema(i), true
		case string(name) == "payload":
			i, hasPayload = r.value(i, 0, &r.payload), true
		default:
			return errNoEnvelope
		}
		if i == failed {
			return r.err
		}
		i, more = r.next(i, '}')
	}
	if i != failed && (!hasSchema || !hasPayload) {
		return errNoEnvelope
	}
	return r.finish(i)
}

// readSchema sets r.schema from the value at start.
func (r *envelopeReader) readSchema(start int) int {
	for i := range r.known {
		// A complete object is the prefix of no other value.
		if known := &r.known[i]; known.text != "" && hasPrefix(r.data, start, known.text) {
			r.schema = *known
			return start + len(known.text)
		}
	}
	r.schema = knownSchema{}
	if hasPrefix(r.data, start, "null") {
		return start + len("null")
	}
	var definition codec.Value
	end := r.value(start, 0, &definition)
	if end == failed {
		return failed
	}
	if _, ok := connectKinds[stringMember(&definition, "type")]; !ok {
		r.err = errNoEnvelope
		return failed
	}
	r.schema.root, r.schema.err = compileConnectType(&definition, new(parser))
	if end-start <= keptSchemaSize {
		r.schema.text = string(r.data[start:end])
		r.known[r.oldest] = r.schema
		r.oldest = (r.oldest + 1) % keptSchemas
	}
	return end
}

// selectPayload converts the selected parts of r.payload by r.schema.
func (r *envelopeReader) selectPayload() error {
	root, payload := r.schema.root, &r.payload
	switch {
	case r.schema.err != nil:
		return fmt.Errorf("invalid Kafka Connect schema: %w", r.schema.err)
	case payload.Kind == codec.Null:
		r.out.Null = true
		return nil
	case root != nil && root.kind == connectStruct && !r.whole && payload.Kind == codec.Object:
		return r.convertSelectedFields(root, payload)
	case root != nil:
		if err := r.convert(root, payload); err != nil {
			return fmt.Errorf("the payload does not fit its Kafka Connect schema: %w", err)
		}
	}
	if r.wantsFields() {
		if payload.Kind != codec.Object {
			return fmt.Errorf("expected a struct or a map, but the envelope's payload is %s", payload.Kind)
		}
		r.pickFields(payload)
	}
	if r.whole {
		r.out.Whole = *payload
	}
	return nil
}

func (r *envelopeReader) convertSelectedFields(root *connectType, payload *codec.Value) error {
	r.pickFields(payload)
	for i, name := range r.fields.names {
		field := &r.out.Fields[i]
		n := root.fieldIndex.find([]byte(name))
		if n < 0 {
			*field = codec.Value{}
		} else if err := r.convert(root.fields[n], field); err != nil {
			return fmt.Errorf("the payload does not fit its Kafka Connect schema: field %s: %w", excerpt([]byte(name)), err)
		}
	}
	return nil
}
