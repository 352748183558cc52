package kafka

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

func batchOfChanges(size int) (batch []byte) {
	for id := 0; len(batch) < size; id++ {
		batch = fmt.Appendf(batch, `{"op":"insert","table":"shop.orders","key":{"id":%d},"set":{"note":"%x"}}`, id, id*id*id*id)
	}
	return batch
}

func TestLZ4FramesAreLikeJavasEachTime(t *testing.T) {
	const flags, blocksOf64KiB = 0x60, 0x40 // version 1, independent blocks and no checksums
	var c lz4Compressor
	for _, size := range []int{1, 200 << 10, 100, 200 << 10} {
		batch := batchOfChanges(size)
		frame, codec := c.Compress(new(bytes.Buffer), batch)
		read, err := io.ReadAll(lz4.NewReader(bytes.NewReader(frame)))
		if err != nil || codec != kgo.CodecLz4 || !bytes.Equal(read, batch) || frame[4] != flags || frame[5] != blocksOf64KiB {
			t.Errorf("%d bytes: codec %d, header %x, %v", size, codec, frame[:6], err)
		}
	}
}

func BenchmarkLZ4(b *testing.B) {
	var c lz4Compressor
	batch, frame := batchOfChanges(256<<10), new(bytes.Buffer)
	b.ReportAllocs()
	b.SetBytes(int64(len(batch)))
	for b.Loop() {
		frame.Reset()
		c.Compress(frame, batch)
	}
}
