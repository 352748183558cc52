package integration

import (
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gocql/gocql"

	"cqlflow/integration/servers"
)

// total adds up a figure over the lines with which a fleet's processes ended.
func (f *fleet) total(figure string) (sum int) {
	for _, match := range regexp.MustCompile(`source stopped.* `+figure+`=(\d+)`).FindAllStringSubmatch(f.stopped.String(), -1) {
		n, err := strconv.Atoi(match[1])
		check(f.t, err)
		sum += n
	}
	return sum
}

var brokerOutage = regexp.MustCompile(`out of touch for.*|has not acknowledged a message for.*`)

func (nodes trio) testOneMessageAChange(t *testing.T) {
	const writes = 10_000
	j := nodes.replicated(t).job
	j.createNumberedTable()
	merged := fleets{
		newFleet(j, "kafka", onKafka, nodes).capture("numbered", "row"),
		newFleet(j, "pulsar", onPulsar, nodes, "cdc.reorderWindow", "200ms").capture("numbered", "change"),
	}
	all := append(fleets{
		newFleet(j, "kafka-primary", onKafka, nodes, "cdc.dedup", "primary").capture("numbered", "change"),
		newFleet(j, "pulsar-primary", onPulsar, nodes, "cdc.dedup", "primary").capture("numbered", "change"),
	}, merged...)
	every := newFleet(j, "none", onKafka, nodes, "cdc.dedup", "none").capture("numbered", "change")
	append(all, every).launch()
	j.writeNumbered(0, writes)
	j.exec("ALTER TABLE $ks.numbered ADD w int")
	all.awaitPublished("numbered", writes)
	fleets{every}.awaitPublished("numbered", 3*writes)
	append(all, every).finish()

	// A node logs a write again if a slow reply made its client retry, or its coordinator keep a hint.
	loggedAgain := every.wantNumbered("numbered", writes) - 2*writes
	for _, f := range all {
		repeats := f.wantNumbered("numbered", writes)
		if outage := brokerOutage.FindString(f.stopped.String()); outage != "" {
			t.Logf("%s may repeat what was in flight, as its broker stalled: %s", f.label, outage)
			continue
		}
		if repeats > loggedAgain || repeats > 0 && slices.Contains(merged, f) {
			t.Errorf("%s: %d changes were published again", f.label, repeats)
		}
		if ddl := transcribe(f.published(f.name + "-" + f.label + ".ddl")); strings.Count(ddl, "op:alter") != 1 || strings.Count(ddl, "op:create") != 1 {
			t.Errorf("%s: want one create and one alter, got:\n%s", f.label, ddl)
		}
	}
	for _, f := range merged {
		if dropped := f.total("duplicates"); dropped < 2*writes {
			t.Errorf("%s: %d copies were dropped, want two for each write", f.label, dropped)
		}
	}
}

// mirrorOf returns a sink that applies a fleet's topics, or copies of them, to new tables that end in a suffix.
func (f *fleet) mirrorOf(tables []*workTable, suffix string, topicOf func(table string) string) *job {
	sink := f.on(f.mode, suffix)
	for _, table := range tables {
		sink.exec(table.create(table.name+"_"+suffix, "cdc = false"))
		sink.section(topicOf(table.name), table.name+"_"+suffix, "mirror")
	}
	return sink
}

// shuffled publishes each message of a topic twice, in no order, and returns the new topic.
func (f *fleet) shuffled(table string) string {
	messages := f.published(f.topicOf(table))
	messages = slices.DeleteFunc(slices.Concat(messages, messages), func(m message) bool { return len(m.value) == 0 })
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(messages), func(a, b int) { messages[a], messages[b] = messages[b], messages[a] })
	topic := f.topicOf(table) + "-shuffled"
	f.createTopic(f.t, topic, 0, "")
	f.produce(f.t, topic, messages)
	return topic
}

// stumble makes changes that may fail, as they do while a node's death is not yet known.
func (w *workload) stumble(count int) {
	for range count {
		_ = w.db.Query(w.expand(w.statement())).Exec() // a repair spreads whatever it left
	}
}

func nodetool(t *testing.T, node *servers.Cassandra, args ...string) {
	t.Helper()
	if printed, err := node.Nodetool(args...); err != nil {
		t.Fatalf("nodetool %s: %v\n%s", args, err, printed)
	}
}

// writeSteadily inserts numbered rows until the function that it returns is called, which says how many.
func (j *job) writeSteadily() (stop func() int) {
	ctx, cancel := context.WithCancel(j.t.Context())
	written := make(chan int, 1)
	go func() {
		id := 0
		for ; ctx.Err() == nil; id++ {
			if err := j.persist(j.db.Query(j.expand(insertNumbered), id, "v")); err != nil && ctx.Err() == nil {
				j.t.Error(err)
			}
			time.Sleep(5 * time.Millisecond)
		}
		written <- id
	}()
	return func() int { cancel(); return <-written }
}

