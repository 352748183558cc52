package servers

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
)

// A Proxy relays TCP connections to a server on loopback, and injects network faults. It is safe for concurrent use.
//
// Clients of all three servers go on to the addresses that the server advertises. To keep one behind the proxy, turn
// its discovery off, give it a dialer, or have a private server advertise the proxy.
type Proxy struct {
	// Address is the host:port for clients.
	Address string

	listener  net.Listener
	relays    sync.WaitGroup
	swallowed atomic.Int64

	mu         sync.Mutex
	target     string
	refusing   bool
	swallowing bool
	trigger    []byte // starts the swallowing when a request holds it
	links      map[*link]struct{}
}

// A link is one client's connection and its counterpart.
type link struct {
	client, server net.Conn
	deaf           bool // a reply has been dropped, so later ones would make no sense; guarded by Proxy.mu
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
	p.relays.Go(p.accept)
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

// Pass ends Refuse and SwallowReplies. It cuts the connections that have lost a reply.
func (p *Proxy) Pass() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing, p.swallowing, p.trigger = false, false, nil
	for l := range p.links {
		if l.deaf {
			l.cut()
		}
	}
}

// Cut breaks every open connection. New ones are treated as before.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.cut()
	}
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

func (p *Proxy) close() {
	p.listener.Close()
	p.Refuse()
	p.relays.Wait()
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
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

// relay copies both ways until either side ends, for whatever reason.
func (p *Proxy) relay(l *link) {
	p.relays.Go(func() {
		_, _ = io.Copy(requestWriter{p, l}, l.client)
		l.cut()
	})
	_, _ = io.Copy(replyWriter{p, l}, l.server)
	l.cut()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

func (l *link) cut() {
	l.client.Close()
	l.server.Close()
}

type requestWriter struct {
	proxy *Proxy
	link  *link
}

func (w requestWriter) Write(request []byte) (int, error) {
	w.proxy.mu.Lock()
	if w.proxy.trigger != nil && bytes.Contains(request, w.proxy.trigger) {
		w.proxy.swallowing = true
	}
	w.proxy.mu.Unlock()
	return w.link.server.Write(request)
}

type replyWriter struct {
	proxy *Proxy
	link  *link
}

func (w replyWriter) Write(reply []byte) (int, error) {
	w.proxy.mu.Lock()
	deaf := w.link.deaf || w.proxy.swallowing
	w.link.deaf = deaf
	w.proxy.mu.Unlock()
	if deaf {
		w.proxy.swallowed.Add(int64(len(reply)))
		return len(reply), nil
	}
	return w.link.client.Write(reply)
}
