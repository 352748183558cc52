// Package allocation lets tests bound the memory that a piece of work takes.
package allocation

import (
	"runtime/metrics"
	"testing"
)

// slack covers the small objects that the runtime counts late, a span at a time.
const slack = 2 << 20

// AtMost fails the test if work allocates more than limit bytes in all, freed or not. The count is
// the whole process's, so the test must not be parallel.
func AtMost(t testing.TB, limit int, work func()) {
	t.Helper()
	before := total()
	work()
	if used := total() - before; used > uint64(limit)+slack {
		t.Errorf("allocated %d KiB, where %d KiB should do", used>>10, limit>>10)
	}
}

func total() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
