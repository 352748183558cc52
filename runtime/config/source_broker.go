package config

import (
	"slices"
	"strings"
	"time"

	"cqlflow/functions/source"
)

// batchOverhead is room in a Kafka batch for what a message's own size leaves out.
const batchOverhead = 16 << 10

func (l *loader) sourcePulsar() *Pulsar {
	l.passOver("tenant", "namespace") // which place a source under Pulsar IO
	p := &Pulsar{Guarantee: "ATLEAST_ONCE", Batching: l.flag("cdc.pulsarBatching")}
	if guarantee := l.text("processingGuarantees"); guarantee != p.Guarantee {
		l.fail("processingGuarantees", "cannot be %s: a source publishes every change at least once, and a repeat has the same eventId", guarantee)
	}
	if l.Hosted && l.number("parallelism") > 1 && l.text("cdc.role") != "merger" {
		l.fail("parallelism", "must be 1 unless cdc.role is merger: a reader has one node's log, and two cannot share a state directory")
	}
	l.pulsarConnection(p)
	return p
}

func (l *loader) sourceKafka() *Kafka {
	producer := l.kafkaScope("producer")
	if servers := producer.key("bootstrap.servers"); !l.given(servers) {
		l.fail(servers, "is required: only the consumer or the admin client has brokers")
	}
	l.excuse("a source has no converters; see cdc.format and schema.registry.url", "key.converter", "value.converter")
	l.excuse("a source always publishes to Kafka in batches", "cdc.pulsarBatching")
	k := &Kafka{
		Producer:        producer.client(nil),
		Compression:     "lz4",
		Linger:          time.Millisecond,
		MaxRequestBytes: l.number(producer.key("max.request.size")),
		BufferBytes:     l.number(producer.key("buffer.memory")),
	}
	k.Consumer, k.Admin = l.otherClient("consumer", k.Producer), l.otherClient("admin", k.Producer)
	l.kafkaScope("consumer").membership(k)
	if name := producer.key("compression.type"); l.given(name) {
		k.Compression = l.text(name)
	}
	if name := producer.key("linger.ms"); l.given(name) {
		k.Linger = l.duration(name)
	}
	if name := producer.key("acks"); !slices.Contains([]string{"all", "-1"}, strings.ToLower(l.text(name))) {
		l.fail(name, "must be all: a segment of the log is deleted once Kafka acknowledges it, and with less a broker's failure would lose changes")
	}
	if name := producer.key("enable.idempotence"); !l.flag(name) {
		l.fail(name, "must be true: without it, a retry could put a row's changes out of order")
	}
	producer.transactions(k)
	return k
}

func (s scope) transactions(k *Kafka) {
	on, id, timeout := s.key("transactional"), s.key("transactional.id"), s.key("transaction.timeout.ms")
	if k.Transactional = s.flag(on) || !s.given(on) && s.given(id); k.Transactional {
		k.TransactionalID, k.TransactionTimeout = s.text(id), s.duration(timeout)
	}
	s.excuse(on+" is not true", id, timeout)
}

// fitKafka completes the Kafka settings that depend on what the tables publish.
func (l *loader) fitKafka(k *Kafka, s *Source) {
	tables := slices.Clone(s.Named)
	if l.given("cdc.include") {
		tables = append(tables, source.Named{Capture: s.Discovered, Key: "cdc"})
	}
	registry := scope{l, []string{"schema.registry.", "schema.registry."}}.registry(k.Producer)
	k.Value = Converter{Format: "bytes", Registry: registry}
	limit := l.kafkaScope("producer").key("max.request.size")
	for _, table := range tables {
		if table.Format == "avro" {
			if k.Value.Format = "registry"; registry == nil {
				l.fail(l.inherited(table.Key, "format"), "is avro, which on Kafka needs schema.registry.url")
			}
		}
		if !l.given(limit) {
			k.MaxRequestBytes = max(k.MaxRequestBytes, table.MaxMessageBytes+batchOverhead)
		} else if table.MaxMessageBytes > k.MaxRequestBytes {
			l.fail(limit, "is less than %s, which is %d; raise the one or lower the other", l.inherited(table.Key, "maxMessageBytes"), table.MaxMessageBytes)
		}
	}
	k.Key = k.Value
}
