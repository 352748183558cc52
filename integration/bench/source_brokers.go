package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/apache/pulsar-client-go/pulsar"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"cqlflow/integration/servers"
)

// A sourceBroker is where a source publishes, seen through a plain client. Its topics have one partition.
type sourceBroker interface {
	fmt.Stringer
	address() string
	// settings are cqlflow's keys for it.
	settings() []string
	create(ctx context.Context, topics []string) error
	// remove deletes what it can of some topics, which need not exist.
	remove(topics []string)
	// stored counts the messages that the topics have been given, without reading any.
	stored(ctx context.Context, topics []string) (int, error)
	// read goes on from where it last stopped in a topic, for as long as visit wants more.
	read(ctx context.Context, topic string, visit func(key, value []byte) (more bool)) error
}

// sourceBrokers returns Kafka and then Pulsar.
func (l *lab) sourceBrokers(ctx context.Context) ([]sourceBroker, error) {
	kafkaServer, err := l.kafka(ctx)
	if err != nil {
		return nil, err
	}
	kafkaClient, err := kgo.NewClient(kgo.SeedBrokers(kafkaServer.Address))
	if err != nil {
		return nil, err
	}
	l.atEnd(kafkaClient.Close)
	pulsarServer, err := l.pulsar(ctx)
	if err != nil {
		return nil, err
	}
	pulsarClient, err := pulsar.NewClient(pulsar.ClientOptions{URL: pulsarServer.ServiceURL, Logger: pulsarlog.DefaultNopLogger()})
	if err != nil {
		return nil, err
	}
	l.atEnd(pulsarClient.Close)
	return []sourceBroker{&sourceKafka{kafkaServer, kadm.NewClient(kafkaClient), map[string]int64{}}, &sourcePulsar{pulsarServer, pulsarClient}}, nil
}

type sourceKafka struct {
	server *servers.Kafka
	admin  *kadm.Client
	next   map[string]int64 // to read, by topic
}

func (k *sourceKafka) String() string     { return onKafka }
func (k *sourceKafka) address() string    { return k.server.Address }
func (k *sourceKafka) settings() []string { return []string{"kafka.bootstrap.servers: " + k.address()} }

func (k *sourceKafka) create(ctx context.Context, topics []string) error {
	created, err := k.admin.CreateTopics(ctx, 1, 1, nil, topics...)
	if err := errors.Join(err, created.Error()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sourcePatience)
	defer cancel()
	return await(ctx, "new topics to have a leader", sourcePoll, func() (bool, error) {
		ends, err := k.admin.ListEndOffsets(ctx, topics...)
		return err == nil && ends.Error() == nil && len(ends) == len(topics), nil
	})
}

func (k *sourceKafka) remove(topics []string) {
	_, err := k.admin.DeleteTopics(context.Background(), topics...)
	warn(err)
}

func (k *sourceKafka) stored(ctx context.Context, topics []string) (count int, err error) {
	ends, err := k.admin.ListEndOffsets(ctx, topics...)
	ends.Each(func(end kadm.ListedOffset) { count += int(end.Offset) })
	return count, errors.Join(err, ends.Error())
}

func (k *sourceKafka) read(ctx context.Context, topic string, visit func(key, value []byte) bool) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(k.address()), kgo.FetchMaxPartitionBytes(8<<20),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(k.next[topic])}}))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if !visit(record.Key, record.Value) {
				k.next[topic] = record.Offset + 1
				return nil
			}
		}
	}
}

type sourcePulsar struct {
	server *servers.Pulsar
	client pulsar.Client
}

const sourceSubscription = "check"

func (p *sourcePulsar) String() string  { return onPulsar }
func (p *sourcePulsar) address() string { return p.server.ServiceURL }
func (p *sourcePulsar) settings() []string {
	return []string{"pulsar.serviceUrl: " + p.address(), "pulsar.adminUrl: " + p.server.AdminURL}
}

const inBatches = onPulsar + " in batches"

// batched is Pulsar for a cqlflow that publishes in batches.
type batched struct{ sourceBroker }

func (batched) String() string { return inBatches }
func (b batched) settings() []string {
	return append(b.sourceBroker.settings(), "cdc.pulsarBatching: true")
}

// ask sends the admin API a request about a topic.
func (p *sourcePulsar) ask(ctx context.Context, method, path string) ([]byte, error) {
	return brokerCall(ctx, method, p.server.AdminURL+"/admin/v2/persistent/public/default/"+path)
}

func (p *sourcePulsar) subscribe(topic string) (pulsar.Consumer, error) {
	return p.client.Subscribe(pulsar.ConsumerOptions{Topic: topic, SubscriptionName: sourceSubscription,
		SubscriptionInitialPosition: pulsar.SubscriptionPositionEarliest, ReceiverQueueSize: 10_000, AckWithResponse: true})
}

// eachTopic does something to several topics at a time.
func eachTopic(topics []string, do func(topic string) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, topic := range topics {
		group.Go(func() error { return do(topic) })
	}
	return group.Wait()
}

// create subscribes, which makes a topic and keeps its messages.
func (p *sourcePulsar) create(_ context.Context, topics []string) error {
	return eachTopic(topics, func(topic string) error {
		consumer, err := p.subscribe(topic)
		if err == nil {
			consumer.Close()
		}
		return err
	})
}

func (p *sourcePulsar) remove(topics []string) {
	_ = eachTopic(topics, func(topic string) error {
		_, err := p.ask(context.Background(), http.MethodDelete, topic+"?force=true")
		return err
	})
}

func (p *sourcePulsar) stored(ctx context.Context, topics []string) (int, error) {
	var count atomic.Int64
	err := eachTopic(topics, func(topic string) error {
		var stats struct{ MsgInCounter int64 }
		body, err := p.ask(ctx, http.MethodGet, topic+"/stats?subscriptionBacklogSize=false")
		if err == nil {
			err = json.Unmarshal(body, &stats)
		}
		count.Add(stats.MsgInCounter)
		return err
	})
	return int(count.Load()), err
}

func (p *sourcePulsar) read(ctx context.Context, topic string, visit func(key, value []byte) bool) error {
	consumer, err := p.subscribe(topic)
	if err != nil {
		return err
	}
	defer consumer.Close()
	for {
		message, err := consumer.Receive(ctx)
		if err != nil {
			return err
		}
		if !visit([]byte(message.Key()), message.Payload()) {
			return consumer.AckCumulative(message)
		}
	}
}
