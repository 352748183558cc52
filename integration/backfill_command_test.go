package integration

import (
	"strings"
	"syscall"
	"testing"
)

func (j *sourceJob) wantSnapshots(topic string, want int) {
	j.t.Helper()
	if got := countSnapshots(j.readAll(j.t, topic)); got != want {
		j.t.Errorf("%s has %d snapshots, want %d", topic, got, want)
	}
}

func TestBackfillCommand(t *testing.T) {
	j := newBackfillJob(t, onKafka)
	j.createNumbered("small", 300, " WITH cdc = true")
	j.exec("CREATE TABLE $ks.large (k int, c int, v blob, PRIMARY KEY (k, c)) WITH cdc = true")
	for c := range 60 {
		check(t, j.db.Query(j.expand("INSERT INTO $ks.large (k, c, v) VALUES (1, ?, ?)"), c, make([]byte, 100_000)).Exec())
	}
	small, large := j.capture("small", "small", "row"), j.capture("large", "large", "change")
	j.set("cdc.backfill", false)
	j.awaitLogged()
	wantAll(t, cqlflow(t, 2, "backfill", j.file(), j.name+".smal"), `did you mean "`+j.name+`.small"?`)

	// With no source running, the command is one.
	cutShort := startProcess(t, "", "backfill", j.file(), j.name+".small", "--set", "cdc.backfillRate=20")
	eventually(t, "some rows", func() bool { cutShort.output(); return j.savedRows() > 10 })
	cutShort.signal(syscall.SIGTERM)
	wantAll(t, cutShort.wait(1), "stopped before the backfill was done")
	wantAll(t, cqlflow(t, 0, "backfill", j.file(), j.name+".small"), "backfill resumed", j.name+".small: done, 300 rows")
	sent := countSnapshots(j.readAll(t, small))
	if sent < 300 || sent > 310 {
		t.Errorf("%d snapshots were sent of 300 rows", sent)
	}
	j.wantSnapshots(large, 0)

	source := j.launch()
	wantAll(t, cqlflow(t, 0, "backfill", j.file()), "the running source", j.name+".small: done, 300 rows", j.name+".large: done, 60 rows")
	source.stop()
	j.wantSnapshots(small, sent+300)
	j.wantSnapshots(large, 60)

	j.set("cdc.backfill", true)
	cqlflow(t, 0, "run", j.file(), "--until-idle", "200ms")
	j.wantSnapshots(large, 60)
	cqlflow(t, 0, "run", j.file(), "--until-idle", "200ms", "--set", "cdc.failoverPolicy=FULL_SNAPSHOT")
	j.wantSnapshots(large, 120)
	cqlflow(t, 0, "backfill", j.file(), j.name+".large", "--set", "cdc.dedup=merge")
	j.wantSnapshots(large, 180)
}

func TestBackfillFollowsTheSchema(t *testing.T) {
	j := newBackfillJob(t, onPulsar)
	j.createNumbered("altered", 400, "")
	j.set("cdc.include", j.name+`\.(created|altered|dropped)`).set("cdc.backfillRate", 100)
	j.awaitLogged()
	source, topic := j.launch(), j.name+"."+j.name+"."

	j.createNumbered("created", 10, " WITH cdc = true")
	j.createNumbered("dropped", 10_000, "")
	j.exec("ALTER TABLE $ks.altered WITH cdc = true")
	awaitOutput(t, source, "backfill started")
	j.exec("ALTER TABLE $ks.altered ADD w int", "ALTER TABLE $ks.altered DROP v", "ALTER TABLE $ks.dropped WITH cdc = true")
	eventually(t, "the second backfill", func() bool { return strings.Count(source.output(), "backfill started") == 2 })
	j.exec("DROP TABLE $ks.dropped")
	awaitOutput(t, source, "backfill abandoned")
	j.set("cdc.failoverPolicy", "BACKLOG")
	j.finish(source)

	j.wantSnapshots(topic+"altered", 400)
	if created := j.readAll(t, topic+"created"); len(created) != 10 || countSnapshots(created) > 0 {
		t.Errorf("the new table's rows came as:\n%s", transcribe(created))
	}
}
