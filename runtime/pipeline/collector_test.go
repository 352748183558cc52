package pipeline

import (
	"runtime"
	"runtime/metrics"
	"testing"
)

func TestGrowthPercent(t *testing.T) {
	for _, c := range []struct {
		live, roots uint64
		want        int
	}{
		{0, 0, 300},
		{heapAllowance / 2, 0, 100},
		{heapAllowance / 2, heapAllowance / 8, 80},
		{heapAllowance, 0, leastGrowth},
		{100 * heapAllowance, 0, leastGrowth},
	} {
		if got := growthPercent(c.live, c.roots); got != c.want {
			t.Errorf("%d bytes live and %d of roots: %d%%, want %d%%", c.live, c.roots, got, c.want)
		}
	}
}

func TestThePaceFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	collectUntil := func(what string, reached func(percent uint64) bool) {
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for range 1000 {
			runtime.GC()
			if metrics.Read(percent); reached(percent[0].Value.Uint64()) {
				return
			}
		}
		t.Fatalf("the pace is %d%% with %s", percent[0].Value.Uint64(), what)
	}
	PaceCollector()
	large := make([]byte, heapAllowance)
	collectUntil("a large heap", func(percent uint64) bool { return percent == leastGrowth })
	runtime.KeepAlive(large)
	collectUntil("a small heap", func(percent uint64) bool { return percent > 100 })
}
