package kafka

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"cqlflow/functions"
)

var errLapsed = errors.New("the group's coordinator was out of touch for a whole session timeout, so others may have the partitions")

// A tenure works out a member's lease from its heartbeats. The coordinator drops a member a session
// timeout after it last heard from it, or a rebalance timeout after a rebalance began.
type tenure struct {
	session, rebalance time.Duration

	mu     sync.Mutex
	lease  *functions.Lease // nil before the first heartbeat
	until  time.Time
	stable time.Time // any rebalance under way began after this
}

// extend counts a heartbeat that was sent at the given time and accepted.
func (t *tenure) extend(sent time.Time, rebalancing bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lease == nil || !rebalancing && sent.After(t.stable) {
		t.stable = sent
	}
	until := sent.Add(min(t.session, t.rebalance-sent.Sub(t.stable)))
	if until.After(t.until) {
		t.until = until
	}
	if t.lease == nil {
		t.lease = functions.NewLease(t.until)
	}
	if !t.lease.Renew(t.until) {
		return errLapsed
	}
	return nil
}

func (t *tenure) current() (*functions.Lease, time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lease, t.until
}

// heartbeat extends the lease. franz-go's own heartbeats cannot: its hooks do not show whether the
// coordinator accepted them, and it sends none while it waits for a rebalance to finish.
func (m *member) heartbeat(ctx context.Context) error {
	who := m.committer()
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.MemberID, request.InstanceID, request.Generation = who.group, who.member, who.instance, who.generation
	sent := time.Now()
	response, err := request.RequestWith(ctx, m.client.control)
	if err != nil {
		return err
	}
	err = kerr.ErrorForCode(response.ErrorCode)
	if rebalancing := errors.Is(err, kerr.RebalanceInProgress); err == nil || rebalancing {
		return m.tenure.extend(sent, rebalancing)
	}
	return err
}

// keepLease sends heartbeats until ctx ends or the lease lapses.
func (m *member) keepLease(ctx context.Context) error {
	interval := min(m.client.cfg.Kafka.HeartbeatInterval, m.tenure.session/3, m.tenure.rebalance/3)
	for functions.Sleep(ctx, interval) {
		lease, until := m.tenure.current()
		if lease == nil {
			continue
		}
		attempt, cancel := context.WithDeadline(ctx, until)
		err := m.heartbeat(attempt)
		cancel()
		if _, until = m.tenure.current(); errors.Is(err, errLapsed) || !time.Now().Before(until) {
			return errLapsed
		}
		if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.FencedInstanceID) {
			m.end(m.all())
			return groupError(m.client.cfg.Kafka.GroupID, err)
		}
	}
	return ctx.Err()
}
