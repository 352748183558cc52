package sink

import (
	"encoding/binary"

	"cqlflow/codec/cql"
	"cqlflow/mapping"
)

// Cassandra logs a warning for a batch of several partitions that passes either of the first two.
// A batch within one partition is one mutation, and only has to stay far below the largest of those.
const (
	maxBatchPartitions = 10
	maxBatchBytes      = 5 << 10
	maxPartitionBytes  = 256 << 10
)

// A write is one record's row on its way to one table.
type write struct {
	row   mapping.Row
	entry *entry
	to    *destination
	plan  *mapping.Plan // that made row

	time    int64  // its write time, or 0 to take the clock's when it is sent
	guarded bool   // it may have been applied before with this time
	strayed bool   // a copy of it failed, and may yet be applied
	written bool   // it has succeeded, and is sent again only to mend its lists
	turn    uint64 // if not 0, writes with the same turn are sent one after another

	size   int    // charged to the sink's buffer
	weight int    // its size as the server counts it
	next   *write // in its group
}

// alone reports whether the write cannot share a request.
func (w *write) alone() bool {
	return w.row.Statement.Alone || !w.row.Statement.Timed && w.time != 0
}

// weigh estimates the row's part in a mutation's size, erring high.
func (w *write) weigh() int {
	weight := weighStatement(w.row.Bound, w.guarded)
	for _, more := range w.row.More {
		weight += weighStatement(more, false)
	}
	return weight
}

func weighStatement(bound mapping.Bound, guarded bool) int {
	const rowOverhead, cellOverhead, elementOverhead = 24, 20, 32
	weight := rowOverhead
	for i, cell := range bound.Cells {
		if cell.Unset {
			continue
		}
		weight += cellOverhead + len(cell.Data)
		t := bound.Statement.Variables[i].Type
		if len(cell.Data) < 4 || !t.MultiCell() {
			continue
		}
		elements := len(t.Elems)
		if t.Kind != cql.UDT {
			elements = int(binary.BigEndian.Uint32(cell.Data))
		}
		if guarded && t.Kind == cql.List {
			elements *= 2
		}
		weight += elements * elementOverhead
	}
	return weight
}

// A group is the waiting writes of one partition, or one write that goes alone.
type group struct {
	lane          *lane
	first, last   *write
	partition     uint64
	count, weight int
}

// A lane is the waiting writes that may share a batch: those of one destination and replica set.
type lane struct {
	laneKey
	groups      queue[*group]
	byPartition map[uint64]*group
}

type laneKey struct {
	to       *destination
	replicas any
}

// A batcher holds writes until there is room for another request. The longer they wait, the more of
// them share a partition, which is what costs the server least.
type batcher struct {
	maxWrites int
	lanes     map[laneKey]*lane
	// byAge holds the groups of all lanes, and some that have since left in an older one's batch.
	byAge  queue[*group]
	groups int // that are still waiting
	// turns holds, for each turn that a write has, the writes that wait for it.
	turns map[uint64][]queuedWrite
}

type queuedWrite struct {
	*write
	replicas any
}

func newBatcher(maxWrites int) *batcher {
	return &batcher{maxWrites: maxWrites, lanes: map[laneKey]*lane{}, turns: map[uint64][]queuedWrite{}}
}

// add queues a write. One with a turn must be given to done when it has been answered.
func (b *batcher) add(w *write, replicas any) {
	if w.turn != 0 {
		if behind, taken := b.turns[w.turn]; taken {
			b.turns[w.turn] = append(behind, queuedWrite{w, replicas})
			return
		}
		b.turns[w.turn] = nil
	}
	b.enqueue(w, replicas)
}

// done passes a write's turn to the next in line.
func (b *batcher) done(w *write) {
	if w.turn == 0 {
		return
	}
	behind := b.turns[w.turn]
	if len(behind) == 0 {
		delete(b.turns, w.turn)
		return
	}
	b.turns[w.turn] = behind[1:]
	b.enqueue(behind[0].write, behind[0].replicas)
}

func (b *batcher) enqueue(w *write, replicas any) {
	key := laneKey{w.to, replicas}
	l := b.lanes[key]
	if l == nil {
		l = &lane{laneKey: key, byPartition: map[uint64]*group{}}
		b.lanes[key] = l
	}
	w.weight, w.next = w.weigh(), nil
	partition := w.to.hash(w.row.PartitionKey)
	shares := !w.alone() && len(w.row.PartitionKey) > 0
	if g := l.byPartition[partition]; g != nil && shares {
		g.last.next, g.last = w, w
		g.count++
		g.weight += w.weight
		return
	}
	g := &group{lane: l, first: w, last: w, partition: partition, count: 1, weight: w.weight}
	l.groups.push(g)
	b.byAge.push(g)
	b.groups++
	if shares {
		l.byPartition[partition] = g
	}
}

// sated reports whether taking in more, up to room bytes, would only cost memory: every lane can fill its
// batches, and the writes are spread over too many partitions for several of each to fit.
func (b *batcher) sated(room int) bool {
	const worthwhileGroupBytes = 8 << 10
	return b.groups > room/worthwhileGroupBytes && b.groups > 2*maxBatchPartitions*len(b.lanes)
}

// next appends the writes of the next request to batch, and returns their replicas. It starts from the oldest
// group, which is the one that keeps the most records from being acknowledged.
func (b *batcher) next(batch []*write) ([]*write, any) {
	if b.groups == 0 {
		return batch, nil
	}
	l := b.byAge.front().lane
	b.groups -= l.groups.len()
	mixes := l.mixes(l.groups.front())
	batch, weight := l.takeFront(batch, b.maxWrites)
	for partitions := 1; mixes && partitions < maxBatchPartitions && l.groups.len() > 0; partitions++ {
		g := l.groups.front()
		if !l.mixes(g) || len(batch)+g.count > b.maxWrites || weight+g.weight > maxBatchBytes {
			break
		}
		weight += g.weight
		batch, _ = l.takeFront(batch, b.maxWrites)
	}
	b.groups += l.groups.len()
	if l.groups.len() == 0 {
		delete(b.lanes, l.laneKey)
	}
	for b.byAge.len() > 0 && b.byAge.front().first == nil {
		b.byAge.pop()
	}
	return batch, l.replicas
}

// mixes reports whether a group may share a batch with other partitions. Such a batch can be applied
// in part by a request that fails, which an unrepeatable statement could not recover from.
func (l *lane) mixes(g *group) bool {
	first := g.first.row.Statement // increments may wait behind a counter's delete
	return l.replicas != nil && !g.first.alone() && first.Unrepeatable == "" && !first.Counter
}

// takeFront moves as much of the oldest group to batch as fits, and returns its weight.
func (l *lane) takeFront(batch []*write, maxWrites int) ([]*write, int) {
	g, weight := l.groups.front(), 0
	for g.first != nil && len(batch) < maxWrites && (weight == 0 || weight+g.first.weight <= maxPartitionBytes) {
		batch = append(batch, g.first)
		weight += g.first.weight
		g.first = g.first.next
		g.count--
	}
	g.weight -= weight
	if g.first == nil {
		l.groups.pop()
	}
	if l.byPartition[g.partition] == g { // or a busy partition would stay at the front for ever
		delete(l.byPartition, g.partition)
	}
	return batch, weight
}
