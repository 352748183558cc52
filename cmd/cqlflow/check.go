package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"cqlflow/runtime/check"
	"cqlflow/runtime/pipeline"
)

const (
	// answerTime is how long a server is given by default, where a command does not wait out an outage.
	answerTime = 15 * time.Second
	maxSample  = 1000
)

func newCheckCommand() *cobra.Command {
	var files loader
	var options pipeline.CheckOptions
	var asJSON bool
	var schemaPath string
	command := &cobra.Command{
		Use:   "check FILE",
		Short: "Report every problem in a file and in the servers that it names",
		Long: "Check the file, the tables, permissions, the broker, the schema registry and the CDC set-up, and print each\n" +
			"problem with its line and its fix, and the topics and CQL that a run would use. Nothing is changed, so it can run\n" +
			"beside the pipeline. The exit code is 0 if there are only warnings, 2 if there is an error, and otherwise 1 if a\n" +
			"server cannot be reached or a sampled message cannot be written.",
		Example: "  cqlflow check orders.yaml\n  cqlflow check orders.yaml --sample 5\n  cqlflow check orders.yaml --offline --json",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			options.Offline = options.Offline || schemaPath != ""
			files.offline = options.Offline
			switch {
			case command.Flags().Changed("sample") && (options.Sample < 1 || options.Sample > maxSample):
				return usageError{fmt.Errorf("--sample takes a number from 1 to %d", maxSample)}
			case options.Sample > 0 && options.Offline:
				return usageError{errors.New("--sample reads from the broker, so it cannot go with --offline or --schema; see cqlflow try")}
			case options.Timeout <= 0:
				return usageError{errors.New("--timeout takes a positive time, such as 30s")}
			}
			report, err := checkFile(command, &files, args[0], schemaPath, options)
			if err != nil {
				return err
			}
			return printReport(command, report, asJSON)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&asJSON, "json", false, "print the report as one JSON object")
	flags.BoolVar(&options.Offline, "offline", false, "check the file alone, and connect to nothing")
	flags.StringVar(&schemaPath, "schema", "", "take a sink's tables from this `FILE.cql`, and connect to nothing")
	flags.IntVar(&options.Sample, "sample", 0, "run the oldest `N` messages of each topic through the mapping, without consuming them")
	flags.DurationVar(&options.Timeout, "timeout", answerTime, "give up on a server after this `long`")
	_ = command.MarkFlagFilename("schema", "cql") // it fails only for a flag that does not exist
	return files.attach(command)
}

func checkFile(command *cobra.Command, files *loader, path, schemaPath string, options pipeline.CheckOptions) (*check.Report, error) {
	p, problems, err := files.load(command, path)
	if unreadable, ok := errors.AsType[*pipeline.InvalidError](err); ok {
		return pipeline.ReportOf(path, unreadable.Problems), nil
	} else if err != nil {
		return nil, err
	}
	defer p.Close()
	if p.Config.Source != nil && (options.Sample > 0 || schemaPath != "") {
		return nil, usageError{errors.New("--sample and --schema are for sinks, and this file has a cdc section; cqlflow tail shows a source's messages")}
	}
	if schemaPath != "" {
		if options.Schema, err = pipeline.ReadSchemaFile(schemaPath); err != nil {
			return nil, usageError{err}
		}
	}
	report := p.Check(command.Context(), path, problems, options)
	if command.Context().Err() != nil {
		return nil, errors.New("interrupted")
	}
	return report, nil
}

func printReport(command *cobra.Command, report *check.Report, asJSON bool) error {
	write := report.WriteText
	if asJSON {
		write = report.WriteJSON
	}
	switch err := write(command.OutOrStdout()); {
	case err != nil:
		return err
	case report.Count(check.Error) > 0:
		return usageError{errors.New(report.Summary())}
	case !report.OK():
		return errors.New(report.Summary())
	case !asJSON:
		fmt.Fprintln(command.OutOrStdout(), report.Summary())
	}
	return nil
}
