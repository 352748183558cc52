package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gocql/gocql"
	"golang.org/x/sync/errgroup"

	"cqlflow/integration/servers"
)

// newBackfillJob returns a source on the shared node that starts at the end of the log, so that only a
// backfill can account for the rows from before.
func newBackfillJob(t *testing.T, m mode) *sourceJob {
	t.Parallel()
	j := newSourceJob(t, m, servers.SharedCassandra(t))
	j.set("cdc.directory", mirrorDirectory(t, j.node.CDCDirectory())).set("cdc.backfill", true).set("cdc.failoverPolicy", "NONE")
	return j
}

// createNumbered makes a table of rows whose id counts from 0, and whose v is 0.
func (j *sourceJob) createNumbered(table string, rows int, options string) {
	j.exec("CREATE TABLE $ks." + table + " (id int PRIMARY KEY, v int)" + options)
	var writers errgroup.Group
	writers.SetLimit(8)
	insert := j.expand("INSERT INTO $ks." + table + " (id, v) VALUES (?, 0)")
	for first := 0; first < rows; first += 10 {
		writers.Go(func() error {
			batch := j.db.NewBatch(gocql.UnloggedBatch)
			for id := first; id < min(first+10, rows); id++ {
				batch.Query(insert, id)
			}
			var err error
			for range 5 { // a node that other tests keep busy can time out
				if err = j.db.ExecuteBatch(batch); err == nil {
					break
				}
			}
			return err
		})
	}
	check(j.t, writers.Wait())
}

func countSnapshots(messages []message) (n int) {
	for _, m := range messages {
		if m.headers["op"] == "snapshot" {
			n++
		}
	}
	return n
}

// savedRows is how many rows the state directory says that the broker has, of the one table.
func (j *sourceJob) savedRows() (rows int) {
	text, _ := os.ReadFile(j.state + "/backfill") // there is none at first
	var tables map[string]struct{ Rows int }
	if _, body, found := strings.Cut(string(text), "\n"); found {
		check(j.t, json.Unmarshal([]byte(body), &tables))
	}
	for _, table := range tables {
		rows += table.Rows
	}
	return rows
}

// Kafka's tables have both contents, and Pulsar's only rows, which are scanned in another way.
func TestBackfillOfEveryType(t *testing.T) {
	t.Parallel()
	for _, m := range standalone {
		t.Run(m.name, func(t *testing.T) {
			w := newWorkload(newBackfillJob(t, m))
			topics := map[string]string{"row": w.rowTopic, "change": w.changeTopic}
			if m.name == onPulsar.name {
				delete(topics, "change")
				maps.DeleteFunc(w.configs, func(key string, _ any) bool { return strings.HasPrefix(key, "topic."+w.changeTopic) })
			}
			if w.write(400); m.name == onKafka.name {
				defer w.wantMirrorOf(w.wide, w.capture("mirror", w.wide.name, "change"))
			}
			w.exec("INSERT INTO $ks.wide (p, q, st) VALUES (99, 99, 'no rows')", "INSERT INTO $ks.wide (p, q, c, d) VALUES (98, 98, 0, 0)")
			w.awaitLogged()
			cqlflow(t, 0, "run", w.file(), "--until-idle", "200ms")
			for _, table := range []*workTable{w.wide, w.flat, w.keys, w.counts} {
				w.exec(strings.Replace(table.create(table.name+"_twin", "cdc = false"), "counter", "bigint", 1))
			}
			for content, topic := range topics {
				w.wantSnapshotsToEqualTables(content, w.readPartitions(topic))
			}
		})
	}
}

// wantMirrorOf has a sink apply a table's topic to a copy.
func (w *workload) wantMirrorOf(table *workTable, topic string) {
	sink := newJob(w.t, w.mode, w.node)
	sink.exec("CREATE TYPE $ks.place (city text, zip int)", table.create("copy", "cdc = false"))
	sink.topics = []string{topic}
	sink.section(topic, "copy", "mirror")
	sink.drain()
	wantMirrored(w.t, w.table(table.name), sink.table("copy"))
}

