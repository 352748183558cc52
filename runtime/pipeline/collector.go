package pipeline

import (
	"os"
	"runtime/debug"
)

const (
	// SinkGCPercent trades memory for CPU. The live heap is small and bounded, so the default would
	// collect many times a second.
	SinkGCPercent = 200
	// SourceGCPercent is for a process of sources alone, which shares its machine with Cassandra.
	SourceGCPercent = 75
)

// TuneCollector sets the garbage collector's pace, unless GOGC does.
func TuneCollector(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
