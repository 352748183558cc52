package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/gocql/gocql"

	"cqlflow/integration/servers"
)

// The sections that take one dimension far.
func init() {
	register(
		section{name: "sink-memory", title: "The sink's memory, by backlog", run: sinkMemory},
		section{name: "sink-lists", title: "The sink started on a backlog, for a table with a list", run: sinkGuardedLists},
		section{name: "sink-wide", title: "The sink on a table of 125 columns", run: sinkOn(wideRows, 20)},
		section{name: "sink-large", title: "The sink on values of 100 KB", run: sinkOn(largeRows, 200)},
		section{name: "sink-tables", title: "The sink on 200 topics and 200 tables", run: sinkOnManyTables},
		section{name: "sink-cluster", title: "The sink on three nodes, at a replication factor of 3", onCluster: true, run: sinkOnCluster},
	)
}

// sinkMemory starts a new process on each backlog, once.
func sinkMemory(ctx context.Context, l *lab, r *result) error {
	k, err := newSinkKeyspace(ctx, l)
	if err != nil {
		return err
	}
	backlogs := []*backlog{{data: scattered, count: l.records / 2}, {data: scattered, count: l.records * 5}}
	for _, broker := range sinkBrokers {
		workload := func(b *backlog) string { return fmt.Sprintf("%s, %s records", broker, figure(float64(b.count))) }
		for _, b := range backlogs {
			if !l.wanted(workload(b), ours) {
				continue
			}
			row := r.row(workload(b), ours)
			row.attempt(func() error {
				j, err := newSinkJob(ctx, k, scattered, broker, asJSON, launchStandalone)
				if err != nil {
					return err
				}
				defer j.stop()
				return row.measure(ctx, func(ctx context.Context) (sample, error) { return j.drainAndEmpty(ctx, b) })
			})
		}
		r.asGoodAs(workload(backlogs[1]), memory, workload(backlogs[0]))
	}
	r.smallInMemory()
	return nil
}

// sinkGuardedLists shows the price of the read that keeps a list from doubling, which is paid for the records that an
// earlier process may have written.
func sinkGuardedLists(ctx context.Context, l *lab, r *result) error {
	k, err := newSinkKeyspace(ctx, l)
	if err != nil {
		return err
	}
	tables, err := k.createTables(ctx, scattered, 1)
	if err != nil {
		return err
	}
	count := l.records / 8
	r.note("A backlog is %s scattered JSON records. Each figure is from one run, with the start.", figure(float64(count)))
	for _, workload := range []string{"Kafka, an empty table", "Kafka, a table with rows"} {
		j := &sinkJob{tables: tables, launch: launchStandalone}
		if j.topics, err = newSinkTopics(ctx, onKafka, asJSON, tables); err != nil {
			return err
		}
		s, err := j.drain(ctx, &backlog{data: scattered, first: tables.want.rows, count: count})
		if j.stop(); err != nil {
			return err
		}
		r.row(workload, ours).add(s)
	}
	return nil
}

// sinkOn drains a backlog of one record for each so many of -records.
func sinkOn(data *dataset, oneIn int) func(context.Context, *lab, *result) error {
	return func(ctx context.Context, l *lab, r *result) error {
		k, err := newSinkKeyspace(ctx, l)
		if err != nil {
			return err
		}
		b := &backlog{data: data, count: l.records / oneIn}
		recordBytes := float64(len(b.messages(asJSON)[0].value))
		r.note("A backlog is %s JSON records of about %s bytes.", figure(float64(b.count)), figure(recordBytes))
		var contenders []contender
		for _, broker := range sinkBrokers {
			s := &warmSink{name: ours, warmUp: []*backlog{b},
				create: func(ctx context.Context) (*sinkJob, error) {
					return newSinkJob(ctx, k, data, broker, asJSON, launchStandalone)
				}}
			c := s.on(broker, b)
			drain := c.measure
			c.measure = func(ctx context.Context) (sample, error) {
				s, err := drain(ctx)
				if err == nil {
					s[bandwidth] = s[rate] * recordBytes / 1e6
				}
				return s, err
			}
			contenders = append(contenders, c)
		}
		l.compare(ctx, r, "", contenders...)
		r.smallInMemory()
		return nil
	}
}

