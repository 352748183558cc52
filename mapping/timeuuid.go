package mapping

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"time"

	"cqlflow/codec"
	"cqlflow/mapping/expression"
)

// gregorianTicks counts 100 ns from 1582-10-15, where version 1 UUIDs start, to 1970.
const gregorianTicks = 0x01B21DD213814000

// timeUUIDs returns now(): version 1 UUIDs with rising times, on a random node of their own.
func timeUUIDs() expression.Lookup {
	var id [16]byte
	_, _ = rand.Read(id[8:])  // it never fails
	id[8] = id[8]&0x3f | 0x80 // the RFC 4122 variant
	id[10] |= 1               // the multicast bit, which no network card has
	var ticks uint64
	v := &codec.Value{Kind: codec.String}
	return func() (*codec.Value, error) {
		ticks = max(ticks+1, uint64(time.Now().UnixNano()/100+gregorianTicks))
		binary.BigEndian.PutUint32(id[0:], uint32(ticks))
		binary.BigEndian.PutUint16(id[4:], uint16(ticks>>32))
		binary.BigEndian.PutUint16(id[6:], uint16(ticks>>48)|0x1000)
		v.Bytes = hex.AppendEncode(v.Bytes[:0], id[:4])
		for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
			v.Bytes = hex.AppendEncode(append(v.Bytes, '-'), group)
		}
		return v, nil
	}
}
