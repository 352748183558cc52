package sink

import (
	"encoding/binary"
	"strings"
	"testing"

	"cqlflow/mapping"
)

// batchSizes are the most that any one request held.
type batchSizes struct{ statements, partitions, bytes int }

// largestBatches also requires every statement to have gone to its own replicas, beside its own table's.
func largestBatches(r *rig) (most batchSizes) {
	for _, request := range r.db.sent() {
		partitions, bytes := map[int32]bool{}, 0
		for _, s := range request.statements {
			partitions[s.key.id], bytes = true, bytes+len(s.cells["note"])
			want(r, "replicas", request.replicas, r.db.Replicas("ks", binary.BigEndian.AppendUint32(nil, uint32(s.key.id))))
			want(r, "table", s.table, request.statements[0].table)
		}
		most = batchSizes{max(most.statements, len(request.statements)), max(most.partitions, len(partitions)), max(most.bytes, bytes)}
	}
	return most
}

func TestBatchLimits(t *testing.T) {
	spread := func(size int) func(int) mapping.Message {
		return func(i int) mapping.Message { return noted(i, i, strings.Repeat("x", size)) }
	}
	onePartition := func(size int) func(int) mapping.Message {
		return func(i int) mapping.Message { return noted(1, i, strings.Repeat("x", size)) }
	}
	deleteThenAdd := func(i int) mapping.Message {
		if i%2 == 0 {
			return message(i/2, "")
		}
		return update(i/2, 1)
	}
	for name, c := range map[string]struct {
		tables        string
		maxStatements int
		message       func(int) mapping.Message
		want          batchSizes
	}{
		"ten partitions":                  {"wide", 32, spread(1), batchSizes{10, 10, 10}},
		"fewer if the setting says":       {"wide", 3, spread(1), batchSizes{3, 3, 3}},
		"no batches":                      {"wide", 1, onePartition(1), batchSizes{1, 1, 1}},
		"5 KiB over several partitions":   {"wide", 32, spread(1000), batchSizes{4, 4, 4000}},
		"a large row goes alone":          {"wide", 32, spread(6000), batchSizes{1, 1, 6000}},
		"one partition may pass 5 KiB":    {"wide", 32, onePartition(1000), batchSizes{32, 1, 32_000}},
		"but not 256 KiB":                 {"wide", 32, onePartition(20_000), batchSizes{13, 1, 260_000}},
		"partitions are gathered":         {"wide", 32, func(i int) mapping.Message { return noted(i%5, i, "") }, batchSizes{20, 1, 0}},
		"tables are kept apart":           {"wide notes", 32, spread(1), batchSizes{10, 10, 10}},
		"counters keep to one partition":  {"counts", 32, func(i int) mapping.Message { return update(i%50, 1) }, batchSizes{2, 1, 0}},
		"even behind a repeatable delete": {"counts", 32, deleteThenAdd, batchSizes{2, 1, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, c.tables, func(r *rig) {
				r.MaxBatchStatements, r.MaxConcurrentRequests = c.maxStatements, 2
				for i := range 100 {
					r.broker.publish(c.message(i))
				}
				want(t, "written", r.drain().Written.Load(), 100)
				want(t, "largest batches", largestBatches(r), c.want)
				want(t, "most requests in flight", r.db.mostBusy, 2)
			})
		})
	}
}

func writeTo(to *destination, partitionKey []byte) *write {
	return &write{to: to, row: mapping.Row{PartitionKey: partitionKey, Bound: mapping.Bound{Statement: &mapping.Statement{Timed: true}}}}
}

func TestUnknownReplicasShareNoBatch(t *testing.T) {
	b, to := newBatcher(32), newDestination(target("notes"))
	for _, key := range []string{"a", "b", "a", "", ""} {
		b.add(writeTo(to, []byte(key)), nil)
	}
	for _, size := range []int{2, 1, 1, 1, 0} {
		batch, _ := b.next(nil)
		want(t, "batch size", len(batch), size)
	}
}

// A record keeps its place until those before it are written, and its row must not.
func TestABacklogFillsBatchesOfOnePartition(t *testing.T) {
	simulate(t, "wide", func(r *rig) {
		const records, partitions = 8000, 50
		r.MaxBufferedBytes, r.MaxConcurrentRequests, r.broker.roundSize = 1<<20, 2, 20
		for i := range records {
			r.broker.publish(noted(i%partitions, i, "x"))
		}
		want(t, "written", r.drain().Written.Load(), records)
		mutations := 0
		for _, request := range r.db.sent() {
			ids := map[int32]bool{}
			for _, s := range request.statements {
				ids[s.key.id] = true
			}
			mutations += len(ids)
		}
		if records/mutations < 18 {
			t.Errorf("%d records took %d mutations", records, mutations)
		}
	})
}

func TestScatteredWritesSateTheBatcher(t *testing.T) {
	const room = 800 << 10 // for 100 groups
	for name, c := range map[string]struct {
		partitions, lanes int
		sated             bool
	}{"scattered": {1000, 1, true}, "clustered": {100, 1, false}, "scattered over many replica sets": {1000, 50, false}} {
		b, to := newBatcher(32), newDestination(target("notes"))
		for i := range 1000 {
			key := binary.BigEndian.AppendUint32(nil, uint32(i%c.partitions))
			b.add(writeTo(to, key), i%c.lanes)
		}
		want(t, name, b.sated(room), c.sated)
		for b.groups > 0 {
			b.next(nil)
		}
		want(t, name+": groups left", b.groups, 0)
	}
}

func TestABusyPartitionStarvesNoOther(t *testing.T) {
	b, to := newBatcher(2), newDestination(target("notes"))
	add := func(keys ...string) {
		for _, key := range keys {
			b.add(writeTo(to, []byte(key)), nil)
		}
	}
	add("busy", "busy", "busy", "quiet")
	for _, key := range []string{"busy", "busy", "quiet", "busy"} {
		batch, _ := b.next(nil)
		want(t, "partition", string(batch[0].row.PartitionKey), key)
		add("busy", "busy")
	}
}
