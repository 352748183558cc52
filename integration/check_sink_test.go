package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"cqlflow/integration/servers"
)

// patientCheck runs check with time enough for a busy machine.
func patientCheck(t testing.TB, code int, args ...string) string {
	t.Helper()
	return cqlflow(t, code, append([]string{"check", "--timeout", patience.String()}, args...)...)
}

// checkFindsMarked checks a file in which each wrong line ends with a comment that its problem must contain.
func (j *job) checkFindsMarked(text string, node *servers.Cassandra) (output string) {
	j.t.Helper()
	broker := "pulsar.serviceUrl"
	if j.configs[broker] == nil {
		broker = "kafka.bootstrap.servers"
	}
	text = j.expand(strings.NewReplacer("$address", node.Address, "$broker", fmt.Sprint(broker, ": ", j.configs[broker])).Replace(text))
	path := filepath.Join(j.t.TempDir(), "faulty.yaml")
	check(j.t, os.WriteFile(path, []byte(text), 0o600))
	output = patientCheck(j.t, 2, path)
	for i, line := range strings.Split(text, "\n") {
		_, wants, marked := strings.Cut(line, " # ")
		place := fmt.Sprintf(`faulty\.yaml:%d: .*`, i+1)
		for want := range strings.SplitSeq(wants, " & ") {
			if regexp.MustCompile(place+regexp.QuoteMeta(want)).MatchString(output) != marked {
				j.t.Errorf("line %d, %s, has the wrong problems in:\n%s", i+1, line, output)
			}
		}
	}
	return output
}

// topicExists asks in a way that creates none.
func (j *job) topicExists(topic string) bool {
	if p, ok := j.broker.(*pulsarBroker); ok {
		return strings.Contains(string(p.admin(j.t, http.MethodGet, "", "")), "/"+topic+`"`)
	}
	topics, err := j.broker.(*kafkaBroker).admin.ListTopics(j.t.Context())
	check(j.t, err)
	return topics.Has(topic)
}

func inParallel(t *testing.T, test func(t *testing.T, m mode, node *servers.Cassandra)) {
	t.Parallel()
	for _, m := range standalone {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			test(t, m, servers.SharedCassandra(t))
		})
	}
}

const mistakenSink = `inputs: [$ks-orders, $ks-ordres]        # "$ks-ordres" does not exist; did you mean "$ks-order"?
topicsPattern: $ks-x.*                    # warning: topicsPattern: $ks-x.* matches no topic
configs:
  contactPoints: $address
  $broker
  loadBalancing.localDc: datacentre1      # did you mean "datacenter1"?
  deadLetterTopic: $ks-dlq
  maxConcurentRequests: 5                 # did you mean maxConcurrentRequests?
  topic:
    $ks-orders:
      $ks:
        t:
          mapping: id=key, nme=value.name # did you mean name?
        cuonts:                           # did you mean "counts"?
          mapping: id=key
        counts:
          mapping: id=key, n=value.n      # cannot be repeated safely, because it adds to counters
    $ks-ordres:
      $ks:
        t:
          mapping: id=now()               # now() feeds the key column id
        lists:
          mapping: id=key, l=value.l
          deletesEnabled: false
          query: UPDATE $ks.lists SET l = l + :l WHERE id = :id   # it appends to the list l
`

func TestCheckFindsASinksMistakes(t *testing.T) {
	inParallel(t, func(t *testing.T, m mode, node *servers.Cassandra) {
		j := newJob(t, m, node)
		j.exec("CREATE TABLE $ks.t (id timeuuid PRIMARY KEY, name text)", "CREATE TABLE $ks.counts (id int PRIMARY KEY, n counter)",
			"CREATE TABLE $ks.lists (id int PRIMARY KEY, l list<int>)")
		j.createTopic(t, j.name+"-orders", 2, "")
		j.createTopic(t, j.name+"-order", 0, "")
		j.checkFindsMarked(mistakenSink, node)
		if !j.topicExists(j.name+"-order") || j.topicExists(j.name+"-ordres") || j.topicExists(j.name+"-dlq") {
			t.Error("check made a topic")
		}
	})
}

