package main

import (
	"context"
	"time"
)

// sourceBackfill has a table for the warm-up and one for each round. A running program scans a table when it gains
// cdc = true, so all are paused but the one whose turn it is.
func sourceBackfill(ctx context.Context, l *lab, r *result) error {
	shape := sourceEvents
	shape.tables = l.repeats + 1
	t, brokers, err := l.sourceOnNode(ctx, shape, false)
	if err != nil {
		return err
	}
	for round := range t.tables {
		if err := t.only(round).fill(ctx, 0, l.backfillRows()); err != nil {
			return err
		}
	}
	if err := t.discardLog(ctx); err != nil {
		return err
	}
	const label = "Backfill to "
	kafka, pulsar := brokers[0], brokers[1]
	l.compare(ctx, r, "",
		t.scanning(sourceCqlflow(kafka, "cdc.backfill: true")).labelled(label, kafka),
		t.scanning(debeziumProgram(kafka, "snapshot.mode=always", "snapshot.scan.interval.ms=250")).labelled(label, kafka),
		t.scanning(sourceCqlflow(pulsar, "cdc.backfill: true")).labelled(label, pulsar),
		t.scanning(sourceCqlflow(batched{pulsar}, "cdc.backfill: true")).labelled(label, batched{pulsar}))
	debeziumTarget(r, label, rate, 1.5)
	r.smallInMemory()
	r.note("A table of %d rows, timed from its first message to its last. cqlflow sends `change` messages, with write times.", l.backfillRows())
	return nil
}

func (l *lab) backfillRows() int { return l.records / 2 }

func (t *sourceTables) only(table int) *sourceTables {
	one := *t
	one.tables = t.tables[table : table+1]
	return &one
}

func (t *sourceTables) scanning(program sourceProgram) contender {
	all, round := &sourceRun{sourceTables: t, sourceProgram: program}, 0
	capture := func(ctx context.Context) error { return t.exec(ctx, "ALTER TABLE "+t.tables[round]+" WITH cdc = true") }
	measure := func(ctx context.Context) (sample, error) {
		s := *all
		s.topics = all.topics[round : round+1]
		if err := capture(ctx); err != nil {
			return nil, err
		}
		round++
		s.processes[0].resume()
		defer s.processes[0].pause()
		return s.scanWindow(ctx)
	}
	return contender{name: program.name, measure: measure, stop: all.close, start: func(ctx context.Context) error {
		if err := capture(ctx); err != nil {
			return err
		}
		if err := all.startLive(ctx); err != nil {
			return err
		}
		_, err := measure(ctx)
		return err
	}}
}

// scanWindow opens with the first messages, as the programs take different times to notice a table.
func (s *sourceRun) scanWindow(ctx context.Context) (sample, error) {
	early, err := s.awaitStored(ctx, s.topics, 1)
	if err != nil {
		return nil, err
	}
	began, before := time.Now(), s.cpu()
	if err := s.awaitRows(ctx, s.backfillRows()); err != nil {
		return nil, err
	}
	measured := throughput(s.backfillRows()-early, time.Since(began), s.cpu()-before, s.peakMB())
	_, err = s.check(ctx, 0, s.backfillRows(), nil)
	return measured, err
}
