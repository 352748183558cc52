package integration

import (
	"testing"

	"cqlflow/integration/servers"
)

// The server refuses these with the code that it has for a bad value.
func TestImpossibleConsistencyBlamesNoRecord(t *testing.T) {
	for _, c := range []struct{ level, query, says string }{
		{"EACH_QUORUM", "INSERT INTO $ks.t (id, l) VALUES (:id, :l) IF NOT EXISTS", "not compatible with replication strategy"},
		{"ANY", "UPDATE $ks.t SET l = l - :l WHERE id = :id", "consistency ANY is not supported on reads"},
	} {
		t.Run(c.level, func(t *testing.T) {
			j := newJob(t, onKafka, servers.SharedCassandra(t))
			j.exec("ALTER KEYSPACE $ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
			topic := j.simple("id int PRIMARY KEY, l list<int>", "id=key, l=value.l")
			j.section(topic, "t", "id=key, l=value.l", "query", c.query, "consistencyLevel", c.level, "deletesEnabled", false)
			j.set("ignoreErrors", "All").send(topic, msg("1", `{"l": [1]}`))
			wantAll(t, cqlflow(t, 1, "run", j.file(), "--until-idle", "200ms", "--set", "retry.maxRetries=1", "--set", "restartAttempts=0"), c.says)
			if left := j.unacknowledged(); left != 1 {
				t.Errorf("%d records are unacknowledged, want 1", left)
			}
		})
	}
}
