// Package mapping compiles a table's settings, against that table, into a plan that turns messages
// into bound statements.
package mapping

import (
	"time"

	"cqlflow/codec"
	"cqlflow/codec/cql"
)

// A Spec is how one topic is written to one table, as the configuration gives it.
type Spec struct {
	Keyspace, Table string

	Mapping    string // entries, "auto" or "mirror"
	Query      string
	Filter     string
	DeleteWhen string

	TTL           int64         // in TTLUnit; -1 for none
	TTLUnit       time.Duration // of TTL and __ttl
	TimestampUnit time.Duration // of __timestamp

	NullToUnset      bool
	NullToUnsetGiven bool // it is the user's choice, and not the default
	DeletesEnabled   bool
	InsertOnly       bool
	MissingFields    string // "error", "unset", or empty for the mapping's default
	KeyPolicy        string // "key", "value", "position", or empty for the default

	Formats *cql.Formats // the topic's locale, zone and time formats
}

// A Problem is a fault in a Spec, or a warning about it.
type Problem struct {
	Setting string // the table's key that it is about, such as "mapping"
	Message string
	Warning bool
}

// Prepared is what the server says about a custom query.
type Prepared struct {
	Variables    []cql.Column // in marker order; a name used twice appears twice
	PartitionKey []int        // indexes into Variables, in key order; empty if it is not all bound
}

// A Header is a Kafka header or a Pulsar property.
type Header struct {
	Name  string
	Value []byte // nil is null
}

// A Message is what a mapping can see of a record.
type Message struct {
	Key, Value codec.Payload
	Headers    []Header

	Topic       string    // without tenant, namespace or partition suffix
	Partition   int32     // 0 on a topic that has none
	ID          MessageID // the same on every delivery
	EventTime   int64     // milliseconds since 1970, or 0 for none
	PublishTime int64     // likewise
}
