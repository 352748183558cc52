// Package config loads and checks a configuration file.
package config

import (
	"crypto/tls"
	"log/slog"
	"net/mail"
	"time"

	"cqlflow/functions"
	"cqlflow/functions/sink"
	"cqlflow/functions/source"
)

// A Config is one loaded file.
type Config struct {
	Name string

	Inputs        []string // topics, as written
	TopicsPattern string   // a regular expression over whole topic names, or empty
	// DeadLetterTopic is a sink's, and empty when there is none. A source's is in Source.
	DeadLetterTopic string

	Cassandra Cassandra
	Kafka     *Kafka        // exactly one of Kafka
	Pulsar    *Pulsar       // and Pulsar is set
	Sink      sink.Settings // of a source, only Retry is set
	Source    *Source       // nil for a sink

	HTTP HTTP
	Log  Log
	Ops  Ops

	places           places
	cassandraInvalid bool
}

// Source is what the cdc section and the table sections say.
type Source struct {
	source.Settings
	Directory, StateDirectory string
	Read                      string // "early", "durable" or "immediate"
	SkipDamage                bool
	FailoverPolicy            string // "BACKLOG", "FULL_SNAPSHOT" or "NONE"
	BackfillRate              int    // rows a second; 0 for no limit

	Dedup         string // "auto", "none", "primary" or "merge"
	Reads, Merges bool   // the role
	Readers       int    // how many should be alive; 0 for one to each node of the datacenter
	// Exchange's Retention is dedupWindow.
	Exchange      functions.ExchangeSpec
	DedupMemory   int
	ReorderWindow time.Duration
}

// Cassandra is how to reach the database.
type Cassandra struct {
	ContactPoints      []string // host:port
	LocalDC            string   // empty if not given
	Username           string
	Password           Secret
	TLS                *tls.Config // nil for plain text; the dialer sets ServerName
	Astra              *Astra      // replaces ContactPoints, LocalDC and TLS
	Compression        string      // "none", "lz4" or "snappy"
	ConnectionsPerNode int
	RequestTimeout     time.Duration
	ConnectTimeout     time.Duration
	KeepAlive          time.Duration // of TCP; 0 for the system's default, negative for none
	SerialConsistency  string        // "SERIAL" or "LOCAL_SERIAL"
}

// Astra is the content of a secure connect bundle.
type Astra struct {
	MetadataAddress string      // host:port
	TLS             *tls.Config // the bundle's CA and client identity
}

// Kafka is how to reach Kafka. The three clients differ by their prefixed keys. A source's Consumer
// is its merger's, and its converters say only where Avro schemas are registered.
type Kafka struct {
	Consumer, Producer, Admin KafkaClient

	GroupID, GroupInstanceID string
	OffsetReset              string   // "earliest", "latest" or "none"
	ReadCommitted            bool     // isolation.level
	Assignors                []string // of "cooperative-sticky", "sticky", "range" and "roundrobin"
	SessionTimeout           time.Duration
	HeartbeatInterval        time.Duration
	RebalanceTimeout         time.Duration // max.poll.interval.ms
	CommitInterval           time.Duration // auto.commit.interval.ms
	FetchMaxWait             time.Duration
	FetchMinBytes            int
	FetchMaxBytes            int
	PartitionFetchMaxBytes   int
	Rack                     string

	Compression     string // "none", "gzip", "snappy", "lz4" or "zstd"
	Linger          time.Duration
	MaxRequestBytes int

	// The rest of the producer's settings are a source's alone.
	BufferBytes        int // buffer.memory
	Transactional      bool
	TransactionalID    string // empty for one that is kept in the state directory
	TransactionTimeout time.Duration

	Key, Value Converter
}

// KafkaClient is one client's connection.
type KafkaClient struct {
	Brokers        []string
	ClientID       string
	TLS            *tls.Config // nil for plain text; the dialer sets ServerName
	SASLMechanism  string      // "", "PLAIN", "SCRAM-SHA-256" or "SCRAM-SHA-512"
	Username       string
	Password       Secret
	RequestTimeout time.Duration
	MetadataMaxAge time.Duration
}

// A Converter says how Kafka keys or values are encoded.
type Converter struct {
	// Format is one of:
	//
	//	auto      no converter is named: as registry if there is one and the payload has its
	//	          framing, else an envelope if it is one, else as bytes
	//	bytes     no schema
	//	string    text
	//	json      JSON
	//	envelope  Kafka Connect's {"schema": ..., "payload": ...}
	//	registry  Avro, JSON Schema or Protobuf, framed the Confluent way
	//	boolean, int16, int32, int64, float32, float64
	Format   string
	Registry *Registry // nil if there is none
}

// Registry is how to reach a Confluent-compatible schema registry.
type Registry struct {
	URLs     []string // without user information
	Username string
	Password Secret
	Token    Secret      // a bearer token
	TLS      *tls.Config // nil for the system's roots
}

// Pulsar is how to reach Pulsar and subscribe.
type Pulsar struct {
	ServiceURL, AdminURL string
	ListenerName         string
	OperationTimeout     time.Duration
	ConnectionTimeout    time.Duration
	KeepAliveInterval    time.Duration

	// TLS holds the trusted roots, the name check and any client certificate. It is nil unless
	// a URL asks for TLS.
	TLS  *tls.Config
	Auth PulsarAuth

	Subscription      string
	SubscriptionType  string // "Failover", "Key_Shared" or "Shared"
	StartAtLatest     bool   // where a new subscription starts
	Guarantee         string // "ATLEAST_ONCE", "ATMOST_ONCE" or "EFFECTIVELY_ONCE"
	ReceiverQueueSize int    // 0 if not given
	NackDelay         time.Duration
	DiscoveryInterval time.Duration // how often new topics and partitions are looked for

	Batching bool // of a source's changes
}

// PulsarAuth is one way to log in to Pulsar.
type PulsarAuth struct {
	Method string // "", "token", "tls", "basic" or "oauth2"

	Token     Secret
	TokenFile string // read again on each use, so that it can be rotated

	Username string
	Password Secret

	IssuerURL, Audience, Scope, ClientID string
	ClientSecret                         Secret
}

// HTTP is where health is served.
type HTTP struct {
	Address  string // empty when off
	Explicit bool   // the user chose it, so a busy port is an error
}

// Log is how to log.
type Log struct {
	JSON  bool
	Level slog.Level
}

// Ops is what a standalone process does about a pipeline in trouble.
type Ops struct {
	RestartAttempts int
	Webhook         Secret // a URL, or empty
	SMTP            *SMTP  // nil for none
}

// SMTP is where mail is sent.
type SMTP struct {
	Address  string // host:port
	Security string // "starttls", "tls" or "none"
	Username string
	Password Secret
	From     *mail.Address
	To       []*mail.Address
}
