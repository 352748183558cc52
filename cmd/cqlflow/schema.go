package main

import (
	"github.com/spf13/cobra"

	"cqlflow/runtime/config"
)

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print a JSON Schema of the configuration file, for editors",
		Long: "Print a JSON Schema with which an editor completes, explains and checks a file's keys. Most editors take it\n" +
			"from a first line of the form: # yaml-language-server: $schema=cqlflow.schema.json",
		Example: "  cqlflow schema > cqlflow.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			schema, err := config.JSONSchema()
			if err == nil {
				_, err = command.OutOrStdout().Write(schema)
			}
			return err
		},
	}
}