func (w *workload) wantSnapshotsToEqualTables(content string, messages []message) {
	if countSnapshots(messages) != len(messages) {
		w.t.Errorf("only %d of %d messages are snapshots", countSnapshots(messages), len(messages))
	}
	for _, table := range []*workTable{w.wide, w.flat, w.keys, w.counts} {
		if content == "change" && table == w.counts {
			continue
		}
		m, count := &model{w, table, map[string]*modelRow{}}, 0
		for _, message := range messages {
			if message.headers["table"] == w.name+"."+table.name {
				m.apply(content, message)
				m.row(message.key).marked = true
				count++
			}
		}
		if content == "row" && count != len(m.byKey) {
			w.t.Errorf("%s has %d messages for %d keys", table.name, count, len(m.byKey))
		}
		twin := table.name + "_twin"
		m.store(twin)
		got, want := w.rows("* FROM $ks."+twin), w.rows("* FROM $ks."+table.name)
		if extra, lacking := without(got, want), without(want, got); len(extra)+len(lacking) > 0 || len(want) == 0 {
			w.t.Errorf("%s from content: %s\nonly in the topic: %.3000s\nonly in the table: %.3000s", table.name, content, extra, lacking)
		}
		for _, row := range m.byKey { // TRUNCATE is slow
			key := workKey{}
			for _, name := range table.partition {
				key[name] = *row.key[name]
			}
			w.exec("DELETE FROM $ks." + twin + key.where(table.partition))
		}
	}
}

