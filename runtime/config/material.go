package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"cqlflow/runtime/config/document"
)

// isInline reports whether a file setting holds the content itself.
func isInline(value string) bool {
	return strings.HasPrefix(value, "base64:") || strings.Contains(value, "-----BEGIN ")
}

func (s *setting) isPath() bool { return s.kind == kindFile && !isInline(s.text) }

// readMaterial returns the content of a path, a file: URL, a base64: value or PEM text.
func readMaterial(value string) ([]byte, error) {
	if encoded, ok := strings.CutPrefix(value, "base64:"); ok {
		return decodeBase64(encoded)
	}
	if isInline(value) {
		return []byte(value), nil
	}
	path := filePath(value)
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", quotePath(path), err)
	}
	if text := document.Text(data); strings.HasPrefix(string(text), "-----BEGIN ") {
		return text, nil // PEM that a Windows shell saved as UTF-16
	}
	return data, nil
}

func decodeBase64(encoded string) ([]byte, error) {
	encoded = strings.TrimRight(strings.Join(strings.Fields(encoded), ""), "=")
	data, err := base64.RawStdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, errors.New("the content is not valid base64")
	}
	return data, nil
}

// filePath gives the path of a file: URL. Anything else is a path already.
func filePath(value string) string {
	path, isURL := strings.CutPrefix(value, "file:")
	if !isURL {
		return value
	}
	path = strings.TrimPrefix(path, "//")
	if unescaped, err := url.PathUnescape(path); err == nil {
		return unescaped
	}
	return path
}

// quotePath shows a path, unless it looks like content pasted in place of one.
func quotePath(path string) string {
	looksEncoded := len(path) > 60 && path[0] != '/' && !strings.Contains(path, ".")
	if len(path) > 255 || looksEncoded || strings.ContainsAny(path, "\n{") || strings.Contains(strings.ToLower(path), "base64") {
		return "the file (content needs the prefix base64:)"
	}
	return strconv.Quote(path)
}

// material reads a file setting. It returns nil if the key is not set or cannot be read.
func (l *loader) material(name string) []byte {
	value := l.text(name)
	if value == "" || l.Offline {
		return nil
	}
	data, err := readMaterial(value)
	if err == nil && len(data) == 0 {
		err = fmt.Errorf("%s is empty", l.describeMaterial(name))
	}
	if err != nil {
		l.fail(name, "%v", err)
		return nil
	}
	return data
}

func (l *loader) describeMaterial(name string) string {
	if value := l.text(name); !isInline(value) {
		return quotePath(value)
	}
	return "the content"
}
