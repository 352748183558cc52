package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"cqlflow/integration/servers"
)

const (
	benchChanges = 100_000
	benchRate    = 200 // writes a second, for the delay
	benchSeconds = 20
)

// BenchmarkSource runs the binary on its default settings beside a stock node. The first case only
// warms the servers up.
func BenchmarkSource(b *testing.B) {
	node := servers.PrivateCassandra(b, servers.Options{})
	measure := func(name string, m mode, content string, run func(*testing.B, *sourceJob, string)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				j := newSourceJob(b, m, node)
				j.exec("CREATE TABLE $ks.t (id bigint PRIMARY KEY, note text, qty int, price double, paid boolean, at timestamp) WITH cdc = true")
				topic := j.capture("out", "t", content)
				j.createTopic(b, topic, 0, "keep")
				run(b, j, topic)
				b.ReportMetric(0, "ns/op")
			}
		})
	}
	measure("warm-up", onPulsar, "row", measureBacklog)
	for _, m := range standalone {
		for _, content := range []string{"change", "row"} {
			measure(m.name+"/"+content+"/backlog", m, content, measureBacklog)
			measure(m.name+"/"+content+"/delay", m, content, measureDelay)
		}
	}
	b.Run("outage", func(b *testing.B) {
		kafka := servers.RestartableKafka(b)
		measure := mode{broker: func(t testing.TB) broker { return newKafkaBroker(t, kafka) }}
		for b.Loop() {
			measureOutage(b, newSourceJob(b, measure, node), kafka)
		}
	})
}

func (j *sourceJob) writeOrder(id int) error {
	return j.db.Query(j.expand("INSERT INTO $ks.t (id, note, qty, price, paid, at) VALUES (?, ?, ?, ?, ?, ?)"),
		id, "order of amber and birch for the cedar delta warehouse", id%1000, float64(id)/100, id%2 == 0, time.Now()).Exec()
}

func (j *sourceJob) writeOrders(count int) {
	var writers errgroup.Group
	writers.SetLimit(64)
	for id := range count {
		writers.Go(func() error { return j.writeOrder(id) })
	}
	check(j.t, writers.Wait())
}

func measureBacklog(b *testing.B, j *sourceJob, topic string) {
	j.finish(nil) // so that only this case's changes are ahead
	j.writeOrders(benchChanges)
	j.awaitLogged()
	file, began := j.file(), time.Now()
	source := startProcess(b, "", "run", file, "--until-idle", benchIdle.String())
	peak := source.watchMemory()
	source.wait(0)
	took := time.Since(began) - benchIdle
	if count := len(j.readAll(b, topic)); count != benchChanges {
		b.Fatalf("%d messages, want %d", count, benchChanges)
	}
	b.ReportMetric(benchChanges/took.Seconds(), "changes/s")
	b.ReportMetric(source.cpuSeconds()*100_000/benchChanges, "CPU-s/100k")
	b.ReportMetric(float64(peak)/1e6, "peak-RSS-MB")
}

// measureDelay times each write from just before it is sent until a consumer has its message.
func measureDelay(b *testing.B, j *sourceJob, topic string) {
	const warmUp, count = 2 * benchRate, (2 + benchSeconds) * benchRate
	j.finish(nil)
	source, next := j.launch(), j.follow(topic)
	sent, received := make([]time.Time, count), make([]time.Time, count)
	var group errgroup.Group
	group.Go(func() error {
		ctx, cancel := context.WithTimeout(b.Context(), patience)
		defer cancel()
		for range count {
			var key struct{ ID int }
			if err := json.Unmarshal(next(ctx), &key); err != nil {
				return fmt.Errorf("no more messages came: %w", err)
			}
			received[key.ID] = time.Now()
		}
		return nil
	})
	began := time.Now()
	for id := range count {
		time.Sleep(time.Until(began.Add(time.Duration(id) * time.Second / benchRate)))
		sent[id] = time.Now()
		group.Go(func() error { return j.writeOrder(id) })
	}
	check(b, group.Wait())
	_, peak := source.memory()
	source.stop()

	var delays []float64
	for id := warmUp; id < count; id++ {
		delays = append(delays, received[id].Sub(sent[id]).Seconds()*1000)
	}
	slices.Sort(delays)
	b.ReportMetric(delays[len(delays)/2], "p50-ms")
	b.ReportMetric(delays[len(delays)*99/100], "p99-ms")
	b.ReportMetric(100*source.cpuSeconds()/time.Since(began).Seconds(), "CPU-%")
	b.ReportMetric(float64(peak)/1e6, "peak-RSS-MB")
}

func measureOutage(b *testing.B, j *sourceJob, kafka *servers.Kafka) {
	j.exec("CREATE TABLE $ks.t (id bigint PRIMARY KEY, note text, qty int, price double, paid boolean, at timestamp) WITH cdc = true")
	j.capture("out", "t", "row")
	source := j.launch()
	check(b, kafka.Kill())
	for _, unit := range []string{"RSS-MB-at-100k", "RSS-MB-at-200k"} {
		j.writeOrders(benchChanges)
		resident, _ := source.memory()
		b.ReportMetric(float64(resident)/1e6, unit)
	}
	b.ReportMetric(0, "ns/op")
	source.stop()
	check(b, kafka.Start(b.Context()))
}

// follow returns a function that waits for a topic's next key, or gives nil when its context ends.
func (j *sourceJob) follow(topic string) func(context.Context) []byte {
	if kafka, ok := j.broker.(*kafkaBroker); ok {
		reader, err := kgo.NewClient(kgo.SeedBrokers(kafka.address), kgo.ConsumeTopics(topic))
		check(j.t, err)
		j.t.Cleanup(reader.Close)
		return func(ctx context.Context) []byte {
			for ctx.Err() == nil {
				if records := reader.PollRecords(ctx, 1).Records(); len(records) > 0 {
					return records[0].Key
				}
			}
			return nil
		}
	}
	reader, err := j.broker.(*pulsarBroker).client.CreateReader(pulsar.ReaderOptions{Topic: topic, StartMessageID: pulsar.EarliestMessageID()})
	check(j.t, err)
	j.t.Cleanup(reader.Close)
	return func(ctx context.Context) []byte {
		m, err := reader.Next(ctx)
		if err != nil {
			return nil
		}
		return []byte(m.Key())
	}
}

func (p *process) cpuSeconds() float64 {
	return (p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()).Seconds()
}

var residentSizes = regexp.MustCompile(`VmHWM:\s+(\d+) kB\s+VmRSS:\s+(\d+) kB`)

// memory returns a running process's resident bytes, now and at their peak, or 0 without /proc.
func (p *process) memory() (now, peak int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if match := residentSizes.FindSubmatch(status); match != nil {
		peak, _ = strconv.ParseInt(string(match[1]), 10, 64)
		now, _ = strconv.ParseInt(string(match[2]), 10, 64)
	}
	return now << 10, peak << 10
}
