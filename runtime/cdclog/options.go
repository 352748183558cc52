// Package cdclog follows a node's cdc_raw directory. It keeps the positions and the schema history
// that this takes in a state directory, and deletes the segments whose changes the broker has.
package cdclog

import (
	"context"
	"log/slog"
	"time"

	"cqlflow/codec/commitlog"
	"cqlflow/functions"
	"cqlflow/functions/source"
)

// Options says what to read, and how.
type Options struct {
	Directory, StateDirectory string
	// Read is "early", which is the default, "durable" or "immediate".
	Read string
	// FailoverPolicy is "NONE" to start at the end of the log. The others resume.
	FailoverPolicy string
	// SkipDamage sets a damaged segment aside and goes on, where Next would otherwise fail.
	SkipDamage bool
	// Peek reads without a state directory, and saves, locks and deletes nothing. It starts at the oldest
	// segment, or with FailoverPolicy NONE at the end.
	Peek bool

	// Wants chooses the tables to capture, from those that have cdc = true.
	Wants func(keyspace, table string) bool
	// Named are the tables that must exist and have cdc = true.
	Named []source.Named
	// Discovers reports whether Wants could accept a table that is not among Named, in a keyspace or,
	// given "", in any: see source.Settings.Discovers. It shows that a table which was dropped without
	// leaving its definition behind was not a wanted one. Nil says yes to all.
	Discovers func(keyspace string) bool

	Node  Node
	Retry functions.Retry
	Log   *slog.Logger
}

// A Node is the Cassandra node whose log is read. Its methods try once, and are safe for concurrent
// use. A *SettingError is final; other errors are waited out.
type Node interface {
	Describe(ctx context.Context) (NodeInfo, error)
	// Schema reads all the keyspaces, as they are at one moment.
	Schema(ctx context.Context) (Snapshot, error)
}

// NodeInfo is a node's identity and the settings that bear on its log. What it does not show is zero.
type NodeInfo struct {
	HostID        string
	SchemaVersion string
	CDCDisabled   bool
	// DropsSegments is cdc_block_writes: false.
	DropsSegments bool
	// TotalSpace is cdc_total_space, and SegmentSize commitlog_segment_size, in bytes.
	TotalSpace, SegmentSize int64
	// SyncPeriod is the longest that a write waits to be synced.
	SyncPeriod time.Duration
	// CommitLogDirectory and CDCDirectory are paths as the node sees them.
	CommitLogDirectory, CDCDirectory string
}

// A Snapshot is a node's whole schema.
type Snapshot struct {
	HostID, Version string
	Keyspaces       []*commitlog.Schema
	// Volatile names the keyspaces with durable_writes = false, whose writes are not logged.
	Volatile []string
}

// Stats is what a Log has done, and how full its directory is.
type Stats struct {
	Position source.Position // the last that was saved
	// Unsaved says why positions cannot be saved, or finished segments deleted, while that lasts.
	Unsaved error
	// Segments is how many are in the directory, UsedBytes what they take up, and TotalBytes the use
	// at which the node stops taking writes, or 0 if that is not known.
	Segments              int
	UsedBytes, TotalBytes int64
	// TimeLeft is how long until the directory is full, at its recent growth, or 0 if it is not growing.
	TimeLeft time.Duration

	Entries, Bytes  int64 // read, of all tables
	DeletedSegments int64
	Damaged         int64 // places that could not be read or decoded
	Missing         int64 // segments
	// Unknown counts the entries passed over for tables that were dropped before the first start.
	Unknown int64
}
