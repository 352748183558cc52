package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cqlflow/integration/servers"
)

const mistakenSource = `name: $ks
configs:
  contactPoints: $address
  $broker
  cdc:
    directory: $data                # did you mean $data/cdc_raw?
    stateDirectory: $file/state     # not a directory
    include: ['$ks\.f.*', '$ks\.nothing']   # $ks\.nothing matches no table & run: ALTER TABLE $ks.forgotten WITH cdc = true; & "$ks.found" does not exist
    ddlTopic: $ks-ddl               # "$ks-ddl" does not exist; create it
    dedup: merge
    createTopics: false             # "$ks-events" does not exist & "$ks-events-heartbeats" does not exist
  topic:
    $ks-out:
      $ks:
        found2:
          columns: [nme]            # did you mean
        quiet: {}                   # run: ALTER TABLE $ks.quiet WITH cdc = true;
        qiuet: {}                   # did you mean "quiet"?
`

func TestCheckFindsASourcesMistakes(t *testing.T) {
	inParallel(t, func(t *testing.T, m mode, node *servers.Cassandra) {
		j := newSourceJob(t, m, node)
		j.exec("CREATE TABLE $ks.found (id int PRIMARY KEY) WITH cdc = true", "CREATE TABLE $ks.found2 (id int PRIMARY KEY, name text) WITH cdc = true",
			"CREATE TABLE $ks.forgotten (id int PRIMARY KEY)", "CREATE TABLE $ks.quiet (id int PRIMARY KEY)")
		j.createTopic(t, j.name+"-out", 0, "")
		j.checkFindsMarked(strings.NewReplacer("$data", filepath.Dir(node.CDCDirectory()), "$file", j.file()).Replace(mistakenSource), node)
	})
}

func TestCheckKnowsTheNodesDirectory(t *testing.T) {
	t.Parallel()
	node := servers.SharedCassandra(t)
	j := newSourceJob(t, onKafka, node)
	j.exec("CREATE TABLE $ks.t (id int PRIMARY KEY) WITH cdc = true")
	topic := j.capture("out", "t", "row")
	state := filepath.Join(j.state, "new")
	j.set("cdc.stateDirectory", state)
	wantAll(t, patientCheck(t, 0, j.file()), j.expand("$ks.t -> ")+topic, "will be created", j.name+".ddl")
	if _, err := os.Stat(state); err == nil || j.topicExists(topic) {
		t.Error("check made the state directory or the topic")
	}

	other := t.TempDir()
	in := func(directory string) []string { return []string{j.file(), "--set", "cdc.directory=" + directory} }
	own := "(the node has " + node.CDCDirectory() + ")"
	wantAll(t, patientCheck(t, 2, in(other)...), "is not a cdc_raw", own)
	wantAll(t, patientCheck(t, 2, in(filepath.Join(other, "none"))...), "does not exist", own)
	wantAll(t, patientCheck(t, 2, in(filepath.Join(node.Dir, "data", "commitlog"))...), "is the node's commit log directory", own)
	check(t, os.WriteFile(filepath.Join(other, "CommitLog-7-1000.log"), nil, 0o600))
	wantAll(t, patientCheck(t, 0, in(other)...), "is not this node's cdc_raw", own)
}
