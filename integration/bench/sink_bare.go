package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gocql/gocql"
	"golang.org/x/sync/errgroup"
)

func init() { children["bare-gocql"] = bareWriter }

// drainBare measures the driver alone, in a process that has its batches ready before the window opens.
func (t *sinkTables) drainBare(ctx context.Context, b *backlog) (sample, error) {
	p, err := t.l.start(bareDriver, child("bare-gocql", t.node.Address, t.names[0], b.data.name, strconv.Itoa(b.count)))
	if err != nil {
		return nil, err
	}
	defer p.kill()
	err = await(ctx, "the baseline's batches", 20*time.Millisecond, func() (bool, error) {
		return strings.Contains(p.log(), "ready"), p.alive()
	})
	if err != nil {
		return nil, err
	}
	s, err := t.timeWrites(ctx, b, func() (*process, time.Duration, error) {
		defer p.resume()
		return p, p.cpu(), nil
	})
	if err != nil {
		return nil, err
	}
	delete(s, memory) // which holds the whole backlog
	return s, t.truncate(ctx)
}

// bareWriter takes an address, a table, a dataset and a count. It writes on SIGCONT, and then waits to be killed.
func bareWriter(args []string) error {
	const requestsInFlight = 64
	data := map[string]*dataset{scattered.name: scattered, clustered.name: clustered}[args[2]]
	count, err := strconv.Atoi(args[3])
	if err != nil {
		return err
	}
	cluster := gocql.NewCluster(args[0])
	cluster.Timeout, cluster.ConnectTimeout, cluster.Consistency = time.Minute, time.Minute, gocql.LocalOne
	cluster.NumConns, cluster.WriteCoalesceWaitTime = 1, 500*time.Microsecond // as cqlflow has them
	db, err := cluster.CreateSession()
	if err != nil {
		return err
	}
	columns := data.columns()
	insert := fmt.Sprintf("INSERT INTO %s (%s) VALUES (?%s)", args[1], strings.Join(columns, ", "), strings.Repeat(", ?", len(columns)-1))
	batches := bareBatches(data, count, insert)
	released := make(chan os.Signal, 1)
	signal.Notify(released, syscall.SIGCONT)
	debug.FreeOSMemory()
	debug.SetGCPercent(400) // the backlog is not what a sink would have to mark
	fmt.Println("ready")
	<-released

	var writers errgroup.Group
	for range requestsInFlight {
		writers.Go(func() error {
			for entries := range batches {
				batch := db.NewBatch(gocql.UnloggedBatch)
				batch.Entries = entries
				if err := db.ExecuteBatch(batch); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := writers.Wait(); err != nil {
		return err
	}
	<-released
	return nil
}

// bareBatches holds 10 partitions in a batch, the most that draws no warning, or 32 rows of one, the sinks' default.
func bareBatches(data *dataset, count int, insert string) <-chan []gocql.BatchEntry {
	size, groups := 10, 1
	if data == clustered {
		size, groups = 32, data.partitions
	}
	batches := make(chan []gocql.BatchEntry, count)
	defer close(batches)
	filling := make([][]gocql.BatchEntry, groups)
	for i := range count {
		entry := gocql.BatchEntry{Stmt: insert}
		for _, cell := range cqlCells(data.values(i)) {
			entry.Args = append(entry.Args, &cell)
		}
		group := &filling[i%groups]
		if *group = append(*group, entry); len(*group) == size || i+groups >= count {
			batches <- *group
			*group = nil
		}
	}
	return batches
}
