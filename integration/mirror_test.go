package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cqlflow/integration/servers"
)

const oddColumns = `(id int, "at ""noon""" time, n tinyint, "unit price" decimal, "1st" frozen<"odd place">, here "odd place",
	pair tuple<int, tuple<time, text>>, marks map<time, text>, seen set<int>, PRIMARY KEY (id, "at ""noon""", n))
	WITH CLUSTERING ORDER BY ("at ""noon""" ASC, n DESC)`

const oddType = `CREATE TYPE $ks."odd place" ("post code" int, spot tuple<int, int>)`

// oddWrites are what the workload lacks: names that Avro escapes, tuples, and values that expire.
var oddWrites = []string{
	`INSERT INTO $ks.odd (id, $at, n, "unit price", "1st", here, pair, marks) VALUES (1, '01:02:03.000000004', 1, 5E3,
		{"post code": 1}, {spot: (1, 2)}, (null, ('00:00:00.000000001', '')), {'00:00:00.000000002': 'a'})`,
	`UPDATE $ks.odd USING TTL 5000 SET here.spot = (3, null), here."post code" = 7 WHERE id = 1 AND $at = '01:02:03.000000004' AND n = 1`,
	// An expired insert takes the place of an older row marker, and leaves the older cells that it did not write.
	`INSERT INTO $ks.odd (id, $at, n) VALUES (2, 0, 1)`,
	`INSERT INTO $ks.odd (id, $at, n, "unit price") VALUES (2, 0, 1, 1) USING TTL 1`,
	`INSERT INTO $ks.odd (id, $at, n, "unit price", seen) VALUES (2, 0, 2, 2, {1})`,
	`INSERT INTO $ks.odd (id, $at, n, seen) VALUES (2, 0, 2, {2}) USING TTL 1`,
	`INSERT INTO $ks.odd (id, $at, n, here, marks, seen) VALUES (2, 0, 3, {"post code": 1, spot: (1, 1)}, {1: 'a', 2: 'b'}, {1, 2})`,
	`UPDATE $ks.odd USING TTL 1 SET here.spot = (2, 2), marks[1] = 'c', seen = seen + {2, 3} WHERE id = 2 AND $at = 0 AND n = 3`,
	`INSERT INTO $ks.odd (id, $at, n) VALUES (3, 1, 1)`, `INSERT INTO $ks.odd (id, $at, n) VALUES (3, 1, 2)`,
	`INSERT INTO $ks.odd (id, $at, n) VALUES (3, 2, 1)`, `INSERT INTO $ks.odd (id, $at, n) VALUES (3, 2, 2)`,
	`INSERT INTO $ks.odd (id, $at, n) VALUES (3, 3, 1)`, `INSERT INTO $ks.odd (id, $at, n) VALUES (3, 3, 2)`,
	`DELETE FROM $ks.odd WHERE id = 3 AND ($at, n) > (1, 1) AND ($at, n) <= (3, 1)`,
}

// A copying is a workload, and a sink that makes several copies of its tables.
type copying struct {
	*workload
	sink *job
	// The copies' names, and their originals', for mirrors and for ordinary mappings.
	mirrors, plain map[string]string
	inputs         map[string]bool
}

// copyTable has the sink write what a topic says of one table into a new one.
func (c *copying) copyTable(topic, original, suffix, mapping string) {
	name := original + "_" + suffix
	if original == "odd" {
		c.sink.exec("CREATE TABLE $ks." + name + oddColumns)
	} else {
		table := map[string]*workTable{"wide": c.wide, "flat": c.flat, "keys": c.keys}[original]
		c.sink.exec(table.create(name, "default_time_to_live = 7777")) // which a mirror must override
	}
	if !c.inputs[topic] {
		c.sink.createTopic(c.t, topic, workPartitions, c.sink.name)
		c.inputs[topic], c.sink.topics = true, append(c.sink.topics, topic)
		c.sink.wrapper["inputs"] = c.sink.topics
	}
	c.sink.section(topic, name, mapping, "filter", fmt.Sprintf("header.table == '%s.%s'", c.name, original))
	map[string]map[string]string{"mirror": c.mirrors, "auto": c.plain}[mapping][name] = original
}

