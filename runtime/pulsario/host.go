// Package pulsario runs a function as the child of a Pulsar IO instance.
//
// The Java shim, in the directory shim, lends the child the instance's Pulsar client over a pipe, and
// decides nothing. Which partitions to read, how much to prefetch and what to acknowledge is settled
// here, with the same bookkeeping as when cqlflow holds the connection itself.
package pulsario

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"cqlflow/codec/pulsarschema"
	"cqlflow/functions"
	"cqlflow/runtime/pulsar/delivery"
	"cqlflow/runtime/pulsario/pipe"
)

const metricInterval = time.Second

// A greeting is what the shim says first.
type greeting struct {
	role      string
	submitted []byte // the connector's settings, as JSON
	resolved  []byte // their `configs`, after the secrets provider has filled in references
	secrets   map[string]string
}

// A Process is the child's surroundings.
type Process struct {
	In      io.Reader // from the shim
	Out     io.Writer // to the shim
	Log     io.Writer // which the shim copies into the instance's log
	Environ []string
	Version string
}

var roles = map[string]func(context.Context, *host, *greeting, Process) error{
	"sink": runSink, "stock-sink": runSink, "source": runSource,
}

// Run does what the shim asks, until it says to stop or ctx ends. If the JVM goes, Run returns at
// once without finishing anything, as another instance may take over: the caller must then exit.
func Run(ctx context.Context, p Process) error {
	conn, body, err := pipe.Accept(p.In, p.Out)
	if err != nil {
		return err
	}
	hello := greeting{role: body.Text(), submitted: body.Bytes(), resolved: body.Bytes(), secrets: body.Map()}
	if err := body.Err(); err != nil {
		return fmt.Errorf("the Java shim's greeting: %w", err)
	}
	run := roles[hello.role]
	if run == nil {
		return fmt.Errorf("the Java shim asks for a %q, which this binary does not have", hello.role)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	h := &host{Conn: conn}
	ended := make(chan error, 2)
	go func() { ended <- conn.Serve(func(f *pipe.Frame) error { return h.handle(f, stop) }) }()
	go func() { ended <- run(ctx, h, &hello, p) }()
	if err = <-ended; errors.Is(err, context.Canceled) && ctx.Err() != nil {
		return nil // stopped while starting
	}
	return err
}

// A host is the Pulsar IO instance, as any function sees it.
type host struct {
	*pipe.Conn
	log     *slog.Logger
	retry   functions.Retry
	batches bool         // a source's changes
	numbers atomic.Int32 // of feeds and producers
	feeds   atomic.Pointer[consumer]
}

func (h *host) handle(f *pipe.Frame, stop func()) error {
	if f.Kind == pipe.Stop {
		stop()
		return nil
	}
	if c := h.feeds.Load(); c != nil {
		return c.handle(f)
	}
	return errors.New("nothing is subscribed")
}

// persist waits out every failure of attempt but a rejection.
func (h *host) persist(ctx context.Context, problem string, attempt func() error) error {
	err := h.retry.Do(ctx, attempt, func(err error) bool {
		if isRejected(err) {
			return false
		}
		h.log.Warn(problem+"; will retry", "error", err)
		return true
	})
	if err != nil {
		return fmt.Errorf("%s: %w", problem, err)
	}
	return nil
}

// isRejected reports whether a call would fail the same way again.
func isRejected(err error) bool {
	f, remote := errors.AsType[*pipe.Failure](err)
	return errors.Is(err, pipe.ErrClosed) || remote && f.Local || threw(err, "Authentication", "Authorization", "ConsumerBusy",
		"IncompatibleSchema", "InvalidConfiguration", "InvalidTopicName", "NotAllowed", "NotFound", "TopicDoesNotExist", "TopicTerminated")
}

// threw reports whether a call ended with one of the Java client's exceptions.
func threw(err error, names ...string) bool {
	f, remote := errors.AsType[*pipe.Failure](err)
	return remote && slices.ContainsFunc(names, func(name string) bool { return f.Class == name+"Exception" })
}

// topics makes a call whose answer is a list of topics, and leaves out any that are not persistent.
func (h *host) topics(ctx context.Context, kind pipe.Kind, of string) (topics []delivery.Topic, err error) {
	err = h.Call(ctx, kind, pipe.Body{}.Text(of), func(r *pipe.Reader) {
		for _, name := range r.Texts() {
			if t, err := delivery.ParseTopic(name); err == nil {
				topics = append(topics, t)
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("looking up %s: %w", of, err)
	}
	return topics, nil
}

func (h *host) schemaOf(t delivery.Topic) delivery.FetchSchema {
	return func(ctx context.Context, version []byte) (info *pulsarschema.Info, err error) {
		err = h.Call(ctx, pipe.Schema, pipe.Body{}.Text(t.Name).Bytes(version), func(r *pipe.Reader) { info = r.Schema() })
		return info, err
	}
}

// publishCounters sends each counter's increase to Pulsar's metrics, until ctx ends.
func (h *host) publishCounters(ctx context.Context, counters map[string]*atomic.Int64) {
	ticker := time.NewTicker(metricInterval)
	defer ticker.Stop()
	for sent := map[string]int64{}; ; {
		for name, counter := range counters {
			now := counter.Load()
			if before, known := sent[name]; !known || now != before {
				h.Tell(pipe.Metric, pipe.Body{}.Text(name).Int64(now-before))
				sent[name] = now
			}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
