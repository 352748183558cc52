package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	dataStaxKafkaSink = regexp.MustCompile(`(?i)^(?:com\.datastax\.(?:oss\.kafka\.sink|kafkaconnector)\.)?(?:Cassandra|Dse)Sink(?:Connector)?$`)
	assignors         = map[string]string{"cooperativesticky": "cooperative-sticky", "sticky": "sticky", "range": "range", "roundrobin": "roundrobin"}
)

func (l *loader) isConnectFile() bool {
	const name = "connector.class"
	switch class := l.text(name); {
	case dataStaxKafkaSink.MatchString(class):
		return true
	case strings.HasPrefix(class, "com.datastax.oss.sink.pulsar."):
		l.warn(name, "has no effect here")
	case class != "":
		l.fail(name, "%s is not the DataStax sink, com.datastax.oss.kafka.sink.CassandraSinkConnector, whose keys are the ones understood here", quote(class))
		return true
	}
	return false
}

func (l *loader) activity() string {
	if l.direction == sources {
		return "this source publishes to"
	}
	return "this sink reads"
}

// usesKafka chooses the broker.
func (l *loader) usesKafka(connect bool) bool {
	chosenBy := ""
	if connect {
		chosenBy = "connector.class"
	}
	for _, scope := range slices.Backward(kafkaScopes) {
		if l.given(scope + "bootstrap.servers") {
			chosenBy = scope + "bootstrap.servers"
		}
	}
	switch {
	case chosenBy == "" || l.Hosted:
		l.excuseServer(l.activity()+" Pulsar until kafka.bootstrap.servers is set", kafkaServer)
		return false
	case l.given("pulsar.serviceUrl"):
		l.fail("pulsar.serviceUrl", "cannot be set with %s: %s either Pulsar or Kafka", chosenBy, strings.Replace(l.activity(), "this", "a", 1))
		l.excuseServer("", pulsarServer)
	}
	reason := l.activity() + " Kafka"
	l.excuseServer(reason, pulsarServer)
	for _, k := range slices.Concat(pulsarIOKeys, pulsarIOSinkKeys) {
		first, _, _ := strings.Cut(k.name, ".")
		l.excuse(reason, first)
	}
	return true
}

// A scope is the prefixes under which one client's keys are sought, the most specific first.
type scope struct {
	*loader
	prefixes []string
}

// key picks among the names under all of the prefixes.
func (s scope) key(names ...string) string {
	var all []string
	for _, prefix := range s.prefixes {
		for _, name := range names {
			all = append(all, prefix+name)
		}
	}
	if picked := s.pick(all...); s.given(picked) {
		return picked
	}
	return s.prefixes[len(s.prefixes)-1] + names[0]
}

func (s scope) excuseAll(reason, name string) {
	for _, prefix := range s.prefixes {
		s.excuse(reason, prefix+name)
	}
}

func (l *loader) kafkaScope(client string) scope {
	return scope{l, []string{"kafka." + client + ".", "kafka."}}
}

func (l *loader) kafka(name string, connect bool) *Kafka {
	consumer, producer := l.kafkaScope("consumer"), l.kafkaScope("producer")
	if connect {
		name = "connect-" + name
		if !l.given("name") && !l.given(consumer.key("group.id")) {
			l.warn("name", "is not set, so the consumer group is %s; give the connector's name to carry on from its offsets", name)
		}
	} else if servers := consumer.key("bootstrap.servers"); !l.given(servers) {
		l.fail(servers, "is required: only the producer or the admin client has brokers")
	}
	k := &Kafka{
		Consumer:        consumer.client(nil),
		GroupID:         cmp.Or(l.text(consumer.key("group.id")), name),
		OffsetReset:     l.text(consumer.key("auto.offset.reset")),
		ReadCommitted:   l.text(consumer.key("isolation.level")) == "read_committed",
		Compression:     l.text(producer.key("compression.type")),
		Linger:          l.duration(producer.key("linger.ms")),
		MaxRequestBytes: l.number(producer.key("max.request.size")),
	}
	consumer.membership(k)
	k.Producer, k.Admin = l.otherClient("producer", k.Consumer), l.otherClient("admin", k.Consumer)
	k.Key, k.Value = l.converters(k.Consumer)
	return k
}

// membership reads how a sink or a merger takes part in its group, and fetches.
func (s scope) membership(k *Kafka) {
	k.GroupInstanceID = s.text(s.key("group.instance.id"))
	k.Assignors = s.assignors(s.key("partition.assignment.strategy"))
	k.SessionTimeout, k.HeartbeatInterval = s.session()
	k.RebalanceTimeout = s.duration(s.key("max.poll.interval.ms"))
	k.CommitInterval = s.duration(s.key("auto.commit.interval.ms"))
	k.FetchMaxWait = s.duration(s.key("fetch.max.wait.ms"))
	k.FetchMinBytes = s.number(s.key("fetch.min.bytes"))
	k.FetchMaxBytes = s.number(s.key("fetch.max.bytes"))
	k.PartitionFetchMaxBytes = s.number(s.key("max.partition.fetch.bytes"))
	k.Rack = s.text(s.key("client.rack"))
}

// otherClient builds the producer or the admin client. A Kafka Connect file often says how the
// consumer connects and leaves the rest to its worker, so one that is told nothing follows it.
func (l *loader) otherClient(role string, consumer KafkaClient) KafkaClient {
	s := l.kafkaScope(role)
	c := s.client(consumer.Brokers)
	if !l.given(s.key("security.protocol")) && slices.Equal(c.Brokers, consumer.Brokers) {
		c.TLS, c.SASLMechanism, c.Username, c.Password = consumer.TLS, consumer.SASLMechanism, consumer.Username, consumer.Password
	}
	return c
}

func (s scope) session() (timeout, heartbeat time.Duration) {
	timeoutKey, heartbeatKey := s.key("session.timeout.ms"), s.key("heartbeat.interval.ms")
	timeout, heartbeat = s.duration(timeoutKey), s.duration(heartbeatKey)
	if !s.given(heartbeatKey) {
		return timeout, min(heartbeat, timeout/3)
	}
	if heartbeat >= timeout {
		s.fail(heartbeatKey, "must be less than %s, which is %s", timeoutKey, timeout)
	}
	return timeout, heartbeat
}

func (l *loader) assignors(name string) []string {
	var chosen []string
	for _, item := range l.list(name) {
		if assignor, ok := assignors[strings.TrimSuffix(squash(knownPackage.ReplaceAllString(item, "")), "assignor")]; ok {
			chosen = append(chosen, assignor)
		} else {
			l.fail(name, "%s is not one of cooperative-sticky, sticky, range, roundrobin, nor Kafka's class for one", quote(item))
		}
	}
	return distinct(chosen)
}
