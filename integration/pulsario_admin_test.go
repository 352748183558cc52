package integration

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	java "cqlflow/integration/javaclient"
	"cqlflow/integration/servers"
)

// oddTopics gives a job the messages that Pulsar's stock consumer cannot all take. Rows 1 and 2 of
// $ks.t are there to be deleted.
type oddTopics struct {
	*job
	pairs, records java.Producer
}

func newOddTopics(j *job) *oddTopics {
	const record = `{"type": "record", "name": "R", "fields": [{"name": "a", "type": "string"}]}`
	j.exec("CREATE TABLE $ks.t (id int PRIMARY KEY, a text)", "INSERT INTO $ks.t (id, a) VALUES (1, 'x')", "INSERT INTO $ks.t (id, a) VALUES (2, 'x')")
	url := servers.SharedPulsar(j.t).ServiceURL
	o := &oddTopics{
		job:     j,
		pairs:   java.Producer{ServiceURL: url, Topic: j.topic("pairs", 0), Schema: java.Separated(java.Int32, java.Avro(record))},
		records: java.Producer{ServiceURL: url, Topic: j.topic("records", 0), Schema: java.Avro(record), Unbatched: true},
	}
	for _, topic := range j.topics {
		j.section(topic, "t", "id=key, a=value.a")
	}
	return o
}

func (o *oddTopics) sendTombstone() {
	o.pairs.Send(o.t, java.Message{Key: "1"}, java.Message{Key: "3", Value: `{"a": "pair"}`})
}
func (o *oddTopics) sendNull() { o.records.Send(o.t, java.Message{Key: "2"}) }
func (o *oddTopics) sendUndecodable() {
	o.records.Send(o.t, java.Message{Key: "4", Value: []byte{0x7e}})
}

// The file is one for the DataStax sink: it names that sink's class and archive, and has no ordering flag.
func TestPulsarIOLifeCycle(t *testing.T) {
	j := newJob(t, onPulsarIO, servers.SharedCassandra(t))
	odd := newOddTopics(j)
	delete(j.wrapper, "retainOrdering")
	j.wrapper["className"], j.wrapper["archive"] = "com.datastax.oss.sink.pulsar.RecordCassandraSinkTask", "cassandra-enhanced-pulsar-sink.nar"
	j.wrapper["timeoutMs"], j.wrapper["secrets"] = 1000, map[string]string{"auth.username": "app"}
	j.set("auth.password", "exposed").set("executableDirectory", t.TempDir())

	j.set("ignoreErrors", "Sometimes").section(odd.pairs.Topic, "t", "id=key, b=value.a")
	sink := createSink(t, j, "--archive", archive(t), "--max-redeliver-count", "3")
	sink.awaitFailure()
	for _, key := range []string{"ignoreErrors: ", "topic." + odd.pairs.Topic + "." + j.name + ".t.mapping: "} {
		wantLogged(t, sink.output(), "ERROR", key)
	}

	j.set("ignoreErrors", "None").section(odd.pairs.Topic, "t", "id=key, a=value.a")
	sink.admin("update", "--sink-config-file", j.file(), "--archive", archive(t))
	sink.failures = 1000 // the worker may restart the old one meanwhile
	eventually(t, "the new file to run", func() bool { return strings.Contains(sink.output(), `msg="sink started"`) })
	sink.failures = sink.countFailures()
	odd.sendTombstone()
	odd.sendNull()
	odd.sendUndecodable()
	j.awaitAcknowledged(sink)
	j.wantRows(t, "* FROM $ks.t", `{"id": 3, "a": "pair"}`)
	if letters := j.readAll(t, odd.pairs.Topic+"-"+j.name+"-DLQ"); len(letters) != 1 || string(letters[0].value) != "\x7e" {
		t.Errorf("dead letters: %v, want the undecodable one", letters)
	}
	if got := subscriptionOf(j, odd.pairs.Topic).Type; got != "Shared" {
		t.Errorf("the subscription is %s, want Shared", got)
	}
	log := sink.output()
	wantLogged(t, log, "INFO", "sink started")
	wantLogged(t, log, "WARN", "auth.password: Pulsar logs")
	wantLogged(t, log, "WARN", "timeoutMs: has no effect")
	wantLogged(t, log, "ERROR", "sent to the dead-letter topic")
	sink.awaitMetric("cqlflow_written", "3")
	sink.awaitMetric("cqlflow_dead_lettered", "1")
	if status := sink.status(); !status.Running || status.NumReadFromPulsar != 4 || status.NumWrittenToSink != 4 {
		t.Errorf("status: %+v, want running, with 4 read and written", status)
	}

	child, _ := sink.processes()
	sink.admin("stop")
	awaitExit(t, child)
	odd.records.Send(t, java.Message{Key: "5", Value: `{"a": "later"}`})
	if j.unacknowledged() != 1 {
		t.Error("the record sent to a stopped sink is not waiting for it")
	}
	sink.admin("start")
	j.awaitRows(sink, "a FROM $ks.t WHERE id = 5", `{"a": "later"}`)

	child, _ = sink.processes()
	sink.admin("delete")
	awaitExit(t, child)
	eventually(t, "the subscription to be deleted", func() bool { return subscriptionOf(j, odd.pairs.Topic).Type == "" })
	if left, err := os.ReadDir(j.configs["executableDirectory"].(string)); err != nil || len(left) > 0 {
		t.Errorf("executableDirectory holds %v (%v)", left, err)
	}
}

