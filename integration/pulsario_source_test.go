package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	library "github.com/apache/pulsar-client-go/pulsar"

	java "cqlflow/integration/javaclient"
	"cqlflow/integration/servers"
)

// A hostedSource is a source on the shared Pulsar's worker. It logs as a sink does.
type hostedSource struct{ *hostedSink }

func createSource(j *sourceJob) hostedSource {
	s := hostedSource{&hostedSink{t: j.t, server: servers.SharedPulsar(j.t), name: j.name}}
	s.logs = filepath.Join(workerDir(j.t), "logs/functions/public/default", s.name)
	j.t.Cleanup(func() {
		if j.t.Failed() {
			text := clientChatter.ReplaceAllString(s.text(), "")
			j.t.Logf("source %s:\n%s", s.name, text[max(0, len(text)-6000):])
		}
		s.ask(http.MethodDelete, "")
	})
	j.wrapper["runtimeFlags"] = quickJVM
	_, err := s.server.Admin("sources", "create", "--archive", archive(j.t), "--source-config-file", j.file())
	check(j.t, err)
	return s
}

func (s hostedSource) ask(method, path string) string {
	_, reply := fetch(s.t, method, s.server.AdminURL+"/admin/v3/sources/public/default/"+s.name+path)
	return reply
}

// wire describes all that a partitioned topic has stored, partition by partition, once that is at least so many messages.
func (j *sourceJob) wire(topic string, atLeast int) (lines []string) {
	broker := j.broker.(*pulsarBroker)
	var stats struct{ MsgInCounter int }
	eventually(j.t, fmt.Sprint(atLeast, " messages on ", topic), func() bool {
		check(j.t, json.Unmarshal(broker.admin(j.t, http.MethodGet, topic+"/partitioned-stats", ""), &stats))
		return stats.MsgInCounter >= atLeast
	})
	reader, err := broker.client.CreateReader(library.ReaderOptions{Topic: topic, StartMessageID: library.EarliestMessageID()})
	check(j.t, err)
	defer reader.Close()
	ctx, cancel := context.WithTimeout(j.t.Context(), patience)
	defer cancel()
	partitions := map[int32][]string{}
	for range stats.MsgInCounter {
		m, err := reader.Next(ctx)
		check(j.t, err)
		n := m.ID().PartitionIdx()
		partitions[n] = append(partitions[n], fmt.Sprintf("partition=%d key=%s order=%x null=%t version=%x time=%d %v %q",
			n, m.Key(), m.OrderingKey(), m.IsNullValue(), m.SchemaVersion(), m.EventTime().UnixMilli(), m.Properties(), m.Payload()))
	}
	for _, n := range slices.Sorted(maps.Keys(partitions)) {
		lines = append(lines, partitions[n]...)
	}
	return lines
}

func (j *sourceJob) insertRows(from, to int) {
	for id := from; id < to; id++ {
		j.exec(fmt.Sprintf("INSERT INTO $ks.t (id, v) VALUES (%d, 'é')", id))
	}
}

// publishTwice sends the changes of $ks.t to a partitioned topic as JSON, and as Avro to one that the source creates.
func (j *sourceJob) publishTwice(label string) (text, avro string) {
	text = j.name + "-" + label + "-json"
	j.createTopic(j.t, text, 3, "kept")
	j.set("cdc.content", "change").set("topic."+text+"."+j.name+".t", map[string]any{})
	return text, j.capture(label+"-avro", "t", "change", "format", "avro")
}

