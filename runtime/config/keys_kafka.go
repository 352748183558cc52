package config

import (
	"math"
	"time"
)

const (
	neverGivenUp   = "a message is sent until the broker has it"
	byPartitionKey = "the table's partition key picks the Kafka partition, which keeps its changes in order"
	inRESTReply    = "Part of the Connect REST API's reply"
	noSMT          = "single message transforms are Java classes, which cannot run here; use expressions in the mapping, filter and deleteWhen"
)

var (
	kafkaScopes    = []string{"kafka.", "kafka.consumer.", "kafka.producer.", "kafka.admin."}
	registryScopes = []string{"schema.registry.", "key.converter.schema.registry.", "value.converter.schema.registry."}

	converterFormats = []string{"auto", "bytes", "string", "json", "envelope", "registry", "boolean", "int16", "int32", "int64", "float32", "float64"}
	converterClasses = map[string]string{
		"bytearrayconverter": "bytes", "stringconverter": "string", "jsonconverter": jsonConverter,
		"avroconverter": "registry", "protobufconverter": "registry", "jsonschemaconverter": "registry",
		"avro": "registry", "protobuf": "registry", "booleanconverter": "boolean",
		"shortconverter": "int16", "integerconverter": "int32", "longconverter": "int64",
		"floatconverter": "float32", "doubleconverter": "float64",
	}
)

// jsonConverter is the one converter whose format another key decides.
const jsonConverter = "JsonConverter"

var kafkaClientKeys = []key{
	{name: "bootstrap.servers", kind: kindList, def: "localhost:9092", doc: "Brokers, as `host:port`. Setting it chooses Kafka; the default serves Kafka Connect files"},
	{name: "client.id", def: "cqlflow", doc: "How the client names itself to brokers"},
	{name: "request.timeout.ms", kind: kindDuration, def: "30000", unit: time.Millisecond, doc: "How long to wait for a reply"},
	{name: "metadata.max.age.ms", kind: kindDuration, def: "5000", unit: time.Millisecond, doc: "How often the client refreshes its metadata. A consumer looks for new topics and partitions every 2 s regardless"},
	{name: "security.protocol", kind: kindChoice, def: "PLAINTEXT", choices: []string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}, doc: "Whether to use TLS, and whether to log in"},
	{name: "sasl.mechanism", aliases: []string{"kafka.sasl.mechanisms"}, kind: kindChoice, choices: []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}, doc: "Required with SASL"},
	{name: "sasl.jaas.config", secret: true, doc: "A `PlainLoginModule` or `ScramLoginModule` entry with `username` and `password`"},
	{name: "sasl.username", doc: "In place of `sasl.jaas.config`"},
	{name: "sasl.password", secret: true, doc: "Its password"},
	{name: "sasl.kerberos.*", effect: refused, doc: noKerberos},
	{name: "sasl.client.callback.handler.class", effect: refused, doc: noJavaClass},
	{name: "sasl.login.callback.handler.class", effect: refused, doc: noJavaClass},
	{name: "interceptor.classes", effect: refused, doc: noJavaClass},
}

var kafkaSSLKeys = []key{
	{name: "ssl.truststore.location", aliases: []string{"kafka.ssl.ca.location"}, kind: kindFile, doc: "Trusted certificates, in place of the system's"},
	{name: "ssl.truststore.certificates", kind: kindFile, doc: "The same, as PEM text"},
	{name: "ssl.truststore.password", secret: true, doc: "Of the trust store"},
	{name: "ssl.keystore.location", kind: kindFile, secret: true, doc: "The client's private key and certificate"},
	{name: "ssl.keystore.password", secret: true, doc: "Of the key store"},
	{name: "ssl.keystore.certificate.chain", aliases: []string{"kafka.ssl.certificate.location"}, kind: kindFile, doc: "The client's certificate chain as PEM, in place of a key store"},
	{name: "ssl.keystore.key", aliases: []string{"kafka.ssl.key.location"}, kind: kindFile, secret: true, doc: "Its private key"},
	{name: "ssl.key.password", secret: true, doc: "Of the private key, if it differs from the store's"},
	{name: "ssl.endpoint.identification.algorithm", kind: kindChoice, def: "https", choices: []string{"https", "none"}, synonyms: map[string]string{"": "none"}, relaxes: true,
		doc: "`none` or `''` skips the check of the name in the server's certificate. Its chain is checked regardless"},
	{name: "ssl.cipher.suites", kind: kindList, doc: "The suites to allow, by their Java names"},
	{name: "ssl.enabled.protocols", kind: kindList, doc: "Of `TLSv1.2` and `TLSv1.3`"},
	{name: "ssl.protocol", kind: kindChoice, def: "TLSv1.3", choices: []string{"TLSv1.2", "TLSv1.3"}, synonyms: map[string]string{"tls": "TLSv1.3"}, relaxes: true, doc: "The latest version to use"},
	{name: "ssl.truststore.type", kind: kindChoice, choices: storeTypes, effect: accepted, doc: storeTypeDoc},
	{name: "ssl.keystore.type", kind: kindChoice, choices: storeTypes, effect: accepted, doc: storeTypeDoc},
}

