// Package delivery turns Pulsar's messages into a function's records, and the function's receipts
// into acknowledgements. It knows no client: whoever talks to the broker feeds each Partition of an
// Inbox, and sends what the Partition asks for.
package delivery

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"cqlflow/codec"
	"cqlflow/functions"
	"cqlflow/mapping"
)

// A Position names an entry, the unit that a broker stores and delivers: one message, or a batch.
type Position struct{ Ledger, Entry int64 }

// Before reports whether p comes earlier in a partition than q.
func (p Position) Before(q Position) bool {
	return p.Ledger < q.Ledger || p.Ledger == q.Ledger && p.Entry < q.Entry
}

func (p Position) plus(entries int64) Position { return Position{p.Ledger, p.Entry + entries} }

// A Message is what the broker holds. A *Message is the Original of each record.
type Message struct {
	Position
	Index     int32 // within its batch, else -1
	BatchSize int32
	// Chunks is the client's own id of a message that came in several entries, else nil.
	Chunks any

	Key         []byte // nil if there is none
	Base64Key   bool   // the producer flagged Key as base64 of a binary key
	OrderingKey string
	Payload     []byte // nil is null
	Properties  []mapping.Header

	EventTime, PublishTime int64 // milliseconds since 1970, or 0

	Producer string
	// SchemaVersion is empty, not nil, where the producer is known to have had no schema. It is nil
	// where the producer may have had one without saying so.
	SchemaVersion []byte
	// Schema is set by the inbox. It is nil for a message without one.
	Schema *Schema
}

// messageOverhead is about what holding a Message costs beside its bytes.
const messageOverhead = 256

func (m *Message) size() int {
	n := len(m.Key) + len(m.Payload) + len(m.OrderingKey)
	for _, h := range m.Properties {
		n += len(h.Name) + len(h.Value)
	}
	return n
}

// detached returns a copy that does not keep the rest of its batch alive.
func (m *Message) detached() *Message {
	c := *m
	c.Payload = bytes.Clone(m.Payload)
	return &c
}

// cutProperty removes a property and returns its value.
func (m *Message) cutProperty(name string) ([]byte, bool) {
	i := slices.IndexFunc(m.Properties, func(h mapping.Header) bool { return h.Name == name })
	if i < 0 {
		return nil, false
	}
	value := m.Properties[i].Value
	m.Properties = slices.Delete(m.Properties, i, i+1)
	return value, true
}

// BinaryKey reports whether Key is base64. Some clients cannot flag a separated key as such.
func (m *Message) BinaryKey() bool {
	return m.Key != nil && (m.Base64Key || m.Schema != nil && m.Schema.layout != nil && m.Schema.layout.Separated())
}

// fill sets all of r that follows from the message.
func (m *Message) fill(r *functions.Record, t *Topic) {
	r.Topic, r.Partition = t.Short, t.Partition
	r.EventTime, r.PublishTime = m.EventTime, m.PublishTime
	r.Headers = m.Properties
	r.ID = functions.MessageID{Ledger: m.Ledger, Entry: m.Entry, Index: m.Index}
	r.Original, r.Size = m, m.size()
	r.Key, r.Value, r.Unreadable = m.split()
	if r.Unreadable != nil {
		r.Key, r.Value = codec.Payload{Data: m.Key}, codec.Payload{Data: m.Payload}
	}
}

// UnreadProperty says why a message was left as the broker stored it. It stays on a dead letter, so
// that a replay does not take those bytes for the payload.
const UnreadProperty = "cqlflow-unread"

func (m *Message) split() (k, v codec.Payload, err error) {
	if i := slices.IndexFunc(m.Properties, func(h mapping.Header) bool { return h.Name == UnreadProperty }); i >= 0 {
		return k, v, errors.New(string(m.Properties[i].Value))
	}
	schema := m.Schema
	if schema == nil {
		schema = &noSchema
	}
	if schema.err != nil {
		return k, v, schema.err
	}
	key := m.Key
	if m.BinaryKey() {
		if key, err = base64.StdEncoding.AppendDecode([]byte{}, m.Key); err != nil {
			return k, v, fmt.Errorf("%w: %w", errKeyNotBase64, err)
		}
	}
	return schema.layout.Split(key, m.Payload)
}

var errKeyNotBase64 = errors.New("the message key should be base64, as it is binary or has a separated schema")
