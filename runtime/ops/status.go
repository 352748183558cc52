// Package ops tells operators and orchestrators how a running process is doing.
package ops

import "time"

// statusFormat rises when a field of Status is removed or changes its meaning.
const statusFormat = 1

// Status is a process at one moment. The metrics, /status, the page and the command all show it.
type Status struct {
	Format    int        `json:"format"`
	Version   string     `json:"version"`
	Host      string     `json:"host"`
	Started   time.Time  `json:"started"`
	Time      time.Time  `json:"time"`
	Pipelines []Pipeline `json:"pipelines"`
}

// A State is what a pipeline is doing. Only a Running one is ready.
type State string

// The states of a pipeline.
const (
	Starting   State = "starting"
	Running    State = "running"
	Stuck      State = "stuck"
	Restarting State = "restarting"
	Stopping   State = "stopping"
	Stopped    State = "stopped"
	Failed     State = "failed"
)

// A Pipeline is one file's sink or source. Its counts run from the start of the process.
type Pipeline struct {
	Name   string `json:"name"`
	Kind   string `json:"kind"`   // "sink" or "source"
	Broker string `json:"broker"` // "kafka" or "pulsar"
	State  State  `json:"state"`
	Reason string `json:"reason,omitempty"` // why it is not running

	Received     int64 `json:"received"` // records, or changes
	Records      int64 `json:"records"`  // written, or published
	Failed       int64 `json:"failed"`
	DeadLettered int64 `json:"deadLettered"`
	Dropped      int64 `json:"dropped"`
	Unconfirmed  int64 `json:"unconfirmed"`
	Relayed      int64 `json:"relayed"` // to the events topic
	Retries      int64 `json:"retries"`
	Restarts     int64 `json:"restarts"`

	LagSeconds float64          `json:"lagSeconds"`
	Backlog    map[string]int64 `json:"backlog,omitempty"` // by topic

	Routes   []Route    `json:"routes,omitempty"`
	Merge    *Merge     `json:"merge,omitempty"`
	CDCRaw   *CDCRaw    `json:"cdcRaw,omitempty"`
	Backfill []Backfill `json:"backfill,omitempty"`
	Errors   []Error    `json:"errors,omitempty"` // the latest first

	// A Monitor fills in the rest, and the rates of the routes.
	Rate    float64 `json:"rate"` // of Records, a second
	History History `json:"history"`
}

// A Route leads from a topic to a table, or the other way.
type Route struct {
	Topic        string  `json:"topic"`
	Table        string  `json:"table"`
	Records      int64   `json:"records"`
	Failed       int64   `json:"failed"`
	DeadLettered int64   `json:"deadLettered"`
	Rate         float64 `json:"rate"`
	// A sink's requests to Cassandra.
	BatchRows    *Histogram `json:"batchRows,omitempty"`
	WriteSeconds *Histogram `json:"writeSeconds,omitempty"`
}

// A Histogram counts values by size.
type Histogram struct {
	Count  uint64             `json:"count"`
	Sum    float64            `json:"sum"`
	AtMost map[float64]uint64 `json:"-"`
}

// Merge is what a merger knows.
type Merge struct {
	Duplicates      int64    `json:"duplicates"`
	Damaged         int64    `json:"damaged"` // records of the events topic that were skipped
	WindowSeconds   float64  `json:"windowSeconds"`
	ReadersExpected int      `json:"readersExpected"`
	ReadersAlive    int      `json:"readersAlive"`
	Readers         []Reader `json:"readers,omitempty"`
}

// A Reader follows one node's log.
type Reader struct {
	Name   string    `json:"name"`
	HostID string    `json:"hostId"` // of its node
	Alive  bool      `json:"alive"`
	Heard  time.Time `json:"heard"`
}

// CDCRaw is the directory that a source reads.
type CDCRaw struct {
	UsedBytes   int64   `json:"usedBytes"`
	LimitBytes  int64   `json:"limitBytes"`  // 0 if the node does not say
	SecondsLeft float64 `json:"secondsLeft"` // 0 if it is not growing, or is full
	Segments    int     `json:"segments"`
	Damaged     int64   `json:"damaged"` // places and missing segments that were skipped
}

// Share returns how full the directory is, from 0 to 1, or 0 if that is not known.
func (c *CDCRaw) Share() float64 {
	if c == nil || c.LimitBytes == 0 {
		return 0
	}
	return min(1, float64(c.UsedBytes)/float64(c.LimitBytes))
}

// Backfill is how far the existing rows of one table have been published.
type Backfill struct {
	Table    string  `json:"table"`
	State    string  `json:"state"` // "queued", "running", "waiting", "done" or "dropped"
	Rows     int64   `json:"rows"`
	Progress float64 `json:"progress"` // from 0 to 1
}

// History has one value for each of the last few minutes' seconds, the oldest first.
type History struct {
	Rate       []float32 `json:"rate"`
	LagSeconds []float32 `json:"lagSeconds"`
}
