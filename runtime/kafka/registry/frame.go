package registry

import (
	"encoding/binary"
	"fmt"
	"math"

	"cqlflow/codec"
)

// A frame names the schema of a payload. It comes before the payload, or alone in a header:
//
//	0x00  id, 4 bytes big-endian   [message indexes]
//	0x01  GUID, 16 bytes           [message indexes]
//
// Only Protobuf has message indexes: a count and then each index, as zigzag varints. A count of 0
// stands for the file's first message.
const (
	magicID   = 0
	magicGUID = 1
)

// A schemaID is an id, or else a GUID.
type schemaID struct {
	isGUID bool
	id     uint32
	guid   [16]byte
}

func (s schemaID) String() string {
	if g := s.guid; s.isGUID {
		return fmt.Sprintf("%x-%x-%x-%x-%x", g[:4], g[4:6], g[6:8], g[8:10], g[10:])
	}
	return fmt.Sprint(s.id)
}

// IsFramed reports whether data begins as a payload does that carries its schema's id.
func IsFramed(data []byte) bool { return len(data) >= 5 && data[0] == magicID }

// Frame returns a payload behind its schema's id.
func Frame(id uint32, payload []byte) []byte {
	framed := append(make([]byte, 0, 5+len(payload)), magicID)
	return append(binary.BigEndian.AppendUint32(framed, id), payload...)
}

func cutID(frame []byte) (schemaID, []byte, error) {
	switch {
	case IsFramed(frame):
		return schemaID{id: binary.BigEndian.Uint32(frame[1:])}, frame[5:], nil
	case len(frame) >= 17 && frame[0] == magicGUID:
		return schemaID{isGUID: true, guid: [16]byte(frame[1:])}, frame[17:], nil
	case len(frame) > 0 && frame[0] > magicGUID:
		return schemaID{}, nil, unreadablef("it was not written by a schema registry serializer: it begins with byte 0x%02x, not 0x00", frame[0])
	}
	return schemaID{}, nil, unreadablef("%d bytes are too few to hold a schema id", len(frame))
}

// cutIndexes appends the message indexes at the start of data to path.
func cutIndexes(path []int, data []byte) ([]int, []byte, error) {
	count, n := binary.Varint(data)
	if n <= 0 || count < 0 || count > codec.MaxDepth {
		return nil, nil, errBadIndexes
	}
	data = data[n:]
	if count == 0 {
		return append(path, 0), data, nil
	}
	for range count {
		index, n := binary.Varint(data)
		if n <= 0 || index < 0 || index > math.MaxInt32 {
			return nil, nil, errBadIndexes
		}
		path, data = append(path, int(index)), data[n:]
	}
	return path, data, nil
}

var errBadIndexes = unreadablef("the Protobuf message indexes after the schema id are malformed")
