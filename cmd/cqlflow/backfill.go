package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"cqlflow/functions/backfill"
	"cqlflow/runtime/pipeline"
)

func newBackfillCommand() *cobra.Command {
	var files loader
	var options pipeline.BackfillOptions
	command := &cobra.Command{
		Use:   "backfill FILE [KEYSPACE.TABLE...]",
		Short: "Publish the rows that a source's tables hold",
		Long: "Publish the existing rows of the named tables, or of all that the file captures. Run it once in each datacenter,\n" +
			"beside a reader. If that source is running it does the work, and this command follows it. If not, this command\n" +
			"is the source until the backfill is done. A backfill that was cut short goes on from where it stopped.",
		Example: "  cqlflow backfill shop-cdc.yaml\n  cqlflow backfill shop-cdc.yaml shop.orders --set cdc.backfillRate=5000",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			options.Tables = args[1:]
			return runBackfill(command, &files, args[0], options)
		},
	}
	command.Flags().BoolVar(&options.OwnShare, "this-node", false, "scan only this node's share of the ring, to be run on each node")
	return files.attach(command)
}

func runBackfill(command *cobra.Command, files *loader, path string, options pipeline.BackfillOptions) error {
	p, problems, err := files.load(command, path)
	if err != nil {
		return err
	}
	defer p.Close()
	switch s := p.Config.Source; {
	case s == nil:
		return usageError{errors.New("cqlflow backfill is for sources, and this file has no cdc section")}
	case !s.Reads:
		return usageError{errors.New("cdc.role is merger, and a backfill is a reader's work; run this beside a node, with its reader's file")}
	}
	line := newLiveLine(command.ErrOrStderr())
	options.Show = func(progress []backfill.Progress) { line.show(describeBackfills(progress)) }
	outcome, err := p.Backfill(command.Context(), problems, options)
	line.clear()
	for _, table := range outcome {
		fmt.Fprintln(command.OutOrStdout(), table)
	}
	if _, misnamed := errors.AsType[pipeline.TableError](err); misnamed {
		return usageError{err}
	}
	return err
}

// describeBackfills shows the table that is being worked on, or else the next. One has not ended.
func describeBackfills(progress []backfill.Progress) string {
	left := slices.DeleteFunc(slices.Clone(progress), backfill.Progress.Ended)
	current := max(0, slices.IndexFunc(left, func(p backfill.Progress) bool { return p.State != backfill.Queued }))
	if len(progress) == 1 {
		return left[current].String()
	}
	return fmt.Sprintf("[%d/%d] %s", len(progress)-len(left)+1, len(progress), left[current])
}
