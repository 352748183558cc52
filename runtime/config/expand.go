package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"cqlflow/runtime/config/document"
)

const (
	maxReferenceDepth = 8
	literalHint       = "write $${ for a literal ${"
)

var (
	variableReference = regexp.MustCompile(`(?s)^(?:env:)?([A-Za-z_][\w.]*)(:-.*)?$`)
	usualVariable     = regexp.MustCompile(`^[A-Z][A-Z0-9_]*$`)
)

// expand replaces ${...} references. What they yield is not expanded again.
func (l *loader) expand(text string, secret bool) (string, error) {
	// A stray ${ in a password must not bring a piece of it into the message.
	discreet := secret && (!strings.HasPrefix(text, "${") || !strings.HasSuffix(text, "}"))
	return expansion{l.environment, discreet, 0}.text(text)
}

type expansion struct {
	environment map[string]string
	discreet    bool
	depth       int
}

func (x expansion) text(text string) (string, error) {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "${")
		out.WriteString(before)
		switch {
		case out.Len() > document.MaxBytes || x.depth > maxReferenceDepth:
			return "", fmt.Errorf("references expand to more than 1 MiB, or nest more than %d deep", maxReferenceDepth)
		case !found:
			return out.String(), nil
		case strings.HasSuffix(before, "$"):
			out.WriteByte('{')
			text = rest
			continue
		}
		end := closingBrace(rest)
		if end < 0 {
			return "", errors.New("a ${ is never closed; " + literalHint)
		}
		value, err := x.reference(rest[:end])
		if err != nil {
			return "", err
		}
		out.WriteString(value)
		text = rest[end+1:]
	}
}

func closingBrace(text string) int {
	open := 1
	for i := range len(text) {
		switch text[i] {
		case '{':
			open++
		case '}':
			if open--; open == 0 {
				return i
			}
		}
	}
	return -1
}

func (x expansion) reference(body string) (string, error) {
	x.depth++
	if path, ok := strings.CutPrefix(body, "file:"); ok {
		path, err := x.text(path)
		if err != nil {
			return "", err
		}
		return fileReference(path)
	}
	m := variableReference.FindStringSubmatch(body)
	if m == nil {
		return "", errors.New("a reference is none of ${VAR}, ${VAR:-default}, ${env:VAR}, ${file:PATH} and ${file:PATH:key}; " + literalHint)
	}
	value, set := x.environment[m[1]]
	switch {
	case value == "" && m[2] != "":
		return x.text(m[2][len(":-"):])
	case set:
		return value, nil
	case x.discreet && !usualVariable.MatchString(m[1]):
		return "", errors.New("it refers to an environment variable that is not set; " + literalHint)
	}
	return "", fmt.Errorf("the environment variable %s is not set; set it, or give a default as in ${%[1]s:-value}", m[1])
}

// fileReference reads a whole file or, as Kafka Connect does for PATH:key, one of its properties.
func fileReference(path string) (string, error) {
	property := ""
	if colon := strings.LastIndexByte(path, ':'); colon > 0 {
		if _, err := os.Stat(path); err != nil {
			path, property = path[:colon], path[colon+1:]
		}
	}
	data, err := readFile(path)
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", quotePath(path), err)
	}
	if property == "" {
		return strings.TrimRight(string(document.Text(data)), "\n"), nil
	}
	entries, syntax := document.ReadProperties(data)
	if syntax != nil {
		return "", fmt.Errorf("cannot read %s: %w", quotePath(path), syntax)
	}
	for _, e := range slices.Backward(entries) {
		if e.Key == property {
			return e.Text, nil
		}
	}
	return "", fmt.Errorf("%s has no property %s", quotePath(path), quote(property))
}
