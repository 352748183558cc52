package merge

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"cqlflow/codec/relay"
	"cqlflow/functions"
)

const (
	heartbeatInterval = 2 * time.Second
	// silence is how long after its last heartbeat a reader is taken for dead.
	silence = 15 * time.Second
	// mourning is how long it is listed after that.
	mourning   = 24 * time.Hour
	maxReaders = 10_000
)

// Heartbeats returns the topic on which the readers of an exchange say that they are alive. It is not the
// events topic itself, where a merger would hear them only while it has a partition.
func Heartbeats(events functions.ExchangeSpec) functions.ExchangeSpec {
	topic := events.Topic
	topic.Name, topic.Partitions = topic.Name+"-heartbeats", 1
	return functions.ExchangeSpec{Topic: topic}
}

// Beat publishes a reader's heartbeats until ctx ends or the broker refuses them.
func Beat(ctx context.Context, publisher functions.Publisher, spec functions.TopicSpec, beat relay.Heartbeat) error {
	topic, err := publisher.Topic(ctx, spec)
	if err != nil {
		return err
	}
	message := []functions.Outgoing{{Topic: topic, PartitionKey: []byte(beat.HostID), Value: beat.Append(nil)}}
	stored, ticker := make(chan error, 1), time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for {
		if err := publisher.Publish(ctx, message, func(err error) { stored <- err }); err != nil {
			return err
		}
		select {
		case err = <-stored:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// A Roster is the readers that a merger has heard from. It is safe for concurrent use.
type Roster struct {
	mu       sync.Mutex
	expected int
	readers  map[string]Reader
}

// A Reader is the process that reads one node's log.
type Reader struct {
	relay.Heartbeat
	Heard time.Time
	Alive bool
}

// Readers returns how many readers should be alive, which is 0 where nothing is merged, and those heard from.
func (r *Roster) Readers() (expected int, readers []Reader) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, reader := range r.readers {
		quiet := time.Since(reader.Heard)
		if reader.Alive = quiet < silence; quiet > mourning {
			delete(r.readers, id)
		} else {
			readers = append(readers, reader)
		}
	}
	slices.SortFunc(readers, func(a, b Reader) int { return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.HostID, b.HostID)) })
	return r.expected, readers
}

// Hear takes a record of the heartbeats' topic.
func (r *Roster) Hear(value []byte) {
	beat, ok := relay.DecodeHeartbeat(value)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.readers == nil {
		r.readers = map[string]Reader{}
	}
	if _, known := r.readers[beat.HostID]; ok && (known || len(r.readers) < maxReaders) {
		r.readers[beat.HostID] = Reader{Heartbeat: beat, Heard: time.Now()}
	}
}

// Watch logs when readers go missing and when they are back, until ctx ends. Expected returns how many there
// should be, or 0 if it cannot tell now.
func (r *Roster) Watch(ctx context.Context, expected func() int, log *slog.Logger) {
	began, reported, ticker := time.Now(), 0, time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for {
		count := expected()
		r.mu.Lock()
		r.expected = cmp.Or(count, r.expected)
		r.mu.Unlock()

		count, readers := r.Readers()
		var silent []string
		for _, reader := range readers {
			if !reader.Alive {
				silent = append(silent, reader.Host+" ("+reader.HostID+")")
			}
		}
		alive := len(readers) - len(silent)
		switch missing := max(0, count-alive); {
		case time.Since(began) < silence || missing == reported:
		case missing > 0:
			reported = missing
			log.Warn("readers are missing; a change waits if none of its replicas has one, and their nodes' cdc_raw fills",
				"alive", alive, "expected", count, "silent", silent)
		default:
			reported = 0
			log.Info("all readers are alive again", "alive", alive)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
