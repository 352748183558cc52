package cassandra

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"cqlflow/functions/backfill"
)

// placeFrom returns a keyspace's placement as one of the nodes sees it.
func placeFrom(self *node, nodes []*node, partitioner string, how *replication) *Placement {
	others := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return n == self })
	return (&topology{partitioner, append([]*node{self}, others...), map[string]map[string]string{"ks": how.options}}).place("ks")
}

func TestFirstLocalReplicas(t *testing.T) {
	const low, high = math.MinInt64, math.MaxInt64
	everyRange := map[string]backfill.Ranges{
		"a": {{After: low, Last: 0}, {After: 20, Last: 30}, {After: 60, Last: high}}, "b": {{After: 0, Last: 20}},
		"c": {{After: 30, Last: 40}}, "d": {{After: 40, Last: 60}},
		"x": {{After: low, Last: 10}, {After: 50, Last: high}}, "y": {{After: 10, Last: 50}},
	}
	for name, c := range map[string]struct {
		how        *replication
		east, west int
		want       map[string]backfill.Ranges
	}{
		"both datacenters":    {strategy("NetworkTopologyStrategy", "east", "3", "west", "1"), 3, 1, everyRange},
		"more than the nodes": {strategy("NetworkTopologyStrategy", "east", "9", "west", "3"), 4, 2, everyRange},
		"one datacenter": {strategy("NetworkTopologyStrategy", "west", "2"), 0, 2,
			map[string]backfill.Ranges{"x": everyRange["x"], "y": everyRange["y"]}},
		"simple, across both": {strategy("SimpleStrategy", "replication_factor", "1"), 1, 1, map[string]backfill.Ranges{
			"a": everyRange["a"], "b": {{After: 10, Last: 20}}, "c": everyRange["c"], "d": {{After: 50, Last: 60}},
			"x": {{After: 0, Last: 10}}, "y": {{After: 40, Last: 50}},
		}},
	} {
		for _, self := range testNodes {
			nodes, replicas := 4, c.east
			if self.datacenter == "west" {
				nodes, replicas = 2, c.west
			}
			p := placeFrom(self, testNodes, murmur3, c.how)
			if p.Nodes != nodes || p.Replicas != replicas || !slices.Equal(p.FirstRanges(), c.want[self.id]) {
				t.Errorf("%s, from %s: %d nodes, %d replicas, first for %v", name, self.id, p.Nodes, p.Replicas, p.FirstRanges())
			}
		}
	}
}

func TestEachKeyHasOneFirstReplica(t *testing.T) {
	nodes := []*node{{"a", "dc", "r", []string{"-4069959284402364209"}}, {"b", "dc", "r", []string{"0"}}, {"c", "dc", "r", []string{"5000000000000000000"}}}
	firsts := func(partitioner string) (all []string) {
		for key := range byte(3) { // whose tokens are a's own, one below b's, and one past c's
			ids := ""
			for _, self := range nodes {
				if placeFrom(self, nodes, partitioner, strategy("SimpleStrategy", "replication_factor", "3")).IsFirst([]byte{0, 0, 0, key + 1}) {
					ids += self.id
				}
			}
			all = append(all, ids)
		}
		return all
	}
	if got := fmt.Sprint(firsts(murmur3), firsts("RandomPartitioner")); got != "[a b a] [abc abc abc]" {
		t.Errorf("got %s", got)
	}
}
