package pulsar

import (
	"context"
	"errors"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/functions"
	"cqlflow/runtime/pulsar/delivery"
)

const (
	// leaseTime counts from a request that the broker answered. By default a broker drops a consumer
	// only after 30 seconds of silence.
	leaseTime     = 15 * time.Second
	heartbeatTime = 3 * time.Second
	ackInterval   = 25 * time.Millisecond
	maxAckIDs     = 1000 // in one command
	revokeTime    = 5 * time.Second
	// chunkExpiry is when the library acknowledges the chunks of a message it has not had in full.
	chunkExpiry = 10 * time.Minute
)

var (
	errLost   = errors.New("the connection was closed, or the topic moved")
	errLapsed = errors.New("the broker was out of touch for too long")
	// errRestart ends a session that is in good order, to read again from the acknowledged position.
	errRestart = errors.New("subscribing afresh")
)

// A session is one library consumer of one partition, which never reconnects. One goroutine runs it.
type session struct {
	*intake
	consumer pulsar.Consumer
	link     *link
	close    func() // the consumer
	ordered  bool

	lease      *functions.Lease
	heard      time.Time // when the last answered request was sent
	acked      time.Time
	raised     time.Time
	fed        time.Time // when the partition was last seen not to be starved
	revoked    time.Time
	quiet      quietSpell
	onAssigned func()
}

// run serves the partition until ctx ends, which is no error.
func (s *session) run(ctx context.Context, questions <-chan chan<- bool) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		wait, err := s.step(ctx)
		if err == nil {
			timer.Reset(wait)
			select {
			case <-timer.C:
			case <-s.partition.Wake():
			case answer := <-questions:
				var yes bool
				yes, err = s.caughtUp(ctx)
				answer <- yes
			case <-s.lost:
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
func (s *session) step(ctx context.Context) (time.Duration, error) {
	needs := s.partition.Needs()
	if !needs.OpenAt.IsZero() && !time.Now().Before(needs.OpenAt) {
		return 0, s.open(ctx)
	}
	if needs.Proof || time.Since(s.heard) >= heartbeatTime {
		if _, err := s.probe(ctx); err != nil {
			return 0, err
		}
	}
	if needs.Acks && time.Since(s.acked) >= ackInterval {
		if err := s.sendAcks(ctx); err != nil {
			return 0, err
		}
	}
	permits, waiting := s.partition.Permits(time.Now())
	if permits > 0 {
		if err := s.link.flow(permits); err != nil {
			return 0, err
		}
	}
	if s.mustRestart(needs) {
		return 0, errRestart
	}
	if waiting || needs.Acks || needs.Restart || !needs.OpenAt.IsZero() {
		return ackInterval, nil
	}
	return heartbeatTime - time.Since(s.heard), nil
}

func (s *session) open(ctx context.Context) error {
	cursor, err := leased(ctx, s, s.link.cursor)
	if err != nil {
		return err
	}
	s.partition.Open(cursor, s.lease)
	s.revoked, s.quiet = time.Time{}, quietSpell{}
	s.onAssigned()
	return nil
}

// leased makes a request that must be answered within the lease, and renews it.
func leased[T any](ctx context.Context, s *session, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithDeadline(ctx, s.heard.Add(leaseTime))
	defer cancel()
	asked := time.Now()
	answer, err := request(ctx)
	if errors.Is(err, context.DeadlineExceeded) || err == nil && !s.lease.Renew(asked.Add(leaseTime)) {
		return answer, errLapsed
	}
	if err == nil {
		s.heard = asked
		s.partition.Confirm(asked)
	}
	return answer, err
}

func (s *session) probe(ctx context.Context) (consumerStats, error) {
	arrivals := s.partition.Arrivals()
	stats, err := leased(ctx, s, s.link.stats)
	if err == nil && s.quiet.observe(arrivals, stats) > time.Second && !stats.blocked {
		s.partition.Recount(stats.permits, arrivals)
	}
	return stats, err
}

func (s *session) sendAcks(ctx context.Context) error {
	acks := s.partition.Acks()
	if len(acks) == 0 {
		return nil
	}
	s.acked = time.Now()
	cumulative := acks[len(acks)-1].Cumulative
	for len(acks) > 0 {
		n, err := s.sendFirstAcks(acks)
		if err != nil {
			return err
		}
		acks = acks[n:]
	}
	if !s.ordered || cumulative || time.Since(s.raised) < time.Second {
		return nil
	}
	s.raised = time.Now()
	if cursor, err := leased(ctx, s, s.link.cursor); err == nil { // if the link is at fault, the next probe fails
		s.partition.Raise(cursor)
	}
	return nil
}

// sendFirstAcks sends one command, and returns how many acknowledgements it held.
func (s *session) sendFirstAcks(acks []delivery.Ack) (int, error) {
	if id, chunked := acks[0].Chunks.(pulsar.MessageID); chunked {
		return 1, s.consumer.AckIDList([]pulsar.MessageID{id}) // only the library knows each chunk's entry
	}
	n := 1
	for !acks[0].Cumulative && n < min(len(acks), maxAckIDs) && !acks[n].Cumulative && acks[n].Chunks == nil {
		n++
	}
	return n, s.link.acknowledge(acks[:n])
}

// mustRestart reports whether the session has to end though the broker is in touch.
func (s *session) mustRestart(needs delivery.Needs) bool {
	now := time.Now()
	if !needs.Starved {
		s.fed = now
	}
	a := needs.Assignment
	if a == nil {
		return false
	}
	if needs.Restart && !a.Revoking() {
		a.Revoke()
		s.revoked = now
	}
	endedByFunction := !a.Held(now) && s.partition.Needs().Assignment == a
	// A function that is stuck may keep a chunked message half read. Leave before its chunks expire.
	return endedByFunction || a.Revoking() && now.Sub(s.revoked) > revokeTime || now.Sub(s.fed) > chunkExpiry/2
}

// finish sends the last acknowledgements, and waits until the broker has had them.
func (s *session) finish(ctx context.Context) error {
	if !s.partition.Needs().Acks {
		return nil
	}
	for s.partition.Needs().Acks {
		if _, err := s.probe(ctx); err != nil {
			return err
		}
		if err := s.sendAcks(ctx); err != nil {
			return err
		}
	}
	_, err := s.probe(ctx)
	return err
}
