package pipeline

import (
	"context"
	"slices"
	"time"

	"cqlflow/functions"
	"cqlflow/runtime/kafka"
	"cqlflow/runtime/pulsar"
	"cqlflow/runtime/pulsar/delivery"
)

// A Client is a connection of our own to a broker.
type Client interface {
	Broker
	SourceHost
	// OpenDeadLetters reads the dead letters that no replay has dealt with, up to the last that is
	// there now. With peek, it acknowledges nothing.
	OpenDeadLetters(ctx context.Context, peek bool) (functions.Consumer, error)
	// NewReplay reads the named topics from their start, or with no names the sink's inputs.
	NewReplay(topics ...string) (functions.Replay, error)
	// FindTopic and MatchTopics make no topic. Refused says that an error is the broker's answer, and no outage.
	FindTopic(ctx context.Context, name string) (exists bool, others []string, refused bool, err error)
	MatchTopics(ctx context.Context) (matched, others []string, refused bool, err error)
	Ping(ctx context.Context) error
	Close()
}

// ConnectBroker connects to the broker that the configuration names.
func (p *Pipeline) ConnectBroker(ctx context.Context) (Client, error) {
	if p.Config.Kafka != nil {
		return kafka.Connect(ctx, p.Config, p.Log)
	}
	return pulsar.Connect(ctx, p.Config, p.Log)
}

// runStandalone connects to the broker and runs the sink or the source on it.
func (p *Pipeline) runStandalone(ctx context.Context, untilIdle time.Duration) error {
	client, err := p.ConnectBroker(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	if p.Config.Source == nil {
		return p.Run(ctx, client, untilIdle)
	}
	defer p.keepAsking(ctx, theBroker, client.Ping)() // a sink asks for its backlog instead
	return p.RunSource(ctx, client, untilIdle)
}

// shortName returns the name that a topic has in the file's sections, and in records.
func (p *Pipeline) shortName(topic string) string {
	if t, err := delivery.ParseTopic(topic); err == nil && p.Config.Pulsar != nil {
		return t.Short
	}
	return topic
}

// namesInput reports whether the topic with this short name is an input, leaving the pattern aside.
func (p *Pipeline) namesInput(short string) bool {
	return slices.ContainsFunc(p.Config.Inputs, func(input string) bool { return p.shortName(input) == short })
}
