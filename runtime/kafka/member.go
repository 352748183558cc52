package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/functions"
)

// discoveryInterval is how often topics are looked at, to find new, grown and deleted ones.
const discoveryInterval = 2 * time.Second

// A member is one spell in the consumer group, with a client and a lease of its own.
type member struct {
	*consumer
	fetcher fetcher
	ready   chan struct{} // closed once fetcher is set, which the client's callbacks may precede
	abort   context.CancelFunc
	tenure  tenure

	// active ends when the member must go, and its cause says why.
	active context.Context
	quit   context.CancelCauseFunc

	topicsMu sync.Mutex
	topics   topics // replaced, never changed
}

func (co *consumer) join(found topics) (*member, error) {
	settings := co.client.cfg.Kafka
	m := &member{consumer: co, topics: found, ready: make(chan struct{})}
	m.tenure.session, m.tenure.rebalance = settings.SessionTimeout, settings.RebalanceTimeout
	m.active, m.quit = context.WithCancelCause(co.alive)
	var connected context.Context
	connected, m.abort = context.WithCancel(context.Background())
	options := []kgo.Opt{
		kgo.WithContext(connected),
		kgo.ConsumerGroup(settings.GroupID),
		kgo.ConsumeTopics(found.names()...),
		kgo.Balancers(balancers(settings.Assignors)...),
		kgo.SessionTimeout(settings.SessionTimeout),
		kgo.HeartbeatInterval(settings.HeartbeatInterval),
		kgo.RebalanceTimeout(settings.RebalanceTimeout),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.AdjustFetchOffsetsFn(m.onAssigned),
		kgo.OnPartitionsRevoked(m.onRevoked),
		kgo.OnPartitionsLost(m.onLost),
		kgo.WithHooks(m),
	}
	if settings.GroupInstanceID != "" {
		options = append(options, kgo.InstanceID(settings.GroupInstanceID))
	}
	select {
	case <-co.stalled: // of the last membership
	default:
	}
	var err error
	if m.fetcher, err = co.client.newFetcher(options...); err != nil {
		m.abort()
		m.quit(err)
		return nil, err
	}
	close(m.ready)
	co.member.Store(m)
	return m, nil
}

func balancers(names []string) []kgo.GroupBalancer {
	known := map[string]func() kgo.GroupBalancer{
		"cooperative-sticky": kgo.CooperativeStickyBalancer,
		"sticky":             kgo.StickyBalancer,
		"range":              kgo.RangeBalancer,
		"roundrobin":         kgo.RoundRobinBalancer,
	}
	var chosen []kgo.GroupBalancer
	for _, name := range names {
		if balancer := known[name]; balancer != nil {
			chosen = append(chosen, balancer())
		}
	}
	return chosen
}

func (m *member) committer() committer {
	<-m.ready
	settings := m.client.cfg.Kafka
	who := committer{group: settings.GroupID}
	who.member, who.generation = m.fetcher.GroupMetadata()
	if settings.GroupInstanceID != "" {
		who.instance = &settings.GroupInstanceID
	}
	return who
}

// serve reads until the member must go, and says why.
func (m *member) serve() error {
	var tasks sync.WaitGroup
	tasks.Go(func() { m.quit(m.pump(m.active, m.fetcher)) })
	tasks.Go(func() { m.quit(m.commitEvery(m.active, m.client, m.committer)) })
	tasks.Go(func() { m.quit(m.keepLease(m.active)) })
	tasks.Go(func() { m.quit(m.watchTopics(m.active)) })
	select {
	case <-m.active.Done():
	case <-m.stalled:
		m.quit(errors.New("an assignment ended while its partition was being read"))
	}
	tasks.Wait()
	return context.Cause(m.active)
}

// OnGroupManageError implements kgo.HookGroupManageError. It follows onLost.
func (m *member) OnGroupManageError(err error) {
	m.quit(groupError(m.client.cfg.Kafka.GroupID, err))
}

func (m *member) knownTopics() topics {
	m.topicsMu.Lock()
	defer m.topicsMu.Unlock()
	return m.topics
}

// hasReplaced reports a topic that was re-created since the member last looked.
func (m *member) hasReplaced(found topics) bool {
	for name, known := range m.knownTopics() {
		if now, exists := found[name]; exists && known.replacedBy(now) {
			return true
		}
	}
	return false
}

func (m *member) watchTopics(ctx context.Context) error {
	for functions.Sleep(ctx, discoveryInterval) {
		found, err := m.findTopics(ctx)
		if err != nil {
			return err
		}
		if err := m.checkSurvival(found); err != nil {
			return err
		}
		m.adopt(found)
	}
	return ctx.Err()
}

// checkSurvival fails if a topic is gone, or is no longer the one whose offsets the member holds.
func (m *member) checkSurvival(found topics) error {
	var err error
	for name, known := range m.knownTopics() {
		switch now, exists := found[name]; {
		case !exists:
			err = fmt.Errorf("topic %q was deleted; it will be read again if it returns", name)
		case known.replacedBy(now):
			m.restartTopic(name, now.id)
			err = fmt.Errorf("topic %q was deleted and created again; it will be read from its start", name)
		}
	}
	return err
}

// adopt brings new topics and partitions to the client's notice.
func (m *member) adopt(found topics) {
	m.topicsMu.Lock()
	before := m.topics
	m.topics = found
	m.topicsMu.Unlock()
	for name, now := range found {
		if known, ok := before[name]; !ok {
			m.client.log.Info("found a new Kafka topic", "topic", name)
			m.fetcher.AddConsumeTopics(name)
		} else if len(now.leaders) > len(known.leaders) {
			m.fetcher.ForceMetadataRefresh()
		}
	}
}
