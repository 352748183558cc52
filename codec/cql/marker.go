package cql

// A Marker is a bind variable in a statement.
type Marker struct {
	Name       string // empty for ?, and lower-cased unless it was quoted
	Start, End int    // byte offsets, the colon included
}

// Markers returns the bind variables of a statement, in order.
func Markers(statement string) ([]Marker, error) {
	tokens, err := Tokenize(statement)
	if err != nil {
		return nil, err
	}
	var markers []Marker
	// For each open bracket: is it a brace whose current entry has yet to have its colon?
	type bracket struct{ brace, inKey bool }
	open := []bracket{{}}
	for i, token := range tokens {
		inner := &open[len(open)-1]
		switch {
		case token.Is("?"):
			markers = append(markers, Marker{Start: token.Start, End: token.End})
		case token.Is("{") || token.Is("(") || token.Is("["):
			open = append(open, bracket{brace: token.Is("{"), inKey: token.Is("{")})
		case (token.Is("}") || token.Is(")") || token.Is("]")) && len(open) > 1:
			open = open[:len(open)-1]
		case token.Is(","):
			inner.inKey = inner.brace
		case token.Is(":") && inner.inKey && endsTerm(tokens[:i]):
			inner.inKey = false
		case token.Is(":") && i+1 < len(tokens):
			if name, ok := tokens[i+1].Name(); ok {
				markers = append(markers, Marker{Name: name, Start: token.Start, End: tokens[i+1].End})
			}
		}
	}
	return markers, nil
}

// endsTerm reports whether tokens, which are not empty, end with a whole value.
func endsTerm(tokens []Token) bool {
	n := len(tokens)
	last := tokens[n-1]
	if last.Is(")") && n >= 3 && tokens[n-3].Is("(") {
		name, _ := tokens[n-2].Name()
		_, isTypeHint := nativeKind(name) // as in {(int) :a}
		return !isTypeHint
	}
	return last.Kind != TokenSymbol || last.Is("?") || last.Is(")") || last.Is("]") || last.Is("}")
}
