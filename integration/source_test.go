package integration

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"cqlflow/integration/javaclient"
	"cqlflow/integration/servers"
)

// versionVariable names the Cassandra release that the source's tests run on, if not the newest.
const versionVariable = "CQLFLOW_TEST_CASSANDRA_VERSION"

// TestSource runs one source after another on one node, since each deletes what it has read.
func TestSource(t *testing.T) {
	node := servers.PrivateCassandra(t, servers.Options{
		Version: os.Getenv(versionVariable), QuickStart: true, Config: []string{"commitlog_segment_size_in_mb: 1"},
	})
	onBoth := func(name string, test func(*sourceJob)) {
		t.Run(name, func(t *testing.T) {
			for _, m := range standalone {
				t.Run(m.name, func(t *testing.T) { test(newSourceJob(t, m, node)) })
			}
		})
	}
	onBoth("init", fromInitToASource)
	onBoth("workload", sourceEqualsTable)
	onBoth("schema-running", func(j *sourceJob) { sourceFollowsSchema(j, true) })
	onBoth("schema-stopped", func(j *sourceJob) { sourceFollowsSchema(j, false) })
	t.Run("avro-rename", func(t *testing.T) { avroOutlastsRename(newSourceJob(t, onPulsar, node)) })
	onBoth("shaping", sourceShapesMessages)
	t.Run("damage", func(t *testing.T) { sourceRefusesDamage(t, node) })
	onBoth("kills", sourceSurvivesKills)
	t.Run("outage", func(t *testing.T) {
		sourceWaitsForBrokers(t, node, func() {
			t.Run("start-up", func(t *testing.T) { sourceFindsEveryError(t, newSourceJob(t, withoutBroker, node)) })
			t.Run("tail", func(t *testing.T) { tailFeedsTry(t, newSourceJob(t, withoutBroker, node)) })
		})
	})
}

// Half of the changes are a backlog, whose rows have moved on by the time that they are read.
func sourceEqualsTable(j *sourceJob) {
	w := newWorkload(j)
	w.write(500)
	source := j.launch()
	w.write(500)
	j.finish(source)
	w.verify()
}

func sourceSurvivesKills(j *sourceJob) {
	w := newWorkload(j)
	for range 3 {
		source := j.launch()
		w.write(100)
		source.kill()
	}

	// The source is held back, so that the node dies with changes unread and rows to be read back.
	source := j.launch()
	source.signal(syscall.SIGSTOP)
	w.write(150)
	j.awaitLogged()
	check(j.t, j.node.Kill())
	source.signal(syscall.SIGCONT)
	awaitOutput(j.t, source, "cannot read from Cassandra")
	check(j.t, j.node.Start(j.t.Context()))
	j.connect(j.node)
	w.write(100)
	j.closeSegment()
	j.awaitDrained(source)
	j.finish(source)
	w.verify()
}

