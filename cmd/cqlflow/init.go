package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"cqlflow/runtime/pipeline"
)

var tableArgument = regexp.MustCompile(`^"?(\w+)"?\."?(\w+)"?$`)

// initShorthands are the flags that stand for one --set each.
var initShorthands = []struct{ flag, key, usage string }{
	{"cassandra", "contactPoints", "a node's `HOST[:PORT]`; for a source, the node whose log is read (default 127.0.0.1)"},
	{"username", "auth.username", "the `ROLE` to log in as, with its password in CQLFLOW_CFG_AUTH_PASSWORD"},
	{"kafka", "kafka.bootstrap.servers", "use Kafka, at this `HOST:PORT`"},
	{"pulsar", "pulsar.serviceUrl", "use Pulsar, at this `URL` (default pulsar://127.0.0.1:6650)"},
}

func newInitCommand() *cobra.Command {
	var options pipeline.InitOptions
	command := &cobra.Command{
		Use:   "init sink|source KEYSPACE.TABLE",
		Short: "Print a commented, working file for a live table",
		Long: "Read a table's definition from Cassandra, and print a file for a sink that writes it or a source that publishes\n" +
			"it. Keys from --set and CQLFLOW_CFG_* variables go into the file, with a ${VARIABLE} in place of each secret.\n" +
			"Names are case-sensitive.",
		Example: "  cqlflow init sink shop.orders > orders.yaml\n" +
			"  cqlflow init source shop.orders --cassandra 10.0.0.5 --kafka 10.0.0.9:9092 > orders-changes.yaml",
		Args:      cobra.ExactArgs(2),
		ValidArgs: []string{"sink", "source"},
		RunE: func(command *cobra.Command, args []string) error {
			names := tableArgument.FindStringSubmatch(args[1])
			switch {
			case args[0] != "sink" && args[0] != "source":
				return usageError{fmt.Errorf("say sink or source, not %q, as in: cqlflow init sink shop.orders", args[0])}
			case names == nil:
				return usageError{fmt.Errorf("%q is not KEYSPACE.TABLE, such as shop.orders", args[1])}
			}
			options.Source, options.Keyspace, options.Table, options.Environ = args[0] == "source", names[1], names[2], os.Environ()
			for _, shorthand := range initShorthands {
				if flag := command.Flag(shorthand.flag); flag.Changed {
					options.Sets = append(options.Sets, shorthand.key+"="+flag.Value.String())
				}
			}
			ctx, cancel := context.WithTimeout(command.Context(), 2*answerTime)
			defer cancel()
			file, preparations, err := pipeline.Init(ctx, options)
			if err != nil {
				return err
			}
			for _, step := range preparations {
				fmt.Fprintln(command.ErrOrStderr(), "# Before the first run,", step)
			}
			_, err = io.WriteString(command.OutOrStdout(), file)
			return err
		},
	}
	for _, shorthand := range initShorthands {
		command.Flags().String(shorthand.flag, "", shorthand.usage)
	}
	command.Flags().StringVar(&options.Topic, "topic", "", "the `TOPIC` to read or to publish on (default TABLE, or TABLE-changes)")
	command.Flags().StringArrayVar(&options.Sets, "set", nil, "give any other key, as `key=value`; may be repeated")
	return command
}
