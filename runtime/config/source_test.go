package config

import (
	"fmt"
	"testing"
	"time"

	"cqlflow/functions"
	"cqlflow/functions/source"
)

const (
	directories = "\ncdc.directory: /raw\ncdc.stateDirectory: /state\n"
	// captured is the least that a source's file needs.
	captured = directories + "topic.t.ks.tb: {}\n"
)

func TestSourceDefaults(t *testing.T) {
	c := clean(t, withKafka+directories+`cdc.include: shop\..*`, Options{})
	s, k := c.Source, c.Kafka
	equal(t, s.Discovered, source.Capture{Content: "row", Format: "json", Tombstones: true, Backfill: true, MaxMessageBytes: 980000, Formats: s.Discovered.Formats})
	equal(t, []any{s.Directory, s.StateDirectory, s.Read, s.SkipDamage, s.FailoverPolicy, s.TopicTemplate, s.DDLTopic, s.Discovered.Formats != nil},
		[]any{"/raw", "/state", "early", false, "BACKLOG", "%PREFIX%.%KEYSPACE%.%TABLE%", "%PREFIX%.ddl", true})
	equal(t, s.Topics, functions.TopicSpec{Create: true, Partitions: 1, Config: map[string]string{}})
	equal(t, []any{s.Retry, c.Sink.Retry.MaxRetries}, []any{c.Sink.Retry, -1})
	equal(t, []any{k.Compression, k.Linger, k.BufferBytes, k.MaxRequestBytes, k.Transactional, k.Admin.Brokers},
		[]any{"lz4", time.Millisecond, 32 << 20, 1 << 20, false, []string{"k:9092"}})
	equal(t, clean(t, table, Options{}).Source, (*Source)(nil))
}

func TestSourceKeys(t *testing.T) {
	c := clean(t, `
configs:
  kafka.producer: {bootstrap.servers: k, acks: -1, linger.ms: 0, compression.type: none, transactional.id: n1, buffer.memory: 1MiB}
  schema.registry.url: http://r
  deadLetterTopic: dead
  cdc:
    directory: /raw
    stateDirectory: /raw-state
    topicTemplate: '%keyspace%-%TABLE%'
    ddlTopic: false
    rename: {shop: store, shop.Orders: sales, other: {'"Items"': goods}}
    topicConfig: {cleanup.policy: [compact, delete], retention: {ms: -1}}
    partitions: 6
    replicationFactor: 3
    onDamage: skip
    failoverPolicy: none
    backfill: no
    dedup: NONE
    role: both
    format: AVRO
    mapping: key.id=id
    net: 2s
  topic:
    a:
      codec.timeZone: Asia/Tokyo
      shop:
        orders: {content: change, operations: [Insert, delete], net: 0, maxMessageBytes: 2MiB, onOversize: truncate, columns: 'a, B'}
        items:
`, Options{Sets: []string{"cdc.net=3s"}, Environ: []string{"CQLFLOW_CFG_TOPIC_A_SHOP_ITEMS_FORMAT=json"}})
	s, k := c.Source, c.Kafka
	equal(t, s.Rename, map[string]string{"shop": "store", "shop.Orders": "sales", "other.Items": "goods"})
	equal(t, s.Topics, functions.TopicSpec{Create: true, Partitions: 6, ReplicationFactor: 3, Config: map[string]string{"cleanup.policy": "compact,delete", "retention.ms": "-1"}})
	equal(t, []any{s.TopicTemplate, s.DDLTopic, s.DeadLetterTopic, s.SkipDamage, s.FailoverPolicy}, []any{"%KEYSPACE%-%TABLE%", "", "dead", true, "NONE"})
	orders, items := s.Named[0], s.Named[1]
	equal(t, orders.Capture, source.Capture{
		Content: "change", Format: "avro", Columns: []string{"a", "B"}, Operations: []string{"insert", "delete"},
		Tombstones: true, MaxMessageBytes: 2 << 20, Truncate: true, Formats: orders.Formats,
	})
	equal(t, []any{items.Key, items.Format, items.Mapping, items.Net, items.Formats.Zone.String()}, []any{"topic.a.shop.items", "json", "key.id=id", 3 * time.Second, "Asia/Tokyo"})
	equal(t, []any{k.Compression, k.Linger, k.Transactional, k.TransactionalID, k.TransactionTimeout, k.MaxRequestBytes > 2<<20, k.Value.Format, k.Value.Registry.URLs},
		[]any{"none", time.Duration(0), true, "n1", time.Minute, true, "registry", []string{"http://r"}})
}

