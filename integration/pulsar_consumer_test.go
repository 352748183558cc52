package integration

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	library "github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/functions"
	"cqlflow/integration/servers"
)

func TestPulsarResumesWithASuffix(t *testing.T) {
	for _, kind := range []string{"Failover", "Key_Shared", "Shared"} {
		t.Run(kind, func(t *testing.T) {
			r := newPulsarRig(t)
			r.cfg.Pulsar.SubscriptionType = kind
			r.publishNumbers(r.topic, 10, 0, 50)
			c := r.subscribe()
			if c.CaughtUp(t.Context()) {
				t.Error("caught up before the backlog was delivered")
			}
			records := r.expect(c, pulsarNumbers(0, 50)...)
			r.awaitCaughtUp(c)
			if a := records[0].Assignment; a.Since.IsZero() == (kind == "Failover") || a.Topic != "persistent://public/default/"+r.topic {
				t.Errorf("assignment of %s since %v", a.Topic, a.Since)
			}
			pulsarAck(c, records[9])
			r.awaitBacklog(4)
			pulsarAck(c, records[24])
			r.close(c)

			c = r.subscribe()
			records = r.expect(c, pulsarNumbers(20, 50)...)
			r.publishNumbers(r.topic, 0, 50, 51)
			fresh := r.expect(c, "50")[0]
			if !records[29].MayRepeat || fresh.MayRepeat == (kind == "Failover") {
				t.Errorf("MayRepeat is %v for an old record and %v for a new one", records[29].MayRepeat, fresh.MayRepeat)
			}
			pulsarAck(c, fresh)
			r.close(c)
			r.awaitBacklog(0)
			r.awaitCaughtUp(r.subscribe())
		})
	}
}

func TestPulsarNackWithinABatch(t *testing.T) {
	for _, kind := range []string{"Failover", "Key_Shared"} {
		t.Run(kind, func(t *testing.T) {
			r := newPulsarRig(t)
			r.cfg.Pulsar.SubscriptionType = kind
			r.publishNumbers(r.topic, 10, 0, 30)
			c := r.subscribe()
			records := r.expect(c, pulsarNumbers(0, 30)...)
			if !c.Nack(&records[13]) {
				t.Fatal("Nack refused")
			}
			pulsarAck(c, records[29])
			r.awaitBacklog(1)
			r.awaitCaughtUp(c)
			again := r.expect(c, "13")[0]
			if again.ID != records[13].ID || !again.MayRepeat || again.Receipt <= records[29].Receipt {
				t.Errorf("redelivered as %v with receipt %d, MayRepeat %v", again.ID, again.Receipt, again.MayRepeat)
			}

			r.admin("PUT", r.topic+"/unload", "")
			<-again.Assignment.Ended()
			again = r.expect(c, "13")[0] // the broker sends the whole batch
			pulsarAck(c, again)
			r.awaitBacklog(0)
			r.expectNothing(c)
		})
	}
}

func TestPulsarBatchIndexAcksKeepSiblingsAwayAfterARestart(t *testing.T) {
	r := newPulsarRigOn(t, servers.PrivatePulsar(t, servers.Options{
		Config: []string{"acknowledgmentAtBatchIndexLevelEnabled=true"}, Heap: "512m", QuickStart: true,
	}))
	r.publishNumbers(r.topic, 100, 0, 200)
	c := r.subscribe()
	records := r.expect(c, pulsarNumbers(0, 200)...)
	c.Nack(&records[3])
	c.Nack(&records[63])
	c.Nack(&records[170])
	pulsarAck(c, records[199])
	r.close(c)

	c = r.subscribe()
	pulsarAck(c, r.expect(c, "3", "63", "170")...)
	r.awaitBacklog(0)
}

func TestPulsarFailoverSharesPartitionsAndHandsThemBack(t *testing.T) {
	r := newPulsarRig(t)
	r.admin("PUT", r.topic+"/partitions", "2")
	publish := func(first, end int) {
		for partition := range 2 {
			r.publishNumbers(fmt.Sprint(r.topic, "-partition-", partition), 5, first, end)
		}
	}
	publish(0, 10)
	first := r.subscribe()
	before := r.receive(first, 20)
	for _, record := range before {
		if string(record.Value.Data) == "4" {
			pulsarAck(first, record)
		}
	}
	publish(10, 20) // prefetched, but not received

	second := r.subscribe()
	taken := r.expect(second, pulsarNumbers(5, 20)...)
	lost := before[slices.IndexFunc(before, func(b functions.Record) bool { return b.Partition == taken[0].Partition })]
	if lost.Assignment.Held(time.Now()) || lost.Topic != r.topic {
		t.Errorf("the first consumer still holds %s", lost.Position())
	}
	first.Ack(lost.Assignment, lost.Receipt+100)
	if kept := r.expect(first, pulsarNumbers(10, 20)...); kept[0].Partition == lost.Partition {
		t.Errorf("both consumers read partition %d", lost.Partition)
	}
	r.awaitCaughtUp(first)
	r.awaitCaughtUp(second)

	pulsarAck(second, taken[4])
	r.close(second)
	if back := r.expect(first, pulsarNumbers(10, 20)...)[0]; back.Partition != lost.Partition || back.Assignment == lost.Assignment {
		t.Errorf("got %s back, under the old assignment: %v", back.Position(), back.Assignment == lost.Assignment)
	}
}

