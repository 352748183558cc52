package commitlog

import (
	"encoding/binary"
	"math/bits"
)

// A cursor reads big-endian fields from bytes that cannot be trusted. Reading past the end sets
// short, and gives nil and zeros from then on, so a run of reads needs one check.
type cursor struct {
	data  []byte
	at    int
	short bool
}

func (c *cursor) left() int { return len(c.data) - c.at }

func (c *cursor) exhaust() { c.at, c.short = len(c.data), true }

func (c *cursor) take(n uint64) []byte {
	if c.short || n > uint64(c.left()) {
		c.exhaust()
		return nil
	}
	start := c.at
	c.at += int(n)
	return c.data[start:c.at:c.at]
}

func (c *cursor) u8() byte {
	if c.at >= len(c.data) {
		c.short = true
		return 0
	}
	c.at++
	return c.data[c.at-1]
}

func (c *cursor) u16() uint16 {
	if b := c.take(2); b != nil {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

func (c *cursor) u32() uint32 {
	if b := c.take(4); b != nil {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

func (c *cursor) u64() uint64 { return uint64(c.u32())<<32 | uint64(c.u32()) }

// uv reads Cassandra's unsigned vint (VIntCoding), whose first byte starts with a one bit for each
// byte that follows.
func (c *cursor) uv() uint64 {
	first := c.u8()
	if first < 0x80 {
		return uint64(first)
	}
	extra := bits.LeadingZeros8(^first)
	n := uint64(first & (0xff >> extra))
	for _, b := range c.take(uint64(extra)) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (c *cursor) vbytes() []byte { return c.take(c.uv()) }

// count reads how many items follow, each of at least one byte.
func (c *cursor) count() int {
	n := c.uv()
	if n > uint64(c.left()) {
		c.exhaust()
		return 0
	}
	return int(n)
}

// value reads a value of a fixed width, or after its length if the width is variable.
func (c *cursor) value(width int) []byte {
	if width == variable {
		return c.vbytes()
	}
	return c.take(uint64(width))
}

// member reads a part of a frozen value: a 32-bit length, negative for null, and that many bytes.
func (c *cursor) member() []byte {
	if n := int32(c.u32()); n >= 0 {
		return c.take(uint64(n))
	}
	return nil
}

func (c *cursor) tableID() (id TableID) {
	copy(id[:], c.take(uint64(len(id))))
	return id
}
