package integration

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	library "github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/codec"
	jsoncodec "cqlflow/codec/json"
	"cqlflow/functions"
	"cqlflow/integration/servers"
)

func TestPublishKeepsAPartitionWithOneKeySharedConsumer(t *testing.T) {
	t.Parallel()
	t.Run("singly", func(t *testing.T) {
		if consumers, entries := publishToKeyShared(publishOnPulsar(t), 4000); consumers < 2 || entries != 4000 {
			t.Errorf("%d entries went to %d consumers", entries, consumers)
		}
	})
	t.Run("in batches", func(t *testing.T) {
		if consumers, entries := publishToKeyShared(publishInBatches(t), 4000); consumers != 1 || entries > 1000 {
			t.Errorf("%d entries went to %d consumers", entries, consumers)
		}
	})
}

// publishToKeyShared returns how many of three consumers got messages, and in how many entries those were stored.
func publishToKeyShared(r *publishRig, count int) (consumers, entries int) {
	const partitions = 41
	p := r.open()
	topic, err := p.Topic(r.context(), functions.TopicSpec{Name: r.name, Create: true, Partitions: 1})
	r.must(err)
	received := make(chan library.ConsumerMessage)
	for range 3 { // with a schema, and before the first change, as a new deployment's consumers come
		consumer, err := r.pulsar.plain.Subscribe(library.ConsumerOptions{
			Topic: r.name, SubscriptionName: "s", Type: library.KeyShared, Schema: library.NewStringSchema(nil), MessageChannel: received,
		})
		r.must(err)
		r.Cleanup(consumer.Close)
	}
	messages := make([]functions.Outgoing, count)
	for i := range messages {
		messages[i] = functions.Outgoing{Topic: topic, PartitionKey: []byte{0xff, byte(i % partitions)}, Key: fmt.Append(nil, i), Value: []byte("{}")}
	}
	r.must(r.send(p, messages...))
	owners, busy, ctx := map[string]string{}, map[string]bool{}, r.context()
	for range messages {
		select {
		case m := <-received:
			if owner, known := owners[m.OrderingKey()]; known && owner != m.Name() {
				r.Fatalf("partition %x went to two consumers", m.OrderingKey())
			}
			owners[m.OrderingKey()], busy[m.Name()] = m.Name(), true
			if m.ID().BatchIdx() <= 0 {
				entries++
			}
		case <-ctx.Done():
			r.Fatal(ctx.Err())
		}
	}
	if len(owners) != partitions {
		r.Errorf("the messages have %d ordering keys", len(owners))
	}
	return len(busy), entries
}

func TestPublishedBatchesFitASmallBrokerLimit(t *testing.T) {
	t.Parallel()
	r := publishThrough(newPulsarRigOn(t, servers.PrivatePulsar(t, servers.Options{QuickStart: true, Config: []string{"maxMessageSize=32768"}})))
	p := r.open(inBatches)
	topic, messages := r.topic(p, 1, nil), make([]functions.Outgoing, 500)
	for i := range messages {
		messages[i] = publishText(topic, fmt.Sprintf("%01000d", i), "{}")
	}
	r.must(r.send(p, messages...))
	for i, m := range r.readFirst(len(messages)) {
		if m.key != string(messages[i].Key) {
			t.Fatalf("message %d has the key %s", i, strings.TrimLeft(m.key, "0"))
		}
	}
}

func TestTheSinksConsumerReadsWhatIsPublishedToPulsar(t *testing.T) {
	t.Parallel()
	for name, m := range map[string]functions.Outgoing{
		"json": {Key: []byte(`{"id":"k"}`), Value: []byte(`{"n":1}`)},
		"avro": {Key: []byte("\x02k"), Value: []byte{2}, Avro: publishSchemas("int")},
	} {
		t.Run(name, func(t *testing.T) {
			r := publishOnPulsar(t)
			p := r.open()
			m.Topic, m.PartitionKey = r.topic(p, 1, nil), []byte{0xff}
			r.must(r.send(p, m))
			record := r.pulsar.receive(r.pulsar.subscribe(), 1)[0]
			for field, payload := range map[string]codec.Payload{"id": record.Key, "n": record.Value} {
				decoded, err := payload.Schema.NewReader(codec.Selection{Fields: []string{field}}).Read(payload.Data)
				r.must(err)
				if text, _ := jsoncodec.Append(nil, &decoded.Fields[0]); string(text) != map[string]string{"id": `"k"`, "n": "1"}[field] {
					t.Errorf("%s is %s", field, text)
				}
			}
		})
	}
}

