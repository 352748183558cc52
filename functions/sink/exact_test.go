package sink

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"cqlflow/mapping"
)

// A shape is a pattern of times in a partition.
type shape struct {
	name                      string
	records, partitions, rows int // rows in each partition
	seeds                     uint64
	time                      func(offset int) int64 // 0 for none
	publishTime, disordered   bool
}

var shapes = []shape{
	{name: "none", records: 400, partitions: 3, rows: 8, seeds: 20, time: func(int) int64 { return 0 }},
	{name: "dense ties", records: 400, partitions: 3, rows: 4, seeds: 30, time: func(i int) int64 { return someTime + int64(i/9) }},
	{name: "one constant time", records: 300, partitions: 2, rows: 8, seeds: 10, time: func(int) int64 { return someTime }},
	{name: "over a thousand ties", records: 1300, partitions: 1, rows: 1, seeds: 4, time: func(i int) int64 { return someTime + int64(max(0, i-1280)/7) }},
	// Two producers take turns, and one's clock is behind.
	{name: "out of order", records: 400, partitions: 2, rows: 3, seeds: 30, disordered: true, time: func(i int) int64 { return someTime + int64(i/12-i%2*2) }},
	{name: "publish time", records: 400, partitions: 3, rows: 4, seeds: 10, publishTime: true, time: func(i int) int64 { return someTime + int64(i/9) }},
}

// However a sink is tuned, and whatever befalls it, each row ends as its last record says.
func TestTheTableIsExact(t *testing.T) {
	for _, s := range shapes {
		for seed := range s.seeds {
			t.Run(fmt.Sprintf("%s/seed %d", s.name, seed), func(t *testing.T) {
				simulate(t, "lists notes", func(r *rig) { s.run(r, seed) })
			})
		}
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (s shape) run(r *rig, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 3))
	r.db, r.broker = newFakeCassandra(seed), newFakeBroker(r, seed, s.partitions)
	r.MaxBatchStatements, r.MaxConcurrentRequests = pick(random, 1, 3, 32), pick(random, 1, 4, 500)
	r.MaxBufferedBytes, r.broker.roundSize = pick(random, 1<<10, 32<<10, 16<<20), pick(random, 1, 7, 1000)
	r.UsePublishTime = s.publishTime
	r.Logf("batch %d, requests %d, buffer %d, round %d", r.MaxBatchStatements, r.MaxConcurrentRequests, r.MaxBufferedBytes, r.broker.roundSize)
	mishaps := rand.New(rand.NewPCG(seed, 4))
	r.db.befall = func(*sentRequest) mishap {
		if mishaps.IntN(20) > 0 {
			return mishap{}
		}
		return pick(mishaps, lostReply, lostRequest, unavailable)
	}
	messages, lists, notes := s.generate(random)
	r.broker.onAck = requireWritten(r, messages)
	r.broker.publish(messages...)

	p := r.start()
	for range 6 {
		until := r.broker.delivered() + random.IntN(s.records/3)
		r.await("progress", func() bool { return r.broker.delivered() >= until || r.broker.CaughtUp(r.Context()) })
		if s.disordered {
			r.await("the sink to see the disorder", func() bool { return hasSeenEachPartition(r.broker) })
		}
		time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond)
		p = disturb(r, p, random)
	}
	r.awaitAcknowledged()
	p.stop()
	r.wantRows("lists", lists)
	r.wantRows("notes", notes)
}

// generate returns updates and deletes, and the tables that they should leave. Each update has an n of
// its own, and these fall, so that a tie left to Cassandra goes the wrong way.
func (s shape) generate(random *rand.Rand) (messages []mapping.Message, lists, notes map[rowKey]string) {
	lists, notes = map[rowKey]string{}, map[rowKey]string{}
	latest := map[rowKey]int64{}
	for i := range s.records {
		partition, millis, n := i%s.partitions, s.time(i/s.partitions), s.records-i
		id := partition*s.rows + random.IntN(s.rows)
		m, list, note := update(id, n), fmt.Sprintf("l=[%d, 0] n=%[1]d", n), fmt.Sprintf("n=%d note='ok'", n)
		if random.IntN(5) == 0 {
			m, list, note = message(id, ""), "", ""
		}
		if m.Partition, m.PublishTime = int32(partition), millis; !s.publishTime {
			m.EventTime, m.PublishTime = millis, someTime
		}
		messages = append(messages, m)
		if key := (rowKey{id: int32(id)}); millis >= latest[key] {
			latest[key], lists[key], notes[key] = millis, list, note
		}
	}
	return messages, lists, notes
}

// requireWritten returns a check that an acknowledged message has reached both tables. Deletes cannot
// be told apart, so they are counted.
func requireWritten(r *rig, messages []mapping.Message) func(*mapping.Message) {
	deletes := map[rowKey]int{}
	return func(m *mapping.Message) {
		id, _ := strconv.Atoi(string(m.Key.Data))
		key, n := rowKey{id: int32(id)}, len(messages)-int(m.ID.Entry)*len(r.broker.partitions)-int(m.Partition)
		if m.Value.Data == nil {
			deletes[key]++
		}
		r.db.with(func() {
			for _, table := range []string{"lists", "notes"} {
				row := r.db.row(table, key)
				if m.Value.Data == nil && len(row.deleteTimes) < deletes[key] || m.Value.Data != nil && !row.numbers[int32(n)] {
					r.Errorf("in/%d@%d was acknowledged before it was written to %s", m.Partition, m.ID.Entry, table)
				}
			}
		})
	}
}

// hasSeenEachPartition reports whether the sink, which is two rounds behind at most, has taken a few
// records of every partition that has any.
func hasSeenEachPartition(b *fakeBroker) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range b.ready() {
		if len(p.spell.delivered) < 2*b.roundSize+4 {
			return false
		}
	}
	return true
}

func disturb(r *rig, p *process, random *rand.Rand) *process {
	event := pick(random, "kill", "stop", "revoke", "lapse", "outage")
	r.Log(event, "with a backlog of", r.broker.backlog())
	switch event {
	case "kill":
		p.kill()
		return r.start()
	case "stop":
		p.stop()
		return r.start()
	case "revoke":
		r.broker.revoke(random.IntN(len(r.broker.partitions)))
	case "lapse":
		r.broker.lapse()
	case "outage":
		r.db.setDown(true)
		time.Sleep(3 * time.Second)
		r.db.setDown(false)
	}
	time.Sleep(2 * maxLatency)
	r.broker.assign()
	return p
}
