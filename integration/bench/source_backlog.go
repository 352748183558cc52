package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cqlflow/integration/servers"
)

// sourceHold is how long a program is stopped with its backlog in place, so that its next look at the directory is due
// and no wait for that is timed.
const sourceHold = 300 * time.Millisecond

// window times the publishing of an instalment: from the call of open until the broker has the last message. Merging
// goes on after that, on the later replicas' copies, so on a cluster it lasts until every process has run out of work.
func (s *sourceRun) window(ctx context.Context, next instalment, open func() error) (sample, error) {
	before, began := s.cpu(), time.Now()
	if err := open(); err != nil {
		return nil, err
	}
	err := s.awaitRows(ctx, next.rows())
	ended := time.Now()
	if err == nil && len(s.processes) > 1 {
		ended, err = s.awaitSpent(ctx)
	}
	if err != nil {
		return nil, err
	}
	measured := throughput(next.rows(), ended.Sub(began), s.cpu()-before, s.peakMB())
	size, err := s.check(ctx, next.first, next.end, nil)
	measured[bandwidth] = float64(size) / 1e6 / ended.Sub(began).Seconds()
	return measured, err
}

// awaitSpent waits until no segment is left and the processes are idle, and returns when they were last at work.
func (s *sourceRun) awaitSpent(ctx context.Context) (busy time.Time, err error) {
	const step, calm = 100 * time.Millisecond, time.Second
	ctx, cancel := context.WithTimeout(ctx, sourcePatience)
	defer cancel()
	busy, used := time.Now(), s.cpu()
	err = await(ctx, "the other replicas' copies", step, func() (bool, error) {
		before := used
		if used = s.cpu(); used-before > step/4 {
			busy = time.Now()
		}
		for node := range s.homes {
			if len(segmentIndexes(s.cdcRaw(node))) > 0 {
				return false, s.alive()
			}
		}
		return time.Since(busy) > calm, s.alive()
	})
	return busy, err
}

// draining is a program that keeps running, and is handed the next instalment in each round. Those that the rounds
// leave over come first, and warm it up.
func (t *sourceTables) draining(program sourceProgram, log []instalment) contender {
	s := &sourceRun{sourceTables: t, sourceProgram: program}
	measure := func(ctx context.Context) (sample, error) {
		next := log[0]
		log = log[1:]
		if len(s.processes) == 0 {
			return s.window(ctx, next, func() error { return s.startOn(ctx, next) })
		}
		defer s.profileOf(s.processes[0])()
		for _, p := range s.processes {
			p.pause()
		}
		if err := errors.Join(s.feed(next), sleep(ctx, sourceHold)); err != nil {
			return nil, err
		}
		return s.window(ctx, next, func() error {
			for _, p := range s.processes {
				p.resume()
			}
			return nil
		})
	}
	return contender{name: program.name, measure: measure, stop: s.close, start: func(ctx context.Context) error {
		err := s.prepare(ctx)
		for err == nil && len(log) > t.repeats {
			_, err = measure(ctx)
		}
		return err
	}}
}

// starting is a program that is started anew on the same backlog in each round.
func (t *sourceTables) starting(program sourceProgram, backlog instalment) contender {
	return contender{name: program.name, measure: func(ctx context.Context) (sample, error) {
		s := &sourceRun{sourceTables: t, sourceProgram: program}
		defer s.close()
		if err := s.prepare(ctx); err != nil {
			return nil, err
		}
		var toFirst time.Duration
		measured, err := s.window(ctx, backlog, func() error {
			if err := s.startOn(ctx, backlog); err != nil {
				return err
			}
			_, err := s.awaitStored(ctx, s.topics, 1)
			toFirst = time.Since(s.processes[0].began)
			return err
		})
		return sample{firstOut: toFirst.Seconds(), memory: measured[memory]}, err
	}}
}

// sourceOnNode sets a section up on the single node.
func (l *lab) sourceOnNode(ctx context.Context, shape sourceShape, cdc bool) (*sourceTables, []sourceBroker, error) {
	node, err := l.sourceNode(ctx)
	if err != nil {
		return nil, nil, err
	}
	brokers, err := l.sourceBrokers(ctx)
	if err != nil {
		return nil, nil, err
	}
	t, err := l.newSourceTables(ctx, node, shape, cdc)
	return t, brokers, err
}

// labelled gives a contender a workload that ends with its broker's name.
func (c contender) labelled(label string, broker sourceBroker) contender {
	c.workload = label + broker.String()
	return c
}

