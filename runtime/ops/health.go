// Package ops tells operators and orchestrators how a running process is doing.
package ops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

const requestTime = 5 * time.Second

// Serve answers /healthz while the process lives, and /readyz while every check returns nil.
func Serve(address string, checks []func() error) (io.Closer, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		var err error
		for _, check := range checks {
			err = errors.Join(err, check())
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: requestTime}
	go func() { _ = server.Serve(listener) }() // it returns when closed
	return server, nil
}

// Probe returns why the process that serves at address is not ready, or nil if it is.
func Probe(ctx context.Context, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/readyz", nil)
	if err != nil {
		return err
	}
	client := http.Client{Timeout: requestTime, Transport: &http.Transport{}} // with no proxy
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	return fmt.Errorf("not ready: %s", strings.TrimSpace(string(reason)))
}
