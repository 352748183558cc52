package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"cqlflow/integration/servers"
)

// Each line that is wrong ends with a comment that its error must contain.
const faultyFile = `configs:
  contactPoints: $address
  maxConcurrentRequests: 0                      # maxConcurrentRequests
  ignoreErrors: Sometimes                       # Driver
  topics: a, ghost                              # ghost
  topic:
    a:
      $ks:
        t:
          mapping: 'id=key, nme=value.name'     # did you mean name
        keyless:
          mapping: 'n=value.n'                  # id
        Counts:                                 # "counts"
          mapping: 'id=key'
        counts:
          mapping: 'id=key, n=value.n'
          ttl: 5                                # counter
    b:                                          # no table
      codec:
        locale: de_DE
    c:
      codec:
        timeZone: Mars/Olympus                  # Mars/Olympus
      $ks:
        t:
          mapping: 'id=key'
          deletesEnabled: false
          query: UPDATE $ks.t SET nope = 1 WHERE id = :id   # nope
        keyless:
          mapping: 'id=key'
          nullToUnsett: true                    # nullToUnset
      nowhere:
        t:                                      # nowhere
          mapping: 'id=key'
`

func TestStartUpFindsEveryError(t *testing.T) {
	node := servers.SharedCassandra(t)
	j := newJob(t, onPulsar, node)
	j.exec("CREATE TABLE $ks.t (id int PRIMARY KEY, name text)", "CREATE TABLE $ks.keyless (id int PRIMARY KEY, n int)",
		"CREATE TABLE $ks.counts (id int PRIMARY KEY, n counter)")
	text := j.expand(strings.ReplaceAll(faultyFile, "$address", node.Address))
	path := filepath.Join(t.TempDir(), "faulty.yaml")
	check(t, os.WriteFile(path, []byte(text), 0o600))

	output := cqlflow(t, 2, "run", path)
	for i, line := range strings.Split(text, "\n") {
		if _, want, ok := strings.Cut(line, " # "); ok {
			pattern := `faulty\.yaml:` + strconv.Itoa(i+1) + `\b.*` + regexp.QuoteMeta(want)
			if !regexp.MustCompile(pattern).MatchString(output) {
				t.Errorf("nothing matches %s", pattern)
			}
		}
	}
}

func TestWrongDatacenter(t *testing.T) {
	j := newJob(t, onPulsar, servers.SharedCassandra(t))
	j.simple("id int PRIMARY KEY", "id=key")
	wantAll(t, cqlflow(t, 2, "run", j.set("loadBalancing.localDc", "dc1").file()), "loadBalancing.localDc", `"dc1"`, servers.Datacenter)
}

func TestCompressionAndUnrepeatableWarning(t *testing.T) {
	j := newJob(t, onKafka, servers.SharedCassandra(t))
	topic := j.simple("id int PRIMARY KEY, n counter", "id=key, n=value.n")
	for _, compression := range []string{"LZ4", "snappy"} {
		j.send(topic, numbered(50, `{"n": 1}`)...)
		log := cqlflow(t, 0, "run", j.file(), "--until-idle", "200ms", "--set", "compression="+compression)
		if !regexp.MustCompile(`WARN.*counter`).MatchString(log) {
			t.Error("start-up did not warn that a counter cannot be replayed")
		}
	}
	j.wantRows(t, "sum(n) AS n FROM $ks.t", `{"n": 100}`)
}
