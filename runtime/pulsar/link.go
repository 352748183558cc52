package pulsar

import (
	"context"
	"fmt"
	"net/url"
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/apache/pulsar-client-go/pulsar"
	"google.golang.org/protobuf/proto"

	"cqlflow/codec/pulsarschema"
)

// This file reaches into the library by reflection. The names are those of the version in go.mod,
// and the integration tests use every one of them.

// private returns an unexported field of the struct that v leads to.
func private(v reflect.Value, name string) reflect.Value {
	for v.Kind() == reflect.Interface || v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	field := v.FieldByName(name)
	return reflect.NewAt(field.Type(), unsafe.Pointer(field.UnsafeAddr())).Elem()
}

func asError(v reflect.Value) error {
	err, _ := v.Interface().(error)
	return err
}

// dial makes one attempt to connect and log in. Every public call retries until it times out.
func dial(client pulsar.Client, broker *url.URL) error {
	address := reflect.ValueOf(broker)
	connect := private(reflect.ValueOf(client), "cnxPool").MethodByName("GetConnection")
	return asError(connect.Call([]reflect.Value{address, address, reflect.ValueOf(int32(0))})[1])
}

// listTopics returns the persistent topics of a namespace, each partition by its own name.
func listTopics(client pulsar.Client, namespace string) ([]string, error) {
	list := private(reflect.ValueOf(client), "lookupService").MethodByName("GetTopicsOfNamespace")
	results := list.Call([]reflect.Value{reflect.ValueOf(namespace), reflect.ValueOf("PERSISTENT").Convert(list.Type().In(1))})
	topics, _ := results[0].Interface().([]string)
	return topics, asError(results[1])
}

// latestSchema returns a topic's schema where there is no link to ask over.
func latestSchema(client pulsar.Client, topic string) (*pulsarschema.Info, error) {
	get := private(reflect.ValueOf(client), "lookupService").MethodByName("GetSchema")
	results := get.Call([]reflect.Value{reflect.ValueOf(topic), reflect.ValueOf([]byte(nil))})
	if err := asError(results[1]); err != nil {
		return nil, err
	}
	found := results[0].Elem()
	properties, _ := found.FieldByName("Properties").Interface().(map[string]string)
	return &pulsarschema.Info{
		Type: int32(found.FieldByName("SchemaType").Int()), Data: found.FieldByName("Data").Bytes(), Properties: properties,
	}, nil
}

// A link is the connection that one consumer or producer has to its topic's broker. Commands
// reach the broker in the order they are sent, and an answer comes after all that was sent before it.
type link struct {
	connection reflect.Value
	topic      string
	consumerID uint64
}

// consumerLink takes a consumer made with EnableZeroQueueConsumer.
func consumerLink(consumer pulsar.Consumer, topic string) *link {
	partition := private(reflect.ValueOf(consumer), "pc")
	return &link{connection: connectionOf(partition), topic: topic, consumerID: private(partition, "consumerID").Uint()}
}

// producerLink returns the link of a producer's first partition.
func producerLink(producer pulsar.Producer) *link {
	partitions := private(reflect.ValueOf(producer), "producers").Addr().Interface().(*atomic.Value).Load()
	first := reflect.ValueOf(partitions).Index(0)
	return &link{connection: connectionOf(first), topic: private(first, "topic").String()}
}

func connectionOf(partition reflect.Value) reflect.Value {
	return private(partition, "conn").Addr().MethodByName("Load").Call(nil)[0].Elem()
}

// maxMessageBytes is the broker's limit on a message's payload and metadata together.
func (l *link) maxMessageBytes() int {
	return int(l.connection.Interface().(interface{ GetMaxMessageSize() int32 }).GetMaxMessageSize())
}

// hangUp closes the connection, for everyone who shares it.
func (l *link) hangUp() { l.connection.Interface().(interface{ Close() }).Close() }

// send sends a command that has no answer.
func (l *link) send(command wireMessage) error {
	return asError(l.connection.MethodByName("SendRequestNoWait").Call([]reflect.Value{reflect.ValueOf(command.Interface())})[0])
}

// requests numbers our requests, far above the library's.
var requests atomic.Uint64

// ask sends a command, of which body is the part that takes a request id, and returns the answer.
func (l *link) ask(ctx context.Context, command, body wireMessage) (wireMessage, error) {
	id := 1<<62 + requests.Add(1)
	body.set("request_id", id)
	type answer struct {
		command any
		err     error
	}
	answers := make(chan answer, 1)
	request := l.connection.MethodByName("SendRequest")
	callback := reflect.MakeFunc(request.Type().In(2), func(args []reflect.Value) []reflect.Value {
		select {
		case answers <- answer{args[0].Interface(), asError(args[1])}:
		default:
		}
		return nil
	})
	request.Call([]reflect.Value{reflect.ValueOf(id), reflect.ValueOf(command.Interface()), callback})
	select {
	case a := <-answers:
		if a.err != nil {
			return wireMessage{}, a.err
		}
		return wireMessage{a.command.(proto.Message).ProtoReflect()}, nil
	case <-ctx.Done():
		return wireMessage{}, fmt.Errorf("the broker did not answer: %w", ctx.Err())
	}
}
