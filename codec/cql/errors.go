package cql

import (
	"fmt"
	"strconv"
	"unicode/utf8"

	"cqlflow/codec"
)

const maxExcerpt = 60

// excerpt quotes the start of some text for an error message.
func excerpt(text []byte) string {
	if len(text) <= maxExcerpt {
		return strconv.Quote(string(text))
	}
	end := maxExcerpt
	for end > maxExcerpt-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return strconv.Quote(string(text[:end])) + "..."
}

// describe shows a value as the subject of an error message.
func describe(v *codec.Value) string {
	if isText(v) || v.Kind == codec.Enum {
		return excerpt(v.Bytes)
	}
	text, ok := appendPrimitive(nil, v)
	switch {
	case !ok:
		return v.Kind.String()
	case len(text) > maxExcerpt:
		return string(text[:maxExcerpt]) + "..."
	default:
		return string(text)
	}
}

// refuse makes a sentence of a value and an error that reads as its predicate.
func refuse(v *codec.Value, predicate error) error {
	return fmt.Errorf("%s %w", describe(v), predicate)
}

// mismatch says that no value of v's kind is what a type needs.
func mismatch(v *codec.Value, want string) error {
	return fmt.Errorf("expected %s, not %s", want, v.Kind)
}

func wrongSize(v *codec.Value, want string) error {
	return fmt.Errorf("the value has %d bytes, but %s", len(v.Bytes), want)
}
