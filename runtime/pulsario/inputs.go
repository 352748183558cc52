package pulsario

import (
	"context"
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

// discover returns the partitions that nothing reads yet.
func (c *consumer) discover(ctx context.Context) (found []input, err error) {
	var wanted []input
	for i, t := range c.inputs.Named {
		wanted = append(wanted, input{Topic: t, spec: c.settings.specs[c.settings.Inputs[i]]})
	}
	if pattern := c.inputs.Pattern; pattern != nil {
		listed, err := c.host.topics(ctx, pipe.Topics, pattern.Namespace)
		if err != nil {
			return nil, err
		}
		for _, t := range listed {
			if c.inputs.Matches(t) && !c.reads(t) {
				wanted = append(wanted, input{Topic: t, spec: c.settings.specs[c.settings.TopicsPattern], matched: true})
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
