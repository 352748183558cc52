package mapping

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"cqlflow/mapping/expression"
)

// A Reversed is one entry of a source's mapping, such as value.sum=price*qty.
type Reversed struct {
	Root  string // key, value or header
	Field string // empty for the whole key or value
	// Source is an expression, unless Plain says that it is one name, or several joined by dots.
	Source string
	Plain  bool
	At     int // where Source starts in the mapping
}

var messageSide = leftSide{
	regexp.MustCompile(`^(?:\w+(?:\.(?:\w+|` + quotedPattern + `))*|` + quotedPattern + `)`),
	"key.FIELD, value.FIELD or header.NAME",
}

// ParseReversed reads a mapping whose left sides are parts of a message.
func ParseReversed(text string) ([]Reversed, error) {
	entries, syntax := parseEntries(text, messageSide)
	if syntax != nil {
		return nil, Locate(text, 0, syntax)
	}
	reversed := make([]Reversed, len(entries))
	for i, e := range entries {
		root, field, _ := strings.Cut(e.column, ".")
		if !e.quoted && quotedName.MatchString(field) {
			field, _ = unquote(field)
		}
		if root != "key" && root != "value" && (root != "header" || field == "") {
			return nil, Locate(text, e.at, fmt.Errorf("%s is no part of a message; a source's entries read like value.total=total, "+
				"with %s on the left", expression.Clip(e.column), messageSide.what))
		}
		reversed[i] = Reversed{Root: root, Field: field, Source: e.source, Plain: e.plain, At: e.at}
	}
	return reversed, nil
}

var quotedName = regexp.MustCompile(`^` + quotedPattern + `$`)

// Locate puts the line and column before an error in the part of text that starts at offset.
func Locate(text string, offset int, err error) error {
	if syntax, ok := errors.AsType[*expression.SyntaxError](err); ok {
		offset += syntax.Offset
	}
	return fmt.Errorf("%s: %w", locate(text, offset), err)
}
