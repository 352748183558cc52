package query

import "slices"

// nesting is 1 for an opening bracket and -1 for a closing one.
func nesting(t token) int {
	switch {
	case t.Is("(") || t.Is("[") || t.Is("{"):
		return 1
	case t.Is(")") || t.Is("]") || t.Is("}"):
		return -1
	}
	return 0
}

// clauses cuts tokens before each of the keywords outside brackets, and drops what precedes the first.
func clauses(tokens []token, keywords ...string) [][]token {
	var out [][]token
	depth := 0
	for i, t := range tokens {
		depth += nesting(t)
		if depth == 0 && slices.ContainsFunc(keywords, t.Is) && !isNameHere(tokens, i) {
			out = append(out, nil)
		}
		if len(out) > 0 {
			out[len(out)-1] = append(out[len(out)-1], t)
		}
	}
	return out
}

// isNameHere tells a column or table called values, which CQL allows, from the keyword.
func isNameHere(tokens []token, i int) bool {
	return tokens[i].Is("values") && (i == 0 || !tokens[i-1].Is(")"))
}

// split cuts tokens at each separator outside brackets. No piece is empty.
func split(tokens []token, separator string) [][]token {
	var out [][]token
	depth, start := 0, 0
	for i := 0; i <= len(tokens); i++ {
		if i < len(tokens) {
			if depth += nesting(tokens[i]); depth != 0 || !tokens[i].Is(separator) {
				continue
			}
		}
		if i > start {
			out = append(out, tokens[start:i])
		}
		start = i + 1
	}
	return out
}

// inside returns what the bracket at the start of tokens encloses.
func inside(tokens []token) []token {
	if len(tokens) == 0 || nesting(tokens[0]) != 1 {
		return nil
	}
	depth := 0
	for i, t := range tokens {
		if depth += nesting(t); depth == 0 {
			return tokens[1:i]
		}
	}
	return tokens[1:]
}

// markerOf returns the index of the marker that is the whole term, or -1.
func markerOf(term []token) int {
	if len(term) != 1 {
		return -1
	}
	return term[0].marker
}

func isMarker(t token) bool { return t.marker >= 0 }