func wantLogged(t testing.TB, log, level, text string) {
	t.Helper()
	if !regexp.MustCompile(`\] ` + level + ` +function-.*` + regexp.QuoteMeta(text)).MatchString(log) {
		t.Errorf("the instance did not log %q at level %s", text, level)
	}
}

type instanceStatus struct {
	Running                             bool
	NumReadFromPulsar, NumWrittenToSink int
}

func (s *hostedSink) status() instanceStatus {
	var status struct {
		Instances []struct{ Status instanceStatus }
	}
	check(s.t, json.Unmarshal([]byte(s.admin("status")), &status))
	return status.Instances[0].Status
}

func (s *hostedSink) awaitMetric(name, value string) {
	s.t.Helper()
	line := regexp.MustCompile(`(?m)^pulsar_sink_user_metric_+sum\{.*name="` + s.name + `".*metric="` + name + `".*\} ` + value + `\.0\b`)
	eventually(s.t, line.String(), func() bool {
		_, metrics := fetch(s.t, http.MethodGet, s.server.AdminURL+"/metrics/")
		return line.MatchString(metrics)
	})
}

// The archive is a built-in one here, and the pattern matches the dead-letter topic.
func TestPulsarIOStockConsumer(t *testing.T) {
	j := newJob(t, onPulsarIO, servers.SharedCassandra(t))
	odd, deadLetters := newOddTopics(j), j.withDeadLetters()
	j.createTopic(t, deadLetters, 0, j.name)
	delete(j.wrapper, "inputs")
	j.wrapper["topicsPattern"] = "persistent://public/default/" + j.name + "-.*"
	builtIn := filepath.Join(workerDir(t), "connectors", "cqlflow.nar")
	check(t, os.WriteFile(builtIn, fileContent(t, archive(t)), 0o644))
	t.Cleanup(func() { _ = os.Remove(builtIn) })
	if status, reply := fetch(t, http.MethodPost, servers.SharedPulsar(t).AdminURL+"/admin/v3/sinks/reloadBuiltInSinks"); status >= 300 {
		t.Fatal(reply)
	}

	// More records than the JVM holds at once, all with one event time, so that none can be acknowledged early.
	j.exec("CREATE TABLE $ks.many (id int PRIMARY KEY, n int)")
	many := j.name + "-many"
	j.createTopic(t, many, 0, j.name)
	j.topics = append(j.topics, many)
	j.section(many, "many", "id=key, n=value.n")
	messages := append(numbered(40_000, `{"n": 1}`), msg("bad", "{}"))
	for i := range messages {
		messages[i].millis = someTime
	}
	j.send(many, messages...)
	odd.sendTombstone()

	sink := createSink(t, j.set("stockConsumer", true), "--archive", "builtin://cqlflow")
	j.awaitAcknowledged(sink)
	wantLogged(t, sink.output(), "WARN", "stock consumer, because stockConsumer is set")
	j.wantRows(t, "id FROM $ks.t", `{"id": 2}`, `{"id": 3}`)
	j.wantRows(t, "count(*) FROM $ks.many", `{"count": 40000}`)
	eventually(t, "the dead letter to be passed over", func() bool { return j.backlog(t, deadLetters, j.name) == 0 })
	if letters := j.readAll(t, deadLetters); len(letters) != 1 {
		t.Errorf("%d dead letters, want 1", len(letters))
	}

	// Pulsar itself ends the instance at each of these, and neither is lost.
	odd.sendUndecodable()
	sink.awaitFailure()
	if j.unacknowledged() != 1 {
		t.Error("the undecodable record was acknowledged")
	}
	j.broker.(*pulsarBroker).admin(t, http.MethodPost, odd.records.Topic+"/subscription/"+j.name+"/skip/1", "")
	odd.sendNull()
	sink.rest(http.MethodPost, "/restart")
	eventually(t, "the null to end the instance", func() bool { return strings.Contains(sink.text(), "returned by the source cannot be null") })
	sink.rest(http.MethodPost, "/stop")
	cqlflow(t, 0, "run", j.file(), "--until-idle", "200ms")
	j.wantRows(t, "id FROM $ks.t", `{"id": 3}`)
}

