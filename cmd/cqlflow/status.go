package main

import (
	"encoding/json"
	"io"
	"os"

	"github.com/spf13/cobra"

	"cqlflow/runtime/ops"
)

func newStatusCommand() *cobra.Command {
	var address string
	var watch, asJSON bool
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show the rates, lag and errors of a running cqlflow",
		Example: "  cqlflow status --watch\n  cqlflow status --address 127.0.0.1:9641 --json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			out, format := command.OutOrStdout(), ops.Status.Text
			if asJSON {
				format = func(s ops.Status) string {
					line, _ := json.Marshal(s) // it was JSON a moment ago
					return string(line) + "\n"
				}
			}
			if watch {
				return ops.Watch(command.Context(), address, out, !asJSON && canRedraw(out), format)
			}
			status, err := ops.Fetch(command.Context(), address)
			if err == nil {
				_, err = io.WriteString(out, format(status))
			}
			return err
		},
	}
	addAddress(command, &address)
	command.Flags().BoolVarP(&watch, "watch", "w", false, "show it again every second")
	command.Flags().BoolVar(&asJSON, "json", false, "print it as one line of JSON")
	return command
}

func canRedraw(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
