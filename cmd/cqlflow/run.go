package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"cqlflow/runtime/config"
	"cqlflow/runtime/ops"
	"cqlflow/runtime/pipeline"
)

func newRunCommand() *cobra.Command {
	var files loader
	var untilIdle time.Duration
	command := &cobra.Command{
		Use:   "run FILE...",
		Short: "Run a sink or a source for each file",
		Long: "Run each file, until one gives up or the process is told to stop. A file with a cdc section is a source, and any\n" +
			"other a sink. One that fails is started again, up to restartAttempts times in a row, if that could help.\n" +
			"On SIGTERM or SIGINT it finishes what it has begun and exits within 10 seconds.",
		Example: "  cqlflow run orders.yaml\n  cqlflow run orders.yaml --set kafka.bootstrap.servers=localhost:9092 --until-idle 5s",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) error {
			return untilStopped(command, untilIdle, func() error { return run(command, &files, paths, untilIdle) })
		},
	}
	addUntilIdle(command, &untilIdle)
	return files.attach(command)
}

func addUntilIdle(command *cobra.Command, untilIdle *time.Duration) {
	command.Flags().DurationVar(untilIdle, "until-idle", 0, "exit once caught up and quiet for this `long`")
}

// untilStopped runs a command for which being told to stop is a success.
func untilStopped(command *cobra.Command, untilIdle time.Duration, work func() error) error {
	if command.Flags().Changed("until-idle") && untilIdle <= 0 {
		return usageError{errors.New("--until-idle takes a positive time, such as 5s")}
	}
	err := work()
	if errors.Is(err, context.Canceled) && command.Context().Err() != nil {
		return nil // stopped while starting
	}
	return err
}

func run(command *cobra.Command, files *loader, paths []string, untilIdle time.Duration) error {
	var pipelines []*pipeline.Pipeline
	var problems []config.Problems
	var invalid error
	for _, path := range paths {
		p, found, err := files.load(command, path)
		if err == nil && found.Fatal() {
			err = p.Open(command.Context(), found)
			p.Close()
		}
		pipelines, problems, invalid = append(pipelines, p), append(problems, found), errors.Join(invalid, err)
	}
	if invalid != nil {
		return invalid
	}
	stopServing, err := serveStatus(command.Context(), pipelines)
	if err != nil {
		return err
	}
	defer stopServing()

	// No file starts to consume until all of them are known to be right.
	for i, p := range pipelines {
		defer p.Close()
		invalid = errors.Join(invalid, p.OpenWatched(command.Context(), problems[i]))
	}
	if invalid != nil {
		return invalid
	}
	group, ctx := errgroup.WithContext(command.Context())
	for _, p := range pipelines {
		group.Go(func() error { return p.Supervise(ctx, untilIdle) })
	}
	return group.Wait()
}

// serveStatus serves the status of all the pipelines at each address that one of them names.
func serveStatus(ctx context.Context, pipelines []*pipeline.Pipeline) (stop func(), err error) {
	var snapshots []func() ops.Pipeline
	for _, p := range pipelines {
		p.Watch()
		snapshots = append(snapshots, p.Snapshot)
	}
	ctx, stop = context.WithCancel(ctx)
	monitor := ops.NewMonitor(ctx, version, snapshots)
	served := map[string]bool{"": true}
	for _, p := range pipelines {
		http := p.Config.HTTP
		if served[http.Address] {
			continue
		}
		served[http.Address] = true
		server, err := ops.Serve(http.Address, monitor)
		switch {
		case err == nil:
			p.Log.Info("serving the status page", "address", http.Address)
			stopOthers := stop
			stop = func() { stopOthers(); server.Close() }
		case http.Explicit:
			stop()
			return nil, fmt.Errorf("http.address: %w", err)
		default:
			p.Log.Warn("not serving health, metrics or status; set http.address to a free port, or to off", "error", err)
		}
	}
	return stop, nil
}
