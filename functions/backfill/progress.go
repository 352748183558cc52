package backfill

import (
	"fmt"
	"log/slog"
	"time"
)

// The states of a table's backfill.
const (
	Queued  = "queued"  // behind another table
	Running = "running" // being scanned
	Waiting = "waiting" // for Cassandra
	Done    = "done"
	Dropped = "dropped" // the table went, or stopped being captured, before the end
)

// Progress is how far one table's backfill has got, counting only what the broker has acknowledged.
type Progress struct {
	Table    string        `json:"table"` // keyspace.table
	State    string        `json:"state"`
	Rows     int64         `json:"rows"`     // those of earlier runs included
	Fraction float64       `json:"fraction"` // of this process's share of the ring, from 0 to 1
	Left     time.Duration `json:"left"`     // an estimate; 0 until there is one
}

// Ended reports whether nothing more will be sent.
func (p Progress) Ended() bool { return p.State == Done || p.State == Dropped }

func (p Progress) String() string {
	text := fmt.Sprintf("%s: %s, %d rows", p.Table, p.State, p.Rows)
	if !p.Ended() {
		text += ", " + percent(p.Fraction)
	}
	if p.Left > 0 {
		text += fmt.Sprintf(", %s left", p.Left)
	}
	return text
}

// Report logs the backfills that are under way.
func Report(log *slog.Logger, progress []Progress) {
	for _, p := range progress {
		if p.State == Running || p.State == Waiting {
			log.Info("backfill "+p.State, "table", p.Table, "rows", p.Rows, "done", percent(p.Fraction), "left", p.Left.String())
		}
	}
}

func percent(fraction float64) string { return fmt.Sprintf("%.1f%%", 100*fraction) }
