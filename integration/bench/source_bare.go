package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	sourceBareChild = "bare-producer"
	sourceBareReady = "messages made"
)

func init() { children[sourceBareChild] = sourceBare }

// bareProducer sends messages like cqlflow's through the broker's Go client, having made them all beforehand.
func (t *sourceTables) bareProducer(broker sourceBroker, count int) contender {
	const name = "bare producer"
	return contender{name: name, measure: func(ctx context.Context) (sample, error) {
		var signal io.Writer
		s := &sourceRun{sourceTables: t, sourceProgram: sourceProgram{name, broker, func(_ context.Context, s *sourceRun, _ int) (p *process, err error) {
			cmd := child(sourceBareChild, broker.address(), s.topics[0], s.tables[0], strconv.Itoa(count))
			if signal, err = cmd.StdinPipe(); err != nil {
				return nil, err
			}
			return s.lab.start(name, cmd)
		}}}
		defer s.close()
		if err := s.prepare(ctx); err != nil {
			return nil, err
		}
		if err := s.start(ctx); err != nil {
			return nil, err
		}
		err := await(ctx, "the messages to be made", 10*sourcePoll, func() (bool, error) {
			return strings.Contains(s.processes[0].log(), sourceBareReady), s.alive()
		})
		if err != nil {
			return nil, err
		}
		measured, err := s.window(ctx, instalment{end: count}, func() error {
			_, err := io.WriteString(signal, "\n")
			return err
		})
		delete(measured, memory) // it holds every message
		return measured, err
	}}
}

// A sourceMessage is what cqlflow makes of an insert into a table of the shape sourceEvents.
type sourceMessage struct {
	key, value []byte
	headers    map[string]string
}

func newSourceMessage(table string, id int) (sourceMessage, error) {
	row, set, now := sourceEvents.row(id), map[string]any{}, time.Now().UnixMicro()
	for i, name := range sourceEvents.columnNames()[1:] {
		set[name] = row[i+1]
		if at, ok := row[i+1].(time.Time); ok {
			set[name] = at.UTC().Format("2006-01-02T15:04:05.000Z")
		}
	}
	key := fmt.Appendf(nil, `{"id":%d}`, id)
	value, err := json.Marshal(map[string]any{"op": "insert", "table": table, "ts": now, "key": json.RawMessage(key), "set": set})
	return sourceMessage{key, value, map[string]string{
		"op": "insert", "table": table, "rowVersion": strconv.FormatInt(now, 10), "eventId": (rand.Text() + rand.Text())[:32]}}, err
}

// sourceBare takes a broker's address, a topic, a table and a count. It sends at a byte on its input, and ends with that input.
func sourceBare(args []string) error {
	address, topic, table := args[0], args[1], args[2]
	count, err := strconv.Atoi(args[3])
	if err != nil {
		return err
	}
	messages := make([]sourceMessage, count)
	for id := range messages {
		if messages[id], err = newSourceMessage(table, id); err != nil {
			return err
		}
	}
	prepare := sourceBareKafka
	if strings.HasPrefix(address, "pulsar://") {
		prepare = sourceBarePulsar
	}
	send, err := prepare(address, topic, messages)
	if err != nil {
		return err
	}
	runtime.GC()
	fmt.Println(sourceBareReady)
	if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
		return err
	}
	send()
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func sourceBareKafka(address, topic string, messages []sourceMessage) (send func(), err error) {
	records := make([]kgo.Record, len(messages))
	for i, m := range messages {
		records[i].Key, records[i].Value = m.key, m.value
		for name, value := range m.headers {
			records[i].Headers = append(records[i].Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.DefaultProduceTopic(topic), kgo.MaxBufferedRecords(50_000),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerLinger(time.Millisecond))
	if err != nil {
		return nil, err
	}
	return func() {
		for i := range records {
			client.Produce(context.Background(), &records[i], func(_ *kgo.Record, err error) { exitOn(err) })
		}
	}, client.Ping(context.Background())
}

func sourceBarePulsar(address, topic string, messages []sourceMessage) (send func(), err error) {
	made := make([]pulsar.ProducerMessage, len(messages))
	for i, m := range messages {
		made[i] = pulsar.ProducerMessage{Key: string(m.key), Payload: m.value, Properties: m.headers}
	}
	client, err := pulsar.NewClient(pulsar.ClientOptions{URL: address})
	if err != nil {
		return nil, err
	}
	producer, err := client.CreateProducer(pulsar.ProducerOptions{Topic: topic, MaxPendingMessages: 50_000, SendTimeout: sourcePatience})
	return func() {
		for i := range made {
			producer.SendAsync(context.Background(), &made[i], func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) { exitOn(err) })
		}
	}, err
}
