package servers

import (
	"fmt"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Proxy relays TCP connections to a server on loopback, and injects network faults. It is safe for concurrent use.
//
// Clients of all three servers go on to the addresses that the server advertises. To keep one behind the proxy, turn
// its discovery off, give it a dialer, or start a private broker with Options.Proxy.
type Proxy struct {
	// Address is the host:port for clients.
	Address string

	relays             sync.WaitGroup
	swallowed, delayed atomic.Int64

	mu         sync.Mutex
	listener   net.Listener
	target     string
	refusing   bool
	swallowing bool
	blackHole  bool
	delay      time.Duration
	trigger    []byte // starts the swallowing when a request holds it
	links      map[*link]struct{}
}

// NewProxy starts a proxy that passes everything to target, a loopback host:port, until the test ends. The target
// may be empty, for a server that must know the proxy's address first: see SetTarget.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := listenOnFreePort(localhost)
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Address: listener.Addr().String(), listener: listener, links: map[*link]struct{}{}}
	p.relays.Go(func() { p.accept(listener) })
	t.Cleanup(p.close)
	if target != "" {
		if err := p.SetTarget(target); err != nil {
			t.Fatal(err)
		}
	}
	return p
}

// SetTarget sends new connections to another loopback host:port.
func (p *Proxy) SetTarget(target string) error {
	host, _, err := net.SplitHostPort(target)
	if ip, _ := netip.ParseAddr(host); err != nil || (host != "localhost" && !ip.IsLoopback()) {
		return fmt.Errorf("proxy target %q is not a loopback host:port", target)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
	return nil
}

// MoveTo listens on the same port of another loopback address, and no longer on the old one. It changes Address, so
// nothing else may be reading that.
func (p *Proxy) MoveTo(ip string) error {
	if err := checkLoopback(ip); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	listener, err := net.Listen("tcp", hostPort(ip, p.listener.Addr().(*net.TCPAddr).Port))
	if err != nil {
		return err
	}
	p.listener.Close()
	p.listener, p.Address = listener, listener.Addr().String()
	p.relays.Go(func() { p.accept(listener) })
	return nil
}

// Pass ends every fault. It cuts the connections that have lost bytes.
func (p *Proxy) Pass() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing, p.swallowing, p.trigger, p.blackHole, p.delay = false, false, nil, false, 0
	for l := range p.links {
		if l.deaf && !l.stranded {
			l.cut()
		}
	}
}

// Cut breaks every open connection, and says how many there were. New ones are treated as before.
func (p *Proxy) Cut() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.cut()
	}
	return len(p.links)
}

// Refuse breaks every open connection, and closes new ones as they arrive, until Pass.
func (p *Proxy) Refuse() {
	p.mu.Lock()
	p.refusing = true
	p.mu.Unlock()
	p.Cut()
}

// SwallowReplies lets requests reach the server and drops what it sends back, until Pass: the server does the work
// and the client times out.
func (p *Proxy) SwallowReplies() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.swallowing = true
}

// SwallowRepliesAfter is SwallowReplies from the moment that a request holds the given bytes.
func (p *Proxy) SwallowRepliesAfter(trigger []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trigger = trigger
}

// Swallowed counts the bytes dropped so far, which shows that the server has answered a request.
func (p *Proxy) Swallowed() int64 { return p.swallowed.Load() }

// BlackHole drops all that is sent either way, on old connections and new, until Pass.
func (p *Proxy) BlackHole() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.blackHole = true
}

// Strand makes a black hole of the open connections for good, as a firewall does that has forgotten them. Pass leaves
// them open, so one of their ends has to give up. New connections are treated as before.
func (p *Proxy) Strand() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.stranded = true
	}
}

// Delay holds each piece of data for a time, either way, until Pass.
func (p *Proxy) Delay(delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay = delay
}

// Delayed counts the bytes that have been held.
func (p *Proxy) Delayed() int64 { return p.delayed.Load() }

func (p *Proxy) close() {
	p.listener.Close()
	p.Refuse()
	p.relays.Wait()
}

func (p *Proxy) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		if l := p.connect(client); l != nil {
			p.relays.Go(func() { p.relay(l) })
		} else {
			client.Close()
		}
	}
}

// connect dials under the lock, so that no connection slips past Refuse. On loopback that takes no time.
func (p *Proxy) connect(client net.Conn) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refusing || p.target == "" {
		return nil
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return nil
	}
	l := &link{client: client, server: server}
	p.links[l] = struct{}{}
	return l
}
