package kafka

import (
	"bytes"
	"errors"
	"sync"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

var libraryCodecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"zstd":   kgo.ZstdCompression(),
}

// compression is the option for a value of compression.type.
func compression(name string) kgo.Opt {
	if name == "lz4" {
		return kgo.WithCompressor(new(lz4Compressor))
	}
	return kgo.ProducerBatchCompression(libraryCodecs[name])
}

// An lz4Compressor frames batches as Java's client does: in blocks of 64 KiB, and with no checksum beside
// the batch's own. The library's blocks are of 4 MiB, which it and each reader then keep buffers for.
type lz4Compressor struct{ writers sync.Pool }

func (c *lz4Compressor) Compress(dst *bytes.Buffer, batch []byte, _ ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	w, kept := c.writers.Get().(*lz4.Writer)
	if !kept {
		w = lz4.NewWriter(nil)
		if w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false)) != nil {
			return nil, kgo.CodecError
		}
	}
	defer c.writers.Put(w)
	w.Reset(dst)
	if _, err := w.Write(batch); errors.Join(err, w.Close()) != nil {
		return nil, kgo.CodecError
	}
	return dst.Bytes(), kgo.CodecLz4
}
