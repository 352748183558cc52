package integration

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"cqlflow/integration/servers"
)

// A served process is one whose endpoints a test reads.
type served struct {
	*process
	address string
}

func runServed(t *testing.T, args ...string) served {
	address, err := servers.FreeAddress()
	check(t, err)
	p := startProcess(t, "", append([]string{"run", "--set", "http.address=" + address}, args...)...)
	awaitOutput(t, p, "serving the status page")
	return served{p, address}
}

// get returns the status code and the body, as in "200 ok".
func (s served) get(path string) string {
	s.t.Helper()
	s.output()
	response, err := http.Get("http://" + s.address + path)
	check(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(s.t, err)
	return strconv.Itoa(response.StatusCode) + " " + string(body)
}

func (s served) awaitReadiness(part string) {
	s.t.Helper()
	eventually(s.t, "/readyz to say "+part, func() bool { return strings.Contains(s.get("/readyz"), part) })
}

// metric returns the sum of a metric's series that have all the labels, or -1 if there is none.
func (s served) metric(name string, labels ...string) float64 {
	s.t.Helper()
	sum := -1.0
	for line := range strings.Lines(s.get("/metrics")) {
		series, text, _ := strings.Cut(line, "} ")
		matches := strings.HasPrefix(series, "cqlflow_"+name+"{")
		for _, label := range labels {
			matches = matches && strings.Contains(series, label)
		}
		if matches {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			check(s.t, err)
			sum = max(sum, 0) + value
		}
	}
	return sum
}

func (s served) awaitMetric(want float64, name string, labels ...string) {
	s.t.Helper()
	eventually(s.t, name+" to be "+strconv.FormatFloat(want, 'f', -1, 64), func() bool { return s.metric(name, labels...) == want })
}

func (s served) awaitAbove(least float64, name string, labels ...string) {
	s.t.Helper()
	eventually(s.t, name+" to rise", func() bool { return s.metric(name, labels...) > least })
}