func TestPublishFailsWhatPulsarRefusesForGood(t *testing.T) {
	t.Parallel()
	t.Run("schema", func(t *testing.T) {
		r := publishOnPulsar(t)
		p := r.open()
		message := publishText(r.topic(p, 1, nil), "\x02k", "\x00")
		message.Avro = publishSchemas("int")
		r.must(r.send(p, message))
		message.Avro = publishSchemas("boolean")
		r.wantError(r.send(p, message), "incompatible with that of persistent://public/default/"+r.name)
	})
	t.Run("terminated topic", func(t *testing.T) {
		r := publishOnPulsar(t)
		p := r.open("pulsar.operationTimeoutMs=2000")
		message := publishText(r.topic(p, 1, nil), "k", "1")
		r.must(r.send(p, message))
		r.pulsar.admin("POST", r.name+"/terminate", "")
		r.wantError(r.send(p, message), "TopicTerminated")
	})
	t.Run("no namespace", func(t *testing.T) {
		r := publishOnPulsar(t)
		_, err := r.open().Topic(r.context(), functions.TopicSpec{Name: "public/" + r.name + "/t", Create: true, Partitions: 1})
		r.wantError(err, "see that its namespace exists")
	})
}

func TestPublishWarnsOfAPulsarTopicThatKeepsNothing(t *testing.T) {
	r := publishOnPulsar(t)
	namespace := "public/" + r.name
	r.pulsar.admin("PUT", "/namespaces/"+namespace, `{"retention_policies": {"retentionTimeInMinutes": -1, "retentionSizeInMB": -1},
		"autoTopicCreationOverride": {"allowAutoTopicCreation": false}}`)
	r.pulsar.admin("PUT", r.name+"-subscribed/partitions", "2")
	r.pulsar.admin("PUT", r.name+"-subscribed/subscription/s", "")
	p := r.open()
	var topic functions.Topic
	for _, name := range []string{namespace + "/retained", r.name + "-subscribed", r.name} {
		var err error
		topic, err = p.Topic(r.context(), functions.TopicSpec{Name: name, Create: true, Partitions: 1})
		r.must(err)
		r.must(r.send(p, publishText(topic, "k", "early")))
	}
	r.until("it warns", func() bool { return strings.Contains(r.logged(), "no subscription and no retention") })

	r.pulsar.admin("PUT", r.name+"/unload", "")
	r.must(r.send(p, publishText(topic, "k", "late")))
	r.until("the warning comes true", func() bool {
		r.pulsar.admin("POST", r.name+"/trim", "")
		return string(r.readFirst(1)[0].value) == "late"
	})
	if log := r.logged(); strings.Count(log, "no retention") != 1 || strings.Contains(log, "cannot tell") {
		t.Errorf("the log says:\n%s", log)
	}
}

func TestPublishLogsInToThePulsarAdminAPI(t *testing.T) {
	t.Parallel()
	server := servers.SecurePulsar(t)
	for name, login := range map[string][]string{
		"token": {"pulsar.authPlugin=token", "pulsar.authParams=file://" + server.TokenFile},
		"tls":   {"pulsar.authPlugin=tls", "pulsar.tlsCertificateFilePath=" + server.PKI.Client.CertFile, "pulsar.tlsKeyFilePath=" + server.PKI.Client.KeyFile},
	} {
		r := &publishRig{T: t, sets: []string{
			"pulsar.serviceUrl=" + server.TLSServiceURL, "pulsar.adminUrl=" + server.TLSAdminURL, "pulsar.tlsTrustCertsFilePath=" + server.PKI.CAFile,
		}}
		p := r.open(login...)
		topic, err := p.Topic(r.context(), functions.TopicSpec{Name: name + rand.Text(), Create: true, Partitions: 2})
		r.must(err)
		r.must(r.send(p, publishText(topic, "k", "1")))
		if !strings.Contains(r.logged(), "partitions=2") {
			t.Errorf("with %s, the log says:\n%s", name, r.logged())
		}
	}
}
