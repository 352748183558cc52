package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"cqlflow/functions/verify"
	"cqlflow/runtime/ops"
)

func newVerifyCommand() *cobra.Command {
	var files loader
	var options verify.Options
	command := &cobra.Command{
		Use:   "verify FILE",
		Short: "Compare topics with tables, and list the rows that differ",
		Long: "Read a file's topics from their start and its tables in full, and list the rows that are missing, extra or\n" +
			"different: in the tables of a sink, or in the topics of a source. Rows that differ are looked at again until\n" +
			"they stand still, so it can run beside the pipeline. It consumes and writes nothing, says what it cannot\n" +
			"judge, and exits with 1 if there is a difference.",
		Example: "  cqlflow verify orders.yaml\n  cqlflow verify shop-cdc.yaml --settle 30s --temp-dir /var/tmp",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := checkVerifyFlags(&options); err != nil {
				return usageError{err}
			}
			if !command.Flags().Changed("settle") {
				options.Settle = -1
			}
			p, problems, err := files.load(command, args[0])
			if err != nil {
				return err
			}
			defer p.Close()
			progress := newLiveLine(command.ErrOrStderr())
			defer progress.clear()
			var unwritten error
			options.Progress = func(line string) { progress.show(ops.Printable(line)) }
			options.Print = func(line string) {
				progress.clear()
				if _, err := fmt.Fprintln(command.OutOrStdout(), ops.Printable(line)); err != nil {
					unwritten = err
				}
			}
			switch differences, err := p.Verify(command.Context(), problems, options); {
			case err != nil && command.Context().Err() != nil:
				return errors.New("stopped before the comparison was complete")
			case err != nil:
				return err
			case differences > 0:
				return errors.New("the topics and the tables differ")
			}
			return unwritten
		},
	}
	flags := command.Flags()
	flags.DurationVar(&options.Settle, "settle", 0, "how long a difference must stand still to be believed (default 4s, and whatever a source waits)")
	flags.IntVar(&options.Rechecks, "rechecks", 6, "the most `times` to look again at rows that differ; 0 believes the first look")
	flags.IntVar(&options.Limit, "limit", 1000, "the most `rows` to list; 0 for all")
	flags.StringVar(&options.TempDir, "temp-dir", "", "the `directory` to sort in (default $TMPDIR, or /tmp)")
	return files.attach(command)
}

func checkVerifyFlags(o *verify.Options) error {
	if o.Settle < 0 || o.Rechecks < 0 || o.Limit < 0 {
		return errors.New("--settle, --rechecks and --limit cannot be negative")
	}
	if info, err := os.Stat(o.TempDir); o.TempDir != "" && (err != nil || !info.IsDir()) {
		return fmt.Errorf("--temp-dir: %s is not a directory", o.TempDir)
	}
	return nil
}
