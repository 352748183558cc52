package integration

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cqlflow/integration/servers"
)

// A sourceJob is one source's file, with a keyspace, topics and a state directory of its own.
type sourceJob struct {
	*job
	node  *servers.Cassandra
	state string
}

func newSourceJob(t testing.TB, m mode, node *servers.Cassandra) *sourceJob {
	j := &sourceJob{job: newJob(t, m, node), node: node, state: t.TempDir()}
	j.wrapper = map[string]any{"name": j.name}
	maps.DeleteFunc(j.configs, func(key string, _ any) bool { return strings.HasSuffix(key, ".ms") }) // a consumer's
	j.set("cdc.directory", node.CDCDirectory()).set("cdc.stateDirectory", j.state).set("cdc.topicPrefix", j.name)
	j.set("cdc.backfill", false) // so that only the log can account for a row
	if broker, ok := j.broker.(*pulsarBroker); ok {
		j.set("pulsar.adminUrl", broker.server.AdminURL)
	}
	return j
}

// capture gives a table a section, and returns its topic. Settings come as name, value, name, value.
func (j *sourceJob) capture(topic, table, content string, settings ...any) string {
	topic = j.name + "-" + topic
	prefix := "topic." + topic + "." + j.name + "." + table + "."
	j.set(prefix+"content", content)
	for pair := range slices.Chunk(settings, 2) {
		j.set(prefix+pair[0].(string), pair[1])
	}
	return topic
}

func (j *sourceJob) launch() *process {
	j.t.Helper()
	p := startProcess(j.t, "", "run", j.file())
	awaitOutput(j.t, p, "source started")
	return p
}

// awaitLogged returns once all the writes so far can be read from the log, and would outlast a kill.
func (j *sourceJob) awaitLogged() {
	j.t.Helper()
	probe := &sourceJob{job: &job{t: j.t, name: j.name, wrapper: j.wrapper, configs: maps.Clone(j.configs)}}
	maps.DeleteFunc(probe.configs, func(key string, _ any) bool { return strings.HasPrefix(key, "topic.") || key == "cdc.include" })
	probe.set("cdc.directory", j.node.CDCDirectory())
	probe.capture("probe", "probe", "change")
	stamp := fmt.Sprint(time.Now().UnixNano())
	j.exec("CREATE TABLE IF NOT EXISTS $ks.probe (id bigint PRIMARY KEY) WITH cdc = true")
	tail := startProcess(j.t, "", "tail", probe.file(), "--from-now")
	awaitOutput(j.t, tail, "source started")
	j.exec("INSERT INTO $ks.probe (id) VALUES (" + stamp + ")")
	awaitOutput(j.t, tail, stamp)
	tail.stop()
}

// finish stops a source, if one is given, and has another publish whatever is left.
func (j *sourceJob) finish(running *process) {
	j.t.Helper()
	j.awaitLogged()
	if running != nil {
		running.stop()
	}
	cqlflow(j.t, 0, "run", j.file(), "--until-idle", "200ms")
}

// closeSegment makes the node complete the segment that it is writing, as it does on any DROP TABLE.
func (j *sourceJob) closeSegment() {
	j.exec("CREATE TABLE $ks.scrap (id int PRIMARY KEY)", "DROP TABLE $ks.scrap")
}

// completedSegments returns the segments that the node has finished with, and left for a reader to delete.
func completedSegments(t testing.TB, directory string) (segments []string) {
	indexes, err := filepath.Glob(filepath.Join(directory, "*_cdc.idx"))
	check(t, err)
	for _, index := range indexes {
		if text, _ := os.ReadFile(index); strings.Contains(string(text), "COMPLETED") {
			segments = append(segments, strings.TrimSuffix(index, "_cdc.idx")+".log")
		}
	}
	return segments
}

func (j *sourceJob) awaitDrained(source *process) {
	j.t.Helper()
	eventually(j.t, "cdc_raw to drain", func() bool {
		source.output()
		return len(completedSegments(j.t, j.configs["cdc.directory"].(string))) == 0
	})
}

// mirrorDirectory returns a directory that gains a hard link to each new file in cdc_raw, so that a
// second source can follow the same node.
func mirrorDirectory(t testing.TB, directory string) string {
	mirror, linked, done := t.TempDir(), map[string]bool{}, make(chan struct{})
	link := func() {
		files, _ := os.ReadDir(directory)
		for _, file := range files {
			if name := file.Name(); !linked[name] && !file.IsDir() {
				linked[name] = true
				if err := os.Link(filepath.Join(directory, name), filepath.Join(mirror, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
					t.Error(err)
				}
			}
		}
	}
	link()
	go func() {
		defer close(done)
		for ; t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
			link()
		}
	}()
	t.Cleanup(func() { <-done })
	return mirror
}

// transcript gives a topic's messages, one to a line.
func (j *sourceJob) transcript(topic string) string { return transcribe(j.readAll(j.t, topic)) }

func transcribe(messages []message) string {
	var lines strings.Builder
	for _, m := range messages {
		fmt.Fprintf(&lines, "%s %s %v\n", m.key, m.value, m.headers)
	}
	return lines.String()
}

func wantInOrder(t testing.TB, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Errorf("missing %s, or it is out of order, in:\n%.6000s", part, text)
			return
		}
	}
}
