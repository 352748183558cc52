package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"gopkg.in/yaml.v3"
)

var quotedCharacter = regexp.MustCompile(`invalid character '.+?' `)

// parseJSON gives JSON the tree that YAML has. The YAML parser cannot read it: it refuses tabs, \/
// and surrogate pairs.
func parseJSON(text []byte) (*yaml.Node, *Error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, nil
	}
	var syntax *json.SyntaxError
	if err := json.Unmarshal(text, new(json.RawMessage)); errors.As(err, &syntax) {
		at := min(max(0, int(syntax.Offset)-1), len(text)-1)
		return nil, &Error{lineAt(text, at), "not valid JSON: " + explainJSON(text[:at], text[at], syntax)}
	}
	r := jsonReader{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1}
	r.decoder.UseNumber()
	root, err := r.node()
	if err != nil {
		return nil, &Error{r.line, "not valid JSON"}
	}
	return root, nil
}

func explainJSON(before []byte, culprit byte, err error) string {
	switch {
	case culprit == '/' || culprit == '#':
		return "it cannot hold comments"
	case (culprit == '}' || culprit == ']') && bytes.HasSuffix(bytes.TrimSpace(before), []byte(",")):
		return "remove the comma before this closing bracket"
	}
	return quotedCharacter.ReplaceAllString(err.Error(), "unexpected character ") +
		"; look for a missing comma, quote or brace here or on the line before"
}

type jsonReader struct {
	text    []byte
	decoder *json.Decoder
	offset  int64
	line    int // at offset
}

func (r *jsonReader) node() (*yaml.Node, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, err
	}
	end := r.decoder.InputOffset()
	r.line += bytes.Count(r.text[r.offset:end], []byte("\n"))
	r.offset = end

	n := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token {
	case nil:
		n.Tag = "!!null"
		return n, nil
	case json.Delim('{'):
		n.Kind = yaml.MappingNode
	case json.Delim('['):
		n.Kind = yaml.SequenceNode
	default:
		n.Tag, n.Value = "!!str", fmt.Sprint(token)
		return n, nil
	}
	for r.decoder.More() {
		child, err := r.node()
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, child)
	}
	_, err = r.decoder.Token()
	return n, err
}
