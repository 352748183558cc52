package chaos

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/gocql/gocql"

	"cqlflow/integration/servers"
)

// A fault is one kind of trouble.
type fault struct {
	name  string
	parts []part // that it can strike
	// strandsWrites says that a sink can give up on a write that Cassandra has yet to apply.
	strandsWrites bool
	// inject causes the trouble, calls hold, and ends the trouble. It says whether it saw it take effect, which it may
	// not if the loop is still stalled by an earlier one.
	inject func(l *loop, s step, hold func()) (seen bool)
}

// effectWait is how long a fault waits to see its effect.
const effectWait = 30 * time.Second

var (
	killProcess   = &fault{"kill -9 of cqlflow", processes, false, (*loop).killProcess}
	pauseProcess  = &fault{"SIGSTOP of cqlflow", processes, false, (*loop).pauseProcess}
	killCassandra = &fault{"kill -9 of Cassandra", []part{onCassandra}, false, (*loop).killServer}
	killBroker    = &fault{"kill -9 of a broker", brokers, false, (*loop).killServer}
	pauseNode     = &fault{"SIGSTOP of Cassandra", []part{onCassandra}, true, (*loop).pauseServer}
	pauseBroker   = &fault{"SIGSTOP of a broker", brokers, false, (*loop).pauseServer}
	moveNode      = &fault{"node back at another address", []part{onCassandra}, false, (*loop).moveNode}
	cut           = &fault{"connections cut", allServers, true, (*loop).cut}
	delay         = &fault{"connections delayed", allServers, true, (*loop).delay}
	blackHole     = &fault{"connections black-holed", allServers, false, swallowing((*servers.Proxy).BlackHole)}
	strand        = &fault{"connections black-holed for good", allServers, false, swallowing((*servers.Proxy).Strand)}
	lostReplies   = &fault{"a broker's replies lost", brokers, false, swallowing((*servers.Proxy).SwallowReplies)}
	writeTimeout  = &fault{"time-out of a write that succeeded", inputSinks, false, (*loop).writeTimeout}
	rebalance     = &fault{"rebalance", allSinks, false, (*loop).rebalance}
	takeover      = &fault{"SIGSTOP until another sink takes over", allSinks, true, (*loop).takeover}
	fullState     = &fault{"state directory full", []part{source}, false, (*loop).fullState}
	readOnlyState = &fault{"state directory read-only", []part{source}, false, (*loop).readOnlyState}
	tornState     = &fault{"state file torn", []part{source}, false, (*loop).tornState}
	fullCDC       = &fault{"cdc_raw full", []part{source}, false, (*loop).fullCDC}

	// A run draws from these without putting back, so a repeat is a greater weight.
	cheapFaults = []*fault{
		killProcess, killProcess, killProcess, pauseProcess, pauseNode, pauseBroker, cut, cut, delay, blackHole, strand,
		lostReplies, writeTimeout, rebalance, rebalance, takeover, fullState, readOnlyState, tornState, fullCDC,
	}
)

func repertoire() []*fault {
	return append(slices.Compact(slices.Clone(cheapFaults)), killCassandra, killBroker, moveNode)
}

func (l *loop) killProcess(s step, hold func()) bool {
	p := l.processes[s.on]
	killed := p.kill()
	defer p.start()
	hold()
	return killed
}

func (l *loop) pauseProcess(s step, hold func()) bool {
	p := l.processes[s.on]
	answered := l.await(effectWait, func() bool { return p.status().State != "" })
	p.signal(syscall.SIGSTOP)
	defer p.signal(syscall.SIGCONT)
	silent := l.silent(s, func(ctx context.Context) error { _, err := p.get(ctx, "/healthz"); return err })
	hold()
	return answered && silent
}

// silent says whether a question goes unanswered for up to three seconds, which makes some pauses outlast time-outs.
func (l *loop) silent(s step, ask func(context.Context) error) bool {
	l.wait(tick) // a signal takes a moment to reach every thread
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Duration(1+s.variant)*500*time.Millisecond)
	defer cancel()
	return ask(ctx) != nil && ctx.Err() != nil
}

// server returns a server, and a way to ask whether it answers.
func (l *loop) server(name part) (*servers.Server, func(context.Context) error) {
	if name != onCassandra {
		return l.servers[name], l.brokers[name].ping
	}
	return &l.node.Server, func(ctx context.Context) error {
		return l.db.use(ctx, "SELECT key FROM system.local", (*gocql.Query).Exec)
	}
}

func (l *loop) pauseServer(s step, hold func()) bool {
	server, ping := l.server(s.on)
	check(l.t, persist(l.t.Context(), func() error { return ping(l.t.Context()) }))
	check(l.t, server.Pause())
	defer func() { check(l.t, server.Resume()) }()
	silent := l.silent(s, ping)
	hold()
	return silent
}

