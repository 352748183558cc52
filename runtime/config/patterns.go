package config

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

// checkPattern returns an error that reads on from the text.
func checkPattern(text string) error {
	_, err := regexp.Compile(text)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return fmt.Errorf("is not a regular expression: %s; the syntax is RE2, in which .* matches anything and there is no look-around", fault.Code)
	}
	return err
}

// parsePatterns compiles a list of regular expressions, each to match a whole name.
func parsePatterns(text string) (any, error) {
	items := splitPatterns(text)
	if len(items) > maxListItems {
		return nil, fmt.Errorf("has more than %d items", maxListItems)
	}
	var patterns []*regexp.Regexp
	for _, item := range items {
		if err := checkPattern(item); err != nil && len(items) > 1 {
			return nil, fmt.Errorf("holds %s, which %w", quote(item), err)
		} else if err != nil {
			return nil, err
		}
		if strings.LastIndex(item, `\Q`) > strings.LastIndex(item, `\E`) {
			item += `\E`
		}
		pattern, err := regexp.Compile("^(?:" + item + ")$")
		if err != nil {
			return nil, errors.New("is too complex a regular expression")
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

// splitPatterns is splitList for regular expressions, whose own brackets may hold commas.
func splitPatterns(text string) []string {
	// One class of characters cannot match keyspace.table, so such brackets are a list's.
	if parts := cutOutsideBrackets(text, ']'); strings.HasPrefix(text, "[") && len(parts) == 2 && parts[1] == "" {
		text = text[1 : len(text)-1]
	}
	var items []string
	for line := range strings.Lines(text) {
		for _, item := range cutOutsideBrackets(line, ',') {
			items = append(items, unquote(strings.TrimSpace(item)))
		}
	}
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}

// cutOutsideBrackets splits text at each unescaped separator after which no bracket is open.
func cutOutsideBrackets(text string, separator byte) (parts []string) {
	start, depth := 0, 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
			continue
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		}
		if text[i] == separator && depth <= 0 {
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}
