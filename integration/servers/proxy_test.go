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
