package pipeline

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"cqlflow/codec/relay"
	"cqlflow/functions"
	"cqlflow/functions/merge"
	"cqlflow/functions/source"
	"cqlflow/runtime/cassandra"
	"cqlflow/runtime/cdclog"
)

const (
	// replicaCheckInterval is how often a source that found one replica looks whether there are more.
	replicaCheckInterval = 30 * time.Second
	// transactionalNet is time enough to fold the changes that a transaction has gathered.
	transactionalNet = 250 * time.Millisecond
)

// dedup returns what cdc.dedup comes to for the captured tables. Tables that are yet to be discovered may
// have as many replicas as there are nodes. An error is an outage.
func (p *Pipeline) dedup(ctx context.Context) (string, error) {
	s, c := p.Config.Source, &p.capture
	if s.Dedup != "auto" {
		return s.Dedup, nil
	}
	if cdclog.WasMerged(s.StateDirectory) {
		return "merge", nil
	}
	if len(c.captured) == 0 {
		placement, err := c.node.Placement(ctx, "")
		if err != nil || placement.Nodes == 1 {
			return "none", err
		}
		return "merge", nil
	}
	for _, table := range c.captured {
		if placement, err := c.node.Placement(ctx, table.Keyspace); err != nil || placement.Replicas > 1 {
			return "merge", err
		}
	}
	return "none", nil
}

// merging reports whether the source goes through the events topic. It is safe from any goroutine.
func (p *Pipeline) merging() bool { return p.capture.merging.Load() }

// placement waits out outages.
func (p *Pipeline) placement(ctx context.Context, keyspace string) (placement *cassandra.Placement, err error) {
	err = p.Config.Source.Retry.Do(ctx, func() (err error) {
		placement, err = p.capture.node.Placement(ctx, keyspace)
		return err
	}, func(err error) bool {
		p.Log.Warn("cannot read the ring from Cassandra; waiting to try again", "error", err)
		return true
	})
	return placement, err
}

func (p *Pipeline) isFirstReplica(ctx context.Context, keyspace string, partitionKey []byte) (bool, error) {
	placement, err := p.placement(ctx, keyspace)
	return err == nil && placement.IsFirst(partitionKey), err
}

// watchReplicas warns once if auto, having come to none, would now come to merge.
func (p *Pipeline) watchReplicas(ctx context.Context) {
	for functions.Sleep(ctx, replicaCheckInterval) {
		for _, route := range p.SourceStats.Routes() {
			if placement, err := p.capture.node.Placement(ctx, route.Keyspace); err == nil && placement.Replicas > 1 {
				p.Log.Warn("a captured table now has several replicas, and each one's source publishes its own copy; "+
					"restart the sources to merge them", "table", route.Table)
				return
			}
		}
	}
}

// inBackground runs work until the function that it returns is called, which waits for it.
func inBackground(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() { cancel(); running.Wait() }
}

// runMerged runs a reader, a merger or both, as the role says.
func (p *Pipeline) runMerged(ctx context.Context, host SourceHost, base source.Options) error {
	s := p.Config.Source
	warnings, err := host.PrepareExchange(ctx, s.Exchange)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		p.Log.Warn(warning)
	}
	defer inBackground(ctx, func(ctx context.Context) {
		if err := p.exchangeHeartbeats(ctx, host); err != nil && ctx.Err() == nil {
			p.Log.Warn("going on without heartbeats, so a missing reader will not show", "error", err)
		}
	})()

	var starting atomic.Int32
	var reading atomic.Bool
	started := base.Started
	base.Started = func() {
		if starting.Add(-1) == 0 {
			started()
		}
	}
	var halves []func(context.Context) error
	if s.Reads {
		reading.Store(true)
		halves = append(halves, func(ctx context.Context) error {
			defer reading.Store(false)
			return p.runReader(ctx, host, base)
		})
	}
	if s.Merges {
		halves = append(halves, func(ctx context.Context) error { return p.runMerger(ctx, host, base, &reading) })
	}
	starting.Store(int32(len(halves)))
	group, ctx := errgroup.WithContext(ctx)
	for _, half := range halves {
		group.Go(func() error { return half(ctx) })
	}
	return group.Wait()
}

func (p *Pipeline) runReader(ctx context.Context, host SourceHost, o source.Options) (err error) {
	if o.Publisher, err = host.NewEventsPublisher(ctx); err != nil {
		return err
	}
	o.Stats, o.Relay = &p.readerStats, &source.Relay{Topic: p.Config.Source.Exchange.Topic, Reader: p.capture.hostID}
	return p.followLog(ctx, o)
}

func (p *Pipeline) runMerger(ctx context.Context, host SourceHost, o source.Options, reading *atomic.Bool) error {
	s := p.Config.Source
	exchange, err := host.JoinExchange(ctx, s.Exchange)
	if err != nil {
		return err
	}
	options := merge.Options{
		Exchange: exchange, Window: s.Exchange.Retention, Memory: s.DedupMemory, Reorder: s.ReorderWindow, SkipDamage: s.SkipDamage,
		Stats: &p.mergeStats, Log: p.Log,
	}
	if o.UntilIdle > 0 {
		options.Finished = func() bool { return !reading.Load() }
	}
	if exchange.Transactional() { // a transaction that stayed open for a netting window could time out
		options.Gather = o.LimitNet(transactionalNet)
	}
	merger := merge.Start(ctx, options)
	o.Log, o.Publisher, o.OnUnconfirmed = merger, exchange.Publisher(), merger.Forget
	err = source.Run(ctx, o)

	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTime)
	defer cancel()
	uncommitted := merger.Close(closing)
	o.Publisher.Close(closing)
	if err := errors.Join(uncommitted, exchange.Close(closing)); err != nil {
		p.Log.Warn("the broker may have missed the last acknowledgements, and those changes would then be published again", "error", err)
	}
	return err
}

// exchangeHeartbeats sends a reader's, and has a merger listen to all.
func (p *Pipeline) exchangeHeartbeats(ctx context.Context, host SourceHost) error {
	s := p.Config.Source
	spec := merge.Heartbeats(s.Exchange)
	if _, err := host.PrepareExchange(ctx, spec); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if s.Reads {
		group.Go(func() error {
			publisher, err := host.NewEventsPublisher(ctx)
			if err != nil {
				return err
			}
			defer publisher.Close(ctx)
			machine, _ := os.Hostname() // it is only shown to people
			return merge.Beat(ctx, publisher, spec.Topic, relay.Heartbeat{HostID: p.capture.hostID, Host: machine})
		})
	}
	if roster := &p.mergeStats.Roster; s.Merges {
		group.Go(func() error { return host.Follow(ctx, spec.Topic.Name, roster.Hear) })
		group.Go(func() error {
			roster.Watch(ctx, func() int { return cmp.Or(s.Readers, p.countNodes(ctx)) }, p.Log)
			return nil
		})
	}
	return group.Wait()
}

// countNodes returns the size of the datacenter, or 0 during an outage.
func (p *Pipeline) countNodes(ctx context.Context) int {
	placement, err := p.capture.node.Placement(ctx, "")
	if err != nil {
		return 0
	}
	return placement.Nodes
}
