package delivery

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"cqlflow/functions"
)

// ClockSlack is how far the clocks of readers and brokers may differ. A broker finds a time in a topic
// by bisection, as if publish times only rose, so a search begins this much early.
const ClockSlack = time.Minute

// An EarlierFilter picks, from a partition that is read from Start on, what Exchange.Earlier visits.
type EarlierFilter struct {
	First *functions.Record
	Since time.Time
	Visit func(value []byte, published time.Time)
}

// Start is a time before that of First, so that the reading comes to it.
func (f EarlierFilter) Start() time.Time {
	return time.UnixMilli(max(min(f.Since.UnixMilli(), f.First.PublishTime)-ClockSlack.Milliseconds(), 0))
}

// Offer takes the next message, and reports whether any that follow are wanted.
func (f EarlierFilter) Offer(id functions.MessageID, publishTime int64, value []byte) bool {
	at, end := Position{id.Ledger, id.Entry}, Position{f.First.ID.Ledger, f.First.ID.Entry}
	if end.Before(at) || at == end && id.Index >= f.First.ID.Index {
		return false
	}
	if publishTime >= f.Since.UnixMilli() {
		f.Visit(value, time.UnixMilli(publishTime))
	}
	return true
}

// TrailName is the subscription that follows the mergers' own.
func TrailName(group string) string { return group + "-window" }

// A Trail keeps acknowledged records on a topic without a retention policy. It holds a second
// subscription a fixed time behind what a merger has acknowledged. A nil Trail does nothing.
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
func NewTrail(retention time.Duration, log *slog.Logger, seek func(ctx context.Context, partition int32, to time.Time) error) *Trail {
	ctx, stop := context.WithCancel(context.Background())
	t := &Trail{stop: stop, stopped: make(chan struct{}), samples: map[*functions.Assignment]sample{}, reached: map[int32]int64{}}
	go func() {
		defer close(t.stopped)
		for tick := time.Tick(min(max(retention/4, time.Second), time.Minute)); ; {
			select {
			case <-tick:
			case <-ctx.Done():
				return
			}
			for partition, at := range t.takeReached() {
				if err := seek(ctx, partition, time.UnixMilli(at).Add(-retention)); err != nil && ctx.Err() == nil {
					log.Warn("cannot release old records of the events topic; will try again", "partition", partition, "error", err)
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

// Received notes the result of a Receive.
func (t *Trail) Received(records []functions.Record) {
	if t == nil {
		return
	}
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

// Acked notes an Ack.
func (t *Trail) Acked(a *functions.Assignment, receipt int64) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if s, waiting := t.samples[a]; waiting && s.receipt <= receipt && a.Held(time.Now()) {
		t.reached[s.partition] = s.publishTime
		delete(t.samples, a)
	}
}

// Close stops the trail, and leaves its subscription where it is.
func (t *Trail) Close() {
	if t != nil {
		t.stop()
		<-t.stopped
	}
}
