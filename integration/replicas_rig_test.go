package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gocql/gocql"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"cqlflow/integration/servers"
)

// replicated returns a job whose keyspace has a replica on each of the trio. Its session goes through the
// first node alone, so that a test chooses who keeps hints.
func (nodes trio) replicated(t *testing.T) *sourceJob {
	j := newSourceJob(t, withoutBroker, nodes[0])
	ip, _, _ := net.SplitHostPort(nodes[0].Address)
	cluster := gocql.NewCluster(nodes[0].Address)
	cluster.Consistency, cluster.ProtoVersion, cluster.Timeout = gocql.LocalQuorum, 4, time.Minute
	cluster.HostFilter, cluster.Logger, cluster.RetryPolicy = gocql.WhiteListHostFilter(ip), log.New(io.Discard, "", 0), slowReads{}
	db, err := cluster.CreateSession()
	check(t, err)
	t.Cleanup(db.Close)
	j.db = db
	j.exec("ALTER KEYSPACE $ks WITH replication = {'class': 'NetworkTopologyStrategy', '" + trioDC + "': 3}")
	return j
}

// inParallel runs a statement for each number from first up to end.
func (j *job) inParallel(first, end int, statement string, values func(i int) []any) {
	j.t.Helper()
	var writers errgroup.Group
	writers.SetLimit(16)
	for i := first; i < end; i++ {
		writers.Go(func() error { return j.persist(j.db.Query(j.expand(statement), values(i)...)) })
	}
	check(j.t, writers.Wait())
}

// persist repeats a write, with one write time, until a quorum has it.
func (j *job) persist(query *gocql.Query) (err error) {
	query.WithTimestamp(time.Now().UnixMicro())
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if err = query.Exec(); err == nil {
			break
		}
	}
	return err
}

// A fleet is one source's file, run beside each of some nodes. Several fleets can follow the same nodes.
type fleet struct {
	*job
	label   string
	flags   [][]string // for each node
	running []*process
	stopped strings.Builder // the logs of processes that have ended
}

// newFleet makes a fleet on the keyspace of a job. Settings come as name, value, name, value.
func newFleet(of *job, label string, m mode, nodes []*servers.Cassandra, settings ...any) *fleet {
	t := of.t
	f := &fleet{job: of.on(m, label), label: label, running: make([]*process, len(nodes))}
	f.wrapper = map[string]any{"name": of.name + "-" + label}
	f.set("cdc.topicPrefix", of.name+"-"+label).set("cdc.partitions", workPartitions).set("cdc.backfill", false)
	f.set("cdc.directory", nodes[0].CDCDirectory()).set("cdc.stateDirectory", t.TempDir())
	for pair := range slices.Chunk(settings, 2) {
		f.set(pair[0].(string), pair[1])
	}
	for _, node := range nodes {
		ip, _, _ := net.SplitHostPort(node.Address)
		f.flags = append(f.flags, []string{
			"--set", "contactPoints=" + ip, "--set", "cdc.directory=" + mirrorDirectory(t, node.CDCDirectory()),
			"--set", "cdc.stateDirectory=" + t.TempDir(), "--set", "loadBalancing.localDc=" + strings.Split(ip, ".")[1],
		})
	}
	return f
}

// on returns a job with the same keyspace and session, a broker of its own choosing, and no tables.
func (j *job) on(m mode, label string) *job {
	other := &job{t: j.t, mode: m, broker: m.broker(j.t), db: j.db, name: j.name}
	wrapper, configs := other.settings(j.name + "-" + label)
	other.wrapper, other.configs = map[string]any{"name": j.name + "-" + label}, configs
	maps.Copy(other.wrapper, wrapper)
	for _, key := range []string{"contactPoints", "port", "http.address", "retry.initialInterval", "retry.maxInterval"} {
		other.set(key, j.configs[key])
	}
	if broker, ok := other.broker.(*pulsarBroker); ok {
		other.set("pulsar.adminUrl", broker.server.AdminURL)
	}
	return other
}

func (f *fleet) topicOf(table string) string { return f.name + "-" + f.label + "-" + table }

func (f *fleet) capture(table, content string, settings ...any) *fleet {
	topic := (&sourceJob{job: f.job}).capture(f.label+"-"+table, table, content, settings...)
	f.createTopic(f.t, topic, workPartitions, "keeper") // without a subscription, Pulsar may delete messages
	return f
}

