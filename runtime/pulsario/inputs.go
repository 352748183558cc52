package pulsario

import (
	"context"
	"fmt"
	"slices"

	"cqlflow/runtime/pulsar/delivery"
	"cqlflow/runtime/pulsario/pipe"
)

// An input is a partition to read, and how.
type input struct {
	delivery.Topic
	spec    inputSpec
	matched bool // by the pattern alone
}

// inputs says which topics a consumer reads.
type inputs struct {
	named       []input
	pattern     *delivery.Pattern // or nil
	patternSpec inputSpec
	deadLetters string // the Base of the topic never to read
}

func parseInputs(s *sinkSettings) (in inputs, err error) {
	if s.DeadLetterTopic != "" {
		t, err := delivery.ParseTopic(s.DeadLetterTopic)
		if err != nil {
			return in, fmt.Errorf("deadLetterTopic: %w", err)
		}
		in.deadLetters = t.Base
	}
	for _, name := range s.Inputs {
		t, err := delivery.ParseTopic(name)
		if err != nil {
			return in, fmt.Errorf("inputs: %w", err)
		}
		in.named = append(in.named, input{Topic: t, spec: s.specs[name]})
	}
	if s.TopicsPattern != "" {
		in.patternSpec = s.specs[s.TopicsPattern]
		in.pattern, err = delivery.ParsePattern(s.TopicsPattern)
	}
	return in, err
}

// discover returns the partitions that nothing reads yet.
func (c *consumer) discover(ctx context.Context) (found []input, err error) {
	wanted := slices.Clone(c.inputs.named)
	if pattern := c.inputs.pattern; pattern != nil {
		listed, err := c.host.topics(ctx, pipe.Topics, pattern.Namespace)
		if err != nil {
			return nil, err
		}
		for _, t := range listed {
			if pattern.Matches(t) && t.Base != c.inputs.deadLetters && !c.reads(t) {
				wanted = append(wanted, input{Topic: t, spec: c.inputs.patternSpec, matched: true})
			}
		}
	}
	for _, in := range wanted {
		partitions := []delivery.Topic{in.Topic}
		if in.Name == in.Base { // some clients list a partitioned topic as a whole
			if partitions, err = c.host.topics(ctx, pipe.Partitions, in.Name); err != nil {
				return nil, err
			}
		}
		for _, in.Topic = range partitions {
			if !c.reads(in.Topic) && !slices.ContainsFunc(found, func(f input) bool { return f.Name == in.Name }) {
				found = append(found, in)
			}
		}
	}
	return found, nil
}

// isGone reports whether a topic that only the pattern selected is known not to exist.
func (c *consumer) isGone(ctx context.Context, in input) bool {
	if !in.matched {
		return false
	}
	listed, err := c.host.topics(ctx, pipe.Topics, in.Namespace)
	return err == nil && !slices.ContainsFunc(listed, func(t delivery.Topic) bool { return t.Base == in.Base })
}
