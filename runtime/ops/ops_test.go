package ops

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
)

const hostile = "<script>\x1b[2J\n\"\xff"

// everything is a sink and a source that have every part of a status.
func everything(text string) []Pipeline {
	h := &Histogram{Count: 4, Sum: 10, AtMost: map[float64]uint64{1: 1, 4: 4}}
	return []Pipeline{{
		Name: "in" + text, Kind: "sink", Broker: "kafka", State: Stuck, Reason: "waiting" + text, LagSeconds: 61.5, Failed: 2,
		Backlog: map[string]int64{"orders" + text: 30},
		Routes:  []Route{{Topic: "orders" + text, Table: "shop.orders" + text, Records: 10, Failed: 2, DeadLettered: 1, BatchRows: h, WriteSeconds: h}},
		Errors:  []Error{{Time: time.Now(), Count: 2, Message: "not an int" + text, Detail: "action: dropped" + text}},
	}, {
		Name: "out", Kind: "source", Broker: "pulsar", State: Running,
		Routes:   []Route{{Topic: "changes", Table: "shop.orders", Records: 5}},
		Merge:    &Merge{Duplicates: 9, Damaged: 4, ReadersExpected: 3, ReadersAlive: 2, Readers: []Reader{{Name: "db3" + text, Heard: time.Now().Add(-time.Minute)}}},
		CDCRaw:   &CDCRaw{UsedBytes: 1 << 30, LimitBytes: 4 << 30},
		Backfill: []Backfill{{Table: "shop.orders" + text, State: "running", Rows: 40, Progress: 0.25}},
	}}
}

func monitorOf(t *testing.T, pipelines ...Pipeline) *Monitor {
	var snapshots []func() Pipeline
	for _, p := range pipelines {
		snapshots = append(snapshots, func() Pipeline {
			fresh := p
			fresh.Routes = slices.Clone(p.Routes)
			return fresh
		})
	}
	return NewMonitor(t.Context(), "v1", snapshots)
}

func request(m *Monitor, method, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	newHandler(m).ServeHTTP(response, httptest.NewRequest(method, path, nil))
	return response
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("missing %q in:\n%s", part, text)
		}
	}
}

func TestMetrics(t *testing.T) {
	text := request(monitorOf(t, append(everything(""), everything(hostile)...)...), "GET", "/metrics").Body.String()
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v %v", err, problems)
	}
	wantAll(t, text, `cqlflow_ready{pipeline="in"} 0`, `cqlflow_ready{pipeline="out"} 1`, `cqlflow_ready{pipeline="out#2"} 1`,
		`cqlflow_lag_seconds{pipeline="in"} 61.5`, `cqlflow_backlog_records{pipeline="in",topic="orders"} 30`,
		`cqlflow_records_total{pipeline="in",table="shop.orders",topic="orders"} 10`,
		`cqlflow_failures_total{pipeline="in",table="shop.orders",topic="orders"} 2`,
		`cqlflow_dead_letters_total{pipeline="in",table="shop.orders",topic="orders"} 1`,
		`cqlflow_batch_size_bucket{pipeline="in",table="shop.orders",topic="orders",le="4"} 4`,
		`cqlflow_duplicates_dropped_total{pipeline="out"} 9`, `cqlflow_log_damage_total{pipeline="out"} 4`, `cqlflow_readers_alive{pipeline="out"} 2`,
		`cqlflow_backfill_progress_ratio{pipeline="out",table="shop.orders"} 0.25`, `cqlflow_cdc_raw_time_left_seconds{pipeline="out"} +Inf`)

	full := Pipeline{Name: "full", Kind: "source", CDCRaw: &CDCRaw{UsedBytes: 9, LimitBytes: 8}}
	wantAll(t, request(monitorOf(t, full), "GET", "/metrics").Body.String(), `cqlflow_cdc_raw_time_left_seconds{pipeline="full"} 0`)
}

func TestHealth(t *testing.T) {
	for state, want := range map[State]string{
		Running: "200 200 ok\n", Starting: "200 503 b is starting: why\n", Stuck: "200 503 b is stuck: why\n",
		Restarting: "200 503 b is restarting: why\n", Failed: "503 503 b has failed: why\n",
	} {
		m := monitorOf(t, Pipeline{Name: "a", State: Running}, Pipeline{Name: "b", State: state, Reason: "why"})
		ready := request(m, "GET", "/readyz")
		if got := fmt.Sprintf("%d %d %s", request(m, "GET", "/healthz").Code, ready.Code, ready.Body); got != want {
			t.Errorf("%s: got %q, want %q", state, got, want)
		}
	}
}

func TestPagesAreReadOnlyAndConfined(t *testing.T) {
	m := monitorOf(t, everything(hostile)...)
	for path, kind := range map[string]string{"/": "text/html", "/page.js": "javascript", "/page.css": "text/css", "/icon.svg": "image/svg", "/status": "json"} {
		response := request(m, "GET", path)
		wantAll(t, fmt.Sprint(response.Code, response.Header()), "200 ", kind, "default-src 'none'", "nosniff")
		if code := request(m, "POST", path).Code; code != http.StatusMethodNotAllowed {
			t.Errorf("POST %s gave %d", path, code)
		}
	}
	if code := request(m, "GET", "/other").Code; code != http.StatusNotFound {
		t.Errorf("/other gave %d", code)
	}
}

