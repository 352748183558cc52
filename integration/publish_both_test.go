package integration

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"cqlflow/functions"
	"cqlflow/integration/servers"
	"cqlflow/mapping"
)

func TestPublishPicksTheJavaClientsPartition(t *testing.T) {
	const partitions = 7
	random := rand.NewChaCha8([32]byte{})
	keys, args := make([][]byte, 300), []string{"testdata/Partitions.java", strconv.Itoa(partitions)}
	for i := range keys {
		keys[i] = make([]byte, 1+i%37)
		_, _ = random.Read(keys[i])
		args = append(args, hex.EncodeToString(keys[i]))
	}
	java := sync.OnceValues(func() (string, error) {
		kafkaJars, kafkaErr := servers.KafkaClasspath(t.Context())
		pulsarJars, pulsarErr := servers.PulsarClasspath(t.Context())
		if err := errors.Join(kafkaErr, pulsarErr); err != nil {
			return "", err
		}
		return servers.Run(servers.JavaTool(t.Context(), append([]string{"-cp", kafkaJars + string(os.PathListSeparator) + pulsarJars}, args...)...))
	})
	publishOnBoth(t, func(r *publishRig) {
		p := r.open()
		topic := r.topic(p, partitions, nil)
		var messages []functions.Outgoing
		for i, key := range keys {
			messages = append(messages, functions.Outgoing{Topic: topic, PartitionKey: key, Key: fmt.Append(nil, i), Value: []byte("{}")})
		}
		r.must(r.send(p, messages...))
		printed, err := java()
		r.must(err)
		choices, column := strings.Fields(printed), 0
		if r.pulsar != nil {
			column = 1
		}
		for _, m := range r.readFirst(len(keys)) {
			i, _ := strconv.Atoi(m.key)
			if want := choices[2*i+column]; strconv.Itoa(m.partition) != want {
				r.Errorf("key %x went to partition %d, and Java picks %s", keys[i], m.partition, want)
			}
		}
	})
}

func TestPublishCarriesKeyValueAndHeaders(t *testing.T) {
	publishOnBoth(t, func(r *publishRig) {
		p := r.open()
		topic := r.topic(p, 1, nil)
		row, tombstone := publishText(topic, `{"id":"é"}`, `{"n":1}`), publishText(topic, `{"id":2}`, "")
		row.Headers, tombstone.Value = []mapping.Header{{Name: "op", Value: []byte("insert")}}, nil
		tombstone.Headers = []mapping.Header{{Name: "op", Value: []byte("delete")}}
		r.must(r.send(p, row, tombstone))
		got := r.readFirst(2)
		if text := fmt.Sprintf("%s %s %v %v %v", got[0].key, got[0].value, got[0].headers, got[1].value == nil, got[1].headers); text != `{"id":"é"} {"n":1} map[op:insert] true map[op:delete]` {
			r.Errorf("read %s", text)
		}
	})
}

func TestPublishNeedsTheTopicWhenItMayNotCreateIt(t *testing.T) {
	publishOnBoth(t, func(r *publishRig) {
		for range 2 { // the first look must not have made it
			_, err := r.open().Topic(r.context(), functions.TopicSpec{Name: r.name})
			r.wantError(err, "does not exist: create it, or set cdc.createTopics")
		}
		r.topic(r.open(), 2, nil)
		r.until("the topic is found", func() bool {
			_, err := r.open().Topic(r.context(), functions.TopicSpec{Name: r.name})
			return err == nil
		})
	})
}

func TestPublishStopsAtAMessageThatIsTooLarge(t *testing.T) {
	publishOnBoth(t, func(r *publishRig) {
		p := r.open()
		topic := r.topic(p, 1, nil)
		r.must(r.send(p, publishText(topic, "fits", strings.Repeat("x", 980000))))
		r.wantError(r.send(p, publishText(topic, "a", "1"), publishText(topic, "b", strings.Repeat("x", 6<<20))), "too large")
		r.wantError(r.send(p, publishText(topic, "c", "1")), "too large")

		p = r.open()
		topic, err := p.Topic(r.context(), functions.TopicSpec{Name: r.name})
		r.must(err)
		r.must(r.send(p, publishText(topic, "next", "1")))
		if got := r.readFirst(2)[1].key; got != "next" {
			r.Errorf("%s was published", got)
		}
	})
}

func TestPublishKeepsOrderThroughFaults(t *testing.T) {
	publishOnBoth(t, func(r *publishRig) {
		if r.pulsar != nil {
			publishThroughFaults(r, true, "pulsar.operationTimeoutMs=1000")
		} else {
			publishThroughFaults(r, false)
		}
	})
	t.Run("kafka transactions", func(t *testing.T) { publishThroughFaults(publishOnKafka(t), false, "kafka.transactional=true") })
}

