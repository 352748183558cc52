package integration

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gocql/gocql"
	"gopkg.in/yaml.v3"

	"cqlflow/integration/servers"
)

// A mode is a broker and a way of running the sink on it.
type mode struct {
	name   string
	broker func(t testing.TB) broker
	start  func(t testing.TB, j *job) instance
}

func startStandalone(t testing.TB, j *job) instance { return startProcess(t, "", "run", j.file()) }

var (
	onKafka  = mode{"kafka", func(t testing.TB) broker { return newKafkaBroker(t, servers.SharedKafka(t)) }, startStandalone}
	onPulsar = mode{"pulsar", func(t testing.TB) broker { return newPulsarBroker(t, servers.SharedPulsar(t)) }, startStandalone}

	standalone = []mode{onKafka, onPulsar}
	// everyMode is where the sink's suite runs.
	everyMode = []mode{onKafka, onPulsar}
)

func inModes(t *testing.T, modes []mode, test func(t *testing.T, j *job)) {
	for _, m := range modes {
		t.Run(m.name, func(t *testing.T) { test(t, newJob(t, m, servers.SharedCassandra(t))) })
	}
}

// A job is one sink's file, with a keyspace and topics of its own.
type job struct {
	t testing.TB
	mode
	broker
	db *gocql.Session
	// name is that of the sink, its subscription or group, and its keyspace.
	name             string
	wrapper, configs map[string]any
	topics           []string
}

func newJob(t testing.TB, m mode, node *servers.Cassandra) *job {
	j := &job{t: t, mode: m, broker: m.broker(t), name: "t" + strings.ToLower(rand.Text()[:10])}
	wrapper, configs := j.settings(j.name)
	j.wrapper, j.configs = map[string]any{"name": j.name}, configs
	maps.Copy(j.wrapper, wrapper)
	j.set("http.address", "off").set("retry.initialInterval", "200ms").set("retry.maxInterval", "2s")
	j.contact(node.Address)
	j.connect(node)
	j.exec("CREATE KEYSPACE $ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
	return j
}

// connect opens the test's own session, in place of any that it had.
func (j *job) connect(node *servers.Cassandra) {
	cluster := gocql.NewCluster(node.Address)
	cluster.Consistency, cluster.ProtoVersion, cluster.NumConns, cluster.Timeout = gocql.One, 4, 1, time.Minute
	cluster.Events.DisableSchemaEvents, cluster.Logger, cluster.RetryPolicy = true, log.New(io.Discard, "", 0), slowReads{}
	if node.PKI != nil {
		cluster.SslOpts = &gocql.SslOptions{Config: node.PKI.ClientTLS(), EnableHostVerification: true}
		cluster.Authenticator = gocql.PasswordAuthenticator{Username: node.Username, Password: node.Password}
	}
	db, err := cluster.CreateSession()
	check(j.t, err)
	j.t.Cleanup(db.Close)
	j.db = db
}

// slowReads asks again for a page that a busy node gave up on. A node reports its own read that passed the time limit
// as a failure of unknown cause.
type slowReads struct{}

func (slowReads) Attempt(q gocql.RetryableQuery) bool { return q.Attempts() < 5 }

func (slowReads) GetRetryType(err error) gocql.RetryType {
	if errors.As(err, new(*gocql.RequestErrReadTimeout)) || errors.As(err, new(*gocql.RequestErrReadFailure)) {
		return gocql.Retry
	}
	return gocql.Rethrow
}

func (j *job) set(key string, value any) *job {
	j.configs[key] = value
	return j
}

func (j *job) contact(address string) {
	host, portText, err := net.SplitHostPort(address)
	check(j.t, err)
	port, err := strconv.Atoi(portText)
	check(j.t, err)
	j.set("contactPoints", host).set("port", port)
}

// expand replaces $ks by the keyspace.
func (j *job) expand(text string) string { return strings.ReplaceAll(text, "$ks", j.name) }

func (j *job) exec(statements ...string) {
	j.t.Helper()
	for _, statement := range statements {
		if err := j.db.Query(j.expand(statement)).Exec(); err != nil {
			j.t.Fatalf("%s: %v", statement, err)
		}
	}
}

// rows returns, sorted, what the server itself prints for SELECT JSON and the rest of a query.
func (j *job) rows(query string) []string {
	j.t.Helper()
	var rows []string
	iter := j.db.Query("SELECT JSON " + j.expand(query)).NoSkipMetadata().Iter()
	for row := ""; iter.Scan(&row); {
		rows = append(rows, row)
	}
	check(j.t, iter.Close())
	slices.Sort(rows)
	return rows
}

func (j *job) wantRows(t testing.TB, query string, want ...string) {
	t.Helper()
	if got := j.rows(query); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("SELECT JSON %s\n got: %s\nwant: %s", query, strings.Join(got, "\n      "), strings.Join(want, "\n      "))
	}
}

func (j *job) awaitRows(sink instance, query string, want ...string) {
	j.t.Helper()
	slices.Sort(want)
	eventually(j.t, fmt.Sprint(query, " to give ", want), func() bool {
		sink.output()
		return slices.Equal(j.rows(query), want)
	})
}

// topic creates an input, with that many partitions if it is not 0, and returns its name.
func (j *job) topic(name string, partitions int) string {
	topic := j.name + "-" + name
	j.createTopic(j.t, topic, partitions, j.name)
	j.topics = append(j.topics, topic)
	j.wrapper["inputs"] = j.topics
	return topic
}

// section maps a topic to a table. Further settings come as name, value, name, value.
func (j *job) section(topic, table, mapping string, settings ...any) {
	prefix := "topic." + topic + "." + j.name + "." + table + "."
	j.set(prefix+"mapping", mapping)
	for pair := range slices.Chunk(settings, 2) {
		if text, ok := pair[1].(string); ok {
			j.set(prefix+pair[0].(string), j.expand(text))
		} else {
			j.set(prefix+pair[0].(string), pair[1])
		}
	}
}

// simple creates the table $ks.t with these columns, and a topic that is mapped to it.
func (j *job) simple(columns, mapping string) (topic string) {
	j.exec("CREATE TABLE $ks.t (" + columns + ")")
	topic = j.topic("in", 0)
	j.section(topic, "t", mapping)
	return topic
}

func (j *job) withDeadLetters() (topic string) {
	topic = j.name + "-dlq"
	j.set("deadLetterTopic", topic)
	return topic
}

func (j *job) send(topic string, messages ...message) { j.produce(j.t, topic, messages) }

// file writes the configuration as it now is.
func (j *job) file() string {
	whole := maps.Clone(j.wrapper)
	whole["configs"] = j.configs
	text, err := yaml.Marshal(whole)
	check(j.t, err)
	path := filepath.Join(j.t.TempDir(), "sink.yaml")
	check(j.t, os.WriteFile(path, text, 0o600))
	return path
}

func (j *job) run() instance { return j.start(j.t, j) }

func (j *job) unacknowledged() (total int64) {
	for _, topic := range j.topics {
		total += j.backlog(j.t, topic, j.name)
	}
	return total
}

func (j *job) awaitAcknowledged(sink instance) {
	j.t.Helper()
	for _, topic := range j.topics {
		eventually(j.t, "the sink to acknowledge all of "+topic, func() bool {
			sink.output()
			return j.backlog(j.t, topic, j.name) == 0
		})
	}
}

// drain runs the sink until the broker has every acknowledgement, and returns its log.
func (j *job) drain() string {
	j.t.Helper()
	sink := j.run()
	j.awaitAcknowledged(sink)
	printed := sink.output()
	sink.stop()
	return printed
}
