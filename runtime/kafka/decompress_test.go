package kafka

import (
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"cqlflow/codec"
	"cqlflow/internal/allocation"
)

func TestABatchThatStatesASizePastTheLimitTakesNoMemory(t *testing.T) {
	const size = codec.MaxBatchBytes + 1
	for compression, batch := range map[kgo.CompressionCodecType][]byte{
		kgo.CodecSnappy: binary.AppendUvarint(nil, size),
		kgo.CodecZstd:   binary.LittleEndian.AppendUint32([]byte{0x28, 0xb5, 0x2f, 0xfd, 0xa0}, size), // a frame's header
	} {
		allocation.AtMost(t, 4<<20, func() {
			if _, err := decompressor().Decompress(batch, compression); !errors.Is(err, kgo.ErrMaxDecompress) {
				t.Errorf("%v: got %v", compression, err)
			}
		})
	}
	err := oversizeError(&kgo.ErrDecompressTooLarge{Topic: "orders", Partition: 3, Offset: 7, NextOffset: 9})
	if !isPermanent(err) || !strings.Contains(err.Error(), "orders/3@7 decompresses to more than the limit of 256 MiB") {
		t.Errorf("got %v", err)
	}
}
