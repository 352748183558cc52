package coprocess

import "encoding/json"

// A Datum is a key or value on its way to a helper program: text for the schema to encode, or bytes to send as
// they are.
type Datum struct {
	Text *string `json:"text,omitzero"`
	Raw  []byte  `json:"raw,omitzero"`
}

// NewDatum takes nil as null, a []byte as raw bytes, a string as text, and anything else as its JSON text.
func NewDatum(value any) (*Datum, error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case []byte:
		if value == nil {
			return nil, nil
		}
		return &Datum{Raw: value}, nil
	case string:
		return &Datum{Text: &value}, nil
	}
	encoded, err := json.Marshal(value)
	text := string(encoded)
	return &Datum{Text: &text}, err
}
