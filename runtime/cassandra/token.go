package cassandra

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// murmur3Token is the Murmur3Partitioner's token for a partition key: the first half of MurmurHash3
// x64/128. Cassandra sign-extends the bytes of the last, partial block, so no stock library agrees with it.
func murmur3Token(key []byte) int64 {
	const c1, c2 = 0x87c37b91114253d5, 0x4cf5ad432745937f
	scrambleLow := func(k uint64) uint64 { return bits.RotateLeft64(k*c1, 31) * c2 }
	scrambleHigh := func(k uint64) uint64 { return bits.RotateLeft64(k*c2, 33) * c1 }

	var h1, h2 uint64
	rest := key
	for ; len(rest) >= 16; rest = rest[16:] {
		h1 ^= scrambleLow(binary.LittleEndian.Uint64(rest))
		h1 = (bits.RotateLeft64(h1, 27)+h2)*5 + 0x52dce729
		h2 ^= scrambleHigh(binary.LittleEndian.Uint64(rest[8:]))
		h2 = (bits.RotateLeft64(h2, 31)+h1)*5 + 0x38495ab5
	}
	var tail [2]uint64
	for i, b := range rest {
		tail[i/8] ^= uint64(int8(b)) << (8 * (i % 8))
	}
	h1 ^= scrambleLow(tail[0]) ^ uint64(len(key))
	h2 ^= scrambleHigh(tail[1]) ^ uint64(len(key))
	h1 += h2
	h2 += h1

	token := int64(avalanche(h1) + avalanche(h2))
	if token == math.MinInt64 { // which is kept for the start of the ring
		return math.MaxInt64
	}
	return token
}

func avalanche(h uint64) uint64 {
	h = (h ^ h>>33) * 0xff51afd7ed558ccd
	h = (h ^ h>>33) * 0xc4ceb9fe1a85ec53
	return h ^ h>>33
}
