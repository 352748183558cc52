package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gocql/gocql"

	"cqlflow/integration/servers"
)

// A lab is what the sections share. Each server starts on first use, unless a CQLFLOW_TEST_ variable names a running
// one. Only one goroutine may use it.
type lab struct {
	options
	// binary is the path of cqlflow.
	binary string
	// dir is scratch space, removed at the end.
	dir string

	section  string
	names    int
	cleanups []func()

	node         *servers.Cassandra
	nodes        []*servers.Cassandra
	kafkaServer  *servers.Kafka
	pulsarServer *servers.Pulsar
	started      []io.Closer
}

func newLab(ctx context.Context, o options) (l *lab, err error) {
	if _, err := os.Stat("/proc/self/stat"); err != nil {
		return nil, fmt.Errorf("CPU and memory are read from Linux's /proc: %w", err)
	}
	if err := os.MkdirAll(filepath.Join(o.out, "logs"), 0o755); err != nil {
		return nil, err
	}
	l = &lab{options: o}
	if l.dir, err = os.MkdirTemp("", "cqlflow-bench-"); err != nil {
		return nil, err
	}
	if given := os.Getenv("CQLFLOW_TEST_BINARY"); given != "" && !o.profile {
		l.binary, err = filepath.Abs(given)
	} else {
		err = l.build(ctx)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *lab) close() {
	for _, server := range l.started {
		warn(server.Close())
	}
	warn(os.RemoveAll(l.dir))
}

// atEnd has f called when the section ends, last first.
func (l *lab) atEnd(f func()) { l.cleanups = append(l.cleanups, f) }

func (l *lab) endSection() {
	for _, f := range slices.Backward(l.cleanups) {
		warn(guarded(func() error { f(); return nil }))
	}
	l.cleanups = nil
}

func warn(err error) {
	if err != nil {
		progress("warning: %v", err)
	}
}

var runID = strings.ToLower(rand.Text()[:5])

// unique makes a name for a keyspace, topic, group or file.
func (l *lab) unique(prefix string) string {
	l.names++
	return fmt.Sprintf("%s_%s%d", prefix, runID, l.names)
}

// writeFile puts text in a new scratch file whose name ends as given, and returns its path.
func (l *lab) writeFile(ending, text string) (string, error) {
	path := filepath.Join(l.dir, l.unique("file")+ending)
	return path, os.WriteFile(path, []byte(text), 0o600)
}

// patientNode keeps a long pause of the collector from failing a request.
var patientNode = []string{"write_request_timeout_in_ms: 60000", "read_request_timeout_in_ms: 60000", "range_request_timeout_in_ms: 60000"}

// cassandra returns the single node.
func (l *lab) cassandra(ctx context.Context) (*servers.Cassandra, error) {
	if address := os.Getenv("CQLFLOW_TEST_CASSANDRA"); l.node == nil && address != "" {
		l.node = &servers.Cassandra{Address: address}
		l.node.Dir = os.Getenv("CQLFLOW_TEST_CASSANDRA_DIR")
	}
	return startOnce(ctx, l, &l.node, servers.StartCassandra, servers.Options{Heap: "2g", Config: patientNode})
}

func (l *lab) kafka(ctx context.Context) (*servers.Kafka, error) {
	if address := os.Getenv("CQLFLOW_TEST_KAFKA"); l.kafkaServer == nil && address != "" {
		l.kafkaServer = &servers.Kafka{Address: address}
	}
	return startOnce(ctx, l, &l.kafkaServer, servers.StartKafka, servers.Options{})
}

func (l *lab) pulsar(ctx context.Context) (*servers.Pulsar, error) {
	if url := os.Getenv("CQLFLOW_TEST_PULSAR"); l.pulsarServer == nil && url != "" {
		l.pulsarServer = &servers.Pulsar{ServiceURL: url, AdminURL: os.Getenv("CQLFLOW_TEST_PULSAR_ADMIN")}
		l.pulsarServer.Dir = os.Getenv("CQLFLOW_TEST_PULSAR_DIR")
	}
	// A first consumer is served at once, as on the harness's Kafka.
	o := servers.Options{Config: []string{"activeConsumerFailoverDelayTimeMillis=0"}}
	return startOnce(ctx, l, &l.pulsarServer, servers.StartPulsar, o)
}

// cluster returns three nodes, and removes the single one to make room. It is for sections that are onCluster.
func (l *lab) cluster(ctx context.Context) ([]*servers.Cassandra, error) {
	if l.node != nil {
		warn(l.node.Close())
		l.node = nil
	}
	for len(l.nodes) < 3 {
		o := servers.Options{IP: fmt.Sprintf("127.0.0.%d", len(l.nodes)+1), Config: patientNode}
		if len(l.nodes) > 0 {
			o.Seed = l.nodes[0]
		}
		var node *servers.Cassandra
		if _, err := startOnce(ctx, l, &node, servers.StartCassandra, o); err != nil {
			return nil, err
		}
		l.nodes = append(l.nodes, node)
	}
	return l.nodes, l.awaitRing(ctx)
}

// awaitRing waits until every node can reach every other.
func (l *lab) awaitRing(ctx context.Context) error {
	return await(ctx, "the nodes to see each other", 200*time.Millisecond, func() (bool, error) {
		for _, node := range l.nodes {
			log := node.Log()
			for _, other := range l.nodes {
				ip, _, _ := strings.Cut(other.Address, ":")
				isUp := func(line string) bool {
					return strings.Contains(line, "/"+ip+":") && strings.Contains(line, "is now UP")
				}
				if other != node && !slices.ContainsFunc(strings.Split(log, "\n"), isUp) {
					return false, nil
				}
			}
		}
		return true, nil
	})
}

func startOnce[S interface {
	comparable
	io.Closer
}](ctx context.Context, l *lab, slot *S, start func(context.Context, servers.Options) (S, error), o servers.Options) (S, error) {
	var none S
	if *slot == none {
		progress("starting %s", strings.TrimPrefix(fmt.Sprintf("%T", none), "*servers."))
		server, err := start(ctx, o)
		if err != nil {
			return none, err
		}
		*slot, l.started = server, append(l.started, server)
	}
	return *slot, nil
}

// connect opens a session that is closed when the section ends.
func (l *lab) connect(node *servers.Cassandra) (*gocql.Session, error) {
	cluster := gocql.NewCluster(node.Address)
	cluster.Timeout, cluster.ConnectTimeout = 2*time.Minute, time.Minute
	cluster.WriteCoalesceWaitTime = 0
	db, err := cluster.CreateSession()
	if err == nil {
		l.atEnd(db.Close)
	}
	return db, err
}

// keyspace makes one that is dropped when the section ends.
func (l *lab) keyspace(ctx context.Context, db *gocql.Session, replicas int) (string, error) {
	name := l.unique("bench")
	l.atEnd(func() { warn(db.Query("DROP KEYSPACE IF EXISTS " + name).Exec()) })
	return name, db.Query(fmt.Sprintf("CREATE KEYSPACE %s WITH replication = {'class': 'NetworkTopologyStrategy', '%s': %d}",
		name, servers.Datacenter, replicas)).WithContext(ctx).Exec()
}

// await asks at each interval until the answer is yes or an error.
func await(ctx context.Context, what string, interval time.Duration, done func() (bool, error)) error {
	for {
		ok, err := done()
		if err == nil && !ok {
			err = sleep(ctx, interval)
		}
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		if ok {
			return nil
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