// The file has no topicName. A standalone source follows the same node, to show what must be on the wire.
func TestPulsarIOSource(t *testing.T) {
	node := servers.PrivateCassandra(t, servers.Options{QuickStart: true})
	j := newSourceJob(t, onPulsar, node)
	j.exec("CREATE TABLE $ks.t (id int PRIMARY KEY, v text) WITH cdc = true")
	model := &sourceJob{job: new(*j.job), node: node}
	model.configs = maps.Clone(j.configs)
	model.set("cdc.directory", mirrorDirectory(t, node.CDCDirectory())).set("cdc.stateDirectory", t.TempDir()).set("cdc.ddlTopic", "off")
	modelText, modelAvro := model.publishTwice("model")
	text, avro := j.publishTwice("hosted")

	nullSection := "topic." + text + "." + j.name + ".unspelled"
	j.set(nullSection, nil)
	source := createSource(j)
	delete(j.configs, nullSection)
	if stored := source.ask(http.MethodGet, ""); !strings.Contains(stored, j.name+`.t":{}`) || strings.Contains(stored, "unspelled") {
		t.Errorf("Pulsar should keep an empty section and drop a null one, but has %s", stored)
	}
	standalone := model.launch()
	awaitOutput(t, source, "source started")

	const changes = 23 // with the tombstone
	j.insertRows(0, 20)
	j.exec("ALTER TABLE $ks.t ADD added int", "UPDATE $ks.t SET added = 7 WHERE id = 1", "DELETE FROM $ks.t WHERE id = 2")
	eventually(t, "sources status to count both topics, and a create and an alter", func() bool {
		source.output()
		return strings.Contains(source.ask(http.MethodGet, "/status"), fmt.Sprintf(`"numWritten":%d,`, 2*changes+2))
	})
	got, want := strings.Join(j.wire(text, changes), "\n"), strings.Join(j.wire(modelText, changes), "\n")
	if got != want {
		t.Errorf("JSON under Pulsar IO:\n%s\nstandalone:\n%s", got, want)
	}
	wantAll(t, got, "partition=0", "partition=1", "partition=2", `key={"id":2} order=00000002 null=true`)
	wantSameInJava(t, source.server.ServiceURL, avro, modelAvro, changes)
	standalone.stop()

	child, _ := source.processes()
	j.insertRows(20, 60)
	check(t, syscall.Kill(child, syscall.SIGKILL))
	j.insertRows(60, 80)
	source.awaitFailure()
	eventually(t, "the worker to restart the source", func() bool { return strings.Count(source.text(), "source started") > 1 })
	eventually(t, "the last row", func() bool { return strings.Contains(strings.Join(j.wire(text, 0), ""), `key={"id":79}`) })

	// What the child hands to a JVM that stands still dies with that JVM, so it must not count as published.
	child, jvm := source.processes()
	firstRow := strings.Count(strings.Join(j.wire(text, 0), ""), `key={"id":0}`)
	check(t, syscall.Kill(jvm, syscall.SIGSTOP))
	t.Cleanup(func() { _ = syscall.Kill(jvm, syscall.SIGCONT) })
	j.insertRows(80, 100)
	j.awaitLogged()
	check(t, syscall.Kill(jvm, syscall.SIGKILL))
	source.ask(http.MethodPost, "/stop") // or the worker would start it again
	awaitExit(t, child)

	cqlflow(t, 0, "run", j.file(), "--until-idle", "200ms")
	all := strings.Join(j.wire(text, 0), "\n")
	for id := range 100 {
		if !strings.Contains(all, fmt.Sprintf(`key={"id":%d}`, id)) {
			t.Errorf("row %d was lost", id)
		}
	}
	if strings.Count(all, `key={"id":0}`) != firstRow {
		t.Error("the standalone source did not carry on from the saved position")
	}
	wantBatchesUnderPulsarIO(newSourceJob(t, onPulsar, node))
}

// wantBatchesUnderPulsarIO compares what Java reads of an Avro topic in batches with one that was published singly.
func wantBatchesUnderPulsarIO(j *sourceJob) {
	const changes = 203
	j.exec("CREATE TABLE $ks.b (id int PRIMARY KEY, v text) WITH cdc = true")
	j.set("cdc.backfill", false).set("cdc.pulsarBatching", true)
	model := &sourceJob{job: new(*j.job), node: j.node}
	model.configs = maps.Clone(j.configs)
	model.set("cdc.directory", mirrorDirectory(j.t, j.node.CDCDirectory())).set("cdc.stateDirectory", j.t.TempDir())
	model.set("cdc.ddlTopic", "off").set("cdc.pulsarBatching", false)
	topic, singly := j.capture("batches", "b", "change", "format", "avro"), model.capture("singly", "b", "change", "format", "avro")
	standalone, source := model.launch(), createSource(j)
	awaitOutput(j.t, source, "source started")

	for id := range changes - 3 {
		j.exec(fmt.Sprintf("INSERT INTO $ks.b (id, v) VALUES (%d, 'é')", id))
	}
	j.exec("ALTER TABLE $ks.b ADD added int", "UPDATE $ks.b SET added = 7 WHERE id = 1", "DELETE FROM $ks.b WHERE id = 2")
	wantSameInJava(j.t, source.server.ServiceURL, topic, singly, changes)
	standalone.stop()

	broker := j.broker.(*pulsarBroker)
	var stats struct{ EntriesAddedCounter int }
	check(j.t, json.Unmarshal(broker.admin(j.t, http.MethodGet, topic+"/internalStats", ""), &stats))
	reader, err := broker.client.CreateReader(library.ReaderOptions{Topic: topic, StartMessageID: library.EarliestMessageID()})
	check(j.t, err)
	defer reader.Close()
	first, err := reader.Next(j.t.Context())
	check(j.t, err)
	if stats.EntriesAddedCounter >= changes || first.OrderingKey() != "cqlflow" {
		j.t.Errorf("%d changes are in %d entries, and the first has the ordering key %q", changes, stats.EntriesAddedCounter, first.OrderingKey())
	}
}

// wantSameInJava compares two Avro topics that end with a new column, a delete and its tombstone.
func wantSameInJava(t testing.TB, url, topic, model string, count int) {
	got, want := java.Consume(t, url, topic, count), java.Consume(t, url, model, count)
	for i := range got {
		if got[i].DecodeError != "" || !got[i].KeyIsBase64 || !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("Avro message %d under Pulsar IO: %+v %+v\nstandalone: %+v %+v", i, got[i], got[i].Schema, want[i], want[i].Schema)
		}
	}
	if last := got[count-1]; last.Value != nil || reflect.DeepEqual(got[0].Schema, got[count-3].Schema) {
		t.Errorf("want a second schema and then a tombstone, but the topic ends with %+v", got[count-3:])
	}
}
