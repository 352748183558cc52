// Command cqlflow moves data both ways between Pulsar or Kafka and Apache Cassandra.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"cqlflow/runtime/pipeline"
)

// version is set by the build.
var version = "dev"

const (
	exitFailure = 1
	exitUsage   = 2
)

// A usageError is a fault in the command line or in a file that it names.
type usageError struct{ error }

func main() {
	pipeline.PaceCollector()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	os.Exit(execute(ctx, newRoot()))
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "cqlflow",
		Short:         "cqlflow writes Pulsar or Kafka topics into Apache Cassandra, and publishes Cassandra's changes to them.",
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newRunCommand(), newCheckCommand(), newInitCommand(), newSchemaCommand(), newTryCommand(), newTailCommand(), newDLQCommand(),
		newBackfillCommand(), newVerifyCommand(), newStatusCommand(), newHealthCommand(), newPulsarIOCommand(),
	)
	return root
}

// execute runs a command line and returns its exit code.
func execute(ctx context.Context, root *cobra.Command) int {
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	command, err := root.ExecuteContextC(ctx)
	_, invalid := errors.AsType[*pipeline.InvalidError](err)
	_, misused := errors.AsType[usageError](err)
	switch stderr := root.ErrOrStderr(); {
	case err == nil:
		return 0
	case invalid:
		fmt.Fprintln(stderr, err)
		return exitUsage
	case !parsed:
		fmt.Fprintf(stderr, "cqlflow: %v\nRun '%s --help' for usage.\n", err, command.CommandPath())
		return exitUsage
	case misused:
		fmt.Fprintln(stderr, "cqlflow:", err)
		return exitUsage
	default:
		fmt.Fprintln(stderr, "cqlflow:", err)
		return exitFailure
	}
}