func sourceFollowsSchema(j *sourceJob, running bool) {
	j.exec("CREATE TYPE $ks.place (city text)", "CREATE TABLE $ks.again (id int PRIMARY KEY, v text) WITH cdc = true",
		"CREATE TABLE $ks.t (id int, c int, old text, v text, home frozen<place>, PRIMARY KEY (id, c)) WITH cdc = true")
	changes, rows := j.capture("changes", "t", "change"), j.capture("rows", "t", "row")
	j.set("cdc.include", j.name+`\.(again|fresh)`).set("cdc.content", "change")
	source := j.launch()
	if !running {
		source.stop()
		source = nil
	}
	j.exec(
		"ALTER TABLE $ks.t ADD added bigint", "INSERT INTO $ks.t (id, c, added, old) VALUES (1, 1, 11, 'doomed')",
		"ALTER TABLE $ks.t DROP old", "INSERT INTO $ks.t (id, c, v) VALUES (1, 2, 'after the drop')",
		"ALTER TABLE $ks.t RENAME c TO renamed", "INSERT INTO $ks.t (id, renamed) VALUES (1, 3)",
		"ALTER TYPE $ks.place ADD zip int", "INSERT INTO $ks.t (id, renamed, home) VALUES (1, 4, {city: 'Oslo', zip: 150})",
		"CREATE TABLE $ks.fresh (id int PRIMARY KEY, v text) WITH cdc = true", "INSERT INTO $ks.fresh (id, v) VALUES (5, 'first')",
		"INSERT INTO $ks.again (id, v) VALUES (6, 'old table')", "DROP TABLE $ks.again",
		"CREATE TABLE $ks.again (id text PRIMARY KEY, v int) WITH cdc = true", "INSERT INTO $ks.again (id, v) VALUES ('new table', 7)",
		"TRUNCATE $ks.fresh")
	j.finish(source)

	for _, topic := range []string{changes, rows} {
		wantInOrder(j.t, j.transcript(topic), `"added":11`, `"v":"after the drop"`, `{"id":1,"renamed":3}`, `"home":{"city":"Oslo","zip":150}`)
	}
	wantInOrder(j.t, j.transcript(j.expand("$ks.$ks.fresh")), `"set":{"v":"first"}`)
	wantInOrder(j.t, j.transcript(j.expand("$ks.$ks.again")), `"set":{"v":"old table"}`, `"key":{"id":"new table"},"set":{"v":7}`)
	ddl := func(op, table string) string { return fmt.Sprintf(`{"op":"%s","table":"%s.%s"`, op, j.name, table) }
	wantInOrder(j.t, j.transcript(j.name+".ddl"), ddl("create", "t"), ddl("alter", "t"), `{"name":"added","type":"bigint","kind":"regular"}`,
		ddl("create", "fresh"), ddl("drop", "again"), ddl("create", "again"), ddl("truncate", "fresh"))
}

// Pulsar would refuse a schema whose key had another name. One rename is seen running, and one stopped.
func avroOutlastsRename(j *sourceJob) {
	j.exec("CREATE TABLE $ks.t (id int PRIMARY KEY, v text) WITH cdc = true", "INSERT INTO $ks.t (id, v) VALUES (1, 'a')")
	topic := j.capture("avro", "t", "change", "format", "avro")
	j.createTopic(j.t, topic, 0, "keep")
	source := j.launch()
	j.exec("ALTER TABLE $ks.t RENAME id TO second", "INSERT INTO $ks.t (second, v) VALUES (2, 'b')")
	j.finish(source)
	j.exec("ALTER TABLE $ks.t RENAME second TO third", "INSERT INTO $ks.t (third, v) VALUES (3, 'c')")
	j.finish(nil)
	for i, m := range javaclient.Consume(j.t, servers.SharedPulsar(j.t).ServiceURL, topic, 3) {
		if want := fmt.Sprintf(`{"id":%d}`, i+1); m.Key == nil || strings.ReplaceAll(*m.Key, " ", "") != want {
			j.t.Errorf("message %d lacks the key %s: %+v", i, want, m)
		}
	}
}