func TestLoopbackRefusesForeignHosts(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address, m := taken.Addr().String(), monitorOf(t)
	if _, err := Serve(address, m); err == nil {
		t.Error("a busy port was served")
	}
	taken.Close()
	server, err := Serve(address, m)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	for host, want := range map[string]int{address: 200, "localhost": 200, "LOCALHOST:1": 200, "[::1]:9640": 200, "other.example": 403, "localhost.example:9640": 403} {
		r, _ := http.NewRequest(http.MethodGet, "http://"+address+"/status", nil)
		r.Host = host
		response, err := direct.Do(r)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("%s gave %d, want %d", host, response.StatusCode, want)
		}
	}
}

func TestFetchRefusesWhatItCannotRead(t *testing.T) {
	for body, want := range map[string]string{`{"format": 2, "pipelines": 1}`: "format 2", "<html>": "not with the status", "{}": "not with the status"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
		_, err := Fetch(t.Context(), server.URL)
		wantAll(t, fmt.Sprint(err), want)
		server.Close()
	}
}

func TestText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		status := monitorOf(t, everything("")...).Status()
		status.Host = "db1"
		const want = `cqlflow v1 on db1, up 0s

in, a sink on kafka, is stuck: waiting
  rate 0.0/s   lag 1m2s   backlog 30   failed 2   retries 0   restarts 0
  ROUTE                   RATE    RECORDS   FAILED   DEAD LETTERS
  orders -> shop.orders   0.0/s   10        2        1
  recent errors and warnings:
    0s ago: not an int (action: dropped) [2 times]

out, a source on pulsar, is running
  rate 0.0/s   lag 0s   failed 0   retries 0   restarts 0
  ROUTE                    RATE    RECORDS   FAILED   DEAD LETTERS
  shop.orders -> changes   0.0/s   5         0        0
  cdc_raw: 1024 of 4096 MiB used (25%)
  readers: 2 of 3 alive
    db3 was last heard 1m0s ago
  duplicates dropped: 9
  backfill of shop.orders: running, 25%, 40 rows
`
		if got := status.Text(); got != want {
			t.Errorf("got\n%s", got)
		}
		if got := monitorOf(t, everything(hostile)...).Status().Text(); strings.Contains(got, "\x1b") || strings.Count(got, "\n") != strings.Count(want, "\n") {
			t.Errorf("text steered the terminal:\n%q", got)
		}
	})
}

func TestRatesAndHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		m := NewMonitor(t.Context(), "v1", []func() Pipeline{func() Pipeline {
			seconds := min(int64(time.Since(began).Seconds()), 400)
			return Pipeline{Records: 100 * seconds, LagSeconds: float64(seconds), Routes: []Route{{Topic: "a", Records: 70 * seconds}, {Topic: "b"}}}
		}})
		time.Sleep(400 * time.Second)
		synctest.Wait()
		p := m.Status().Pipelines[0]
		h := p.History
		if got := fmt.Sprint(p.Rate, p.Routes[0].Rate, p.Routes[1].Rate, len(h.Rate), h.Rate[0], h.LagSeconds[0], h.LagSeconds[historyLength-1]); got != "100 70 0 300 100 101 400" {
			t.Errorf("got %s", got)
		}
		time.Sleep(6 * time.Second)
		if rate := m.Status().Pipelines[0].Rate; rate != 0 {
			t.Errorf("the rate is %g while idle", rate)
		}
	})
}

func TestJournal(t *testing.T) {
	var journal Journal
	var written bytes.Buffer
	log := journal.Tap(slog.New(slog.NewTextHandler(&written, &slog.HandlerOptions{Level: slog.LevelError})))
	for i := range 100 {
		log.Error(fmt.Sprint(i, strings.Repeat("é", 5000)))
		log.With("topic", "t").Warn(fmt.Sprintf("orders/0@%d: too large", i), "try", i)
		log.Info("all is well")
	}
	recent := journal.Recent()
	if first := recent[0]; len(recent) != maxErrors || first.Count != 100 || !first.Warning || first.Detail != "try: 99, topic: t" {
		t.Errorf("%d entries, the first %+v", len(recent), first)
	}
	if second := recent[1]; !strings.HasPrefix(second.Message, "99é") || len(second.Message) > maxErrorBytes+10 || second.Warning {
		t.Errorf("the second is %+v", second)
	}
	if lines := strings.Count(written.String(), "\n"); lines != 100 {
		t.Errorf("the log has %d lines, want its errors alone", lines)
	}
}

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"Köln 東京 'a' 👩\u200d🔧":   "Köln 東京 'a' 👩\u200d🔧",
		"a\nb\tc\x00\x1b[2J\x7f": `a\nb\tc\x00\x1b[2J\x7f`,
		"\u009b\u2028\u202e":     `\u009b\u2028\u202e`,
		"\x9b":                   "\uFFFD",
	} {
		if got := Printable(text); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}
