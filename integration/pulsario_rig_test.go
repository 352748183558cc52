package integration

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"cqlflow/integration/servers"
)

var onPulsarIO = mode{"pulsar-io", onPulsar.broker, func(t testing.TB, j *job) instance { return createSink(t, j) }}

func init() { everyMode = append(everyMode, onPulsarIO) }

// quickJVM halves the CPU time of an instance's start.
const quickJVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

var buildArchive = sync.OnceValues(func() (string, error) {
	binary, err := servers.Program()
	if err != nil {
		return "", err
	}
	classpath, err := servers.PulsarClasspath(context.Background())
	if err != nil {
		return "", err
	}
	path := binary + ".nar"
	_, err = servers.Run(exec.Command("go", "run", "cqlflow/runtime/pulsario/shim", "-classpath", classpath, "-o", path,
		runtime.GOOS+"-"+runtime.GOARCH+"="+binary))
	return path, err
})

// archive returns $CQLFLOW_TEST_NAR, or else a NAR that holds the binary under test.
func archive(t testing.TB) string {
	if path := os.Getenv("CQLFLOW_TEST_NAR"); path != "" {
		return path
	}
	path, err := buildArchive()
	check(t, err)
	return path
}

// workerDir is the folder of the shared Pulsar, where its worker keeps logs and built-in archives.
func workerDir(t testing.TB) string {
	dir := cmp.Or(servers.SharedPulsar(t).Dir, os.Getenv("CQLFLOW_TEST_PULSAR_DIR"))
	if dir == "" {
		t.Fatal("with CQLFLOW_TEST_PULSAR, set CQLFLOW_TEST_PULSAR_DIR to the folder that holds its logs, connectors and bin")
	}
	return dir
}

// A hostedSink is a sink on the shared Pulsar's worker.
type hostedSink struct {
	t      testing.TB
	server *servers.Pulsar
	name   string
	logs   string // the folder
	// failures is how many times the test expects an instance to have failed.
	failures int
}

var clientChatter = regexp.MustCompile(`(?m)^.* INFO +org\.apache\.pulsar\.(client|common).*\n`)

// createSink submits the job's file with the real pulsar-admin. Flags, if any, must name the archive.
func createSink(t testing.TB, j *job, flags ...string) *hostedSink {
	t.Helper()
	// A name of its own, as the worker keeps a deleted sink's archive and then refuses the name.
	s := &hostedSink{t: t, server: servers.SharedPulsar(t), name: j.name + "-" + strings.ToLower(rand.Text()[:4])}
	s.logs = filepath.Join(workerDir(t), "logs/functions/public/default", s.name)
	t.Cleanup(func() {
		if t.Failed() {
			text := clientChatter.ReplaceAllString(s.text(), "")
			t.Logf("sink %s:\n%s", s.name, text[max(0, len(text)-6000):])
		}
		s.rest(http.MethodDelete, "") // unless the test has deleted it
	})
	if len(flags) == 0 {
		flags = []string{"--archive", archive(t)}
	}
	j.wrapper["runtimeFlags"] = quickJVM
	s.admin("create", append([]string{"--sink-config-file", j.file()}, flags...)...)
	return s
}

func (s *hostedSink) admin(command string, flags ...string) string {
	s.t.Helper()
	printed, err := s.server.Admin(append([]string{"sinks", command, "--name", s.name}, flags...)...)
	check(s.t, err)
	return printed
}

func (s *hostedSink) rest(method, path string) (int, string) {
	s.t.Helper()
	return fetch(s.t, method, s.server.AdminURL+"/admin/v3/sinks/public/default/"+s.name+path)
}

func fetch(t testing.TB, method, url string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequest(method, url, nil)
	check(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(reply)
}

// log is what one instance has logged, over all its restarts.
func (s *hostedSink) log(instance int) string {
	text, _ := os.ReadFile(filepath.Join(s.logs, fmt.Sprintf("%s-%d.log", s.name, instance)))
	return string(text) // empty until it has started
}

func (s *hostedSink) text() string { return s.log(0) + s.log(1) }

var instanceFailed = regexp.MustCompile(`Fatal exception occurred in the instance|Uncaught exception in Java Instance\n[^\n]*`)

func (s *hostedSink) countFailures() (n int) {
	for _, failure := range instanceFailed.FindAllString(s.text(), -1) {
		if !strings.Contains(failure, "InterruptedException") { // which is how Pulsar stops one
			n++
		}
	}
	return n
}

func (s *hostedSink) output() string {
	s.t.Helper()
	if s.countFailures() > s.failures {
		s.t.Fatal("the instance failed")
	}
	return s.text()
}

// awaitFailure expects one more failure, and waits for it.
func (s *hostedSink) awaitFailure() {
	s.t.Helper()
	s.failures++
	eventually(s.t, "the instance to fail", func() bool { return s.countFailures() >= s.failures })
}

func (s *hostedSink) awaitStarts(n int) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint(n, " starts"), func() bool { return strings.Count(s.output(), `msg="sink started"`) >= n })
}

var processIDs = regexp.MustCompile(`running under Pulsar IO.* pid=(\d+) jvm=(\d+)`)

// processes returns the ids of the first instance's latest child and JVM.
func (s *hostedSink) processes() (child, jvm int) {
	s.t.Helper()
	var starts [][]string
	eventually(s.t, "the child to start", func() bool {
		s.output()
		starts = processIDs.FindAllStringSubmatch(s.log(0), -1)
		return starts != nil
	})
	child, _ = strconv.Atoi(starts[len(starts)-1][1])
	jvm, _ = strconv.Atoi(starts[len(starts)-1][2])
	return child, jvm
}

// awaitExit takes a zombie for ended, as not every container has an init that reaps orphans.
func awaitExit(t testing.TB, pid int) {
	t.Helper()
	eventually(t, fmt.Sprint("process ", pid, " to end"), func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
	})
}

func (s *hostedSink) stop() {
	s.t.Helper()
	child, _ := s.processes()
	if status, reply := s.rest(http.MethodPost, "/stop"); status >= 300 {
		s.t.Fatalf("stopping: %d %s", status, reply)
	}
	awaitExit(s.t, child)
	s.output()
	// By then the instance's own log is closed.
	stopped := regexp.MustCompile(`msg="sink stopped" name=` + s.name)
	eventually(s.t, "the sink to say that it has stopped", func() bool {
		logs, err := filepath.Glob(filepath.Join(workerDir(s.t), "*.log"))
		check(s.t, err)
		return stopped.MatchString(s.text()) || slices.ContainsFunc(logs, func(log string) bool { return stopped.Match(fileContent(s.t, log)) })
	})
}

func (s *hostedSink) kill() {
	s.t.Helper()
	child, jvm := s.processes()
	check(s.t, syscall.Kill(jvm, syscall.SIGKILL))
	s.rest(http.MethodPost, "/stop") // or the worker would start it again
	awaitExit(s.t, child)
}

// subscriptionOf returns the broker's view of a job's subscription to a topic without partitions.
func subscriptionOf(j *job, topic string) (subscription struct {
	Type      string
	Consumers []struct {
		ConsumerName                    string
		MsgOutCounter, AvailablePermits int
	}
}) {
	var stats struct{ Subscriptions map[string]json.RawMessage }
	check(j.t, json.Unmarshal(j.broker.(*pulsarBroker).admin(j.t, http.MethodGet, topic+"/stats", ""), &stats))
	if found := stats.Subscriptions[j.name]; found != nil {
		check(j.t, json.Unmarshal(found, &subscription))
	}
	return subscription
}
