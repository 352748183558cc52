package cassandra

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gocql/gocql"

	"cqlflow/runtime/cdclog"
	"cqlflow/runtime/config"
)

// A Node is the first contact point, and no other node: the one whose commit log is read. Only it is sure to
// know the schema of all that it has logged. It implements cdclog.Node.
type Node struct {
	settings config.Cassandra
	log      *slog.Logger

	connecting     sync.Mutex
	session        atomic.Pointer[gocql.Session]
	hiddenSettings sync.Once
	placements     placements
}

// NewNode returns a Node that connects when it is first used, and again after each failure.
func NewNode(settings config.Cassandra, log *slog.Logger) *Node {
	return &Node{settings: settings, log: log}
}

// Close closes the connections, without waiting.
func (n *Node) Close() {
	if s := n.session.Swap(nil); s != nil {
		go s.Close()
	}
}

func (n *Node) connect(ctx context.Context) (*gocql.Session, error) {
	n.connecting.Lock()
	defer n.connecting.Unlock()
	if s := n.session.Load(); s != nil {
		return s, nil
	}
	if n.settings.Astra != nil {
		return nil, &cdclog.SettingError{Key: "cloud.secureConnectBundle", Message: "a source reads a node's files, which Astra does not give"}
	}
	cluster, watcher := gocql.NewCluster(n.settings.ContactPoints[0]), new(connectWatcher)
	(&Cluster{settings: n.settings, log: n.log}).configure(cluster, nil, watcher)
	cluster.HostDialer = &pinnedDialer{nodeDialer: newNodeDialer(&n.settings)}
	cluster.PoolConfig.HostSelectionPolicy = gocql.RoundRobinHostPolicy()
	cluster.NumConns, cluster.Consistency, cluster.ReconnectInterval = 1, gocql.One, 0
	cluster.DisableInitialHostLookup = true
	cluster.Events.DisableNodeStatusEvents, cluster.Events.DisableTopologyEvents = true, true
	s, err := createSession(ctx, cluster)
	if err != nil {
		err = explainConnect(ctx, &n.settings, watcher.worst(err))
		if setting, ok := errors.AsType[*SettingError](err); ok {
			err = &cdclog.SettingError{Key: setting.Key, Message: setting.Message}
		}
		return nil, err
	}
	n.session.Store(s)
	return s, nil
}

// A pinnedDialer sends every connection to the first host that answered, whichever the driver asks for.
type pinnedDialer struct {
	*nodeDialer
	host atomic.Pointer[gocql.HostInfo]
}

func (d *pinnedDialer) DialHost(ctx context.Context, host *gocql.HostInfo) (*gocql.DialedHost, error) {
	dialed, err := d.nodeDialer.DialHost(ctx, cmp.Or(d.host.Load(), host))
	if err == nil {
		d.host.CompareAndSwap(nil, host)
	}
	return dialed, err
}

// read runs a query, and calls each after scanning a row into columns.
func (n *Node) read(ctx context.Context, query string, args, columns []any, each func()) error {
	s, err := n.connect(ctx)
	if err != nil {
		return err
	}
	rows := s.Query(query, args...).WithContext(ctx).Iter()
	for rows.Scan(columns...) {
		each()
	}
	err = rows.Close()
	if err != nil && ctx.Err() == nil && !is[gocql.RequestError](err) && n.session.CompareAndSwap(s, nil) {
		go s.Close()
	}
	return err
}

func (n *Node) identify(ctx context.Context) (hostID, schemaVersion string, err error) {
	var host, version gocql.UUID
	err = n.read(ctx, "SELECT host_id, schema_version FROM system.local WHERE key = 'local'", nil, []any{&host, &version}, func() {})
	return host.String(), version.String(), err
}

// The names that end in a unit are those of Cassandra 4.0.
const settingsQuery = `SELECT name, value FROM system_views.settings WHERE name IN ('cdc_enabled', 'cdc_block_writes',
	'cdc_raw_directory', 'commitlog_directory', 'cdc_total_space', 'cdc_total_space_in_mb', 'commitlog_segment_size',
	'commitlog_segment_size_in_mb', 'commitlog_sync_period', 'commitlog_sync_period_in_ms')`

// Describe returns the node's identity, and those of its settings that the user may read.
func (n *Node) Describe(ctx context.Context) (info cdclog.NodeInfo, err error) {
	if info.HostID, info.SchemaVersion, err = n.identify(ctx); err != nil {
		return info, err
	}
	var name, value string
	settings := map[string]string{}
	err = n.read(ctx, settingsQuery, nil, []any{&name, &value}, func() { settings[name] = value })
	if hasCode(err, gocql.ErrCodeUnauthorized) || hasCode(err, gocql.ErrCodeInvalid) {
		n.hiddenSettings.Do(func() {
			n.log.Warn("cannot check cdc_enabled or tell how full cdc_raw is; this takes Cassandra 4.0 and "+
				"GRANT SELECT ON system_views.settings", "error", err)
		})
		return info, nil
	}
	info.CDCDisabled, info.DropsSegments = settings["cdc_enabled"] == "false", settings["cdc_block_writes"] == "false"
	info.CommitLogDirectory, info.CDCDirectory = settings["commitlog_directory"], settings["cdc_raw_directory"]
	info.TotalSpace = quantity(cmp.Or(settings["cdc_total_space"], settings["cdc_total_space_in_mb"]+"MiB"))
	info.SegmentSize = quantity(cmp.Or(settings["commitlog_segment_size"], settings["commitlog_segment_size_in_mb"]+"MiB"))
	info.SyncPeriod = time.Duration(quantity(cmp.Or(settings["commitlog_sync_period"], settings["commitlog_sync_period_in_ms"]+"ms")))
	return info, err
}

func hasCode(err error, code int) bool {
	request, answered := errors.AsType[gocql.RequestError](err)
	return answered && request.Code() == code
}

var units = map[string]int64{
	"B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30,
	"ms": int64(time.Millisecond), "s": int64(time.Second), "m": int64(time.Minute), "h": int64(time.Hour),
}

// quantity reads a setting such as 4096MiB or 10s as bytes or nanoseconds, or gives 0.
func quantity(text string) int64 {
	unit := strings.TrimLeft(text, "0123456789")
	count, _ := strconv.ParseInt(strings.TrimSuffix(text, unit), 10, 64)
	return count * units[unit]
}
