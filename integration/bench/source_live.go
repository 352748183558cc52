package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const sourceWritesPerSecond = 200

// sourcePeriod is the length of a round that is not a backlog: the node's sync period, or less in a small trial.
func (l *lab) sourcePeriod() time.Duration {
	return min(10*time.Second, time.Duration(l.records)*100*time.Microsecond)
}

// A sourceFollower is a program that follows the live log.
type sourceFollower struct {
	workload string
	sourceProgram
	// p99 is cqlflow's target, in ms.
	p99 float64
}

func (l *lab) sourceFollowers(brokers []sourceBroker) (all []sourceFollower) {
	for _, broker := range append(brokers, batched{brokers[1]}) {
		workload := fmt.Sprint("Defaults, ", broker)
		all = append(all, sourceFollower{workload, sourceCqlflow(broker), 150})
		if broker == brokers[0] {
			all = append(all, sourceFollower{workload, debeziumProgram(broker), 0})
		}
		all = append(all, sourceFollower{fmt.Sprint("read: immediate, ", broker), sourceCqlflow(broker, "cdc.read: immediate"), 20})
	}
	return slices.DeleteFunc(all, func(f sourceFollower) bool { return !l.wanted(f.workload, f.name) })
}

// sourceDelay runs the programs one after another, as each would publish the writes meant for the others.
func sourceDelay(ctx context.Context, l *lab, r *result) error {
	t, brokers, err := l.sourceOnNode(ctx, sourceEvents, true)
	if err != nil {
		return err
	}
	for _, follower := range l.sourceFollowers(brokers) {
		row := r.row(follower.workload, follower.name)
		row.attempt(func() error {
			s := &sourceRun{sourceTables: t, sourceProgram: follower.sourceProgram}
			defer s.close()
			all, err := s.timeWrites(ctx)
			if err != nil {
				return err
			}
			for round := range slices.Chunk(all, len(all)/l.repeats) {
				row.add(delays(round))
				progress("%s, %s: %s", row.Workload, row.Contender, delays(round))
			}
			return nil
		})
		if follower.name == ours {
			r.atMost(follower.workload, p99, follower.p99)
		}
	}
	r.note("From just before a write is sent until a consumer has its message, in rounds of %s. "+
		"The node syncs its log every 10 s, as it does out of the box.", l.sourcePeriod())
	return nil
}

// timeWrites warms the program up with a burst and a second of steady writes, and returns the delays of all the rounds.
func (s *sourceRun) timeWrites(ctx context.Context) ([]time.Duration, error) {
	burst, steady := s.records/10, sourceWritesPerSecond+s.repeats*int(s.sourcePeriod().Seconds()*sourceWritesPerSecond)
	if err := s.discardLog(ctx); err != nil {
		return nil, err
	}
	if err := s.startLive(ctx); err != nil {
		return nil, err
	}
	if err := s.fill(ctx, 0, burst); err != nil {
		return nil, err
	}
	if err := s.awaitRows(ctx, burst); err != nil {
		return nil, err
	}
	if _, err := s.check(ctx, 0, burst, nil); err != nil {
		return nil, err
	}

	sent, received := make([]time.Time, steady), make([]time.Time, steady)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		_, err := s.check(ctx, burst, burst+steady, func(id int) { received[id-burst] = time.Now() })
		return err
	})
	began := time.Now()
	for i := 0; i < steady && sleep(ctx, time.Until(began.Add(time.Duration(i)*time.Second/sourceWritesPerSecond))) == nil; i++ {
		sent[i] = time.Now()
		group.Go(func() error { return s.insert(ctx, burst+i, burst+i+1) })
	}
	err := group.Wait()
	var all []time.Duration
	for i := sourceWritesPerSecond; i < steady; i++ {
		all = append(all, received[i].Sub(sent[i]))
	}
	return all, err
}

// sourceIdle watches all the programs at once, after each has published some rows.
func sourceIdle(ctx context.Context, l *lab, r *result) error {
	const rows, settling = 100, 6 * time.Second // cqlflow polls less often after 5 s without a change
	t, brokers, err := l.sourceOnNode(ctx, sourceEvents, true)
	if err != nil {
		return err
	}
	runs := map[*row]*sourceRun{}
	each := func(step func(*row, *sourceRun) error) {
		for row, s := range runs {
			if !row.attempt(func() error { return step(row, s) }) {
				delete(runs, row)
			}
		}
	}
	for _, follower := range l.sourceFollowers(brokers) {
		s := &sourceRun{sourceTables: t, sourceProgram: follower.sourceProgram}
		defer s.close()
		runs[r.row(follower.workload, follower.name)] = s
		if follower.name == ours {
			r.atMost(follower.workload, idleCPU, 1)
		}
	}
	each(func(_ *row, s *sourceRun) error { return s.startLive(ctx) })
	if err := t.fill(ctx, 0, rows); err != nil {
		return err
	}
	each(func(_ *row, s *sourceRun) error {
		_, err := s.check(ctx, 0, rows, nil)
		return err
	})
	if err := sleep(ctx, settling); err != nil {
		return err
	}
	if err := l.watchShares(ctx, runs, idleCPU); err != nil {
		return err
	}

	trickle, stop := context.WithCancel(ctx)
	var writer errgroup.Group
	writer.Go(func() (err error) {
		for id := rows; err == nil && sleep(trickle, time.Second) == nil; id++ {
			err = t.insert(ctx, id, id+1)
		}
		return err
	})
	err = l.watchShares(ctx, runs, trickleCPU)
	stop()
	return errors.Join(err, writer.Wait())
}

// watchShares records, in each round, the share of a core that each program takes.
func (l *lab) watchShares(ctx context.Context, runs map[*row]*sourceRun, m metric) error {
	var watchers errgroup.Group
	for row, s := range runs {
		watchers.Go(func() error {
			for range l.repeats {
				share, err := idleShare(ctx, s.processes[0], l.sourcePeriod())
				if row.add(sample{m: share}); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return watchers.Wait()
}
