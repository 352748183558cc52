package merge

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"cqlflow/codec/change"
	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
	"cqlflow/codec/relay"
	"cqlflow/functions"
	"cqlflow/functions/source"
)

var table = func() *commitlog.Table {
	tables, _ := cql.ParseSchema("CREATE TABLE ks.t (p int PRIMARY KEY, v text);")
	return commitlog.NewTable(commitlog.TableID{1}, tables[0], nil)
}()

// changes is a record of one insert at each write time, which also makes its id.
func changes(times ...int) *relay.Record {
	r, key := &relay.Record{Kind: relay.Changes, Table: table}, []byte{0, 0, 0, 1}
	for _, at := range times {
		r.Events = append(r.Events, change.Event{ID: change.ID{byte(at), byte(at >> 8)}, Time: int64(at), PartitionKey: key, Key: [][]byte{key}})
	}
	return r
}

// A rig is one partition of an events topic, and the source behind its merger, in a bubble with a fake clock.
type rig struct {
	functions.Exchange // the methods that a merger does not call
	t                  *testing.T
	Options
	merger  *Merger
	printed bytes.Buffer
	arrived chan struct{}

	mu            sync.Mutex
	transactional bool
	abortNext     bool
	records       []functions.Record
	assignment    *functions.Assignment
	// Each counts records from the topic's start.
	delivered, acknowledged, committed int
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, arrived: make(chan struct{}, 1)}
		r.Options = Options{Exchange: r, Window: time.Minute, Memory: 1 << 20, Stats: new(Stats), Log: slog.New(slog.NewTextHandler(&r.printed, nil))}
		r.reassign()
		test(r)
		_ = r.merger.Close(t.Context())
	})
}

// reassign is a rebalance, after which delivery starts again.
func (r *rig) reassign() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.assignment != nil {
		r.assignment.End()
	}
	r.assignment = functions.NewAssignment("events", time.Now(), functions.NewLease(time.Now().Add(time.Hour)))
	r.delivered, r.acknowledged = r.committed, r.committed
}

func (r *rig) send(records ...*relay.Record) {
	for _, record := range records {
		r.sendBytes(new(relay.Encoder).Append(nil, record))
	}
}

func (r *rig) sendBytes(data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	record := functions.Record{Receipt: int64(len(r.records) + 1), Size: len(data)}
	record.Topic, record.ID, record.Value.Data, record.PublishTime = "events", functions.Offset(record.Receipt-1), data, time.Now().UnixMilli()
	r.records = append(r.records, record)
	select {
	case r.arrived <- struct{}{}:
	default:
	}
}

// take returns the entries that come within a time, and does not commit them.
func (r *rig) take(d time.Duration) (entries []*source.Entry, err error) {
	if r.merger == nil {
		r.merger = Start(r.t.Context(), r.Options)
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), d)
	defer cancel()
	for {
		entry, err := r.merger.Next(ctx)
		if ctx.Err() != nil {
			return entries, nil
		} else if err != nil {
			return entries, err
		}
		entries = append(entries, entry)
	}
}

// want requires the write times that come within a second, and returns the last one's position.
func (r *rig) want(times ...int64) (last source.Position) {
	r.t.Helper()
	entries, err := r.take(time.Second)
	var got []int64
	for _, entry := range entries {
		for _, d := range entry.DDL {
			got = append(got, d.Time)
		}
		for _, c := range entry.Changes {
			for _, e := range c.Events {
				got = append(got, e.Time)
			}
		}
		last = entry.Position
	}
	if err != nil || !slices.Equal(got, times) {
		r.t.Errorf("got the changes %v and %v, want %v", got, err, times)
	}
	return last
}

// publish is want, with the broker's acknowledgement.
func (r *rig) publish(times ...int64) {
	r.t.Helper()
	if last := r.want(times...); last.Serial != 0 {
		r.merger.Commit(last)
	}
	time.Sleep(2 * tickInterval)
}

func (r *rig) wantCommitted(records int) {
	r.t.Helper()
	time.Sleep(2 * tickInterval)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.committed != records {
		r.t.Errorf("%d records are acknowledged, want %d", r.committed, records)
	}
}

func (r *rig) Receive(ctx context.Context) ([]functions.Record, error) {
	for {
		r.mu.Lock()
		records := slices.Clone(r.records[r.delivered:])
		for i := range records {
			records[i].Assignment = r.assignment
		}
		r.delivered = len(r.records)
		r.mu.Unlock()
		if len(records) > 0 {
			return records, nil
		}
		select {
		case <-r.arrived:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (r *rig) Ack(a *functions.Assignment, receipt int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if a.Held(time.Now()) {
		if r.acknowledged = int(receipt); !r.transactional {
			r.committed = r.acknowledged
		}
	}
}

func (r *rig) Earlier(_ context.Context, first *functions.Record, since time.Time, visit func([]byte, time.Time)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range r.records[:first.Receipt-1] {
		if published := time.UnixMilli(record.PublishTime); !published.Before(since) {
			visit(record.Value.Data, published)
		}
	}
	return nil
}

func (r *rig) Later(_ context.Context, first *functions.Record, visit func([]byte)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range r.records[first.Receipt-1:] {
		visit(record.Value.Data)
	}
	return nil
}

func (r *rig) Transactional() bool { return r.transactional }

func (r *rig) Commit(context.Context) error {
	r.mu.Lock()
	abort := r.abortNext
	if r.abortNext = false; !abort {
		r.committed = r.acknowledged
	}
	r.mu.Unlock()
	if abort {
		r.reassign()
		return fmt.Errorf("a rebalance: %w", functions.ErrAborted)
	}
	return nil
}
