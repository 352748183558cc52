package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

// testRows is the size of the tests that can be run at scale.
func testRows() int {
	if rows, err := strconv.Atoi(os.Getenv("CQLFLOW_TEST_ROWS")); err == nil {
		return rows
	}
	return 20_000
}

// loadRows fills $ks.big, in batches that the server does not warn of.
func (j *job) loadRows(count int) {
	const batch = 10
	insert := "BEGIN UNLOGGED BATCH " + strings.Repeat("INSERT INTO $ks.big (id, n, note) VALUES (?, 0, 'as it was loaded'); ", batch) + "APPLY BATCH"
	j.inParallel(0, count/batch, insert, func(i int) (ids []any) {
		for id := range batch {
			ids = append(ids, i*batch+id)
		}
		return ids
	})
}

// countPublished is cheap enough to poll.
func (f *fleet) countPublished(topic string) int {
	broker, ok := f.broker.(*pulsarBroker)
	if !ok {
		return int(f.backlog(f.t, topic, "nobody"))
	}
	var stats struct{ MsgInCounter int }
	check(f.t, json.Unmarshal(broker.admin(f.t, "GET", topic+"/partitioned-stats", ""), &stats))
	return stats.MsgInCounter
}

func (nodes trio) testBackfill(t *testing.T) {
	rows := testRows()
	j := nodes.replicated(t).job
	j.exec("CREATE TABLE $ks.big (id int PRIMARY KEY, n int, note text)")
	j.loadRows(rows)
	j.exec("ALTER TABLE $ks.big WITH cdc = true")
	rate := min(rows/20, 3000) // for each node
	all := fleets{newFleet(j, "kafka", onKafka, nodes), newFleet(j, "pulsar", onPulsar, nodes)}
	for _, f := range all {
		f.capture("big", "row", "backfill", true).set("cdc.backfillRate", rate)
	}

	began, updates, random := time.Now(), 0, rand.New(rand.NewPCG(3, 4))
	inEvents := func(f *fleet) int { return f.countPublished(f.name+"-"+f.label+"-events") - len(nodes)*updates }
	published := func(f *fleet) int { return f.countPublished(f.topicOf("big")) - updates }
	updateUntil := func(count func(*fleet) int, wanted int) {
		for progress, last := time.Now(), 0; ; {
			for range 20 {
				updates++
				check(t, j.persist(j.db.Query(j.expand("UPDATE $ks.big SET n = ? WHERE id = ?"), updates, random.IntN(rows))))
			}
			least := wanted
			for _, f := range all {
				sent := inEvents(f)
				if allowed := float64(len(nodes)*rate) * (time.Since(began).Seconds() + 1); float64(sent) > allowed {
					t.Fatalf("%s: %d rows in %v at a rate of %d for each node", f.label, sent, time.Since(began), rate)
				}
				least = min(least, count(f))
			}
			if least > last {
				progress, last = time.Now(), least
			}
			if least == wanted {
				return
			} else if time.Since(progress) > patience {
				t.Fatalf("the backfill stands at %d rows", least)
			}
			time.Sleep(100 * time.Millisecond)
		}
	}
	all.launch("--set", "cdc.failoverPolicy=NONE") // the log may still hold the rows' inserts
	updateUntil(inEvents, rows/2)
	all.each((*fleet).killOne)
	all.launch()
	updateUntil(published, rows)
	all.finish()
	t.Logf("%d rows and %d updates in %v", rows, updates, time.Since(began))

	for _, f := range all {
		// Only the processes after the kill have reported.
		if again := f.total("relayed") - len(nodes)*updates; again > rows*85/100 {
			t.Errorf("%s: %d of %d rows were sent after the kill, so the backfill did not resume", f.label, again, rows)
		}
		f.wantBackfilled(rows)
		wantAll(t, verifyInBoundedMemory(t, 0, f.file()), fmt.Sprint(": ", rows, " equal"))
	}
	j.exec("DELETE FROM $ks.big WHERE id = 11", "INSERT INTO $ks.big (id, n) VALUES (-22, 1)", "UPDATE $ks.big SET note = 'altered' WHERE id = 33")
	for _, f := range all {
		wantAll(t, verifyInBoundedMemory(t, 1, f.file()), "1 missing, 1 extra, 1 different, 0 not judged",
			"extra     "+j.name+".big (id=11)", "missing   "+j.name+".big (id=-22)", "different "+j.name+".big (id=33)")
	}
}

// wantBackfilled requires that each row's messages never go back, and end at the table's value.
func (f *fleet) wantBackfilled(rows int) {
	latest, seen, snapshots := make([]int, rows), make([]bool, rows), 0
	for _, m := range f.published(f.topicOf("big")) {
		var value struct{ N int }
		check(f.t, json.Unmarshal(m.value, &value))
		id := idOf(f.t, m)
		if value.N < latest[id] {
			f.t.Fatalf("%s: a %s took row %d from %d back to %d", f.label, m.headers["op"], id, latest[id], value.N)
		}
		if latest[id], seen[id] = value.N, true; m.headers["op"] == "snapshot" {
			snapshots++
		}
	}
	table := f.db.Query(f.expand("SELECT id, n FROM $ks.big")).Iter()
	for id, n := 0, 0; table.Scan(&id, &n); {
		if !seen[id] || latest[id] != n {
			f.t.Fatalf("%s: row %d has %d, and its topic %d (published: %t)", f.label, id, n, latest[id], seen[id])
		}
	}
	check(f.t, table.Close())
	if f.t.Logf("%s: %d snapshots of %d rows", f.label, snapshots, rows); snapshots < rows {
		f.t.Errorf("%s: some rows were not backfilled", f.label)
	}
}

func verifyInBoundedMemory(t *testing.T, code int, file string) string {
	t.Helper()
	began, verify := time.Now(), startProcess(t, "", "verify", file)
	peak := verify.watchMemory()
	if t.Logf("verify took %v and %d MB", time.Since(began), peak/1e6); peak > 200e6 {
		t.Error("that is more than 200 MB")
	}
	return verify.wait(code)
}