// publishThroughFaults sends numbers under a few keys while answers are lost, connections cut and the broker away.
func publishThroughFaults(r *publishRig, mayRepeat bool, sets ...string) {
	const keys, perRound = 5, 300
	proxy := r.behindProxy()
	p := r.open(sets...)
	topic := r.topic(p, 3, nil)
	var sent, stored atomic.Int64
	round := func() {
		for range perRound {
			n := sent.Add(1) - 1
			r.must(p.Publish(r.context(), []functions.Outgoing{publishText(topic, fmt.Sprint(n%keys), fmt.Sprint(n/keys))}, func(err error) {
				if stored.Add(1); err != nil {
					r.Error(err)
				}
			}))
		}
	}
	settle := func() { r.until("all is stored", func() bool { return stored.Load() == sent.Load() }) }
	round()
	settle()

	proxy.SwallowReplies()
	round()
	r.until("an answer is lost", func() bool { return proxy.Swallowed() > 0 })
	proxy.Refuse()
	round()
	time.Sleep(2500 * time.Millisecond)
	if stored.Load() != perRound {
		r.Errorf("%d calls were done with no answer from the broker", stored.Load()-perRound)
	}
	proxy.Pass()
	round()
	proxy.Cut()
	round()
	settle()

	next, previous, seen := map[string]int{}, map[string]int{}, int64(0)
	r.read(func(m publishedMessage) bool {
		switch n, _ := strconv.Atoi(string(m.value)); {
		case n == next[m.key] && (n == 0 || n == previous[m.key]+1):
			next[m.key], previous[m.key], seen = n+1, n, seen+1
		case mayRepeat && n <= previous[m.key]+1: // a repeat is a whole run
			previous[m.key] = n
		default:
			r.Fatalf("key %s has %d after %d", m.key, n, previous[m.key])
		}
		return seen < sent.Load()
	})
}

func TestPublishBlocksInAnOutageAndCloseFailsTheRest(t *testing.T) {
	test := func(r *publishRig, sets ...string) {
		proxy := r.behindProxy()
		p := r.open(sets...)
		message := publishText(r.topic(p, 1, nil), "k", strings.Repeat("x", 256<<10))
		r.must(r.send(p, message))
		proxy.Refuse()
		outcomes := make(chan error, 1000)
		admitted := 0
		for ; admitted < cap(outcomes); admitted++ {
			ctx, cancel := context.WithTimeout(r.Context(), 500*time.Millisecond)
			err := p.Publish(ctx, []functions.Outgoing{message}, func(err error) { outcomes <- err })
			if cancel(); err != nil {
				r.wantError(err, context.DeadlineExceeded.Error())
				break
			}
		}
		if admitted == 0 || admitted*len(message.Value) > 16<<20 {
			r.Errorf("%d messages were taken", admitted)
		}
		ended, cancel := context.WithCancel(r.Context())
		cancel()
		if p.Close(ended); len(outcomes) != admitted {
			r.Fatalf("%d of %d calls are done", len(outcomes), admitted)
		}
		for range admitted {
			r.wantError(<-outcomes, "closed before the broker had acknowledged")
		}
	}
	publishOnBoth(t, func(r *publishRig) { test(r) })
	t.Run("kafka transactions", func(t *testing.T) { test(publishOnKafka(t), "kafka.transactional=true") })
}

func TestPublishedTombstonesAreCompacted(t *testing.T) {
	test := func(schemas *functions.AvroSchemas) func(*publishRig) {
		return func(r *publishRig) {
			p := r.open()
			topic := r.topic(p, 1, map[string]string{"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"})
			message := func(key string, value []byte) functions.Outgoing {
				return functions.Outgoing{
					Topic: topic, PartitionKey: []byte("p"), Key: []byte("\x02" + key), Value: value, Avro: schemas,
					Headers: []mapping.Header{{Name: "name", Value: fmt.Appendf(nil, "%s%x", key, value)}},
				}
			}
			r.must(r.send(p, message("a", []byte{2}), message("b", []byte{2}), message("a", nil), message("b", []byte{4})))
			time.Sleep(200 * time.Millisecond) // so that Kafka starts another segment
			r.must(r.send(p, message("z", []byte{2})))
			if r.pulsar != nil {
				r.pulsar.admin("PUT", r.name+"/compaction", "")
			}
			r.until("only the last of each key's values is left", func() bool {
				var left []string
				r.read(func(m publishedMessage) bool {
					// Kafka keeps a tombstone for a while, and Pulsar's Go client shows the gaps in a batch as messages without a key.
					if gap := m.key == "" && slices.Contains(r.sets, inBatches); m.value != nil && !gap {
						left = append(left, m.headers["name"])
					}
					return m.headers["name"] != "z02"
				})
				time.Sleep(500 * time.Millisecond)
				return slices.Equal(left, []string{"b04", "z02"})
			})
		}
	}
	t.Parallel()
	t.Run("json", func(t *testing.T) { publishOnBoth(t, test(nil)) })
	t.Run("avro", func(t *testing.T) { publishOnBoth(t, test(publishSchemas("int"))) })
}

func publishSchemas(valueType string) *functions.AvroSchemas {
	return &functions.AvroSchemas{
		Key:   `{"type":"record","name":"K","fields":[{"name":"id","type":"string"}]}`,
		Value: `{"type":"record","name":"V","fields":[{"name":"n","type":"` + valueType + `"}]}`,
	}
}