func TestEmptySectionsNameTheirTables(t *testing.T) {
	for text, want := range map[string]string{
		"topic: {t: {ks: {a: , b: {}, c: '', d: {content: }}}}": "[{t ks a} {t ks b} {t ks c} {t ks d}]",
		"topic.x.y.ks.a:":                                  "[{x.y ks a}]",
		"topic: {x.y: {ks: {content: , codec: }}}":         "[{x.y ks content} {x.y ks codec}]",
		"topic: {x.y: {codec: , ks.a: {filter: }}}":        "[{x.y ks a}]",
		`topic: {t: {codec: {unit: }, ks: {'"A"': }}}`:     "[{t ks A}]",
		"topic: {acme/cdc/t: {ks: {a: }}, u: {ks: {a: }}}": "[{acme/cdc/t ks a} {u ks a}]",
	} {
		var got []tableSection
		for _, named := range clean(t, text+directories, Options{}).Source.Named {
			got = append(got, tableSection{named.Topic, named.Keyspace, named.Table})
		}
		equal(t, fmt.Sprint(got), want)
	}
	c, problems := Parse("f.properties", []byte("cdc.directory=/r\ncdc.stateDirectory=/s\ntopic.t.ks.a=\n"), Options{Sets: []string{"topic.t.ks.b="}})
	wantProblems(t, problems)
	equal(t, []any{len(c.Source.Named), c.Problem("topic.t.ks.a.columns", "", false).Line}, []any{2, 3})
}

func TestIncludeAndExclude(t *testing.T) {
	for _, include := range []string{`['[a-z]{1,4}\.t[0-9,]', 'x\.a|y\.b']`, `'[a-z]{1,4}\.t[0-9,], x\.a|y\.b'`, `'[[a-z]{1,4}\.t[0-9], x\.a|y\.b]'`} {
		s := clean(t, "cdc.include: "+include+"\ncdc.exclude: '[a-z]+\\.t[9]'"+directories, Options{}).Source
		equal(t, []bool{s.Wants("shop", "t1"), s.Wants("x", "a"), s.Wants("y", "b"), s.Wants("shops", "t1"), s.Wants("x", "ab"), s.Wants("shop", "t9")},
			[]bool{true, true, true, false, false, false})
	}
}

func TestSourceProblems(t *testing.T) {
	for text, want := range map[string]string{
		"cdc.incldue: a":                     "1: cdc.incldue: unknown key; did you mean cdc.include?",
		"cdc.deadLetterTopic: a":             "1: cdc.deadLetterTopic: unknown key; did you mean deadLetterTopic?",
		"ddlTopic: a":                        "1: ddlTopic: unknown key; did you mean cdc.ddlTopic?",
		"topic.t.ks.tb.contnet: row":         "1: topic.t.ks.tb.contnet: unknown key; did you mean topic.t.ks.tb.content?",
		"topic.t.ks.tb.ttl: 5":               "1: topic.t.ks.tb.ttl: is a sink's key",
		"topic.u.ks:":                        "1: topic.u.ks: names no table",
		"cdc.include: [a, '*.b']":            `1: cdc.include: …holds "*.b", which is not a regular expression`,
		"cdc.operations: upsert":             `1: cdc.operations: "upsert" is not one of`,
		"cdc.topicTemplate: '%KS%.%TABLE%'":  "1: cdc.topicTemplate: …has a placeholder other than",
		"cdc.rename: a=b":                    "1: cdc.rename: takes a map",
		"cdc.rename.a.b.c: d":                "1: cdc.rename.a.b.c: is not a keyspace",
		"cdc.net: 5":                         "1: cdc.net: …is not a duration",
		"cdc: {content: change, mapping: a}": "1: cdc.mapping: shapes rows",
		"deadLetterTopic: public/default/t":  "1: deadLetterTopic: …is also the topic of ks.tb",
		"processingGuarantees: ATMOST_ONCE":  "1: processingGuarantees: cannot be",

		"cdc.format: avro" + withKafka:                               "1: cdc.format: …needs schema.registry.url",
		"kafka.acks: 1" + withKafka:                                  "1: kafka.acks: must be all",
		"kafka.producer.enable.idempotence: false" + withKafka:       "1: kafka.producer.enable.idempotence: must be true",
		"kafka.max.in.flight.requests.per.connection: 6" + withKafka: "1: …the most is 5",
		"kafka.partitioner.class: a.B" + withKafka:                   "1: kafka.partitioner.class: the table's partition key",
		"kafka.max.request.size: 64KiB" + withKafka:                  "1: kafka.max.request.size: is less than cdc.maxMessageBytes",
		"kafka.consumer.sasl.password: " + canary + withKafka:        "1: …kafka.security.protocol is PLAINTEXT",
		"topic.a/b.ks.tb: {}" + withKafka:                            "1: …is not a Kafka topic's name",
	} {
		_, problems := Parse("f.yaml", []byte(text+captured), Options{})
		if wantProblems(t, problems, want); !problems.Fatal() {
			t.Errorf("%q is only a warning", text)
		}
	}
	_, problems := Parse("f.yaml", []byte("cdc:"), Options{})
	wantProblems(t, problems, "1: cdc.directory: is required", "1: cdc.stateDirectory: is required", "1: cdc: no table is configured")
	_, problems = Parse("f.yaml", []byte("cdc: {directory: /raw, stateDirectory: /raw/state, include: a}"), Options{})
	wantProblems(t, problems, "1: cdc.stateDirectory: cannot be in cdc.directory")
}

