package integration

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	library "github.com/apache/pulsar-client-go/pulsar"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"cqlflow/functions"
	"cqlflow/integration/servers"
	"cqlflow/runtime/config"
	"cqlflow/runtime/kafka"
	"cqlflow/runtime/pulsar"
)

const (
	publishPatience = 90 * time.Second
	inBatches       = "cdc.pulsarBatching=true"
)

// A publishRig is one test's topic on either broker. Exactly one of kafka and pulsar is set.
type publishRig struct {
	*testing.T
	kafka    *kafkaRig
	registry *srfake.Registry
	pulsar   *pulsarRig
	name     string
	sets     []string

	mu  sync.Mutex
	log strings.Builder
}

func publishOnKafka(t *testing.T) *publishRig {
	t.Parallel()
	address := servers.SharedKafka(t).Address
	r := &publishRig{T: t, kafka: newKafkaRig(t, address), registry: srfake.New()}
	t.Cleanup(r.registry.Close)
	r.name, r.sets = r.kafka.name, []string{"kafka.bootstrap.servers=" + address, "schema.registry.url=" + r.registry.URL(), "cdc.stateDirectory=" + t.TempDir()}
	return r
}

func publishOnPulsar(t *testing.T) *publishRig { return publishThrough(newPulsarRig(t)) }

func publishThrough(p *pulsarRig) *publishRig {
	return &publishRig{T: p.T, pulsar: p, name: p.topic, sets: []string{"pulsar.serviceUrl=" + p.server.ServiceURL, "pulsar.adminUrl=" + p.server.AdminURL}}
}

func publishInBatches(t *testing.T) *publishRig {
	r := publishOnPulsar(t)
	r.sets = append(r.sets, inBatches)
	return r
}

func publishOnBoth(t *testing.T, test func(*publishRig)) {
	t.Parallel()
	t.Run("kafka", func(t *testing.T) { test(publishOnKafka(t)) })
	t.Run("pulsar", func(t *testing.T) { test(publishOnPulsar(t)) })
	t.Run("pulsar in batches", func(t *testing.T) { test(publishInBatches(t)) })
}

func (r *publishRig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *publishRig) wantError(err error, text string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		r.Fatalf("got error %v, want one with %q", err, text)
	}
}

func (r *publishRig) context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), publishPatience)
	r.Cleanup(cancel)
	return ctx
}

