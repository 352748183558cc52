package functions

import (
	"context"

	"cqlflow/mapping"
)

// A Publisher sends new messages to any topic. One goroutine calls it.
type Publisher interface {
	// Topic makes a topic ready to publish to, creating it if it is missing and the spec allows.
	// It waits out outages, so an error is ctx's or is permanent.
	Topic(ctx context.Context, spec TopicSpec) (Topic, error)

	// Publish sends messages that belong together. Each broker partition stores its messages in the
	// order of the calls, and where the broker has transactions and they are on, one call's messages
	// commit together. It blocks while too many bytes are in flight, and waits out outages of the
	// broker and of a schema registry, so an error is ctx's or is permanent.
	//
	// The slice is free again on return, but the bytes that it points to are the publisher's until
	// done. That is called once, on any goroutine, when all are stored or one cannot be, and must
	// not block. It is not called if Publish fails. After a failure nothing more is published.
	Publish(ctx context.Context, messages []Outgoing, done func(error)) error

	// Close waits, until ctx ends, for what is in flight, and then fails the rest.
	Close(ctx context.Context)
}

// A Topic is a publisher's own handle on a topic.
type Topic any

// A TopicSpec says how a topic is made if it is missing.
type TopicSpec struct {
	Name              string // on Pulsar, in public/default unless it says otherwise
	Create            bool   // otherwise a missing topic is an error
	Partitions        int
	ReplicationFactor int               // 0 for the broker's
	Config            map[string]string // Kafka's topic settings
}

// An Outgoing is a message to publish. Its timestamp is when it is sent.
type Outgoing struct {
	Topic Topic
	// PartitionKey alone picks the broker partition, under the default hash of the broker's Java
	// client, and is Pulsar's ordering key.
	PartitionKey []byte
	Key, Value   []byte // a nil Value is a tombstone
	Headers      []mapping.Header
	// Avro describes Key and Value, which are bare Avro binary. It is nil where they are JSON text.
	Avro *AvroSchemas
}

// AvroSchemas are the definitions of a key and a value. A caller passes the same pointer for as long
// as they stay the same. The publisher registers them, and frames the bytes as its broker expects.
type AvroSchemas struct{ Key, Value string }