func (f *fleet) startOne(node int, args ...string) {
	f.running[node] = startProcess(f.t, "", slices.Concat([]string{"run", f.file()}, f.flags[node], args)...)
}

func (f *fleet) killOne(node int) {
	f.running[node].output()
	f.running[node].kill()
	f.stopped.WriteString(f.running[node].text())
}

type fleets []*fleet

func (all fleets) each(do func(f *fleet, node int)) {
	for _, f := range all {
		for node := range f.running {
			do(f, node)
		}
	}
}

func (all fleets) launch(args ...string) {
	all.each(func(f *fleet, node int) { f.startOne(node, args...) })
	all.each(func(f *fleet, node int) { awaitOutput(f.t, f.running[node], "source started") })
}

func (f *fleet) awaitExit(node int) { f.stopped.WriteString(f.running[node].wait(0)) }

// finish stops the processes, and has others publish whatever is left.
func (all fleets) finish() {
	all.each(func(f *fleet, node int) { f.running[node].output(); f.running[node].signal(syscall.SIGTERM) })
	all.each((*fleet).awaitExit)
	all.runUntilIdle()
}

// runUntilIdle has every reader reach the end of its log, and then one merger take what the others left.
func (all fleets) runUntilIdle(args ...string) {
	args = append(args, "--until-idle", "200ms")
	all.each(func(f *fleet, node int) { f.startOne(node, args...) })
	all.each((*fleet).awaitExit)
	for _, f := range all {
		f.startOne(0, args...)
	}
	for _, f := range all {
		f.awaitExit(0)
	}
}

// awaitPublished is for a test that allows no repeat, which stopping with changes in flight could cause.
func (all fleets) awaitPublished(table string, count int) {
	for _, f := range all {
		eventually(f.t, fmt.Sprint(f.label, " to publish ", count), func() bool { return f.countPublished(f.topicOf(table)) >= count })
	}
}

// published returns a table's messages; on Kafka, those that are committed.
func (f *fleet) published(topic string) (messages []message) {
	kafka, ok := f.broker.(*kafkaBroker)
	if !ok {
		return f.readAll(f.t, topic)
	}
	ends, err := kafka.admin.ListCommittedOffsets(f.t.Context(), topic)
	check(f.t, err)
	left := map[int32]int64{}
	for partition, end := range ends[topic] {
		if end.Offset > 0 {
			left[partition] = end.Offset
		}
	}
	reader, err := kgo.NewClient(kgo.SeedBrokers(kafka.address), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	check(f.t, err)
	defer reader.Close()
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	for len(left) > 0 {
		fetches := reader.PollFetches(ctx)
		check(f.t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) {
			if r.Offset+1 >= left[r.Partition] {
				delete(left, r.Partition)
			}
			if !r.Attrs.IsControl() {
				messages = append(messages, fromKafka(r))
			}
		})
	}
	return messages
}

// wantNumbered requires that each id below count has messages, all with one eventId, and returns how many repeat another.
func (f *fleet) wantNumbered(table string, count int) (repeats int) {
	f.t.Helper()
	messages, eventIDs := f.published(f.topicOf(table)), map[int]string{}
	for _, m := range messages {
		id := idOf(f.t, m)
		if first, seen := eventIDs[id]; seen && first != m.headers["eventId"] || id >= count {
			f.t.Fatalf("%s: row %d has the events %s and %s", f.label, id, first, m.headers["eventId"])
		}
		eventIDs[id] = m.headers["eventId"]
	}
	if len(eventIDs) != count {
		f.t.Errorf("%s: %d of %d writes were published", f.label, len(eventIDs), count)
	}
	f.t.Logf("%s: %d messages for %d writes", f.label, len(messages), count)
	return len(messages) - len(eventIDs)
}

func idOf(t testing.TB, m message) int {
	var key struct{ ID *int }
	if err := json.Unmarshal([]byte(m.key), &key); err != nil || key.ID == nil {
		t.Fatalf("the key %q has no id: %v", m.key, err)
	}
	return *key.ID
}

const insertNumbered = "INSERT INTO $ks.numbered (id, v) VALUES (?, ?)"

func (j *job) createNumberedTable() {
	j.exec("CREATE TABLE $ks.numbered (id int PRIMARY KEY, v text) WITH cdc = true")
}

func (j *job) writeNumbered(first, end int) {
	j.t.Helper()
	j.inParallel(first, end, insertNumbered, func(i int) []any { return []any{i, fmt.Sprint("value ", i)} })
}
