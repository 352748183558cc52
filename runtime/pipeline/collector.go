package pipeline

import (
	"os"
	"runtime/debug"
)

// SpareMemory has the garbage collector run more often, unless GOGC sets its pace. It is for a process
// that may share its machine with Cassandra.
func SpareMemory() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(75)
	}
}