// sinkOnManyTables adds new rows in each run, since emptying the tables would take longer than filling them.
func sinkOnManyTables(ctx context.Context, l *lab, r *result) error {
	k, err := newSinkKeyspace(ctx, l)
	if err != nil {
		return err
	}
	tables, err := k.createTables(ctx, scattered, 200)
	if err != nil {
		return err
	}
	count := l.records / 4
	r.note("A backlog is %s scattered JSON records, spread evenly.", figure(float64(count)))
	for _, broker := range sinkBrokers {
		j := &sinkJob{tables: tables, launch: launchStandalone}
		drain := func(ctx context.Context, count int) (sample, error) {
			return j.drain(ctx, &backlog{data: scattered, first: tables.want.rows, count: count})
		}
		l.compare(ctx, r, broker, contender{
			name: ours,
			start: func(ctx context.Context) (err error) {
				if j.topics, err = newSinkTopics(ctx, broker, asJSON, tables); err == nil {
					_, err = drain(ctx, max(count/5, len(tables.names)))
				}
				return err
			},
			measure: func(ctx context.Context) (sample, error) { return drain(ctx, count) },
			stop:    j.stop,
		})
	}
	r.smallInMemory()
	return nil
}

func sinkOnCluster(ctx context.Context, l *lab, r *result) error {
	const workload, unbatched = "Kafka, JSON, scattered", "cqlflow, one record a request"
	nodes, err := l.cluster(ctx)
	if err != nil {
		return err
	}
	k, err := sinkKeyspaceOn(ctx, l, nodes[0], len(nodes))
	if err != nil {
		return err
	}
	b := &backlog{data: scattered, count: l.records / 8}
	r.note("A backlog is %s records, written at `LOCAL_QUORUM`.", figure(float64(b.count)))
	quorumSink := func(name string, settings map[string]string, warmUp ...*backlog) contender {
		s := &warmSink{name: name, warmUp: warmUp, create: func(ctx context.Context) (*sinkJob, error) {
			j, err := newSinkJob(ctx, k, scattered, onKafka, asJSON, launchStandalone)
			if err == nil {
				j.settings, settings["topic."+j.topics.names[0]+"."+j.tables.names[0]+".consistencyLevel"] = settings, "LOCAL_QUORUM"
			}
			return j, err
		}}
		return s.on(workload, b)
	}
	before := batchWarnings(nodes)
	l.compare(ctx, r, workload,
		quorumSink(ours, map[string]string{}, b, b),
		quorumSink(unbatched, map[string]string{"maxNumberOfRecordsInBatch": "1"}, b))
	r.row(workload, ours).add(sample{warnings: float64(batchWarnings(nodes) - before)}) // warm-up included
	r.timesBetter(workload, rate, unbatched, 1)
	r.atMost(workload, warnings, 0)
	return provokeBatchWarning(ctx, k, nodes)
}

var batchWarning = regexp.MustCompile(`Unlogged batch covering|Batch for .* is of size`)

func batchWarnings(nodes []*servers.Cassandra) (count int) {
	for _, node := range nodes {
		count += len(batchWarning.FindAllStringIndex(node.Log(), -1))
	}
	return count
}

// provokeBatchWarning shows that both kinds of warning would have been counted.
func provokeBatchWarning(ctx context.Context, k *sinkKeyspace, nodes []*servers.Cassandra) error {
	tables, err := k.createTables(ctx, largeRows, 1)
	if err != nil {
		return err
	}
	before := batchWarnings(nodes)
	batch := k.db.NewBatch(gocql.UnloggedBatch).WithContext(ctx)
	for id := range 11 {
		batch.Query("INSERT INTO "+tables.names[0]+" (id, ts, body) VALUES (?, 0, ?)", id, fmt.Sprintf("%1000d", id))
	}
	if err := k.db.ExecuteBatch(batch); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 10*time.Second, errors.New("they are not counted"))
	defer cancel()
	return await(ctx, "the warnings about a batch that is too large", 100*time.Millisecond, func() (bool, error) {
		return batchWarnings(nodes) >= before+2, nil
	})
}
