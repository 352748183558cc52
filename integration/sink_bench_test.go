package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"cqlflow/integration/servers"
)

const (
	benchRecords = 300_000
	benchIdle    = 100 * time.Millisecond
)

// benchMessage is a JSON record of about 230 bytes that lands in a row of its own.
func benchMessage(i, partitions int) message {
	words := []string{"amber", "birch", "cedar", "delta", "ember", "flint", "grove", "heron"}
	random := rand.New(rand.NewPCG(uint64(i), 1))
	word := func() string { return words[random.IntN(len(words))] }
	id, at := i%partitions, time.UnixMilli(1704067200000+int64(i)).UTC()
	return msg(fmt.Sprintf(`{"id":%d}`, id), fmt.Sprintf(
		`{"id":%d,"ts":"%s","note":"order of %s and %s for the %s %s warehouse","qty":%d,"price":%d.%02d,"paid":%t,`+
			`"ref":"%08x-%04x-4%03x-a%03x-%012x","tags":["%s","%s","%s"]}`,
		id, at.Format("2006-01-02T15:04:05.000Z"), word(), word(), word(), word(), random.IntN(1000), random.IntN(10000), random.IntN(100),
		random.IntN(2) == 0, random.Uint32(), random.IntN(1<<16), random.IntN(1<<12), random.IntN(1<<12), random.Int64N(1<<48), word(), word(), word()))
}

// BenchmarkSink drains a backlog with the binary on its default settings, from its start to its exit.
// The first case only warms the servers up.
func BenchmarkSink(b *testing.B) {
	for _, c := range []struct {
		name       string
		mode       mode
		partitions int
	}{
		{"warm-up", onPulsar, benchRecords},
		{"pulsar/scattered", onPulsar, benchRecords}, {"pulsar/clustered", onPulsar, 1000},
		{"kafka/scattered", onKafka, benchRecords}, {"kafka/clustered", onKafka, 1000},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				drainBacklog(b, newJob(b, c.mode, servers.SharedCassandra(b)), c.partitions)
			}
		})
	}
}

func drainBacklog(b *testing.B, j *job, partitions int) {
	topic := j.simple("id bigint, ts timestamp, note text, qty int, price double, paid boolean, ref uuid, tags list<text>, PRIMARY KEY (id, ts)",
		"id=key.id, ts=value.ts, note=value.note, qty=value.qty, price=value.price, paid=value.paid, ref=value.ref, tags=value.tags")
	messages := make([]message, benchRecords)
	for i := range messages {
		messages[i] = benchMessage(i, partitions)
		if j.mode.name == onKafka.name { // where every record has a time
			messages[i].millis = time.Now().UnixMilli()
		}
	}
	j.send(topic, messages...)
	file, _ := j.file(), program(b)

	began := time.Now()
	sink := startProcess(b, "", "run", file, "--until-idle", benchIdle.String())
	peak := sink.watchMemory()
	sink.wait(0)
	took := time.Since(began) - benchIdle

	rows := 0
	for iter := j.db.Query(j.expand("SELECT id FROM $ks.t")).Iter(); iter.Scan(nil); {
		rows++
	}
	if rows != benchRecords {
		b.Fatalf("%d rows, want %d", rows, benchRecords)
	}
	j.exec("DROP KEYSPACE $ks")
	cpu := sink.cmd.ProcessState.UserTime() + sink.cmd.ProcessState.SystemTime()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(benchRecords/took.Seconds(), "records/s")
	b.ReportMetric(cpu.Seconds()*100_000/benchRecords, "CPU-s/100k")
	b.ReportMetric(float64(peak)/1e6, "peak-RSS-MB")
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// watchMemory waits for the process to end, and returns its peak resident bytes, or 0 without /proc.
// The figure in its rusage would include this process's own, from before the exec.
func (p *process) watchMemory() (peak int64) {
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
		if match := highWaterMark.FindSubmatch(status); match != nil {
			kib, err := strconv.ParseInt(string(match[1]), 10, 64)
			check(p.t, err)
			peak = kib << 10
		}
		select {
		case <-p.exited:
			return peak
		case <-time.After(20 * time.Millisecond):
		}
	}
}
