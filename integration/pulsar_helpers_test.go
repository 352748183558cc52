package integration

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	library "github.com/apache/pulsar-client-go/pulsar"
	librarylog "github.com/apache/pulsar-client-go/pulsar/log"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"cqlflow/functions"
	"cqlflow/integration/servers"
	"cqlflow/runtime/config"
	"cqlflow/runtime/pulsar"
)

const pulsarPatience = 40 * time.Second

// A pulsarRig is one test's topic on a broker, with a plain client and the admin API beside ours.
type pulsarRig struct {
	*testing.T
	server *servers.Pulsar
	plain  library.Client
	topic  string
	cfg    *config.Config
}

func pulsarConfig(serviceURL string) *config.Config {
	cfg := &config.Config{Pulsar: &config.Pulsar{
		ServiceURL: serviceURL, Subscription: "sink", SubscriptionType: "Failover", Guarantee: "ATLEAST_ONCE",
		NackDelay: 200 * time.Millisecond, DiscoveryInterval: 500 * time.Millisecond,
	}}
	cfg.Sink.Retry = functions.Retry{InitialInterval: 200 * time.Millisecond, MaxInterval: time.Second, MaxRetries: -1}
	return cfg
}

func newPulsarRig(t *testing.T) *pulsarRig {
	t.Parallel()
	return newPulsarRigOn(t, servers.SharedPulsar(t))
}

func newPulsarRigOn(t *testing.T, server *servers.Pulsar) *pulsarRig {
	r := &pulsarRig{T: t, server: server, topic: "t" + strings.ToLower(rand.Text()[:10])}
	r.cfg = pulsarConfig(r.server.ServiceURL)
	r.cfg.Inputs = []string{r.topic}
	var err error
	r.plain, err = library.NewClient(library.ClientOptions{URL: r.server.ServiceURL, Logger: librarylog.DefaultNopLogger()})
	r.must(err)
	t.Cleanup(r.plain.Close)
	return r
}

func (r *pulsarRig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *pulsarRig) connect() *pulsar.Client {
	r.Helper()
	client, err := pulsar.Connect(r.Context(), r.cfg, slog.New(slog.NewTextHandler(r.Output(), nil)))
	r.must(err)
	r.Cleanup(client.Close)
	return client
}

func (r *pulsarRig) subscribe() functions.Consumer {
	r.Helper()
	return r.opened(r.connect().Subscribe(r.Context()))
}

func (r *pulsarRig) opened(c functions.Consumer, err error) functions.Consumer {
	r.Helper()
	r.must(err)
	r.Cleanup(func() { r.close(c) })
	return c
}

func (r *pulsarRig) close(c functions.Consumer) {
	r.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), pulsarPatience)
	defer cancel()
	r.must(c.Close(ctx))
}

// publish sends messages in batches of the given size, or singly for 0.
func (r *pulsarRig) publish(o library.ProducerOptions, batch int, messages ...*library.ProducerMessage) {
	r.Helper()
	if o.Topic == "" {
		o.Topic = r.topic
	}
	o.DisableBatching, o.BatchingMaxMessages, o.BatchingMaxPublishDelay = batch == 0, uint(batch), time.Hour
	producer, err := r.plain.CreateProducer(o)
	r.must(err)
	defer producer.Close()
	results := make(chan error, len(messages))
	for _, m := range messages {
		producer.SendAsync(r.Context(), m, func(_ library.MessageID, _ *library.ProducerMessage, err error) { results <- err })
	}
	r.must(producer.FlushWithCtx(r.Context()))
	for range messages {
		r.must(<-results)
	}
}

// publishNumbers sends the numbers from first up to end.
func (r *pulsarRig) publishNumbers(topic string, batch, first, end int) {
	r.Helper()
	var messages []*library.ProducerMessage
	for _, text := range pulsarNumbers(first, end) {
		messages = append(messages, &library.ProducerMessage{Key: "k", Payload: []byte(text)})
	}
	r.publish(library.ProducerOptions{Topic: topic}, batch, messages...)
}

func pulsarNumbers(first, end int) (texts []string) {
	for i := first; i < end; i++ {
		texts = append(texts, fmt.Sprint(i))
	}
	return texts
}

func (r *pulsarRig) receive(c functions.Consumer, n int) (records []functions.Record) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), pulsarPatience)
	defer cancel()
	for len(records) < n {
		more, err := c.Receive(ctx)
		if err != nil {
			r.Fatalf("after %d of %d records: %v", len(records), n, err)
		}
		records = append(records, more...)
	}
	return records
}

// expect receives exactly these values, in this order.
func (r *pulsarRig) expect(c functions.Consumer, want ...string) []functions.Record {
	r.Helper()
	records := r.receive(c, len(want))
	var got []string
	for _, record := range records {
		got = append(got, string(record.Value.Data))
	}
	if !slices.Equal(got, want) {
		r.Fatalf("received %.20q, want %.20q", got, want)
	}
	return records
}

