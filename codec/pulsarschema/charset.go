package pulsarschema

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cqlflow/codec"
	"cqlflow/codec/json"
)

func stringSchema(info Info) (codec.Schema, error) {
	name := info.Properties["__charset"]
	if name == "" {
		return json.Text, nil
	}
	charset, err := ianaindex.IANA.Encoding(name)
	if err != nil || charset == nil {
		return nil, fmt.Errorf("the character set %.60q is not supported; produce UTF-8", name)
	}
	if charset == unicode.UTF8 {
		return json.Text, nil
	}
	return &charsetSchema{name, charset}, nil
}

// A charsetSchema is a string in another encoding than UTF-8.
type charsetSchema struct {
	name    string
	charset encoding.Encoding
}

func (s *charsetSchema) NewReader(selection codec.Selection) codec.Reader {
	return &charsetReader{schema: s, decoder: s.charset.NewDecoder(), text: json.Text.NewReader(selection), buffer: []byte{}}
}

type charsetReader struct {
	schema  *charsetSchema
	decoder *encoding.Decoder
	text    codec.Reader
	buffer  []byte
}

func (r *charsetReader) Read(data []byte) (*codec.Decoded, error) {
	var err error
	r.buffer, _, err = transform.Append(r.decoder, r.buffer[:0], data)
	if err != nil || r.substituted(data) {
		return nil, fmt.Errorf("the payload is not valid %s text", r.schema.name)
	}
	return r.text.Read(r.buffer)
}

// substituted reports whether the decoder hid bad bytes behind U+FFFD, as it does without an error.
func (r *charsetReader) substituted(data []byte) bool {
	if !bytes.Contains(r.buffer, []byte(string(utf8.RuneError))) {
		return false
	}
	again, err := r.schema.charset.NewEncoder().Bytes(r.buffer)
	return err != nil || !bytes.HasSuffix(again, data) // the encoder may add a byte order mark
}
