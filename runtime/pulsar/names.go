package pulsar

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"cqlflow/runtime/pulsar/delivery"
)

// The library takes "-partition-" anywhere in a name for a partition suffix, and so refuses a topic
// such as a-partition-key. It is given the name in disguise, which a hook takes off on the way out.
const (
	partitionInfix = "-partition-"
	disguisedInfix = "-partition\x00-"
)

func libraryName(t delivery.Topic) string {
	return strings.ReplaceAll(t.Base, partitionInfix, disguisedInfix) + strings.TrimPrefix(t.Name, t.Base)
}

func trueName(name string) string { return strings.ReplaceAll(name, disguisedInfix, partitionInfix) }

func init() {
	beforeMarshal(baseCommand.New().ProtoMethods(), func(command wireMessage) {
		restoreName(command)
		applyRollback(command)
		withholdDiscard(command)
	})
}

func restoreName(command wireMessage) {
	part := command.Descriptor().Fields().ByNumber(protoreflect.FieldNumber(command.get("type").Enum()))
	if part == nil || part.Message() == nil || !command.Has(part) {
		return
	}
	body := wireMessage{command.Get(part).Message()}
	field := body.field("topic")
	if field == nil {
		return
	}
	if name := body.Get(field).String(); strings.Contains(name, disguisedInfix) {
		body.Clear(field) // or Set would write through a pointer to the library's own copy
		body.Set(field, protoreflect.ValueOfString(trueName(name)))
	}
}