var kafkaConsumerKeys = []key{
	{name: "group.id", doc: "Defaults to `name`, or `connect-<name>` for a Kafka Connect file"},
	{name: "group.instance.id", only: both, doc: "Makes this process a static member of the group"},
	{name: "auto.offset.reset", kind: kindChoice, def: "earliest", choices: []string{"earliest", "latest", "none"}, doc: "Where to start without a committed offset"},
	{name: "isolation.level", kind: kindChoice, def: "read_committed", choices: []string{"read_committed", "read_uncommitted"}, doc: "Whether to read records of open and aborted transactions"},
	{name: "partition.assignment.strategy", only: both, kind: kindList, def: "cooperative-sticky, range", doc: "Of `cooperative-sticky`, `sticky`, `range` and `roundrobin`, or Kafka's classes for them"},
	{name: "session.timeout.ms", only: both, kind: kindDuration, def: "10000", unit: time.Millisecond, doc: "How long a silent member keeps its partitions"},
	{name: "heartbeat.interval.ms", only: both, kind: kindDuration, def: "3000", unit: time.Millisecond, doc: "Unless given, at most a third of the session timeout"},
	{name: "max.poll.interval.ms", only: both, kind: kindDuration, def: "300000", unit: time.Millisecond, doc: "How long a rebalance waits for a member"},
	{name: "auto.commit.interval.ms", only: both, kind: kindDuration, def: "200", unit: time.Millisecond, doc: "How often the offsets of written records are committed"},
	{name: "fetch.max.wait.ms", only: both, kind: kindDuration, def: "500", unit: time.Millisecond, doc: "How long a broker may wait for `fetch.min.bytes`"},
	{name: "fetch.min.bytes", only: both, kind: kindSize, def: "1", min: 1, doc: "The least that a fetch waits for"},
	{name: "fetch.max.bytes", only: both, kind: kindSize, def: "4MiB", min: 1, doc: "The most that one fetch asks for"},
	{name: "max.partition.fetch.bytes", only: both, kind: kindSize, def: "1MiB", min: 1, doc: "Likewise, for one partition"},
	{name: "client.rack", only: both, doc: "Fetch from replicas in this rack"},
	{name: "enable.auto.commit", kind: kindBool, def: "false", effect: inert, doc: "an offset is committed only once its record is written"},
	{name: "max.poll.records", kind: kindInt, effect: inert, doc: "intake is bounded by maxBufferedBytes"},
}

var kafkaProducerKeys = []key{
	{name: "compression.type", kind: kindChoice, def: "none", choices: []string{"none", "gzip", "snappy", "lz4", "zstd"}, doc: "Of each batch. A source's default is `lz4`"},
	{name: "linger.ms", kind: kindDuration, def: "5", unit: time.Millisecond, zeroOK: true, doc: "How long to gather a batch. A source's default is 1"},
	{name: "max.request.size", kind: kindSize, def: "1MiB", min: 1024, doc: "The largest batch, and so the largest message. A source's default grows to fit `maxMessageBytes`"},
	{name: "acks", def: "all", effect: inert, doc: "every in-sync replica must store a message, and a source refuses less"},
	{name: "enable.idempotence", kind: kindBool, def: "true", effect: inert, doc: "the producer is always idempotent, and a source refuses `false`"},
}

