package pipeline

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The heap may grow to heapAllowance, or by leastGrowth percent of what is live if that is more. A fixed
// percentage would either collect a small heap needlessly often, or let a large one double.
const (
	heapAllowance = 48 << 20
	leastGrowth   = 50
)

// PaceCollector sets the garbage collector's pace anew after each collection, unless GOGC sets it.
func PaceCollector() {
	if os.Getenv("GOGC") == "" {
		pace([]metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}})
	}
}

func pace(sizes []metrics.Sample) {
	metrics.Read(sizes)
	debug.SetGCPercent(growthPercent(sizes[0].Value.Uint64(), sizes[1].Value.Uint64()+sizes[2].Value.Uint64()))
	runtime.AddCleanup(new(*byte), pace, sizes) // which the next collection finds unreachable
}

// growthPercent allows for the runtime counting stacks and globals, the roots, in what it takes a percentage of.
func growthPercent(live, roots uint64) int {
	// What is live can jump before the next collection, whose goal is set with this same percentage.
	const leastLive = heapAllowance / 4
	live = max(live, leastLive)
	return max(int(100*(heapAllowance-int64(live))/int64(live+roots)), leastGrowth)
}
