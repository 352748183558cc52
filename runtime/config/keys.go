package config

import (
	"slices"
	"time"
)

// A key is one row of the table that loading and the reference page both follow.
type key struct {
	// name may hold the placeholders <topic>, <keyspace> and <table>. A final .* stands for the
	// key and everything under it.
	name    string
	aliases []string // other whole names for the same key
	kind    kind
	def     string // as a user would write it
	doc     string // for a refused key, the reason

	choices  []string
	synonyms map[string]string // further spellings of the choices, in lower case
	min, max int64             // of a number or size; max 0 is the largest 32-bit integer
	unit     time.Duration     // of a duration given as a bare number; 0 demands a unit
	zeroOK   bool              // a duration may be 0

	secret bool
	// relaxes marks a security key that protects nothing, so that leaving it unused is no error.
	relaxes bool
	effect  effect
	only    direction // in place of its group's
}

// A direction is the kind of file that a key belongs in.
type direction uint8

const (
	unstated direction = iota
	sinks
	sources
	both
)

type kind uint8

const (
	kindText     kind = iota // string
	kindBool                 // bool
	kindInt                  // int
	kindSize                 // int, in bytes
	kindDuration             // time.Duration
	kindShare                // float64, from 0 to 1
	kindChoice               // string, spelled as in choices
	kindClass                // a choice that may be written as a Java class
	kindList                 // []string
	kindPatterns             // []*regexp.Regexp, each anchored
	kindMapping              // string, which may be written as a list
	kindFile                 // string: a path, or content
)

type effect uint8

const (
	applied  effect = iota
	inert           // draws a warning
	hostOnly        // Pulsar IO acts on it; standalone it draws a warning
	accepted        // passes in silence
	refused         // an error
)

// A group is one table of the reference page.
type group struct {
	id     string
	server server
	only   direction
	// scopes are the prefixes under which the keys exist, each as a setting of its own. The page
	// shows the first.
	scopes []string
	keys   []key
}

// A server is what a group of keys connects to.
type server uint8

const (
	noServer server = iota
	cassandraServer
	kafkaServer
	pulsarServer
	notifyServer
)

// groups is the whole table. Names with placeholders are tried in this order.
var groups = []group{
	{id: "inputs", only: sinks, keys: inputKeys},
	{id: "sink", only: sinks, keys: sinkKeys},
	{id: "codec", scopes: []string{"topic.<topic>.codec.", "route.codec."}, keys: codecKeys},
	{id: "table", only: sinks, scopes: []string{"topic.<topic>.<keyspace>.<table>.", "route."}, keys: tableKeys},
	{id: "route", only: sinks, keys: routeKeys},
	{id: "cdc", only: sources, scopes: []string{"cdc."}, keys: cdcKeys},
	{id: "capture", only: sources, scopes: []string{"cdc.", "topic.<topic>.<keyspace>.<table>."}, keys: captureKeys},
	{id: "cassandra", server: cassandraServer, keys: cassandraKeys},
	{id: "driver", server: cassandraServer, scopes: []string{driver}, keys: driverKeys},
	{id: "pulsar", server: pulsarServer, scopes: []string{"pulsar."}, keys: pulsarKeys},
	{id: "pulsar-io", keys: pulsarIOKeys},
	{id: "pulsar-io-sink", only: sinks, keys: pulsarIOSinkKeys},
	{id: "pulsar-io-source", only: sources, keys: pulsarIOSourceKeys},
	{id: "kafka", server: kafkaServer, scopes: kafkaScopes, keys: kafkaClientKeys},
	{id: "kafka-ssl", server: kafkaServer, scopes: slices.Concat(kafkaScopes, registryScopes), keys: kafkaSSLKeys},
	{id: "kafka-consumer", only: sinks, server: kafkaServer, scopes: []string{"kafka.", "kafka.consumer."}, keys: kafkaConsumerKeys},
	{id: "kafka-producer", server: kafkaServer, scopes: []string{"kafka.", "kafka.producer."}, keys: kafkaProducerKeys},
	{id: "kafka-publisher", only: sources, server: kafkaServer, scopes: []string{"kafka.", "kafka.producer."}, keys: kafkaPublisherKeys},
	{id: "converters", only: sinks, server: kafkaServer, keys: converterKeys},
	{id: "registry", server: kafkaServer, scopes: registryScopes, keys: registryKeys},
	{id: "connect", only: sinks, keys: connectKeys},
	{id: "process", keys: processKeys},
	{id: "notify", server: notifyServer, keys: notifyKeys},
}

// prefixAliases gives the other ways to start a name.
var prefixAliases = map[string][]string{
	"kafka.consumer.":                         {"consumer.override."},
	"kafka.producer.":                         {"producer.override."},
	"kafka.admin.":                            {"admin.override."},
	"key.converter":                           {"kafka.key.converter"},
	"value.converter":                         {"kafka.value.converter"},
	"schema.registry.":                        {"kafka.schema.registry."},
	"schema.registry.basic.":                  {"basic.", "kafka.basic."},
	"schema.registry.bearer.":                 {"bearer.", "kafka.bearer."},
	"key.converter.schema.registry.basic.":    {"key.converter.basic.", "kafka.key.converter.basic."},
	"key.converter.schema.registry.bearer.":   {"key.converter.bearer.", "kafka.key.converter.bearer."},
	"value.converter.schema.registry.basic.":  {"value.converter.basic.", "kafka.value.converter.basic."},
	"value.converter.schema.registry.bearer.": {"value.converter.bearer.", "kafka.value.converter.bearer."},
}

const (
	noKerberos  = "Kerberos (GSSAPI) is not supported; log in with a password or a client certificate"
	noJavaClass = "a Java class cannot run here"
)

func (g *group) prefixes() []string {
	if g.scopes == nil {
		return []string{""}
	}
	return g.scopes
}
