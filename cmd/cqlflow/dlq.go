package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"cqlflow/functions"
	"cqlflow/functions/sink"
	"cqlflow/runtime/ops"
	"cqlflow/runtime/pipeline"
)

func newDLQCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "dlq", Short: "List or replay dead letters", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError{errors.New("say what to do: dlq list FILE, or dlq replay FILE")}
		},
	}
	command.AddCommand(newDLQListCommand(), newDLQReplayCommand())
	return command
}

// withDeadLetters connects to a file's broker, and to Cassandra too if tables are needed.
func withDeadLetters(command *cobra.Command, files *loader, path string, tables bool, use func(*pipeline.Pipeline, pipeline.Client) error) error {
	p, problems, err := files.load(command, path)
	if err != nil {
		return err
	}
	defer p.Close()
	if err := requireSink(command, p, "a source's dead letters hold only a key and a reason, so read them with any consumer, and write those rows again to publish them"); err != nil {
		return err
	}
	if p.Config.DeadLetterTopic == "" {
		problems = append(problems, p.Config.Problem("deadLetterTopic", "it is not set, so there are no dead letters", false))
	}
	if tables || problems.Fatal() {
		if err := p.Open(command.Context(), problems); err != nil {
			return err
		}
	}
	client, err := p.ConnectBroker(command.Context())
	if err != nil {
		return err
	}
	defer client.Close()
	return use(p, client)
}

func newDLQListCommand() *cobra.Command {
	var files loader
	var asJSON bool
	command := &cobra.Command{
		Use: "list FILE", Short: "Show the dead letters that await a replay, with their reasons", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return withDeadLetters(command, &files, args[0], false, func(p *pipeline.Pipeline, client pipeline.Client) error {
				count := 0
				err := p.EachDeadLetter(command.Context(), client, func(r *functions.Record) error {
					count++
					return printDeadLetter(command, r, asJSON)
				})
				fmt.Fprintf(command.ErrOrStderr(), "dead letters waiting in %s: %d\n", p.Config.DeadLetterTopic, count)
				return err
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON lines, with each key and value in Base64")
	return files.attach(command)
}

func printDeadLetter(command *cobra.Command, r *functions.Record, asJSON bool) error {
	reason := sink.DeadLetterReason(r)
	if reason == "" && r.Unreadable != nil {
		reason = r.Unreadable.Error()
	}
	if asJSON {
		return json.NewEncoder(command.OutOrStdout()).Encode(map[string]any{
			"topic": r.Topic, "position": r.Position(), "error": reason, "writeTime": r.WriteTime,
			"key": r.Key.Data, "value": r.Value.Data,
		})
	}
	key := "null"
	if r.Key.Data != nil {
		key = strconv.Quote(string(r.Key.Data[:min(len(r.Key.Data), 60)]))
	}
	_, err := fmt.Fprintf(command.OutOrStdout(), "%s  key %s  %s\n", ops.Printable(r.Position()), key, ops.Printable(reason))
	return err
}

func newDLQReplayCommand() *cobra.Command {
	var files loader
	var dryRun bool
	command := &cobra.Command{
		Use:   "replay FILE",
		Short: "Write the dead letters through today's mapping",
		Long: "Write the waiting dead letters through today's mapping, each with its first write time, so that none\n" +
			"overwrites a later record. Those that still fail keep waiting, and make the exit code 1.",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return withDeadLetters(command, &files, args[0], true, func(p *pipeline.Pipeline, client pipeline.Client) error {
				if dryRun {
					return rehearse(command, p, client)
				}
				return replay(command, p, client)
			})
		},
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "print the row that each would write, and change nothing")
	return files.attach(command)
}

func replay(command *cobra.Command, p *pipeline.Pipeline, client pipeline.Client) error {
	if err := p.Replay(command.Context(), client); err != nil {
		return err
	}
	failed := p.Stats.Failed.Load()
	fmt.Fprintf(command.OutOrStdout(), "%d written, %d still failing\n", p.Stats.Written.Load(), failed)
	if command.Context().Err() != nil {
		return errors.New("interrupted; the next replay carries on from here")
	}
	if failed > 0 {
		return errors.New("some dead letters still fail; `cqlflow dlq list` says why")
	}
	return nil
}

func rehearse(command *cobra.Command, p *pipeline.Pipeline, client pipeline.Client) error {
	trial := pipeline.Trial{Catalog: p.Catalog, Out: command.OutOrStdout()}
	err := p.EachDeadLetter(command.Context(), client, func(r *functions.Record) error {
		return trial.Show(command.Context(), r.Position(), r)
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(command.OutOrStdout(), "%d would be sent, %d would still fail; nothing was changed\n", trial.Passed, trial.Failed)
	return trial.Err()
}