func TestMirrorEqualsItsOriginal(t *testing.T) {
	for _, m := range standalone {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			node := servers.SharedCassandra(t)
			source := newSourceJob(t, m, node)
			source.set("cdc.directory", mirrorDirectory(t, node.CDCDirectory())).set("cdc.ddlTopic", "off")
			c := &copying{newWorkload(source), newJob(t, m, node), map[string]string{}, map[string]string{}, map[string]bool{}}
			if m.name == onKafka.name {
				withRegistry(t, c.sink)
				for key, value := range c.sink.configs {
					if strings.HasPrefix(key, "schema.registry.") {
						source.set(key, value)
					}
				}
			}
			c.run()
		})
	}
}

func (c *copying) run() {
	c.exec(oddType, "CREATE TABLE $ks.odd "+oddColumns+" AND cdc = true")
	c.sink.exec(oddType, "CREATE TYPE $ks.place (city text, zip int)")
	c.capture("changes", "odd", "change")
	shuffled := c.name + "-shuffled"
	for _, table := range []string{"wide", "flat", "keys", "odd"} {
		c.copyTable(c.changeTopic, table, "json", "mirror")
		c.copyTable(shuffled, table, "shuffled", "mirror")
	}
	for _, table := range []string{"wide", "odd"} {
		c.copyTable(c.capture("avro-"+table, table, "change", "format", "avro"), table, "avro", "mirror")
	}
	c.copyTable(c.rowTopic, "wide", "rows", "auto")
	c.copyTable(c.rowTopic, "keys", "rows", "auto")
	c.copyTable(c.capture("avro-rows", "flat", "row", "format", "avro"), "flat", "rows", "auto")

	c.set("cdc.failoverPolicy", "NONE") // the node's log is long with other tests' writes
	source := c.launch()
	c.set("cdc.failoverPolicy", "BACKLOG")
	for _, statement := range oddWrites {
		c.exec(strings.ReplaceAll(statement, "$at", `"at ""noon"""`))
	}
	c.write(400)
	c.finish(source)

	events := c.readPartitions(c.changeTopic)
	wantAll(c.t, transcribe(events), `"op":"delete_range"`, `"op":"delete_partition"`, `"ttl":86400,`, `"add":`, `"remove":`)
	events = slices.Concat(events, events)
	c.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	for i := range events {
		if events[i].key = fmt.Sprint(i); len(events[i].value) == 0 { // so that copies meet across partitions too
			events[i].value = nil
		}
	}
	c.sink.send(shuffled, events...)
	eventually(c.t, "the short TTLs to run out", func() bool {
		return strings.Contains(strings.Join(c.rows("* FROM $ks.odd WHERE id = 2"), ""), `"seen": [1],`) // which was the last
	})
	if log := c.sink.drain(); strings.Contains(log, "ERROR") {
		c.t.Errorf("the sink logged an error:\n%.3000s", log)
	}

	for name, original := range c.mirrors {
		if original == "odd" {
			eventually(c.t, "an expired insert's row marker to go", func() bool { return len(c.sink.rows("* FROM $ks."+name+" WHERE id = 2")) <= 2 })
		}
		wantMirrored(c.t, c.table(original), c.sink.table(name))
	}
	for name, original := range c.plain {
		wantNoDifferences(c.t, c.sink.table(name), tableDifferences(c.t, c.table(original), c.sink.table(name), false))
	}

	// The comparison must be able to fail.
	c.sink.exec(`UPDATE $ks.odd_json SET "unit price" = 2 WHERE id = 2 AND "at ""noon""" = 0 AND n = 2`)
	if found := tableDifferences(c.t, c.table("odd"), c.sink.table("odd_json"), true); len(found) != 1 || !strings.Contains(found[0], "write times") {
		c.t.Errorf("a new write time showed as %q", found)
	}
}