func TestPulsarLosesAndRegainsTheBroker(t *testing.T) {
	r := newPulsarRig(t)
	proxy := r.behindProxy()
	c := r.subscribe()
	r.awaitCaughtUp(c) // on an empty topic
	r.publishNumbers(r.topic, 0, 0, 4)
	records := r.expect(c, pulsarNumbers(0, 4)...)
	pulsarAck(c, records[1])
	r.awaitBacklog(2)

	proxy.Refuse()
	<-records[0].Assignment.Ended()
	if c.CaughtUp(t.Context()) {
		t.Error("caught up while the broker is away")
	}
	proxy.Pass()
	r.expect(c, "2", "3")
}

func TestPulsarStopsDeliveringInABlackHole(t *testing.T) {
	r := newPulsarRig(t)
	proxy := r.behindProxy()
	c := r.subscribe()
	r.publishNumbers(r.topic, 0, 0, 1)
	assignment := r.expect(c, "0")[0].Assignment
	r.publishNumbers(r.topic, 0, 1, 3)
	r.awaitSent(3)

	proxy.SwallowReplies()
	cut := time.Now()
	time.Sleep(time.Second) // a broker hands a partition to a newcomer after this long
	r.expectNothing(c)
	if assignment.Held(cut.Add(20 * time.Second)) {
		t.Error("the lease outlasts the broker's patience")
	}
	<-assignment.Ended()
	proxy.Pass()
	r.expect(c, "0", "1", "2")
}

func TestPulsarFindsNewTopicsAndPartitions(t *testing.T) {
	r := newPulsarRig(t)
	r.admin("PUT", r.topic+"/partitions", "1")
	r.cfg.TopicsPattern, r.cfg.DeadLetterTopic, r.cfg.Pulsar.StartAtLatest = r.topic+"-.*", r.topic+"-dlq", true
	r.publishNumbers(r.topic, 0, 0, 1)
	r.publishNumbers(r.cfg.DeadLetterTopic, 0, 0, 1)
	c := r.subscribe()
	r.publishNumbers(r.cfg.DeadLetterTopic, 0, 1, 2)

	r.admin("POST", r.topic+"/partitions", "2")
	r.publishNumbers(r.topic+"-partition-1", 0, 3, 4)
	record := r.expect(c, "3")[0]
	if record.Topic != r.topic || record.Partition != 1 {
		t.Errorf("record is %s", record.Position())
	}

	late := r.topic + "-partition-key" // a name that the plain client refuses
	producer, err := r.connect().NewProducer(t.Context(), late)
	r.must(err)
	defer producer.Close()
	r.forward(producer, "", record)
	if record := r.expect(c, "3")[0]; record.Topic != late {
		t.Errorf("topic is %q, want %q", record.Topic, late)
	}
	r.expectNothing(c)
}

func TestPulsarTellsNullFromEmpty(t *testing.T) {
	r := newPulsarRig(t)
	for _, compression := range []library.CompressionType{library.NoCompression, library.LZ4} {
		for _, batch := range []int{0, 10} {
			r.publish(library.ProducerOptions{CompressionType: compression}, batch,
				&library.ProducerMessage{Key: "null"}, &library.ProducerMessage{Payload: []byte{}})
		}
	}
	for i, record := range r.receive(r.subscribe(), 8) {
		null := i%2 == 0
		if (record.Value.Data == nil) != null || len(record.Value.Data) > 0 || (record.Key.Data == nil) == null ||
			len(record.Headers) > 0 || record.EventTime != 0 || record.PublishTime == 0 {
			t.Errorf("record %d is %+v", i, record.Message)
		}
	}
}

func TestPulsarChunks(t *testing.T) {
	r := newPulsarRig(t)
	large := strings.Repeat("0123456789", 500)
	r.publish(library.ProducerOptions{EnableChunking: true, ChunkMaxMessageSize: 1000}, 0,
		&library.ProducerMessage{Payload: []byte(large)}, &library.ProducerMessage{Payload: []byte("small")},
		&library.ProducerMessage{Payload: []byte(large)})
	c := r.subscribe()
	records := r.expect(c, large, "small", large)
	c.Nack(&records[0])
	pulsarAck(c, records[2])
	r.awaitBacklog(5)
	pulsarAck(c, r.expect(c, large)...)
	r.awaitBacklog(0)
}

func TestPulsarBoundsItsPrefetch(t *testing.T) {
	r := newPulsarRig(t)
	const small, large = 300, 56
	r.publishNumbers(r.topic, 0, 0, small)
	c := r.subscribe()
	pulsarAck(c, r.expect(c, pulsarNumbers(0, small)...)...)

	// The broker now holds permits for hundreds of messages, which turn out to be large.
	var messages []*library.ProducerMessage
	for i := range large {
		messages = append(messages, &library.ProducerMessage{Payload: bytes.Repeat([]byte{byte(i)}, 1<<20)})
	}
	r.publish(library.ProducerOptions{}, 0, messages...)
	r.awaitSent(small + large)
	assignments := map[*functions.Assignment]bool{}
	for next := 0; next < large; {
		for _, record := range r.receive(c, 1) {
			if int(record.Value.Data[0]) != next {
				t.Fatalf("got message %d, want %d", record.Value.Data[0], next)
			}
			next++
			assignments[record.Assignment] = true
			pulsarAck(c, record)
		}
	}
	if len(assignments) != 2 {
		t.Errorf("%d assignments, want 2: one cut short for want of room, and one for the rest", len(assignments))
	}
}

func TestPulsarRejectsAnInputThatCannotExist(t *testing.T) {
	r := newPulsarRig(t)
	r.cfg.Inputs = []string{"public/" + r.topic + "/orders"}
	ctx, cancel := context.WithTimeout(t.Context(), pulsarPatience)
	defer cancel()
	if _, err := r.connect().Subscribe(ctx); err == nil || !strings.Contains(err.Error(), r.cfg.Inputs[0]) {
		t.Errorf("Subscribe: %v", err)
	}
}