// The password comes from the secrets provider, and the guarantee is ATMOST_ONCE.
func TestPulsarIOLocalRun(t *testing.T) {
	j := newLoginJob(t, onPulsarIO, servers.SecureCassandra(t))
	j.exec("CREATE ROLE $ks WITH LOGIN = true AND PASSWORD = '"+canary+"'", "GRANT ALL ON KEYSPACE $ks TO $ks")
	j.wrapper["secrets"], j.wrapper["processingGuarantees"] = map[string]string{"DB_PASSWORD": "elsewhere"}, "ATMOST_ONCE"
	j.set("auth.username", j.name).set("auth.password", "${DB_PASSWORD}").set("log.level", "debug")

	server, topic := servers.SharedPulsar(t), j.topics[0]
	runner := startLocalRun(t, server, "DB_PASSWORD="+canary, "--sink-config-file", j.file(), "--archive", archive(t),
		"--broker-service-url", server.ServiceURL,
		"--secrets-provider-classname", "org.apache.pulsar.functions.secretsprovider.EnvironmentBasedSecretsProvider")
	j.send(topic, msg("a", "1"), msg("b", "bad"))
	j.awaitRows(runner, "id FROM $ks.t", `{"id": "a"}`)
	awaitOutput(t, runner, "dropped")

	child := processIDs.FindStringSubmatch(runner.output())[1]
	for _, name := range []string{"cmdline", "environ"} {
		if text, _ := os.ReadFile("/proc/" + child + "/" + name); strings.Contains(string(text), canary) {
			t.Errorf("the child's %s holds the password", name)
		}
	}

	j.exec("ALTER TABLE $ks.t DROP n")
	j.send(topic, msg("c", "1"))
	awaitOutput(t, runner, "no longer fits its table")
	j.awaitAcknowledged(runner)
	j.wantRows(t, "id FROM $ks.t", `{"id": "a"}`)
	if strings.Contains(runner.output(), canary) {
		t.Error("the password was logged")
	}
}

// startLocalRun runs `pulsar-admin sinks localrun` with one more variable, until the test ends.
func startLocalRun(t *testing.T, server *servers.Pulsar, variable string, flags ...string) *process {
	classpath, err := servers.PulsarClasspath(t.Context())
	check(t, err)
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "client.conf"), []byte("webServiceUrl="+server.AdminURL), 0o600))
	command := servers.JavaTool(t.Context(), append([]string{
		"-cp", classpath, "org.apache.pulsar.admin.cli.PulsarAdminTool", "client.conf", "sinks", "localrun",
	}, flags...)...)
	p := &process{t: t, cmd: command, exited: make(chan struct{})}
	command.Dir, command.Env = dir, append(os.Environ(), variable, "PULSAR_HOME="+workerDir(t), "JAVA_TOOL_OPTIONS="+quickJVM+" -Djava.io.tmpdir="+dir)
	command.Stdout, command.Stderr, command.SysProcAttr = p, p, &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	check(t, command.Start())
	go func() {
		_ = command.Wait() // it is killed
		close(p.exited)
	}()
	t.Cleanup(func() {
		<-p.exited
		if text := p.text(); t.Failed() {
			t.Log(text[max(0, len(text)-6000):])
		}
	})
	return p
}
