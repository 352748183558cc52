package pulsar

import (
	"fmt"

	"google.golang.org/protobuf/reflect/protoreflect"

	"cqlflow/codec"
	"cqlflow/runtime/pulsar/delivery"
)

func init() { afterUnmarshal(wireType("MessageMetadata").New().ProtoMethods(), leaveOversizePacked) }

// leaveOversizePacked keeps the library from allocating whatever size an entry states. An entry past
// the limit, or each of its chunks, is delivered as it is stored, and becomes a bad record.
func leaveOversizePacked(m wireMessage) {
	stated := m.Interface().(interface {
		GetUncompressedSize() uint32
		GetTotalChunkMsgSize() int32
		GetNumChunksFromMsg() int32
		GetChunkId() int32
	})
	size, chunks := max(stated.GetUncompressedSize(), uint32(stated.GetTotalChunkMsgSize())), stated.GetNumChunksFromMsg()
	if size <= codec.MaxBatchBytes && chunks <= codec.MaxItems {
		return
	}
	reason := fmt.Sprintf("the message or batch unpacks to %d bytes, over the limit of %d MiB", size, codec.MaxBatchBytes>>20)
	if size <= codec.MaxBatchBytes {
		reason = fmt.Sprintf("the message has more than %d chunks", codec.MaxItems)
	}
	compression := m.field("compression").Enum().Values().ByNumber(m.get("compression").Enum())
	if reason += "; it is left as it was stored"; compression != nil {
		reason += fmt.Sprintf(", with compression %s", compression.Name())
	}
	if chunks > 1 {
		reason += fmt.Sprintf(", and this is chunk %d of %d", stated.GetChunkId()+1, chunks)
	}
	for _, name := range []protoreflect.Name{"compression", "uncompressed_size", "num_messages_in_batch", "num_chunks_from_msg"} {
		m.Clear(m.field(name))
	}
	m.addProperty(delivery.UnreadProperty, reason)
}
