package cassandra

import (
	"math"
	"slices"

	"cqlflow/functions/backfill"
)

// A Placement is where one keyspace's partitions lie, as seen from the node whose log is read. It counts
// nodes that are down, so that all nodes agree. It never changes.
type Placement struct {
	// Nodes is how many the datacenter has, and Replicas how many of them hold a partition, at most.
	Nodes, Replicas int

	tokens      []int64 // none if the partitioner or the strategy is not one we know
	first, held []bool  // beside tokens: this node is the first local replica; there is a local replica
}

// A topology is the cluster as one node has it in its system tables.
type topology struct {
	partitioner string
	nodes       []*node // that one first
	keyspaces   map[string]map[string]string
}

func (t *topology) place(keyspace string) *Placement {
	self, p := t.nodes[0], new(Placement)
	isLocal := func(n *node) bool { return n.datacenter == self.datacenter }
	for _, n := range t.nodes {
		if isLocal(n) {
			p.Nodes++
		}
	}
	how := &replication{t.keyspaces[keyspace]}
	if how.options == nil {
		return p
	}
	r := newRing(t.partitioner, self.datacenter, t.nodes)
	if r == nil || r.strategy(how) == nil {
		if p.Replicas = max(replicationFactor(how.options["replication_factor"]), replicationFactor(how.options[self.datacenter])); p.Replicas == 0 || p.Replicas > p.Nodes {
			p.Replicas = p.Nodes
		}
		return p
	}
	walk := r.strategy(how)
	p.tokens = r.tokens
	for i := range r.tokens {
		local := slices.DeleteFunc(walk(i), func(n *node) bool { return !isLocal(n) })
		p.first, p.held = append(p.first, len(local) > 0 && local[0] == self), append(p.held, len(local) > 0)
		p.Replicas = max(p.Replicas, len(local))
	}
	return p
}

// IsFirst reports whether this node is the first of a partition's replicas in its datacenter. Where that
// cannot be told, every node is.
func (p *Placement) IsFirst(partitionKey []byte) bool {
	if len(p.tokens) == 0 {
		return true
	}
	i, _ := slices.BinarySearch(p.tokens, murmur3Token(partitionKey))
	return p.first[i%len(p.first)]
}

// FirstRanges returns the tokens for which IsFirst is true, in order.
func (p *Placement) FirstRanges() backfill.Ranges { return p.ranges(p.first) }

func (p *Placement) ranges(chosen []bool) (ranges backfill.Ranges) {
	if len(p.tokens) == 0 {
		return backfill.Ranges{backfill.WholeRing}
	}
	after := int64(math.MinInt64)
	for i, last := range append(slices.Clip(p.tokens), math.MaxInt64) {
		if chosen[i%len(chosen)] && after < last {
			ranges = append(ranges, backfill.Range{After: after, Last: last})
		}
		after = last
	}
	return ranges.Union(nil)
}