func sourceShapesMessages(j *sourceJob) {
	j.exec("CREATE TABLE $ks.t (id int PRIMARY KEY, price decimal, qty int, note text) WITH cdc = true")
	mapped := j.capture("mapped", "t", "row", "mapping", "key.n=id, value.sum=price*qty, header.qty=qty", "filter", "qty > 1")
	netted := j.capture("netted", "t", "change", "net", "1h", "columns", "qty", "operations", "insert, update")
	cut := j.capture("cut", "t", "change", "maxMessageBytes", 2000, "onOversize", "truncate")
	whole, dead := j.capture("whole", "t", "row", "maxMessageBytes", 2000), j.withDeadLetters()
	j.set("cdc.rename."+j.name, "shop")
	j.exec("INSERT INTO $ks.t (id, price, qty) VALUES (1, 9.99, 2)", "UPDATE $ks.t SET qty = 3 WHERE id = 1",
		"INSERT INTO $ks.t (id, qty, note) VALUES (2, 1, '"+strings.Repeat("x", 3000)+"')",
		"DELETE FROM $ks.t WHERE id = 3", "UPDATE $ks.t USING TIMESTAMP 5 SET note = 'old' WHERE id = 1")
	j.awaitLogged()
	source := j.launch()
	eventually(j.t, "the last change", func() bool { return strings.Contains(j.transcript(cut), "late:true") })
	source.stop() // which closes the window

	if text := j.transcript(mapped); strings.Contains(text, `{"n":2}`) {
		j.t.Errorf("the filter passed a row:\n%s", text)
	} else {
		wantAll(j.t, text, `{"n":1} {"sum":29.97}`, "qty:3", "table:shop.t", `{"n":3}  map[`)
	}
	if text := j.transcript(netted); strings.Count(text, "\n") != 2 || !strings.Contains(text, `"key":{"id":1},"set":{"qty":3}}`) {
		j.t.Errorf("netted:\n%s", text)
	}
	wantInOrder(j.t, j.transcript(cut), `xxx","qty":1}}`, "truncated:note", `{"op":"delete"`, `{"id":3}  map[`, "late:true")
	wantAll(j.t, j.transcript(dead), `{"id":2}`, "maxMessageBytes is 2000", "cqlflow-format:1", "cqlflow-topic:"+whole)
}

const (
	outageTime = 90 * time.Second
	outageRows = 1500
	// mostSourceMemory is the promise, in resident bytes.
	mostSourceMemory = 100e6
)

// sourceWaitsForBrokers kills both brokers at once, and runs meanwhile while they are away.
func sourceWaitsForBrokers(t *testing.T, node *servers.Cassandra, meanwhile func()) {
	kafka, pulsar := servers.RestartableKafka(t), servers.RestartablePulsar(t)
	jobs := []*sourceJob{
		newSourceJob(t, mode{broker: func(t testing.TB) broker { return newKafkaBroker(t, kafka) }}, node),
		newSourceJob(t, mode{broker: func(t testing.TB) broker { return newPulsarBroker(t, pulsar) }}, node),
	}
	writer := jobs[0]
	writer.exec("CREATE TABLE $ks.t (id int PRIMARY KEY, v text) WITH cdc = true")
	jobs[1].set("cdc.directory", mirrorDirectory(t, node.CDCDirectory()))
	var sources []*process
	for _, j := range jobs {
		j.set("cdc.include", writer.name+`\.t`).set("cdc.topicTemplate", "%PREFIX%").set("cdc.content", "change")
		j.createTopic(t, j.name, 0, "keep")
		sources = append(sources, j.launch())
	}
	text, written := strings.Repeat("x", 80<<10), 0
	write := func(upTo int) {
		for ; written < upTo; written++ {
			check(t, writer.db.Query(writer.expand("INSERT INTO $ks.t (id, v) VALUES (?, ?)"), written, text).Exec())
		}
	}
	write(20)
	check(t, kafka.Kill())
	check(t, pulsar.Kill())
	over := time.After(outageTime)
	write(outageRows) // more than the sources may hold
	meanwhile()
	<-over
	if kept := len(completedSegments(t, node.CDCDirectory())); kept < 100 {
		t.Errorf("only %d segments are left, though the broker has none of their changes", kept)
	}
	for i, source := range sources {
		if peak := source.peakMemory(); peak > mostSourceMemory {
			t.Errorf("source %d grew to %d bytes", i, peak)
		} else {
			t.Logf("source %d peaked at %d MB", i, peak/1e6)
		}
	}

	check(t, kafka.Start(t.Context()))
	check(t, pulsar.Start(t.Context()))
	writer.closeSegment()
	for i, j := range jobs {
		j.awaitDrained(sources[i])
		sources[i].stop()
		next := 0
		for _, m := range j.readAll(t, j.name) {
			if m.key == fmt.Sprintf(`{"id":%d}`, next) && len(m.value) > len(text) {
				next++
			}
		}
		if next != outageRows {
			t.Errorf("source %d lost row %d, or sent it out of order", i, next)
		}
	}
}
