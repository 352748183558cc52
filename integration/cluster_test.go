package integration

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gocql/gocql"

	"cqlflow/codec"
	"cqlflow/codec/cql"
	"cqlflow/functions/sink"
	"cqlflow/integration/servers"
	"cqlflow/mapping"
	"cqlflow/runtime/cassandra"
	"cqlflow/runtime/config"
)

// A trio is three nodes in two racks. Its snitch reads datacenter and rack from an address's middle bytes.
type trio []*servers.Cassandra

const trioDC = "7"

func trioOptions() servers.Options {
	return servers.Options{Heap: "768m", QuickStart: true, Config: []string{
		"endpoint_snitch: RackInferringSnitch",
		"commitlog_segment_size: 8MiB", // which limits a mutation to 4 MiB
	}}
}

func startTrio(t *testing.T) (nodes trio) {
	options := trioOptions()
	for _, options.IP = range []string{"127.7.1.1", "127.7.1.2", "127.7.2.1"} {
		nodes = append(nodes, servers.PrivateCassandra(t, options))
		options.Seed = nodes[0]
	}
	awaitRing(t, nodes)
	return nodes
}

// awaitRing waits until each node has the others up, and lists them. A driver that changes the schema
// waits for no more nodes than its coordinator lists.
func awaitRing(t *testing.T, nodes []*servers.Cassandra) {
	for _, node := range nodes {
		for _, other := range nodes {
			if other == node {
				continue
			}
			ip, _, _ := net.SplitHostPort(other.Address)
			isUp := regexp.MustCompile(`InetAddress \S*/` + regexp.QuoteMeta(ip) + `:\d+ is now UP`)
			eventually(t, node.Address+" to see "+ip, func() bool { return isUp.MatchString(node.Log()) })
		}
	}
	for _, column := range []string{"tokens", "schema_version"} {
		eventually(t, "each node to list the others' "+column, func() bool {
			return slices.Min(askEach[int](t, nodes, "SELECT count("+column+") FROM system.peers")) >= len(nodes)-1
		})
	}
}

var (
	batchWarning = regexp.MustCompile(`WARN BatchStatement .*`)
	tokenRange   = regexp.MustCompile(`start_token:(-?\d+), end_token:(-?\d+), endpoints:\[([^\]]*)\]`)
)

// askEach runs a query for one value on every node.
func askEach[T any](t *testing.T, nodes trio, query string) []T {
	answers := make([]T, len(nodes))
	for i, node := range nodes {
		ip, _, _ := net.SplitHostPort(node.Address)
		only := gocql.NewCluster(node.Address)
		only.ProtoVersion, only.NumConns, only.Timeout, only.Consistency = 4, 1, time.Minute, gocql.One
		only.HostFilter = gocql.WhiteListHostFilter(ip)
		session, err := only.CreateSession()
		check(t, err)
		err = session.Query(query).Scan(&answers[i])
		session.Close()
		check(t, err)
	}
	return answers
}

// relayed counts the replies that nodes have had from each other. At a replication factor of 1, a
// write adds to it only if it went to the wrong node.
func (nodes trio) relayed(t *testing.T) (total int64) {
	// A node lists a pool only once it has used it, and the sum of no rows is 0.
	for _, count := range askEach[int64](t, nodes, "SELECT sum(completed_tasks) FROM system_views.thread_pools WHERE name = 'RequestResponseStage'") {
		total += count
	}
	return total
}

func (nodes trio) batchWarnings() (lines []string) {
	for _, node := range nodes {
		lines = append(lines, batchWarning.FindAllString(node.Log(), -1)...)
	}
	return lines
}

