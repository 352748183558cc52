// Package merge makes one log out of every replica's copy. A Merger reads the events topic, keeps the
// first copy of each change, and is the log that a source publishes.
package merge

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"cqlflow/codec/change"
	"cqlflow/codec/relay"
	"cqlflow/functions"
	"cqlflow/functions/source"
)

const (
	// tickInterval is how often a merger acknowledges.
	tickInterval = 50 * time.Millisecond
	// maxHeldBytes bounds the records that wait to be handed to the source.
	maxHeldBytes = 4 << 20
	// A transaction takes the records that follow each other within gatherPause, for at most tickInterval.
	gatherPause = 2 * time.Millisecond
)

// Options is what a merger runs on.
type Options struct {
	Exchange functions.Exchange
	// Window is how long a change is remembered, in at most Memory bytes.
	Window time.Duration
	Memory int
	// Reorder is how long changes are held, to be sorted by write time.
	Reorder time.Duration
	// Gather is the least time for which a transaction collects changes before it publishes any.
	Gather time.Duration
	// SkipDamage passes over a record that is not a reader's, which otherwise stops the merger.
	SkipDamage bool
	// Finished, unless it is nil, is asked before the merger calls itself caught up. It costs a
	// question to the broker, so without it the merger never does.
	Finished func() bool

	Stats *Stats
	Log   *slog.Logger
}

// A Merger is a source.Log. Its state belongs to the goroutine that Start begins.
type Merger struct {
	Options
	entries   chan *source.Entry
	committed atomic.Uint64
	progress  chan struct{} // signalled by Commit
	caughtUp  atomic.Bool
	stop      context.CancelFunc
	stopped   chan struct{}
	failure   error // set before stopped is closed

	mu          sync.Mutex
	unconfirmed []change.ID

	decoder    relay.Decoder
	partitions map[*functions.Assignment]*partition
	held       held
	serial     uint64 // of the last entry that was handed over
	// open says that a transaction has records, so that no partition may be given up.
	open bool

	remembered        int // ids; never less than the windows hold
	warnedOfShrinking time.Time
}

// Start begins to read the exchange. The caller calls Close.
func Start(ctx context.Context, o Options) *Merger {
	m := &Merger{
		Options: o, entries: make(chan *source.Entry), progress: make(chan struct{}, 1), stopped: make(chan struct{}),
		partitions: map[*functions.Assignment]*partition{},
	}
	ctx, m.stop = context.WithCancel(ctx)
	step := m.pass
	if o.Exchange.Transactional() {
		step = m.transact
	}
	go func() {
		defer close(m.stopped)
		for m.failure == nil {
			m.failure = step(ctx)
		}
	}()
	return m
}

// Next implements source.Log.
func (m *Merger) Next(ctx context.Context) (*source.Entry, error) {
	select {
	case entry := <-m.entries:
		return entry, nil
	case <-m.stopped:
		return nil, m.failure
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Commit implements source.Log.
func (m *Merger) Commit(p source.Position) {
	m.committed.Store(p.Serial)
	functions.Signal(m.progress)
}

// CaughtUp implements source.Log.
func (m *Merger) CaughtUp() bool { return m.caughtUp.Load() }

// Forget lets the next copy of a change through. It is for one whose row was published though no read
// showed the change: a later copy means that another replica has it now.
func (m *Merger) Forget(id change.ID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unconfirmed = append(m.unconfirmed, id)
}

// Close acknowledges what has been published. The source must have returned, and its publisher must
// still be open if it is transactional.
func (m *Merger) Close(ctx context.Context) error {
	m.stop()
	<-m.stopped
	m.acknowledge()
	m.Stats.oldest.Store(0)
	if !m.open || m.publishedBeyondAcknowledged() {
		return nil
	}
	if err := m.Exchange.Commit(ctx); !errors.Is(err, functions.ErrAborted) {
		return err
	}
	return nil
}

// pass is one step without transactions.
func (m *Merger) pass(ctx context.Context) error {
	wait := functions.UntilBeat(tickInterval)
	if due, ok := m.held.due(); ok {
		wait = min(wait, max(time.Until(due), time.Millisecond))
	}
	if _, err := m.receive(ctx, wait); err != nil {
		return err
	}
	if err := m.handOver(ctx, false); err != nil {
		return err
	}
	m.acknowledge()
	return nil
}

// transact is one transaction. All that it receives is published before it commits, so that the offsets
// stand for exactly the messages beside them.
func (m *Merger) transact(ctx context.Context) error {
	if some, err := m.receive(ctx, functions.UntilBeat(tickInterval)); err != nil || !some {
		m.acknowledge()
		return err
	}
	m.open = true
	for began := time.Now(); !m.mustHurry(); {
		left := max(m.Reorder, m.Gather) - time.Since(began)
		some, err := m.receive(ctx, max(min(left, tickInterval), gatherPause))
		if err != nil {
			return err
		}
		if left <= 0 && (!some || time.Since(began) > tickInterval) {
			break
		}
	}
	if err := m.handOver(ctx, true); err != nil {
		return err
	}
	for m.committed.Load() != m.serial {
		select {
		case <-m.progress:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for a, p := range m.partitions {
		// The acknowledgement of a lost assignment is what aborts a transaction that has its messages.
		if len(p.items) > 0 && (a.Held(time.Now()) || p.published()) {
			m.Exchange.Ack(a, p.items[len(p.items)-1].receipt)
		}
		p.items = nil
	}
	err := m.Exchange.Commit(ctx)
	if m.open = false; errors.Is(err, functions.ErrAborted) {
		m.Log.Info("a transaction was aborted; its changes come again", "reason", err)
		err = nil
	}
	m.acknowledge()
	return err
}

// receive admits the records that come within a time, and reports whether there were any.
func (m *Merger) receive(ctx context.Context, wait time.Duration) (bool, error) {
	brief, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	records, err := m.Exchange.Receive(brief)
	if err != nil {
		if ctx.Err() != nil || brief.Err() == nil {
			return false, err
		}
		m.caughtUp.Store(m.Finished != nil && m.Stats.oldest.Load() == 0 && m.Finished() && m.Exchange.CaughtUp(ctx))
		return false, nil
	}
	m.caughtUp.Store(false)
	m.forgetUnconfirmed()
	for i := range records {
		if err := m.admit(ctx, &records[i]); err != nil {
			return false, err
		}
	}
	m.reportOldest()
	return true, nil
}

func (m *Merger) forgetUnconfirmed() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, id := range m.unconfirmed {
		for _, p := range m.partitions {
			p.window.forget(id)
		}
	}
	m.unconfirmed = nil
}

// mustHurry reports whether holding changes any longer would hold up the topic, or a partition's next merger.
func (m *Merger) mustHurry() bool {
	for a := range m.partitions {
		if a.Revoking() {
			return true
		}
	}
	return m.held.bytes >= maxHeldBytes
}

// handOver gives the source the changes whose time has come, or all of them.
func (m *Merger) handOver(ctx context.Context, all bool) error {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		due, ok := m.held.due()
		if !ok || !all && m.Reorder > 0 && due.After(time.Now()) && !m.mustHurry() {
			return nil
		}
		it := m.held.next()
		if !it.assignment.Held(time.Now()) { // it comes again, perhaps to another merger
			continue
		}
		it.entry.Position.Serial, it.entry.Assignment = m.serial+1, it.assignment
		for it.entry != nil {
			select {
			case m.entries <- it.entry:
				m.serial++
				it.serial, it.entry = m.serial, nil
			case <-ticker.C:
				if !m.open {
					m.acknowledge()
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}