func TestBackfillKeepsWriteTimesAndTTLs(t *testing.T) {
	j := newBackfillJob(t, onKafka)
	const row = " WHERE k = 1 AND c = 1"
	j.exec("CREATE TYPE $ks.point (x int, y int, z int)",
		"CREATE TABLE $ks.t (k int, c int, s text STATIC, a text, b text, e set<int>, l list<int>, m map<int, int>, u point, "+
			"PRIMARY KEY (k, c)) WITH cdc = true",
		"INSERT INTO $ks.t (k, c, a, e, l, u) VALUES (1, 1, 'a', {2}, [1], {z: 3}) USING TIMESTAMP 10",
		"UPDATE $ks.t USING TIMESTAMP 20 SET e = e + {1, 3}, l = l + [2], m[1] = 1"+row,
		"UPDATE $ks.t USING TIMESTAMP 30 AND TTL 5000 SET b = 'b', m[0] = 0, u.y = 2"+row,
		"UPDATE $ks.t USING TIMESTAMP 40 SET s = 's' WHERE k = 1", "INSERT INTO $ks.t (k, c) VALUES (1, 2)")
	var left int64
	check(t, j.db.Query(j.expand("SELECT ttl(b) FROM $ks.t"+row)).Scan(&left))
	expiry, topic := time.Now().Unix()+left, j.capture("out", "t", "change")
	j.awaitLogged()
	cqlflow(t, 0, "run", j.file(), "--until-idle", "200ms")

	var got []string
	for _, m := range j.readAll(t, topic) {
		var e struct {
			TS, TTL, ExpiresAt int64
			Set, Add           json.RawMessage
		}
		if check(t, json.Unmarshal(m.value, &e)); e.TTL > 0 && (e.TTL > left || max(e.ExpiresAt-expiry, expiry-e.ExpiresAt) > 2) {
			t.Errorf("%s should expire at %d", m.value, expiry)
		}
		got = append(got, strings.ReplaceAll(fmt.Sprintf("%s at %d, expires %t, set %s, add %s", m.key, e.TS, e.TTL > 0, e.Set, e.Add), `"`, ""))
	}
	const want = `{k:1,c:null} at 40, expires false, set {s:s}, add 
{k:1,c:1} at 10, expires false, set {a:a}, add {e:[2],u:{z:3}}
{k:1,c:1} at 20, expires false, set {l:[1,2]}, add {e:[1,3],m:{1:1}}
{k:1,c:1} at 30, expires true, set {b:b}, add {m:{0:0},u:{y:2}}
{k:1,c:2} at 0, expires false, set , add `
	if got := strings.Join(got, "\n"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestBackfillResumesAfterAKill(t *testing.T) {
	t.Parallel()
	rows := testRows()
	rate := rows / 8
	for _, m := range standalone {
		t.Run(m.name, func(t *testing.T) {
			j := newBackfillJob(t, m)
			j.createNumbered("t", rows, "")
			j.exec("ALTER TABLE $ks.t WITH cdc = true")
			topic := j.capture("out", "t", "row")
			j.set("cdc.backfillRate", rate)
			j.awaitLogged()

			began, source := time.Now(), j.launch()
			stopUpdates := j.keepUpdating(rows)
			eventually(t, "half of the rows", func() bool { source.output(); return j.savedRows() >= rows/2 })
			source.kill()
			saved := j.savedRows()
			if most := float64(rate) * (time.Since(began).Seconds() + 0.2); float64(saved) > most {
				t.Errorf("%d rows were sent, and the rate allows %.0f", saved, most)
			}
			j.set("cdc.failoverPolicy", "BACKLOG").set("cdc.backfillRate", 2*rate)
			source = j.launch()
			awaitOutput(t, source, "backfill finished")
			wantAll(t, source.output(), "backfill resumed")
			stopUpdates()
			j.finish(source)

			messages := j.readAll(t, topic)
			if sent := countSnapshots(messages); sent > rows+rows*2/5 {
				t.Errorf("%d snapshots were sent of %d rows", sent, rows)
			}
			j.wantNewestLast(messages)
		})
	}
}

// keepUpdating raises v in one row after another, and deletes some for good.
func (j *sourceJob) keepUpdating(rows int) (stop func()) {
	var writer errgroup.Group
	done := make(chan struct{})
	writer.Go(func() (err error) {
		for v := 1; err == nil; v++ {
			select {
			case <-done:
				return nil
			case <-time.After(time.Millisecond):
			}
			if id := v * 7919 % rows; id%10 == 0 {
				err = j.db.Query(j.expand("DELETE FROM $ks.t WHERE id = ?"), id).Exec()
			} else {
				err = j.db.Query(j.expand("UPDATE $ks.t SET v = ? WHERE id = ?"), v, id).Exec()
			}
		}
		return err
	})
	return func() { close(done); check(j.t, writer.Wait()) }
}

// wantNewestLast requires that no key's v ever falls, and that the last of each is the table's.
func (j *sourceJob) wantNewestLast(messages []message) {
	const deleted = 1 << 40
	last := map[int]int{}
	for _, m := range messages {
		row := struct{ ID, V int }{V: deleted}
		if check(j.t, json.Unmarshal([]byte(m.key), &row)); len(m.value) > 0 {
			check(j.t, json.Unmarshal(m.value, &row))
		}
		if row.V < last[row.ID] {
			j.t.Fatalf("the %s %s of %s came after v = %d", m.headers["op"], m.value, m.key, last[row.ID])
		}
		last[row.ID] = row.V
	}
	maps.DeleteFunc(last, func(_, v int) bool { return v == deleted })
	table, updated := map[int]int{}, false
	iter := j.db.Query(j.expand("SELECT id, v FROM $ks.t")).Iter()
	for id, v := 0, 0; iter.Scan(&id, &v); {
		table[id], updated = v, updated || v > 0
	}
	if check(j.t, iter.Close()); !maps.Equal(last, table) || !updated {
		j.t.Errorf("the topic's %d rows differ from the table's %d, or none was updated", len(last), len(table))
	}
}
