package json

import (
	"unicode/utf8"

	"cqlflow/codec"
	"cqlflow/codec/primitive"
)

// Raw is the schema of payloads that have none, and Text that of strings. The whole payload is a
// codec.Raw or a codec.String, and its fields are the members of the JSON object that it holds.
var (
	Raw  codec.Schema = &textSchema{kind: codec.Raw}
	Text codec.Schema = &textSchema{kind: codec.String}
)

type textSchema struct{ kind codec.Kind }

func (t *textSchema) NewReader(s codec.Selection) codec.Reader {
	return &textReader{selector: newSelector(s), kind: t.kind, members: s.Members}
}

type textReader struct {
	selector
	kind    codec.Kind
	members bool
}

func (r *textReader) Read(data []byte) (*codec.Decoded, error) {
	i := r.begin(data)
	if r.wantsFields() || r.members && opensObject(data, i) {
		if err := r.heldObject(i); err != nil {
			return nil, err
		}
	}
	if r.whole && r.out.Whole.Kind == codec.Absent {
		if r.kind == codec.String && !utf8.Valid(data) {
			if isWide(data) {
				return nil, errWideEncoding
			}
			return nil, primitive.ErrNotUTF8
		}
		r.out.Whole = codec.Value{Kind: r.kind, Bytes: data}
	}
	return &r.out, nil
}

// opensObject tells a JSON object, even a damaged one, from other text in braces such as "{eu}:7".
func opensObject(data []byte, i int) bool {
	next := at(data, skipSpace(data, i+1))
	return at(data, i) == '{' && (next == '"' || next == '}')
}

// heldObject decodes the object at i. Text after it is ignored, as DataStax ignores it, unless it
// looks like more records, which would be lost in silence.
func (r *textReader) heldObject(i int) error {
	if at(r.data, i) != '{' {
		return r.notAnObject(i)
	}
	if i = r.object(i, r.members); i == failed {
		return r.err
	}
	i = skipSpace(r.data, i)
	for isRecordSeparator(at(r.data, i)) {
		i = skipSpace(r.data, i+1)
	}
	i += firstToken(r.data[i:])
	if c := at(r.data, i); c == '{' || c == '[' {
		r.fail(i, "a second JSON value starts here; send one object in each message")
		return r.err
	}
	return nil
}

func isRecordSeparator(c byte) bool { return c == ',' || c == ';' || c == 0x1e }
