package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

// The sections with few records or none.
func init() {
	register(
		section{name: "sink-delay", title: "The sink at 200 records a second, from publish to row", run: sinkDelay},
		section{name: "sink-start", title: "The sink's start", run: sinkStart},
		section{name: "sink-idle", title: "The sink with nothing to do", run: sinkIdle},
	)
}

var sinkBrokers = []string{onKafka, onPulsar}

// startedSink has written a first backlog, and has an empty table.
func startedSink(ctx context.Context, k *sinkKeyspace, broker string) (*sinkJob, error) {
	j, err := newSinkJob(ctx, k, scattered, broker, asJSON, launchStandalone)
	if err == nil {
		_, err = j.drainAndEmpty(ctx, &backlog{data: scattered, count: 1000})
	}
	return j, err
}

func sinkDelay(ctx context.Context, l *lab, r *result) error {
	k, err := newSinkKeyspace(ctx, l)
	if err != nil {
		return err
	}
	count := max(200, l.records/125)
	r.note("A run is %s records. The delay includes the broker, and a look for the row each millisecond.", figure(float64(count)))
	for _, broker := range sinkBrokers {
		var j *sinkJob
		l.compare(ctx, r, broker, contender{
			name: ours,
			start: func(ctx context.Context) (err error) {
				if j, err = startedSink(ctx, k, broker); err == nil {
					_, err = j.trickle(ctx, count/2)
				}
				return err
			},
			measure: func(ctx context.Context) (sample, error) { return j.trickle(ctx, count) },
			stop:    func() { j.stop() },
		})
		r.atMost(broker, p99, 20)
	}
	return nil
}

// trickle publishes records singly, 200 a second, whether or not the earlier ones have arrived. One reader looks for
// their rows in order, so a row that is late makes those behind it seem so too.
func (j *sinkJob) trickle(ctx context.Context, count int) (sample, error) {
	const interval = time.Second / 200
	b := &backlog{data: scattered, first: j.tables.want.rows, count: count}
	j.tables.want.merge(b.digest())
	messages := b.messages(j.topics.format)
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute+time.Duration(count)*interval)
	defer cancel()

	group, running := errgroup.WithContext(ctx)
	sent := make(chan time.Time, count)
	var all []time.Duration
	group.Go(func() error {
		for _, m := range messages {
			at, ok := <-sent
			if !ok {
				return running.Err()
			}
			if err := j.tables.awaitRow(running, j.process, b.data, m.index, time.Millisecond); err != nil {
				return err
			}
			all = append(all, time.Since(at))
		}
		return nil
	})
	began := time.Now()
	for i := 0; i < count && sleep(running, time.Until(began.Add(time.Duration(i)*interval))) == nil; i++ {
		sent <- time.Now()
		group.Go(func() error { return j.topics.publish(running, messages[i:i+1]) })
	}
	close(sent)
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return delays(all), j.tables.verify(ctx)
}

func sinkStart(ctx context.Context, l *lab, r *result) error {
	k, err := newSinkKeyspace(ctx, l)
	if err != nil {
		return err
	}
	for _, broker := range sinkBrokers {
		timed := func(launch sinkLauncher) func(context.Context) (sample, error) {
			return func(ctx context.Context) (sample, error) { return timeSinkStart(ctx, k, broker, launch) }
		}
		peer, notRun := peerLauncher(broker)
		l.compare(ctx, r, broker,
			contender{name: ours, measure: timed(launchStandalone)},
			contender{name: peerSink, notRun: notRun, measure: timed(peer)})
		r.atMost(broker, firstOut, 1)
	}
	return nil
}

// timeSinkStart runs from the start of a process to the row of the one record that was waiting for it.
func timeSinkStart(ctx context.Context, k *sinkKeyspace, broker string, launch sinkLauncher) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	j, err := newSinkJob(ctx, k, scattered, broker, asJSON, launch)
	if err != nil {
		return nil, err
	}
	b := &backlog{data: scattered, count: 1}
	j.tables.want = b.digest()
	if err := j.topics.publish(ctx, b.messages(asJSON)); err != nil {
		return nil, err
	}
	if j.process, err = launch(ctx, j); err != nil {
		return nil, err
	}
	defer j.stop()
	if err := j.tables.awaitRow(ctx, j.process, b.data, 0, 20*time.Millisecond); err != nil {
		return nil, err
	}
	return sample{firstOut: time.Since(j.process.began).Seconds()}, j.tables.verify(ctx)
}

// sinkIdle watches a sink on each broker at the same time.
func sinkIdle(ctx context.Context, l *lab, r *result) error {
	const period = 8 * time.Second
	k, err := newSinkKeyspace(ctx, l)
	if err != nil {
		return err
	}
	watched := map[*row]*process{}
	for _, broker := range sinkBrokers {
		j, err := startedSink(ctx, k, broker)
		if err != nil {
			return fmt.Errorf("on %s: %w", broker, err)
		}
		watched[r.row(broker, ours)] = j.process
		r.atMost(broker, idleCPU, 1)
	}
	var group errgroup.Group
	for row, p := range watched {
		group.Go(func() (err error) {
			for i := 0; i < l.repeats && err == nil; i++ {
				err = row.measure(ctx, func(ctx context.Context) (sample, error) {
					share, err := idleShare(ctx, p, period)
					return sample{idleCPU: share}, err
				})
			}
			return err
		})
	}
	return group.Wait()
}
