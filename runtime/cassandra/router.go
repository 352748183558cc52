package cassandra

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gocql/gocql"
)

// A router is the driver's host selection policy. The driver's own token-aware policy knows the
// replicas of only one keyspace, does not share them, and panics on some schemas.
type router struct {
	mu          sync.Mutex
	hosts       map[string]*gocql.HostInfo
	partitioner string
	datacenter  string

	view atomic.Pointer[view]
	turn atomic.Uint32
}

// A view is the cluster at one moment.
type view struct {
	local []*gocql.HostInfo // by id
	byID  map[string]*gocql.HostInfo
	ring  *ring // nil if tokens are of no use
}

// A request's context says where it should go: to a *replicaSet, or to schemaNode.
type routeKey struct{}

// schemaNode keeps reads of the schema on one node, as nodes can disagree for a while.
type schemaNode struct{}

func routed(ctx context.Context, to any) context.Context {
	return context.WithValue(ctx, routeKey{}, to)
}

func newRouter(localDC string) *router {
	r := &router{hosts: map[string]*gocql.HostInfo{}, datacenter: localDC}
	r.view.Store(new(view))
	return r
}

// update makes a change and publishes the new view.
func (r *router) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	v := &view{byID: maps.Clone(r.hosts)}
	var nodes []*node
	for _, id := range slices.Sorted(maps.Keys(r.hosts)) {
		host := r.hosts[id]
		nodes = append(nodes, &node{id, host.DataCenter(), host.Rack(), host.Tokens()})
		if host.DataCenter() == r.datacenter {
			v.local = append(v.local, host)
		}
	}
	v.ring = newRing(r.partitioner, r.datacenter, nodes)
	r.view.Store(v)
}

// settleDC checks the local datacenter against the cluster's, or takes the only one, and returns it.
func (r *router) settleDC() (name string, err error) {
	r.update(func() {
		found := map[string]bool{}
		for _, host := range r.hosts {
			found[host.DataCenter()] = true
		}
		names := slices.Sorted(maps.Keys(found))
		switch list := strings.Join(names, ", "); {
		case r.datacenter == "" && len(names) == 1:
			r.datacenter = names[0]
		case r.datacenter == "":
			err = &SettingError{localDCKey, "it is required with contactPoints, as the cluster has several datacenters: " + list}
		case !found[r.datacenter]:
			err = &SettingError{localDCKey, fmt.Sprintf("the cluster has no datacenter %q; it has %s", r.datacenter, list)}
		}
		name = r.datacenter
	})
	return name, err
}

const localDCKey = "loadBalancing.localDc"

// Pick offers the replicas, in turn, and then the other local nodes. The driver passes over any that
// is down.
func (r *router) Pick(query gocql.ExecutableQuery) gocql.NextHost {
	v, turn := r.view.Load(), int(r.turn.Add(1)%math.MaxInt16)
	var replicas []string
	switch to := query.Context().Value(routeKey{}).(type) {
	case *replicaSet:
		replicas = to.ids
	case schemaNode:
		turn = 0
	}
	offered := 0
	return func() gocql.SelectedHost {
		for ; offered < len(replicas); offered++ {
			if host := v.byID[replicas[(turn+offered)%len(replicas)]]; host != nil {
				offered++
				return selected{host}
			}
		}
		if offered == len(replicas)+len(v.local) {
			return nil
		}
		offered++
		return selected{v.local[(turn+offered)%len(v.local)]}
	}
}

type selected struct{ host *gocql.HostInfo }

func (s selected) Info() *gocql.HostInfo { return s.host }
func (selected) Mark(error)              {}

func (r *router) AddHosts(hosts []*gocql.HostInfo) {
	r.update(func() {
		for _, host := range hosts {
			r.hosts[host.HostID()] = host
		}
	})
}

func (r *router) AddHost(host *gocql.HostInfo) {
	if r.view.Load().byID[host.HostID()] != host {
		r.AddHosts([]*gocql.HostInfo{host})
	}
}

func (r *router) RemoveHost(host *gocql.HostInfo) {
	r.update(func() { delete(r.hosts, host.HostID()) })
}

// SetPartitioner is called after each look at the ring, and so also picks up tokens that came late.
func (r *router) SetPartitioner(name string) { r.update(func() { r.partitioner = name }) }

func (r *router) IsLocal(host *gocql.HostInfo) bool {
	return slices.Contains(r.view.Load().local, host)
}

func (*router) HostUp(*gocql.HostInfo)                    {}
func (*router) HostDown(*gocql.HostInfo)                  {}
func (*router) KeyspaceChanged(gocql.KeyspaceUpdateEvent) {}
func (*router) Init(*gocql.Session)                       {}
