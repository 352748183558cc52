package servers

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

func TestProxyInjectsEachFault(t *testing.T) {
	proxy := NewProxy(t, startEchoServer(t))
	conn := dialProxy(t, proxy)
	check(t, echo(conn))

	proxy.Cut()
	wantBroken(t, "after Cut", echo(conn))
	conn = dialProxy(t, proxy)
	check(t, echo(conn))

	proxy.Refuse()
	wantBroken(t, "an old connection after Refuse", echo(conn))
	wantBroken(t, "a new connection after Refuse", echo(dialProxy(t, proxy)))
	proxy.Pass()
	conn, idle := dialProxy(t, proxy), dialProxy(t, proxy)
	check(t, errors.Join(echo(conn), echo(idle)))

	proxy.SwallowReplies()
	_, err := conn.Write([]byte("lost"))
	check(t, err)
	await(t, "the server's reply", func() bool { return proxy.Swallowed() == int64(len("lost")) })
	proxy.Pass()
	_, err = conn.Read(make([]byte, 1))
	wantBroken(t, "a connection that lost a reply", err)
	check(t, echo(idle))
}

func TestProxyDropsDelaysAndMoves(t *testing.T) {
	proxy := NewProxy(t, startEchoServer(t))
	lose := func(conn net.Conn) {
		t.Helper()
		before := proxy.Swallowed()
		_, err := conn.Write([]byte("lost"))
		check(t, err)
		await(t, "the request to be dropped", func() bool { return proxy.Swallowed() == before+int64(len("lost")) })
	}
	conn := dialProxy(t, proxy)
	proxy.BlackHole()
	lose(conn)
	proxy.Pass()
	wantBroken(t, "a connection that was in a black hole", echo(conn))

	conn = dialProxy(t, proxy)
	const delay = 10 * time.Millisecond
	proxy.Delay(delay)
	began := time.Now()
	check(t, echo(conn))
	if took := time.Since(began); took < 2*delay || proxy.Delayed() != int64(2*len("ping")) {
		t.Errorf("an echo took %s, and %d bytes were held", took, proxy.Delayed())
	}

	proxy.Strand()
	lose(conn)
	proxy.Pass()
	lose(conn)
	check(t, echo(dialProxy(t, proxy)))

	old := proxy.Address
	check(t, proxy.MoveTo("127.0.0.2"))
	check(t, echo(dialProxy(t, proxy)))
	if proxy.Address == old {
		t.Errorf("still at %s", old)
	}
}

func startEchoServer(t *testing.T) string {
	t.Helper()
	listener, err := listenOnFreePort(localhost)
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func dialProxy(t *testing.T, proxy *Proxy) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", proxy.Address)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}

func echo(conn net.Conn) error {
	if _, err := conn.Write([]byte("ping")); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, make([]byte, len("ping")))
	return err
}

func wantBroken(t *testing.T, what string, err error) {
	t.Helper()
	if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("%s: got %v, want a broken connection", what, err)
	}
}