// sourceBacklog writes one log for all of its measurements, as that takes longer than to publish it.
func sourceBacklog(ctx context.Context, l *lab, r *result) error {
	t, brokers, err := l.sourceOnNode(ctx, sourceEvents, true)
	if err != nil {
		return err
	}
	// Small instalments are the rounds of Pulsar without batches, and together warm the others up. Each of their
	// rounds is one large instalment, so that only one of its segments is part empty.
	unit, smalls := l.records*3/10, max(4, l.repeats+1)
	log, err := t.writeLog(ctx, slices.Concat(slices.Repeat([]int{unit}, smalls), slices.Repeat([]int{3 * unit}, max(2, l.repeats)))...)
	if err != nil {
		return err
	}
	rounds := append([]instalment{joinInstalments(log[:smalls])}, log[smalls:][:l.repeats]...)
	tenUnits := joinInstalments(log[smalls-4 : smalls+2])
	const warm, once, tenfold = "Source to ", "Start on a backlog, ", "Start on 10x, "
	kafka, pulsar := brokers[0], brokers[1]
	l.compare(ctx, r, "",
		t.draining(sourceCqlflow(kafka), rounds).labelled(warm, kafka),
		t.draining(debeziumProgram(kafka), rounds).labelled(warm, kafka),
		t.bareProducer(kafka, 3*unit).labelled(warm, kafka),
		t.draining(sourceCqlflow(pulsar), log[:len(rounds)]).labelled(warm, pulsar),
		t.draining(sourceCqlflow(batched{pulsar}), rounds).labelled(warm, batched{pulsar}),
		t.bareProducer(pulsar, 3*unit).labelled(warm, batched{pulsar}))
	debeziumTarget(r, warm, rate, 4)
	debeziumTarget(r, warm, cpuCost, 6)

	l.compare(ctx, r, "",
		t.starting(sourceCqlflow(kafka), log[0]).labelled(once, kafka),
		t.starting(debeziumProgram(kafka), log[0]).labelled(once, kafka),
		t.starting(sourceCqlflow(pulsar), log[0]).labelled(once, pulsar))
	for _, broker := range brokers {
		small, large := once+broker.String(), t.starting(sourceCqlflow(broker), tenUnits).labelled(tenfold, broker)
		if l.wanted(large.workload, ours) {
			row := r.row(large.workload, ours)
			row.attempt(func() error { return row.measure(ctx, large.measure) })
		}
		r.atMost(small, firstOut, 1)
		r.asGoodAs(large.workload, memory, small)
	}
	r.smallInMemory()
	r.note("A round is %d changes, each to a row of its own, or %d for Pulsar without batches. "+
		"A start has %[2]d waiting or, in one run, ten times that. "+
		"MB/s counts keys and values. Debezium is %s.", 3*unit, unit, servers.DebeziumVersion)
	return nil
}

// sourceVariety measures cqlflow alone on other work.
func sourceVariety(ctx context.Context, l *lab, r *result) error {
	large, many := sourceEvents, sourceEvents
	large.noteBytes, large.perRequest, many.tables = 100_000, 1, 200
	for _, work := range []struct {
		name     string
		shape    sourceShape
		rows     int
		settings []string
	}{
		{"content: row", sourceEvents, l.records / 16, []string{"cdc.content: row"}},
		{"125 columns", sourceWide(125), l.records / 20, nil},
		{"100 KB values", large, l.records / 200, nil},
		{"200 tables", many, l.records / 5, nil},
	} {
		if !l.wanted(work.name+", Kafka", ours) && !l.wanted(work.name+", Pulsar", ours) {
			continue
		}
		t, brokers, err := l.sourceOnNode(ctx, work.shape, true)
		if err != nil {
			return err
		}
		log, err := t.writeLog(ctx, slices.Repeat([]int{work.rows}, l.repeats+1)...)
		if err != nil {
			return err
		}
		for _, broker := range brokers {
			l.compare(ctx, r, fmt.Sprint(work.name, ", ", broker), t.draining(sourceCqlflow(broker, work.settings...), log))
		}
		l.endSection()
	}
	r.smallInMemory()
	r.note("A round is %d rows read back, %d wide ones, %d large ones, or %d spread over the tables, which have a topic each. "+
		"The clock stops when %d of those topics are complete, and all are then checked.",
		l.records/16, l.records/20, l.records/200, l.records/5, sourceWatched)
	return nil
}

func sourceMerge(ctx context.Context, l *lab, r *result) error {
	nodes, err := l.cluster(ctx)
	if err != nil {
		return err
	}
	brokers, err := l.sourceBrokers(ctx)
	if err != nil {
		return err
	}
	t, err := l.newSourceTables(ctx, nodes, sourceEvents, true)
	if err != nil {
		return err
	}
	// The mergers start on one row, as a partition that changes hands while they join may repeat what is in flight.
	rows := l.records / 5
	log, err := t.writeLog(ctx, append([]int{1, rows / 4}, slices.Repeat([]int{rows}, l.repeats)...)...)
	if err != nil {
		return err
	}
	for _, broker := range append(brokers, batched{brokers[1]}) {
		l.compare(ctx, r, fmt.Sprint("dedup: merge, ", broker), t.draining(sourceCqlflow(broker, "cdc.dedup: merge"), log))
	}
	r.smallInMemory()
	r.note("A round is %d changes, each in three logs, and each found exactly once in the topic. "+
		"CPU is that of all three processes, and RSS that of the largest.", rows)
	return nil
}
