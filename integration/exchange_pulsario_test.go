package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"cqlflow/integration/servers"
	"cqlflow/runtime/pulsar/delivery"
)

// A hosted source first has both roles. It then becomes two mergers with no log, and a standalone
// reader sends them a second copy of every change, as another replica's would.
func TestExchangeUnderPulsarIO(t *testing.T) {
	t.Parallel()
	node := servers.SharedCassandra(t)
	j := newSourceJob(t, onPulsar, node)
	broker, events, group := j.broker.(*pulsarBroker), j.name+"-events", j.name+"-merge"
	j.exec("CREATE TABLE $ks.t (id int PRIMARY KEY, v text) WITH cdc = true")
	topic := j.capture("changes", "t", "change", "onOversize", "truncate")
	j.createTopic(t, topic, 0, "kept")
	j.createTopic(t, events, 2, "")
	secondLog := mirrorDirectory(t, node.CDCDirectory())
	j.set("cdc.directory", mirrorDirectory(t, node.CDCDirectory())).set("cdc.dedup", "merge").set("cdc.ddlTopic", "off")
	j.set("cdc.dedupWindow", "1s")
	source := createSource(j)
	awaitOutput(t, source, "source started")
	awaitMerged := func(rows int) {
		t.Helper()
		eventually(t, fmt.Sprint(rows, " rows to be merged"), func() bool {
			source.output()
			return strings.Contains(j.transcript(topic), fmt.Sprintf(`{"id":%d}`, rows-1)) && broker.backlog(t, events, group) == 0
		})
	}
	j.insertRows(0, 20)
	awaitMerged(20)
	time.Sleep(time.Second)                                                                                       // those rows leave the window
	check(t, j.db.Query(j.expand("INSERT INTO $ks.t (id, v) VALUES (20, ?)"), strings.Repeat("x", 6<<20)).Exec()) // which takes chunks
	j.insertRows(21, 40)
	awaitMerged(40)
	eventually(t, "the first rows to be released", func() bool { return broker.backlog(t, events, delivery.TrailName(group)) < 30 })

	delete(j.configs, "cdc.dedupWindow")
	delete(j.configs, "cdc.directory")
	delete(j.configs, "cdc.stateDirectory")
	j.set("cdc.role", "merger").wrapper["parallelism"] = 2
	_, err := source.server.Admin("sources", "update", "--source-config-file", j.file())
	check(t, err)
	eventually(t, "two mergers to start", func() bool { return strings.Count(source.output(), "source started") >= 3 })

	j.insertRows(40, 60)
	j.set("cdc.role", "reader").set("cdc.directory", secondLog).set("cdc.stateDirectory", t.TempDir()).wrapper["parallelism"] = 1
	reader := j.launch()
	eventually(t, "each row", func() bool { return len(j.readAll(t, topic)) >= 60 })
	awaitMerged(60)
	eventually(t, "a heartbeat to reach each merger", func() bool {
		var stats struct{ Subscriptions map[string]pulsarCounts }
		check(t, json.Unmarshal(broker.admin(t, http.MethodGet, events+"-heartbeats/stats", ""), &stats))
		heard := 0
		for _, counts := range stats.Subscriptions {
			heard += min(counts.MsgOutCounter, 1)
		}
		return heard == 2
	})
	reader.stop()
	keys := map[string]bool{}
	for _, m := range j.readAll(t, topic) {
		if keys[m.key] {
			t.Errorf("%s was published twice", m.key)
		}
		keys[m.key] = true
	}
	if !strings.Contains(source.log(1), "merging a partition") {
		t.Error("the second merger was given no partition")
	}
	if broker.backlog(t, events, delivery.TrailName(group)) == 0 {
		t.Error("nothing keeps the window")
	}
}
