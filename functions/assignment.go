package functions

import (
	"sync"
	"sync/atomic"
	"time"
)

// An Assignment is one unbroken spell in which a consumer reads one partition. Whenever delivery
// starts again from the acknowledged position, or someone else may have read the partition in
// between, the consumer ends the assignment and makes a new one.
type Assignment struct {
	// Topic is the broker's full name for the topic, without a partition suffix.
	Topic string
	// Since is a time by which every earlier reader had lost the partition. It is zero where other
	// readers go on beside this one, as on a Shared or Key_Shared subscription.
	Since time.Time

	lease    *Lease
	revoking atomic.Bool
	endOnce  sync.Once
	ended    chan struct{}
	isEnded  atomic.Bool
}

// NewAssignment begins an assignment that lasts no longer than lease.
func NewAssignment(topic string, since time.Time, lease *Lease) *Assignment {
	return &Assignment{Topic: topic, Since: since, lease: lease, ended: make(chan struct{})}
}

// Held reports whether the partition is still this consumer's. Once it is not, the function drops
// the records that it has not yet sent on, and the broker delivers them again.
func (a *Assignment) Held(now time.Time) bool { return !a.isEnded.Load() && a.lease.valid(now) }

// Revoke asks the function to finish the records that it has begun, acknowledge them and call End.
// A function that has had no record of this assignment never answers, and one that cannot write
// answers late, so the consumer waits on Ended for a bounded time and then calls End itself.
func (a *Assignment) Revoke() { a.revoking.Store(true) }

// Revoking reports whether Revoke was called.
func (a *Assignment) Revoking() bool { return a.revoking.Load() }

// End ends the assignment at once. Either side may call it, any number of times.
func (a *Assignment) End() {
	a.endOnce.Do(func() {
		a.isEnded.Store(true)
		close(a.ended)
	})
}

// Ended is closed by End.
func (a *Assignment) Ended() <-chan struct{} { return a.ended }

// A Lease is the time until which the broker will not have given a consumer's partitions away. A
// process that was paused or cut off learns of its loss late; its lease has lapsed already, so it
// cannot stamp old records later than its successor stamped new ones.
type Lease struct {
	until atomic.Pointer[time.Time] // nil once lapsed
}

// NewLease returns a lease that lapses at until unless it is renewed.
func NewLease(until time.Time) *Lease {
	l := new(Lease)
	l.until.Store(&until)
	return l
}

// Renew extends the lease and reports whether it could. A lapsed lease stays lapsed: the consumer
// must drop what it prefetched, and read again from the acknowledged position under a new one.
func (l *Lease) Renew(until time.Time) bool {
	current := l.until.Load()
	return l.valid(time.Now()) && l.until.CompareAndSwap(current, &until)
}

func (l *Lease) valid(now time.Time) bool {
	until := l.until.Load()
	// Round(0) compares wall clocks too, since the monotonic one stands still while a machine sleeps.
	if until != nil && now.Before(*until) && now.Round(0).Before(until.Round(0)) {
		return true
	}
	l.until.Store(nil)
	return false
}
