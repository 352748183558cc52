package delivery

import (
	"context"
	"errors"
	"time"

	"cqlflow/functions"
)

const (
	// LeaseTime counts from a request that the broker answered. By default a broker drops a consumer
	// only after 30 seconds of silence.
	LeaseTime = 15 * time.Second
	// HeartbeatTime is the longest that a session goes without a request.
	HeartbeatTime = 3 * time.Second
	// ChunkExpiry is when a client may acknowledge the chunks of a message that it has not had in full.
	ChunkExpiry = 10 * time.Minute

	ackInterval = 25 * time.Millisecond
	revokeTime  = 5 * time.Second
)

// Why a session ends.
var (
	ErrLost   = errors.New("the connection was closed, or the topic moved")
	ErrLapsed = errors.New("the broker was out of touch for too long, or this process stood still")
	// ErrRestart ends one that is in good order, to read again from the acknowledged position.
	ErrRestart = errors.New("the partition is to be subscribed afresh")
)

// A Link is one client's consumer of one partition. The broker gets its commands in order, and whatever
// the broker sent before an answer has been passed to the partition by the time of that answer.
type Link interface {
	// Probe succeeds if the broker still has the consumer.
	Probe(ctx context.Context) error
	Cursor(ctx context.Context) (Cursor, error)
	// Opening is told of the cursor that the partition is about to be opened with.
	Opening(Cursor)
	Permit(messages int) error
	Acknowledge([]Ack) error
}

// A Session does what a partition asks for, for as long as its link lasts. One goroutine runs it.
type Session struct {
	// Irreplaceable is set where no other link could take this one's place.
	Irreplaceable bool

	partition *Partition
	link      Link
	lost      <-chan struct{}

	lease   *functions.Lease
	heard   time.Time // when the last answered request was sent
	acked   time.Time
	raised  time.Time
	fed     time.Time // when the partition was last seen not to be starved
	revoked time.Time
}

// NewSession starts the lease of a link that has just subscribed. lost is closed when the link breaks.
func NewSession(p *Partition, link Link, lost <-chan struct{}) *Session {
	now := time.Now()
	return &Session{partition: p, link: link, lost: lost, lease: functions.NewLease(now.Add(LeaseTime)), heard: now, fed: now}
}

// Run serves the partition until ctx ends, which is no error. In between it runs errands, which may call Ask.
func (s *Session) Run(ctx context.Context, errands <-chan func(context.Context) error) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		wait, err := s.step(ctx)
		if err == nil {
			timer.Reset(wait)
			select {
			case <-timer.C:
			case <-s.partition.Wake():
			case errand := <-errands:
				err = errand(ctx)
			case <-s.lost:
				err = ErrLost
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
func (s *Session) step(ctx context.Context) (time.Duration, error) {
	needs := s.partition.Needs()
	if !needs.OpenAt.IsZero() && !time.Now().Before(needs.OpenAt) {
		return 0, s.open(ctx)
	}
	if needs.Proof || time.Since(s.heard) >= HeartbeatTime {
		if err := s.Ask(ctx, s.link.Probe); err != nil {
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
		if err := s.link.Permit(permits); err != nil {
			return 0, err
		}
	}
	if s.mustRestart(needs) {
		return 0, ErrRestart
	}
	if waiting || needs.Acks || needs.Restart || !needs.OpenAt.IsZero() {
		return ackInterval, nil
	}
	return HeartbeatTime - time.Since(s.heard), nil
}

// Ask makes a request that must be answered within the lease, and renews it.
func (s *Session) Ask(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithDeadline(ctx, s.heard.Add(LeaseTime))
	defer cancel()
	asked := time.Now()
	err := request(ctx)
	if errors.Is(err, context.DeadlineExceeded) || err == nil && !s.lease.Renew(asked.Add(LeaseTime)) {
		return ErrLapsed
	}
	if err == nil {
		s.heard = asked
		s.partition.Confirm(asked)
	}
	return err
}

// AskCursor is Ask for the link's cursor.
func (s *Session) AskCursor(ctx context.Context) (cursor Cursor, err error) {
	err = s.Ask(ctx, func(ctx context.Context) (err error) {
		cursor, err = s.link.Cursor(ctx)
		return err
	})
	return cursor, err
}

func (s *Session) open(ctx context.Context) error {
	cursor, err := s.AskCursor(ctx)
	if err == nil {
		s.link.Opening(cursor)
		s.partition.Open(cursor, s.lease)
	}
	return err
}

func (s *Session) sendAcks(ctx context.Context) error {
	acks := s.partition.Acks()
	if len(acks) == 0 {
		return nil
	}
	s.acked = time.Now()
	if err := s.link.Acknowledge(acks); err != nil {
		return err
	}
	if !s.partition.inbox.options.Ordered || acks[len(acks)-1].Cumulative || time.Since(s.raised) < time.Second {
		return nil
	}
	s.raised = time.Now()
	if cursor, err := s.AskCursor(ctx); err == nil { // if the link is at fault, the next probe fails
		s.partition.Raise(cursor)
	}
	return nil
}

// mustRestart reports whether the session has to end though the broker is in touch.
func (s *Session) mustRestart(needs Needs) bool {
	now, a := time.Now(), needs.Assignment
	if !needs.Starved {
		s.fed = now
	}
	if a == nil {
		return false
	}
	if needs.Restart && !a.Revoking() {
		a.Revoke()
		s.revoked = now
	}
	endedByFunction := !a.Held(now) && s.partition.Needs().Assignment == a
	// A function that is stuck may keep a chunked message half read. Leave before its chunks expire.
	stuck := !s.Irreplaceable && now.Sub(s.fed) > ChunkExpiry/2
	return endedByFunction || stuck || a.Revoking() && now.Sub(s.revoked) > revokeTime
}

// Finish sends the last acknowledgements. The broker has had them once it answers another request.
func (s *Session) Finish(ctx context.Context) error {
	for s.partition.Needs().Acks {
		if err := s.Ask(ctx, s.link.Probe); err != nil {
			return err
		}
		if err := s.sendAcks(ctx); err != nil {
			return err
		}
	}
	return nil
}