// loseNode kills a node under load. It misses some writes for which hints are kept, and some that only a repair brings.
func (nodes trio) loseNode(t *testing.T, w *workload, meanwhile func()) {
	const handedOff = "Finished hinted handoff"
	lost, coordinator := nodes[1], nodes[0]
	deaths, handOffs := strings.Count(coordinator.Log(), "is now DOWN"), strings.Count(coordinator.Log(), handedOff)
	check(t, lost.Kill())
	eventually(t, "the node's death to be known", func() bool {
		w.stumble(1)
		return strings.Count(coordinator.Log(), "is now DOWN") > deaths
	})
	w.stumble(100)
	meanwhile()
	nodetool(t, coordinator, "disablehandoff")
	w.stumble(100)
	nodetool(t, coordinator, "enablehandoff")
	check(t, lost.Start(t.Context()))
	eventually(t, "hinted hand-off", func() bool { return strings.Count(coordinator.Log(), handedOff) > handOffs })
	eventually(t, "a repair", func() bool {
		w.stumble(20)
		_, err := coordinator.Nodetool("repair", "--full", w.name, "wide", "flat", "keys", "numbered")
		return err == nil
	})
	if !strings.Contains(coordinator.Log(), "range(s) out of sync") {
		t.Error("the repair found nothing to stream")
	}
}

func (nodes trio) testMirrorsThroughFaults(t *testing.T) {
	j := nodes.replicated(t)
	w := newWorkload(j)
	tables := []*workTable{w.wide, w.flat, w.keys}
	j.createNumberedTable()
	mirrored := fleets{newFleet(j.job, "kafka", onKafka, nodes), newFleet(j.job, "pulsar", onPulsar, nodes)}
	for _, f := range mirrored {
		for _, table := range tables {
			f.capture(table.name, "change", "backfill", true)
		}
		f.capture("numbered", "change")
	}
	transactional := newFleet(j.job, "transactional", onKafka, nodes, "kafka.transactional", true).capture("numbered", "change")
	// Its mergers first read the table back while the node of one is dead.
	j.exec("CREATE TABLE $ks.quiet (id int PRIMARY KEY) WITH cdc = true")
	mirrored[0].capture("quiet", "row")
	all := append(fleets{transactional}, mirrored...)

	w.write(200)
	stopWriting := j.writeSteadily()
	all.launch()
	for node := range nodes { // each process is a reader, and the merger of a partition
		w.write(100)
		for _, f := range all {
			awaitOutput(t, f.running[node], "merging a partition")
			f.killOne(node)
			f.startOne(node)
		}
	}
	nodes.loseNode(t, w, func() {
		const rows = 30
		j.inParallel(0, rows, "INSERT INTO $ks.quiet (id) VALUES (?)", func(i int) []any { return []any{i} })
		eventually(t, "every merger to publish rows", func() bool { return len(mirrored[0].published(mirrored[0].topicOf("quiet"))) >= rows })
	})
	w.stumble(100)
	written := stopWriting()
	all.finish()

	if repeats := transactional.wantNumbered("numbered", written); repeats != 0 {
		t.Errorf("a read_committed consumer saw %d repeats", repeats)
	}
	for _, f := range mirrored {
		f.wantNumbered("numbered", written)
		for suffix, topicOf := range map[string]func(string) string{f.label: f.topicOf, f.label + "_shuffled": f.shuffled} {
			file := f.mirrorOf(tables, suffix, topicOf).file()
			cqlflow(t, 0, "run", file, "--until-idle", "200ms")
			for _, table := range tables {
				wantMirrored(t, j.table(table.name), j.table(table.name+"_"+suffix))
			}
			cqlflow(t, 0, "verify", file)
		}
		cqlflow(t, 0, "verify", f.file())
	}
}

func (nodes trio) testTwoDatacenters(t *testing.T) {
	const writes = 300
	options := trioOptions()
	options.IP, options.Seed = "127.8.1.1", nodes[0]
	far := servers.PrivateCassandra(t, options)
	awaitRing(t, append(slices.Clone(nodes), far))
	j := nodes.replicated(t).job
	j.exec("ALTER KEYSPACE $ks WITH replication = {'class': 'NetworkTopologyStrategy', '" + trioDC + "': 3, '8': 1}")
	j.exec("CREATE TABLE $ks.numbered (id int PRIMARY KEY, v text)")
	write := func(first, end int) {
		j.inParallel(first, end, insertNumbered, func(i int) []any { return []any{i, "v"} })
	}
	j.db.SetConsistency(gocql.All)
	write(0, writes/2) // for the backfills
	j.exec("ALTER TABLE $ks.numbered WITH cdc = true")
	farNodes := []*servers.Cassandra{far}
	all := fleets{
		newFleet(j, "near-kafka", onKafka, nodes), newFleet(j, "far-pulsar", onPulsar, farNodes, "cdc.dedup", "primary"),
		newFleet(j, "near-pulsar", onPulsar, nodes, "cdc.dedup", "primary"), newFleet(j, "far-kafka", onKafka, farNodes),
	}
	for _, f := range all {
		f.capture("numbered", "change", "backfill", true)
	}
	all.runUntilIdle("--set", "cdc.failoverPolicy=NONE") // the log may still hold the rows' inserts
	all.launch()
	write(writes/2, writes)
	all.awaitPublished("numbered", writes)
	all.finish()
	for _, f := range all {
		if repeats := f.wantNumbered("numbered", writes); repeats != 0 {
			t.Errorf("%s: %d rows were published again", f.label, repeats)
		}
	}
}
