package integration

import (
	"fmt"
	"testing"
	"time"

	"cqlflow/integration/servers"
)

const maxVerifyBytes = 200e6

// TestVerifyFindsPlantedRows has a sink write a table, and a backfill publish it. Half of the rows are in
// one partition. CQLFLOW_TEST_ROWS says how many there are.
func TestVerifyFindsPlantedRows(t *testing.T) {
	rows := testRows()
	for _, m := range standalone {
		t.Run(m.name, func(t *testing.T) {
			source := newBackfillJob(t, m)
			sink := newJob(t, m, servers.SharedCassandra(t))
			source.exec("CREATE TABLE $ks.t (id bigint, n int, note text, price decimal, tags set<text>, PRIMARY KEY (id, n))")
			topic := sink.topic("in", 3)
			sink.set("topic."+topic+"."+source.name+".t.mapping", "id=value.id, n=value.n, note=value.note, price=value.price, tags=value.tags")
			sendNumbered(sink, topic, rows)
			awaitLong(t, startProcess(t, "", "run", sink.file(), "--until-idle", "200ms"))
			// The writes came before this, so that they do not fill the shared node's cdc_raw.
			source.exec("ALTER TABLE $ks.t WITH cdc = true")
			source.capture("out", "t", map[string]string{onKafka.name: "change", onPulsar.name: "row"}[m.name])
			source.set("cdc.partitions", 3).set("cdc.ddlTopic", "off")
			sink.createTopic(t, source.name+"-out", 3, "keeper")
			awaitLong(t, startProcess(t, "", "backfill", source.file()))

			source.exec("DELETE FROM $ks.t WHERE id = 0 AND n = 10", "INSERT INTO $ks.t (id, n) VALUES (0, 11)",
				"UPDATE $ks.t SET price = 1.50 WHERE id = 7 AND n = 7")
			for j, words := range map[*job][2]string{sink: {"missing  ", "extra    "}, source.job: {"extra    ", "missing  "}} {
				began, verifier := time.Now(), j.startVerify("--settle", "10ms")
				peak := verifier.watchMemory()
				report := verifier.wait(1)
				source.wantListed(report, words[0]+" $ks.t (id=0, n=10)", words[1]+" $ks.t (id=0, n=11)",
					"different $ks.t (id=7, n=7): price is 1.50 in the table and 7.25 in topic")
				wantAll(t, report, fmt.Sprintf(": %d equal, 1 missing, 1 extra, 1 different, 0 not judged", rows-2))
				cpu := verifier.cmd.ProcessState.UserTime() + verifier.cmd.ProcessState.SystemTime()
				t.Logf("%d rows, as a sink %t: %.1f s, %.1f CPU-s, peak RSS %.0f MB", rows, j == sink, time.Since(began).Seconds(), cpu.Seconds(), float64(peak)/1e6)
				if peak > maxVerifyBytes {
					t.Errorf("verify took %d bytes", peak)
				}
			}
		})
	}
}

func sendNumbered(j *job, topic string, rows int) {
	const atOnce = 100_000
	for first := 0; first < rows; first += atOnce {
		var messages []message
		for n := first; n < min(first+atOnce, rows); n++ {
			messages = append(messages, msg(fmt.Sprint(n), fmt.Sprintf(
				`{"id":%d,"n":%d,"note":"order number %[2]d, of amber and birch for the cedar warehouse","price":%[2]d.25,"tags":["new","t%[2]d"]}`, n%2*n, n)))
		}
		j.send(topic, messages...)
	}
}

// awaitLong lets a process take as long as its rows need, and requires it to succeed.
func awaitLong(t *testing.T, p *process) {
	t.Helper()
	<-p.exited
	p.wait(0)
}
