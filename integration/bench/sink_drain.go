package main

import (
	"context"
	"errors"
	"runtime"
	"time"
)

// A sinkJob is one program that writes its own topics into tables.
type sinkJob struct {
	tables *sinkTables
	topics *sinkTopics
	// settings are added to those that every sink is given.
	settings map[string]string
	launch   sinkLauncher

	process *process
}

type sinkLauncher func(ctx context.Context, j *sinkJob) (*process, error)

// newSinkJob makes the topics and one table, and starts nothing.
func newSinkJob(ctx context.Context, k *sinkKeyspace, data *dataset, broker string, format payloadFormat, launch sinkLauncher) (*sinkJob, error) {
	tables, err := k.createTables(ctx, data, 1)
	if err != nil {
		return nil, err
	}
	topics, err := newSinkTopics(ctx, broker, format, tables)
	return &sinkJob{tables: tables, topics: topics, launch: launch}, err
}

// drain measures the writing of a backlog. A program that is running stands still while the backlog is published, and
// any other is started after that.
func (j *sinkJob) drain(ctx context.Context, b *backlog) (sample, error) {
	messages := b.messages(j.topics.format)
	if j.process != nil {
		defer j.tables.l.profileOf(j.process)()
		j.process.pause()
	}
	if err := j.topics.publish(ctx, messages); err != nil {
		return nil, err
	}
	return j.tables.timeWrites(ctx, b, func() (p *process, cpu time.Duration, err error) {
		if j.process == nil {
			j.process, err = j.launch(ctx, j)
			return j.process, 0, err
		}
		defer j.process.resume()
		return j.process, j.process.cpu(), nil
	})
}

// drainAndEmpty leaves the tables as the next measurement should find them.
func (j *sinkJob) drainAndEmpty(ctx context.Context, b *backlog) (sample, error) {
	s, err := j.drain(ctx, b)
	if err != nil {
		j.stop() // or it might go on, in another's time
		return nil, err
	}
	return s, j.tables.truncate(ctx)
}

func (j *sinkJob) stop() {
	if j != nil && j.process != nil {
		j.process.kill()
	}
}

// timeWrites is the one measuring window, for every contender: from the release of a writer to the arrival of the rows.
// release returns the writer, and the CPU time that it had used before.
func (t *sinkTables) timeWrites(ctx context.Context, b *backlog, release func() (*process, time.Duration, error)) (sample, error) {
	const settle = 200 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute+time.Duration(b.count)*time.Millisecond/2)
	defer cancel()
	t.want.merge(b.digest())
	runtime.GC() // so that ours is not due in the window
	writer, cpuBefore, err := release()
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := t.awaitEnd(ctx, writer, b); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(30 * time.Second); ; {
		took := time.Since(began)
		if err := sleep(ctx, settle); err != nil { // its acknowledgements count in its CPU
			return nil, err
		}
		s := throughput(b.count, took, writer.cpu()-cpuBefore, writer.peakMB())
		err := t.verify(ctx)
		if !errors.Is(err, errRowsMissing) || time.Now().After(deadline) {
			return s, errors.Join(err, writer.alive())
		}
		progress("%s is not done, so its time goes on: %v", writer.name, err)
	}
}