func (r *publishRig) until(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(publishPatience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *publishRig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *publishRig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

// open loads a source's file, with the rig's settings and these, and connects as a run would.
func (r *publishRig) open(sets ...string) functions.Publisher {
	r.Helper()
	const file = "cdc: {directory: /raw, stateDirectory: /state, include: a}\nretry: {initialInterval: 100ms, maxInterval: 500ms}"
	cfg, problems := config.Parse("publish.yaml", []byte(file), config.Options{Sets: append(r.sets[:len(r.sets):len(r.sets)], sets...)})
	if len(problems) > 0 {
		r.Fatal(problems)
	}
	var client interface {
		NewPublisher(context.Context) (functions.Publisher, error)
		Close()
	}
	var err error
	if log := slog.New(slog.NewTextHandler(r, nil)); r.kafka != nil {
		client, err = kafka.Connect(r.context(), cfg, log)
	} else {
		client, err = pulsar.Connect(r.context(), cfg, log)
	}
	r.must(err)
	r.Cleanup(client.Close)
	publisher, err := client.NewPublisher(r.context())
	r.must(err)
	r.Cleanup(func() {
		if publisher.Close(r.Context()); r.Failed() {
			r.Log(r.logged())
		}
	})
	return publisher
}

// topic makes the rig's topic, and on Pulsar a subscription that keeps its messages.
func (r *publishRig) topic(p functions.Publisher, partitions int, settings map[string]string) functions.Topic {
	r.Helper()
	topic, err := p.Topic(r.context(), functions.TopicSpec{Name: r.name, Create: true, Partitions: partitions, Config: settings})
	r.must(err)
	if r.pulsar != nil {
		r.pulsar.admin("PUT", r.name+"/subscription/kept", "")
	}
	return topic
}

// send publishes one call, and waits for its outcome.
func (r *publishRig) send(p functions.Publisher, messages ...functions.Outgoing) error {
	ctx, outcome := r.context(), make(chan error, 1)
	if err := p.Publish(ctx, messages, func(err error) { outcome <- err }); err != nil {
		return err
	}
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A publishedMessage is a message as a plain client reads it.
type publishedMessage struct {
	partition int
	key       string
	value     []byte
	headers   map[string]string
}

// read gives the topic's committed messages, from the start, to more until it returns false.
func (r *publishRig) read(more func(publishedMessage) bool) {
	r.Helper()
	if r.kafka != nil {
		r.readKafka(more)
		return
	}
	reader, err := r.pulsar.plain.CreateReader(library.ReaderOptions{Topic: r.name, StartMessageID: library.EarliestMessageID(), ReadCompacted: true})
	r.must(err)
	defer reader.Close()
	for ctx := r.context(); ; {
		m, err := reader.Next(ctx)
		r.must(err)
		read := publishedMessage{int(m.ID().PartitionIdx()), m.Key(), append([]byte{}, m.Payload()...), m.Properties()}
		if m.IsNullValue() {
			read.value = nil
		}
		if !more(read) {
			return
		}
	}
}

func (r *publishRig) readKafka(more func(publishedMessage) bool) {
	r.Helper()
	client := r.kafka.newPlain(kgo.ConsumeTopics(r.name), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(200*time.Millisecond))
	defer client.Close()
	for ctx := r.context(); ; {
		fetches := client.PollFetches(ctx)
		r.must(ctx.Err())
		for record := range fetches.RecordsAll() {
			read := publishedMessage{int(record.Partition), string(record.Key), record.Value, map[string]string{}}
			for _, h := range record.Headers {
				read.headers[h.Key] = string(h.Value)
			}
			if !more(read) {
				return
			}
		}
	}
}

func (r *publishRig) readFirst(count int) (messages []publishedMessage) {
	r.Helper()
	r.read(func(m publishedMessage) bool {
		messages = append(messages, m)
		return len(messages) < count
	})
	return messages
}

// behindProxy puts later publishers behind a fault proxy, and keeps them there when they look brokers up.
func (r *publishRig) behindProxy() *servers.Proxy {
	if r.pulsar != nil {
		proxy := r.pulsar.behindProxy()
		r.sets = append(r.sets, "pulsar.serviceUrl=pulsar://"+proxy.Address)
		return proxy
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	r.Cleanup(func() { _ = listener.Close() })
	proxy, address := servers.NewProxy(r.T, listener.Addr().String()), servers.SharedKafka(r.T).Address
	r.sets = append(r.sets, "kafka.bootstrap.servers="+proxy.Address)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			broker, err := net.Dial("tcp", address)
			if err != nil {
				_ = client.Close()
				continue
			}
			go func() { _, _ = io.Copy(broker, client); _ = broker.Close() }()
			go func() { _ = publishReaddress(client, broker, address, proxy.Address); _ = client.Close() }()
		}
	}()
	return proxy
}

// publishReaddress relays a Kafka broker's answers, with another port wherever they give its address.
func publishReaddress(to io.Writer, from io.Reader, address, instead string) error {
	encode := func(text string) []byte {
		parsed := netip.MustParseAddrPort(text)
		return binary.BigEndian.AppendUint32([]byte(parsed.Addr().String()), uint32(parsed.Port()))
	}
	for {
		var size uint32
		if err := binary.Read(from, binary.BigEndian, &size); err != nil {
			return err
		}
		frame := binary.BigEndian.AppendUint32(nil, size)
		frame = append(frame, make([]byte, size)...)
		if _, err := io.ReadFull(from, frame[4:]); err != nil {
			return err
		}
		if _, err := to.Write(bytes.ReplaceAll(frame, encode(address), encode(instead))); err != nil {
			return err
		}
	}
}

func publishText(topic functions.Topic, key, value string) functions.Outgoing {
	return functions.Outgoing{Topic: topic, PartitionKey: []byte(key), Key: []byte(key), Value: []byte(value)}
}
