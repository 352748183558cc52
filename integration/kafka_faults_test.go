package integration

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/integration/servers"
)

// TestKafkaFaults has a broker of its own, which is reached through a proxy, checks permissions and compacts promptly.
func TestKafkaFaults(t *testing.T) {
	proxy := servers.NewProxy(t, "")
	broker := servers.PrivateKafka(t, servers.Options{Heap: "384m", QuickStart: true, PKI: servers.SharedPKI(t), Config: []string{
		"sasl.enabled.mechanisms=SCRAM-SHA-512",
		"advertised.listeners=PLAINTEXT://" + proxy.Address,
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"allow.everyone.if.no.acl.found=true",
		"log.cleaner.backoff.ms=200",
	}})
	if err := proxy.SetTarget(broker.Address); err != nil {
		t.Fatal(err)
	}
	rig := func(t *testing.T) *kafkaRig {
		t.Cleanup(proxy.Pass)
		return newKafkaRig(t, proxy.Address)
	}
	t.Run("lease lapses in silence", func(t *testing.T) { testKafkaLapse(rig(t), proxy.SwallowReplies, proxy.Pass) })
	t.Run("lease lapses in an outage", func(t *testing.T) { testKafkaLapse(rig(t), proxy.Refuse, proxy.Pass) })
	t.Run("outage at the start", func(t *testing.T) {
		r := rig(t)
		proxy.Refuse()
		time.AfterFunc(time.Second, proxy.Pass)
		r.connect()
		r.wantLogged("Kafka is unavailable")
	})
	t.Run("dead letter waits", func(t *testing.T) {
		r := rig(t)
		r.cfg.DeadLetterTopic = r.name + "-dlq"
		r.create(r.name, 1, nil)
		r.produce(kafkaNumbered(r.name, 0, 1)...)
		record, producer := r.receive(r.subscribe(), 1)[0], r.newProducer()
		proxy.Refuse()
		time.AfterFunc(time.Second, proxy.Pass)
		r.must(r.forward(producer, record))
	})
	t.Run("wrong mechanism", func(t *testing.T) {
		r := rig(t)
		client := &r.cfg.Kafka.Consumer
		client.Brokers, client.SASLMechanism, client.Username, client.Password = []string{broker.SASLAddress}, "PLAIN", "app", "unused"
		_, err := r.tryConnect()
		r.wantError(err, "does not offer the SASL mechanism PLAIN; set kafka.sasl.mechanism to one that it does (SCRAM-SHA-512)")
	})
	t.Run("compacted tail", func(t *testing.T) { testKafkaCompactedTail(rig(t)) })
	t.Run("topic refused", func(t *testing.T) {
		r := rig(t)
		r.create(r.name, 1, nil)
		r.allowOnly(kadm.NewACLs().Topics(r.name), kadm.OpDescribe)
		r.wantFailure(r.subscribe(), `not authorized for Kafka topic "`+r.name)
	})
	t.Run("topic hidden", func(t *testing.T) {
		r := rig(t)
		r.allowOnly(kadm.NewACLs().Topics(r.name), kadm.OpCreate)
		_, err := r.connect().Subscribe(r.context())
		r.wantError(err, `not authorized for Kafka topic "`+r.name)
	})
	t.Run("group refused", func(t *testing.T) {
		r := rig(t)
		r.create(r.name, 1, nil)
		r.allowOnly(kadm.NewACLs().Groups(r.name), kadm.OpDescribe)
		r.wantFailure(r.subscribe(), `not authorized for Kafka group "`+r.name)
	})
	t.Run("dead-letter topic refused", func(t *testing.T) {
		r := rig(t)
		r.cfg.DeadLetterTopic = r.name + "-dlq"
		r.create(r.name, 1, nil)
		r.create(r.cfg.DeadLetterTopic, 1, nil)
		r.produce(kafkaNumbered(r.name, 0, 1)...)
		r.allowOnly(kadm.NewACLs().Topics(r.cfg.DeadLetterTopic), kadm.OpDescribe)
		r.wantError(r.forward(r.newProducer(), r.receive(r.subscribe(), 1)[0]), "grant this user Write")
	})
}

func (r *kafkaRig) allowOnly(resource *kadm.ACLBuilder, operation kadm.ACLOperation) {
	r.t.Helper()
	acl := resource.ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:ANONYMOUS").AllowHosts("*").Operations(operation)
	_, err := r.admin.CreateACLs(r.context(), acl)
	r.must(err)
	r.until("the permission", func() bool {
		described, err := r.admin.DescribeACLs(r.context(), acl)
		return err == nil && len(described) > 0 && len(described[0].Described) > 0
	})
}

func testKafkaLapse(r *kafkaRig, cut, mend func()) {
	r.cfg.Kafka.SessionTimeout = 3 * time.Second
	r.create(r.name, 1, nil)
	r.produce(kafkaNumbered(r.name, 0, 10)...)
	consumer := r.subscribe()
	before := r.receive(consumer, 10)
	kafkaAck(consumer, before[3])
	r.wantCommitted(4)
	r.produce(kafkaNumbered(r.name, 0, 5)...) // prefetched, and never received under the old lease
	time.Sleep(r.cfg.Kafka.SessionTimeout + 200*time.Millisecond)
	old := before[0].Assignment
	if !old.Held(time.Now()) {
		r.t.Fatal("heartbeats did not renew the lease")
	}

	cut()
	time.Sleep(r.cfg.Kafka.SessionTimeout + 100*time.Millisecond)
	if old.Held(time.Now()) || consumer.CaughtUp(r.context()) {
		r.t.Fatal("still held, or caught up, a session timeout after the cut")
	}
	kafkaAck(consumer, before[9])
	mend()
	after := r.receive(consumer, 11)[0]
	if after.ID.Entry != 4 || !after.MayRepeat || !after.Assignment.Since.After(old.Since) || !after.Assignment.Held(time.Now()) {
		r.t.Errorf("read on at %+v", after)
	}
	r.wantLogged("rejoining the Kafka group")
	r.wantCaughtUp(consumer)
}

func testKafkaCompactedTail(r *kafkaRig) {
	r.create(r.name, 1, map[string]*string{
		"cleanup.policy": new("compact"), "delete.retention.ms": new("0"),
		"min.cleanable.dirty.ratio": new("0"), "max.compaction.lag.ms": new("100"),
	})
	r.produce(&kgo.Record{Topic: r.name, Key: []byte("kept"), Value: []byte("1")}, &kgo.Record{Topic: r.name, Key: []byte("gone")})
	producer := r.newPlain(kgo.TransactionalID(r.name))
	r.until("the tombstone to be removed", func() bool {
		// The cleaner needs new segments to work on. Aborted records make them, and stay unseen.
		r.must(producer.BeginTransaction())
		r.must(producer.ProduceSync(r.context(), &kgo.Record{Topic: r.name, Key: []byte("aborted")}).FirstErr())
		r.must(producer.EndTransaction(r.context(), kgo.TryAbort))
		reader := r.newPlain(kgo.ConsumeTopics(r.name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		defer reader.Close()
		return reader.PollFetches(r.context()).NumRecords() == 1
	})
	consumer := r.subscribe()
	kafkaAck(consumer, r.receive(consumer, 1)[0])
	r.wantCaughtUp(consumer)
	r.until("no lag", func() bool {
		ends, err := r.admin.ListEndOffsets(r.context(), r.name)
		return err == nil && r.committed(r.name, r.name) == ends[r.name][0].Offset
	})
}
