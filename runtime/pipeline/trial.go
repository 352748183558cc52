package pipeline

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"cqlflow/codec/cql"
	"cqlflow/functions"
	"cqlflow/functions/sink"
	"cqlflow/mapping"
	"cqlflow/runtime/ops"
)

// A Trial prints what records would write.
type Trial struct {
	Catalog        *sink.Catalog
	Out            io.Writer
	Passed, Failed int
}

// Show prints the statement and values that a record gives for each of its tables.
func (t *Trial) Show(ctx context.Context, label string, r *functions.Record) error {
	previews, err := t.Catalog.Preview(ctx, r)
	if err != nil {
		return err
	}
	label = ops.Printable(label)
	out, failed := tabwriter.NewWriter(t.Out, 0, 0, 1, ' ', 0), false
	for _, p := range previews {
		switch {
		case p.Err != nil:
			failed = true
			fmt.Fprintf(out, "%s: error: %s\n", label, ops.Printable(p.Err.Error()))
		case p.Row.Statement == nil:
			fmt.Fprintf(out, "%s: nothing is written to %s\n", label, p.Table)
		default:
			for _, bound := range append([]mapping.Bound{p.Row.Bound}, p.Row.More...) {
				fmt.Fprintf(out, "%s: %s\n", label, strings.Join(strings.Fields(bound.Statement.CQL), " "))
				printCells(out, bound, p.ClockTimed)
			}
		}
	}
	if failed {
		t.Failed++
	} else {
		t.Passed++
	}
	return out.Flush()
}

func printCells(out io.Writer, bound mapping.Bound, clockTimed bool) {
	statement := bound.Statement
	for i, cell := range bound.Cells {
		variable, text := statement.Variables[i], "(unset)"
		if clockTimed && statement.IsWriteTime(i) {
			text = "(the clock)"
		} else if !cell.Unset {
			literal, err := cql.AppendLiteral(nil, variable.Type, cell.Data)
			if text = string(literal); err != nil {
				text = fmt.Sprintf("0x%x", cell.Data)
			}
		}
		fmt.Fprintf(out, "  %s\t= %s\n", ops.Printable(variable.Name), ops.Printable(text))
	}
}

// Err reports whether any record failed.
func (t *Trial) Err() error {
	if t.Failed > 0 {
		return fmt.Errorf("%d of %d messages cannot be written", t.Failed, t.Passed+t.Failed)
	}
	return nil
}