var kafkaPublisherKeys = []key{
	{name: "buffer.memory", kind: kindSize, def: "32MiB", min: 1 << 16, max: math.MaxInt, doc: "Memory for messages that the broker has not acknowledged. When it is full, reading waits"},
	{name: "transactional", kind: kindBool, def: "false", doc: "Commit each mutation's messages, and a merger's offsets, together, for `read_committed` consumers"},
	{name: "transactional.id", doc: "Implies `transactional`. Each node's source needs its own; the default is made from `name` and kept in the state directory. A merger adds a suffix of its own"},
	{name: "transaction.timeout.ms", kind: kindDuration, def: "60000", unit: time.Millisecond, doc: "How long the broker leaves a transaction open. One that times out is sent again. A merger starts with `session.timeout.ms`, and goes up to this if it must"},
	{name: "batch.size", kind: kindSize, effect: inert, doc: "a batch holds whatever is waiting, up to max.request.size"},
	{name: "max.in.flight.requests.per.connection", kind: kindInt, def: "5", min: 1, max: 5, effect: inert, doc: "up to 5 requests are in flight, the most that keeps messages in order"},
	{name: "retries", kind: kindInt, def: "2147483647", effect: inert, doc: neverGivenUp},
	{name: "delivery.timeout.ms", kind: kindInt, effect: inert, doc: neverGivenUp},
	{name: "max.block.ms", kind: kindInt, max: math.MaxInt, effect: inert, doc: neverGivenUp},
	{name: "key.serializer", effect: inert, doc: "cdc.format decides how keys are encoded"},
	{name: "value.serializer", effect: inert, doc: "cdc.format decides how values are encoded"},
	{name: "partitioner.class", effect: refused, doc: byPartitionKey},
	{name: "partitioner.ignore.keys", def: "false", effect: refused, doc: byPartitionKey},
}

var converterKeys = []key{
	{name: "key.converter", kind: kindClass, def: "auto", choices: converterFormats, synonyms: converterClasses, doc: "How keys are encoded; Kafka's and Confluent's converter classes work too"},
	{name: "value.converter", kind: kindClass, def: "auto", choices: converterFormats, synonyms: converterClasses, doc: "Likewise for values"},
	{name: "key.converter.schemas.enable", kind: kindBool, def: "true", doc: "Whether `JsonConverter` means `envelope` or `json`"},
	{name: "value.converter.schemas.enable", kind: kindBool, def: "true", doc: "Likewise for values"},
	{name: "header.converter", kind: kindClass, choices: []string{"SimpleHeaderConverter", "StringConverter"}, effect: accepted, doc: "Headers are read as text"},
}

var registryKeys = []key{
	{name: "url", kind: kindList, doc: "One or more `http://` or `https://` URLs, which may hold `user:password@`"},
	{name: "basic.auth.user.info", secret: true, doc: "`user:password`"},
	{name: "basic.auth.credentials.source", kind: kindChoice, choices: []string{"URL", "USER_INFO", "SASL_INHERIT"}, doc: "Optional, but for `SASL_INHERIT`, which uses the consumer's login"},
	{name: "bearer.auth.token", secret: true, doc: "A bearer token"},
	{name: "bearer.auth.credentials.source", kind: kindChoice, choices: []string{"STATIC_TOKEN"}, doc: "Optional"},
}

var connectKeys = []key{
	{name: "connector.class", doc: "The DataStax Kafka sink's class makes this a Kafka Connect file"},
	{name: "errors.tolerance", kind: kindChoice, choices: []string{"none", "all"}, doc: "`all` means `ignoreErrors: All` unless that key or a dead-letter topic is set"},
	{name: "tasks.max", kind: kindInt, min: 1, effect: inert, doc: "start more processes to share the work"},
	{name: "errors.deadletterqueue.context.headers.enable", kind: kindBool, def: "true", effect: inert, doc: "dead letters always carry the cqlflow-* headers"},
	{name: "errors.deadletterqueue.topic.replication.factor", effect: inert, doc: "the broker's default applies; create the topic first to choose another"},
	{name: "errors.log.*", effect: inert, doc: "errors are always logged, without their payloads"},
	{name: "errors.retry.*", effect: inert, doc: "see retry.initialInterval, retry.maxInterval and retry.maxRetries"},
	{name: "config.action.reload", effect: inert, doc: "references are read once, at start"},
	{name: "transforms.*", effect: refused, doc: noSMT},
	{name: "predicates.*", effect: refused, doc: noSMT},
	{name: "tasks", effect: accepted, doc: inRESTReply},
	{name: "type", effect: accepted, doc: inRESTReply},
}
