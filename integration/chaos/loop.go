package chaos

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// captured are the tables that the sinks write and the source publishes. Each has a copy.
var captured = []string{"rows", "journal"}

// A loop is one run: a keyspace, topics and processes of its own, under load.
type loop struct {
	t *testing.T
	*stage
	node *node
	plan plan
	// name is that of the keyspace, and starts those of the topics and groups.
	name, dir string
	db        *database
	diary     *diary
	processes map[part]*process
	load      *load
	// exits are the times that a process ended unasked.
	exits []string
}

func newLoop(t *testing.T, s *stage, n *node, p plan) *loop {
	l := &loop{t: t, stage: s, node: n, plan: p, name: "c" + strings.ToLower(rand.Text()[:8]), dir: t.TempDir(), processes: map[part]*process{}}
	l.openDiary()
	l.db = &database{node: n, keyspace: l.name}
	t.Cleanup(func() {
		defer l.db.close()
		check(t, l.db.exec(context.Background(), "DROP KEYSPACE IF EXISTS $ks"))
	})
	check(t, l.db.exec(t.Context(), schema()...))
	for _, name := range slices.Concat(p.sinks, []part{source, mirror}) {
		l.processes[name] = l.newProcess(name)
		l.processes[name].start()
	}
	l.startLoad()
	if !l.flows("journal_copy", patience, p.sinks...) {
		t.Fatalf("no record went round the loop\n%s", l.describe())
	}
	return l
}

func (l *loop) openDiary() {
	file, err := os.CreateTemp("", fmt.Sprintf("cqlflow-chaos-%d-*.log", l.plan.seed))
	check(l.t, err)
	l.diary = &diary{file: file}
	l.note("%s", l.plan)
	l.t.Cleanup(func() {
		check(l.t, file.Close())
		if !l.t.Failed() {
			check(l.t, os.Remove(file.Name()))
			return
		}
		text, _ := os.ReadFile(file.Name())
		l.t.Logf("the faults and all that the processes printed are in %s, which ends:\n%s", file.Name(), text[max(0, len(text)-4000):])
	})
}

func (l *loop) note(format string, args ...any) {
	l.diary.note("***", fmt.Appendf(nil, format, args...))
}

func (l *loop) group(of part) string       { return l.name + "-" + string(of) }
func (l *loop) input(sink part) string     { return l.group(sink) + "-in" }
func (l *loop) letters(of part) string     { return l.group(of) + "-letters" }
func (l *loop) output(table string) string { return l.name + "-" + table }
func (l *loop) stateDirectory() string     { return filepath.Join(l.dir, "state") }

func (l *loop) brokerOf(process part) broker {
	if broker, ok := brokerOf[process]; ok {
		return l.brokers[broker]
	}
	return l.brokers[l.plan.output]
}

// newProcess writes a process's file, and makes its topics.
func (l *loop) newProcess(name part) *process {
	s := l.brokerOf(name).settings(name != source || l.plan.merge)
	maps.Copy(s, settings{"name": l.group(name), "queryExecutionTimeout": 3, "retry.initialInterval": "100ms", "retry.maxInterval": "1s"})
	if name == source {
		l.configureSource(s)
	} else {
		l.configureSink(name, s)
	}
	p := &process{t: l.t, name: string(name), file: filepath.Join(l.dir, string(name)+".json"), diary: l.diary}
	if name == source && os.Geteuid() == 0 && slices.ContainsFunc(l.plan.steps, func(s step) bool { return s.fault == readOnlyState }) {
		p.wrapper = []string{"setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"} // so that permissions bind root too
	}
	check(l.t, os.WriteFile(p.file, encode(s), 0o600))
	l.t.Cleanup(func() { p.kill() })
	return p
}

func (l *loop) createTopic(process part, topic string, partitions int, group string) {
	check(l.t, persist(l.t.Context(), func() error { return l.brokerOf(process).createTopic(l.t, topic, partitions, group) }))
}

func (l *loop) section(topic, table string) string {
	return "topic." + topic + "." + l.name + "." + table + "."
}

func (l *loop) configureSink(name part, s settings) {
	_, port, err := net.SplitHostPort(l.node.sinkProxy.Address)
	check(l.t, err)
	s["contactPoints"], s["port"], s["connectionPoolLocalSize"] = nodeIPs, port, 2
	if _, ok := l.brokerOf(name).(*pulsarBroker); ok {
		s["sourceSubscriptionName"] = l.group(name)
	}
	s["deadLetterTopic"] = l.letters(name)
	l.createTopic(name, l.letters(name), 1, "")
	if name == mirror {
		for _, table := range captured {
			s[l.section(l.output(table), table+"_copy")+"mapping"] = "mirror"
		}
		return
	}
	l.createTopic(name, l.input(name), 3, l.group(name))
	rows, journal := l.section(l.input(name), "rows"), l.section(l.input(name), "journal")
	s[rows+"mapping"], s[rows+"nullToUnset"] = "auto", false
	s[journal+"mapping"], s[journal+"filter"] = "owner=key.owner, id=key.id, step=value.step, n=value.n", "header.kind == 'write'"
	if l.plan.times == publishTimes {
		s["writeTime"] = "publish"
	}
}

func (l *loop) configureSource(s settings) {
	maps.Copy(s, settings{
		"contactPoints": l.node.sourceProxy.Address, "cdc.directory": l.node.CDCDirectory(), "cdc.stateDirectory": l.stateDirectory(),
		"cdc.topicPrefix": l.name, "cdc.read": l.plan.read, "cdc.partitions": 2,
		"cdc.backfill": false, // so that only the log can account for a row
	})
	for _, table := range captured {
		l.createTopic(source, l.output(table), 2, l.group(mirror))
		s[l.section(l.output(table), table)+"content"] = "change"
	}
	if l.plan.merge {
		s["cdc.dedup"] = "merge"
	}
	if l.plan.avro {
		s["cdc.format"] = "avro"
	}
	if l.plan.transactional {
		s["kafka.transactional"] = true
	}
}

// await polls for up to a time. Meanwhile it starts any process that has ended unasked, as systemd would.
func (l *loop) await(limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); ; time.Sleep(100 * time.Millisecond) {
		for _, p := range l.processes {
			if p.ended() {
				l.noteExit(p)
				p.start()
			}
		}
		if done() {
			return true
		}
		if time.Now().After(deadline) {
			return false
		}
	}
}

func (l *loop) noteExit(p *process) {
	l.exits = append(l.exits, fmt.Sprintf("%s ended with %s:\n%s", p.name, p.cmd.ProcessState, p.printed))
}

func (l *loop) wait(d time.Duration) { l.await(d, func() bool { return false }) }

// flows says whether new records for some sinks reach a table, through what are likely to be all partitions.
func (l *loop) flows(table string, limit time.Duration, sinks ...part) bool {
	var owners []string
	for _, sink := range sinks {
		probes := l.load.feeds[sink].newProbes(12)
		l.load.feeds[sink].sendProbes(probes)
		owners = append(owners, probes...)
	}
	return l.await(limit, func() bool { return l.db.holds(l.t.Context(), table, owners...) })
}

func (l *loop) describe() string {
	var text strings.Builder
	for _, p := range l.processes {
		fmt.Fprintf(&text, "%s: %+v\n", p.name, p.status())
	}
	return text.String()
}
