package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"cqlflow/functions/verify"
	"cqlflow/runtime/config"
	"cqlflow/runtime/pulsar/delivery"
)

const (
	// settleTime is about the longest that a pipeline which keeps up takes over a change.
	settleTime = 4 * time.Second
	// syncTime is Cassandra's default commitlog_sync_period, for which read: durable waits.
	syncTime = 10 * time.Second
)

// Verify opens the pipeline, without a source's log or state, and compares its topics with its tables. It
// fills in what the options read from, and Settle if that is negative. It returns the number of differences.
func (p *Pipeline) Verify(ctx context.Context, problems config.Problems, o verify.Options) (int64, error) {
	p.capture.noLog = true
	if err := p.Open(ctx, problems); err != nil {
		return 0, err
	}
	client, err := p.ConnectBroker(ctx)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	o.Database = p.cluster.Tables(p.Config.Sink.Retry)
	if p.Config.Source != nil {
		return p.verifySource(ctx, client, o)
	}
	if o.Replay, err = client.NewReplay(); err != nil {
		return 0, err
	}
	if o.Settle < 0 {
		o.Settle = settleTime
	}
	return verify.Sink(ctx, o, p.Catalog, p.sectionsRead())
}

// sectionsRead returns the topics that have a section and may be among the inputs.
func (p *Pipeline) sectionsRead() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.Config.Sink.Topics)), func(topic string) bool {
		return p.Config.TopicsPattern == "" && !p.namesInput(topic)
	})
}

func (p *Pipeline) verifySource(ctx context.Context, client Client, o verify.Options) (_ int64, err error) {
	settings := p.Config.Source
	var streams []verify.Stream
	var netting time.Duration
	topics := map[string]string{} // in full, by the name in records
	for _, captured := range p.capture.captured {
		table, err := p.cluster.Table(ctx, captured.Keyspace, captured.Name) // which has the clustering order
		if err != nil {
			return 0, err
		}
		found, err := settings.Streams(table)
		if err != nil {
			return 0, err
		}
		for _, stream := range found {
			short := p.shortName(stream.Topic)
			if other, taken := topics[short]; taken && !sameTopic(other, stream.Topic) {
				return 0, fmt.Errorf("cannot tell the topics %s and %s apart; verify them from two files", other, stream.Topic)
			}
			topics[short], stream.Topic, netting = stream.Topic, short, max(netting, stream.Net)
			streams = append(streams, verify.Stream{Stream: stream, Table: table})
		}
	}
	if len(streams) == 0 {
		return 0, errors.New("the file captures no table that exists, so there is nothing to verify")
	}
	if o.Replay, err = client.NewReplay(slices.Sorted(maps.Values(topics))...); err != nil {
		return 0, err
	}
	if o.Settle < 0 {
		o.Settle = settleTime + netting + settings.ReorderWindow
		if settings.Read == "durable" {
			o.Settle += syncTime
		}
	}
	return verify.Source(ctx, o, streams)
}

func sameTopic(a, b string) bool {
	first, _ := delivery.ParseTopic(a)
	second, _ := delivery.ParseTopic(b)
	return first == second
}
