package cql

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// TokenKind is the lexical class of a Token.
type TokenKind uint8

// The kinds of token. The zero value is no token.
const (
	TokenWord       TokenKind = iota + 1 // a keyword or a bare name
	TokenQuotedName                      // "name"
	TokenString                          // 'text' or $$text$$
	TokenNumber                          // anything that starts with a digit, such as 1.5e-3, 0xff or 2h30m
	TokenSymbol                          // any other single character
)

// A Token is one lexical unit of CQL.
type Token struct {
	Kind TokenKind
	// Text is as written, except that quoted names and strings lose their quotes and escapes.
	Text       string
	Start, End int // byte offsets in the source, quotes included
	Line       int // where the token starts, from 1
}

// Is reports whether the token is this symbol, or this keyword in any letter case.
func (t Token) Is(text string) bool {
	return (t.Kind == TokenWord || t.Kind == TokenSymbol) && strings.EqualFold(t.Text, text)
}

// Name returns the name that the token spells, lower-cased unless quoted, if it can be a name.
func (t Token) Name() (name string, ok bool) {
	if t.Kind == TokenWord {
		return strings.ToLower(t.Text), true
	}
	return t.Text, t.Kind == TokenQuotedName
}

// Tokenize splits CQL into tokens, dropping white space and comments.
func Tokenize(text string) ([]Token, error) {
	var tokens []Token
	for at, line := 0, 1; at < len(text); {
		token, size, unclosed := scanToken(text[at:])
		if unclosed != "" {
			return nil, fmt.Errorf("line %d: %s is never closed", line, unclosed)
		}
		if token.Kind != 0 {
			token.Start, token.End, token.Line = at, at+size, line
			tokens = append(tokens, token)
		}
		line += strings.Count(text[at:at+size], "\n")
		at += size
	}
	return tokens, nil
}

// scanToken reads the start of s. White space and comments have a size but no kind.
func scanToken(s string) (token Token, size int, unclosed string) {
	r, size := utf8.DecodeRuneInString(s)
	switch {
	case unicode.IsSpace(r) || r == '\uFEFF':
		return Token{}, size, ""
	case strings.HasPrefix(s, "--") || strings.HasPrefix(s, "//"):
		if end := strings.IndexAny(s, "\r\n"); end >= 0 {
			return Token{}, end, ""
		}
		return Token{}, len(s), ""
	case strings.HasPrefix(s, "/*"):
		if body, _, ok := strings.Cut(s[2:], "*/"); ok {
			return Token{}, len(body) + 4, ""
		}
		return Token{}, 0, "a /* comment"
	case strings.HasPrefix(s, "$$"):
		if body, _, ok := strings.Cut(s[2:], "$$"); ok {
			return Token{Kind: TokenString, Text: body}, len(body) + 4, ""
		}
		return Token{}, 0, "a $$ string"
	case r == '\'':
		return scanQuoted(s, TokenString, "a string")
	case r == '"':
		return scanQuoted(s, TokenQuotedName, "a quoted name")
	case isDigit(s[0]):
		size = numberSize(s)
		return Token{Kind: TokenNumber, Text: s[:size]}, size, ""
	case isWordByte(s[0]):
		for size < len(s) && isWordByte(s[size]) {
			size++
		}
		return Token{Kind: TokenWord, Text: s[:size]}, size, ""
	default:
		return Token{Kind: TokenSymbol, Text: s[:size]}, size, ""
	}
}

func scanQuoted(s string, kind TokenKind, what string) (token Token, size int, unclosed string) {
	quote := s[:1]
	for i := 1; i < len(s); i++ {
		if s[i] != s[0] {
			continue
		}
		if i+1 == len(s) || s[i+1] != s[0] {
			return Token{Kind: kind, Text: strings.ReplaceAll(s[1:i], quote+quote, quote)}, i + 1, ""
		}
		i++
	}
	return Token{}, 0, what
}

func numberSize(s string) int {
	for i := 1; i < len(s); i++ {
		beforeDigit := i+1 < len(s) && isDigit(s[i+1])
		exponentSign := (s[i] == '-' || s[i] == '+') && s[i-1]|0x20 == 'e'
		if !isWordByte(s[i]) && (!beforeDigit || s[i] != '.' && !exponentSign) {
			return i
		}
	}
	return len(s)
}

func isWordByte(c byte) bool { return isDigit(c) || c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' }

// A cursor walks tokens for the type and schema parsers.
type cursor struct {
	tokens []Token
	at     int
}

// peek returns the next token, which has no kind at the end.
func (c *cursor) peek() Token {
	if c.done() {
		return Token{}
	}
	return c.tokens[c.at]
}

func (c *cursor) done() bool { return c.at >= len(c.tokens) }

// accept consumes a run of keywords and symbols, or nothing.
func (c *cursor) accept(texts ...string) bool {
	for i, text := range texts {
		if c.at+i >= len(c.tokens) || !c.tokens[c.at+i].Is(text) {
			return false
		}
	}
	c.at += len(texts)
	return true
}

func (c *cursor) expect(text string) error {
	if !c.accept(text) {
		return c.unexpected(fmt.Sprintf("%q", text))
	}
	return nil
}

func (c *cursor) name() (string, error) {
	name, ok := c.peek().Name()
	if !ok {
		return "", c.unexpected("a name")
	}
	c.at++
	return name, nil
}

// qualifiedName reads name or keyspace.name.
func (c *cursor) qualifiedName() (keyspace, name string, err error) {
	if name, err = c.name(); err != nil || !c.accept(".") {
		return "", name, err
	}
	keyspace = name
	name, err = c.name()
	return keyspace, name, err
}

func (c *cursor) unexpected(want string) error {
	if c.done() {
		return fmt.Errorf("expected %s, but nothing follows", want)
	}
	return fmt.Errorf("expected %s, not %s", want, excerpt([]byte(c.peek().Text)))
}
