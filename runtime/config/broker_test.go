package config

import (
	"encoding/base64"
	"testing"
	"time"

	"cqlflow/functions/sink"
)

func TestKafkaDefaults(t *testing.T) {
	client := KafkaClient{Brokers: []string{"k:9092"}, ClientID: "cqlflow", RequestTimeout: 30 * time.Second, MetadataMaxAge: 5 * time.Second}
	equal(t, *clean(t, withKafka+table, Options{}).Kafka, Kafka{
		Consumer: client, Producer: client, Admin: client, GroupID: "f", OffsetReset: "earliest", ReadCommitted: true,
		Assignors: []string{"cooperative-sticky", "range"}, SessionTimeout: 10 * time.Second, HeartbeatInterval: 3 * time.Second,
		RebalanceTimeout: 5 * time.Minute, CommitInterval: 200 * time.Millisecond, FetchMaxWait: 500 * time.Millisecond,
		FetchMinBytes: 1, FetchMaxBytes: 4 << 20, PartitionFetchMaxBytes: 1 << 20,
		Compression: "none", Linger: 5 * time.Millisecond, MaxRequestBytes: 1 << 20,
		Key: Converter{Format: "auto"}, Value: Converter{Format: "auto"},
	})
}

func TestKafkaClientsDifferByPrefix(t *testing.T) {
	k := clean(t, `
kafka:
  bootstrap.servers: PLAINTEXT://a:1, b
  security.protocol: sasl_ssl
  sasl.mechanism: scram-sha-256
  sasl.jaas.config: org.apache.kafka.common.security.scram.ScramLoginModule required username='u' password="p \"; x=\\";
  producer: {sasl.username: pu, sasl.password: pp}
  admin: {security.protocol: PLAINTEXT, bootstrap.servers: c}
  session.timeout.ms: 6000
  consumer.partition.assignment.strategy: org.apache.kafka.clients.consumer.RoundRobinAssignor, Sticky
`+table, Options{}).Kafka
	summary := func(c KafkaClient) []any {
		return []any{c.Brokers, c.TLS != nil, c.SASLMechanism, c.Username, string(c.Password)}
	}
	equal(t, summary(k.Consumer), []any{[]string{"a:1", "b:9092"}, true, "SCRAM-SHA-256", "u", `p "; x=\`})
	equal(t, summary(k.Producer), []any{[]string{"a:1", "b:9092"}, true, "SCRAM-SHA-256", "pu", "pp"})
	equal(t, summary(k.Admin), []any{[]string{"c:9092"}, false, "", "", ""})
	equal(t, []any{k.Assignors, k.HeartbeatInterval}, []any{[]string{"roundrobin", "sticky"}, 2 * time.Second})
}

func TestConnectFile(t *testing.T) {
	const connect = "name: n\nconnector.class: com.datastax.kafkaconnector.DseSinkConnector\n"
	c := clean(t, connect+`
topics.regex: t.*
errors.deadletterqueue.topic.name: dead
consumer.override:
  security.protocol: SASL_PLAINTEXT
  sasl: {mechanism: PLAIN, username: u, password: p}
  auto.offset.reset: latest
`+table, Options{})
	equal(t, []any{c.Kafka.GroupID, c.TopicsPattern, c.DeadLetterTopic, c.Kafka.OffsetReset, c.Kafka.Consumer.Brokers, c.Kafka.Consumer.Username},
		[]any{"connect-n", "t.*", "dead", "latest", []string{"localhost:9092"}, "u"})
	equal(t, c.Kafka.Admin, c.Kafka.Consumer)

	c = clean(t, connect+"consumer.override.group.id: file"+table, Options{Sets: []string{"kafka.bootstrap.servers=k", "kafka.group.id=set"}})
	equal(t, []any{c.Kafka.GroupID, c.Kafka.Producer.Brokers}, []any{"set", []string{"k:9092"}})

	c, problems := Parse("f.yaml", []byte(connect+"errors.tolerance: all"+table), Options{})
	wantProblems(t, problems, "3: warning: errors.tolerance: …dropped")
	equal(t, c.Sink.IgnoreErrors, sink.IgnoreAll)
}

func TestConverters(t *testing.T) {
	const jsonClass = "value.converter: org.apache.kafka.connect.json.JsonConverter"
	urls := []string{"https://r"}
	for text, want := range map[string]Converter{
		jsonClass: {Format: "envelope"},
		jsonClass + "\nvalue.converter.schemas.enable: false":                      {Format: "json"},
		"value.converter.schemas.enable: false":                                    {Format: "json"},
		"kafka.value.converter: org.apache.kafka.connect.converters.LongConverter": {Format: "int64"},
		"kafka.schema.registry.url: https://u:p%40@r/":                             {"auto", &Registry{URLs: urls, Username: "u", Password: "p@"}},
		"schema.registry: {url: 'https://r', bearer.auth.token: t}":                {"auto", &Registry{URLs: urls, Token: "t"}},
		"key.converter.schema.registry.url: https://r":                             {Format: "auto"},
		`value.converter: io.confluent.connect.protobuf.ProtobufConverter
value.converter.schema.registry.url: https://r
value.converter.basic.auth: {credentials.source: USER_INFO, user.info: 'u:p:q'}`: {"registry", &Registry{URLs: urls, Username: "u", Password: "p:q"}},
	} {
		t.Run(text, func(t *testing.T) { equal(t, clean(t, text+withKafka+table, Options{}).Kafka.Value, want) })
	}
}

func TestPulsarURLs(t *testing.T) {
	for text, want := range map[string][]any{
		"serviceUrl: 'PULSAR://a:1,b:2/'":                              {"pulsar://a:1,b:2", "http://a:8080", false},
		"brokerServiceUrl: 'pulsar+ssl://[::1]:6651'":                  {"pulsar+ssl://[::1]:6651", "https://[::1]:8443", true},
		"serviceUrl: 'http://a:8080'":                                  {"http://a:8080", "http://a:8080", false},
		"serviceUrl: 'pulsar+ssl://a', webServiceUrl: 'https://b/api'": {"pulsar+ssl://a", "https://b/api", true},
	} {
		p := clean(t, "pulsar: {"+text+"}"+table, Options{}).Pulsar
		equal(t, []any{p.ServiceURL, p.AdminURL, p.TLS != nil}, want)
	}
}

func TestPulsarLogin(t *testing.T) {
	const (
		class       = "org.apache.pulsar.client.impl.auth."
		credentials = `{"client_id":"i","client_secret":"s","issuer_url":"https://issuer"}`
	)
	file := writeFile(t, "credentials", []byte(credentials))
	token := PulsarAuth{Method: "token", Token: "a.b"}
	basic := PulsarAuth{Method: "basic", Username: "u", Password: "p:q,r"}
	oauth := PulsarAuth{Method: "oauth2", IssuerURL: "https://issuer", Audience: "urn:a", ClientID: "i", ClientSecret: "s"}
	for _, c := range []struct {
		plugin, params string
		want           PulsarAuth
	}{
		{class + "AuthenticationToken", "token:a.b", token},
		{"token", "a.b", token},
		{"token", `'{"token":"a.b"}'`, token},
		{"token", "file://" + file, PulsarAuth{Method: "token", TokenFile: file}},
		{class + "AuthenticationBasic", "userId:u,password:p:q,r", basic},
		{"basic", `{"userId": u, "password": "p:q,r"}`, basic},
		{class + "oauth2.AuthenticationOAuth2", `'{"type":"client_credentials","audience":"urn:a","privateKey":"file://` + file + `"}'`, oauth},
		{"oauth2", "{audience: 'urn:a', privateKey: 'data:application/json;base64," + base64.StdEncoding.EncodeToString([]byte(credentials)) + "'}", oauth},
		{"oauth2", "{audience: 'urn:a', privateKey: 'data:application/json," + credentials + "'}", oauth},
		{class + "AuthenticationDisabled", "", PulsarAuth{}},
	} {
		equal(t, clean(t, "pulsar.authPlugin: "+c.plugin+"\npulsar.authParams: "+c.params+table, Options{}).Pulsar.Auth, c.want)
	}
}
