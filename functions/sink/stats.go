package sink

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxRoutes bounds the routes that are counted apart. Any more share one, whose names are otherRoutes.
const (
	maxRoutes   = 1000
	otherRoutes = "(other)"
)

// lagLinger keeps a sink that is quicker than its broker from seeming caught up between deliveries.
const lagLinger = time.Second

// The upper bounds of the histograms' buckets.
var (
	batchBounds   = []int64{1, 2, 4, 8, 16, 32, 64, 128, 256}
	latencyBounds = []int64{500, 1e3, 2500, 5e3, 1e4, 25e3, 5e4, 1e5, 25e4, 5e5, 1e6, 25e5, 1e7, 3e7} // microseconds
)

// Stats counts what a sink has done, over any number of runs. It may be read while the sink runs.
type Stats struct {
	Received atomic.Int64 // records taken from the broker
	Written  atomic.Int64 // to all their tables, or filtered out
	Failed   atomic.Int64 // records that could not be written, whatever became of them
	// DeadLettered and Dropped are parts of Failed.
	DeadLettered, Dropped atomic.Int64
	Retries               atomic.Int64 // waits for the database

	waiting atomic.Bool
	cause   atomic.Pointer[error] // of the last wait
	// In milliseconds since 1970, and 0 while the sink holds no record: when the oldest that it holds
	// was published, and when it last finished one or began to hold any.
	oldest, moved atomic.Int64
	// lastLag, in milliseconds, is the lag at lastHeld, when the sink was last seen to hold a record.
	lastLag, lastHeld atomic.Int64

	mu     sync.Mutex
	routes map[[2]string]*RouteStats
}

// RouteStats counts what went from one topic to one table.
type RouteStats struct {
	Topic, Table                  string // Table is empty for a topic that leads to none
	Written, Failed, DeadLettered atomic.Int64
	// BatchRows has each request that succeeded, and LatencyMicros each that was answered or timed out.
	BatchRows, LatencyMicros Histogram
}

// Waiting reports whether the sink is waiting out an outage of the database.
func (s *Stats) Waiting() bool { return s.waiting.Load() }

// LastOutage returns what the sink last waited for, or nil if it never has.
func (s *Stats) LastOutage() error {
	if cause := s.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// Stalled returns how long the sink has held records without finishing one.
func (s *Stats) Stalled() time.Duration { return age(s.moved.Load()) }

// Lag returns the age of the oldest record that the sink holds. It rises while the sink is stalled,
// even if the producer's clock is ahead.
func (s *Stats) Lag() time.Duration {
	oldest := s.oldest.Load()
	if oldest == 0 && age(s.lastHeld.Load()) < lagLinger {
		return time.Duration(s.lastLag.Load()) * time.Millisecond
	}
	return max(age(oldest), s.Stalled())
}

func age(millis int64) time.Duration {
	if millis == 0 {
		return 0
	}
	return max(0, time.Since(time.UnixMilli(millis)))
}

// Routes returns the routes that are known, by topic and then table.
func (s *Stats) Routes() []*RouteStats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.routes), func(a, b *RouteStats) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Table, b.Table))
	})
}

func (s *Stats) route(topic, table string) *RouteStats {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := [2]string{topic, table}
	if s.routes[key] == nil && len(s.routes) >= maxRoutes {
		key = [2]string{otherRoutes, otherRoutes}
	}
	if s.routes == nil {
		s.routes = map[[2]string]*RouteStats{}
	}
	if s.routes[key] == nil {
		r := &RouteStats{Topic: key[0], Table: key[1]}
		r.BatchRows.init(batchBounds)
		r.LatencyMicros.init(latencyBounds)
		s.routes[key] = r
	}
	return s.routes[key]
}

// A Histogram counts values by size.
type Histogram struct {
	bounds []int64
	counts []atomic.Uint64 // the last is of values past every bound
	sum    atomic.Int64
}

func (h *Histogram) init(bounds []int64) {
	h.bounds, h.counts = bounds, make([]atomic.Uint64, len(bounds)+1)
}

func (h *Histogram) observe(value int64) {
	bucket, _ := slices.BinarySearch(h.bounds, value)
	h.counts[bucket].Add(1)
	h.sum.Add(value)
}

// Read returns the number of values and their sum, and how many were at most each bound, with values
// and bounds divided by scale.
func (h *Histogram) Read(scale float64) (count uint64, sum float64, atMost map[float64]uint64) {
	atMost = make(map[float64]uint64, len(h.bounds))
	for i, bound := range h.bounds {
		count += h.counts[i].Load()
		atMost[float64(bound)/scale] = count
	}
	return count + h.counts[len(h.bounds)].Load(), float64(h.sum.Load()) / scale, atMost
}