func (r *pulsarRig) expectNothing(c functions.Consumer) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), 500*time.Millisecond)
	defer cancel()
	if records, err := c.Receive(ctx); !errors.Is(err, context.DeadlineExceeded) {
		r.Fatalf("received %d records and error %v, want nothing", len(records), err)
	}
}

func pulsarAck(c functions.Consumer, records ...functions.Record) {
	for _, record := range records {
		c.Ack(record.Assignment, record.Receipt)
	}
}

func (r *pulsarRig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(pulsarPatience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *pulsarRig) awaitCaughtUp(c functions.Consumer) {
	r.Helper()
	r.eventually("the consumer has caught up", func() bool { return c.CaughtUp(r.Context()) })
}

// admin calls the REST API, with a path below the default namespace unless it starts with a slash.
func (r *pulsarRig) admin(method, path, body string) (http.Header, []byte) {
	r.Helper()
	if !strings.HasPrefix(path, "/") {
		path = "/persistent/public/default/" + path
	}
	request, err := http.NewRequestWithContext(r.Context(), method, r.server.AdminURL+"/admin/v2"+path, strings.NewReader(body))
	r.must(err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	answer, err := io.ReadAll(response.Body)
	r.must(errors.Join(err, response.Body.Close()))
	if response.StatusCode >= http.StatusBadRequest {
		r.Fatalf("%s %s: %s %.200s", method, path, response.Status, answer)
	}
	return response.Header, answer
}

// pulsarCounts is the broker's count of a subscription's unacknowledged entries and messages sent.
type pulsarCounts struct{ MsgBacklog, MsgOutCounter int }

func (r *pulsarRig) counts() pulsarCounts {
	r.Helper()
	var stats struct{ Subscriptions map[string]pulsarCounts }
	_, body := r.admin("GET", r.topic+"/stats?getPreciseBacklog=true", "")
	r.must(json.Unmarshal(body, &stats))
	counts, exists := stats.Subscriptions[r.cfg.Pulsar.Subscription]
	if !exists {
		r.Fatal("the subscription does not exist")
	}
	return counts
}

func (r *pulsarRig) awaitBacklog(entries int) {
	r.Helper()
	r.eventually(fmt.Sprint("the backlog is ", entries), func() bool { return r.counts().MsgBacklog == entries })
}

func (r *pulsarRig) awaitSent(messages int) {
	r.Helper()
	r.eventually(fmt.Sprint(messages, " messages are sent"), func() bool { return r.counts().MsgOutCounter >= messages })
}

// behindProxy makes later connections go through a fault proxy, and stay there after a look-up.
func (r *pulsarRig) behindProxy() *servers.Proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	r.Cleanup(func() { _ = listener.Close() })
	proxy := servers.NewProxy(r.T, listener.Addr().String())
	serviceURL := "pulsar://" + proxy.Address
	r.cfg.Pulsar.ServiceURL = serviceURL
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			broker, err := net.Dial("tcp", strings.TrimPrefix(r.server.ServiceURL, "pulsar://"))
			if err != nil {
				_ = client.Close()
				continue
			}
			go func() { _, _ = io.Copy(broker, client); _ = broker.Close() }()
			go func() { _ = pulsarRedirect(client, broker, serviceURL); _ = client.Close() }()
		}
	}()
	return proxy
}

// pulsarRedirect relays a broker's frames, making each look-up lead to serviceURL.
func pulsarRedirect(to io.Writer, from io.Reader, serviceURL string) error {
	commandType, err := protoregistry.GlobalTypes.FindMessageByName("pulsar.proto.BaseCommand")
	for err == nil {
		var sizes [2]uint32 // of the frame, and of the command that starts it
		if err := binary.Read(from, binary.BigEndian, &sizes); err != nil {
			return err
		}
		frame, command := make([]byte, sizes[0]-4), commandType.New()
		if _, err := io.ReadFull(from, frame); err != nil {
			return err
		}
		if err := proto.Unmarshal(frame[:sizes[1]], command.Interface()); err != nil {
			return err
		}
		if field := command.Descriptor().Fields().ByName("lookupTopicResponse"); command.Has(field) {
			command.Mutable(field).Message().Set(field.Message().Fields().ByName("brokerServiceUrl"), protoreflect.ValueOf(serviceURL))
			if frame, err = proto.Marshal(command.Interface()); err != nil {
				return err
			}
			sizes = [2]uint32{uint32(len(frame) + 4), uint32(len(frame))}
		}
		if err = binary.Write(to, binary.BigEndian, sizes); err == nil {
			_, err = to.Write(frame)
		}
	}
	return err
}
