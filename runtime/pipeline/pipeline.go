// Package pipeline joins a configuration, Cassandra and a broker into a running sink or source, the
// same way in every run mode.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"cqlflow/functions"
	"cqlflow/functions/merge"
	"cqlflow/functions/sink"
	"cqlflow/functions/source"
	"cqlflow/runtime/cassandra"
	"cqlflow/runtime/cdclog"
	"cqlflow/runtime/config"
)

const (
	// closeTime is how long the broker is given to take the last acknowledgements.
	closeTime = 3 * time.Second
	// faultyCheckTime bounds the look at the tables of a file that is already known to be wrong.
	faultyCheckTime = 5 * time.Second
)

// An InvalidError lists everything that is wrong with a configuration.
type InvalidError struct{ Problems config.Problems }

func (e *InvalidError) Error() string {
	var lines []string
	for _, p := range inOrder(e.Problems) {
		lines = append(lines, p.String())
	}
	return strings.Join(lines, "\n")
}

// inOrder sorts problems by line, and drops those that were found both with and without the table.
func inOrder(problems config.Problems) config.Problems {
	return slices.Compact(slices.SortedFunc(slices.Values(problems), func(a, b config.Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.String(), b.String()))
	}))
}

// settingFault returns the key and the message of an error that lies in the set-up.
func settingFault(err error) (config.Problem, bool) {
	if setting, ok := errors.AsType[*cdclog.SettingError](err); ok {
		return config.Problem{Key: setting.Key, Message: setting.Message}, true
	}
	if setting, ok := errors.AsType[*cassandra.SettingError](err); ok {
		return config.Problem{Key: setting.Key, Message: setting.Message}, true
	}
	return config.Problem{}, false
}

// A Pipeline is one configuration whose mappings fit their tables.
type Pipeline struct {
	Config *config.Config
	Log    *slog.Logger

	Catalog *sink.Catalog // of a sink
	Stats   sink.Stats

	SourceStats source.Stats
	readerStats source.Stats // of the half that feeds the events topic, while merging
	mergeStats  merge.Stats
	capture     capture

	cluster    *cassandra.Cluster
	running    runFlag
	watch      *watch // nil unless Watch was called
	handedBack sink.HandedBack
}

// NewLogger returns the logger that a configuration asks for.
func NewLogger(w io.Writer, cfg *config.Config) *slog.Logger {
	options := &slog.HandlerOptions{Level: cfg.Log.Level}
	var handler slog.Handler = slog.NewTextHandler(w, options)
	if cfg.Log.JSON {
		handler = slog.NewJSONHandler(w, options)
	}
	return slog.New(handler).With("name", cfg.Name)
}

// Open connects to Cassandra, waiting for it if need be, and compiles the mappings. A source opens its
// log too. The problems that the file had already are reported with those that the tables show, as an
// *InvalidError if any is fatal.
func (p *Pipeline) Open(ctx context.Context, problems config.Problems) error {
	if problems.Fatal() {
		if p.Config.CanReachCassandra() {
			ctx, cancel := context.WithTimeout(ctx, faultyCheckTime)
			defer cancel()
			p.capture.peek = true
			found, _ := p.connect(ctx) // an outage only leaves the list shorter
			problems = append(problems, found...)
		}
		return &InvalidError{problems}
	}
	var found config.Problems
	err := p.Config.Sink.Retry.Do(ctx, func() (err error) {
		found, err = p.connect(ctx)
		return err
	}, func(err error) bool {
		p.Log.Warn("cannot reach Cassandra; waiting to try again", "error", err)
		return true
	})
	if err != nil {
		return err
	}
	return p.report(append(problems, found...))
}

// OpenOffline is Open for a schema that is not a server's. The pipeline cannot then run.
func (p *Pipeline) OpenOffline(ctx context.Context, schema sink.Schema, problems config.Problems) error {
	found, err := p.compile(ctx, schema)
	if err != nil {
		return err
	}
	return p.report(append(problems, found...))
}

func (p *Pipeline) connect(ctx context.Context) (config.Problems, error) {
	if p.cluster == nil {
		cluster, err := cassandra.Connect(ctx, p.Config.Cassandra, p.Log)
		if fault, ok := settingFault(err); ok {
			return config.Problems{p.Config.Problem(fault.Key, fault.Message, false)}, nil
		} else if err != nil {
			return nil, err
		}
		p.cluster = cluster
	}
	if p.Config.Source != nil {
		return p.openSource(ctx)
	}
	return p.compile(ctx, p.cluster)
}

func (p *Pipeline) compile(ctx context.Context, schema sink.Schema) (problems config.Problems, err error) {
	var found []sink.Problem
	p.Catalog, found, err = sink.NewCatalog(ctx, schema, &p.Config.Sink, p.Log)
	for _, f := range found {
		problems = append(problems, p.Config.Problem(f.Key, f.Message, f.Warning))
	}
	return problems, err
}

func (p *Pipeline) report(problems config.Problems) error {
	if problems.Fatal() {
		return &InvalidError{problems}
	}
	for _, problem := range inOrder(problems) {
		p.Log.Warn(problem.String())
	}
	return nil
}

// Close releases what Open took, whether or not it succeeded. The pipeline can then be opened again.
func (p *Pipeline) Close() {
	p.closeSource()
	if p.cluster != nil {
		p.cluster.Close()
		p.cluster = nil
	}
}

// A Broker is where a sink's records come from, and where its dead letters go.
type Broker interface {
	Subscribe(ctx context.Context) (functions.Consumer, error)
	NewProducer(ctx context.Context, topic string) (functions.Producer, error)
}

// Run runs a sink until ctx ends, it fails, or it has been idle for untilIdle, if that is not 0.
func (p *Pipeline) Run(ctx context.Context, broker Broker, untilIdle time.Duration) error {
	options := sink.Options{
		Settings: p.Config.Sink, Catalog: p.Catalog, Database: p.cluster,
		UntilIdle: untilIdle, Earlier: &p.handedBack, Stats: &p.Stats, Log: p.Log,
	}
	var err error
	if topic := p.Config.DeadLetterTopic; topic != "" {
		if options.DeadLetters, err = broker.NewProducer(ctx, topic); err != nil {
			return err
		}
		defer options.DeadLetters.Close()
	}
	if options.Consumer, err = broker.Subscribe(ctx); err != nil {
		return err
	}
	p.Log.Info("sink started")
	p.running.Store(true)
	stopWatching := p.watchBacklog(ctx, options.Consumer)
	err = sink.Run(ctx, options)
	p.running.Store(false)
	stopWatching()

	p.closeConsumer(ctx, options.Consumer)
	p.Log.Info("sink stopped", "written", p.Stats.Written.Load(), "failed", p.Stats.Failed.Load(),
		"deadLettered", p.Stats.DeadLettered.Load(), "dropped", p.Stats.Dropped.Load())
	return err
}

func (p *Pipeline) closeConsumer(ctx context.Context, consumer functions.Consumer) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTime)
	defer cancel()
	if err := consumer.Close(ctx); err != nil {
		p.Log.Warn("the broker may have missed the last acknowledgements, and would deliver those records again", "error", err)
	}
}
