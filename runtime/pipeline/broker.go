package pipeline

import (
	"context"
	"time"

	"cqlflow/functions"
	"cqlflow/runtime/kafka"
	"cqlflow/runtime/pulsar"
)

// A Client is a connection of our own to a broker.
type Client interface {
	Broker
	functions.ExchangeHost
	// OpenDeadLetters reads the dead letters that no replay has dealt with, up to the last that is
	// there now. With peek, it acknowledges nothing.
	OpenDeadLetters(ctx context.Context, peek bool) (functions.Consumer, error)
	NewPublisher(ctx context.Context) (functions.Publisher, error)
	Close()
}

// ConnectBroker connects to the broker that the configuration names.
func (p *Pipeline) ConnectBroker(ctx context.Context) (Client, error) {
	if p.Config.Kafka != nil {
		return kafka.Connect(ctx, p.Config, p.Log)
	}
	return pulsar.Connect(ctx, p.Config, p.Log)
}

// RunStandalone connects to the broker and runs the sink or the source on it.
func (p *Pipeline) RunStandalone(ctx context.Context, untilIdle time.Duration) error {
	client, err := p.ConnectBroker(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	defer p.watchBroker(ctx, client)()
	if p.Config.Source == nil {
		return p.Run(ctx, client, untilIdle)
	}
	return p.RunSource(ctx, client, untilIdle)
}