func (nodes trio) connect(t *testing.T) *cassandra.Cluster {
	cluster, err := cassandra.Connect(t.Context(), config.Cassandra{
		ContactPoints: []string{nodes[0].Address}, ConnectionsPerNode: 1, RequestTimeout: time.Minute, ConnectTimeout: time.Minute,
	}, slog.New(slog.DiscardHandler))
	check(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

// blobRows returns a function that maps a key and a value, as they are, to the columns k and v of a table.
func blobRows(j *job, cluster *cassandra.Cluster, name string) func(key, value []byte) *mapping.Row {
	table, err := cluster.Table(j.t.Context(), j.name, name)
	check(j.t, err)
	plan, problems := mapping.Compile(mapping.Spec{
		Keyspace: j.name, Table: name, Mapping: "k=key, v=value", TTL: -1, TTLUnit: time.Second, TimestampUnit: time.Microsecond, Formats: cql.DefaultFormats(),
	}, table, nil)
	if plan == nil {
		j.t.Fatal(problems)
	}
	return func(key, value []byte) *mapping.Row {
		row := new(mapping.Row)
		check(j.t, plan.Apply(&mapping.Message{Key: codec.Payload{Data: key}, Value: codec.Payload{Data: value}}, row))
		row.SetWriteTime(1)
		return row
	}
}

func TestCluster(t *testing.T) {
	nodes := startTrio(t)
	t.Run("placement", nodes.testPlacement)
	t.Run("outcomes", nodes.testOutcomes)
	t.Run("batches and a moved node", nodes.testBatchesAndMove)
	t.Run("one message a change", nodes.testOneMessageAChange)
	t.Run("mirrors through faults", nodes.testMirrorsThroughFaults)
	t.Run("backfill", nodes.testBackfill)
	t.Run("two datacenters", nodes.testTwoDatacenters)
}

func (nodes trio) testPlacement(t *testing.T) {
	j, cluster, random := newJob(t, onKafka, nodes[0]), nodes.connect(t), rand.NewChaCha8([32]byte{})
	j.exec("CREATE TABLE $ks.simple (k blob PRIMARY KEY, v blob)", "CREATE TABLE $ks.composite (k blob, v blob, PRIMARY KEY ((k, v)))")
	tokens := map[string]int64{}
	for table, columns := range map[string]string{"simple": "k", "composite": "k, v"} {
		rowOf := blobRows(j, cluster, table)
		for i := range 4 * 40 { // every length of the hash's last block, after none, one and two whole ones
			key, value := make([]byte, 1+i%40), make([]byte, 1+i%7)
			_, _ = random.Read(key) // it cannot fail
			j.exec(fmt.Sprintf("INSERT INTO $ks.%s (k, v) VALUES (0x%x, 0x%x)", table, key, value))
		}
		rows := j.db.Query(j.expand("SELECT k, v, token(" + columns + ") FROM $ks." + table)).Iter()
		var key, value []byte
		for token := int64(0); rows.Scan(&key, &value, &token); {
			tokens[string(rowOf(key, value).PartitionKey)] = token
		}
		check(t, rows.Close())
	}
	if len(tokens) < 300 {
		t.Fatalf("only %d keys were read back", len(tokens))
	}

	ids := askEach[string](t, nodes, "SELECT host_id FROM system.local")
	for _, replication := range []string{
		"'SimpleStrategy', 'replication_factor': 2", "'NetworkTopologyStrategy', '" + trioDC + "': 2", "'NetworkTopologyStrategy', '" + trioDC + "': 1",
	} {
		j.exec("ALTER KEYSPACE $ks WITH replication = {'class': " + replication + "}")
		_, err := cluster.Table(t.Context(), j.name, "simple")
		check(t, err)
		ring, err := nodes[0].Nodetool("describering", j.name)
		check(t, err)
		ranges, sets := tokenRange.FindAllStringSubmatch(ring, -1), map[string]any{}
		for key, token := range tokens {
			want, got := endpointsOf(t, ranges, token), cluster.Replicas(j.name, []byte(key))
			for i, node := range nodes {
				ip, _, _ := net.SplitHostPort(node.Address)
				if strings.Contains(fmt.Sprint(got), ids[i]) != slices.Contains(want, ip) {
					t.Fatalf("%s: key %x is on %v, not on %v; the nodes' ids are %v", replication, key, want, got, ids)
				}
			}
			if first, seen := sets[fmt.Sprint(want)]; seen && first != got {
				t.Fatalf("%s: two values stand for %v, so their writes would not share a batch", replication, want)
			}
			sets[fmt.Sprint(want)] = got
		}
	}
}

func endpointsOf(t *testing.T, ranges [][]string, token int64) []string {
	for _, r := range ranges {
		start, _ := strconv.ParseInt(r[1], 10, 64) // the pattern matched digits
		end, _ := strconv.ParseInt(r[2], 10, 64)
		if start < token && token <= end || start >= end && (start < token || token <= end) {
			return slices.Sorted(strings.SplitSeq(r[3], ", "))
		}
	}
	t.Fatalf("token %d is in none of %v", token, ranges)
	return nil
}

func (nodes trio) testOutcomes(t *testing.T) {
	j, cluster := newJob(t, onKafka, nodes[0]), nodes.connect(t)
	j.exec("CREATE TABLE $ks.t (k blob PRIMARY KEY, v blob)")
	rowOf := blobRows(j, cluster, "t")
	write := func(consistency, key string, size int) error {
		row := rowOf([]byte(key), make([]byte, size))
		return cluster.Execute(t.Context(), &sink.Request{
			Statements: []mapping.Bound{row.Bound}, Consistency: consistency, Replicas: cluster.Replicas(j.name, row.PartitionKey), Time: 1,
		})
	}
	prepare := func(statement string) error {
		_, err := cluster.Prepare(t.Context(), nil, j.expand(statement))
		return err
	}
	want := func(what string, outcome sink.Outcome, err error) {
		t.Helper()
		if failure, ok := errors.AsType[*sink.Failure](err); !ok || failure.Outcome != outcome {
			t.Errorf("%s: got %#v (%v), want outcome %d", what, failure, err, outcome)
		}
	}
	want("over the mutation limit", sink.Refused, write("ONE", "k", 5<<20))
	want("over the frame limit", sink.Refused, write("ONE", "k", 17<<20))
	check(t, write("ONE", "k", 1<<20))
	want("an empty key", sink.Refused, write("ONE", "", 1))
	want("too few replicas", sink.NotApplied, write("TWO", "k", 1))
	want("no such keyspace", sink.Stale, prepare("INSERT INTO nowhere.t (k) VALUES (?)"))
	want("no such table", sink.Stale, prepare("INSERT INTO $ks.none (k) VALUES (?)"))
	want("no such column", sink.Stale, prepare("INSERT INTO $ks.t (k, none) VALUES (?, ?)"))
	want("bad syntax", sink.Refused, prepare("INSERT INTO $ks.t"))

	// Only the coordinator's own refusal says why. Another replica's would read as a failure to write.
	j.exec("ALTER KEYSPACE $ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}")
	want("over the mutation limit of every replica", sink.Refused, write("ALL", "k", 5<<20))
	j.exec("ALTER TABLE $ks.t DROP v")
	want("a dropped column", sink.Stale, write("ONE", "k", 1))
	j.exec("DROP TABLE $ks.t")
	want("a dropped table", sink.Stale, write("ONE", "k", 1))
}

func (nodes trio) testBatchesAndMove(t *testing.T) {
	const rows = 3000
	j := newJob(t, onKafka, nodes[0])
	topic := j.simple("id int PRIMARY KEY, n int, note text, tags set<int>", "id=key, n=value.n, note=value.note, tags=value.tags")
	send := func(n int) {
		messages := make([]message, rows)
		for id := range messages { // small rows meet the limit on partitions, and large ones that on bytes
			note, tags := strings.Repeat("x", id/1000*400), strings.Join([]string{"1", "2", "3", "4", "5", "6"}[:id%7], ",")
			messages[id] = msg(fmt.Sprint(id), fmt.Sprintf(`{"n": %d, "note": %q, "tags": [%s]}`, n, note, tags))
		}
		j.send(topic, messages...)
	}
	running := j.set("maxConcurrentRequests", 8).run()
	const fewRelayed = rows / 30
	relayedBy := func(round int) int64 {
		before := nodes.relayed(t)
		send(round)
		j.awaitAcknowledged(running)
		return nodes.relayed(t) - before
	}
	if relayed := relayedBy(1); relayed > fewRelayed {
		t.Errorf("the nodes relayed %d requests for %d rows", relayed, rows)
	}

	check(t, nodes[2].Stop())
	send(2)
	awaitOutput(t, running, "cannot write to Cassandra")
	check(t, nodes[2].MoveTo(t.Context(), "127.7.2.2"))
	j.awaitAcknowledged(running)
	j.connect(nodes[0])
	eventually(t, "every node to serve reads", func() bool { return j.db.Query(j.expand("SELECT count(*) FROM $ks.t")).Exec() == nil })
	j.wantRows(t, "count(*), min(n) AS least, max(n) AS most FROM $ks.t", fmt.Sprintf(`{"count": %d, "least": 2, "most": 2}`, rows))
	// The driver acts on a node's news only after some seconds.
	eventually(t, "writes to go straight to the moved node", func() bool { return relayedBy(3) <= fewRelayed })
	running.stop()

	if warnings := nodes.batchWarnings(); len(warnings) > 0 {
		t.Errorf("the servers warned: %q", warnings)
	}
	largest := askEach[int64](t, nodes, "SELECT max(max) FROM system_views.batch_metrics WHERE name = 'partitions_per_unlogged_batch'")
	if slices.Max(largest) != 10 {
		t.Errorf("the largest batch at each node had %v partitions, want 10", largest)
	}
	nodes.provokeWithCarelessBatch(t, j)
}

// provokeWithCarelessBatch shows that the servers do record what the sink is said to avoid.
func (nodes trio) provokeWithCarelessBatch(t *testing.T, j *job) {
	before, batch := nodes.relayed(t), j.db.NewBatch(gocql.UnloggedBatch)
	for id := range 300 {
		batch.Query(j.expand("INSERT INTO $ks.t (id) VALUES (?)"), id)
	}
	check(t, j.db.ExecuteBatch(batch))
	if relayed := nodes.relayed(t) - before; relayed < 30 || len(nodes.batchWarnings()) == 0 {
		t.Errorf("a batch across the ring was relayed %d times and drew the warnings %q", relayed, nodes.batchWarnings())
	}
}

// Guardrails bind only a role that has logged in and is no superuser, so this needs the secure node.
func TestGuardrails(t *testing.T) {
	node := servers.SecureCassandra(t)
	guardrail := func(name, value string) {
		_, err := node.Nodetool("setguardrailsconfig", name, value)
		check(t, err)
	}
	for _, g := range [][3]string{{"read_before_write_list_operations_enabled", "false", "true"}, {"write_consistency_levels_disallowed", "ALL", "null"}} {
		guardrail(g[0], g[1])
		defer guardrail(g[0], g[2])
	}
	j := newLoginJob(t, onKafka, node)
	j.asNewRole()
	j.exec("CREATE TABLE $ks.lists (id int PRIMARY KEY, l list<int>)", "GRANT ALL ON KEYSPACE $ks TO $ks",
		"INSERT INTO $ks.lists (id) VALUES (0)") // so that the record below may be a repeat
	topic, deadLetters := j.topic("lists", 0), j.withDeadLetters()
	j.section(topic, "lists", "id=key, l=value.l", "consistencyLevel", "ALL")
	j.send(topic, msg("1", `{"l": [1, 2]}`).at(someTime))

	waiting := j.run()
	awaitOutput(t, waiting, "cannot write to Cassandra")
	wantAll(t, waiting.output(), "write_consistency_levels")
	waiting.kill()

	j.section(topic, "lists", "id=key, l=value.l", "consistencyLevel", "ONE")
	wantAll(t, j.drain(), "the server forbids the read")
	j.wantRows(t, "l FROM $ks.lists WHERE id = 1", `{"l": [1, 2]}`)
	if letters := j.readAll(t, deadLetters); len(letters) > 0 {
		t.Errorf("dead letters: %v", letters)
	}
}
