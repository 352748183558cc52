package sink

import "time"

const (
	minWindow = 8
	// queueAllowance is how much longer than twice its best the server may take before it counts as queueing.
	queueAllowance = 10 * time.Millisecond
)

// A window is how many requests are worth having in flight, up to maxConcurrentRequests. More than
// the server can work on only wait in its queues, where they time out and cost it threads, whereas
// here they would be gathering into fuller batches. It is adjusted each time that a window's worth
// of requests has been answered.
type window struct {
	size, most int

	best      time.Duration // the mean latency when nothing was queueing
	total     time.Duration
	answers   int
	exhausted bool // writes have waited for a place
}

func newWindow(most int) window { return window{size: min(2*minWindow, most), most: most} }

func (w *window) observe(latency time.Duration) {
	w.total += latency
	if w.answers++; w.answers < w.size {
		return
	}
	mean := w.total / time.Duration(w.answers)
	if w.best == 0 || mean < w.best || w.size <= minWindow {
		w.best = mean
	}
	if bearable := 2*w.best + queueAllowance; mean > bearable {
		w.size = max(int(time.Duration(w.size)*bearable/mean), w.size/2, min(minWindow, w.most))
	} else if w.exhausted {
		w.size = min(w.size+w.size/4+1, w.most)
	}
	w.total, w.answers, w.exhausted = 0, 0, false
}
