package integration

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"cqlflow/integration/servers"
)

// withoutBroker is for commands that end before they would connect to one.
var withoutBroker = mode{broker: func(testing.TB) broker { return &kafkaBroker{address: "127.0.0.1:1"} }}

// Each line that is wrong ends with a comment that its error must contain.
const faultySource = `configs:
  contactPoints: $address
  cdc:
    directory: $directory
    stateDirectory: $state
    read: soon                                  # early
    excludeColumns: pasword                     # no captured table
  topic:
    a:
      $ks:
        t:
          columns: [nme]                        # did you mean name
          filter: 'age > 1'                     # "age"
          mapping: 'value.n=name, key.k=name'   # primary key
        counts:
          content: change                       # content: row
        quiet:                                  # WITH cdc = true
        ghost:                                  # no table
`

func sourceFindsEveryError(t *testing.T, j *sourceJob) {
	j.exec("CREATE TABLE $ks.t (id int PRIMARY KEY, name text) WITH cdc = true", "CREATE TABLE $ks.quiet (id int PRIMARY KEY)",
		"CREATE TABLE $ks.counts (id int PRIMARY KEY, n counter) WITH cdc = true")
	text := j.expand(strings.NewReplacer("$address", j.node.Address, "$directory", j.node.CDCDirectory(), "$state", j.state).Replace(faultySource))
	path := filepath.Join(t.TempDir(), "faulty.yaml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	output := cqlflow(t, 2, "run", path)
	for i, line := range strings.Split(text, "\n") {
		if _, want, ok := strings.Cut(line, " # "); ok {
			if pattern := fmt.Sprintf(`faulty\.yaml:%d\b.*%s`, i+1, regexp.QuoteMeta(want)); !regexp.MustCompile(pattern).MatchString(output) {
				t.Errorf("nothing matches %s", pattern)
			}
		}
	}

	j.capture("t", "t", "row", "filter", "age > 1")
	for _, directory := range []string{filepath.Join(j.state, "..", "nowhere"), filepath.Dir(j.node.CDCDirectory())} {
		wantAll(t, cqlflow(t, 2, "run", j.set("cdc.directory", directory).file()), "cdc.directory", directory, `"age"`)
	}
	wantAll(t, cqlflow(t, 2, "try", j.file()), "is for sinks")
	wantAll(t, cqlflow(t, 2, "dlq", "replay", j.file()), "is for sinks")
}

func tailFeedsTry(t *testing.T, j *sourceJob) {
	j.exec("CREATE TABLE $ks.t (id int PRIMARY KEY, v text) WITH cdc = true", "INSERT INTO $ks.t (id, v) VALUES (1, 'a<b')")
	topic := j.capture("out", "t", "row", "format", "avro")
	j.set("schema.registry.url", "http://127.0.0.1:1").set("log.level", "error")
	j.closeSegment()
	before := len(completedSegments(t, j.node.CDCDirectory()))
	lines := cqlflow(t, 0, "tail", j.file(), "--until-idle", "200ms")
	if want := `{"topic":"` + topic + `","key":{"id":1},"value":{"v":"a<b"},"headers":{"eventId":"`; !strings.HasPrefix(lines, want) || strings.Count(lines, "\n") != 1 {
		t.Errorf("got %s\nwant %s", lines, want)
	}
	if later := cqlflow(t, 0, "tail", j.file(), "--from-now", "--until-idle", "200ms"); later != "" {
		t.Errorf("--from-now printed %s", later)
	}
	if saved, _ := os.ReadDir(j.state); len(saved) > 0 || len(completedSegments(t, j.node.CDCDirectory())) < before {
		t.Errorf("tail saved %v, or deleted a segment", saved)
	}

	sink := newJob(t, withoutBroker, j.node)
	sink.exec("CREATE TABLE $ks.copy (id int PRIMARY KEY, v text)")
	sink.section(topic, "copy", "id=key.id, v=value.v")
	wantAll(t, startProcess(t, lines, "try", sink.file()).wait(0), "'a<b'")
}

// sourceRefusesDamage spoils copies of a real segment.
func sourceRefusesDamage(t *testing.T, node *servers.Cassandra) {
	j := newSourceJob(t, onKafka, node)
	topic := j.capture("out", "t", "change")
	j.exec("CREATE TABLE $ks.t (id int PRIMARY KEY, v text) WITH cdc = true")
	j.closeSegment()
	j.exec("INSERT INTO $ks.t (id, v) VALUES (1, 'sound')", "INSERT INTO $ks.t (id, v) VALUES (2, 'victim of $ks')")
	j.closeSegment()
	victim := []byte(j.expand("victim of $ks"))
	var name string
	var sound, index []byte
	eventually(t, "the segment to be completed", func() bool {
		for _, path := range completedSegments(t, node.CDCDirectory()) {
			if data, _ := os.ReadFile(path); bytes.Contains(data, victim) {
				name, sound = strings.TrimSuffix(filepath.Base(path), ".log"), data
				index, _ = os.ReadFile(strings.TrimSuffix(path, ".log") + "_cdc.idx")
			}
		}
		return name != ""
	})
	place := func(name string, data, index []byte) (path string) {
		directory := t.TempDir()
		j.state = t.TempDir()
		j.set("cdc.directory", directory).set("cdc.stateDirectory", j.state)
		path = filepath.Join(directory, name+".log")
		check(t, os.WriteFile(path, data, 0o600))
		check(t, os.WriteFile(filepath.Join(directory, name+"_cdc.idx"), index, 0o600))
		return path
	}
	run := func(code int, args ...string) string {
		t.Helper()
		return cqlflow(t, code, append([]string{"run", j.file(), "--until-idle", "200ms"}, args...)...)
	}
	refused := func(path string, parts ...string) {
		t.Helper()
		wantAll(t, run(1), append(parts, filepath.Base(path))...)
		if _, err := os.Stat(path); err != nil {
			t.Errorf("the unread segment is gone: %v", err)
		}
	}

	refused(place(name, bytes.Replace(sound, victim, bytes.ToUpper(victim), 1), index), "offset", "cdc.onDamage: skip")
	wantAll(t, j.transcript(topic), "sound")
	wantAll(t, run(0, "--set", "cdc.onDamage=skip"), "skipping damage")
	refused(place(name, withHeader(sound, 7, `{"encCipher":"AES/CBC/PKCS5Padding"}`), index), "encrypt")
	refused(place(strings.Replace(name, "-7-", "-9-", 1), withHeader(sound, 9, "{}"), index), "version")

	// A second link, and an index that is not complete, are how a segment looks that the node is still writing.
	unfinished, _, _ := bytes.Cut(index, []byte("\n"))
	path := place(name, sound, unfinished)
	check(t, os.Link(path, filepath.Join(t.TempDir(), "live")))
	run(0)
	check(t, os.Rename(path, filepath.Join(t.TempDir(), "taken")))
	wantAll(t, run(1), name, "deleted before it was read", "cdc.onDamage: skip")

	var host string
	check(t, j.db.Query("SELECT host_id FROM system.local").Scan(&host))
	j.contact(servers.SharedCassandra(t).Address)
	wantAll(t, run(2), "cdc.stateDirectory", host)
}

// withHeader gives a plain segment another version and other parameters.
func withHeader(segment []byte, version uint32, parameters string) []byte {
	be, id := binary.BigEndian, segment[4:12]
	checked := be.AppendUint32(append(append(be.AppendUint32(nil, version), id[4:]...), id[:4]...), uint32(len(parameters)))
	header := be.AppendUint16(append(be.AppendUint32(nil, version), id...), uint16(len(parameters)))
	header = be.AppendUint32(append(header, parameters...), crc32.ChecksumIEEE(append(checked, parameters...)))
	return append(header, segment[20:]...)
}
