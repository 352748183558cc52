package servers

import (
	"bytes"
	"io"
	"net"
	"time"
)

// A link is one client's connection and its counterpart.
type link struct {
	client, server net.Conn

	// The rest is guarded by Proxy.mu.
	deaf     bool // bytes have been dropped, so later replies would make no sense
	mute     bool // likewise for requests
	stranded bool
}

func (l *link) cut() {
	l.client.Close()
	l.server.Close()
}

// relay copies both ways until either side ends, for whatever reason.
func (p *Proxy) relay(l *link) {
	p.relays.Go(func() {
		_, _ = io.Copy(faultyWriter{p, l, l.server}, l.client)
		l.cut()
	})
	_, _ = io.Copy(faultyWriter{p, l, l.client}, l.server)
	p.mu.Lock()
	stranded := l.stranded
	p.mu.Unlock()
	if stranded { // the client is not told that the server has given up
		_, _ = io.Copy(io.Discard, l.client)
	}
	l.cut()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
}

// A faultyWriter is one direction of a link.
type faultyWriter struct {
	proxy *Proxy
	link  *link
	to    net.Conn
}

func (w faultyWriter) Write(data []byte) (int, error) {
	drop, delay := w.fate(data)
	if drop {
		w.proxy.swallowed.Add(int64(len(data)))
		return len(data), nil
	}
	if delay > 0 {
		w.proxy.delayed.Add(int64(len(data)))
		time.Sleep(delay)
	}
	return w.to.Write(data)
}

func (w faultyWriter) fate(data []byte) (drop bool, delay time.Duration) {
	p, l := w.proxy, w.link
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.blackHole || l.stranded {
		l.deaf, l.mute = true, true
	}
	if w.to == l.client {
		l.deaf = l.deaf || p.swallowing
		return l.deaf, p.delay
	}
	if p.trigger != nil && bytes.Contains(data, p.trigger) {
		p.swallowing = true
	}
	return l.mute, p.delay
}
