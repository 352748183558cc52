package kafka

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"cqlflow/functions"
)

// steadyAfter is how long a membership must last for its end not to count as a failure in a row.
const steadyAfter = time.Minute

// A consumer reads as a member of a group. It has one answer to anything irregular, such as a
// lapsed lease or a truncated log: it leaves, which drops all that was prefetched, and joins anew.
type consumer struct {
	*intake
	subscription subscription
	original     topics // those that existed at the start

	member  atomic.Pointer[member] // nil between memberships
	done    chan struct{}          // closed when run returns
	remains remains                // of the last membership; run's until it returns

	closeOnce sync.Once
	closeErr  error
}

// Subscribe joins the consumer group. Inputs that do not exist yet are read once they do.
func (c *Client) Subscribe(ctx context.Context) (functions.Consumer, error) {
	co, err := c.subscribe(ctx)
	if err != nil {
		return nil, err
	}
	return co, nil
}

func (c *Client) subscribe(ctx context.Context) (*consumer, error) {
	subscription, err := newSubscription(c.cfg.Inputs, c.cfg.TopicsPattern, c.cfg.DeadLetterTopic)
	if err != nil {
		return nil, err
	}
	in, err := c.newIntake(false)
	if err != nil {
		return nil, err
	}
	co := &consumer{intake: in, subscription: subscription, done: make(chan struct{})}
	if co.original, err = co.findTopics(ctx); err != nil {
		return nil, err
	}
	co.warnOfMissingTopics()
	first, err := co.join(co.original)
	if err != nil {
		return nil, err
	}
	go func() {
		defer close(co.done)
		co.stop(co.run(first))
	}()
	return co, nil
}

func (co *consumer) findTopics(ctx context.Context) (found topics, err error) {
	err = co.client.retry(ctx, func(ctx context.Context) error {
		found, err = co.subscription.find(ctx, co.client)
		return err
	})
	return found, err
}

func (co *consumer) warnOfMissingTopics() {
	for _, name := range co.subscription.inputs {
		if _, exists := co.original[name]; !exists {
			co.client.log.Warn("the Kafka topic does not exist; it will be read once it does", "topic", name)
		}
	}
	if co.subscription.pattern != nil && len(co.original) == 0 {
		co.client.log.Warn("no Kafka topic matches topicsPattern yet", "pattern", co.client.cfg.TopicsPattern)
	}
}

// run serves one membership after another, until the consumer is closed or fails for good. It
// leaves the last one for Close, so that records already delivered can still be acknowledged.
func (co *consumer) run(m *member) error {
	for failures := 0; ; failures++ {
		began := time.Now()
		cause := m.serve()
		if co.alive.Err() != nil || isPermanent(cause) {
			return cause
		}
		co.client.log.Warn("rejoining the Kafka group, to read on from its committed offsets", "reason", cause)
		if m.windDown(cause); co.alive.Err() != nil {
			return cause
		}
		co.member.Store(nil)
		co.remains = m.leave(co.alive)
		if time.Since(began) > steadyAfter {
			failures = 0
		}
		if failures > 0 {
			delay, allowed := co.client.cfg.Sink.Retry.Delay(failures)
			if !allowed {
				return gaveUp(cause)
			}
			functions.Sleep(co.alive, delay)
		}
		found, err := co.findTopics(co.alive)
		if err != nil {
			return err
		}
		_ = co.remains.settle(co.alive, co.client) // at worst, records are delivered again
		if m, err = co.join(found); err != nil {
			return err
		}
	}
}

// CaughtUp implements functions.Consumer.
func (co *consumer) CaughtUp(ctx context.Context) bool {
	m := co.member.Load()
	if m == nil || m.active.Err() != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	found, err := co.subscription.find(ctx, co.client)
	if err != nil || m.hasReplaced(found) {
		return false
	}
	if len(found) == 0 {
		return true // there is nothing to join the group for
	}
	share, settled := co.share(ctx, m.committer(), found)
	if !settled {
		return false
	}
	ends, err := co.client.listOffsets(ctx, share, co.client.readableEnd())
	return err == nil && co.reached(ctx, co.client, found, ends) && m.active.Err() == nil
}

// share asks the coordinator for a member's partitions. They are settled once every partition has
// an owner, which a group in the middle of a cooperative handover, though stable, cannot say.
func (co *consumer) share(ctx context.Context, me committer, found topics) (share []topicPartition, settled bool) {
	groups, err := kadm.NewClient(co.client.control).DescribeGroups(ctx, me.group)
	group := groups[me.group]
	if err != nil || group.Err != nil || group.State != "Stable" {
		return nil, false
	}
	owned := group.AssignedPartitions()
	for _, tp := range found.partitions() {
		if !owned.Lookup(tp.topic, tp.index) {
			return nil, false
		}
	}
	for _, other := range group.Members {
		assigned, ok := other.Assigned.AsConsumer()
		if !ok || other.MemberID != me.member {
			continue
		}
		for _, topic := range assigned.Topics {
			for _, index := range topic.Partitions {
				share = append(share, topicPartition{topic.Topic, index})
			}
		}
		return share, true
	}
	return nil, false
}

// Close implements functions.Consumer.
func (co *consumer) Close(ctx context.Context) error {
	co.closeOnce.Do(func() {
		co.stop(errClosed)
		if m := co.member.Load(); m != nil {
			defer context.AfterFunc(ctx, m.abort)() // a rebalance under way must not outlast ctx
		}
		<-co.done
		if m := co.member.Load(); m != nil {
			co.remains = m.leave(ctx)
		}
		if err := co.remains.settle(ctx, co.client); err != nil {
			co.closeErr = fmt.Errorf("acknowledged records will be delivered again, since their offsets were not committed: %w", err)
		}
	})
	return co.closeErr
}
