package cassandra

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/gocql/gocql"
)

// topologyLife is how long the ring and the keyspaces' replication are trusted.
const topologyLife = 10 * time.Second

// placements is what a Node remembers of the ring.
type placements struct {
	mu         sync.Mutex
	topology   *topology
	readAt     time.Time
	byKeyspace map[string]*Placement
}

// Placement returns where a keyspace's partitions lie. It is cheap enough to call for each change: it waits
// for the node, and so can fail, only the first time that it is asked about a keyspace. The result is the same
// pointer until the ring or a keyspace changes. A keyspace that does not exist has no replicas.
func (n *Node) Placement(ctx context.Context, keyspace string) (*Placement, error) {
	c := &n.placements
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byKeyspace[keyspace] == nil && (c.topology == nil || c.topology.keyspaces[keyspace] == nil) {
		read, err := n.readTopology(ctx)
		if err != nil {
			return nil, fmt.Errorf("reading the ring: %w", err)
		}
		c.keep(read)
	} else if time.Since(c.readAt) > topologyLife {
		c.readAt = time.Now()
		go n.refreshTopology(context.WithoutCancel(ctx), c.topology)
	}
	if c.byKeyspace[keyspace] == nil {
		c.byKeyspace[keyspace] = c.topology.place(keyspace)
	}
	return c.byKeyspace[keyspace], nil
}

func (n *Node) refreshTopology(ctx context.Context, stale *topology) {
	ctx, cancel := context.WithTimeout(ctx, topologyLife)
	defer cancel()
	read, err := n.readTopology(ctx)
	n.placements.mu.Lock()
	defer n.placements.mu.Unlock()
	if err == nil && n.placements.topology == stale { // in an outage, what is known serves
		n.placements.keep(read)
	}
}

func (c *placements) keep(read *topology) {
	if c.readAt = time.Now(); !reflect.DeepEqual(c.topology, read) {
		c.topology, c.byKeyspace = read, map[string]*Placement{}
	}
}

func (n *Node) readTopology(ctx context.Context) (*topology, error) {
	t := &topology{keyspaces: map[string]map[string]string{}}
	var id gocql.UUID
	var row node
	columns := []any{&id, &row.datacenter, &row.rack, &row.tokens}
	add := func() {
		isKnown := slices.ContainsFunc(t.nodes, func(other *node) bool { return other.id == id.String() })
		if len(t.nodes) == 0 || len(row.tokens) > 0 && !isKnown { // one that is joining has no tokens yet
			t.nodes = append(t.nodes, &node{id.String(), row.datacenter, row.rack, slices.Clone(row.tokens)})
		}
	}
	const selectNodes = "SELECT host_id, data_center, rack, tokens"
	err := n.read(ctx, selectNodes+", partitioner FROM system.local WHERE key = 'local'", nil, append(columns, &t.partitioner), add)
	if err != nil || len(t.nodes) == 0 {
		return nil, cmp.Or(err, gocql.ErrNotFound)
	}
	if err = n.read(ctx, selectNodes+" FROM system.peers_v2", nil, columns, add); hasCode(err, gocql.ErrCodeInvalid) {
		err = n.read(ctx, selectNodes+" FROM system.peers", nil, columns, add)
	}
	if err != nil {
		return nil, err
	}
	var keyspace string
	var options map[string]string
	return t, n.read(ctx, "SELECT keyspace_name, replication FROM system_schema.keyspaces", nil, []any{&keyspace, &options}, func() {
		t.keyspaces[keyspace], options = options, nil
	})
}
