package chaos

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cqlflow/integration/servers"
)

// patience is how long to wait for what must happen. It measures nothing; it only ends a run that hangs.
const patience = 5 * time.Minute

// nodeIPs are the addresses that a node moves between.
var nodeIPs = [2]string{"127.0.0.1", "127.0.0.2"}

// A node is Cassandra, and the proxies that the program reaches it through.
type node struct {
	*servers.Cassandra
	// sinkProxy moves with the node. sourceProxy does not, as a source runs beside its node.
	sinkProxy, sourceProxy *servers.Proxy
	address                atomic.Value // a copy of Address that may be read during a move
	moves                  int
}

// A stage is the servers, which last for many runs. The program reaches them through proxies, and the test directly.
type stage struct {
	nodes   []*node
	servers map[part]*servers.Server // of the brokers
	proxies map[part]*servers.Proxy  // likewise
	brokers map[part]broker
}

var cassandraConfig = []string{
	// By default a node that is killed loses the last writes that it acknowledged, which no client could mend.
	"commitlog_sync: group", "commitlog_sync_group_window_in_ms: 15", "commitlog_sync_period_in_ms: 0",
	"commitlog_segment_size_in_mb: 1", "commitlog_total_space_in_mb: 16", "cdc_total_space_in_mb: 32",
	// A table that is dropped just as so small a log is flushed can make the node's log fail, with "Unknown CF". By default it then stops.
	"commit_failure_policy: ignore",
}

var pulsarConfig = []string{
	"keepAliveIntervalSeconds=4", // so that a paused consumer loses its partitions within a fault
	"defaultRetentionTimeInMinutes=120", "defaultRetentionSizeInMB=-1",
}

func newStage(t *testing.T, nodes int) *stage {
	if testing.Short() {
		t.Skip("needs real servers")
	}
	s := &stage{nodes: make([]*node, nodes), proxies: map[part]*servers.Proxy{
		onKafka: servers.NewProxy(t, ""), onPulsar: servers.NewProxy(t, ""),
	}}
	var kafka *servers.Kafka
	var pulsar *servers.Pulsar
	starts := []func() error{
		func() error { _, err := servers.Program(); return err },
		func() (err error) {
			kafka, err = start(t, servers.StartKafka, servers.Options{Heap: "512m", Proxy: s.proxies[onKafka]})
			return err
		},
		func() (err error) {
			pulsar, err = start(t, servers.StartPulsar,
				servers.Options{Heap: "768m", Proxy: s.proxies[onPulsar], NoFunctionsWorker: true, Config: pulsarConfig})
			return err
		},
	}
	for i := range s.nodes {
		n := &node{sinkProxy: servers.NewProxy(t, ""), sourceProxy: servers.NewProxy(t, "")}
		s.nodes[i] = n
		starts = append(starts, func() (err error) {
			if n.Cassandra, err = start(t, servers.StartCassandra, servers.Options{Config: cassandraConfig}); err != nil {
				return err
			}
			return n.announce()
		})
	}
	var starting sync.WaitGroup
	failures := make([]error, len(starts))
	for i, begin := range starts {
		starting.Go(func() { failures[i] = begin() })
	}
	starting.Wait()
	check(t, errors.Join(failures...))
	s.servers = map[part]*servers.Server{onKafka: &kafka.Server, onPulsar: &pulsar.Server}
	s.brokers = map[part]broker{
		onKafka:  newKafkaBroker(t, kafka.Address, s.proxies[onKafka].Address),
		onPulsar: newPulsarBroker(t, pulsar, s.proxies[onPulsar].Address),
	}
	return s
}

func start[S interface{ Close() error }](t *testing.T, launch func(context.Context, servers.Options) (S, error), o servers.Options) (S, error) {
	o.QuickStart = true
	server, err := launch(t.Context(), o)
	if err == nil {
		t.Cleanup(func() { check(t, server.Close()) })
	}
	return server, err
}

// announce tells the proxies and the test's own clients where the node is.
func (n *node) announce() error {
	n.address.Store(n.Address)
	return errors.Join(n.sinkProxy.SetTarget(n.Address), n.sourceProxy.SetTarget(n.Address))
}

// move starts the node at its other address.
func (n *node) move(ctx context.Context) error {
	n.moves++
	ip := nodeIPs[n.moves%len(nodeIPs)]
	if err := n.MoveTo(ctx, ip); err != nil {
		return err
	}
	return errors.Join(n.sinkProxy.MoveTo(ip), n.announce())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// persist calls try until it succeeds or ctx ends, and then returns its last error.
func persist(ctx context.Context, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if err := try(); err == nil || !sleep(ctx, 200*time.Millisecond) {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) (whole bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
