package cassandra

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A node is what placement needs to know of a host.
type node struct {
	id, datacenter, rack string
	tokens               []string
}

// A replication is a keyspace's row of system_schema.keyspaces.
type replication struct{ options map[string]string }

// A replicaSet is the ids of the local nodes that hold some partition. A ring has one for each set.
type replicaSet struct{ ids []string }

// A ring is the cluster's tokens at one moment.
type ring struct {
	localDC string
	tokens  []int64
	owners  []*node // beside tokens

	placements sync.Map // *replication -> []*replicaSet, beside tokens, or nil if not known
}

// newRing returns nil unless the tokens are the Murmur3Partitioner's.
func newRing(partitioner, localDC string, nodes []*node) *ring {
	if !strings.HasSuffix(partitioner, "Murmur3Partitioner") {
		return nil
	}
	type vnode struct {
		token int64
		owner *node
	}
	var vnodes []vnode
	for _, n := range nodes {
		for _, text := range n.tokens {
			token, err := strconv.ParseInt(text, 10, 64)
			if err != nil {
				return nil
			}
			vnodes = append(vnodes, vnode{token, n})
		}
	}
	slices.SortFunc(vnodes, func(a, b vnode) int { return cmp.Compare(a.token, b.token) })
	r := &ring{localDC: localDC}
	for _, v := range vnodes {
		r.tokens, r.owners = append(r.tokens, v.token), append(r.owners, v.owner)
	}
	return r
}

// replicas returns the local nodes that hold a token, or nil if that is not known.
func (r *ring) replicas(how *replication, token int64) *replicaSet {
	placement, ok := r.placements.Load(how)
	if !ok {
		placement, _ = r.placements.LoadOrStore(how, r.place(how))
	}
	sets := placement.([]*replicaSet)
	if len(sets) == 0 {
		return nil
	}
	i, _ := slices.BinarySearch(r.tokens, token)
	return sets[i%len(sets)]
}

// strategy returns what lists the replicas of the range that ends at a token, in order, or nil if that is not known.
func (r *ring) strategy(how *replication) func(start int) []*node {
	switch class := how.options["class"]; {
	case strings.HasSuffix(class, "SimpleStrategy"):
		return r.simpleWalk(replicationFactor(how.options["replication_factor"]))
	case strings.HasSuffix(class, "NetworkTopologyStrategy"):
		return r.rackWalk(replicationFactor(how.options[r.localDC]))
	default:
		return nil
	}
}

func (r *ring) place(how *replication) []*replicaSet {
	walk := r.strategy(how)
	if walk == nil {
		return nil
	}
	distinct := map[string]*replicaSet{}
	sets := make([]*replicaSet, len(r.tokens))
	for i := range sets {
		var ids []string
		for _, n := range walk(i) {
			if n.datacenter == r.localDC {
				ids = append(ids, n.id)
			}
		}
		slices.Sort(ids)
		key := strings.Join(ids, " ")
		if distinct[key] == nil && len(ids) > 0 {
			distinct[key] = &replicaSet{ids}
		}
		sets[i] = distinct[key]
	}
	return sets
}

// replicationFactor reads "3", or "3/1" where one replica is transient.
func replicationFactor(text string) int {
	all, _, _ := strings.Cut(text, "/")
	factor, _ := strconv.Atoi(all) // a datacenter that is not named has none
	return factor
}

// simpleWalk takes the next distinct nodes round the ring.
func (r *ring) simpleWalk(factor int) func(int) []*node {
	return func(start int) []*node {
		return r.walk(start, factor, func([]*node, *node) bool { return true })
	}
}

// rackWalk takes the next local nodes, repeating a rack only as often as there are too few racks.
func (r *ring) rackWalk(factor int) func(int) []*node {
	racks := map[string]bool{}
	for _, n := range r.owners {
		if n.datacenter == r.localDC {
			racks[n.rack] = true
		}
	}
	return func(start int) []*node {
		repeats := factor - len(racks)
		return r.walk(start, factor, func(taken []*node, n *node) bool {
			if n.datacenter != r.localDC {
				return false
			}
			if !slices.ContainsFunc(taken, func(t *node) bool { return t.rack == n.rack }) {
				return true
			}
			repeats--
			return repeats >= 0
		})
	}
}

func (r *ring) walk(start, factor int, accept func(taken []*node, next *node) bool) []*node {
	var taken []*node
	for i := 0; i < len(r.owners) && len(taken) < factor; i++ {
		if n := r.owners[(start+i)%len(r.owners)]; !slices.Contains(taken, n) && accept(taken, n) {
			taken = append(taken, n)
		}
	}
	return taken
}
