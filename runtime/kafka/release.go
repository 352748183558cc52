package kafka

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"cqlflow/functions"
)

// How long each step of giving partitions up may take.
const (
	drainTimeout  = 5 * time.Second
	commitTimeout = 5 * time.Second
	leaveTimeout  = time.Second
)

func (m *member) onRevoked(ctx context.Context, _ *kgo.Client, revoked map[string][]int32) {
	partitions := slices.DeleteFunc(m.all(), func(p *partition) bool { return !slices.Contains(revoked[p.topic], p.index) })
	if len(partitions) == 0 {
		return
	}
	m.drain(ctx, partitions)
	if err := m.flush(ctx); err != nil && ctx.Err() == nil {
		m.client.log.Warn("cannot commit before giving up Kafka partitions; their next reader will repeat some records", "error", err)
	}
	m.remove(partitions)
}

func (m *member) onLost(context.Context, *kgo.Client, map[string][]int32) { m.remove(m.all()) }

// drain gives the function time to finish the records that it has, and ends the assignments.
func (m *member) drain(ctx context.Context, partitions []*partition) {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	defer context.AfterFunc(m.alive, cancel)()
	m.revoke(ctx, partitions)
	m.end(partitions)
}

// flush commits, waiting out the moment of a rebalance in which the coordinator takes no commits.
func (m *member) flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	for {
		if err := m.commit(ctx, m.client, m.committer); !isRebalancing(err) || !functions.Sleep(ctx, 50*time.Millisecond) {
			return err
		}
	}
}

// windDown prepares to leave a group that the consumer will join again.
func (m *member) windDown(cause error) {
	if errors.Is(cause, kerr.UnknownTopicID) { // a fetch noticed before watchTopics did
		ctx, cancel := context.WithTimeout(m.alive, attemptTimeout)
		defer cancel()
		if found, err := m.subscription.find(ctx, m.client); err == nil {
			if err := m.checkSurvival(found); err != nil {
				m.client.log.Warn("a Kafka topic changed", "change", err)
			}
		}
	}
	if !errors.Is(cause, errLapsed) {
		m.drain(m.alive, m.all())
	}
}

// leave commits, leaves the group and closes the client. It returns what it could not get done.
func (m *member) leave(ctx context.Context) remains {
	m.end(m.all())
	_ = m.flush(ctx) // settle tries again, and reports
	// The generation is read first: should it change, the coordinator refuses these marks.
	left := remains{who: m.committer()}
	left.marks = m.uncommitted()
	m.remove(m.all())

	if len(left.marks) == 0 {
		leaving, cancel := context.WithTimeout(ctx, leaveTimeout)
		defer cancel()
		if m.fetcher.LeaveGroupContext(leaving) == nil {
			left = remains{}
		}
	}
	m.abort()
	m.fetcher.CloseAllowingRebalance()
	m.remove(m.all()) // any that were assigned meanwhile
	return left
}

// remains is what a member that could not say goodbye has left undone. Until it is settled, the
// group keeps that member's partitions for it, for up to a session timeout.
type remains struct {
	who   committer
	marks []mark
}

// settle commits and leaves in the member's name, and returns the commit's error. The coordinator
// refuses the commit if the partitions have had another owner since.
func (r *remains) settle(ctx context.Context, c *Client) error {
	if r.who.member == "" {
		return nil
	}
	attempt, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	_, err := c.commit(attempt, r.who, r.marks)
	if r.who.instance == nil { // a static member's place is kept for its return
		request := kmsg.NewPtrLeaveGroupRequest()
		request.Group, request.MemberID = r.who.group, r.who.member
		request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: r.who.member}}
		if _, err := request.RequestWith(attempt, c.control); err != nil {
			c.log.Debug("cannot leave the Kafka group", "error", err)
		}
	}
	if ctx.Err() == nil {
		*r = remains{}
	}
	return err
}
