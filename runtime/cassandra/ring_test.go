package cassandra

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gocql/gocql"
)

const murmur3 = "org.apache.cassandra.dht.Murmur3Partitioner"

// In order of token: a, x, b, a, c, y, d.
var testNodes = []*node{
	{"a", "east", "r1", []string{"30", "0"}}, {"b", "east", "r1", []string{"20"}},
	{"c", "east", "r2", []string{"40"}}, {"d", "east", "r2", []string{"60"}},
	{"x", "west", "r9", []string{"10"}}, {"y", "west", "r1", []string{"50"}},
}

func strategy(class string, options ...string) *replication {
	how := &replication{map[string]string{"class": "org.apache.cassandra.locator." + class}}
	for pair := range slices.Chunk(options, 2) {
		how.options[pair[0]] = pair[1]
	}
	return how
}

func TestPlacement(t *testing.T) {
	simple := func(factor string) *replication { return strategy("SimpleStrategy", "replication_factor", factor) }
	racks := func(factor string) *replication {
		return strategy("NetworkTopologyStrategy", "east", factor, "west", "2")
	}
	tokens := []int64{math.MinInt64, 0, 1, 20, 21, 40, 41, 60, 61}
	for name, c := range map[string]struct {
		how  *replication
		want string // the local replicas of each token, or - for none known
	}{
		"simple, 1":             {simple("1"), "a a - b a c - d a"},
		"simple, 2":             {simple("2"), "a a b ab ac c d ad a"},
		"simple, 4":             {simple("4"), "abc abc abc abc acd acd ad abd abc"},
		"racks, 1":              {racks("1"), "a a b b a c d d a"},
		"racks, 2":              {racks("2"), "ac ac bc bc ac ac ad ad ac"},
		"a rack must repeat":    {racks("3"), "abc abc abc abc acd acd abd abd abc"},
		"a transient replica":   {racks("3/1"), "abc abc abc abc acd acd abd abd abc"},
		"more than the nodes":   {racks("9"), strings.Repeat(" abcd", 9)[1:]},
		"another datacenter's":  {strategy("NetworkTopologyStrategy", "west", "2"), "- - - - - - - - -"},
		"a strategy of its own": {strategy("EverywhereStrategy"), "- - - - - - - - -"},
	} {
		r, sets := newRing(murmur3, "east", testNodes), map[string]*replicaSet{}
		var got []string
		for _, token := range tokens {
			ids, set := "-", r.replicas(c.how, token)
			if set != nil {
				ids = strings.Join(set.ids, "")
			}
			if first, seen := sets[ids]; seen && first != set {
				t.Errorf("%s: two values stand for %s", name, ids)
			}
			got, sets[ids] = append(got, ids), set
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want [%s]", name, got, c.want)
		}
	}
}

func TestRingsOfNoUse(t *testing.T) {
	if newRing("org.apache.cassandra.dht.RandomPartitioner", "east", testNodes) != nil {
		t.Error("another partitioner's tokens were taken")
	}
	if newRing(murmur3, "east", []*node{{tokens: []string{"c0ffee"}}}) != nil {
		t.Error("a token that is no number was taken")
	}
	if set := newRing(murmur3, "east", nil).replicas(strategy("SimpleStrategy", "replication_factor", "1"), 0); set != nil {
		t.Errorf("an empty ring gave %v", set)
	}
}

// These are Cassandra's tokens for the ints 1 to 3. The cluster test compares keys of every length.
func TestMurmur3Token(t *testing.T) {
	for i, want := range []int64{-4069959284402364209, -3248873570005575792, 9010454139840013625} {
		if got := murmur3Token([]byte{0, 0, 0, byte(i + 1)}); got != want {
			t.Errorf("the token of %d is %d, want %d", i+1, got, want)
		}
	}
}

// offered returns the ids of the hosts that the router offers for a request, in order.
func offered(ctx context.Context, r *router, to any) (ids string) {
	next := r.Pick(new(gocql.Query).WithContext(routed(ctx, to)))
	for host := next(); host != nil; host = next() {
		ids += host.Info().HostID()
	}
	return ids
}

func TestRouterOffersReplicasFirst(t *testing.T) {
	r, hosts := newRouter(""), map[string]*gocql.HostInfo{}
	if ids := offered(t.Context(), r, nil); ids != "" {
		t.Errorf("an empty cluster offered %s", ids)
	}
	for _, id := range []string{"a", "b", "c", "d"} {
		hosts[id] = new(gocql.HostInfo)
		hosts[id].SetHostID(id)
		r.AddHost(hosts[id])
	}
	firsts := func(to any, count int) string {
		var seen []string
		for range 12 {
			ids := offered(t.Context(), r, to)
			if all := slices.Compact(slices.Sorted(strings.SplitSeq(ids, ""))); len(all) != len(hosts) {
				t.Errorf("for %v, only %s were offered", to, ids)
			}
			seen = append(seen, ids[:count])
		}
		slices.Sort(seen)
		return strings.Join(slices.Compact(seen), " ")
	}
	replicas := &replicaSet{[]string{"b", "d"}}
	got := []string{firsts(replicas, 2), firsts(nil, 1), firsts(schemaNode{}, 4)}
	r.RemoveHost(hosts["d"])
	delete(hosts, "d")
	if got, want := append(got, firsts(replicas, 1)), []string{"bd db", "a b c d", "bcda", "b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnUnknownDatacenterIsASettingError(t *testing.T) {
	r := newRouter("north")
	r.AddHost(new(gocql.HostInfo))
	_, err := r.settleDC()
	if setting, ok := errors.AsType[*SettingError](err); !ok || setting.Key != localDCKey || offered(t.Context(), r, nil) != "" {
		t.Errorf("got %v", err)
	}
}