func (l *loop) killServer(s step, hold func()) bool {
	server, ping := l.server(s.on)
	l.load.altering.Lock()
	err := server.Kill()
	l.load.altering.Unlock()
	check(l.t, err)
	defer func() { check(l.t, server.Start(l.t.Context())) }()
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Second)
	defer cancel()
	down := ping(ctx) != nil
	hold()
	return down
}

func (l *loop) moveNode(s step, hold func()) bool {
	end := l.node.Stop
	if s.variant%2 == 0 {
		end = l.node.Kill
	}
	err := end()
	hold()
	check(l.t, errors.Join(err, l.node.move(l.t.Context())))
	return l.flows("journal", 2*effectWait, l.plan.sinks...)
}

// proxiesTo returns the ways to a server, and a function that mends them.
func (l *loop) proxiesTo(name part) (proxies []*servers.Proxy, mend func()) {
	proxies = []*servers.Proxy{l.proxies[name]}
	if name == onCassandra {
		proxies = []*servers.Proxy{l.node.sinkProxy, l.node.sourceProxy}
	}
	return proxies, func() {
		for _, proxy := range proxies {
			proxy.Pass()
		}
	}
}

// cut breaks connections, and in half of its forms refuses new ones too.
func (l *loop) cut(s step, hold func()) bool {
	proxies, mend := l.proxiesTo(s.on)
	defer mend()
	broken := 0
	for _, proxy := range proxies {
		if broken += proxy.Cut(); s.variant%2 == 0 {
			proxy.Refuse()
		}
	}
	hold()
	return broken > 0
}

// disturb applies a fault to the ways to a server, and sees a count of bytes rise.
func (l *loop) disturb(s step, hold func(), apply func(*servers.Proxy), count func(*servers.Proxy) int64) bool {
	proxies, mend := l.proxiesTo(s.on)
	defer mend()
	before := count(proxies[0])
	for _, proxy := range proxies {
		apply(proxy)
	}
	seen := l.await(effectWait, func() bool { return count(proxies[0]) > before })
	hold()
	return seen
}

func (l *loop) delay(s step, hold func()) bool {
	each := 50 * time.Millisecond << s.variant
	return l.disturb(s, hold, func(proxy *servers.Proxy) { proxy.Delay(each) }, (*servers.Proxy).Delayed)
}

func swallowing(apply func(*servers.Proxy)) func(*loop, step, func()) bool {
	return func(l *loop, s step, hold func()) bool { return l.disturb(s, hold, apply, (*servers.Proxy).Swallowed) }
}

// writeTimeout drops Cassandra's replies from the request that holds a certain row. It sees that row in a table, and
// the sink try again.
func (l *loop) writeTimeout(s step, hold func()) bool {
	p, f := l.processes[s.on], l.load.feeds[s.on]
	probe := f.newProbes(1)
	l.node.sinkProxy.SwallowRepliesAfter([]byte(probe[0]))
	defer l.node.sinkProxy.Pass()
	f.sendProbes(probe)
	written := l.await(effectWait, func() bool {
		return l.db.holds(l.t.Context(), "rows", probe...) || l.db.holds(l.t.Context(), "journal", probe...)
	})
	seen := written && l.retries(p)
	hold()
	return seen
}

// retries says whether a sink goes on to try a write again.
func (l *loop) retries(p *process) bool {
	before := p.status().Retries
	return l.await(effectWait, func() bool { return p.status().Retries > before })
}

// join starts a second instance of a sink, and says whether it got a share. It leaves cleanly or by kill -9.
func (l *loop) join(s step) (shared bool, leave func()) {
	name := s.on + "-2"
	second := &process{t: l.t, name: string(name), file: l.processes[s.on].file, diary: l.diary}
	second.start()
	l.processes[name] = second
	return l.await(effectWait, func() bool { return second.status().Received > 0 }), func() {
		if s.variant%2 == 0 {
			l.stop(name)
		} else {
			second.kill()
		}
		delete(l.processes, name)
	}
}

func (l *loop) rebalance(s step, hold func()) bool {
	shared, leave := l.join(s)
	defer leave()
	hold()
	return shared
}

// takeover wakes a sink after another has written later records of its partitions.
func (l *loop) takeover(s step, hold func()) bool {
	shared, leave := l.join(s)
	defer leave()
	table, sinks := "journal", []part{s.on}
	if s.on == mirror {
		table, sinks = "journal_copy", l.plan.sinks
	}
	l.processes[s.on].signal(syscall.SIGSTOP)
	tookOver := l.flows(table, effectWait, sinks...)
	l.processes[s.on].signal(syscall.SIGCONT)
	hold()
	return shared && tookOver
}
