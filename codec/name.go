package codec

import (
	"fmt"
	"regexp"
)

// needsEscape matches a character that Avro forbids, and the start of what would pass for an escape.
var needsEscape = regexp.MustCompile(`^[0-9]|[^A-Za-z0-9_]|_x[0-9A-F]{4}`)

// AvroName spells a name as the source does in Avro: a space as _x0020_, and so on. Undoing each
// such sequence gives the name back.
func AvroName(name string) string {
	return needsEscape.ReplaceAllStringFunc(name, func(match string) string {
		runes := []rune(match)
		return AvroEscape(runes[0]) + string(runes[1:])
	})
}

// AvroEscape returns the sequence that stands for r in an AvroName.
func AvroEscape(r rune) string { return fmt.Sprintf("_x%04X_", r) }
