package pulsar

import (
	"slices"
	"strings"

	"github.com/apache/pulsar-client-go/pulsar"
	"google.golang.org/protobuf/runtime/protoiface"

	"cqlflow/mapping"
	"cqlflow/runtime/pulsar/delivery"
)

// The library neither shows nor sets some of a message's metadata. Hooks on its protobuf types move
// those parts in and out of two properties, which never reach the wire. The hooks are process-wide.
const (
	flagsProperty   = "\x00flags"
	versionProperty = "\x00schema-version" // outbound only: the library sets none outside a batch

	flagBase64Key    = "b"
	flagEmptyKey     = "k"
	flagEmptyPayload = "p" // though compression gave it some bytes
)

// batchesSuffix ends the name of a producer whose batches hold changes.
const batchesSuffix = "-batches"

func init() {
	entry, batched := wireType("MessageMetadata").New().ProtoMethods(), wireType("SingleMessageMetadata").New().ProtoMethods()
	afterUnmarshal(entry, exposeEntry)
	afterUnmarshal(batched, func(m wireMessage) {
		if flags := keyFlags(m); flags != "" {
			m.addProperty(flagsProperty, flags)
		}
	})
	beforeMarshal(entry, completeEntry)
	beforeMarshal(batched, applyProperties)
}

func beforeMarshal(methods *protoiface.Methods, hook func(wireMessage)) {
	size := methods.Size // called before every Marshal
	methods.Size = func(in protoiface.SizeInput) protoiface.SizeOutput {
		hook(wireMessage{in.Message})
		return size(in)
	}
}

func afterUnmarshal(methods *protoiface.Methods, hook func(wireMessage)) {
	unmarshal := methods.Unmarshal
	methods.Unmarshal = func(in protoiface.UnmarshalInput) (protoiface.UnmarshalOutput, error) {
		out, err := unmarshal(in)
		if err == nil {
			hook(wireMessage{in.Message})
		}
		return out, err
	}
}

func keyFlags(m wireMessage) (flags string) {
	key := m.Interface().(interface {
		GetPartitionKey() string
		GetPartitionKeyB64Encoded() bool
	})
	if key.GetPartitionKeyB64Encoded() {
		flags = flagBase64Key
	}
	if key.GetPartitionKey() == "" && m.has("partition_key") {
		flags += flagEmptyKey
	}
	return flags
}

func exposeEntry(m wireMessage) {
	if m.has("num_messages_in_batch") {
		// Every client versions its batches, so this producer had no schema.
		if !m.has("schema_version") {
			m.set("schema_version", []byte{})
		}
		return
	}
	flags := keyFlags(m)
	maybeEmpty := m.get("uncompressed_size").Uint() == 0
	if maybeEmpty && m.has("uncompressed_size") && m.get("compression").Enum() != 0 {
		flags += flagEmptyPayload
	}
	// Without some property, the library discards an empty message as corrupt, and acknowledges it.
	if flags != "" || maybeEmpty && !m.has("properties") {
		m.addProperty(flagsProperty, flags)
	}
}

func completeEntry(m wireMessage) {
	switch {
	case !m.has("num_messages_in_batch"):
		applyProperties(m)
	case strings.HasSuffix(m.get("producer_name").String(), batchesSuffix):
		// The library gives a batch the key and the properties of its first message.
		m.Clear(m.field("partition_key"))
		m.Clear(m.field("properties"))
		m.set("ordering_key", []byte(delivery.BatchOrderingKey))
	}
}

func applyProperties(m wireMessage) {
	if !m.has("properties") {
		return
	}
	properties, kept := m.list("properties"), 0
	for i := range properties.Len() {
		element := properties.Get(i)
		property := element.Message().Interface().(interface {
			GetKey() string
			GetValue() string
		})
		switch value := property.GetValue(); property.GetKey() {
		case versionProperty:
			m.set("schema_version", []byte(value))
		case flagsProperty:
			if strings.Contains(value, flagBase64Key) {
				m.set("partition_key_b64_encoded", true)
			}
			if strings.Contains(value, flagEmptyKey) {
				m.set("partition_key", "")
			}
		default:
			if kept < i {
				properties.Set(kept, element)
			}
			kept++
		}
	}
	properties.Truncate(kept)
}

// readMessage copies what the library has unpacked into m.
func readMessage(m *delivery.Message, from pulsar.Message) {
	id := from.ID()
	m.Position, m.Index, m.BatchSize = positionOf(id), -1, id.BatchSize()
	switch {
	case m.BatchSize > 1:
		m.Index = id.BatchIdx()
	case m.BatchSize == 0: // only the id of a chunked message has no size
		m.Chunks = id
	}
	m.OrderingKey, m.Producer, m.SchemaVersion = from.OrderingKey(), from.ProducerName(), from.SchemaVersion()
	m.EventTime, m.PublishTime = from.EventTime().UnixMilli(), from.PublishTime().UnixMilli()

	var flags string
	m.Properties, flags = readProperties(from.Properties())
	m.Base64Key = strings.Contains(flags, flagBase64Key)
	if key := from.Key(); key != "" || strings.Contains(flags, flagEmptyKey) {
		m.Key = []byte(key)
	}
	switch {
	case from.IsNullValue():
	case len(from.Payload()) == 0 || strings.Contains(flags, flagEmptyPayload):
		m.Payload = []byte{}
	default:
		m.Payload = from.Payload()
	}
}

func readProperties(properties map[string]string) (headers []mapping.Header, flags string) {
	if len(properties) == 0 {
		return nil, ""
	}
	headers = make([]mapping.Header, 0, len(properties))
	for name, value := range properties {
		if name == flagsProperty {
			flags = value
		} else {
			headers = append(headers, mapping.Header{Name: name, Value: []byte(value)})
		}
	}
	slices.SortFunc(headers, func(a, b mapping.Header) int { return strings.Compare(a.Name, b.Name) })
	return headers, flags
}

func positionOf(id pulsar.MessageID) delivery.Position {
	return delivery.Position{Ledger: id.LedgerID(), Entry: id.EntryID()}
}
