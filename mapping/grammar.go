package mapping

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"cqlflow/mapping/expression"
)

const (
	maxMappingLength = 256 << 10
	maxEntries       = 4096
)

// An entry is one `column = source` of a mapping.
type entry struct {
	column string
	quoted bool // the column was, so it is no special one
	// source is a plain source without its quotes and blanks, or the text of an expression.
	source string
	plain  bool
	at     int // where source starts in the mapping
}

// The two special columns.
const (
	ttlColumn       = "__ttl"
	timestampColumn = "__timestamp"
)

func (e *entry) is(special string) bool { return e.column == special && !e.quoted }

func (e *entry) isSpecial() bool { return e.is(ttlColumn) || e.is(timestampColumn) }

const (
	blanks        = " \t\r\n"
	quotedPattern = `"(?:[^"]|"")*"`
)

var (
	columnPattern = regexp.MustCompile(`^(?:\w+|` + quotedPattern + `)`)
	// plainPattern is tried before anything is taken for an expression, so that whatever the DataStax
	// grammar accepts keeps its meaning. There, value.1st and value.in are fields.
	plainPattern = regexp.MustCompile(`^(\w+(?:\s*\.(?:\s*\w+)?)*|now\s*\(\s*\)|` + quotedPattern + `)\s*(?:,|$)`)
	// literalPattern picks out the expressions that look like plain sources.
	literalPattern = regexp.MustCompile(`^(?:\d|(?:true|false|nil)$)`)
)

// A leftSide says what stands before the "=" of an entry.
type leftSide struct {
	pattern *regexp.Regexp
	what    string
}

var columnSide = leftSide{columnPattern, "a column name"}

// parseEntries returns the entries before the first syntax error, and that error.
func parseEntries(text string, left leftSide) ([]entry, *expression.SyntaxError) {
	if len(text) > maxMappingLength {
		return nil, &expression.SyntaxError{Message: fmt.Sprintf("the mapping is longer than %d bytes", maxMappingLength)}
	}
	var entries []entry
	for at := 0; ; at++ {
		if len(entries) == maxEntries {
			return nil, &expression.SyntaxError{Offset: at, Message: fmt.Sprintf("the mapping has more than %d entries", maxEntries)}
		}
		e, end, err := parseEntry(text, at, left)
		if err != nil {
			return entries, err
		}
		entries = append(entries, e)
		if at = skipBlanks(text, end); at == len(text) {
			return entries, nil
		}
	}
}

// parseEntry reads one entry, which blanks and then a comma or the end of the text follow.
func parseEntry(text string, at int, left leftSide) (e entry, end int, err *expression.SyntaxError) {
	at = skipBlanks(text, at)
	column := left.pattern.FindString(text[at:])
	if column == "" || column == `""` {
		return e, 0, expected(left.what, text, at)
	}
	e.column, e.quoted = unquote(column)
	if at = skipBlanks(text, at+len(column)); !strings.HasPrefix(text[at:], "=") {
		err = expected(`"=" after `+expression.Clip(column), text, at)
		if !e.quoted && at < len(text) && text[at] != ',' {
			err.Message += "; a name with anything but letters, digits and _ goes in double quotes"
		}
		return e, 0, err
	}
	e.at = skipBlanks(text, at+1)
	if match := plainPattern.FindStringSubmatch(text[e.at:]); match != nil && !literalPattern.MatchString(match[1]) {
		var quoted bool
		if e.source, quoted = unquote(match[1]); !quoted {
			e.source = strings.Join(strings.Fields(e.source), "")
		}
		e.plain = true
		return e, e.at + len(match[1]), nil
	}
	if end, err = expressionEnd(text, e.at); err != nil {
		return e, 0, err
	}
	if e.source = strings.TrimRight(text[e.at:end], blanks); e.source == "" {
		return e, 0, expected("a source", text, e.at)
	}
	return e, end, nil
}

// expressionEnd finds the first comma that is outside brackets, strings and comments.
func expressionEnd(text string, at int) (int, *expression.SyntaxError) {
	var open []int
	for ; at < len(text) && (text[at] != ',' || len(open) > 0); at++ {
		switch rest, c := text[at:], text[at]; {
		case c == '(' || c == '[' || c == '{':
			open = append(open, at)
		case (c == ')' || c == ']' || c == '}') && len(open) > 0:
			open = open[:len(open)-1]
		case c == '\'' || c == '"' || c == '`':
			size := stringSize(rest)
			if size == 0 {
				return 0, &expression.SyntaxError{Offset: at, Message: "this quote is never closed"}
			}
			at += size - 1
		case strings.HasPrefix(rest, "//"):
			line, _, _ := strings.Cut(rest, "\n")
			if len(line) == len(rest) && strings.Contains(line, "=") {
				// YAML folds lines, so this would swallow entries in silence.
				return 0, &expression.SyntaxError{Offset: at, Message: "this // comment hides the rest of the mapping; use /* */"}
			}
			at += len(line) - 1
		case strings.HasPrefix(rest, "/*"):
			comment, _, _ := strings.Cut(rest[2:], "*/")
			at = min(at+len(comment)+3, len(text)-1)
		}
	}
	if len(open) > 0 {
		return 0, &expression.SyntaxError{Offset: open[len(open)-1], Message: "this bracket is never closed"}
	}
	return at, nil
}

// stringSize measures the expr string literal at the start of s, or is 0 if it does not end.
func stringSize(s string) int {
	for i := 1; i < len(s); i++ {
		if s[i] == s[0] {
			return i + 1
		}
		if s[i] == '\\' && s[0] != '`' {
			i++
		}
	}
	return 0
}

func skipBlanks(text string, at int) int {
	return len(text) - len(strings.TrimLeft(text[at:], blanks+"\f"))
}

func unquote(s string) (name string, quoted bool) {
	if s[0] != '"' {
		return s, false
	}
	return strings.ReplaceAll(s[1:len(s)-1], `""`, `"`), true
}

func expected(what, text string, at int) *expression.SyntaxError {
	found := "the end"
	if r, size := utf8.DecodeRuneInString(text[at:]); size > 0 {
		found = fmt.Sprintf("%q", string(r))
	}
	return &expression.SyntaxError{Offset: at, Message: fmt.Sprintf("expected %s, found %s", what, found)}
}

// locate gives the line and column of an offset in text, with the text from the nearest comma before.
func locate(text string, offset int) string {
	before := text[:offset]
	lineStart := strings.LastIndexByte(before, '\n') + 1
	place := fmt.Sprintf("line %d, column %d", strings.Count(before, "\n")+1, utf8.RuneCountInString(before[lineStart:])+1)
	start := strings.LastIndexByte(strings.TrimRight(before, blanks+","), ',') + 1
	return fmt.Sprintf("%s, near `%s`", place, abridge(text[start:min(len(text), start+400)]))
}

// abridge puts the start of text on one line.
func abridge(text string) string {
	return expression.Clip(strings.Join(strings.Fields(text), " "))
}
