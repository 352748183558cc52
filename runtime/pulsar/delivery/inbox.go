package delivery

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"cqlflow/functions"
)

// The most that one Receive returns, give or take a batch.
const (
	receiveRecords = 1000
	receiveBytes   = 2 << 20
)

// Options say what kind of subscription an inbox serves.
type Options struct {
	// Ordered subscriptions give a partition to one consumer at a time: Failover and Exclusive.
	Ordered bool
	// Fenced subscriptions can lose a partition while connected, as Failover does. Records and
	// acknowledgements then pass only while Partition.Confirm vouches for them.
	Fenced bool
	// RefuseNacks makes Nack report false.
	RefuseNacks bool
	// DeadLetters are read only as far as the topic reached at first, a nacked one is not delivered
	// again, and no schema is guessed for one that has none.
	DeadLetters bool
	// Schemaless messages are bytes, whatever schema their topic has.
	Schemaless bool
	// Peek makes Ack do nothing.
	Peek bool

	NackDelay  time.Duration
	MaxPermits int // messages asked for at a time, per partition; 0 for the default
	Retry      functions.Retry
	Log        *slog.Logger
}

// An Inbox holds what one consumer has prefetched and not yet acknowledged. It has the Receive,
// Ack and Nack of functions.Consumer.
type Inbox struct {
	options Options
	ready   chan struct{}

	mu          sync.Mutex // guards the rest, and every partition
	partitions  []*Partition
	assigned    map[*functions.Assignment]*Partition
	next        int // where Receive starts looking
	queuedBytes int
	nackedBytes int
	definitions definitions
	failure     error

	warnSiblings, warnForgotten sync.Once
}

// NewInbox returns an inbox with no partitions.
func NewInbox(o Options) *Inbox {
	if o.MaxPermits <= 0 {
		o.MaxPermits = defaultMaxPermits
	}
	return &Inbox{
		options: o, ready: make(chan struct{}, 1),
		assigned: map[*functions.Assignment]*Partition{}, definitions: definitions{},
	}
}

// Add adds a partition, which delivers nothing until it is begun and opened.
func (in *Inbox) Add(t Topic, fetch FetchSchema) *Partition {
	p := &Partition{inbox: in, topic: t, fetch: fetch, wake: make(chan struct{}, 1), earlier: map[Position]*hole{}}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.partitions = append(in.partitions, p)
	return p
}

// Remove ends a partition and forgets it.
func (in *Inbox) Remove(p *Partition) {
	in.mu.Lock()
	defer in.mu.Unlock()
	p.end()
	in.partitions = slices.DeleteFunc(in.partitions, func(q *Partition) bool { return q == p })
}

// Fail makes Receive return err from now on.
func (in *Inbox) Fail(err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.failure == nil {
		in.failure = err
	}
	functions.Signal(in.ready)
}

// Receive implements functions.Consumer.
func (in *Inbox) Receive(ctx context.Context) ([]functions.Record, error) {
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		in.fetchSchemas(ctx)
		records, again, err := in.take(time.Now())
		if len(records) > 0 || err != nil {
			return records, err
		}
		var timeout <-chan time.Time
		if !again.IsZero() {
			timeout = time.After(time.Until(again))
		}
		select {
		case <-in.ready:
		case <-timeout:
		case <-ctx.Done():
		}
	}
}

// take returns the records at hand, and when more will be there even if nothing arrives.
func (in *Inbox) take(now time.Time) (records []functions.Record, again time.Time, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.failure != nil {
		return nil, again, in.failure
	}
	b := basket{at: now}
	in.next++
	for i := 0; i < len(in.partitions) && !b.full(); i++ {
		p := in.partitions[(in.next+i)%len(in.partitions)]
		if at := p.take(&b, now); !at.IsZero() && (again.IsZero() || at.Before(again)) {
			again = at
		}
	}
	if len(b.records) > 0 {
		in.wakeLongestWaiting()
	}
	return b.records, again, nil
}

// A basket collects the result of one Receive.
type basket struct {
	records []functions.Record
	bytes   int
	at      time.Time // when each partition's fence was open
}

func (b *basket) full() bool { return len(b.records) >= receiveRecords || b.bytes >= receiveBytes }

func (b *basket) add(p *Partition, m *Message, receipt int64, mayRepeat bool) {
	b.records = append(b.records, functions.Record{Assignment: p.assignment, Receipt: receipt, MayRepeat: mayRepeat, OursAt: b.at})
	r := &b.records[len(b.records)-1]
	m.fill(r, &p.topic)
	b.bytes += r.Size
}

// A schemaWant is a schema that a partition's next entry waits for.
type schemaWant struct {
	version  []byte
	failures int
	at       time.Time // of the next attempt
}

// fetchSchemas makes one attempt at each schema that is due. A topic whose schema cannot be had
// holds up only itself.
func (in *Inbox) fetchSchemas(ctx context.Context) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for i := 0; i < len(in.partitions); i++ {
		p := in.partitions[i]
		want := p.want
		if want == nil || time.Now().Before(want.at) {
			continue
		}
		asked := time.Now()
		in.mu.Unlock()
		info, err := p.fetch(ctx, want.version)
		in.mu.Lock()
		switch {
		case p.want != want: // the assignment ended meanwhile
		case err == nil:
			p.want = nil
			p.schemas.learn(in.definitions, want.version, info, asked)
		case ctx.Err() == nil:
			in.schemaFailed(p, err)
		}
	}
}

func (in *Inbox) schemaFailed(p *Partition, err error) {
	p.want.failures++
	delay, allowed := in.options.Retry.Delay(p.want.failures)
	if !allowed {
		in.failure = fmt.Errorf("fetching the schema of %s: %w", p.topic.Base, err)
		return
	}
	p.want.at = time.Now().Add(delay)
	in.options.Log.Warn("cannot fetch a schema from Pulsar; will retry", "topic", p.topic.Base, "error", err, "in", delay)
}

// Ack implements functions.Consumer.
func (in *Inbox) Ack(a *functions.Assignment, receipt int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	p := in.assigned[a]
	if p == nil || in.options.Peek || !a.Held(time.Now()) {
		return
	}
	wasDue := p.ledger.due()
	p.ledger.acknowledged = max(p.ledger.acknowledged, receipt)
	if !wasDue && p.ledger.due() {
		functions.Signal(p.wake)
	}
}
