package delivery

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"cqlflow/functions"
)

// TrailName is the subscription that follows the mergers' own.
func TrailName(group string) string { return group + "-window" }

// A Trail keeps acknowledged records on a topic without a retention policy. It holds a second
// subscription a fixed time behind what a merger has acknowledged.
type Trail struct {
	stop    context.CancelFunc
	stopped chan struct{}

	mu      sync.Mutex
	samples map[*functions.Assignment]sample // one unacknowledged record of each
	reached map[int32]int64                  // publish times acknowledged since the last move, by partition
}

type sample struct {
	partition            int32
	receipt, publishTime int64
}

// NewTrail begins to call seek, which moves that subscription of one partition to a time.
func NewTrail(topic Topic, spec functions.ExchangeSpec, log *slog.Logger, seek func(ctx context.Context, partition int32, to time.Time) error) *Trail {
	log.Info("a second subscription keeps cdc.dedupWindow on the events topic, and so always has a backlog", "topic", topic.Name, "subscription", TrailName(spec.Group))
	ctx, stop := context.WithCancel(context.Background())
	t := &Trail{stop: stop, stopped: make(chan struct{}), samples: map[*functions.Assignment]sample{}, reached: map[int32]int64{}}
	go func() {
		defer close(t.stopped)
		for tick := time.Tick(min(max(spec.Retention/4, time.Second), time.Minute)); ; {
			select {
			case <-tick:
			case <-ctx.Done():
				return
			}
			for partition, at := range t.takeReached() {
				if err := seek(ctx, partition, time.UnixMilli(at).Add(-spec.Retention)); err != nil && ctx.Err() == nil {
					log.Warn("cannot release old records of the events topic; will try again", "topic", topic.Name, "partition", partition, "error", err)
				}
			}
		}
	}()
	return t
}

func (t *Trail) takeReached() map[int32]int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	for a := range t.samples {
		if !a.Held(time.Now()) {
			delete(t.samples, a)
		}
	}
	reached := t.reached
	t.reached = map[int32]int64{}
	return reached
}

func (t *Trail) received(records []functions.Record) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range records {
		r := &records[i]
		if i+1 < len(records) && records[i+1].Assignment == r.Assignment {
			continue
		}
		if _, waiting := t.samples[r.Assignment]; !waiting {
			t.samples[r.Assignment] = sample{r.Partition, r.Receipt, r.PublishTime}
		}
	}
}

func (t *Trail) acked(a *functions.Assignment, receipt int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s, waiting := t.samples[a]; waiting && s.receipt <= receipt && a.Held(time.Now()) {
		t.reached[s.partition] = s.publishTime
		delete(t.samples, a)
	}
}
