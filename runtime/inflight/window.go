// Package inflight keeps the part of functions.Publisher's contract that is the same on every
// broker: the bound on memory, calling done once, and stopping at the first failure.
package inflight

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"cqlflow/functions"
)

// messageOverhead is what the caller and a client library keep for a message beside its bytes.
const messageOverhead = 1 << 10

// ErrClosed is the failure of what was still in flight when a publisher closed.
var ErrClosed = errors.New("the publisher closed before the broker had acknowledged everything")

// A Window holds the calls of Publish whose messages the broker has not all acknowledged.
type Window struct {
	limit int
	life  context.Context
	end   context.CancelCauseFunc
	freed chan struct{}
	// refusal, like Admit, belongs to the goroutine that publishes.
	refusal error

	mu   sync.Mutex
	used int
	open map[*Call]struct{}
}

// A Call is one call of Publish.
type Call struct {
	window *Window
	cost   int
	left   atomic.Int64
	done   func(error)
}

// NewWindow returns a window for about limit bytes of memory.
func NewWindow(limit int) *Window {
	w := &Window{limit: limit, freed: make(chan struct{}, 1), open: map[*Call]struct{}{}}
	w.life, w.end = context.WithCancelCause(context.Background())
	return w
}

// Size is the bytes of a message's key, value and headers.
func Size(m *functions.Outgoing) int {
	size := len(m.Key) + len(m.Value)
	for _, h := range m.Headers {
		size += len(h.Name) + len(h.Value)
	}
	return size
}

// Admit waits for room, or for an empty window if the messages need more than the whole.
func (w *Window) Admit(ctx context.Context, messages []functions.Outgoing, done func(error)) (*Call, error) {
	if w.refusal != nil {
		return nil, w.refusal
	}
	call := &Call{window: w, done: done}
	call.left.Store(int64(len(messages)))
	for i := range messages {
		call.cost += 2*Size(&messages[i]) + messageOverhead // the caller's copy, and the one on its way
	}
	err := w.await(ctx, func() bool {
		if w.used > 0 && w.used+call.cost > w.limit {
			return false
		}
		w.used += call.cost
		w.open[call] = struct{}{}
		return true
	})
	if err == nil && len(messages) == 0 {
		call.Stored(0)
	}
	return call, err
}

// await calls ready, under the lock, until it is true.
func (w *Window) await(ctx context.Context, ready func() bool) error {
	for {
		w.mu.Lock()
		ok := w.life.Err() == nil && ready()
		w.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-w.freed:
		case <-w.life.Done():
			return context.Cause(w.life)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Stored counts messages that the broker has acknowledged, and calls done after the last.
func (c *Call) Stored(messages int) {
	if c.left.Add(int64(-messages)) != 0 {
		return
	}
	w := c.window
	w.mu.Lock()
	_, open := w.open[c]
	delete(w.open, c)
	w.mu.Unlock()
	if open {
		c.finish(nil)
	}
}

// finish frees the room after done, so that Drain returns only once done has.
func (c *Call) finish(err error) {
	c.done(err)
	w := c.window
	w.mu.Lock()
	w.used -= c.cost
	w.mu.Unlock()
	functions.Signal(w.freed)
}

// Refuse returns err, as every later Admit will unless it is ctx's. What is in flight carries on.
func (w *Window) Refuse(ctx context.Context, err error) error {
	if ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
		w.refusal = err
	}
	return err
}

// Fail ends Life. Only the first failure counts.
func (w *Window) Fail(err error) { w.end(err) }

// Life ends at the first failure. The publisher must then stop sending, and call Abandon.
func (w *Window) Life() context.Context { return w.life }

// Drain waits until nothing is in flight or ctx ends, and then ends Life.
func (w *Window) Drain(ctx context.Context) {
	_ = w.await(ctx, func() bool { return w.used == 0 })
	w.Fail(ErrClosed)
}

// Abandon fails the calls that are still open. Life must have ended, and nothing may be reading
// their bytes, which go back to the caller.
func (w *Window) Abandon() {
	w.mu.Lock()
	open := w.open
	w.open = nil
	w.mu.Unlock()
	for call := range open {
		call.finish(context.Cause(w.life))
	}
}
