package ops

import (
	"embed"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	requestTime = 5 * time.Second
	// contentPolicy lets the page use its own files alone, and keeps its script from ever parsing markup.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

//go:embed page
var page embed.FS

// Serve serves the health, the metrics, the status and its page until it is closed.
func Serve(address string, m *Monitor) (io.Closer, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	handler := newHandler(m)
	if listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		handler = localOnly(address, handler)
	}
	server := &http.Server{
		Handler: handler, ReadTimeout: requestTime, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	go func() { _ = server.Serve(listener) }() // it returns when closed
	return server, nil
}

func newHandler(m *Monitor) http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET /healthz", health(m, func(s State) bool { return s != Failed }))
	routes.Handle("GET /readyz", health(m, func(s State) bool { return s == Running }))
	routes.Handle("GET /metrics", metricsHandler(m))
	routes.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(m.Status()) // the client has gone
	})
	for path, name := range map[string]string{"{$}": "index.html", "page.css": "page.css", "page.js": "page.js", "icon.svg": "icon.svg"} {
		routes.HandleFunc("GET /"+path, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, page, "page/"+name) })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		routes.ServeHTTP(w, r)
	})
}

// health answers 503, with a line for each pipeline whose state is not good, if there is one.
func health(m *Monitor, good func(State) bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		var reasons []string
		for _, p := range m.Status().Pipelines {
			if !good(p.State) {
				reasons = append(reasons, Printable(p.Name+" "+p.condition()))
			}
		}
		if reasons != nil {
			http.Error(w, strings.Join(reasons, "\n"), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

// localOnly keeps out a web page whose own host name has been pointed at this machine.
func localOnly(address string, next http.Handler) http.Handler {
	hostOf := func(address string) string { return strings.ToLower((&url.URL{Host: address}).Hostname()) }
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if host := hostOf(r.Host); host != "localhost" && host != hostOf(address) && !net.ParseIP(host).IsLoopback() {
			http.Error(w, "http.address is on loopback, so only requests for localhost are answered", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