func TestCheckSamplesWithoutConsuming(t *testing.T) {
	inParallel(t, func(t *testing.T, m mode, node *servers.Cassandra) {
		j := newJob(t, m, node)
		topic := j.simple("id text PRIMARY KEY, n int", "id=key, n=value.n, __timestamp=value.at")
		at := time.Now().UnixMilli()
		j.send(topic, msg("a", fmt.Sprintf(`{"n": 7, "at": %d}`, at)), msg("b", `{"n": "seven", "at": 1}`), msg("c", `{"n": 9, "at": 1}`))
		before := j.unacknowledged()

		wantAll(t, patientCheck(t, 0, j.file(), "--sample", "1"), j.expand("INSERT INTO $ks.t (id, n)"), "= 'a'", "= 7",
			"__timestamp looks to be in the wrong unit", "set timestampTimeUnit: MILLISECONDS", "1 warning")
		j.section(topic, "t", "id=key, n=value.n, __timestamp=value.at", "timestampTimeUnit", "MILLISECONDS")
		var report struct {
			OK       bool
			Problems []struct{ Severity, Message string }
			Samples  struct{ Passed, Failed int }
		}
		output := patientCheck(t, 1, j.file(), "--sample", "10", "--json")
		check(t, json.NewDecoder(strings.NewReader(output)).Decode(&report))
		if report.OK || report.Samples.Passed != 2 || report.Samples.Failed != 1 || len(report.Problems) != 1 || !strings.Contains(output, "seven") {
			t.Errorf("want the one message that cannot be written, in:\n%s", output)
		}

		j.wantRows(t, "* FROM $ks.t")
		if after := j.unacknowledged(); after != before || after == 0 {
			t.Errorf("the backlog went from %d to %d", before, after)
		}
	})
}

func TestCheckFollowsRoutesAndAdvisesOnLists(t *testing.T) {
	t.Parallel()
	j := newJob(t, onKafka, servers.SharedCassandra(t))
	j.exec("ALTER KEYSPACE $ks WITH replication = {'class': 'NetworkTopologyStrategy', '"+servers.Datacenter+"': 3}",
		"CREATE TABLE $ks.carts (id int PRIMARY KEY, items list<text>)")
	j.createTopic(t, j.name+"-carts", 0, "")
	j.set("topicsPattern", j.name+"-.*").set("route.keyspace", j.name).set("route.topicPrefix", j.name+"-")
	wantAll(t, patientCheck(t, 0, j.file()), j.expand("$ks-carts -> $ks.carts"), "set consistencyLevel: LOCAL_QUORUM")
	j.set("auth.username", "unasked").set("auth.password", canary) // this node has no roles to list
	wantAll(t, patientCheck(t, 0, j.set("route.consistencyLevel", "LOCAL_QUORUM").file()), "no problems")
	j.createTopic(t, j.name+"-cart", 0, "")
	wantAll(t, patientCheck(t, 2, j.file()), j.expand(`topic "$ks-cart" cannot be routed`), `did you mean "carts"?`)
}

func TestOneServerHidesNothingOfAnother(t *testing.T) {
	t.Parallel()
	node := servers.SharedCassandra(t)
	j := newJob(t, onKafka, node)
	j.simple("id int PRIMARY KEY, n counter", "id=key, n=value.n")
	j.wrapper["inputs"] = []string{j.topics[0], j.name + "-later"}
	j.section(j.name+"-later", "t", "id=key, n=value.n")
	down := servers.NewProxy(t, node.Address)
	down.Refuse()
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer registry.Close()

	const counter, missing = "it adds to counters", `-later" does not exist`
	wantAll(t, patientCheck(t, 1, j.file(), "--set", "contactPoints="+down.Address), "cannot reach Cassandra", missing)
	wantAll(t, patientCheck(t, 1, j.file(), "--set", "kafka.bootstrap.servers="+down.Address), "cannot reach Kafka", counter)
	wantAll(t, patientCheck(t, 2, j.file(), "--set", "kafka.security.protocol=SSL"), "expects plain text, not TLS", counter)
	wantAll(t, patientCheck(t, 2, j.file(), "--set", "schema.registry.url="+registry.URL), "requires a user name and password", counter, missing)
}

func TestCheckFindsAMissingNamespace(t *testing.T) {
	t.Parallel()
	j := newJob(t, onPulsar, servers.SharedCassandra(t))
	topic := j.simple("id int PRIMARY KEY", "id=key")
	j.set("pulsar.adminUrl", servers.SharedPulsar(t).AdminURL).set("deadLetterTopic", "nobody/default/dlq")
	j.wrapper["inputs"] = "public/absent/" + topic
	wantAll(t, patientCheck(t, 2, j.file()), "inputs: the namespace public/absent does not exist", "deadLetterTopic: the namespace nobody/default does not exist")
}
