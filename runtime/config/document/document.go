// Package document reads YAML, JSON and Java properties into one flat list of dotted keys, each
// with its line. It knows nothing of what the keys mean, and its errors never quote the text.
package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest document.
const MaxBytes = 1 << 20

const (
	maxNodes     = 50_000 // counting an anchor's content at each use
	maxDepth     = 32
	maxKeyLength = 1024
)

// A Shape is what a key holds.
type Shape uint8

// The shapes of an Entry.
const (
	Scalar  Shape = iota
	List          // of scalars
	Complex       // a list that holds lists or maps
	Heading       // a null, or a map, whose members follow as entries of their own
)

// An Entry is one key.
type Entry struct {
	Key    string // nested keys are joined by dots
	Parent string // the key of the map that holds it
	Line   int
	Shape  Shape
	Text   string // a scalar as typed, or a list's items joined by commas
	// Repeats is the line on which the same map already gave this key, or 0.
	Repeats int
}

// An Error says why a document cannot be read.
type Error struct {
	Line    int // 0 if unknown
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

var startsAsProperties = regexp.MustCompile(`\A(?:[ \t]*(?:[#!].*)?\n)*[ \t]*[\w.-]+[ \t]*=`)

// Read parses a document. The name's extension chooses the syntax, or else the content does.
func Read(name string, data []byte) ([]Entry, *Error) {
	text, err := decode(data)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(text, []byte("```")) {
		return nil, &Error{1, "this line is a Markdown code fence; remove it and the closing one"}
	}
	extension := strings.ToLower(filepath.Ext(name))
	if extension == ".properties" || startsAsProperties.Match(text) {
		return parseProperties(text)
	}
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) {
			return nil, &Error{i + 1, "this line is not UTF-8; save the file with the UTF-8 encoding"}
		}
	}
	parse := parseYAML
	if extension == ".json" || json.Valid(text) {
		parse = parseJSON
	}
	root, err := parse(text)
	if err != nil {
		return nil, err
	}
	return flatten(root)
}

// ReadProperties parses Java properties, whatever they look like.
func ReadProperties(data []byte) ([]Entry, *Error) {
	text, err := decode(data)
	if err != nil {
		return nil, err
	}
	return parseProperties(text)
}

// Text undoes a byte order mark, UTF-16 and foreign line endings.
func Text(data []byte) []byte {
	if text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = text
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
}

func decode(data []byte) ([]byte, *Error) {
	if len(data) > MaxBytes {
		return nil, &Error{Message: "the file is larger than the limit of 1 MiB"}
	}
	text := Text(data)
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, &Error{Message: "the file holds NUL bytes, so it is binary or in an unmarked wide encoding; save it as UTF-8 text"}
	}
	return text, nil
}

// fromLatin1 reads text that is not UTF-8 as ISO-8859-1, Java's own encoding for properties.
func fromLatin1(text []byte) string {
	if !utf8.Valid(text) {
		text, _ = charmap.ISO8859_1.NewDecoder().Bytes(text) // every byte is a character
	}
	return string(text)
}
