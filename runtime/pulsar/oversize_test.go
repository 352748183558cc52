package pulsar

import (
	"math"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"cqlflow/codec"
	"cqlflow/runtime/pulsar/delivery"
)

func TestStatedSizesPastTheLimitDoNotReachTheLibrary(t *testing.T) {
	type fields = map[protoreflect.Name]any
	for want, stated := range map[string]fields{
		"": {"uncompressed_size": uint32(codec.MaxBatchBytes), "num_chunks_from_msg": int32(64)},
		"over the limit of 256 MiB; it is left as it was stored, with compression LZ4": {
			"uncompressed_size": uint32(math.MaxUint32), "compression": protoreflect.EnumNumber(1), "num_messages_in_batch": int32(9),
		},
		"chunk 3 of 100":           {"total_chunk_msg_size": int32(codec.MaxBatchBytes + 1), "num_chunks_from_msg": int32(100), "chunk_id": int32(2)},
		"over the limit":           {"total_chunk_msg_size": int32(-1), "num_chunks_from_msg": int32(2)},
		"more than 1048576 chunks": {"total_chunk_msg_size": int32(1), "num_chunks_from_msg": int32(math.MaxInt32)},
	} {
		sent, received := wireMessage{wireType("MessageMetadata").New()}, wireMessage{wireType("MessageMetadata").New()}
		for name, value := range stated {
			sent.set(name, value)
		}
		wire, err := proto.MarshalOptions{AllowPartial: true}.Marshal(sent.Interface())
		if err == nil {
			err = proto.UnmarshalOptions{AllowPartial: true}.Unmarshal(wire, received.Interface())
		}
		if err != nil {
			t.Fatal(err)
		}
		reason := ""
		for i := range received.list("properties").Len() {
			if property := (wireMessage{received.list("properties").Get(i).Message()}); property.get("key").String() == delivery.UnreadProperty {
				reason = property.get("value").String()
			}
		}
		unpacks := received.has("uncompressed_size") || received.has("num_chunks_from_msg") || received.has("num_messages_in_batch")
		if !strings.Contains(reason, want) || unpacks != (want == "") || unpacks != (reason == "") {
			t.Errorf("got %q, unpacked %t; want %q", reason, unpacks, want)
		}
	}
}
