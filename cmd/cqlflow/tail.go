package main

import (
	"errors"

	"github.com/spf13/cobra"

	"cqlflow/runtime/pipeline"
)

func newTailCommand() *cobra.Command {
	var files loader
	var options pipeline.TailOptions
	command := &cobra.Command{
		Use:   "tail FILE",
		Short: "Print a source's changes as JSON lines",
		Long: "Print the messages that a source would publish, as the JSON lines that try reads, and in JSON even where the\n" +
			"format is Avro. It starts at the oldest segment in cdc.directory. It needs no broker, deletes nothing and saves\n" +
			"no position, so it can run beside the source.",
		Example: "  cqlflow tail shop-cdc.yaml --from-now\n  cqlflow tail shop-cdc.yaml --until-idle 1s | cqlflow try copy.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return untilStopped(command, options.UntilIdle, func() error {
				p, problems, err := files.load(command, args[0])
				if err != nil {
					return err
				}
				defer p.Close()
				if p.Config.Source == nil {
					return usageError{errors.New("cqlflow tail is for sources, and this file has no cdc section")}
				}
				return p.Tail(command.Context(), problems, command.OutOrStdout(), options)
			})
		},
	}
	command.Flags().BoolVar(&options.FromNow, "from-now", false, "print only the changes that are made from now on")
	command.Flags().BoolVar(&options.DDL, "ddl", false, "print the messages of the DDL topic too")
	addUntilIdle(command, &options.UntilIdle)
	return files.attach(command)
}
