package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"cqlflow/runtime/config"
	"cqlflow/runtime/pipeline"
)

func newTryCommand() *cobra.Command {
	var files loader
	var schemaPath string
	command := &cobra.Command{
		Use:   "try FILE",
		Short: "Show the row that each sample message would write",
		Long: "Read messages as JSON lines on standard input, and print the CQL and the row that each would write, or why\n" +
			"it would not. A line has topic, key, value, headers and eventTime (milliseconds), all optional. A string is\n" +
			"the payload itself. Nothing is written, and the exit code is 1 if any message fails.",
		Example: `  echo '{"key": "7", "value": {"total": 19.99}}' | cqlflow try orders.yaml` + "\n  cqlflow try orders.yaml --schema orders.cql < orders.jsonl",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			files.offline = schemaPath != ""
			p, problems, err := files.load(command, args[0])
			if err != nil {
				return err
			}
			defer p.Close()
			if err := requireSink(command, p, "cqlflow tail shows a source's messages"); err != nil {
				return err
			}
			if err := openForTrial(command, p, problems, schemaPath); err != nil {
				return err
			}
			trial := pipeline.Trial{Catalog: p.Catalog, Out: command.OutOrStdout()}
			if err := trial.ShowSamples(command.Context(), p.Config, command.InOrStdin()); err != nil {
				return err
			}
			if trial.Passed+trial.Failed == 0 {
				fmt.Fprintln(command.ErrOrStderr(), "there were no messages on standard input")
			}
			return trial.Err()
		},
	}
	command.Flags().StringVar(&schemaPath, "schema", "", "take the tables from this `FILE.cql`, and connect to nothing")
	_ = command.MarkFlagFilename("schema", "cql") // it fails only for a flag that does not exist
	return files.attach(command)
}

func openForTrial(command *cobra.Command, p *pipeline.Pipeline, problems config.Problems, schemaPath string) error {
	if schemaPath == "" {
		return p.Open(command.Context(), problems)
	}
	schema, err := pipeline.ReadSchemaFile(schemaPath)
	if err != nil {
		return usageError{err}
	}
	return p.OpenOffline(command.Context(), schema, problems)
}
