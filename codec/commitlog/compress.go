package commitlog

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// maxSection bounds a compressed section, which must be held whole. None is larger than
// commitlog_segment_size, whose default is 32 MiB.
const maxSection = 512 << 20

var errLength = errors.New("its length is not the one stated")

// A compressor is one of the classes that commitlog_compression can name.
type compressor struct {
	// maxRatio is the most that the format can expand. No checksum covers a section's stated length,
	// so this keeps a wrong one from taking much memory.
	maxRatio int64
	// fill decompresses src, and fails unless that fills dst exactly.
	fill func(dst, src []byte) error
}

var compressors = map[string]*compressor{
	"LZ4Compressor":     {255, fillLZ4},
	"SnappyCompressor":  {22, fillSnappy},
	"DeflateCompressor": {1032, fillDeflate},
	"ZstdCompressor":    {1 << 15, fillZstd},
	"NoopCompressor":    {1, fillNoop},
}

// expand returns the size bytes that src holds, in buffer if they fit.
func (c *compressor) expand(buffer, src []byte, size int64) ([]byte, error) {
	if size == 0 {
		return buffer[:0], nil
	}
	if size > c.maxRatio*int64(len(src)) {
		return buffer[:0], fmt.Errorf("%d bytes cannot hold %d", len(src), size)
	}
	buffer = resize(buffer, size)
	return buffer, c.fill(buffer, src)
}

func filled(dst []byte, n int, err error) error {
	if err == nil && n != len(dst) {
		return errLength
	}
	return err
}

func fillNoop(dst, src []byte) error {
	copy(dst, src)
	return filled(dst, len(src), nil)
}

// fillLZ4 reads a little-endian u32 length and one block.
func fillLZ4(dst, src []byte) error {
	c := cursor{data: src}
	if length := c.take(4); c.short || int(binary.LittleEndian.Uint32(length)) != len(dst) {
		return errLength
	}
	n, err := lz4.UncompressBlock(src[c.at:], dst)
	return filled(dst, n, err)
}

func fillSnappy(dst, src []byte) error {
	n, err := snappy.DecodedLen(src)
	if err := filled(dst, n, err); err != nil {
		return err
	}
	_, err = snappy.Decode(dst, src)
	return err
}

func fillDeflate(dst, src []byte) error {
	stream, err := zlib.NewReader(bytes.NewReader(src))
	if err != nil {
		return err
	}
	if _, err := io.ReadFull(stream, dst); err != nil {
		return err
	}
	extra, err := io.Copy(io.Discard, io.LimitReader(stream, 1)) // reaching the end tests the checksum
	return filled(dst, len(dst)+int(extra), err)
}

// zstdDecoder is safe to share, and starts no goroutine when used on whole frames.
var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true),
		zstd.WithDecoderMaxMemory(maxSection))
})

func fillZstd(dst, src []byte) error {
	decoder, err := zstdDecoder()
	if err != nil {
		return err
	}
	out, err := decoder.DecodeAll(src, dst[:0:len(dst)])
	copy(dst, out) // in case the decoder moved it
	return filled(dst, len(out), err)
}
