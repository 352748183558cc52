package main

import (
	"os"

	"github.com/spf13/cobra"

	"cqlflow/runtime/pulsario"
)

func newPulsarIOCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "pulsar-io",
		Short:  "Run as the child of the Java shim in cqlflow.nar",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return pulsario.Run(command.Context(), pulsario.Process{
				In: command.InOrStdin(), Out: command.OutOrStdout(), Log: command.ErrOrStderr(), Environ: os.Environ(), Version: version,
			})
		},
	}
}
