package integration

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	"cqlflow/integration/servers"
)

// startVerify runs verify on a job's file. A sink's file does not otherwise need Pulsar's admin API.
func (j *job) startVerify(flags ...string) *process {
	if broker, ok := j.broker.(*pulsarBroker); ok {
		j.set("pulsar.adminUrl", broker.server.AdminURL)
	}
	return startProcess(j.t, "", append([]string{"verify", j.file()}, flags...)...)
}

// verifyAtRest believes the first look.
func (j *job) verifyAtRest(code int) string {
	j.t.Helper()
	return j.startVerify("--rechecks", "0").wait(code)
}

var listedDifference = regexp.MustCompile(`(?m)^(missing|extra|different) .*`)

// wantListed requires the differences of a report to begin, in any order, as these do.
func (j *job) wantListed(report string, want ...string) {
	j.t.Helper()
	if got := listedDifference.FindAllString(report, -1); len(got) != len(want) {
		j.t.Errorf("%d differences are listed, want %d:\n%.5000s", len(got), len(want), report)
	}
	for _, line := range want {
		wantAll(j.t, "\n"+report, "\n"+j.expand(line))
	}
}

// wantAllEqual requires a report to have judged every row that the server counts in a table.
func (j *job) wantAllEqual(report, table, topic string) {
	j.t.Helper()
	rows := 0
	for _, row := range j.rows("* FROM $ks." + table) {
		if !strings.Contains(row, `"c": null`) { // static columns alone
			rows++
		}
	}
	if rows == 0 {
		j.t.Errorf("%s is empty", table)
	}
	wantAll(j.t, report, fmt.Sprintf("%s.%s and %s: %d equal, 0 missing, 0 extra, 0 different, 0 not judged", j.name, table, topic, rows))
}

// TestVerifyWorkload verifies a source of every type and kind of change, and a sink of its topics.
func TestVerifyWorkload(t *testing.T) {
	for _, m := range standalone {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			node := servers.SharedCassandra(t)
			source := newSourceJob(t, m, node)
			source.set("cdc.directory", mirrorDirectory(t, node.CDCDirectory())).set("cdc.ddlTopic", "off")
			c := &copying{newWorkload(source), newJob(t, m, node), map[string]string{}, map[string]string{}, map[string]bool{}}
			if m.name == onKafka.name {
				withRegistry(t, c.sink)
				shared := maps.Clone(c.sink.configs)
				maps.DeleteFunc(shared, func(key string, _ any) bool { return !strings.HasPrefix(key, "schema.registry.") })
				maps.Copy(source.configs, shared)
			}
			verifyWorkload(c)
		})
	}
}

func verifyWorkload(c *copying) {
	c.sink.exec("CREATE TYPE $ks.place (city text, zip int)")
	avroRows, avroChanges := c.capture("avro-rows", "wide", "row", "format", "avro"), c.capture("avro-changes", "wide", "change", "format", "avro")
	c.capture("some", "flat", "change", "columns", "i,m")
	c.copyTable(c.changeTopic, "wide", "json", "mirror")
	c.copyTable(avroChanges, "wide", "avro", "mirror")
	c.copyTable(c.rowTopic, "wide", "rows", "auto")
	c.set("cdc.failoverPolicy", "NONE") // the node's log is long with other tests' writes
	source, sink := c.launch(), c.sink.run()
	c.set("cdc.failoverPolicy", "BACKLOG")
	c.write(300)

	// The workload goes on for as long as these run. On a busy machine a pipeline can be seconds behind.
	for _, live := range []*process{c.startVerify("--settle", "10s", "--rechecks", "2"), c.sink.startVerify("--settle", "10s", "--rechecks", "2")} {
		for running := true; running; {
			select {
			case <-live.exited:
				running = false
			case <-time.After(50 * time.Millisecond):
				c.write(1)
			}
		}
		wantAll(c.t, live.wait(0), "0 differences")
	}

	c.exec("INSERT INTO $ks.flat (p, i) VALUES (101, 1)", "INSERT INTO $ks.flat (p, i) VALUES (102, 1)")
	for d := range 2 {
		c.exec(fmt.Sprintf("INSERT INTO $ks.wide (p, q, c, d, se) VALUES (100, 0, 0, %d, {'a'})", d))
	}
	c.finish(source)
	c.sink.awaitAcknowledged(sink)
	sink.stop()
	report := c.verifyAtRest(0)
	for _, topic := range []string{c.rowTopic, c.changeTopic, avroRows, avroChanges} {
		c.wantAllEqual(report, "wide", topic)
	}
	c.wantAllEqual(report, "flat", c.changeTopic)
	c.wantAllEqual(report, "counts", c.rowTopic)
	report = c.sink.verifyAtRest(0)
	copies := map[string]string{"wide_json": c.changeTopic, "wide_avro": avroChanges, "wide_rows": c.rowTopic}
	var planted []string
	for table, topic := range copies {
		c.sink.wantAllEqual(report, table, topic)
		c.sink.exec("DELETE FROM $ks."+table+" WHERE p = 100 AND q = 0 AND c = 0 AND d = 0",
			"UPDATE $ks."+table+" SET se = se + {'b'} WHERE p = 100 AND q = 0 AND c = 0 AND d = 1",
			"INSERT INTO $ks."+table+" (p, q, c, d) VALUES (100, 0, 0, 2)")
		planted = append(planted, "missing   $ks."+table+" (p=100, q=0, c=0, d=0)", "extra     $ks."+table+" (p=100, q=0, c=0, d=2)",
			"different $ks."+table+" (p=100, q=0, c=0, d=1): se is {'a', 'b'} in the table and {'a'} in topic "+topic)
	}
	c.sink.wantListed(c.sink.startVerify("--settle", "10ms").wait(1), planted...)

	c.exec("DELETE FROM $ks.flat WHERE p = 101", "UPDATE $ks.flat SET i = 2 WHERE p = 102", "INSERT INTO $ks.flat (p, i) VALUES (103, 1)")
	planted = nil
	for _, topic := range []string{c.rowTopic, c.changeTopic, c.name + "-some"} {
		planted = append(planted, "extra     $ks.flat (p=101): in topic "+topic, "missing   $ks.flat (p=103): in the table, not in topic "+topic,
			"different $ks.flat (p=102): i is 2 in the table and 1 in topic "+topic)
	}
	c.wantListed(c.startVerify("--settle", "10ms").wait(1), planted...)
}
