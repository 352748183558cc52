package mapping

import (
	"errors"
	"fmt"
)

// A MessageID is a Kafka offset, held in Entry with Ledger -1, or a Pulsar message id.
type MessageID struct {
	Ledger, Entry int64
	Index         int32 // within a Pulsar batch, else -1
}

// String spells the id as the broker's own tools do.
func (id MessageID) String() string {
	switch {
	case id.Ledger < 0:
		return fmt.Sprint(id.Entry)
	case id.Index < 0:
		return fmt.Sprintf("%d:%d", id.Ledger, id.Entry)
	default:
		return fmt.Sprintf("%d:%d:%d", id.Ledger, id.Entry, id.Index)
	}
}

// The bits of meta.offset that each part of a Pulsar message id gets.
const ledgerBits, entryBits, indexBits = 25, 24, 14

// Offset returns a number that rises through a partition and differs for every message, or -1 for a
// Pulsar message id that is too large for one.
func (id MessageID) Offset() int64 {
	index := int64(max(id.Index, 0))
	switch {
	case id.Ledger < 0:
		return id.Entry
	case id.Ledger>>ledgerBits != 0 || id.Entry>>entryBits != 0 || index>>indexBits != 0:
		return -1
	default:
		return (id.Ledger<<entryBits|id.Entry)<<indexBits | index
	}
}

var errNoOffset = errors.New("this Pulsar message id does not fit a bigint; use meta.position in a text column")

// Position names the message for people, as in "orders/3@1842".
func (m *Message) Position() string { return fmt.Sprintf("%s/%d@%s", m.Topic, m.Partition, m.ID) }
