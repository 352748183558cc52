package pulsario

import (
	"context"
	"os"
	"sync/atomic"

	"cqlflow/functions"
	"cqlflow/functions/sink"
	"cqlflow/runtime/pipeline"
)

func runSink(ctx context.Context, h *host, hello *greeting, process Process) error {
	s, problems := loadSink(hello, process.Environ)
	if s == nil {
		return &pipeline.InvalidError{Problems: problems}
	}
	h.log, h.retry = pipeline.NewLogger(process.Log, s.Config), s.Sink.Retry
	h.log.Info("running under Pulsar IO", "version", process.Version, "pid", os.Getpid(), "jvm", os.Getppid(),
		"subscription", s.Pulsar.Subscription, "type", s.Pulsar.SubscriptionType, "deadLetterTopic", s.DeadLetterTopic)

	p := &pipeline.Pipeline{Config: s.Config, Log: h.log}
	defer p.Close()
	if err := p.Open(ctx, problems); err != nil {
		return err
	}
	if s.DeadLetterTopic == "" && s.Pulsar.Guarantee == "ATLEAST_ONCE" && s.Sink.IgnoreErrors != sink.IgnoreAll {
		h.log.Warn("there is no dead-letter topic, so a bad record stays unacknowledged with its whole batch, which a restart delivers " +
			"again out of turn. Set deadLetterTopic under configs: without --max-redeliver-count, Pulsar discards the outer key")
	}
	go h.publishCounters(ctx, map[string]*atomic.Int64{
		"cqlflow_received": &p.Stats.Received, "cqlflow_written": &p.Stats.Written, "cqlflow_failed": &p.Stats.Failed,
		"cqlflow_dead_lettered": &p.Stats.DeadLettered, "cqlflow_dropped": &p.Stats.Dropped, "cqlflow_retries": &p.Stats.Retries,
	})
	return p.Run(ctx, &broker{h, s}, 0)
}

// A broker is the pipeline.Broker of a hosted sink.
type broker struct {
	*host
	settings *sinkSettings
}

// An eagerConsumer gives ATMOST_ONCE: it acknowledges records as the sink takes them, before they
// are written. Once the sink is stopping it takes records that it will not write, and those are left.
type eagerConsumer struct {
	functions.Consumer
	stopping <-chan struct{}
	taken    []functions.Record
}

// Receive is called again as soon as the sink has taken the last result.
func (c *eagerConsumer) Receive(ctx context.Context) (records []functions.Record, err error) {
	select {
	case <-c.stopping:
	default:
		for i := range c.taken {
			if r := &c.taken[i]; i+1 == len(c.taken) || c.taken[i+1].Assignment != r.Assignment {
				c.Ack(r.Assignment, r.Receipt)
			}
		}
	}
	c.taken, err = c.Consumer.Receive(ctx)
	return c.taken, err
}
