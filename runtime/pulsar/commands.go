package pulsar

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"cqlflow/codec/pulsarschema"
	"cqlflow/runtime/pulsar/delivery"
)

// A wireMessage is a message of PulsarApi.proto, whose Go types the library keeps internal.
type wireMessage struct{ protoreflect.Message }

func wireType(name protoreflect.FullName) protoreflect.MessageType {
	t, err := protoregistry.GlobalTypes.FindMessageByName("pulsar.proto." + name)
	if err != nil {
		panic(fmt.Sprintf("the Pulsar client library has no %s: %v", name, err))
	}
	return t
}

var baseCommand = wireType("BaseCommand")

func (m wireMessage) field(name protoreflect.Name) protoreflect.FieldDescriptor {
	return m.Descriptor().Fields().ByName(name)
}

func (m wireMessage) has(name protoreflect.Name) bool               { return m.Has(m.field(name)) }
func (m wireMessage) get(name protoreflect.Name) protoreflect.Value { return m.Get(m.field(name)) }

func (m wireMessage) set(name protoreflect.Name, v any) {
	m.Set(m.field(name), protoreflect.ValueOf(v))
}

func (m wireMessage) child(name protoreflect.Name) wireMessage {
	return wireMessage{m.Mutable(m.field(name)).Message()}
}

func (m wireMessage) list(name protoreflect.Name) protoreflect.List {
	return m.Mutable(m.field(name)).List()
}

func (m wireMessage) addProperty(key, value string) {
	property := wireMessage{m.list("properties").AppendMutable().Message()}
	property.set("key", key)
	property.set("value", value)
}

func (m wireMessage) position() delivery.Position {
	return delivery.Position{Ledger: int64(m.get("ledgerId").Uint()), Entry: int64(m.get("entryId").Uint())}
}

// failure returns the error that an answer holds, if any.
func (m wireMessage) failure() error {
	if !m.has("error_code") {
		return nil
	}
	code := fmt.Sprint(m.get("error_code").Enum())
	if known := m.field("error_code").Enum().Values().ByNumber(m.get("error_code").Enum()); known != nil {
		code = string(known.Name())
	}
	return fmt.Errorf("server error: %s: %s", code, m.get("error_message").String())
}

// newCommand starts a command. The protocol numbers each type of command as it does its field.
func newCommand(name protoreflect.Name) (command, body wireMessage) {
	command = wireMessage{baseCommand.New()}
	command.set("type", protoreflect.EnumNumber(command.field(name).Number()))
	return command, command.child(name)
}

func (l *link) consumerCommand(name protoreflect.Name) (command, body wireMessage) {
	command, body = newCommand(name)
	body.set("consumer_id", l.consumerID)
	return command, body
}

// flow lets the broker send more messages.
func (l *link) flow(permits int) error {
	command, body := l.consumerCommand("flow")
	body.set("messagePermits", uint32(permits))
	return l.send(command)
}

// acknowledge sends one cumulative acknowledgement, or several individual ones.
func (l *link) acknowledge(acks []delivery.Ack) error {
	const individual, cumulative protoreflect.EnumNumber = 0, 1
	command, body := l.consumerCommand("ack")
	body.set("ack_type", individual)
	if acks[0].Cumulative {
		body.set("ack_type", cumulative)
	}
	ids := body.list("message_id")
	for _, ack := range acks {
		id := wireMessage{ids.AppendMutable().Message()}
		id.set("ledgerId", uint64(ack.Ledger))
		id.set("entryId", uint64(ack.Entry))
		for _, bits := range ack.Remaining {
			id.list("ack_set").Append(protoreflect.ValueOfInt64(bits))
		}
	}
	return l.send(command)
}

func (l *link) cursor(ctx context.Context) (delivery.Cursor, error) {
	c := delivery.Cursor{Asked: time.Now(), Acknowledged: delivery.Position{Ledger: -1, Entry: -1}}
	command, body := l.consumerCommand("getLastMessageId")
	answer, err := l.ask(ctx, command, body)
	if err != nil {
		return c, err
	}
	answer = answer.child("getLastMessageIdResponse")
	c.Last = answer.child("last_message_id").position()
	if answer.has("consumer_mark_delete_position") {
		c.Acknowledged = answer.child("consumer_mark_delete_position").position()
	}
	return c, nil
}

// consumerStats is the broker's view of a consumer.
type consumerStats struct {
	backlog int64 // entries, of the whole subscription
	permits int
	blocked bool // by too many unacknowledged messages
}

// stats is the cheapest request that shows the broker still has this consumer.
func (l *link) stats(ctx context.Context) (consumerStats, error) {
	command, body := l.consumerCommand("consumerStats")
	answer, err := l.ask(ctx, command, body)
	if err != nil {
		return consumerStats{}, err
	}
	answer = answer.child("consumerStatsResponse")
	return consumerStats{
		backlog: int64(answer.get("msgBacklog").Uint()),
		permits: int(int32(answer.get("availablePermits").Uint())),
		blocked: answer.get("blockedConsumerOnUnackedMsgs").Bool(),
	}, answer.failure()
}

// schema is a delivery.FetchSchema. The library's own call takes every failure for a missing schema.
func (l *link) schema(ctx context.Context, version []byte) (*pulsarschema.Info, error) {
	command, body := newCommand("getSchema")
	body.set("topic", l.topic)
	if version != nil {
		body.set("schema_version", version)
	}
	answer, err := l.ask(ctx, command, body)
	if err != nil {
		return nil, err
	}
	answer = answer.child("getSchemaResponse")
	if err := answer.failure(); says(err, "TopicNotFound") {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	schema := answer.child("schema")
	info := &pulsarschema.Info{
		Name: schema.get("name").String(), Type: int32(schema.get("type").Enum()),
		Data: schema.get("schema_data").Bytes(), Properties: map[string]string{},
	}
	properties := schema.list("properties")
	for i := range properties.Len() {
		property := wireMessage{properties.Get(i).Message()}
		info.Properties[property.get("key").String()] = property.get("value").String()
	}
	return info, nil
}

type schemaRefusal struct{ error }

// register adds a schema to the topic and returns its version. If the broker answers and gives
// none, the error is a schemaRefusal.
func (l *link) register(ctx context.Context, info *pulsarschema.Info) ([]byte, error) {
	command, body := newCommand("getOrCreateSchema")
	body.set("topic", l.topic)
	schema := body.child("schema")
	schema.set("name", info.Name)
	schema.set("type", protoreflect.EnumNumber(info.Type))
	schema.set("schema_data", append([]byte{}, info.Data...))
	for key, value := range info.Properties {
		schema.addProperty(key, value)
	}
	answer, err := l.ask(ctx, command, body)
	if err != nil {
		return nil, err
	}
	if answer = answer.child("getOrCreateSchemaResponse"); answer.has("error_code") {
		return nil, schemaRefusal{answer.failure()}
	}
	return answer.get("schema_version").Bytes(), nil
}
