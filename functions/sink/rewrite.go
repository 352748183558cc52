package sink

import (
	"slices"
	"time"
)

// strayLife is how long a node holds a write before it drops it: the default of write_request_timeout.
const strayLife = 2 * time.Second

// setAsideRewrites takes from an attempt that has succeeded the writes that must be sent once more.
//
// A copy that timed out can be applied beside its retry or after it, as when a paused node wakes, and the
// retry's guard then misses its items. A guard that runs when no copy is left removes them all.
func (s *sink) setAsideRewrites(a *attempt) {
	var rewrite *attempt
	a.writes = slices.DeleteFunc(a.writes, func(w *write) bool {
		if !w.strayed || s.noListReads || !w.row.SetsList() {
			return false
		}
		if rewrite == nil {
			rewrite = s.newAttempt()
			rewrite.Replicas, rewrite.backoff = a.Replicas, backoff{a.failures, a.answeredAt.Add(strayLife)}
			s.rewrites.push(rewrite)
		}
		w.strayed, w.written = false, true
		rewrite.writes = append(rewrite.writes, w)
		return true
	})
}
