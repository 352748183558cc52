package pulsario

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"cqlflow/functions"
	"cqlflow/runtime/pulsar/delivery"
	"cqlflow/runtime/pulsario/pipe"
)

const (
	// leaseTime counts from a probe that the broker answered. By default a broker drops a consumer
	// only after 30 seconds of silence.
	leaseTime     = 15 * time.Second
	heartbeatTime = 3 * time.Second
	ackInterval   = 25 * time.Millisecond
	revokeTime    = 5 * time.Second
	// chunkExpiry is when the Java client acknowledges the chunks of a message it has not had in full.
	chunkExpiry = 10 * time.Minute
)

var (
	errLost   = errors.New("the connection was closed, or the partition changed hands")
	errLapsed = errors.New("the broker or the JVM was out of touch for too long, or this process stood still")
	// errRestart ends a feed that is in good order, to read again from the acknowledged position.
	errRestart = errors.New("more was prefetched than there is room for")
)

// A feed is one Java consumer of one partition. One goroutine runs it, while the pipe's fills it.
type feed struct {
	conn      *pipe.Conn
	number    int32
	topic     delivery.Topic
	partition *delivery.Partition
	resumable bool // another feed can take its place
	discards  bool // its messages are acknowledged unread

	mu      sync.Mutex
	lost    chan struct{} // closed by lose
	isLost  bool
	stale   *delivery.Position // the last entry that was acknowledged when the assignment began
	arrived delivery.Message   // the last one

	lease   *functions.Lease
	heard   time.Time // when the last answered probe was sent
	acked   time.Time
	fed     time.Time // when the partition was last seen not to be starved
	revoked time.Time
}

func (f *feed) body() pipe.Body { return pipe.Body{}.Int32(f.number) }

// run serves the partition until ctx ends, which is no error.
func (f *feed) run(ctx context.Context) error {
	f.heard, f.fed = time.Now(), time.Now()
	f.lease = functions.NewLease(f.heard.Add(leaseTime))
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		wait, err := f.step(ctx)
		if err == nil {
			timer.Reset(wait)
			select {
			case <-timer.C:
			case <-f.partition.Wake():
			case <-f.lost:
				err = errLost
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// step does what is due, and returns how long to wait if nothing happens.
func (f *feed) step(ctx context.Context) (time.Duration, error) {
	needs := f.partition.Needs()
	opening := !needs.OpenAt.IsZero() && !time.Now().Before(needs.OpenAt)
	if opening || needs.Proof || time.Since(f.heard) >= heartbeatTime {
		cursor, err := f.probe(ctx)
		if err != nil {
			return 0, err
		}
		if opening {
			f.open(cursor)
			return 0, nil
		}
	}
	if needs.Acks && time.Since(f.acked) >= ackInterval {
		f.acked = time.Now()
		f.acknowledge(f.partition.Acks())
	}
	permits, waiting := f.partition.Permits(time.Now())
	f.permit(permits)
	if err := f.mustEnd(needs); err != nil {
		return 0, err
	}
	if waiting || needs.Acks || needs.Restart || !needs.OpenAt.IsZero() {
		return ackInterval, nil
	}
	return heartbeatTime - time.Since(f.heard), nil
}

// probe asks the broker, through the JVM, for an answer within the lease, and renews it.
func (f *feed) probe(ctx context.Context) (delivery.Cursor, error) {
	ctx, cancel := context.WithDeadline(ctx, f.heard.Add(leaseTime))
	defer cancel()
	cursor := delivery.Cursor{Asked: time.Now()}
	err := f.conn.Call(ctx, pipe.Probe, f.body(), func(r *pipe.Reader) {
		cursor.Last, cursor.Acknowledged = readPosition(r), readPosition(r)
	})
	if errors.Is(err, context.DeadlineExceeded) || err == nil && !f.lease.Renew(cursor.Asked.Add(leaseTime)) {
		return cursor, errLapsed
	}
	if err == nil {
		f.heard = cursor.Asked
		f.partition.Confirm(cursor.Asked)
		f.partition.Raise(cursor)
	}
	return cursor, err
}

func (f *feed) open(cursor delivery.Cursor) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stale = &cursor.Acknowledged
	f.partition.Open(cursor, f.lease)
}

func (f *feed) permit(messages int) {
	if messages > 0 {
		f.conn.Tell(pipe.Permits, f.body().Int32(int32(messages)))
	}
}

func (f *feed) acknowledge(acks []delivery.Ack) {
	if len(acks) == 0 {
		return
	}
	body := f.body()
	for _, ack := range acks {
		token, _ := ack.Chunks.(ackToken)
		remaining := []byte{}
		for _, word := range ack.Remaining {
			remaining = binary.LittleEndian.AppendUint64(remaining, uint64(word))
		}
		body = body.Int64(ack.Ledger).Int64(ack.Entry).Flag(ack.Cumulative).Bytes(token).Bytes(remaining)
	}
	f.conn.Tell(pipe.Acks, body)
}

// mustEnd says why the feed has to end though the broker is in touch.
func (f *feed) mustEnd(needs delivery.Needs) error {
	now, a := time.Now(), needs.Assignment
	if !needs.Starved {
		f.fed = now
	}
	if a == nil {
		return nil
	}
	if needs.Restart && !a.Revoking() {
		a.Revoke()
		f.revoked = now
	}
	over := !a.Held(now) && f.partition.Needs().Assignment == a
	switch {
	case over && !a.Revoking():
		return errLapsed
	case over, a.Revoking() && now.Sub(f.revoked) > revokeTime:
		return errRestart
	case f.resumable && now.Sub(f.fed) > chunkExpiry/2:
		return errRestart // a sink that is stuck may keep a chunked message half read
	}
	return nil
}

// finish sends the last acknowledgements. The broker has had them when the consumer has closed.
func (f *feed) finish(ctx context.Context) error {
	for f.partition.Needs().Acks {
		if _, err := f.probe(ctx); err != nil {
			return err
		}
		f.acknowledge(f.partition.Acks())
	}
	return nil
}
