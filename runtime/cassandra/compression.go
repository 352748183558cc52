package cassandra

import (
	"encoding/binary"
	"errors"

	"github.com/gocql/gocql"
	"github.com/pierrec/lz4/v4"
)

// maxFrameBytes is the protocol's limit on a frame.
const maxFrameBytes = 256 << 20

var compressors = map[string]gocql.Compressor{"lz4": lz4Frames{}, "snappy": gocql.SnappyCompressor{}}

// lz4Frames is the protocol's LZ4: a big-endian uncompressed length, then one block.
type lz4Frames struct{}

func (lz4Frames) Name() string { return "lz4" }

func (lz4Frames) Encode(data []byte) ([]byte, error) {
	frame := make([]byte, 4+lz4.CompressBlockBound(len(data)))
	binary.BigEndian.PutUint32(frame, uint32(len(data)))
	n, err := lz4.CompressBlock(data, frame[4:], nil)
	return frame[:4+n], err
}

func (lz4Frames) Decode(frame []byte) ([]byte, error) {
	if len(frame) < 4 || binary.BigEndian.Uint32(frame) > maxFrameBytes {
		return nil, errors.New("an LZ4 frame from Cassandra has no valid length")
	}
	data := make([]byte, binary.BigEndian.Uint32(frame))
	if len(data) == 0 {
		return data, nil
	}
	n, err := lz4.UncompressBlock(frame[4:], data)
	if err == nil && n < len(data) {
		err = errors.New("an LZ4 frame from Cassandra is shorter than it says")
	}
	return data, err
}
