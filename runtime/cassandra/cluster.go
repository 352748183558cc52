// Package cassandra is the sink's database. It alone imports the driver.
package cassandra

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gocql/gocql"

	"cqlflow/runtime/config"
)

const (
	// protocolVersion is the first with unset values, and the last that the driver speaks well.
	protocolVersion = 4
	// coalesceTime is how long a request waits for others to share its system call, here and at the server.
	coalesceTime = 500 * time.Microsecond
	// reconnectInterval is how often a node that is down is tried.
	reconnectInterval = time.Second
	// reopenInterval is how often a session without any connection is replaced.
	reopenInterval = 5 * time.Second
)

// A Cluster is a connection to Cassandra. It implements sink.Database.
type Cluster struct {
	settings config.Cassandra
	log      *slog.Logger

	current    atomic.Pointer[session]
	reopening  sync.Mutex
	reopenedAt time.Time

	replication sync.Map // keyspace name -> *replication
	texts       statementTexts
}

// A session is the driver's, with the router that it keeps informed.
type session struct {
	*gocql.Session
	router     *router
	datacenter string
}

// Connect tries once to reach the cluster. A *SettingError will not pass; any other may.
func Connect(ctx context.Context, settings config.Cassandra, log *slog.Logger) (*Cluster, error) {
	c := &Cluster{settings: settings, log: log}
	s, err := c.open(ctx)
	if err != nil {
		return nil, err
	}
	c.settings.LocalDC = s.datacenter
	c.current.Store(s)
	return c, nil
}

// Close closes the connections. The driver can take long over that if it is dialling, so it does not wait.
func (c *Cluster) Close() { go c.current.Load().Close() }

func (c *Cluster) open(ctx context.Context) (*session, error) {
	cluster := gocql.NewCluster(c.settings.ContactPoints...)
	datacenter := c.settings.LocalDC
	if c.settings.Astra == nil {
		cluster.HostDialer = newNodeDialer(&c.settings)
	} else {
		proxy, err := findAstraProxy(ctx, &c.settings)
		if err != nil {
			return nil, err
		}
		cluster.Hosts, cluster.HostDialer = []string{proxy.Address}, proxy
		datacenter = proxy.LocalDC
	}
	router, watcher := newRouter(datacenter), new(connectWatcher)
	c.configure(cluster, router, watcher)

	opened, err := createSession(ctx, cluster)
	if err != nil {
		return nil, explainConnect(ctx, &c.settings, watcher.worst(err))
	}
	if datacenter, err = router.settleDC(); err != nil {
		opened.Close()
		return nil, err
	}
	return &session{opened, router, datacenter}, nil
}

func (c *Cluster) configure(cluster *gocql.ClusterConfig, router *router, watcher *connectWatcher) {
	// Servers before 4.0 do not tell each other's ports.
	if _, port, err := net.SplitHostPort(cluster.Hosts[0]); err == nil {
		cluster.Port, _ = strconv.Atoi(port)
	}
	cluster.ProtoVersion = protocolVersion
	cluster.Consistency = gocql.LocalOne
	cluster.Timeout, cluster.ConnectTimeout = c.settings.RequestTimeout, c.settings.ConnectTimeout
	cluster.NumConns = c.settings.ConnectionsPerNode
	cluster.Compressor = compressors[c.settings.Compression]
	cluster.PoolConfig.HostSelectionPolicy = router
	cluster.WriteCoalesceWaitTime = coalesceTime
	cluster.ReconnectInterval = reconnectInterval
	cluster.ReconnectionPolicy = &gocql.ConstantReconnectionPolicy{MaxRetries: 1}
	cluster.MaxPreparedStmts = 20_000 // one for each statement and node
	cluster.Events.DisableSchemaEvents = true
	cluster.ConnectObserver = watcher
	cluster.Logger = slog.NewLogLogger(c.log.Handler(), slog.LevelDebug)
	if c.settings.Username != "" {
		cluster.Authenticator = plainLogin{c.settings.Username, c.settings.Password}
	}
}

// createSession gives the driver's blocking start-up a context.
func createSession(ctx context.Context, cluster *gocql.ClusterConfig) (*gocql.Session, error) {
	type result struct {
		session *gocql.Session
		err     error
	}
	results := make(chan result)
	go func() {
		s, err := cluster.CreateSession()
		select {
		case results <- result{s, err}:
		case <-ctx.Done():
			if err == nil {
				s.Close()
			}
		}
	}()
	select {
	case r := <-results:
		return r.session, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// reopen replaces a session that has lost every connection. The driver usually recovers by itself, but
// not from everything: nodes that all moved, or a proxy that did. A new session starts from the
// contact points again, and shows why it fails, which the driver keeps to itself.
func (c *Cluster) reopen(ctx context.Context, lost *session) error {
	if !c.reopening.TryLock() {
		return nil
	}
	defer c.reopening.Unlock()
	if c.current.Load() != lost || time.Since(c.reopenedAt) < reopenInterval {
		return nil
	}
	c.reopenedAt = time.Now()
	s, err := c.open(ctx)
	if err != nil {
		return err
	}
	c.current.Store(s)
	// It may have recovered meanwhile, and have requests in flight.
	time.AfterFunc(c.settings.RequestTimeout, lost.Close)
	return nil
}

// plainLogin answers any authenticator with SASL PLAIN. The driver's own refuses those it has not heard of.
type plainLogin struct {
	username string
	password config.Secret
}

func (p plainLogin) Challenge(class []byte) ([]byte, gocql.Authenticator, error) {
	if strings.Contains(string(class), "Kerberos") {
		return nil, nil, &SettingError{"auth.provider", fmt.Sprintf("the server asks for Kerberos (%s), which is not supported", class)}
	}
	return []byte("\x00" + p.username + "\x00" + string(p.password)), nil, nil
}

func (plainLogin) Success([]byte) error { return nil }
