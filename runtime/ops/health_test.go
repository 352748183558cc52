package ops

import (
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
)

func TestHealth(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := taken.Addr().String()
	if _, err := Serve(address, nil); err == nil {
		t.Error("a busy port was served")
	}
	taken.Close()

	var ready atomic.Bool
	waitsFor := func(reason string) func() error {
		return func() error {
			if ready.Load() {
				return nil
			}
			return errors.New(reason)
		}
	}
	server, err := Serve(address, []func() error{waitsFor("a waits"), func() error { return nil }, waitsFor("c waits")})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusServiceUnavailable, "/other": http.StatusNotFound} {
		response, err := http.Get("http://" + address + path)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%s gave %s, want %d", path, response.Status, want)
		}
	}
	if err := Probe(t.Context(), address); err == nil || err.Error() != "not ready: a waits\nc waits" {
		t.Errorf("while it waits: %v", err)
	}
	ready.Store(true)
	if err := Probe(t.Context(), address); err != nil {
		t.Errorf("once ready: %v", err)
	}
	server.Close()
	if Probe(t.Context(), address) == nil {
		t.Error("a closed server is ready")
	}
}
