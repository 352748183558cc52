package document

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

const blanks = " \t\f"

var (
	property = regexp.MustCompile(`^((?:\\.|[^\\=: \t\f])*)[ \t\f]*[=:]?[ \t\f]*(.*)$`)
	escape   = regexp.MustCompile(`(?:\\u[0-9a-fA-F]{4})+|\\.`)
	controls = map[string]string{`\t`: "\t", `\n`: "\n", `\r`: "\r", `\f`: "\f"}
)

// parseProperties follows java.util.Properties.load. The libraries for it keep neither lines nor
// repeated keys.
func parseProperties(text []byte) ([]Entry, *Error) {
	var entries []Entry
	lines := strings.Split(fromLatin1(text), "\n")
	for i := 0; i < len(lines); i++ {
		line := strings.TrimLeft(lines[i], blanks)
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		first := i + 1
		var whole strings.Builder
		for continues(line) {
			whole.WriteString(line[:len(line)-1])
			line = ""
			if i++; i < len(lines) {
				line = strings.TrimLeft(lines[i], blanks)
			}
		}
		if continues(strings.TrimRight(line, blanks)) {
			return nil, &Error{i + 1, "a space or tab follows the backslash that ends this line, so the value does not go on; remove it"}
		}
		m := property.FindStringSubmatch(whole.String() + line)
		key, keyOK := unescape(m[1])
		value, valueOK := unescape(m[2])
		switch {
		case !keyOK || !valueOK:
			return nil, &Error{first, `\u must be followed by four hexadecimal digits; write a backslash as \\`}
		case len(key) > maxKeyLength:
			return nil, keyTooLong(first)
		case len(entries) == maxNodes/2:
			return nil, &Error{first, fmt.Sprintf("the file has more than %d keys", maxNodes/2)}
		}
		entries = append(entries, Entry{Key: strings.TrimSpace(key), Line: first, Text: value})
	}
	return entries, nil
}

func continues(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

func unescape(text string) (string, bool) {
	ok := true
	text = escape.ReplaceAllStringFunc(text, func(e string) string {
		if control, found := controls[e]; found {
			return control
		}
		if e[1] != 'u' {
			return e[1:]
		}
		var units []uint16
		for _, digits := range strings.Split(e, `\u`)[1:] {
			unit, err := strconv.ParseUint(digits, 16, 16)
			ok = ok && err == nil
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	})
	return text, ok
}
