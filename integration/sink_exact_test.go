package integration

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"

	"cqlflow/integration/servers"
)

// A churn is updates and deletes, and the table that they leave when applied in order.
type churn struct {
	*job
	topic string
	want  map[int]string
	total int64 // the broker's backlog before any of it is written
}

// newChurn sends the records. Twenty share each millisecond, and two in five are for the same row as
// the record before. Values fall as they go, as Cassandra would settle a tie for the greater.
func newChurn(j *job, records, rows, partitions int, timed bool) *churn {
	j.exec("CREATE TABLE $ks.t (p int, id int, n int, l list<int>, PRIMARY KEY (p, id))")
	c := &churn{job: j, topic: j.topic("churn", partitions), want: map[int]string{}}
	j.section(c.topic, "t", "p=key.p, id=key.id, n=value.n, l=value.l")
	random := rand.New(rand.NewPCG(uint64(records), uint64(rows)))
	messages, id := make([]message, records), 0
	for i := range messages {
		if random.IntN(5) >= 2 {
			id = random.IntN(rows)
		}
		m := message{key: fmt.Sprintf(`{"p": %d, "id": %d}`, id/5, id)}
		if timed {
			m.millis = someTime + int64(i/20)
		}
		delete(c.want, id)
		if n := records - i; random.IntN(6) > 0 {
			m.value = fmt.Appendf(nil, `{"n": %d, "l": [%d, %d, 7]}`, n, n, random.IntN(3)+6)
			c.want[id] = fmt.Sprintf(`{"id": %d, %s`, id, m.value[1:])
		}
		messages[i] = m
	}
	j.send(c.topic, messages...)
	c.total = j.unacknowledged()
	return c
}

// reached reports whether this share of the records is acknowledged. It fails the test if all are, as
// what follows would prove nothing.
func (c *churn) reached(sink instance, percent int64) bool {
	c.t.Helper()
	sink.output()
	left := c.unacknowledged()
	if left == 0 {
		c.t.Fatalf("%s: the sink finished before it could be disturbed", c.mode.name)
	}
	return left <= c.total*(100-percent)/100
}

func (c *churn) awaitProgress(sink instance, percent int64) {
	c.t.Helper()
	eventually(c.t, fmt.Sprint("progress past ", percent, "%"), func() bool { return c.reached(sink, percent) })
}

func (c *churn) verify() {
	c.t.Helper()
	wrong, got := 0, map[string]bool{}
	for _, row := range c.rows("id, n, l FROM $ks.t") {
		got[row] = true
	}
	rows := len(got)
	for _, row := range c.want {
		if !got[row] {
			if wrong++; wrong <= 5 {
				c.t.Errorf("%s: no row %s", c.mode.name, row)
			}
		}
		delete(got, row)
	}
	for row := range got {
		if wrong++; wrong <= 10 {
			c.t.Errorf("%s: unexpected row %s", c.mode.name, row)
		}
	}
	c.t.Logf("%s: %d rows, %d differences", c.mode.name, rows, wrong)
}

// A field is churns whose sinks run side by side.
type field map[*churn]*process

func (f field) start() {
	for c := range f {
		f[c] = startProcess(c.t, "", "run", c.file())
	}
}

// when calls disturb for each sink as it gets that far.
func (f field) when(t *testing.T, percent int64, disturb func(*process)) {
	done := map[*churn]bool{}
	eventually(t, fmt.Sprint("every sink to pass ", percent, "%"), func() bool {
		for c, sink := range f {
			if !done[c] && c.reached(sink, percent) {
				disturb(sink)
				done[c] = true
			}
		}
		return len(done) == len(f)
	})
}

// Four sinks each go through three kills, and together through one restart of Cassandra.
func TestExactThroughKillsAndRestart(t *testing.T) {
	node := servers.RestartableCassandra(t)
	sinks := field{}
	for _, m := range standalone {
		for name, timed := range map[string]bool{" with event times": true, " without event times": false} {
			j := newJob(t, mode{m.name + name, m.broker, m.start}, node)
			sinks[newChurn(j, 300_000, 50_000, 0, timed)] = nil
		}
	}
	for _, percent := range []int64{15, 30} {
		sinks.start()
		sinks.when(t, percent, (*process).kill)
	}

	// Each is held still in its turn, so that all have work left when Cassandra goes.
	sinks.start()
	sinks.when(t, 45, func(p *process) { p.signal(syscall.SIGSTOP) })
	for _, sink := range sinks {
		sink.signal(syscall.SIGCONT)
	}
	check(t, node.Stop())
	for _, sink := range sinks {
		awaitOutput(t, sink, "cannot write to Cassandra")
	}
	check(t, node.Start(t.Context()))

	sinks.when(t, 70, (*process).kill)
	sinks.start()
	for c, sink := range sinks {
		c.awaitAcknowledged(sink)
		sink.stop()
	}
	for c := range sinks {
		c.connect(node)
		c.verify()
	}
}

// The second instance joins while the first is busy, and is then left to finish alone.
func TestTwoInstancesOneKilled(t *testing.T) {
	inModes(t, standalone, func(t *testing.T, j *job) {
		c := newChurn(j, 60_000, 10_000, 4, j.mode.name == onKafka.name)
		j.set("maxConcurrentRequests", 1).set("maxNumberOfRecordsInBatch", 1).set("maxBufferedBytes", "1MiB") // to keep it busy
		first := c.run()
		c.awaitProgress(first, 1)
		j.set("maxConcurrentRequests", 100).set("maxNumberOfRecordsInBatch", 32).set("verbose", true)
		second := c.run()
		awaitOutput(t, second, "record written")
		c.awaitProgress(first, 10)
		first.kill()
		c.awaitAcknowledged(second)
		second.stop()
		c.verify()
	})
}

// A paused instance wakes with old records in hand, after its successor has written newer ones.
func TestPausedInstanceOverwritesNothing(t *testing.T) {
	inModes(t, standalone, func(t *testing.T, j *job) {
		c := newChurn(j, 100_000, 2_000, 0, false)
		first := startProcess(t, "", "run", j.file())
		c.awaitProgress(first, 2)
		first.signal(syscall.SIGSTOP)
		second := c.run()
		c.awaitAcknowledged(second)
		second.stop()

		first.signal(syscall.SIGCONT)
		j.send(c.topic, msg(`{"p": -1, "id": -1}`, `{"n": 0, "l": [0]}`))
		c.want[-1] = `{"id": -1, "n": 0, "l": [0]}`
		c.awaitAcknowledged(first)
		first.stop()
		c.verify()
	})
}
