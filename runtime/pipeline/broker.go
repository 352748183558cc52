package pipeline

import (
	"context"

	"cqlflow/functions"
	"cqlflow/runtime/kafka"
	"cqlflow/runtime/pulsar"
)

// A Client is a connection of our own to a broker.
type Client interface {
	Broker
	// OpenDeadLetters reads the dead letters that no replay has dealt with, up to the last that is
	// there now. With peek, it acknowledges nothing.
	OpenDeadLetters(ctx context.Context, peek bool) (functions.Consumer, error)
	Close()
}

// ConnectBroker connects to the broker that the configuration names.
func (p *Pipeline) ConnectBroker(ctx context.Context) (Client, error) {
	if p.Config.Kafka != nil {
		return kafka.Connect(ctx, p.Config, p.Log)
	}
	return pulsar.Connect(ctx, p.Config, p.Log)
}
