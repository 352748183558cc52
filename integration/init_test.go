package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"cqlflow/integration/servers"
)

// A newcomer types commands in a home directory of their own.
type newcomer struct {
	*job
	home    string
	environ []string
}

func (j *job) asNewcomer() *newcomer {
	home := j.t.TempDir()
	return &newcomer{j, home, []string{"HOME=" + home, "CQLFLOW_CFG_HTTP_ADDRESS=off"}}
}

func (n *newcomer) start(args ...string) *process {
	cmd := exec.Command(program(n.t), args...)
	cmd.Dir, cmd.Env = n.home, n.environ
	return startCommand(n.t, cmd)
}

// init saves what init prints as first.yaml, giving it only the addresses, and returns that.
func (n *newcomer) init(kind, table string, node *servers.Cassandra, more ...string) string {
	args := []string{"init", kind, n.name + "." + table, "--cassandra", node.Address}
	switch b := n.broker.(type) {
	case *kafkaBroker:
		args = append(args, "--kafka", b.address)
	case *pulsarBroker:
		args = append(args, "--pulsar", b.server.ServiceURL, "--set", "pulsar.adminUrl="+b.server.AdminURL)
	}
	file := n.start(append(args, more...)...).wait(0)
	check(n.t, os.WriteFile(filepath.Join(n.home, "first.yaml"), []byte(file), 0o600))
	return file
}

func (n *newcomer) check(code int) string {
	n.t.Helper()
	return n.start("check", "first.yaml", "--timeout", patience.String()).wait(code)
}

func TestFromInitToASink(t *testing.T) {
	inParallel(t, func(t *testing.T, m mode, node *servers.Cassandra) {
		n := newJob(t, m, node).asNewcomer()
		table, counts := "O"+n.name, "c"+n.name // which name the topics too
		n.exec(`CREATE TABLE $ks."`+table+`" (id int, "order" text, "Unit price" decimal, "it's" list<text>, PRIMARY KEY (id, "order"))`,
			"CREATE TABLE $ks."+counts+" (id int PRIMARY KEY, n counter)")
		for _, c := range []struct{ table, message, finding string }{
			{table, `{"id": 1, "order": "a", "\"Unit price\"": 9.50, "it's": ["x"]}`, "no problems"},
			{counts, `{"id": 1, "n": 3}`, "it adds to counters"},
		} {
			n.init("sink", c.table, node)
			n.createTopic(t, c.table, 0, "")
			n.send(c.table, msg("", strings.ReplaceAll(c.message, `\"`, "")))
			wantAll(t, n.check(0), c.finding)
			sink := n.start("run", "first.yaml")
			n.awaitRows(sink, `* FROM $ks."`+c.table+`"`, c.message)
			sink.stop()
		}
		wantAll(t, n.start("init", "sink", n.name+"."+strings.ToLower(table), "--cassandra", node.Address).wait(2), "case-sensitive", table)
	})
}

// fromInitToASource deletes from the node's own cdc_raw, so nothing else may be reading that.
func fromInitToASource(j *sourceJob) {
	n, node := j.asNewcomer(), j.node
	table, topic := n.name, n.name+"-changes"
	n.exec("CREATE TABLE $ks.$ks (id int PRIMARY KEY, v text)", "INSERT INTO $ks.$ks (id, v) VALUES (1, 'before')")
	alter := n.expand("ALTER TABLE $ks.$ks WITH cdc = true;")
	file := n.init("source", table, node)
	wantAll(n.t, file, alter, node.CDCDirectory())
	wantAll(n.t, n.check(2), alter)
	n.exec(alter)
	wantAll(n.t, n.check(0), "no problems")

	source := n.start("run", "first.yaml")
	awaitOutput(n.t, source, "source started")
	n.exec("INSERT INTO $ks.$ks (id, v) VALUES (2, 'after')")
	eventually(n.t, "the old row and the change to be published", func() bool {
		source.output()
		if !n.topicExists(topic) {
			return false
		}
		published := transcribe(n.readAll(n.t, topic))
		return strings.Contains(published, `{"v":"before"}`) && strings.Contains(published, `{"v":"after"}`)
	})
	wantAll(n.t, n.check(0), "no problems") // beside the source, which holds its locks
	source.stop()
}