func TestSourceWarnings(t *testing.T) {
	for text, want := range map[string]string{
		"inputs: [a]":                     "1: …inputs: is a sink's key",
		"kafka.group.id: g" + withKafka:   "1: …kafka.group.id: is a sink's key",
		"cdc.exclude: a":                  "1: …cdc.include is not set",
		"cdc.topicConfig.segment.ms: 1":   "1: …follows the policies of its namespace",
		"kafka.retries: 0" + withKafka:    "1: …sent until the broker has it",
		"kafka.transactional: true":       "1: …this source publishes to Pulsar",
		"topicName: out":                  "1: …topicName: has no effect here",
		"topic.other.codec.unit: SECONDS": "1: …no table section",
	} {
		_, problems := Parse("f.yaml", []byte(text+captured), Options{})
		if wantProblems(t, problems, want); problems.Fatal() {
			t.Errorf("%q is an error", text)
		}
	}
}

func TestSourceKeysLeaveASinkASink(t *testing.T) {
	c, problems := Parse("f.yaml", []byte("topic.t.ks.tb.content: row"+table), Options{Sets: []string{"cdc.read=durable"}, Environ: []string{"CQLFLOW_CFG_CDC_DIRECTORY=/raw"}})
	wantProblems(t, problems, "--set…cdc.read: is a source's key", "1: topic.t.ks.tb.content: is a source's key")
	equal(t, []any{c.Source == nil, problems[0].Warning, problems[1].Warning}, []any{true, true, false})
	_, problems = Parse("f.yaml", []byte("cbc.directory: /raw"+table), Options{})
	wantProblems(t, problems, "1: cbc.directory: unknown key; did you mean cdc.directory?")
}

func TestHostedSource(t *testing.T) {
	clean(t, "topicName: out\nbatchBuilder: KEY_BASED\nsourceType: cqlflow\narchive: a.nar\ntenant: acme\nparallelism: 1"+captured, Options{Hosted: true})
	_, problems := Parse("f.yaml", []byte("parallelism: 2\nproducerConfig.cryptoConfig.encryptionKeys: k\ntopic.u.ks: {}"+captured), Options{Hosted: true})
	wantProblems(t, problems, "1: parallelism: must be 1", "2: …encrypted messages are not supported", "3: topic.u.ks: …Pulsar IO drops nulls")
}

func TestReplicaKeys(t *testing.T) {
	s := clean(t, "name: shop\nconfigs:\n  cdc: {directory: /raw, stateDirectory: /state, include: a, partitions: 4}", Options{}).Source
	equal(t, []any{s.Dedup, s.Reads, s.Merges, s.Readers, s.DedupMemory, s.ReorderWindow}, []any{"auto", true, true, 0, 24 << 20, time.Duration(0)})
	equal(t, s.Exchange, functions.ExchangeSpec{
		Topic: functions.TopicSpec{Name: "shop-events", Create: true, Partitions: 4}, Group: "shop-merge", Retention: 10 * time.Minute,
	})

	s = clean(t, withKafka+`
cdc: {role: Merger, include: a, eventsTopic: e, eventsGroupId: g, eventsTopicPartitions: 9, eventsTopicReplicationFactor: 3, dedupWindow: 1h}`, Options{}).Source
	equal(t, []any{s.Dedup, s.Reads, s.Merges, s.Directory}, []any{"merge", false, true, ""})
	equal(t, s.Exchange, functions.ExchangeSpec{
		Topic: functions.TopicSpec{Name: "e", Create: true, Partitions: 9, ReplicationFactor: 3}, Group: "g", Retention: time.Hour,
	})
	clean(t, "parallelism: 3\ncdc.role: merger"+captured, Options{Hosted: true})

	for text, want := range map[string]string{
		"cdc: {role: reader, dedup: primary}": "1: cdc.role: must be both",
		"cdc: {dedup: none, dedupWindow: 1m}": "1: warning: cdc.dedupWindow: …cdc.dedup is none",
		"cdc.eventsTopic: t":                  "1: cdc.eventsTopic: …is also the topic of ks.tb",
		"cdc.eventsTopic: a/b" + withKafka:    "1: cdc.eventsTopic: …is not a Kafka topic's name",
	} {
		_, problems := Parse("f.yaml", []byte(text+captured), Options{})
		wantProblems(t, problems, want)
	}
}
