package delivery

import "fmt"

// Inputs says which topics a consumer reads.
type Inputs struct {
	Named   []Topic
	Pattern *Pattern // or nil
	// DeadLetters is the Base of the topic never to read.
	DeadLetters string
}

// ParseInputs takes the names as they are configured. pattern and deadLetterTopic may be empty.
func ParseInputs(names []string, pattern, deadLetterTopic string) (in Inputs, err error) {
	if deadLetterTopic != "" {
		t, err := ParseTopic(deadLetterTopic)
		if err != nil {
			return in, fmt.Errorf("deadLetterTopic: %w", err)
		}
		in.DeadLetters = t.Base
	}
	for _, name := range names {
		t, err := ParseTopic(name)
		if err != nil {
			return in, err
		}
		if t.Base == in.DeadLetters {
			return in, fmt.Errorf("%s cannot be both an input and the deadLetterTopic", name)
		}
		in.Named = append(in.Named, t)
	}
	if pattern != "" {
		in.Pattern, err = ParsePattern(pattern)
	}
	return in, err
}

// Matches reports whether the pattern, which must be set, makes t an input.
func (in Inputs) Matches(t Topic) bool { return in.Pattern.Matches(t) && t.Base != in.DeadLetters }
