package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"cqlflow/runtime/ops"
)

func newHealthCommand() *cobra.Command {
	var address string
	command := &cobra.Command{
		Use:   "health",
		Short: "Exit 0 if the cqlflow running here is ready",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := ops.Probe(command.Context(), address); err != nil {
				return err
			}
			fmt.Fprintln(command.OutOrStdout(), "ready")
			return nil
		},
	}
	addAddress(command, &address)
	return command
}

func addAddress(command *cobra.Command, address *string) {
	command.Flags().StringVar(address, "address", cmp.Or(os.Getenv("CQLFLOW_CFG_HTTP_ADDRESS"), "127.0.0.1:9640"), "its http.address")
}
