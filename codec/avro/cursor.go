package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"cqlflow/codec/primitive"
)

var errLongTooLong = errors.New("an integer is longer than 64 bits")

// A cursor reads the encoding's building blocks from the front of data, checking every length.
type cursor struct{ data []byte }

func (c *cursor) take(n int64) ([]byte, error) {
	if n < 0 {
		return nil, fmt.Errorf("the length %d is negative", n)
	}
	if n > int64(len(c.data)) {
		return nil, primitive.ErrTruncated
	}
	taken := c.data[:n:n]
	c.data = c.data[n:]
	return taken, nil
}

func (c *cursor) long() (int64, error) {
	n, size := binary.Varint(c.data)
	switch {
	case size == 0:
		return 0, primitive.ErrTruncated
	case size < 0:
		return 0, errLongTooLong
	}
	c.data = c.data[size:]
	return n, nil
}

func (c *cursor) int() (int64, error) {
	n, err := c.long()
	if n < math.MinInt32 || n > math.MaxInt32 {
		return 0, fmt.Errorf("%d is out of range for an Avro int", n)
	}
	return n, err
}

func (c *cursor) bytes() ([]byte, error) {
	n, err := c.long()
	if err != nil {
		return nil, err
	}
	return c.take(n)
}

func (c *cursor) text() ([]byte, error) {
	text, err := c.bytes()
	if !utf8.Valid(text) {
		return nil, primitive.ErrNotUTF8
	}
	return text, err
}

// index reads the choice of one among count union branches or enum symbols.
func (c *cursor) index(count int, what string) (int, error) {
	i, err := c.long()
	if err != nil {
		return 0, err
	}
	if i < 0 || i >= int64(count) {
		return 0, fmt.Errorf("%s index %d is out of range: the schema has %d", what, i, count)
	}
	return int(i), nil
}

// A block is a run of an array's items or a map's entries. One of none ends the series.
type block struct {
	count int64
	size  int64 // in bytes, or varies if the writer did not say
}

// block reads the head of a block of the array or map n.
func (c *cursor) block(n *node) (b block, err error) {
	b.size = varies
	if b.count, err = c.long(); err != nil {
		return b, err
	}
	if b.count < 0 {
		b.count = -max(b.count, -math.MaxInt64)
		if b.size, err = c.long(); err != nil {
			return b, err
		}
		if b.size < 0 {
			return b, fmt.Errorf("the block size %d is negative", b.size)
		}
	}
	left := int64(len(c.data))
	takesBytes := n.kind == kindMap || n.element.width != 0
	if b.size > left || takesBytes && b.count > left {
		return b, primitive.ErrTruncated
	}
	return b, nil
}
