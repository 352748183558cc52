package mapping

import (
	"encoding/binary"
	"math/big"
	"slices"

	"cqlflow/codec/cql"
)

// maxIdleScratch is the most that a builder keeps between messages, after a large one.
const maxIdleScratch = 1 << 20

type cellState uint8

const (
	unsetCell cellState = iota
	nullCell
	valueCell
)

// A span is a cell by its offsets, which stay good when appending moves the data.
type span struct {
	start, end int
	state      cellState
}

// A builder gathers a row in scratch space, so that the row's own storage can be made to measure.
type builder struct {
	data       []byte
	spans      []span // one for each of the plan's slots
	time, ttl  span
	omitted    []int
	statements []*Statement // of a write that may need several
}

func (b *builder) reset(slots int) {
	if b.spans == nil {
		b.spans = make([]span, slots)
	}
	if cap(b.data) > maxIdleScratch {
		b.data = nil
	}
	b.data, b.time, b.ttl, b.statements = b.data[:0], span{}, span{}, b.statements[:0]
}

func (b *builder) since(start int) span { return span{start, len(b.data), valueCell} }

// put fills a slot with a copy of data, or with null.
func (b *builder) put(slot int, data []byte) {
	start := len(b.data)
	b.data = append(b.data, data...)
	if b.spans[slot] = b.since(start); data == nil {
		b.spans[slot].state = nullCell
	}
}

func (b *builder) setTime(micros int64) {
	start := len(b.data)
	b.data = binary.BigEndian.AppendUint64(b.data, uint64(micros))
	b.time = b.since(start)
}

// setTTL leaves the TTL unset if seconds is negative.
func (b *builder) setTTL(seconds int64) {
	if start := len(b.data); seconds >= 0 {
		b.data = binary.BigEndian.AppendUint32(b.data, uint32(seconds))
		b.ttl = b.since(start)
	}
}

// composite joins key columns as Cassandra's CompositeType does: each is a 16-bit length, its bytes
// and a zero. One column is just its bytes. The key is empty if a column has no value.
func (b *builder) composite(bindings []*binding, slots []int) span {
	if len(slots) == 1 {
		return b.spans[slots[0]]
	}
	start := len(b.data)
	for _, slot := range slots {
		s := b.spans[slot]
		if s.state != valueCell {
			b.data = b.data[:start]
			return span{}
		}
		part := b.data[s.start:s.end]
		if c := bindings[slot]; c.Role == cql.Clustering && c.Type.Kind == cql.Decimal {
			part = reducedDecimal(part)
		}
		b.data = append(append(binary.BigEndian.AppendUint16(b.data, uint16(len(part))), part...), 0)
	}
	return b.since(start)
}

// reducedDecimal gives the same bytes for 1.5 and 1.50, which as clustering values are one row.
func reducedDecimal(data []byte) []byte {
	const scaleSize = 4
	if len(data) <= scaleSize { // a void value
		return data
	}
	scale, unscaled := int32(binary.BigEndian.Uint32(data)), new(big.Int).SetBytes(data[scaleSize:])
	if data[scaleSize] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data[scaleSize:]))))
	}
	if unscaled.Sign() == 0 {
		return nil
	}
	digits := unscaled.Append(nil, 10)
	for digits[len(digits)-1] == '0' {
		digits, scale = digits[:len(digits)-1], scale-1
	}
	return binary.BigEndian.AppendUint32(digits, uint32(scale))
}

// finish moves what was built into row, as the variables of s.
func (b *builder) finish(row *Row, s *Statement, bindings []*binding, key []int, partitionKeyLength int) {
	partition := b.composite(bindings, key[:partitionKeyLength])
	primary := partition
	if len(key) > partitionKeyLength {
		primary = b.composite(bindings, key)
	}
	const slack = 512 // that a reused row may always keep
	if row.storage == nil || cap(row.storage) < len(b.data) || cap(row.storage) > 2*len(b.data)+slack {
		row.storage = slices.Grow([]byte{}, len(b.data))
	}
	row.storage = append(row.storage[:0], b.data...)
	row.Statement, row.Cells = s, b.cells(row.Cells, s, row.storage)
	row.PartitionKey, row.PrimaryKey = partition.cell(row.storage).Data, primary.cell(row.storage).Data
}

// cells appends the variables of s, in a copy of the builder's data.
func (b *builder) cells(cells []cql.Cell, s *Statement, storage []byte) []cql.Cell {
	cells = slices.Grow(cells, len(s.slots))
	for _, slot := range s.slots {
		cells = append(cells, b.span(slot).cell(storage))
	}
	return cells
}

func (b *builder) span(slot int) span {
	switch slot {
	case unsetSlot:
		return span{}
	case timeSlot:
		return b.time
	case ttlSlot:
		return b.ttl
	}
	return b.spans[slot]
}

func (s span) cell(storage []byte) cql.Cell {
	if s.state != valueCell {
		return cql.Cell{Unset: s.state == unsetCell}
	}
	return cql.Cell{Data: storage[s.start:s.end:s.end]}
}
