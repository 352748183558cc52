package backfill

import "time"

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
