package sink

// The rate is taken over the last errorWindow outcomes, once there have been minErrorSamples.
const (
	errorWindow     = 1000
	minErrorSamples = 100
)

// An errorRate watches the share of recent outcomes that are failures.
type errorRate struct {
	failed   [errorWindow]bool
	seen     int
	failures int
	exceeded bool
}

func (r *errorRate) add(failed bool, limit float64) {
	slot := &r.failed[r.seen%errorWindow]
	if *slot {
		r.failures--
	}
	*slot = failed
	r.seen++
	if failed {
		r.failures++
		r.exceeded = r.seen >= minErrorSamples && float64(r.failures) > limit*float64(r.samples())
	}
}

func (r *errorRate) samples() int { return min(r.seen, errorWindow) }
