package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const tick = 100 * time.Millisecond

// A load writes records to each sink's topic, and changes the schema, until it is stopped.
type load struct {
	feeds    map[part]*feed
	shape    atomic.Pointer[shape]
	changes  int
	altered  table // the rows that schema changes wrote
	stopping context.Context
	stop     func()
	running  sync.WaitGroup
	// altering is held during a schema change. A node that is killed in one may never start again.
	altering sync.Mutex
}

// A feed sends one workload.
type feed struct {
	*workload
	send   sender
	probes chan string
	asked  int
}

func (l *loop) startLoad() {
	ld := &load{feeds: map[part]*feed{}, altered: table{}}
	ld.stopping, ld.stop = context.WithCancel(l.t.Context())
	ld.shape.Store(new(shape))
	for i, sink := range l.plan.sinks {
		ld.feeds[sink] = &feed{workload: newWorkload(string(sink), l.plan.seed, uint64(2+i)),
			send: l.brokerOf(sink).sender(l.t, l.input(sink)), probes: make(chan string, 1000)}
	}
	l.load = ld
	run := func(what string, task func() error) {
		ld.running.Go(func() {
			if err := task(); err != nil && l.t.Context().Err() == nil {
				l.t.Errorf("%s: %v", what, err)
			}
		})
	}
	for sink, f := range ld.feeds {
		timed := l.plan.times == eventTimes || l.plan.times == publishTimes && sink == kafkaSink
		run("feeding "+string(sink), func() error { return l.feed(f, timed) })
	}
	run("changing the schema", l.changeSchema)
	l.t.Cleanup(ld.running.Wait)
}

// feed sends one tick's records at a time, so a client's own retry can repeat them and cannot change their order.
func (l *loop) feed(f *feed, timed bool) error {
	var millis int64
	for sleep(l.load.stopping, tick) {
		var records []record
		for range l.plan.rowsPerTick {
			records = append(records, f.burst(*l.load.shape.Load())...)
		}
		for range len(f.probes) {
			records = append(records, f.probe(<-f.probes))
		}
		if timed {
			millis = max(millis+1, time.Now().UnixMilli())
		}
		ctx, cancel := context.WithTimeout(l.t.Context(), 2*patience)
		err := f.send(ctx, records, millis)
		if cancel(); err != nil {
			return err
		}
	}
	return nil
}

// newProbes names partitions that no record has written to, and that no name contains.
func (f *feed) newProbes(count int) (owners []string) {
	for range count {
		f.asked++
		owners = append(owners, fmt.Sprintf("%s-probe-%06d", f.name, f.asked))
	}
	return owners
}

// sendProbes has the next tick write to them.
func (f *feed) sendProbes(owners []string) {
	for _, owner := range owners {
		f.probes <- owner
	}
}

// changeSchema lets records use a column as soon as the server has it.
func (l *loop) changeSchema() error {
	db := &database{node: l.node, keyspace: l.name}
	defer db.close()
	rng := rand.New(rand.NewPCG(l.plan.seed, 1))
	for ld := l.load; sleep(ld.stopping, l.plan.schemaEvery); ld.changes++ {
		change := nextChange(rng, *ld.shape.Load(), ld.changes)
		ld.altering.Lock()
		err := db.exec(l.t.Context(), change.statements...)
		if ld.altering.Unlock(); err != nil {
			return err
		}
		if ld.shape.Store(&change.after); change.written != nil {
			ld.altered[keyOf(change.written, rowsKey...)] = change.written
		}
		l.note("done: %s", change.statements)
	}
	return nil
}

// finish returns what all that was sent should come to.
func (ld *load) finish() *model {
	ld.stop()
	ld.running.Wait()
	all := newModel()
	all.rows = ld.altered
	for _, f := range ld.feeds {
		all.include(f.model)
	}
	return all
}
