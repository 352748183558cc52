package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/integration/servers"
)

// newVerifyJob has a sink that has never run, whose pattern routes two partitioned topics to their tables.
func newVerifyJob(t *testing.T, m mode) (j *job, a, b string) {
	t.Parallel()
	j = newJob(t, m, servers.SharedCassandra(t))
	j.exec("CREATE TABLE $ks.a (id int PRIMARY KEY, v text)", "CREATE TABLE $ks.b (id int PRIMARY KEY, v text)")
	a, b = j.name+"-a", j.name+"-b"
	j.createTopic(t, a, 0, "")
	j.createTopic(t, b, 2, "")
	j.wrapper["topicsPattern"] = j.name + "-.*"
	j.set("route.keyspace", j.name).set("route.topicPrefix", j.name+"-").set("route.mapping", "id=key, v=value.v")
	return j, a, b
}

func TestVerifyReadsNewMessagesAndLeavesNoTrace(t *testing.T) {
	for _, m := range standalone {
		t.Run(m.name, func(t *testing.T) {
			j, a, b := newVerifyJob(t, m)
			j.send(a, msg("1", `{"v":"x"}`))
			j.send(b, msg("1", `{"v":"x"}`), msg("2", `{"v":"x"}`), msg("bad", `{"v":"x"}`))
			j.exec("INSERT INTO $ks.a (id, v) VALUES (1, 'x')", "INSERT INTO $ks.b (id, v) VALUES (1, 'newer')")
			directory := t.TempDir()
			sorting := func(p *process) bool {
				files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.cmd.Process.Pid))
				for _, file := range files {
					if target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%s", p.cmd.Process.Pid, file.Name())); strings.HasPrefix(target, directory) {
						return true
					}
				}
				p.output()
				return false
			}

			stopped := j.startVerify("--settle", "1h", "--temp-dir", directory)
			eventually(t, "verify to sort", func() bool { return sorting(stopped) })
			stopped.signal(syscall.SIGINT)
			wantAll(t, stopped.wait(1), "stopped before the comparison was complete")
			if left, _ := os.ReadDir(directory); len(left) > 0 {
				t.Errorf("%s was left behind", left[0].Name())
			}

			// It has read the topics once it has a file, and is held while each side catches up with the other.
			patient := j.startVerify("--settle", "4s", "--temp-dir", directory)
			eventually(t, "verify to sort", func() bool { return sorting(patient) })
			patient.signal(syscall.SIGSTOP)
			j.send(b, msg("1", `{"v":"newer"}`))
			j.exec("INSERT INTO $ks.b (id, v) VALUES (2, 'x')")
			patient.signal(syscall.SIGCONT)
			wantAll(t, patient.wait(0), "0 differences; 3 rows equal, from 5 messages", "left out 1 message of "+b)

			switch broker := j.broker.(type) {
			case *kafkaBroker:
				groups, err := broker.admin.ListGroups(t.Context())
				if check(t, err); strings.Contains(fmt.Sprint(groups.Groups()), j.name) {
					t.Error("verify made a group")
				}
			case *pulsarBroker:
				eventually(t, "its cursor to go", func() bool { return string(broker.admin(t, http.MethodGet, a+"/subscriptions", "")) == "[]" })
			}
		})
	}
}

func TestVerifyOnKafkaSkipsAbortedRecordsAndKnowsOfDeletedOnes(t *testing.T) {
	j, a, _ := newVerifyJob(t, onKafka)
	broker := j.broker.(*kafkaBroker)
	j.send(a, msg("1", `{"v":"x"}`), msg("2", `{"v":"x"}`))
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker.address), kgo.TransactionalID(j.name))
	check(t, err)
	defer producer.Close()
	check(t, producer.BeginTransaction())
	check(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: a, Key: []byte("3"), Value: []byte(`{"v":"aborted"}`)}).FirstErr())
	check(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	j.exec("INSERT INTO $ks.a (id, v) VALUES (1, 'x')", "INSERT INTO $ks.a (id, v) VALUES (2, 'x')")
	wantAll(t, j.verifyAtRest(0), "0 differences; 2 rows equal, from 2 messages\n")

	before := kadm.Offsets{}
	before.AddOffset(a, 0, 1, -1)
	deleted, err := broker.admin.DeleteRecords(t.Context(), before)
	check(t, err)
	check(t, deleted.Error())
	wantAll(t, j.verifyAtRest(0), "1 row, such as (id=1): the messages that would tell may be gone", "starts at offset 1")
}

func TestVerifyOnPulsarKnowsOfDeletedMessages(t *testing.T) {
	j, a, _ := newVerifyJob(t, onPulsar)
	broker := j.broker.(*pulsarBroker)
	j.send(a, msg("1", `{"v":"x"}`))
	j.exec("INSERT INTO $ks.a (id, v) VALUES (1, 'x')", "INSERT INTO $ks.a (id, v) VALUES (2, 'x')")
	wantAll(t, j.verifyAtRest(1), "extra     "+j.name+".a (id=2)", "Pulsar deletes acknowledged messages")

	// A broker starts a new ledger by itself only after minutes, so the count of a topic that lost an old one is faked.
	counts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"entriesAddedCounter":2,"numberOfEntries":1,"lastConfirmedEntry":"7:0"}`)
	}))
	defer counts.Close()
	const loss = "Pulsar has deleted the oldest messages"
	wantAll(t, j.startVerify("--set", "pulsar.adminUrl="+counts.URL).wait(0), "1 row, such as (id=2): the messages that would tell may be gone", loss)

	broker.admin(t, http.MethodPut, a+"/unload", "")
	broker.admin(t, http.MethodDelete, a+"/truncate", "")
	eventually(t, "the ledger to go", func() bool {
		return strings.Contains(string(broker.admin(t, http.MethodGet, a+"/internalStats", "")), `"numberOfEntries":0,`)
	})
	wantAll(t, j.verifyAtRest(0), "2 rows, such as (id=1): the messages that would tell may be gone", loss)
}
