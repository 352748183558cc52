package document

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

var (
	yamlMessage      = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAnchor    = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	tabIndent        = regexp.MustCompile(`(?m)^ *\t[ \t]*[^\s#]`)
	tabBeforeNothing = regexp.MustCompile(`(?m)^ *\t[ \t]*(#|$)`)
	gluedValue       = regexp.MustCompile(`^ *[\w.-]+(?::[^\s:]| *=)`)
	wideSpace        = regexp.MustCompile(`(?m)^ *(?:-|[\w.-]+:)?[\x{a0}\x{2000}-\x{200b}\x{202f}\x{3000}]`)
)

// parseYAML returns the root of the only document, or nil if there is none.
func parseYAML(text []byte) (*yaml.Node, *Error) {
	if at := wideSpace.FindIndex(text); at != nil {
		return nil, &Error{lineAt(text, at[0]), "this line has a no-break or wide space, as pasted from a web page; use plain spaces"}
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil && tabBeforeNothing.Match(text): // the parser takes it for indentation
			return parseYAML(tabBeforeNothing.ReplaceAll(text, []byte("$1")))
		case err != nil:
			return nil, explainYAML(text, err)
		case len(doc.Content) == 0 || isNull(doc.Content[0]):
		case root != nil:
			return nil, &Error{doc.Line, "a second YAML document starts here; give each its own file"}
		default:
			root = doc.Content[0]
		}
	}
}

func explainYAML(text []byte, err error) *Error {
	// This is the parser's only message that quotes the text, which may be a password.
	if m := unknownAnchor.FindStringSubmatch(err.Error()); m != nil {
		return &Error{
			lineAt(text, max(0, bytes.Index(text, []byte("*"+m[1])))),
			"a value that starts with * refers to an anchor, and there is none of that name; if it is text, put it in quotes",
		}
	}
	if at := tabIndent.FindIndex(text); at != nil {
		return &Error{lineAt(text, at[0]), "this line is indented with a tab, which YAML forbids; use spaces"}
	}
	m := yamlMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(m[1])
	if glued := gluedLine(text, line); glued > 0 && (strings.Contains(m[2], "mapping values") || strings.Contains(m[2], "expected ':'")) {
		return &Error{glued, "a key needs a colon and then a space, as in `contactPoints: 127.0.0.1`"}
	}
	advice := "check the indentation, and put quotes round a value that holds ': ' or starts with a symbol"
	if strings.Contains(m[2], "escape") || strings.Contains(m[2], "hexdecimal") {
		advice = "a backslash is an escape between double quotes, so use single quotes"
	}
	return &Error{line, "not valid YAML at or after this line: " + m[2] + "; " + advice}
}

// gluedLine finds `key:value` or `key = value` on or just before a line, or returns 0. The parser
// takes that for text, and complains only of what follows.
func gluedLine(text []byte, line int) int {
	lines := bytes.Split(text, []byte("\n"))
	for at := min(line, len(lines)); at > 0; at-- {
		if gluedValue.Match(lines[at-1]) {
			return at
		}
		if content := bytes.TrimSpace(lines[at-1]); at < line && len(content) > 0 && content[0] != '#' {
			break
		}
	}
	return 0
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }
